"""From timed steps to events, in an order that shows each call only the results that had come before it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import accumulate
from math import inf
from typing import Any

from gatekeeper.plugin import Gap, Message, Reader, SessionInfo, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._mentions import KnownCalls, Mention, mention_of
from gatekeeper_formats._recorded import Item, Role, is_hidden, masked_paths, totals, turn_name, unseen
from gatekeeper_formats._results import restore
from gatekeeper_formats._step_calls import SessionCalls, continued_traces, drop_twin_proposals
from gatekeeper_formats._timed import Enclosing, TimedStep, contexts, distinct_replies
from gatekeeper_formats._tool_values import read_outcome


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

    if not any(step.kind == "tool" for step in steps):
        for step in steps:
            step.proposes_in_text = False
    distinct = list(distinct_replies(ordered, context))
    drop_twin_proposals(distinct)
    continued = continued_traces(distinct)

    def session_of(step: TimedStep) -> str:
        first = continued.get(step.trace, step.trace)
        return context[step].session or step.session or named.get(step.trace) or named.get(first, first)

    for step in _only_quoting(ordered):
        yield Reader.bad_item("a step quotes a tool call that no step records", session_of(step))
    for step in _foreign_calls(ordered, context):
        yield Reader.bad_item("a tool span is in conventions that are not read", session_of(step))
    sessions: dict[str, list[TimedStep]] = {session_of(step): [] for step in steps}
    for step in distinct:
        if step.kind != "other" or step.labels or step.prompt:
            sessions[session_of(step)].append(step)
    callers: dict[str, dict[str, Any]] = {}
    for step in (step for step in ordered if step.caller):
        # The outermost step comes first, and has what the application gave.
        callers[step.trace] = {**(step.caller or {}), **callers.get(step.trace, {})}
    for session, members in sessions.items():
        yield from _Timeline(session, members, context, starts).events(callers)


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


def _foreign_calls(steps: list[TimedStep], context: dict[TimedStep, Enclosing]) -> Iterator[TimedStep]:
    """Those that are neither inside a call of their tool, nor the one twin of a call in their trace."""
    foreign = [(step, step.stands_for) for step in steps if step.stands_for is not None]
    calls = (step for step in steps if foreign and step.kind == "tool")
    untaken = Counter((step.trace, mention_of(step.tool, None, step.arguments)) for step in calls)
    for step, call in foreign:
        if (outer := context[step].tool) is None or outer.tool != call.tool:
            untaken[step.trace, call] -= 1
            if untaken[step.trace, call] < 0:
                yield step


@dataclass(slots=True)
class _TraceProgress:
    """How far one trace has come."""

    prompted: bool = False
    has_run_tools: bool = False
    """Since the model last replied."""


def _add_history_to_tasks(steps: list[TimedStep]) -> None:
    """An agent's step may quote only the new message, and its first model step all those before it too."""
    tasks: dict[str, TimedStep] = {}
    for step in steps:
        if step.kind not in ("model", "tool"):
            if step.prompt:
                tasks.setdefault(step.trace, step)
            continue
        task, tasks[step.trace] = tasks.get(step.trace), step
        if task is not None and task.kind not in ("model", "tool") and task.prompt[-1:] == step.prompt[-1:]:
            asked, quoted = ([said for said in each.prompt if said[0] == "user"] for each in (task, step))
            if len(quoted) > len(asked):
                task.prompt = step.prompt


