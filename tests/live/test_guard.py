import asyncio
import inspect
import json
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from gatekeeper import Blocked, GatekeeperError, Guard
from tests.helpers import load, policy

CAP = {"id": "cap", "type": "argument_limit", "arg": "amount", "max": 10}
ASK = CAP | {"action": "ask", "tools": "pay"}
TOTAL = {"id": "total", "type": "budget", "arg": "amount", "max_total": 100}


@pytest.fixture(params=["sync", "async"])
def tools(request):
    """Makes `pay` and `other` under one guard, both called as plain functions, and the amounts that they ran with."""

    def make(*gates, **options):
        guard, ran = Guard(policy(*gates), **options), []

        def body(amount, to="shop"):
            ran.append(amount)
            return "paid"

        async def async_body(amount, to="shop"):
            return body(amount, to)

        def named(name):
            if request.param == "sync":
                return guard.tool(body, name=name)
            return lambda *args, **kwargs: asyncio.run(guard.tool(async_body, name=name)(*args, **kwargs))

        return named("pay"), named("other"), ran

    return make


def test_a_blocked_tool_never_runs(tools):
    pay, _, ran = tools(CAP)
    with pytest.raises(Blocked, match=r"^Blocked by policy gate 'cap': amount is above 10") as blocked:
        pay(11)
    assert (blocked.value.verdict.gate, pay(amount=10), ran) == ("cap", "paid", [10])


def test_the_refusal_can_be_returned(tools):
    assert tools(CAP, on_block="return")[0](11).startswith("Blocked by")


def test_a_rewrite(tools):
    pay, _, ran = tools({"type": "clamp", "arg": "amount", "max": 10})
    assert (pay(11), ran) == ("paid", [10])


def test_a_rewrite_that_the_tool_cannot_take_blocks_and_is_released(tools):
    pay, other, ran = tools(
        TOTAL, {"type": "set_argument", "tools": "pay", "arg": "dry", "value": 1}, on_block="return"
    )
    assert "cannot take" in pay(100)
    assert (other(100), ran) == ("paid", [100])


async def yes_later(request):
    await asyncio.sleep(0)
    return True


async def never(request):
    await asyncio.Event().wait()


@pytest.mark.parametrize("timeout", [30, None])
@pytest.mark.parametrize("ask", [lambda request: True, yes_later, lambda request: yes_later(request)])
def test_an_approved_call_runs_and_is_charged_once(tools, ask, timeout):
    pay, other, ran = tools(ASK, TOTAL, ask=ask, ask_timeout=timeout, on_block="return")
    assert [pay(60), other(40), other(1)[:7], ran] == ["paid", "paid", "Blocked", [60, 40]]


@pytest.mark.parametrize(
    ("ask", "timeout", "why"),
    [
        (None, 30, "nobody to ask"),
        (lambda request: False, 30, "refused"),
        (lambda request: "no", 30, "neither"),
        (lambda request: 1 / 0, 30, "ZeroDivisionError"),
        (lambda request: threading.Event().wait(2) or True, 0.02, "in time"),
        (never, 0.02, "in time"),
    ],
)
def test_anything_but_a_yes_blocks_and_releases(tools, ask, timeout, why):
    pay, other, ran = tools(ASK, TOTAL, ask=ask, ask_timeout=timeout, on_block="return")
    assert why in pay(60)
    assert (other(100), ran) == ("paid", [100])


@pytest.mark.parametrize(("amount", "ran_with", "asks"), [(5, [5], 1), (70, [70], 2), (500, [], 1)])
def test_an_edit_is_judged_again(tools, amount, ran_with, asks):
    asked = []
    pay, _, ran = tools(ASK, TOTAL, ask=lambda request: asked.append(request) or {"amount": amount}, on_block="return")
    pay(60)
    assert (ran, len(asked), asked[0].arguments) == (ran_with, asks, {"amount": 60, "to": "shop"})


def test_the_signature_is_kept_and_every_kind_of_parameter_is_judged(tmp_path):
    guard = Guard(policy({"type": "clamp", "arg": ["a", "b", "rest[*]", "c", "d"], "max": 1}), record=tmp_path / "r")

    class Tools:
        def tool(self, a, /, context, b=5, *rest, c=5, **more):
            """Text for the model."""
            return a, context, b, rest, c, more

        guarded = guard.tool(tool, ignore=["context"])

    assert inspect.signature(Tools.guarded) == inspect.signature(Tools.tool)
    assert Tools.guarded.__doc__ == "Text for the model."
    assert Tools().guarded(5, "db", 5, 5, 0, d=5) == (1, "db", 1, (1, 0), 1, {"d": 1})
    assert Tools().guarded(0, context="db") == (0, "db", 1, (), 1, {})
    assert json.loads((tmp_path / "r").read_text().splitlines()[3])["arguments"] == {"a": 0, "b": 5, "rest": [], "c": 5}


