"""What a suite's stages and checks are made of. The built-in ones use the same classes as plugins."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from pathlib import Path
from traceback import extract_tb
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import SessionEvent, ToolCall
from gatekeeper._registry import Installed, installed

ItemOutcome: TypeAlias = Literal["pass", "fail", "not_evaluable", "evaluator_error", "agent_error"]


@dataclass(kw_only=True)
class SuiteItem:
    """One query and what the agent made of it, or one session of a capture. Stages must not change it."""

    id: str
    query: str | None = None
    answer: str | None = None
    """None if it was not recorded."""
    expected: Sequence[str] = ()
    expected_tools: Sequence[str] = ()
    expected_arguments: Sequence[dict[str, Any]] = ()
    events: list[SessionEvent] | None = None
    """None if the agent returned only text, so that its calls are unknown."""
    chat_events: list[SessionEvent] | None = None
    """What passed at the model's interface, if the agent returned that."""
    masked: bool = False
    """Parts of the answer were hidden."""
    loss: str | None = None
    """Why the record is not whole, if it is not."""

    @property
    def calls(self) -> list[ToolCall]:
        return [event for event in self.events or () if isinstance(event, ToolCall)]


@dataclass(frozen=True)
class CheckResult:
    """What a check or a stage says of one item. `reason` is always shown, so keep captured text for `detail`."""

    outcome: ItemOutcome
    reason: str = ""
    _: KW_ONLY
    score: float | None = None
    """From 0 to 1, for the trust score. By default a pass is 1 and a failure 0."""
    rule: str | None = None
    """The part of the stage that speaks."""
    detail: str | None = None
    """Shown only with --show-values."""

    def __post_init__(self) -> None:
        if self.outcome not in get_args(ItemOutcome):
            raise GatekeeperError(f"an outcome is one of {', '.join(get_args(ItemOutcome))}")
        if not all(isinstance(text, str) for text in (self.reason, self.rule or "", self.detail or "")):
            raise GatekeeperError("a result's reason, rule and detail are text")
        if self.score is not None:
            if not 0 <= self.score <= 1:
                raise GatekeeperError("a score is a number from 0 to 1")
            object.__setattr__(self, "score", float(self.score))


@dataclass(kw_only=True)
class _SuitePart:
    type: ClassVar[str]
    """The name that suite files use."""

    name: str | None = None
    """Its name in reports, by default its type."""
    folder: Path = field(init=False, default=Path(), repr=False)
    """The suite file's folder, for settings that are paths."""

    def prepare(self) -> None:
        """Check the settings, once. Raise `SettingError` for a bad one."""


@dataclass(kw_only=True)
class SuiteCheck(_SuitePart):
    """A local check. Subclass it as a `kw_only` dataclass whose fields are its settings, in plain JSON types."""

    def check(self, item: SuiteItem) -> CheckResult | bool | tuple[bool, str]:
        """Judge one item. If it raises, that item is an error and the others go on."""
        raise NotImplementedError


@dataclass(kw_only=True)
class SuiteStage(_SuitePart):
    """A stage. Subclass it as a `kw_only` dataclass whose fields are its settings, in plain JSON types."""

    weight: float = 1
    """Its weight in the trust score."""
    notes: list[str] = field(init=False, default_factory=list, repr=False)
    """What `run` adds here is shown with the stage, and fails nothing."""

    def run(self, items: Sequence[SuiteItem]) -> Iterable[CheckResult | Sequence[CheckResult]]:
        """Give each item, in order, one result or a list of them. Too few or too many make the stage an error."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Versions of whatever the results depend on, for the envelope. Called after `run`."""
        return {}


def crashed(who: str, failure: BaseException, outcome: ItemOutcome = "evaluator_error") -> CheckResult:
    """An exception's message may quote captured text, so the reason has only its type and its place."""
    if isinstance(failure, KeyboardInterrupt):
        raise failure
    if isinstance(failure, GatekeeperError):
        return CheckResult(outcome, str(failure).replace("\nhint: ", "; "))
    place = "".join(f" at {Path(last.filename).name}:{last.lineno}" for last in extract_tb(failure.__traceback__)[-1:])
    return CheckResult(outcome, f"{who} raised {type(failure).__name__}{place}", detail=str(failure) or None)


@cache
def installed_stages() -> dict[str, Installed[SuiteStage]]:
    return installed("gatekeeper_stages", SuiteStage, lambda kind: _type_of(kind, SuiteStage, "run"))


@cache
def installed_checks() -> dict[str, Installed[SuiteCheck]]:
    return installed("gatekeeper_checks", SuiteCheck, lambda kind: _type_of(kind, SuiteCheck, "check"))


def _type_of(kind: type[_SuitePart], base: type, method: str) -> str:
    if "__dataclass_fields__" not in vars(kind):
        raise TypeError(f"{kind.__name__} must be decorated with @dataclass(kw_only=True)")
    if getattr(kind, method) is getattr(base, method):
        raise TypeError(f"{kind.__name__} has no {method} method")
    return kind.type


def name_of(part: _SuitePart) -> str:
    return part.name or getattr(part, "type", type(part).__name__)
