"""One call under each name that a coding agent's log or hook gives it."""

from dataclasses import replace
from typing import Any, NamedTuple

from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts import HOSTS
from gatekeeper._model.hosts.table import Host

_GROUPS = {(agent, name): group for agent, host in HOSTS.items() for group in host.spellings for name in group}
_ONLY_IN_LOGS = {
    (agent, tool): frozenset(spot.arguments)
    for agent, host in HOSTS.items()
    for spot in host.blind_spots
    if spot.code == "host-omits-argument"
    for tool in spot.tools
}


class Spelling(NamedTuple):
    """One way to show a tool's calls."""

    name: str
    keys: dict[str, str]
    """The hook's arguments that are called something else."""
    hidden: frozenset[str] = frozenset()


def spellings_of(agent: str | None, tool: str) -> dict[str, dict[str, str]]:
    """The tool's names, the hook's first, each with the hook's arguments that a log calls otherwise."""
    return _GROUPS.get((agent or "", tool)) or {tool: {}}


def ways_to_spell(agent: str | None, tool: str) -> list[Spelling]:
    """The hook's first. A log may keep the hook's name for a tool, and still rename its arguments."""
    ways = [Spelling(name, keys) for name, keys in spellings_of(agent, tool).items()]
    return [Spelling(ways[0].name, {}), *ways] if ways[0].keys else ways


def only_in_logs(agent: str | None, tool: str) -> frozenset[str]:
    """Under a log's name for a tool: the arguments that the hook is never given."""
    in_hook = next(iter(spellings_of(agent, tool)))
    return frozenset() if tool == in_hook else _ONLY_IN_LOGS.get((agent or "", in_hook), frozenset())


def tools_only_in_logs(host: Host) -> list[str]:
    return [tool for spot in host.blind_spots if spot.code == "host-omits-call" for tool in spot.tools]


def spelling_in(call: ToolCall) -> Spelling:
    ways = [way for way in ways_to_spell(call.coding_agent, call.tool) if way.name == call.tool]
    has_keys = isinstance(call.arguments, dict) and not call.arguments.keys().isdisjoint(ways[-1].keys.values())
    return ways[-1] if has_keys else ways[0]


def respelt(call: ToolCall, spelling: Spelling) -> ToolCall:
    """The call in another of its spellings."""
    old, (name, new, hidden) = spelling_in(call).keys, spelling
    keys = {old.get(key, key): new.get(key, key) for key in old | new}
    # Swapped, not overwritten: an argument that already has the new name must not stand in for the real one.
    keys = {after: before for before, after in keys.items()} | keys
    arguments: Any = call.arguments
    if isinstance(arguments, dict):
        arguments = {keys.get(key, key): value for key, value in arguments.items() if key not in hidden}
    steps = [(path.partition(".")[0].partition("[")[0], path) for path in call.masked]
    masked = tuple(keys.get(key, key) + path[len(key) :] for key, path in steps if key not in hidden)
    return replace(call, tool=name, arguments=arguments, masked=masked)


def every_spelling(call: ToolCall) -> list[ToolCall]:
    return [respelt(call, way) for way in ways_to_spell(call.coding_agent, call.tool)]


def without_log_arguments(call: ToolCall) -> ToolCall:
    hidden = only_in_logs(call.coding_agent, call.tool)
    return respelt(call, spelling_in(call)._replace(hidden=hidden)) if hidden else call
