"""One call under each name that a coding agent's log or hook gives it."""

from dataclasses import replace
from typing import Any

from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts import HOSTS

_GROUPS = {(agent, name): group for agent, host in HOSTS.items() for group in host.spellings for name in group}


def spellings_of(agent: str | None, tool: str) -> dict[str, dict[str, str]]:
    """The tool's names, the hook's first, each with the hook's arguments that it calls otherwise."""
    return _GROUPS.get((agent or "", tool)) or {tool: {}}


def respelt(call: ToolCall, name: str) -> ToolCall:
    """The call under another of its names."""
    if name == call.tool:
        return call
    group = spellings_of(call.coding_agent, call.tool)
    old, new = group[call.tool], group[name]
    keys = {old.get(key, key): new.get(key, key) for key in old | new}
    # Swapped, not overwritten: an argument that already has the new name must not stand in for the real one.
    keys = {after: before for before, after in keys.items()} | keys
    arguments: Any = call.arguments
    if isinstance(arguments, dict):
        arguments = {keys.get(key, key): value for key, value in arguments.items()}
    masked = tuple(_renamed(path, keys) for path in call.masked)
    return replace(call, tool=name, arguments=arguments, masked=masked)


def every_spelling(call: ToolCall) -> list[ToolCall]:
    return [respelt(call, name) for name in spellings_of(call.coding_agent, call.tool)]


def _renamed(path: str, keys: dict[str, str]) -> str:
    first = path.partition(".")[0].partition("[")[0]
    return keys.get(first, first) + path[len(first) :]
