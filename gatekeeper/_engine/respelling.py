"""Showing each gate a coding agent's call in the spelling that the gate was written for.

The choice depends on the gate alone, so a policy means the same over the agent's log as in its hook.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import SessionView
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.base import Truth
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts.spelling import respelt

_Spellings = Mapping[str, Mapping[str, str]]


def spelling_for(spellings: _Spellings, tools: ToolPatterns, settings: Any, reads: Sequence[str] = ()) -> str | None:
    """Of the names in `tools`: one whose arguments are read, else one that the settings mention, else the first."""
    texts = list(_texts_in(settings))
    words, globs = {word for text in texts for word in re.findall(r"\w+", text)}, ToolPatterns(texts)
    read = {re.split(r"[.\[]", path)[0] for path in reads}
    renamed = {key for keys in spellings.values() for key in keys}

    def fit(name: str) -> tuple[bool, bool, bool]:
        keys = {spellings[name].get(key, key) for key in renamed}
        return not keys.isdisjoint(read), name in words or name in globs, not keys.isdisjoint(words)

    return max((name for name in spellings if name in tools), key=fit, default=None)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str) and value.strip("*?"):
        yield value


class RespeltGate(CompiledGate):
    """A gate that is shown each call under `name`. It is equal to the gate that it stands for."""

    def __init__(self, gate: CompiledGate, name: str, keys: frozenset[str]) -> None:
        vars(self).update(vars(gate))
        self._original, self._name = gate, name
        self.check = self._check
        self.named_keys = gate.named_keys | keys

    def applies(self, call: ToolCall, view: SessionView) -> Truth:
        return self._original.applies(respelt(call, self._name), view)

    def annotated(self, call: ToolCall) -> ToolCall:
        return respelt(self._original.annotated(respelt(call, self._name)), call.tool)

    def _check(self, call: ToolCall, view: SessionView) -> Answer | None:
        if view.answered is not None:
            answered = SessionView(view.store, respelt(view.answered, self._name))
            return self._original.check(replace(call, tool=self._name), answered)
        shown = respelt(call, self._name)
        answer = self._original.check(shown, view)
        if isinstance(answer, Answer) and isinstance(answer.arguments, dict):
            sent: Any = respelt(replace(shown, arguments=answer.arguments), call.tool).arguments
            return replace(answer, arguments=sent)
        return answer

    def __eq__(self, other: object) -> bool:
        return getattr(other, "_original", other) is self._original

    def __hash__(self) -> int:
        return hash(self._original)
