"""Giving each call once, though Gemini CLI writes it when it is proposed, when it ends, and with each new history."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.plugin import Accounted, ToolCall, calls_in
from gatekeeper_formats._gemini_results import may_be_rewritten
from gatekeeper_formats._steps import call_of


@dataclass
class ChatHistory:
    """What has been given of one agent's chat. A resumed one may be written out again in another file."""

    messages: set[str] = field(default_factory=set)
    answered: dict[int, bool] = field(default_factory=dict)
    """By each call's key."""
    _versions: set[int] = field(default_factory=set)

    def key_of(self, message: str | None, call: ToolCall, met: Counter[int]) -> int:
        """A call's place in the chat. `met` counts the places that this version of its message has shown so far."""
        place = hash((call.id, call.tool)) if message and call.id else _version(call)
        met[place] += 1
        return hash((message or len(self.answered), place, met[place]))

    def has_seen(self, call: ToolCall) -> bool:
        return _version(call) in self._versions

    def note(self, entries: list[dict[str, Any]]) -> None:
        self._versions.update(_version(call_in(entry)) for entry in entries)


def call_in(entry: dict[str, Any]) -> ToolCall:
    return call_of(entry.get("name"), entry.get("args"), entry.get("id"))


def version_to_judge(versions: list[dict[str, Any]]) -> dict[str, Any]:
    """A hook is given the model's arguments, and not its own rewrite. A person's edit is what ran."""
    return versions[0] if may_be_rewritten(versions[-1]) else versions[-1]


def data_in(entry: dict[str, Any]) -> list[Accounted]:
    """What a tool gave is no call, whatever it looks like. A sub-agent's quoted calls are counted in its own file."""
    return [Accounted(entry[key]) for key in ("result", "resultDisplay") if isinstance(entry.get(key), (dict, list))]


def as_repeat(entry: dict[str, Any]) -> Iterator[Accounted]:
    """If it holds some other call too, it is left for the engine to report."""
    if all(shape.source is entry for shape in calls_in(entry, {id(each.value) for each in data_in(entry)})):
        yield Accounted(entry)


def _version(call: ToolCall) -> int:
    return hash((call.id, call.tool, json.dumps(call.arguments, sort_keys=True, default=str)))
