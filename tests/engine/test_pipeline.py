import pickle
from dataclasses import dataclass, replace

import pytest

from gatekeeper import Policy, PolicyError, ToolCall
from gatekeeper.plugin import Gate
from tests.helpers import actions, call, policy, verdicts

FORBID = {"type": "forbidden_tool"}
ASK = {"type": "forbidden_tool", "action": "ask"}
CLAMP = {"type": "clamp", "arg": "amount", "max": 100}
LIMIT = {"type": "argument_limit", "arg": "amount", "max": 500}


def test_a_block_has_the_whole_chain():
    (verdict,) = verdicts(policy({**LIMIT, "max": 1000}, {**LIMIT, "id": "cap"}, FORBID), call(amount=900))
    link = {"rule": "argument_limit.max", "evidence": ["amount"], "actual": 900, "contributing": []}
    passed = {**link, "gate": "argument_limit-1", "outcome": "allow", "threshold": 1000, "source": "policy.toml:1"}
    reason = "amount is above 500"
    deciding = {
        **link,
        "gate": "cap",
        "outcome": "block",
        "reason": reason,
        "threshold": 500,
        "source": "policy.toml:5",
    }
    provenance = {**deciding, "contributing": [passed, deciding]}
    assert verdict.to_dict() == {
        "action": "block",
        "gate": "cap",
        "reason": reason,
        "error": False,
        "provenance": provenance,
    }


def test_a_policy_with_no_gates_allows_and_says_why():
    (verdict,) = verdicts(policy(), call())
    assert (verdict.action, verdict.gate, verdict.provenance.rule) == ("allow", None, "no_objection")


def test_a_chain_read_late_shows_the_state_at_the_decision():
    session, sent = policy({"type": "budget", "max_calls": 9}, LIMIT).session(), call(amount=5)
    first = session.check(sent)
    session.check(sent)
    sent.arguments["amount"] = 6
    assert [link.actual for link in first.provenance.contributing] == [1, 5]


def test_an_ask_carries_a_later_rewrite():
    (verdict,) = verdicts(policy(ASK, CLAMP), call(amount=900))
    assert (verdict.action, verdict.arguments, verdict.changed) == ("ask", {"amount": 100}, ("amount",))
    assert "arguments" not in verdict.to_dict()
    assert verdict.to_dict(show_values=True)["arguments"] == {"amount": 100}


def test_a_rewrite_leaves_the_call_as_it_was():
    sent = call(order={"amount": 900})
    (verdict,) = verdicts(policy({**CLAMP, "arg": "order.amount"}), sent)
    assert (sent.arguments, verdict.arguments) == ({"order": {"amount": 900}}, {"order": {"amount": 100}})


@pytest.mark.parametrize(("rewrites", "action"), [(8, "mutate"), (9, "block")])
def test_the_ninth_rewrite_blocks(rewrites, action):
    gates = [{"type": "set_argument", "arg": f"key{number}", "value": 1} for number in range(rewrites)]
    assert actions(policy(*gates, after_mutate="recheck"), call()) == [action]


@pytest.mark.parametrize(
    ("gates", "action"),
    [([ASK, LIMIT], "unknown"), ([LIMIT, ASK], "unknown"), ([LIMIT, FORBID], "block"), ([CLAMP, FORBID], "unknown")],
)
def test_unknown_outranks_ask_and_yields_to_a_sure_block(gates, action):
    assert actions(policy(*gates), ToolCall("tool")) == [action]


def test_live_an_unknown_is_a_block():
    verdict = policy(LIMIT).session().check(ToolCall("tool"))
    assert (verdict.action, verdict.reason, verdict.error) == ("block", "the arguments were not recorded", False)


@pytest.mark.parametrize("sent", ['{"amount": 9', "[1]", "null", "", [1]])
def test_broken_arguments_block_only_a_gate_that_needs_them(sent):
    assert policy({**LIMIT, "action": "ask"}).session().check(ToolCall("tool", sent)).action == "block"
    assert policy({"type": "budget", "max_calls": 1}).session().check(ToolCall("tool", sent)).action == "allow"


def test_arguments_may_be_json_text():
    assert policy(CLAMP).session().check(ToolCall("tool", '{"amount": 900}')).arguments == {"amount": 100}


@pytest.mark.parametrize(
    ("masked", "action"), [("amount", "unknown"), ("note", "allow"), ("((", "allow"), ("[", "unknown")]
)
def test_a_masked_value_is_unknown_to_the_gates_that_need_it(masked, action):
    assert actions(policy(LIMIT), replace(call(amount=1), masked=(masked,))) == [action]


def test_tools_are_globs_in_any_letter_case():
    loaded = policy({**FORBID, "tools": ["mcp__*__DELETE", "Bash"]})
    assert actions(loaded, call("MCP__db__delete"), call("bash"), call("bash2")) == ["block", "block", "allow"]


def test_when_decides_whether_a_gate_applies_and_is_charged():
    loaded = policy({"type": "budget", "max_calls": 1, "when": ["has(args.to)", "args.to == 'eu'"]})
    assert actions(loaded, call(), call(to="us"), call(to="eu"), call(to="eu")) == ["allow"] * 3 + ["block"]


def test_a_condition_that_fails_blocks_as_an_error():
    (verdict,) = verdicts(policy({**ASK, "when": "args.amount > 1"}), call(amount=[]))
    assert (verdict.action, verdict.error) == ("block", True)


def test_an_observing_gate_hides_no_later_gate():
    (verdict,) = verdicts(policy({**CLAMP, "mode": "observe"}, LIMIT), call(amount=900))
    assert (verdict.action, verdict.observed.action, verdict.observed.gate) == ("block", "mutate", "clamp-1")


def test_policies_and_verdicts_can_be_sent_to_another_process():
    loaded = pickle.loads(pickle.dumps(policy(CLAMP)))
    verdict = loaded.session().check(call(amount=900))
    assert loaded.fingerprint == policy(CLAMP).fingerprint
    assert pickle.loads(pickle.dumps(verdict)).to_dict(show_values=True) == verdict.to_dict(show_values=True)


@pytest.mark.parametrize("expense", ["network", "model"])
def test_a_gate_that_is_not_offline_is_refused(expense):
    @dataclass(kw_only=True)
    class Remote(Gate):
        type = "remote"
        cost = expense

    with pytest.raises(PolicyError, match=f"uses the {expense}"):
        Policy([Remote()])


def test_a_message_does_not_stand_in_for_another_cause():
    found = verdicts(policy({**LIMIT, "message": "Too much."}), call(amount=900), call(amount="lots"))
    assert [verdict.reason for verdict in found] == ["Too much.", "amount is not a usable number"]
