"""Values that could slip past the gates: in a wrapper, an exception, an object or under an alias."""

import asyncio
from functools import partial, wraps

import pytest
from pydantic import BaseModel, Field

from gatekeeper import Blocked, GatekeeperError, Guard
from tests.helpers import load, policy, policy_text
from tests.hosts.test_hook import TOKEN

CAP = {"type": "argument_limit", "arg": "amount", "max": 10}
WORD = {"type": "pattern", "pattern": "classifie[d]"}


def on_results(gate):
    return Guard(load(policy_text(gate).replace("[[gate]]", "[[result_gate]]")))


def refund(order, amount):
    return amount


WRAPPERS = [lambda *a, **k: refund(*a, **k), lambda *a: refund(*a), lambda order, *a, **k: refund(order, *a, **k)]
BY_NAME = [
    CAP,
    {"type": "budget", "arg": "amount", "max_total": 10},
    {"type": "forbidden_tool", "tools": "refund", "when": "args.amount > 10"},
]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("gate", BY_NAME)
def test_values_without_names_are_blocked(wrapper, gate):
    with pytest.raises(Blocked, match=r"\*a have no names"):
        Guard(policy(gate)).tool(wrapper, name="refund")("a", 9000)


def test_a_wrapper_works_by_keyword_or_with_the_signature():
    guard = Guard(policy(CAP))
    assert guard.tool(WRAPPERS[0], name="refund")(order="a", amount=5) == 5
    assert guard.tool(wraps(refund)(lambda *a: refund(*a)))("a", 5) == 5
    assert Guard(policy({"type": "secrets"})).tool(lambda *words: len(words), name="count")("a", "b") == 2


@pytest.mark.parametrize("bound", [partial(refund, "a", 9000), partial(WRAPPERS[0], order="a", amount=9000)])
def test_what_a_partial_binds_is_judged_and_rewritten(bound):
    with pytest.raises(Blocked, match="above 10"):
        Guard(policy(CAP)).tool(bound, name="refund")()
    assert Guard(policy(CAP | {"type": "clamp"})).tool(bound, name="refund")() == 10


def test_a_partial_behind_a_wrapper_is_refused():
    with pytest.raises(GatekeeperError, match="wrapped partial"):
        Guard(policy(CAP)).tool(wraps(partial(refund, "a", 9000))(lambda: None), name="refund")


@pytest.mark.parametrize("place", ["child", "__notes__", "__cause__", "__context__"])
@pytest.mark.parametrize(("action", "raised"), [("block", Blocked), ("redact", RuntimeError)])
def test_all_of_an_exception_passes_the_result_gates(place, action, raised):
    def fail():
        failure = ExceptionGroup("outer", [ValueError("classified" if place == "child" else "plain")])
        if place != "child":
            setattr(failure.exceptions[0], place, ["classified"] if place == "__notes__" else KeyError("classified"))
        raise failure

    async def fail_later():
        fail()

    guard = on_results(WORD | {"action": action})
    for run in (guard.tool(fail), lambda: asyncio.run(guard.tool(fail_later)())):
        with pytest.raises(raised) as caught:
            run()
        assert "classified" not in str(caught.value) and caught.value.__context__ is None


class Page:
    def __init__(self, text):
        self.text = text


class Slotted:
    __slots__ = ("text",)
    __init__ = Page.__init__


@pytest.mark.parametrize("kind", [Page, Slotted])
def test_an_objects_attributes_are_read(kind):
    with pytest.raises(Blocked):
        Guard(policy({"type": "secrets"})).tool(lambda page: None, name="post")(kind(TOKEN))
    shown = on_results(WORD | {"action": "redact"}).tool(lambda: kind("a classified b"), name="read")()
    assert type(shown) is kind and shown.text.startswith("a ") and "classified" not in shown.text


class Request(BaseModel):
    value: float = Field(alias="amount")


@pytest.mark.parametrize("arg", ["request.amount", "request.value"])
def test_a_field_is_found_by_its_alias_and_by_its_name(arg):
    def pay(request):
        return request

    with pytest.raises(Blocked, match="above 10"):
        Guard(policy(CAP | {"arg": arg})).tool(pay)(Request(amount=99))
    assert Guard(policy(CAP | {"type": "clamp", "arg": arg})).tool(pay)(Request(amount=99)) == Request(amount=10)


def test_an_iterator_is_named_as_the_cause():
    with pytest.raises(Blocked, match="an iterator cannot be checked"):
        on_results(WORD).tool(lambda: iter("ab"), name="read")()
