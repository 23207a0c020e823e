"""The library-backed reference, and what it and the product each make of an expression."""

import os
from dataclasses import astuple, replace
from importlib.util import find_spec

import pytest

from gatekeeper._model.settings import SettingError

if find_spec("cel_expr_python") is None and not os.environ.get("CI"):
    pytest.skip("cel-expr-python, the oracle, is not installed", allow_module_level=True)

from tests.conditions.reference.condition import Condition as Reference

__all__ = ["Reference", "compiled", "outcome"]


def compiled(implementation, expression, scope, *, is_formula):
    """The condition, or the error that refuses it."""
    try:
        return implementation(expression, ("expression",), scope, "result", is_formula=is_formula)
    except SettingError as refusal:
        return refusal


def outcome(condition, subject, *, is_formula):
    """The value and the whole answer. As text, because 1 is not 1.0 or true, and NaN is itself."""
    value, answer = condition.value(subject) if is_formula else condition.evaluate(subject)
    return repr(value), repr(astuple(replace(answer, relied_on=list(answer.relied_on), parts=tuple(answer.parts))))
