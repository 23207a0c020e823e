"""CEL's own conformance cases, as formulas."""

from pprint import pformat

import pytest

from gatekeeper import ToolCall
from gatekeeper._conditions.condition import Condition
from gatekeeper._conditions.scope import Scope, Subject
from gatekeeper._conditions.values import exported
from gatekeeper._model.settings import SettingError
from tests.conditions.conformance import FAILS, TypeNamed, cases_in
from tests.conditions.oracle import reference
from tests.helpers import shared

CASES = shared("cases/cel")
# For each file: its cases that need no protobuf, and how many of them fail as docs/write/conditions.md describes.
COUNTS = {
    "basic": (43, 2), "comparisons": (334, 26), "conversions": (109, 0), "fp_math": (30, 4), "integer_math": (64, 11),
    "lists": (39, 0), "logic": (30, 5), "macros": (44, 1), "string": (51, 0),
    "bindings_ext": (6, 0), "math_ext": (199, 14), "optionals": (59, 0), "string_ext": (213, 0), "timestamps": (77, 2),
}  # fmt: skip


def passes(implementation, case):
    gives_type = isinstance(case.expected, TypeNamed)
    formula = f"'%s'.format([{case.expression}])" if gives_type else case.expression
    try:
        condition = implementation(formula, (), Scope(definitions=case.definitions), "call", is_formula=True)
    except SettingError:
        return case.expected is FAILS
    value, answer = condition.value(Subject(ToolCall("tool", {}), None, dict))
    if answer.action != "allow":
        return case.expected is FAILS
    return pformat(value) == pformat(case.expected.name if gives_type else exported(case.expected))


@pytest.mark.parametrize("name", COUNTS)
def test_only_the_documented_differences_fail(name):
    cases = list(cases_in(CASES / f"{name}.textproto"))
    failing = [case.name for case in cases if not passes(Condition, case)]
    assert (len(cases), len(failing)) == COUNTS[name], failing


@pytest.mark.parametrize("name", COUNTS)
def test_every_case_that_passed_on_the_library_passes(name):
    on_library = reference()
    cases = cases_in(CASES / f"{name}.textproto")
    assert [case.name for case in cases if not passes(Condition, case) and passes(on_library, case)] == []
