"""The earlier steps of a session that can bear on a call's verdict, whatever the gates' limits are set to."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from gatekeeper._conditions.scope import ASSISTANT_ROOTS
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._evidence.slice.session_steps import SessionHistory
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import Message, ToolCall
from gatekeeper._model.hosts.spelling import spellings_of


class HeardSteps(NamedTuple):
    steps: set[int]
    with_results: set[int]
    """The calls among them whose results some gate reads."""


class _Interest(NamedTuple):
    """What one of a gate's readers of history hears of."""

    calls: ToolPatterns | None
    results: bool
    roles: tuple[str, ...]
    every_message: bool
    """A condition reads only the latest."""


class Hearing:
    def __init__(self, gates: Sequence[CompiledGate]) -> None:
        self._gates = [(gate, list(_interests(gate))) for gate in gates]
        self._interests_in = cache(self._interests_of_gates_for)

    def before(self, history: SessionHistory, steps: Collection[int]) -> HeardSteps:
        """What the gates of these calls hear of. Whether a call counts is up to its own gates, so theirs too."""
        calls, said = _calls_and_messages(history, max(steps))
        heard, interests = HeardSteps(set(steps), set()), set[_Interest]()
        for step in sorted(calls, reverse=True):
            hearers = [each for each in interests if each.calls and any(map(each.calls.__contains__, calls[step]))]
            if any(each.results for each in hearers):
                heard.with_results.add(step)
            if hearers or step in steps:
                heard.steps.add(step)
                interests |= (own := self._interests_in(calls[step]))
                heard.steps.update(at for each in own for at in _messages(each, said, step))
        return heard

    def _interests_of_gates_for(self, names: tuple[str, ...]) -> set[_Interest]:
        return {each for gate, own in self._gates if any(name in gate.tools for name in names) for each in own}


def _interests(gate: CompiledGate) -> Iterable[_Interest]:
    when, expressions = gate.condition_trees
    words = {node.word for tree in (*when, *expressions.values()) for node in tree.walk()}
    for reader in gate.readers.values():
        tools = gate.tools if reader.watches is None else ToolPatterns(reader.watches)
        is_own = reader is gate.gate
        roles = ("user", *["system"] * is_own, *["assistant"] * (not words.isdisjoint(ASSISTANT_ROOTS)))
        yield _Interest(
            tools if reader.history - {"messages"} else None,
            "results" in reader.history and reader.reads_results,
            roles if "messages" in reader.history else (),
            is_own,
        )


def _calls_and_messages(history: SessionHistory, last: int) -> tuple[dict[int, tuple[str, ...]], dict[str, list[int]]]:
    """Each call's names by its step, and the steps of the messages by their role."""
    calls: dict[int, tuple[str, ...]] = {}
    said: dict[str, list[int]] = {}
    for event, step in zip(history.events, history.run.step_of_event, strict=True):
        if step is not None and step > last:
            break
        if step is not None and isinstance(event, ToolCall):
            calls[step] = (event.tool, *spellings_of(event.coding_agent, event.tool))
        elif step is not None and isinstance(event, Message) and (event.role != "user" or event.source == "human"):
            said.setdefault(event.role, []).append(step)
    return calls, said


def _messages(interest: _Interest, said: dict[str, list[int]], step: int) -> Iterable[int]:
    def latest(role: str, before: int) -> list[int]:
        end = bisect_left(said.get(role, []), before)
        return said.get(role, [])[0 if interest.every_message else max(end - 1, 0) : end]

    for role in interest.roles:
        yield from latest(role, step)
    for answer in latest("user", step) if "assistant" in interest.roles else ():
        yield from latest("assistant", answer)
