from dataclasses import make_dataclass
from decimal import Decimal
from types import MappingProxyType

import pytest
from pydantic import BaseModel

from tests.helpers import actions, call, policy, verdicts


def limit(**settings):
    return policy({"type": "argument_limit", "arg": "amount", "min": 0, "max": 100, "action": "ask", **settings})


@pytest.mark.parametrize("amount", [0, 100, 100.0, "90", " 90 ", "1e2", None, [], [1, "2"], "[1, 2]", Decimal("99.5")])
def test_numbers_in_range_pass(amount):
    assert actions(limit(), call(amount=amount)) == ["allow"]


@pytest.mark.parametrize(
    "amount", [-1, 100.01, "900", "1_000", "1e3", "\u0669\u0660\u0660", 10**400, [1, 900], "[1, [900]]"], ids=range(9)
)
def test_numbers_outside_get_the_gates_action(amount):
    assert actions(limit(), call(amount=amount)) == ["ask"]


@pytest.mark.parametrize(
    "amount", [float("nan"), float("inf"), "NaN", "1e999", True, "", "$5", "1,000", {"value": 5}, [900, "x"]]
)
def test_what_is_no_number_blocks_whatever_the_action(amount):
    (verdict,) = verdicts(limit(), call(amount=amount))
    assert (verdict.action, verdict.provenance.rule) == ("block", "argument_limit.unusable")


@pytest.mark.parametrize(
    ("arg", "arguments", "label"),
    [
        ("pay.total", {"pay": {"total": 900}}, "pay.total"),
        ("pay.total", {"pay": '{"total": 900}'}, "pay.total"),
        ("pay.total", {"pay": [{"total": 900}]}, "pay[0].total"),
        ("lines[*].total", {"lines": [{"total": 1}, {}, {"total": 900}]}, "lines[2].total"),
        ("lines[*].total", {"lines": {"total": 900}}, "lines.total"),
        ("lines[1]", {"lines": [999, 900]}, "lines[1]"),
        ("by_name.*", {"by_name": {"ann": 1, "bob": 900}}, "by_name.#2"),
        ('["a.b"]', {"a.b": 900}, "a.b"),
        (["fee", "tip"], {"fee": 1, "tip": 900}, "tip"),
    ],
)
def test_paths_find_the_value_and_label_it_in_the_policys_words(arg, arguments, label):
    (verdict,) = verdicts(limit(arg=arg), call(**arguments))
    assert (verdict.provenance.evidence, verdict.provenance.actual) == ((label,), 900)


@pytest.mark.parametrize("arguments", [{}, {"lines": None}, {"lines": []}, {"lines": [{"total": 1}, {}]}])
def test_an_absent_value_objects_only_if_required(arguments):
    assert actions(limit(arg="lines[*].total"), call(**arguments)) == ["allow"]
    assert actions(limit(arg="lines[*].total", required=True), call(**arguments)) == ["ask"]


class Model(BaseModel):
    total: int


@pytest.mark.parametrize(
    "pay", [Model(total=900), make_dataclass("Pay", ["total"])(900), MappingProxyType({"total": {900}})]
)
def test_a_live_callers_own_object_hides_nothing(pay):
    assert limit(arg="pay.total").session().check(call(pay=pay)).action == "ask"


def test_broken_json_where_an_object_belongs_blocks():
    assert actions(limit(arg="pay.total"), call(pay='{"total": 900')) == ["block"]


@pytest.mark.parametrize("amount", [[], [None], "[]"])
def test_a_list_of_nothing_is_not_a_required_value(amount):
    assert actions(limit(required=True), call(amount=amount)) == ["ask"]
