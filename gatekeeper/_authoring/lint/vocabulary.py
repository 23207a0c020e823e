"""The tools and arguments that really exist, according to captures or to a host."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from gatekeeper._authoring.lint.hosts import may_be_mcp, tools_of
from gatekeeper._authoring.lint.references import Reference
from gatekeeper._capture.reading import Reading
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.paths import ArgumentPaths, parse_path
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import Event, ToolCall
from gatekeeper._model.hosts.spelling import every_spelling
from gatekeeper._model.hosts.table import Host
from gatekeeper._model.values import parse_arguments

# Paths are kept only for hints, and a tool's keys may be data, with no end to them.
_MOST_PATHS = 200


class HostVocabulary:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.title = host.title
        self.tools = tools_of(host)
        self._arguments = {tool: set(keys.split()) for tool, keys in host.arguments.items()}
        for group in host.spellings:
            if keys := host.arguments.get(next(iter(group))):
                for name, renamed in group.items():
                    self._arguments.setdefault(name, set()).update(renamed.get(key, key) for key in keys.split())

    def has_tool(self, pattern: str) -> bool:
        return _any_in(self.tools, ToolPatterns(pattern)) or may_be_mcp(self.host, [pattern])

    def lacks_path(self, reference: Reference, path: str) -> bool | None:
        """None where the arguments of its tools are not known."""
        tools = reference.of_tools or ToolPatterns(())
        if _any_in(set(self.tools) - self._arguments.keys(), tools) or may_be_mcp(self.host, tools.written):
            return None
        first = parse_path(path)[0]
        return isinstance(first, str) and first not in self.paths(tools)

    def paths(self, tools: ToolPatterns) -> set[str]:
        return {key for tool, keys in self._arguments.items() if tool in tools for key in keys}


class CapturedVocabulary:
    """Reads the events once, looking out for the paths of `references`."""

    title = "the captures"

    def __init__(self, events: Iterable[Event], references: Sequence[Reference]) -> None:
        self.tools: dict[str, set[str]] = {}
        self._found: set[tuple[Reference, str]] = set()
        self._looked_for: set[tuple[Reference, str]] = set()
        waiting: dict[str, dict[tuple[Reference, str], ArgumentPaths]] = {}
        self.reading, sessions = Reading(), set()
        for call in self.reading.session_events(events):
            sessions.add(call.session)
            if not isinstance(call, ToolCall):
                continue
            self.reading.calls += 1
            for spelt in every_spelling(replace(call, arguments=parse_arguments(call.arguments))):
                if spelt.tool not in self.tools:
                    self.tools[spelt.tool] = set()
                    mine = [each for each in references if each.of_tools is not None and spelt.tool in each.of_tools]
                    waiting[spelt.tool] = {(each, path): ArgumentPaths(path) for each in mine for path in each.names}
                self._see(spelt, waiting[spelt.tool])
        self.reading.sessions = len(sessions)

    def _see(self, call: ToolCall, waiting: dict[tuple[Reference, str], ArgumentPaths]) -> None:
        if not waiting or not isinstance(call.arguments, dict):
            return
        # A masked value still shows that its argument exists.
        call = replace(call, masked=())
        for key, paths in list(waiting.items()):
            self._looked_for.add(key)
            with suppress(MissingEvidence, RecursionError):
                if any(value is not None for _, value in paths.values(call)):
                    self._found.add(key)
                    del waiting[key]
        if len(known := self.tools[call.tool]) < _MOST_PATHS:
            known.update(islice(_paths_in(call.arguments, ""), _MOST_PATHS))

    def has_tool(self, pattern: str) -> bool:
        return _any_in(self.tools, ToolPatterns(pattern))

    def lacks_path(self, reference: Reference, path: str) -> bool | None:
        return (reference, path) not in self._found if (reference, path) in self._looked_for else None

    def paths(self, tools: ToolPatterns) -> set[str]:
        return {path for tool, paths in self.tools.items() if tool in tools for path in paths}


Vocabulary = HostVocabulary | CapturedVocabulary


def _any_in(names: Iterable[str], patterns: ToolPatterns) -> bool:
    return any(name in patterns for name in names)


def _paths_in(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            inner = f"{path}.{key}" if path else str(key)
            yield inner
            yield from _paths_in(item, inner)
    elif isinstance(value, list) and value:
        yield from _paths_in(value[0], f"{path}[*]")
