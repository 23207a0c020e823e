from dataclasses import replace

import pytest

from tests.helpers import actions, call, policy, verdicts


def pattern(expression, **settings):
    return policy({"type": "argument_pattern", "pattern": expression, **settings})


@pytest.mark.parametrize("value", ["drop it", ["a", "drop"], {"deep": [{"er": "drop"}]}, '["a", "\\u0064rop"]'])
def test_every_text_value_is_searched_as_the_tool_will_see_it(value):
    assert actions(pattern("^drop"), call(anything=value)) == ["block"]


def test_only_the_named_argument_is_searched():
    assert actions(pattern("drop", arg="query"), call(query="select", note="drop"), call()) == ["allow", "allow"]


def test_a_named_number_is_searched_as_text():
    assert actions(pattern("^41", arg="card"), call(card=4111)) == ["block"]


def test_letter_case_matters_unless_told():
    assert [actions(pattern("drop", ignore_case=each), call(a="DROP")) for each in (False, True)] == [
        ["allow"],
        ["block"],
    ]


def test_evidence_is_a_position_in_characters():
    (verdict,) = verdicts(pattern("drop"), call(first="", second="\ud800\u00e9 drop"))
    assert verdict.provenance.evidence == ("#2", "offset 3", "length 4")


def test_a_match_beside_a_masked_value_is_still_a_match():
    calls = [replace(call(token="\u2588", query=query), masked=("token",)) for query in ("drop", "select")]
    assert actions(pattern("drop"), *calls) == ["block", "unknown"]