class _Timeline:
    def __init__(
        self, session: str, steps: list[TimedStep], context: dict[TimedStep, Enclosing], starts: dict[TimedStep, float]
    ) -> None:
        self._session, self._context, self._starts = session, context, starts
        self._calls = SessionCalls(steps, context)
        self._steps = steps
        self._traces: dict[str, _TraceProgress] = {}
        self._said: Counter[tuple[Role, str]] = Counter()
        self._ids: dict[TimedStep, str] = {}
        self._running: list[tuple[float, int, TimedStep]] = []
        self._running_ids: set[str] = set()
        self._turn, self._turns = "", 0
        self._turn_over = -inf
        """When the first result of the current turn came."""
        self._proposer: TimedStep | None = None
        self._reply_turns: dict[TimedStep, str] = {}
        self._replies_only = not any(step.kind == "tool" for step in steps)

    def events(self, callers: dict[str, dict[str, Any]]) -> Iterator[Item]:
        """`callers` are by trace."""
        steps, caller = self._steps, dict[str, Any]()
        _add_history_to_tasks(steps)
        if steps:
            yield self._info(steps)
        earliest_to_come = list(accumulate((self._starts[step] for step in reversed(steps)), min))
        for step in steps:
            yield from self._results(earliest_to_come.pop())
            if (own := callers.get(step.trace, caller)) != caller:
                yield SessionInfo(session=self._session, caller=dict.fromkeys(caller) | own)
                caller = own
            trace = self._traces.setdefault(step.trace, _TraceProgress())
            if step.kind == "tool":
                trace.has_run_tools = True
                if step not in self._calls.repeats:
                    yield self._call(step)
                continue
            yield from self._answers(step)
            yield from self._prompt(step, trace)
            if step.kind == "model":
                trace.has_run_tools &= self._context[step].tool is not None
                yield from self._reply(step)
        yield from self._results(inf)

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
        resumed = trace.has_run_tools or step.answers
        if not (trace.prompted or nested or resumed) and step.prompt[-1][0] == "user" and new[-1:] != step.prompt[-1:]:
            new.append(step.prompt[-1])  # A new trace starts with what was just said, even if it was said before.
        # Code builds prompts too, often from results. A person's words open a trace, or answer a plain reply.
        answers = [role for role, _ in step.prompt[-2:]] == ["assistant", "user"]
        human = not nested and not trace.has_run_tools and (answers or not trace.prompted)
        trace.prompted = trace.prompted or any(role == "user" for role, _ in step.prompt)
        for role, text in new:
            if role != "assistant":
                source: Any = "agent" if role == "user" and not human else None
                yield Message(role, text, source=source, session=self._session, timestamp=step.start)

    def _reply(self, step: TimedStep) -> Iterator[Item]:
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
        yield from self._proposed_calls(step)

    def _proposed_calls(self, reply: TimedStep) -> Iterator[Item]:
        """Those that no tool step records: a handoff, an output tool, a refused call, or all in a client's trace."""
        agent = reply.agent or self._context[reply].agent
        for tool, call_id, arguments in (call.proposal for call in self._calls.unrun(reply)):
            if tool is None:
                yield Reader.bad_item("a proposed call has no name", self._session)
                continue
            if reply.proposes_in_text:
                yield Unsupported("a call that only the text of a span event records")
                yield Gap(session=self._session, calls=1)
                continue
            if reply not in self._reply_turns:
                self._turns += 1
                self._reply_turns[reply] = turn_name(self._turns, (reply.trace, reply.id or ""))
            turn, masked = self._reply_turns[reply], masked_paths(arguments, is_hidden)
            parent = self._parent(reply)
            yield ToolCall(
                tool, arguments, call_id, self._session, reply.start, agent, turn, parent=parent, masked=masked
            )

    def _answers(self, prompt: TimedStep) -> Iterator[ToolResult]:
        """Where tools have steps, a call with none may never have run, and its answer be a refusal."""
        for call in self._calls.answered_by(prompt) if self._replies_only else ():
            if (tool := call.proposal.tool) and not call.reply.proposes_in_text:
                answer = TimedStep("tool", prompt.trace, None, end=prompt.start, tool=tool)
                read_outcome(answer, call.answer)
                answer.result_masked = isinstance(answer.result, str) and is_hidden(answer.result)
                yield self._result(answer, call.proposal.id)

    def _parent(self, step: TimedStep) -> str | None:
        outer = self._calls.outer(step)
        return None if outer is None else self._ids.get(outer, outer.call_id or outer.id)

    def _call(self, step: TimedStep) -> ToolCall:
        around, start = self._context[step], self._starts[step]
        proposer = self._calls.origin[step].reply if step in self._calls.origin else None
        call_id = step.call_id or step.id
        if call_id is None or call_id in self._running_ids:
            call_id = f"{call_id or 'call'}.{len(self._ids) + 1}"
        self._ids[step] = call_id
        end = max(start, step.end or start)
        # Calls share a turn if one reply proposed them, or if none of them was over when the last one began.
        together = proposer is not None and proposer is self._proposer
        if not together and proposer is not None and proposer in self._reply_turns:
            self._turn, self._turn_over, self._proposer = self._reply_turns[proposer], end, proposer
        elif start >= self._turn_over and not together:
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
            step.arguments,
            call_id,
            self._session,
            step.start,
            agent=step.agent or around.agent,
            turn=self._turn,
            parent=self._parent(step),
            masked=step.masked,
        )

    def _results(self, until: float) -> Iterator[ToolResult]:
        while self._running and self._running[0][0] <= until:
            step = heappop(self._running)[2]
            self._running_ids.discard(self._ids[step])
            yield self._result(step, self._ids[step])

    def _result(self, step: TimedStep, call_id: str | None) -> ToolResult:
        result = ToolResult(
            step.result,
            id=call_id,
            error=step.error,
            masked=step.result_masked,
            session=self._session,
            timestamp=step.end,
        )
        restore(result)
        return result
