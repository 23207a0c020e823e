"""Which steps are one call: a reply proposes it, a pause runs it twice, and nested tracers each record it."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, value_key
from gatekeeper_formats._recorded import is_hidden, masked_paths
from gatekeeper_formats._timed import Enclosing, Proposal, TimedStep
from gatekeeper_formats._tool_values import read_outcome, sent_as

# Bounds the search among one reply's calls of one tool.
_MOST_COMPARED = 64


@dataclass(slots=True, eq=False)
class ProposedCall:
    reply: TimedStep
    proposal: Proposal
    sole: bool
    """The reply has no other call of this tool."""
    step: TimedStep | None = None
    answer: Any = NOT_RECORDED
    """What a later prompt gives as its result."""


def drop_twin_proposals(steps: list[TimedStep]) -> None:
    """A framework and its client each record a reply, and not always one inside the other."""
    latest: dict[str, TimedStep] = {}
    for step in steps:
        if step.proposals and all(proposal.id for proposal in step.proposals):
            twin = latest.get(key := value_key([list(proposal) for proposal in step.proposals], "json"))
            if twin is not None and twin.end and step.start and step.start < twin.end:
                step.proposals = []
            else:
                latest[key] = step


def continued_traces(steps: list[TimedStep]) -> dict[str, str]:
    """For each trace that opens by running or answering a call that an earlier one left open, the first of them."""
    first: dict[str, str] = {}
    replied: set[str] = set()
    by_id: dict[str, tuple[str, Proposal]] = {}
    by_tool: dict[str | None, deque[tuple[str, Proposal]]] = {}
    closed: set[int] = set()
    for step in steps:
        found = [by_id[call_id] for call_id in step.answers if call_id in by_id]
        if step.kind == "tool":
            found = [by_id[step.call_id]] if step.call_id in by_id else list(by_tool.get(step.tool, ()))[::-1]
            found = [each for each in found if id(each[1]) not in closed and _may_run(step, *each)][:1]
        for trace, proposal in found:
            if id(proposal) not in closed and step.trace not in replied and trace != step.trace:
                first.setdefault(step.trace, first.get(trace, trace))
            if step.kind != "tool" or not _unfinished(step):
                closed.add(id(proposal))
        if step.kind == "model":
            replied.add(step.trace)
        for proposal in step.proposals:
            by_tool.setdefault(proposal.tool, deque(maxlen=_MOST_COMPARED)).append((step.trace, proposal))
            if proposal.id:
                by_id[proposal.id] = step.trace, proposal
    return first


def _may_run(step: TimedStep, trace: str, proposal: Proposal) -> bool:
    by_id = step.call_id is not None and step.call_id == proposal.id
    if proposal.tool != step.tool or (step.call_id and not by_id and trace != step.trace):
        return False
    return sent_as(step, proposal.arguments) or (not _shows_arguments(step) and (by_id or trace == step.trace))


@dataclass(slots=True)
class _Level:
    """The calls that are made directly inside one call, or outside all."""

    waiting: dict[str | None, deque[ProposedCall]] = field(default_factory=dict)
    unfinished: dict[str, deque[TimedStep]] = field(default_factory=dict)
    """Calls with no outcome, since the last reply."""
    has_reply: bool = False


class SessionCalls:
    """One session's calls. A step that repeats an earlier one gives it what it adds, and is no call itself."""

    def __init__(self, steps: list[TimedStep], context: dict[TimedStep, Enclosing]) -> None:
        self._context = context
        self._levels: dict[TimedStep | None, _Level] = {}
        self._by_id: dict[str, ProposedCall] = {}
        self._paused: dict[str, deque[TimedStep]] = {}
        self._wrappers: set[TimedStep] = set()
        self._proposed: dict[TimedStep, list[ProposedCall]] = {}
        self._answered: dict[TimedStep, list[ProposedCall]] = {}
        self.repeats: dict[TimedStep, TimedStep] = {}
        self.origin: dict[TimedStep, ProposedCall] = {}
        for step in steps:
            level = self._levels.setdefault(self.outer(step), _Level())
            if step.kind == "tool":
                self._place(step, level)
            elif step.kind == "model":
                self._add_reply(step, level)
        for step in steps:
            if step.kind == "tool" and step not in self.repeats:
                _complete(step, self.origin.get(step))

    def outer(self, step: TimedStep) -> TimedStep | None:
        """The call that a step is a part of."""
        tool = self._context[step].tool
        return tool and self.repeats.get(tool, tool)

    def unrun(self, reply: TimedStep) -> Iterator[ProposedCall]:
        """The reply's calls that no tool step records."""
        return (call for call in self._proposed[reply] if call.step is None)

    def answered_by(self, prompt: TimedStep) -> list[ProposedCall]:
        return self._answered.get(prompt, [])

    def _add_reply(self, reply: TimedStep, level: _Level) -> None:
        for call_id, answer in reply.answers.items():
            if (call := self._by_id.get(call_id)) is not None and call.answer is NOT_RECORDED:
                call.answer = answer
                self._answered.setdefault(reply, []).append(call)
        level.has_reply = True
        level.unfinished.clear()
        counts = Counter(proposal.tool for proposal in reply.proposals)
        level.waiting.update((tool, deque()) for tool in counts)
        self._proposed[reply] = [ProposedCall(reply, each, counts[each.tool] == 1) for each in reply.proposals]
        for call in self._proposed[reply]:
            level.waiting[call.proposal.tool].append(call)
        # Where a reply gives its calls one id, the first takes it.
        self._by_id.update((call.proposal.id, call) for call in reversed(self._proposed[reply]) if call.proposal.id)

    def _place(self, step: TimedStep, level: _Level) -> None:
        if (wrapper := self._wrapper(step)) is not None:
            self.repeats[step] = wrapper
            _add_inner(wrapper, step)
            return
        call, sure = self._proposal(step, level)
        earlier = None if sure else self._resumed(step, level)
        if earlier is not None:
            self.repeats[step] = earlier
            _add_resumption(earlier, step)
            step = earlier
        elif call is not None:
            call.step, self.origin[step] = step, call
        if _unfinished(step):
            held = self._paused if step.paused else level.unfinished
            held.setdefault(step.tool, deque(maxlen=_MOST_COMPARED)).append(step)

    def _wrapper(self, step: TimedStep) -> TimedStep | None:
        """The call that this step records again. Only one inner step can, since a second is a retry."""
        parent, outer = self._context[step].tool, self.outer(step)
        if parent is None or outer is None or parent in self._wrappers or self._levels[outer].has_reply:
            return None
        # Steps in a loop of parents have no outermost one.
        if parent is step or outer is step or not _agree(outer, step):
            return None
        if not (step.call_id and outer.call_id) and not _shows_arguments(step) and not _shows_arguments(outer):
            return None
        self._wrappers.add(parent)
        return outer

    def _proposal(self, step: TimedStep, level: _Level) -> tuple[ProposedCall | None, bool]:
        """The proposal that a step runs, and whether more than the tool's name says so."""
        call = self._by_id.get(step.call_id or "")
        if call is not None and call.step is None:
            return call, True
        waiting = level.waiting.get(step.tool, deque())
        while waiting and waiting[0].step is not None:
            waiting.popleft()
        alike = (each for each in islice(waiting, _MOST_COMPARED) if each.step is None)
        if call := next((each for each in alike if sent_as(step, each.proposal.arguments)), None):
            return call, True
        return (waiting[0] if waiting else None), False

    def _resumed(self, step: TimedStep, level: _Level) -> TimedStep | None:
        for earlier in (paused := self._paused.get(step.tool, deque())):
            # An approver may edit the arguments.
            if (step.call_id and step.call_id == earlier.call_id) or _agree(earlier, step):
                paused.remove(earlier)
                return earlier
        # With no mark of a pause, it takes one proposal for both steps, or one id in two runs of the agent.
        for earlier in (unfinished := level.unfinished.get(step.tool, deque())):
            by_id = step.call_id is not None and step.call_id == earlier.call_id
            proposed = earlier in self.origin and (by_id or _shows_arguments(step))
            rerun = by_id and level.has_reply and earlier.trace != step.trace
            if (proposed or rerun) and _agree(earlier, step):
                unfinished.remove(earlier)
                return earlier
        return None


