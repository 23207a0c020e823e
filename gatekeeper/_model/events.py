"""The events that every capture format and every host is translated into."""

from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from operator import attrgetter
from typing import Any, Final, Literal, TypeAlias

Timestamp: TypeAlias = str | float | None
Status: TypeAlias = Literal["executed", "failed", "denied"]


class _NotRecorded(Enum):
    NOT_RECORDED = "not recorded"


NOT_RECORDED: Final = _NotRecorded.NOT_RECORDED
"""Stands for a result that the capture does not hold, since None is a result that tools do return."""


@dataclass(slots=True)
class ToolCall:
    """A call that the model proposed.

    `arguments` is an object or its JSON text. Text that is no JSON object is broken, and None means not recorded.
    Calls that share a `turn` were proposed together, so they do not see each other's results.
    """

    tool: str
    arguments: dict[str, Any] | str | None = None
    id: str | None = None
    session: str = ""
    timestamp: Timestamp = None
    agent: str | None = None
    turn: int | str | None = None
    parent: str | None = None
    cwd: str | None = None
    masked: tuple[str, ...] = ()
    """Argument paths whose values were hidden."""
    resolved: dict[str, str] | None = None
    """Live look-ups: where symbolic links led, by absolute path; under "~", the home folder; and folders' ages."""
    verdict: dict[str, Any] | None = None
    """In a live recording: the verdict that was enforced, as JSON."""
    policy: str | None = None
    """In a live recording: the fingerprint of the enforced policy."""
    coding_agent: str | None = None
    """The agent that made it, if its log and its hook spell tools differently. Gates then take either spelling."""
    hides_calls: bool = False
    """It is a wrapper, such as a script, and the capture does not show what ran inside it."""
    caller: dict[str, Any] | None = None
    """What the host knows and the model cannot change. By default, its session's."""
    sequence: int | None = None
    """In a live recording: a number that puts the events of all sessions and processes in the order decided."""
    trace_id: str | None = None
    """The OpenTelemetry trace in which it was made, in hexadecimal."""


@dataclass(slots=True)
class ToolResult:
    """The answer to the nearest unanswered call with this `id`. `error` is None where the format cannot say."""

    result: Any = NOT_RECORDED
    _: KW_ONLY
    id: str | None = None
    error: bool | None = None
    status: Status | None = None
    """By default `failed` if `error`, and `executed` otherwise."""
    masked: bool = False
    """Parts of the result were hidden."""
    verdict: dict[str, Any] | None = None
    """In a live recording: the result gates' verdict, as JSON."""
    session: str = ""
    timestamp: Timestamp = None
    sequence: int | None = None

    def __post_init__(self) -> None:
        if self.status is None:
            self.status = "failed" if self.error else "executed"


@dataclass(slots=True)
class Approval:
    """A person's answer to an `ask`, with `arguments` if they edited them."""

    approved: bool
    _: KW_ONLY
    id: str | None = None
    arguments: dict[str, Any] | str | None = None
    masked: tuple[str, ...] = ()
    verdict: dict[str, Any] | None = None
    """In a live recording: the verdict on the edited arguments, as JSON."""
    session: str = ""
    timestamp: Timestamp = None
    sequence: int | None = None
    by: str | None = None
    """Who answered, if that is known."""


@dataclass(slots=True)
class Message:
    """Text in the conversation; None if it was not recorded. `source` says who wrote it, whatever its role."""

    role: Literal["system", "user", "assistant"]
    text: str | None
    _: KW_ONLY
    source: Literal["human", "agent", "host"] | None = None
    """By default the role's usual author."""
    masked: bool = False
    session: str = ""
    timestamp: Timestamp = None
    sequence: int | None = None

    def __post_init__(self) -> None:
        if self.source is None:
            self.source = "human" if self.role == "user" else "host" if self.role == "system" else "agent"


@dataclass(slots=True, kw_only=True)
class Turn:
    """One reply of the model. Finish reasons use OpenAI's names: stop, tool_calls, length, content_filter."""

    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    streamed: bool = False
    session: str = ""
    timestamp: Timestamp = None


@dataclass(slots=True, kw_only=True)
class SessionInfo:
    """Facts about a whole session. Later labels add to earlier ones."""

    labels: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False
    usage: dict[str, int] | None = None
    """The recorder's own `input` and `output` token totals, where it states them apart from the turns'."""
    session: str = ""
    timestamp: Timestamp = None
    sequence: int | None = None
    caller: dict[str, Any] | None = None
    """For the calls that follow. Later values add to earlier ones, and None takes one away."""


@dataclass(slots=True, kw_only=True)
class SessionEnd:
    """The session is over, and its state can be freed."""

    session: str = ""
    timestamp: Timestamp = None
    sequence: int | None = None


@dataclass(slots=True, kw_only=True)
class Gap:
    """Records that may have been this session's were lost here. They held at most `calls` calls (None: any number)."""

    calls: int | None = None
    session: str = ""
    timestamp: Timestamp = None
    sequence: int | None = None


@dataclass(slots=True, frozen=True)
class Unreadable:
    """A record that could not be read. The sessions it may have belonged to each get a `Gap`."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"


@dataclass(slots=True, frozen=True)
class Unsupported:
    """A record that was read, but is of a kind that its reader does not know."""

    kind: str


SessionEvent: TypeAlias = ToolCall | ToolResult | Approval | Message | Turn | SessionInfo | SessionEnd | Gap
Event: TypeAlias = SessionEvent | Unreadable | Unsupported


def enforced_action(event: ToolCall | Approval) -> str | None:
    """What a live recording says was done about a call or an edit. None in any other capture."""
    return None if event.verdict is None else str(event.verdict.get("action"))


def stops_its_call(approval: Approval) -> bool:
    return not approval.approved or enforced_action(approval) == "block"


_FIELDS_OF_A_CALL = attrgetter(*ToolCall.__match_args__)


def copy_of(call: ToolCall) -> ToolCall:
    """A shallow one, at a tenth of the cost of `dataclasses.replace`."""
    return ToolCall(*_FIELDS_OF_A_CALL(call))
