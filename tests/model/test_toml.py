import pytest

from gatekeeper._model.toml import TomlDocument

TEXT = '''\
a = """
[[gate]] "" \\""" # not a table
"""
"b.c" = 1979-05-27 07:32:00.5  # [x]
[[gate]]
x.y = [ 1.5,
  { z = '#', w = [] },
]
[[gate.examples]]
[[gate]]
[[gate.examples]]
[[ gate.examples ]]
k = \'\'\'
\'\'\'\'
[gate.schema]
t = -inf
'''


@pytest.mark.parametrize(
    ("path", "line"),
    [
        (("b.c",), 4),
        (("gate", 0), 5),
        (("gate", 0, "x", "y", 1, "w"), 7),
        (("gate", 1, "examples", 1, "k"), 13),
        (("gate", 1, "schema", "t"), 16),
        (("gate", 1, "absent"), 10),
    ],
)
def test_each_key_has_its_line(path, line):
    assert TomlDocument.parse("a.toml", TEXT).line(path) == line
