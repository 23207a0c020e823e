import pytest

from gatekeeper import ToolCall
from tests.helpers import actions, call, policy, verdicts


def values(allow, **settings):
    return policy({"type": "argument_values", "arg": "v", "allow": allow, **settings})


@pytest.mark.parametrize(
    ("allow", "value", "action"),
    [
        (["eur"], "eur", "allow"),
        (["eur"], "EUR", "block"),
        (["eur"], "eur ", "block"),
        (["eur"], ["eur", "usd"], "block"),
        (["eur"], '["eur"]', "allow"),
        (["eur"], '["eur", "usd"]', "block"),
        (["eur"], {"code": "eur"}, "block"),
        (["eur"], None, "allow"),
        ([], "eur", "block"),
        ([1000], "1_000", "allow"),
        ([1000], 1000.0, "allow"),
        (["7"], 7, "allow"),
        (["007"], "7", "block"),
        ([1], True, "block"),
        ([True], 1, "block"),
        ([False], "false", "allow"),
    ],
)
def test_values_as_the_tool_will_see_them(allow, value, action):
    assert actions(values(allow), call(v=value)) == [action]


def test_ignore_case():
    assert actions(values(["eur"], ignore_case=True), call(v="EUR"), call(v="USD")) == ["allow", "block"]


def test_an_unusable_number_blocks_even_where_the_gate_asks():
    assert actions(values([1], action="ask"), call(v=2), call(v=[2, "NaN"])) == ["ask", "block"]


def test_missing_evidence_is_unknown():
    assert actions(values(["a"]), ToolCall("t"), ToolCall("t", {"v": "a"}, masked=("v",))) == ["unknown"] * 2


def test_the_chain_names_the_place_only():
    (verdict,) = verdicts(values(["a"]), call(v=["a", "private"]))
    assert verdict.provenance.evidence == ("v[1]",)
    assert "private" not in str(verdict.to_dict())