def test_gates_see_inside_objects_and_the_tool_gets_objects_back():
    @dataclass(frozen=True)
    class Order:
        amount: Decimal
        receipt: Path

    place = Guard(policy({"type": "clamp", "arg": "order.amount", "max": 10})).tool(lambda order: order, name="place")
    small = Order(Decimal("9.99"), Path("a"))
    assert place(small) is small
    assert repr(place(Order(Decimal(11), Path("a")))) == repr(Order(Decimal(10), Path("a")))


def test_arguments_with_no_json_form_block_where_a_gate_needs_them():
    loop = []
    loop.append(loop)
    for value in (loop, iter([99]), {1: 1, "1": 2}):
        with pytest.raises(Blocked):
            Guard(policy(CAP)).tool(lambda amount, extra: None, name="pay")(1, value)


def test_a_failure_is_recorded_and_raised(tmp_path):
    guard = Guard(policy(TOTAL | {"count": "succeeded"}), record=tmp_path / "r")

    @guard
    def pay(amount):
        raise KeyError("declined")

    for _ in range(2):
        with pytest.raises(KeyError):
            pay(100)
    result = json.loads((tmp_path / "r").read_text().splitlines()[-1])
    assert (result["status"], result["result"]) == ("failed", "KeyError: 'declined'")


def test_sessions_have_their_own_state():
    guard = Guard(policy(TOTAL), on_block="return")
    pay = guard.tool(lambda amount: "paid", name="pay")
    for name, expected in [("a", "paid"), ("b", "paid"), ("a", "Bloc")]:
        with guard.session(name):
            assert pay(100)[:4] == expected
    assert guard.tool(lambda amount: "paid", name="pay", session="b")(1) != "paid"
    guard.end_session("a")
    with guard.session("a"):
        assert pay(100) == "paid"


def test_threads_cannot_overspend():
    pay = Guard(policy(TOTAL), on_block="return").tool(lambda amount: "paid", name="pay")
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(pay, [1] * 400)).count("paid") == 100


def test_cancelling_releases_an_ask_but_not_a_tool_that_started():
    guard = Guard(policy(ASK, TOTAL), ask=never, on_block="return")

    async def slow(amount):
        await asyncio.Event().wait()

    async def cancel(name, amount):
        task = asyncio.create_task(guard.tool(slow, name=name)(amount))
        await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel("pay", 100))
    asyncio.run(cancel("other", 60))
    spend = guard.tool(lambda amount: "paid", name="other")
    assert [spend(41)[:4], spend(40)] == ["Bloc", "paid"]


@pytest.mark.parametrize("function", [lambda: None, lambda: (yield), "pay"])
def test_what_cannot_be_guarded_is_refused_at_once(function):
    with pytest.raises(GatekeeperError):
        Guard(policy()).tool(function)


def test_result_gates_see_results_and_errors():
    def tools(action):
        guard = Guard(load(f'[[result_gate]]\ntype = "pattern"\npattern = "hush[0-9]"\naction = "{action}"'))

        @guard
        def fail():
            raise ValueError("it is hush" + "1")

        return guard.tool(lambda: {"text": "it is hush1", "price": Decimal(1)}, name="read"), fail

    for tool in tools("block"):
        with pytest.raises(Blocked, match="Result withheld") as blocked:
            tool()
        assert "hush1" not in "".join(traceback.format_exception(blocked.value))
    read, fail = tools("redact")
    assert "hush1" not in read()["text"] and type(read()["price"]) is Decimal
    with pytest.raises(RuntimeError, match="ValueError: it is") as failed:
        fail()
    assert "hush1" not in "".join(traceback.format_exception(failed.value))


def test_a_users_message_reaches_the_gates_and_a_recording_can_be_redacted(tmp_path):
    gate = {"type": "origin", "arg": "to", "trusted": ["user"]}
    guard = Guard(policy(gate), on_block="return", record=tmp_path / "r", redact=True)
    send = guard.tool(lambda to: to, name="send")
    assert send("ann@example.com").startswith("Blocked")
    guard.user_message("write to ann@example.com")
    assert send("ann@example.com") == "ann@example.com"
    assert "ann@" not in (tmp_path / "r").read_text()
