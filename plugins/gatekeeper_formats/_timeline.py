"""From timed steps to events, in an order that shows each call only the results that had come before it."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import accumulate
from math import inf
from typing import Any

from gatekeeper.plugin import Event, Gap, Message, Reader, SessionInfo, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._mentions import KnownCalls, Mention, mention_of
from gatekeeper_formats._recorded import Arguments, Item, Role, is_hidden, masked_paths, totals, turn_name, unseen
from gatekeeper_formats._timed import Enclosing, Proposal, TimedStep, contexts, distinct_replies


def step_events(steps: list[TimedStep], *, in_order: bool = False) -> Iterator[Item]:
    """Session after session. Steps are sorted by their start, unless they are `in_order` already."""
    context = contexts(steps)
    starts, latest = {}, -inf
    for step in steps:
        # A step with no time stays behind the one before it.
        starts[step] = latest = latest if step.start is None else step.start
    ordered = steps if in_order else sorted(steps, key=starts.__getitem__)
    named: dict[str, str] = {}
    for step in ordered:
        if step.session:
            named.setdefault(step.trace, context[step].session or step.session)

    def session_of(step: TimedStep) -> str:
        return context[step].session or step.session or named.get(step.trace, step.trace)

    for step in _only_quoting(ordered):
        yield Reader.bad_item("a step quotes a tool call that no step records", session_of(step))
    sessions: dict[str, list[TimedStep]] = {session_of(step): [] for step in steps}
    for step in distinct_replies(ordered, context):
        if step.kind != "other" or step.labels or step.prompt:
            sessions[session_of(step)].append(step)
    for session, members in sessions.items():
        yield from _Timeline(session, context, starts).events(members)


def _only_quoting(steps: list[TimedStep]) -> Iterator[TimedStep]:
    calls: list[Mention] = []
    begun: set[str] = set()
    for step in steps:
        calls += () if step.trace in begun else step.history
        calls += [mention_of(*proposal) for proposal in step.proposals]
        if step.kind == "tool":
            calls.append(mention_of(step.tool, step.call_id, step.arguments))
        if step.kind == "model":
            begun.add(step.trace)
    known = KnownCalls(calls)
    return (step for step in steps if any(known.others(step.history + step.mentions)))


@dataclass(slots=True)
class _TraceProgress:
    """How far one trace has come."""

    prompted: bool = False
    has_run_tools: bool = False
    """Since the model last replied."""


@dataclass(slots=True)
class _Proposals:
    """The calls that the replies so far asked for, and that have not been seen to run."""

    waiting: dict[int, tuple[TimedStep, Proposal]] = field(default_factory=dict)
    by_id: dict[str, int] = field(default_factory=dict)
    by_name: dict[tuple[TimedStep | None, str | None], deque[int]] = field(default_factory=dict)
    count: int = 0

    def add(self, reply: TimedStep, inside: TimedStep | None) -> None:
        for name in {proposal.tool for proposal in reply.proposals}:
            self.by_name[inside, name] = deque()
        for proposal in reply.proposals:
            self.count += 1
            self.waiting[self.count] = reply, proposal
            self.by_name[inside, proposal.tool].append(self.count)
            if proposal.id:
                self.by_id[proposal.id] = self.count

    def take(self, call: TimedStep, inside: TimedStep | None) -> tuple[TimedStep, Proposal] | None:
        number = self.by_id.pop(call.call_id or "", 0)
        same_name = self.by_name.get((inside, call.tool))
        while number not in self.waiting and same_name:
            number = same_name.popleft()
        return self.waiting.pop(number, None)


class _Timeline:
    def __init__(self, session: str, context: dict[TimedStep, Enclosing], starts: dict[TimedStep, float]) -> None:
        self._session, self._context, self._starts = session, context, starts
        self._traces: dict[str, _TraceProgress] = {}
        self._said: Counter[tuple[Role, str]] = Counter()
        self._proposals = _Proposals()
        self._ids: dict[TimedStep, str] = {}
        self._running: list[tuple[float, int, TimedStep]] = []
        self._running_ids: set[str] = set()
        self._turn, self._turns = "", 0
        self._turn_over = -inf
        """When the first result of the current turn came."""
        self._proposer: TimedStep | None = None
        self._replies_only = False
        """No tool step was recorded, so the calls are those that the replies propose."""

    def events(self, steps: list[TimedStep]) -> Iterator[Event]:
        self._replies_only = not any(step.kind == "tool" for step in steps)
        if steps:
            yield self._info(steps)
        earliest_to_come = list(accumulate((self._starts[step] for step in reversed(steps)), min))
        for step in steps:
            yield from self._results(earliest_to_come.pop())
            trace = self._traces.setdefault(step.trace, _TraceProgress())
            if step.kind == "tool":
                trace.has_run_tools = True
                yield self._call(step)
                continue
            yield from self._prompt(step, trace)
            if step.kind == "model":
                trace.has_run_tools &= self._context[step].tool is not None
                yield from self._reply(step)
        yield from self._results(inf)
        for _ in self._proposals.waiting:
            yield Unsupported("a call that a model proposed and no tool step records")
        if self._proposals.waiting:
            yield Gap(session=self._session, calls=len(self._proposals.waiting))

    def _info(self, steps: list[TimedStep]) -> SessionInfo:
        labels = {key: value for step in steps for key, value in (step.labels or {}).items()}
        usage: Counter[str] = Counter()
        if not any(step.kind == "model" for step in steps):
            for step in steps:
                if step.kind == "agent" and not self._context[step].in_agent:
                    usage.update(totals(step.input_tokens, step.output_tokens))
        return SessionInfo(session=self._session, labels=labels, usage=dict(usage) or None)

    def _prompt(self, step: TimedStep, trace: _TraceProgress) -> Iterator[Message]:
        if not step.prompt:
            return
        nested = self._context[step].tool is not None
        new = list(unseen(step.prompt, self._said))
        if not trace.prompted and not nested and step.prompt[-1][0] == "user" and new[-1:] != step.prompt[-1:]:
            new.append(step.prompt[-1])  # A new trace starts with what was just said, even if it was said before.
        # Code builds prompts too, often from results. A person's words open a trace, or answer a plain reply.
        answers = [role for role, _ in step.prompt[-2:]] == ["assistant", "user"]
        human = not nested and not trace.has_run_tools and (answers or not trace.prompted)
        trace.prompted = trace.prompted or any(role == "user" for role, _ in step.prompt)
        for role, text in new:
            if role != "assistant":
                source: Any = "agent" if role == "user" and not human else None
                yield Message(role, text, source=source, session=self._session, timestamp=step.start)

    def _reply(self, step: TimedStep) -> Iterator[Event]:
        yield Turn(
            finish_reason=step.finish_reason,
            input_tokens=step.input_tokens,
            output_tokens=step.output_tokens,
            streamed=step.streamed,
            session=self._session,
            timestamp=step.start,
        )
        if step.reply:
            yield Message("assistant", step.reply, session=self._session, timestamp=step.start)
        if self._replies_only:
            yield from self._proposed_calls(step)
        else:
            self._proposals.add(step, self._context[step].tool)

    def _proposed_calls(self, step: TimedStep) -> Iterator[Event]:
        self._turns += 1
        turn, agent = turn_name(self._turns, (step.trace, step.id or "")), step.agent or self._context[step].agent
        for tool, call_id, arguments in step.proposals:
            if tool is None:
                yield from (Unsupported("a proposed call with no name"), Gap(session=self._session, calls=1))
            else:
                masked = masked_paths(arguments, is_hidden)
                yield ToolCall(tool, arguments, call_id, self._session, step.start, agent, turn, masked=masked)

    def _call(self, step: TimedStep) -> ToolCall:
        around, start = self._context[step], self._starts[step]
        proposer, proposal = self._proposals.take(step, around.tool) or (None, None)
        call_id = step.call_id or step.id
        if call_id is None or call_id in self._running_ids:
            call_id = f"{call_id or 'call'}.{len(self._ids) + 1}"
        self._ids[step] = call_id
        end = max(start, step.end or start)
        # Calls share a turn if one reply proposed them, or if none of them was over when the last one began.
        together = proposer is not None and proposer is self._proposer
        if start >= self._turn_over and not together:
            self._turns += 1
            self._turn = turn_name(self._turns, (step.trace, call_id))
            self._turn_over, self._proposer = end, proposer
        else:
            self._turn_over, self._proposer = min(self._turn_over, end), proposer if together else None
        if step.ended:
            self._running_ids.add(call_id)
            heappush(self._running, (end, len(self._ids), step))
        return ToolCall(
            step.tool,
            _arguments(step, proposal),
            call_id,
            self._session,
            step.start,
            agent=step.agent or around.agent,
            turn=self._turn,
            parent=self._ids.get(around.tool, around.tool.call_id or around.tool.id) if around.tool else None,
            masked=step.masked,
        )

    def _results(self, until: float) -> Iterator[ToolResult]:
        while self._running and self._running[0][0] <= until:
            step = heappop(self._running)[2]
            self._running_ids.discard(self._ids[step])
            yield ToolResult(
                step.result,
                id=self._ids[step],
                error=step.error,
                masked=step.result_masked,
                session=self._session,
                timestamp=step.end,
            )


def _arguments(step: TimedStep, proposal: Proposal | None) -> Arguments:
    """A tool step's own, unless the reply that proposed it is sure to hold the same ones in full."""
    if proposal is None or not isinstance(proposal.arguments, dict):
        return step.arguments
    if step.arguments is None:
        return proposal.arguments if step.call_id and proposal.id == step.call_id else None
    # Tracers record the only argument of a tool without its name.
    unnamed = isinstance(step.arguments, dict) and list(step.arguments) == ["input"]
    if isinstance(step.arguments, dict) and unnamed and list(proposal.arguments.values()) == [step.arguments["input"]]:
        return proposal.arguments
    return step.arguments
