"""The local checks: those that need nothing but the item."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from inspect import isawaitable
from typing import Any, ClassVar
from unicodedata import normalize

from gatekeeper._capture.reading import Reading
from gatekeeper._capture.sessions import recorded_sessions
from gatekeeper._evidence.contract.rules import differing_paths
from gatekeeper._evidence.contract.terms import Contract, tools
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._model.deadline import within
from gatekeeper._model.settings import SettingError
from gatekeeper._suite.plugins import CheckResult, SuiteCheck, SuiteItem, SuiteStage, crashed, name_of

NO_ANSWER = CheckResult("not_evaluable", "no answer is recorded")
NO_CALLS = CheckResult("not_evaluable", "the agent returned no events, so its calls are unknown")

_AWAITED_SECONDS = 60


@dataclass(kw_only=True)
class NonEmpty(SuiteCheck):
    type: ClassVar[str] = "non_empty"

    def check(self, item: SuiteItem) -> CheckResult:
        if item.answer is None:
            return NO_ANSWER
        return CheckResult("pass") if item.answer.strip() else CheckResult("fail", "the answer is empty")


@dataclass(kw_only=True)
class ContainsExpected(SuiteCheck):
    type: ClassVar[str] = "contains_expected"

    def check(self, item: SuiteItem) -> CheckResult:
        if not item.expected:
            return CheckResult("not_evaluable", "the item has no expected answer")
        if item.answer is None:
            return NO_ANSWER
        answer = _folded(item.answer)
        if not (lacking := [text for text in item.expected if _folded(text) not in answer]):
            return CheckResult("pass")
        if item.masked:
            return CheckResult("not_evaluable", "parts of the answer are masked")
        return _absence(item, "the answer lacks " + ", ".join(f'"{text}"' for text in lacking))


@dataclass(kw_only=True)
class ExpectedTools(SuiteCheck):
    type: ClassVar[str] = "expected_tools"

    tools: list[str]

    def prepare(self) -> None:
        if not self.tools:
            raise SettingError("tools", "'tools' is empty", "name at least one tool")
        try:
            Contract(required_tools=self.tools)
        except SettingError as failure:
            raise SettingError(("tools", *failure.path[1:]), failure.problem, failure.hint) from None

    def check(self, item: SuiteItem) -> CheckResult:
        if item.events is None:
            return NO_CALLS
        called = {call.tool for call in item.calls}
        lacking = [pattern for pattern in self.tools if not any(tool in tools(pattern) for tool in called)]
        return _absence(item, f"never called: {', '.join(lacking)}") if lacking else CheckResult("pass")


@dataclass(kw_only=True)
class ExpectedArguments(SuiteCheck):
    type: ClassVar[str] = "expected_arguments"

    tool: str
    arguments: dict[str, Any]

    def prepare(self) -> None:
        try:
            contract = Contract(expected_arguments=[{"tool": self.tool, "arguments": self.arguments}])
        except SettingError as failure:
            hint = failure.hint and failure.hint.replace("required_tools", "expected_tools")
            raise SettingError(failure.path[2:], failure.problem, hint) from None
        (self._expectation,) = contract.expectations

    def check(self, item: SuiteItem) -> CheckResult:
        reason = f"nothing to compare: no call of {self.tool} is recorded"
        for session in recorded_sessions(item.events or (), Reading()):
            for call in (each for each in session.calls if each.tool in self._expectation.tool):
                try:
                    differing = differing_paths(self._expectation, call)
                except MissingEvidence:
                    reason = f"nothing to compare: the arguments of {call.ref} are masked or not recorded"
                    continue
                if not differing:
                    return CheckResult("pass")
                reason = f"{call.ref} called {self.tool} with another {', '.join(differing)}"
        return CheckResult("fail", reason)


@dataclass(kw_only=True)
class FunctionCheck(SuiteCheck):
    type: ClassVar[str] = "python"

    function: Callable[[SuiteItem], Any]

    def check(self, item: SuiteItem) -> Any:
        return awaited(self.function(item))


@dataclass(kw_only=True)
class LocalChecks(SuiteStage):
    """The suite's checks, and each case's own expectations, so that none is stated and then ignored."""

    type: ClassVar[str] = "checks"

    checks: list[SuiteCheck] = field(default_factory=list)

    def run(self, items: Sequence[SuiteItem]) -> Iterator[list[CheckResult]]:
        named = any(isinstance(check, ContainsExpected) for check in self.checks)
        for item in items:
            own = [check for check in expectations_of(item) if not (named and isinstance(check, ContainsExpected))]
            yield [_result(check, item) for check in (*self.checks, *own)]


def expectations_of(item: SuiteItem) -> list[SuiteCheck]:
    """Raises `SettingError` with the path of a case's key."""
    keyed: list[tuple[tuple[str | int, ...], SuiteCheck]] = []
    if item.expected:
        keyed.append((("expected",), ContainsExpected()))
    if item.expected_tools:
        keyed.append((("expected_tools",), ExpectedTools(tools=list(item.expected_tools))))
    keyed += [
        (("expected_arguments", at), ExpectedArguments(**each)) for at, each in enumerate(item.expected_arguments)
    ]
    for path, check in keyed:
        try:
            check.prepare()
        except SettingError as failure:
            raise SettingError((*path, *failure.path), failure.problem, failure.hint) from None
    return [check for _, check in keyed]


def awaited(value: Any) -> Any:
    return within(_AWAITED_SECONDS, lambda: value) if isawaitable(value) else value


def _result(check: SuiteCheck, item: SuiteItem) -> CheckResult:
    try:
        result = _understood(check.check(item))
    except AssertionError as failure:
        result = crashed("the check", failure, "fail")
    except BaseException as failure:
        result = crashed("the check", failure)
    return replace(result, rule=result.rule or name_of(check))


def _understood(returned: object) -> CheckResult:
    """Only True passes. A reason returned alone is truthy too."""
    match returned:
        case CheckResult():
            return returned
        case bool(passed):
            return CheckResult("pass") if passed else CheckResult("fail", "the check returned False")
        case (bool(passed), str(reason)):
            return CheckResult("pass" if passed else "fail", reason)
    kind = "None" if returned is None else f"a {type(returned).__name__}"
    return CheckResult("evaluator_error", f"the check returned {kind}, not True, False or (passed, reason)")


def _absence(item: SuiteItem, reason: str) -> CheckResult:
    """What is lacking from a record with holes may have been in one of them."""
    return CheckResult("not_evaluable", item.loss) if item.loss else CheckResult("fail", reason)


def _folded(text: str) -> str:
    return " ".join(normalize("NFC", text.casefold()).split())
