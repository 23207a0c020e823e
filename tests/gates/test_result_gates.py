import pytest

from gatekeeper import ToolResult
from tests.helpers import call, load, policy_text, returned, write_lines

MASK = "█" * 8
KEY = "AKIA" + "Q7RW2ZK9LM4XV8TB"


def text_of(*gates):
    return policy_text(*gates, after_mutate="recheck").replace("[[gate]]", "[[result_gate]]")


def live(result, *gates):
    session = load(text_of(*gates)).session("s")
    session.check(call())
    return session.record_result(result)


@pytest.mark.parametrize(
    ("gate", "result", "action", "shown"),
    [
        ({"type": "secrets"}, "fine", "allow", "fine"),
        ({"type": "secrets"}, KEY.encode(), "block", None),
        ({"type": "secrets", "action": "redact"}, [{"text": f"k {KEY}"}], "mutate", [{"text": f"k {MASK}"}]),
        ({"type": "pattern", "pattern": "secret", "ignore_case": True}, {"SECRET": 1}, "block", None),
        ({"type": "pattern", "pattern": "None"}, None, "allow", None),
        (
            {"type": "pattern", "pattern": r"\d+", "action": "redact"},
            "é 1 \ud800 2",
            "mutate",
            f"é {MASK} \ud800 {MASK}",
        ),
        ({"type": "pattern", "pattern": r"\S", "action": "redact"}, "ab", "mutate", MASK),
        ({"type": "size", "max": 3}, "äöü", "allow", "äöü"),
        ({"type": "size", "max": 3}, [1, 2], "block", None),
        ({"type": "size", "max": 3, "action": "truncate"}, "abcd", "mutate", "abc"),
        ({"type": "size", "max": 15, "action": "truncate"}, "a" * 16, "mutate", "aaa\n[truncated]"),
    ],
)
def test_what_the_model_is_shown(gate, result, action, shown):
    verdict = live(returned(result), gate)
    assert (verdict.action, verdict.result, verdict.error) == (action, shown, False)


def test_a_secret_is_masked_before_the_cut_can_split_it():
    gates = {"type": "secrets", "action": "redact"}, {"type": "size", "max": 22, "action": "truncate"}
    assert live(returned(f"{KEY} {'a' * 50}"), *gates).result == f"{MASK} a\n[truncated]"


@pytest.mark.parametrize(
    "gate", [{"type": "secrets"}, {"type": "pattern", "pattern": "AKIA"}, {"type": "size", "max": 9}]
)
def test_results_are_checked_replayed_and_explained(gate, tmp_path, cli):
    rules = tmp_path / "p.toml"
    rules.write_text(text_of(gate))
    sent = {"tool": "t", "arguments": {}}
    capture = write_lines(
        tmp_path / "c.jsonl",
        sent | {"result": KEY},
        sent,
        {"type": "result", "result": MASK, "masked": True},
        sent | {"status": "executed"},
    )
    checked = cli("check", capture, "--policy", rules, "--format", "json")
    found = [row["verdict"]["action"] for row in checked.json["verdicts"]]
    assert (checked.code, [action for action in found if action != "allow"]) == (1, ["block", "unknown", "unknown"])
    replayed = cli("replay", capture, "--candidate", rules, "--format", "json")
    first = replayed.json["divergences"][0]
    assert (first["index"], first["stage"], first["change"]) == (1, "result", "tightened")
    explained = cli("explain", capture, "--policy", rules, "--no-show-values")
    assert f"{gate['type']}-1" in explained.out
    assert KEY not in checked.out + replayed.out + explained.out
    assert live(ToolResult(), gate).action == "block"
