import json
from decimal import Decimal

import pytest

from gatekeeper import GatekeeperError, ToolCall
from gatekeeper._live.enforcer import Enforcer
from tests.helpers import call, policy

ASK = {"id": "ask", "type": "argument_limit", "tools": "pay", "arg": "amount", "max": 10, "action": "ask"}
TOTAL = {"id": "total", "type": "budget", "arg": "amount", "max_total": 100}


def session(*gates, **options):
    return Enforcer(policy(*gates), **options).session("s")


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()][1:]


def pay(amount, id="c1"):
    return ToolCall("pay", {"amount": amount}, id=id)


def test_the_refusal_names_what_to_change_and_no_value():
    refusal = session(ASK | {"action": "block"}).check(call("pay", amount=987, note="private")).refusal
    assert refusal == "Blocked by policy gate 'ask': amount is above 10 (amount; limit 10)."


def test_a_call_presented_again_is_charged_once():
    live = session(ASK, TOTAL)
    asked = live.check(pay(60))
    assert live.check(pay(60)) is asked
    assert live.check(pay(60), approved=True).action == "allow"
    assert [live.check(call("other", amount=amount)).action for amount in (41, 40)] == ["block", "allow"]


def test_an_approval_is_used_once():
    live = session(ASK)
    asked = live.check(pay(60))
    assert live.answer(asked, True).proceeds
    assert live.answer(asked, True).action == "block"
    assert live.check(pay(60)).action == "ask"


def test_an_approval_does_not_lift_a_block():
    assert session(ASK, TOTAL).check(pay(500), approved=True).action == "block"


@pytest.mark.parametrize(("amount", "action"), [(5, "allow"), (70, "ask"), (500, "block")])
def test_edited_arguments_are_judged_again(amount, action):
    live = session(ASK, TOTAL)
    assert live.answer(live.check(pay(60)), True, arguments={"amount": amount}).action == action


def test_an_edit_in_place_is_judged_again():
    live = session(ASK, TOTAL)
    asked = live.check(pay(60))
    asked.arguments["amount"] = 500
    assert live.answer(asked, True).action == "block"


def test_an_edited_tool_is_judged_again_and_the_first_charge_released():
    live = session(ASK, TOTAL, {"id": "never", "type": "forbidden_tool", "tools": "wipe"})
    assert live.answer(live.check(pay(60)), True, tool="wipe").verdict.gate == "never"
    assert live.check(call("other", amount=100)).action == "allow"


@pytest.mark.parametrize("tool", ["pay", "other"])
def test_a_withdrawn_call_releases_its_charge(tool):
    live = session(ASK, TOTAL)
    assert live.withdraw(live.check(call(tool, amount=60)), "it cannot run").refusal.count("it cannot run") == 1
    assert live.check(call("other", amount=100)).action == "allow"


def test_the_recording_has_original_values_and_unique_ids(tmp_path):
    live = session({"type": "clamp", "arg": "amount", "max": 50}, record=tmp_path / "r.jsonl")
    first, second = live.check(pay(Decimal("70.5"))), live.check(pay(1))
    live.finish(first.call, {"paid": b"yes"})
    assert first.arguments == {"amount": Decimal(50)} and type(first.arguments["amount"]) is Decimal
    one, two, result = records(tmp_path / "r.jsonl")
    assert (one["arguments"], one["verdict"]["arguments"]) == ({"amount": 70.5}, {"amount": 50})
    assert (one["id"], two["id"], second.call.id, result["id"]) == ("c1", "c1~2", "c1~2", "c1")
    assert result["result"] == {"paid": "yes"}
    assert len(one["policy"]) == 64 and one["timestamp"] <= two["timestamp"]


def test_a_failure_to_record_blocks_spends_nothing_and_leaves_a_gap(tmp_path):
    path = tmp_path / "r.jsonl"
    live = session(TOTAL, record=path)
    path.unlink()
    path.mkdir()
    refused = live.check(pay(100))
    assert refused.failed and "cannot record" in refused.refusal
    path.rmdir()
    assert live.check(pay(100)).action == "allow"
    assert [record["type"] for record in records(path)] == ["gap", "call"]


def test_the_shadow_has_its_own_state_and_decides_nothing(tmp_path):
    live = session(TOTAL, shadow=policy(TOTAL | {"max_total": 50}), record=tmp_path / "r.jsonl")
    assert [live.check(pay(amount)).action for amount in (40, 40, 10, 11)] == ["allow", "allow", "allow", "block"]
    shadowed = [record["verdict"]["shadow"]["action"] for record in records(tmp_path / "r.jsonl")]
    assert shadowed == ["allow", "block", "allow", "block"]


def test_a_shadow_needs_a_recording():
    with pytest.raises(GatekeeperError, match="recording"):
        Enforcer(policy(), shadow=policy())