def _shows_arguments(step: TimedStep) -> bool:
    return step.arguments is not None or step.unnamed is not None


def _unfinished(step: TimedStep) -> bool:
    return step.paused or (not step.error and (step.result is NOT_RECORDED or step.result is None))


def _agree(one: TimedStep, other: TimedStep) -> bool:
    """Nothing that both record tells them apart."""
    if one.tool != other.tool or (one.call_id and other.call_id and one.call_id != other.call_id):
        return False
    if not _shows_arguments(one) or not _shows_arguments(other):
        return True
    same_value = one.unnamed is not None and one.unnamed == other.unnamed
    return same_value or sent_as(one, other.arguments) or sent_as(other, one.arguments)


def _add_inner(outer: TimedStep, inner: TimedStep) -> None:
    outer.call_id = outer.call_id or inner.call_id
    if outer.arguments is None:
        outer.arguments, outer.masked = inner.arguments, inner.masked
        outer.unnamed = inner.unnamed if outer.unnamed is None else outer.unnamed
    if outer.result is NOT_RECORDED:
        outer.result, outer.result_masked = inner.result, inner.result_masked
    outer.error = inner.error if outer.error is None else outer.error


def _add_resumption(earlier: TimedStep, later: TimedStep) -> None:
    earlier.call_id = earlier.call_id or later.call_id
    if _shows_arguments(later):
        earlier.arguments, earlier.unnamed, earlier.masked = later.arguments, later.unnamed, later.masked
    for fact in ("end", "result", "result_masked", "error", "paused"):
        setattr(earlier, fact, getattr(later, fact))


def _complete(step: TimedStep, call: ProposedCall | None) -> None:
    """Take from the model's messages what the step left out."""
    if call is None:
        return
    proposal = call.proposal
    sure = call.sole or (step.call_id is not None and step.call_id == proposal.id)
    # A step that shows nothing of itself can stand for any call of its tool.
    blank = step.result is NOT_RECORDED and not step.error
    takes = not _shows_arguments(step) and (sure or blank) and isinstance(proposal.arguments, dict)
    if takes or (step.arguments != proposal.arguments and sent_as(step, proposal.arguments)):
        step.arguments, step.masked = proposal.arguments, masked_paths(proposal.arguments, is_hidden)
    if (
        step.result is NOT_RECORDED
        and call.answer is not NOT_RECORDED
        and (sure or step.arguments == proposal.arguments)
    ):
        read_outcome(step, call.answer)
