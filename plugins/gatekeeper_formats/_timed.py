"""Timed steps, which is what spans, runs and inspector events all are, and the tree that they form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gatekeeper.plugin import NOT_RECORDED
from gatekeeper_formats._mentions import Mention
from gatekeeper_formats._recorded import Arguments, Role


class Proposal(NamedTuple):
    """A call as a model's reply quotes it."""

    tool: str | None
    id: str | None
    arguments: Arguments


@dataclass(slots=True, eq=False)
class TimedStep:
    """Times are seconds since the epoch. A step inherits `session` and `agent` from those around it."""

    kind: Literal["tool", "model", "agent", "other"]
    trace: str
    id: str | None
    parent: str | None = None
    start: float | None = None
    end: float | None = None
    session: str | None = None
    agent: str | None = None
    labels: dict[str, Any] | None = None
    caller: dict[str, Any] | None = None

    tool: str = ""
    call_id: str | None = None
    arguments: Arguments = None
    unnamed: Any = None
    """What it was sent, if that was recorded as one value with no name."""
    masked: tuple[str, ...] = ()
    result: Any = NOT_RECORDED
    result_masked: bool = False
    error: bool | None = None
    from_adk: bool = False
    """Google's ADK makes an object of every result."""
    paused: bool = False
    """It stopped to wait for a person, which is no outcome."""

    prompt: list[tuple[Role, str]] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)
    """The results that its prompt ends with, by call id."""
    reply: str | None = None
    proposals: list[Proposal] = field(default_factory=list)
    proposes_in_text: bool = False
    """Its proposals stand in the text of a span event. They are calls only in a file with no tool step."""
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    streamed: bool = False

    history: tuple[Mention, ...] = ()
    """The calls that its input quotes."""
    mentions: tuple[Mention, ...] = ()
    """The calls that the rest of it quotes, apart from a tool's own arguments and result."""
    stands_for: Mention | None = None
    """The call that it is, in the conventions of a tracer that is not read."""

    @property
    def ended(self) -> bool:
        return not self.paused and (self.end is not None or self.error is not None or self.result is not NOT_RECORDED)

    def complete_from(self, other: "TimedStep") -> None:
        """Take what another record of the same reply adds."""
        for fact in _FACTS_OF_A_REPLY:
            if not getattr(self, fact) and getattr(other, fact):
                setattr(self, fact, getattr(other, fact))


class Enclosing(NamedTuple):
    """What the steps around one step say about it."""

    session: str | None = None
    agent: str | None = None
    tool: TimedStep | None = None
    """The nearest call that it is a part of."""
    model: TimedStep | None = None
    """The model step that it is directly inside."""
    in_agent: bool = False


_FACTS_OF_A_REPLY = (
    "prompt", "answers", "reply", "proposals", "finish_reason", "input_tokens", "output_tokens", "streamed",
)  # fmt: skip


def contexts(steps: list[TimedStep]) -> dict[TimedStep, Enclosing]:
    """Each step's context. Parents may come in any order, be missing, or form a loop."""
    by_id = {(step.trace, step.id): step for step in steps if step.id is not None}
    found: dict[TimedStep, Enclosing] = {}
    for step in steps:
        path: dict[TimedStep, None] = {}
        above: TimedStep | None = step
        while above is not None and above not in found and above not in path:
            path[above] = None
            above = by_id.get((above.trace, above.parent)) if above.parent else None
        for each in reversed(path):
            found[each] = _inside(above, found[above]) if above is not None and above in found else Enclosing()
            above = each
    return found


def distinct_replies(steps: list[TimedStep], context: dict[TimedStep, Enclosing]) -> Iterator[TimedStep]:
    """The steps without the outer ones of nested model steps: a framework and its client both trace one reply."""
    inner: dict[TimedStep, list[TimedStep]] = {}
    for step in steps:
        if step.kind == "model" and (outer := context[step].model) is not None:
            inner.setdefault(outer, []).append(step)
    for step in steps:
        if step in inner and (len(inner[step]) == 1 or not step.proposals or any(m.proposals for m in inner[step])):
            continue
        current = step
        while step.kind == "model" and (outer := context[current].model) is not None and len(inner[outer]) == 1:
            step.complete_from(outer)
            current = outer
        yield step


def _inside(parent: TimedStep, around: Enclosing) -> Enclosing:
    return Enclosing(
        # A sub-agent may have a conversation id of its own, but it works for the outermost one.
        session=around.session or parent.session,
        agent=parent.agent or around.agent,
        tool=parent if parent.kind == "tool" else around.tool,
        model=parent if parent.kind == "model" else around.model if parent.kind == "other" else None,
        in_agent=around.in_agent or parent.kind == "agent",
    )
