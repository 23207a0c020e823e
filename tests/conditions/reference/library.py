"""The CEL library, set up twice: to check what an author wrote, and to run what that is rewritten into."""

import re
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import product
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from gatekeeper._conditions.failures import NoValue, failed
from gatekeeper._gate.answer import Answer, answer_for
from tests.conditions.reference.evaluation import Evaluation
from tests.conditions.reference.failures import from_library
from tests.conditions.reference.operators import total

_T = cel.Type
# An overload with a DYN parameter never matches at run time, so values of any type travel in a list.
_ANY = _T.List(_T.DYN)
_OBJECT = _T.Map(_T.STRING, _T.DYN)
_SCALARS = (_T.INT, _T.UINT, _T.DOUBLE, _T.STRING, _T.BOOL, _T.NULL)
_TIME_ARITHMETIC = (
    (_T.DURATION, _T.TIMESTAMP, _T.TIMESTAMP),
    (_T.TIMESTAMP, _T.TIMESTAMP, _T.DURATION),
    (_T.TIMESTAMP, _T.DURATION, _T.TIMESTAMP),
    (_T.DURATION, _T.DURATION, _T.DURATION),
)
_MIXED_NUMBERS = re.compile(r"overload for '_\W+_' applied to '\((?:u?int|double), (?:u?int|double)\)'")
_OUR_FAILURE = re.compile(r"UNKNOWN: failure (\d+)")

NAMES = {
    "tool": _T.STRING, "args": _OBJECT, "agent": _T.STRING, "facts": _OBJECT, "last_user_message": _T.STRING,
    "now": _T.TIMESTAMP, "result": _T.DYN, "caller": _T.DYN,
}  # fmt: skip

_evaluation: ContextVar[Evaluation] = ContextVar("evaluation")


def check(expression: str, names: tuple[str, ...]) -> str:
    """The name of the expression's type. Raises `RuntimeError`."""
    try:
        return str(_checker(names).compile(expression).return_type().name())
    except RuntimeError as failure:
        # Conditions may mix kinds of number, which CEL does not.
        errors = [error for error in str(failure).split("ERROR: ") if not _MIXED_NUMBERS.search(error)]
        if len(errors) == 1 and "ERROR: " in str(failure):
            return "DYN"
        raise RuntimeError("ERROR: ".join(errors)) from None


class Program:
    """A rewritten expression. Raises `RuntimeError` if it does not compile."""

    def __init__(self, source: str, words: Collection[str] = ()) -> None:
        self._compiled = _runner().compile(source)
        self._words = words

    def run(self, evaluation: Evaluation) -> bool | Answer:
        """True or false, or the answer that stands in for a value."""
        evaluation.failures, evaluation.numbers = [], None
        token = _evaluation.set(evaluation)
        try:
            result = self._compiled.eval()
            if result.type() == _T.BOOL:
                return bool(result.value())
            # An error is a value too, and a truthy one.
            message = str(result.value()) if result.type() == _T.ERROR else None
        except (RuntimeError, ValueError) as failure:
            message = str(failure)
        finally:
            _evaluation.reset(token)
        # Whichever failure the library reports, the value that is missing might have made it irrelevant.
        if missing := [answer for answer in evaluation.failures if answer.action == "unknown"]:
            return missing[0]
        if message is None:
            return failed("its value is not true or false").answer
        ours = _OUR_FAILURE.fullmatch(message)
        return evaluation.failures[int(ours[1])] if ours else from_library(message, self._words).answer


def constant_error(source: str) -> str | None:
    """The library's message, if an expression made only of literals has no value."""
    result = _runner().compile(source).eval()
    return str(result.value()).partition(": ")[2] if result.type() == _T.ERROR else None


@lru_cache(maxsize=32)
def _checker(names: tuple[str, ...]) -> Any:
    variables = {name: NAMES.get(name, _T.DYN) for name in names}
    return cel.NewEnv(variables=variables, extensions=_extensions(), functions=_public_functions())


@cache
def _runner() -> Any:
    arithmetic = [*((_T.DYN, *pair) for pair in product(_SCALARS, repeat=2)), (_T.DYN, _ANY, _ANY), *_TIME_ARITHMETIC]
    functions = [
        _function("_read", (_T.DYN, [_ANY], Evaluation.read)),
        _function("_compare", (_T.BOOL, [_ANY], Evaluation.compare)),
        _function("_now", (_T.TIMESTAMP, [], Evaluation.now)),
        _function("_number", (_T.DYN, [_ANY], Evaluation.number)),
        _function("_calculate", *((gives, [_T.INT, *takes], Evaluation.calculate) for gives, *takes in arithmetic)),
        _function("_refuse_optional", (_T.DYN, [_T.INT], Evaluation.refuse_optional)),
        _function("_keep", (_T.BOOL, [_ANY], Evaluation.keep)),
    ]
    return cel.NewEnv(extensions=_extensions(), functions=[*_public_functions(), *functions])


def _extensions() -> list[Any]:
    return [
        ext_bindings.ExtBindings(), ext_lists.ExtLists(), ext_math.ExtMath(), ext_optional.ExtOptional(),
        ext_strings.ExtStrings(),
    ]  # fmt: skip


def _public_functions() -> list[Any]:
    add = _guarded(lambda _, items: total(items))
    sums = [cel.Overload(f"sum_{member}", _T.DYN, [_ANY], is_member=member, impl=add) for member in (False, True)]
    kept = [(_T.DYN, [kind], lambda _, value: value) for kind in (_ANY, _T.Map(_T.DYN, _T.DYN))]
    return [
        cel.FunctionDecl("sum", sums),
        _function("decoded", (_T.DYN, [_T.STRING], Evaluation.decoded), *kept),
    ]


def _function(name: str, *overloads: tuple[Any, Any, Callable[..., Any]], member: bool = False) -> Any:
    declared = [
        cel.Overload(f"{name}{number}", returns, list(takes), is_member=member, impl=_guarded(run))
        for number, (returns, takes, run) in enumerate(overloads)
    ]
    return cel.FunctionDecl(name, declared)


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """The library turns an exception into an error value, which `||` and `&&` may yet do without."""

    def run(*given: Any) -> Any:
        evaluation = _evaluation.get()
        try:
            return function(evaluation, *given)
        except Exception as failure:
            evaluation.failures.append(failure.answer if isinstance(failure, NoValue) else answer_for(failure))
            raise RuntimeError(f"failure {len(evaluation.failures) - 1}") from None

    return run
