import pytest
import re2
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper._gate.literals import required_literals
from gatekeeper.plugin import Pattern, SettingError

PIECES = [
    *"aab|()*+?.^$]{}-",
    "(?i)",
    "(?:",
    "[ab]",
    "[^a]",
    "[]a]",
    "[|)]",
    "[[:alpha:]]",
    "{0}",
    "{2}",
    "{,2}",
    "{01}",
]
PIECES += ["(a|b)", "(?:ab|1)", r"\.", r"\|", r"\d", r"\b", r"\x61", r"\Qa|\E", r"\pL", r"\141", "\u00e9"]


@settings(max_examples=2000)
@given(
    st.lists(st.sampled_from(PIECES), max_size=7).map("".join),
    st.lists(st.text("abA.|1]{\u00e9", max_size=4), min_size=8, max_size=8),
)
def test_the_short_cut_never_changes_what_is_found(expression, texts):
    try:
        pattern = Pattern(expression)
    except SettingError:
        return
    for text in texts:
        assert (pattern.find(text) is None) == (re2.search(expression.encode(), text.encode()) is None)


@pytest.mark.parametrize(
    ("expression", "literals"),
    [
        ("(DROP|TRUNCATE) +TABLE", ("DROP ", "TRUNCATE ")),
        (r"[.]ssh/|\.env$", ("ssh/", ".env")),
        ("abc?", ("ab",)),
        ("^/(etc|usr)/", ("/etc/", "/usr/")),
        ("a|b*", ()),
        ("(?i)a", ()),
    ],
)
def test_the_literals_of_usual_patterns(expression, literals):
    assert required_literals(expression) == literals


def test_positions_are_in_characters_even_if_a_match_starts_inside_one():
    assert list(Pattern(r"\d+").find_all("\u00e91\U0001f600 23")) == [(1, 2), (4, 6)]
    assert Pattern(r"\B").find("a\u00e9a") is not None
