import json

from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper._model.native import native_record
from gatekeeper._model.sameness import same_value
from gatekeeper.plugin import native_events
from gatekeeper_formats.native import Native

SCALARS = st.sampled_from([None, True, False, 0, 7, 2**70, -1.5, 1e22, float("nan"), "", "a", "\ud800", "\u2028", "{}"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner), max_leaves=3
)
KEYS = "session timestamp id tool arguments agent turn parent cwd masked resolved verdict policy"
KEYS += " result error status text other labels caller truncated usage sequence"
STARTS = [
    {"tool": "t"},
    {"type": "result", "status": "denied"},
    {"type": "result"},
    {"type": "message", "role": "user"},
    {"type": "turn"},
    {"type": "session"},
    {"type": "end"},
]


@settings(max_examples=2000)
@given(st.sampled_from(STARTS), st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=3))
def test_the_short_cut_reads_a_line_as_the_long_way_does(start, more):
    reader, line = Native("file"), json.dumps(start | more)
    if (event := reader.read_line(line.encode())) is not None:
        (expected,) = native_events(json.loads(line), "file")
        assert same_value(native_record(event), native_record(expected))


def test_an_ordinary_call_takes_the_short_cut_and_a_deep_one_does_not():
    assert Native("file").read_line(b'{"tool": "t", "arguments": {"a": 1}}\n').arguments == {"a": 1}
    assert Native("file").read_line(b'{"tool": "t", "other": ' + b"[" * 200 + b"]" * 200 + b"}") is None
