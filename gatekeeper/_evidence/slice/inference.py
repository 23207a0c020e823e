"""The steps of a captured session, with the facts that they pass on inferred from their values."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from gatekeeper._capture.pairing import CallPairer
from gatekeeper._evidence.slice.appearances import Phrase, first_appearances, phrases_in
from gatekeeper._evidence.slice.steps import Cut, RunStep, cut
from gatekeeper._model.events import NOT_RECORDED, Message, SessionEvent, ToolCall, ToolResult, Turn
from gatekeeper._model.values import parse_arguments, to_seconds
from gatekeeper._model.verdict import Provenance, Verdict

_PARAMETER = re.compile(r"[\w-]{1,40}")


class InferredRun:
    """A step is a message, or a call with its result. A fact is a value, named `PARAMETER@STEP` to keep it private."""

    def __init__(self, events: Iterable[SessionEvent]) -> None:
        self.steps: list[RunStep] = []
        self.step_of_call: dict[int, int] = {}
        self.step_of_event: list[int | None] = []
        self.values: dict[str, Any] = {}
        """Each fact's value."""
        self._parameters: dict[tuple[int, str], list[str]] = {}
        self._pairer = CallPairer[tuple[int, ToolCall]]()
        # What the model has seen, in order, and how much of that each call's step came after.
        self._seen: list[int] = []
        self._seen_before: dict[int, int] = {}
        self._held_back: list[int] = []
        self._turn: int | str | None = None
        self._reply: RunStep | None = None
        self._unspent: int | None = None
        for event in events:
            self.step_of_event.append(self._add(event))
        self._infer_facts()

    def cut_at(self, divergence: int | None, verdict: Verdict | None) -> Cut:
        """The path also leads to the calls that the deciding gate relied on, and follows the arguments it names."""
        links = list(deciding_links(verdict)) if verdict else []
        relied_on = [self.step_of_call[link.call] for link in links if link.call in self.step_of_call]
        named = {found[0] for link in links for text in link.evidence if (found := _PARAMETER.match(text))}
        disputed = {fact for name in named for fact in self._parameters.get((divergence or 0, name), ())}
        return cut(self.steps, divergence, relied_on, disputed)

    def _add(self, event: SessionEvent) -> int | None:
        if isinstance(event, ToolCall):
            return self._add_call(event)
        if isinstance(event, Message):
            self._end_turn()
            step = RunStep(f"{event.role} message", "message", observed=event.text)
            self._seen.append(self._append(step, by_model=event.role == "assistant"))
            return len(self.steps)
        if paired := self._pairer.follow(event):
            self.steps[paired.note[0] - 1].failed = paired.fate == "failed"
            return self._answer(*paired.note, event) if isinstance(event, ToolResult) else paired.note[0]
        if isinstance(event, Turn):
            self._add_usage(event)
        return None

    def _add_call(self, call: ToolCall) -> int:
        if call.turn is None or call.turn != self._turn:
            self._end_turn()
        self._turn, index = call.turn, len(self.step_of_call) + 1
        step = RunStep(call.tool, "call", tool=call.tool, arguments=parse_arguments(call.arguments), call=index)
        number = self.step_of_call[index] = self._append(step, by_model=True)
        self._seen_before[number] = len(self._seen)
        self._pairer.add(call, (number, call))
        return number

    def _answer(self, number: int, call: ToolCall, result: ToolResult) -> int:
        step, self._reply = self.steps[number - 1], None
        step.observed = None if result.result is NOT_RECORDED else result.result
        start, end = to_seconds(call.timestamp), to_seconds(result.timestamp)
        if start is not None and end is not None and end > start:
            step.ms = round((end - start) * 1000)
        # Calls of one turn do not see each other's results.
        (self._held_back if call.turn is not None and call.turn == self._turn else self._seen).append(number)
        return number

    def _end_turn(self) -> None:
        self._seen += self._held_back
        self._held_back.clear()

    def _append(self, step: RunStep, *, by_model: bool) -> int:
        self.steps.append(step)
        self._reply = (self._reply or step) if by_model else None
        if by_model:
            step.tokens, self._unspent = self._unspent, None
        return len(self.steps)

    def _add_usage(self, turn: Turn) -> None:
        """A turn's tokens go to the first step of its reply, which formats record before or after it."""
        if turn.input_tokens is None and turn.output_tokens is None:
            return
        tokens = (turn.input_tokens or 0) + (turn.output_tokens or 0)
        if self._reply is not None and self._reply.tokens is None:
            self._reply.tokens = tokens
        else:
            self._unspent = (self._unspent or 0) + tokens
        self._reply = None

    def _infer_facts(self) -> None:
        sent = [
            (number, parameter, phrase, value)
            for number in self._seen_before
            for parameter, argument in _parameters(self.steps[number - 1].arguments)
            for phrase, value in phrases_in(argument)
        ]
        sources = self._seen[: max(self._seen_before.values(), default=0)]
        contents = ("" if (content := self.steps[number - 1].observed) is None else content for number in sources)
        first = first_appearances({phrase for _, _, phrase, _ in sent}, contents)
        facts: dict[Phrase, str] = {}
        taken: Counter[str] = Counter()
        for number, parameter, phrase, value in sent:
            if first.get(phrase, len(sources)) >= self._seen_before[number]:
                continue
            if phrase not in facts:
                origin = sources[first[phrase]]
                name = f"{parameter}@{origin}"
                taken[name] += 1
                facts[phrase] = name if taken[name] == 1 else f"{name}.{taken[name]}"
                self.steps[origin - 1].produces.append(facts[phrase])
                self.values[facts[phrase]] = value
            self.steps[number - 1].uses.append(facts[phrase])
            self._parameters.setdefault((number, parameter), []).append(facts[phrase])


def _parameters(arguments: Any) -> Iterator[tuple[str, Any]]:
    """A key that does not look like a parameter's name may be a value itself, so its position stands for it."""
    named = arguments if isinstance(arguments, dict) else {"arguments": arguments}
    for position, (key, argument) in enumerate(named.items(), 1):
        yield str(key) if _PARAMETER.fullmatch(str(key)) else f"argument{position}", argument


def deciding_links(verdict: Verdict) -> Iterator[Provenance]:
    waiting = [verdict.provenance] if verdict.gate is not None else []
    while waiting:
        link = waiting.pop()
        yield link
        waiting += (inner for inner in link.contributing if inner.gate in (None, verdict.gate))
