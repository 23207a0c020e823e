"""An answer to an ask that no longer waits runs nothing and changes no budget."""

import asyncio
import json
import threading

import pytest

from gatekeeper import Blocked, Guard, ToolCall
from gatekeeper._live.enforcer import Enforcer
from tests.helpers import call, policy

ASK = {"id": "ask", "type": "argument_limit", "tools": "pay", "arg": "amount", "max": 10, "action": "ask"}
TOTAL = {"id": "total", "type": "budget", "arg": "amount", "max_total": 100}
LATE_ANSWERS = pytest.mark.parametrize(
    "late",
    [{"approved": True}, {"approved": False}, {"approved": True, "arguments": {"amount": 5}}],
    ids=["yes", "no", "edit"],
)


@pytest.fixture
def live():
    """A guard gives each ask one answer, so only the session under it can be given two."""
    return Enforcer(policy(ASK, TOTAL)).session("s")


def pay(amount):
    return ToolCall("pay", {"amount": amount}, id="c1")


def assert_stale(verdict):
    assert (verdict.action, verdict.provenance.rule, verdict.error) == ("block", "approval.stale", False)


def assert_left(live, amount):
    assert [live.check(call("other", amount=each)).action for each in (amount + 1, amount)] == ["block", "allow"]


def guarded(guard, ran, kind):
    """A tool that is called as a plain function, and notes the amounts that it runs with."""

    def pay(amount):
        ran.append(amount)

    async def pay_async(amount):
        ran.append(amount)

    if kind == "sync":
        return guard.tool(pay)
    return lambda amount: asyncio.run(guard.tool(pay_async, name="pay")(amount))


@LATE_ANSWERS
@pytest.mark.parametrize(("first", "left"), [(True, 40), (False, 100)])
def test_a_second_answer_changes_nothing(live, first, left, late):
    asked = live.check(pay(60))
    assert live.answer(asked, first).proceeds is first
    assert_stale(live.answer(asked, **late).verdict)
    assert_left(live, left)


@LATE_ANSWERS
def test_an_answer_to_a_withdrawn_ask_changes_nothing(live, late):
    asked = live.check(pay(60))
    live.withdraw(asked, "no approval came in time")
    assert_stale(live.answer(asked, **late).verdict)
    assert_left(live, 100)


@LATE_ANSWERS
def test_an_answer_to_a_superseded_ask_does_not_settle_its_successor(live, late):
    first = live.check(pay(90))
    second = live.answer(first, True, arguments={"amount": 20})
    assert (second.action, second.call.id) == ("ask", first.call.id)
    assert_stale(live.answer(first, **late).verdict)
    assert_left(live, 80)
    approved = live.answer(second, True)
    assert (approved.proceeds, approved.arguments) == (True, {"amount": 20})


@pytest.mark.parametrize("kind", ["sync", "async"])
@pytest.mark.parametrize("answer", [True, {"amount": 5}], ids=["yes", "edit"])
def test_an_answer_after_the_session_ended_runs_nothing(tmp_path, kind, answer):
    def ask(request):
        guard.end_session(request.session)
        return answer

    guard, ran = Guard(policy(ASK, TOTAL), ask=ask, record=tmp_path / "r"), []
    with pytest.raises(Blocked) as blocked:
        guarded(guard, ran, kind)(60)
    assert_stale(blocked.value.verdict)
    records = [json.loads(line) for line in (tmp_path / "r").read_text().splitlines()]
    assert [each["approved"] for each in records if each.get("type") == "approval"] == [False]
    guard.tool(lambda amount: ran.append(amount), name="other")(100)
    assert ran == [100]


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_yes_after_the_time_limit_runs_nothing(kind):
    timed_out, answered = threading.Event(), threading.Event()

    def ask(request):
        timed_out.wait(10)
        answered.set()
        return True

    guard, ran = Guard(policy(ASK, TOTAL), ask=ask, ask_timeout=0.02), []
    with pytest.raises(Blocked, match="in time"):
        guarded(guard, ran, kind)(60)
    timed_out.set()
    assert answered.wait(10)
    guard.tool(lambda amount: ran.append(amount), name="other")(100)
    assert ran == [100]
