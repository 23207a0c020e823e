"""Showing each gate a coding agent's call in the spelling that the gate was written for.

The choice depends on the gate alone, so a policy means the same over the agent's log as in its hook.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import SessionView
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.context import Truth
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts.spelling import Spelling, only_in_logs, respelt, spelling_in, ways_to_spell


def spelling_for(
    agent: str | None, tool: str, tools: ToolPatterns, wording: Any, reads: Sequence[str]
) -> Spelling | None:
    """Of the spellings in `tools`: one whose arguments are read, else one that the wording names, else the hook's.

    Arguments that the hook is never given are hidden, unless they are asked for by name.
    """
    ways = ways_to_spell(agent, tool)
    if not (candidates := [way for way in ways if way.name in tools]):
        return None
    texts = [*_texts_in(wording), *reads]
    read, named, globs = set(map(_first_step, reads)), _names_in(texts), ToolPatterns(texts)
    renamed = {key for way in ways for key in way.keys}

    def fit(way: Spelling) -> tuple[bool, ...]:
        keys = {way.keys.get(key, key) for key in renamed}
        is_named = way.name in named or way.name in globs or _is_tested_for(way.name, texts)
        return not keys.isdisjoint(read), is_named, not keys.isdisjoint(named)

    return max(candidates, key=fit)._replace(hidden=only_in_logs(agent, tool) - named)


def _first_step(path: str) -> str:
    return path.partition(".")[0].partition("[")[0]


def _names_in(texts: Sequence[str]) -> set[str]:
    """Whole settings, and in conditions, whole strings and the keys of `args`."""
    inner = (re.findall(r"""['"](\w+)['"]|\bargs\s*\.\??(\w+)""", text) for text in texts)
    return {*map(_first_step, texts), *(quoted or key for found in inner for quoted, key in found)}


def _is_tested_for(name: str, texts: Sequence[str]) -> bool:
    """Whether a condition such as `tool.startsWith('exec')` may hold of it."""
    for text in texts:
        for part in re.findall(r"""\btool(?:\.\w+\(\))?\.\w+\(\s*r?['"]([^'"]+)""", text):
            with suppress(re.error):
                if re.search(part, name, re.IGNORECASE):
                    return True
    return False


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, str) and value.strip("*?"):
        yield value


class RespeltGate(CompiledGate):
    """A gate that is shown each call in one spelling. It is equal to the gate that it stands for."""

    spelling: Spelling

    def __init__(self, gate: CompiledGate, spelling: Spelling, keys: frozenset[str]) -> None:
        vars(self).update(vars(gate))
        self._original, self.spelling = gate, spelling
        self.check = self._check
        self.named_keys = gate.named_keys | keys

    def applies(self, call: ToolCall, view: SessionView) -> Truth:
        return self._original.applies(respelt(call, self.spelling), view)

    def annotated(self, call: ToolCall) -> ToolCall:
        annotated = self._original.annotated(respelt(call, self.spelling))
        return replace(annotated, tool=call.tool, arguments=call.arguments, masked=call.masked)

    def _check(self, call: ToolCall, view: SessionView) -> Answer | None:
        if view.answered is not None:
            answered = SessionView(view.store, respelt(view.answered, self.spelling), view.session)
            return self._original.check(replace(call, tool=self.spelling.name), answered)
        shown = respelt(call, self.spelling)
        answer = self._original.check(shown, view)
        if isinstance(answer, Answer) and isinstance(answer.arguments, dict) and isinstance(call.arguments, dict):
            sent: Any = respelt(replace(shown, arguments=answer.arguments), spelling_in(call)).arguments
            hidden = {key: value for key, value in call.arguments.items() if key in self.spelling.hidden}
            return replace(answer, arguments=hidden | sent)
        return answer

    def __eq__(self, other: object) -> bool:
        return getattr(other, "_original", other) is self._original

    def __hash__(self) -> int:
        return hash(self._original)
