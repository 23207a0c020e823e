"""The parts of a policy that a capture never exercised. A clean report says nothing about them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.paths import ArgumentPaths
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import ToolCall
from gatekeeper._replay.track import Track

_LACKS = {
    "tools": "no call of",
    "arg": "no call with the argument",
    "results": "no recorded result of",
    "agent": "it reads `agent`, and none is named in the calls of",
}
_Setting = Literal["tools", "arg", "results", "agent"]
_MOST_KEYS_REMEMBERED = 1000
_MOST_TOOLS_NAMED = 5


@dataclass(frozen=True)
class Unmatched:
    """A gate none of whose tools or paths matched, or names in a gate that matched nothing and look like a slip."""

    side: str
    gate: str
    setting: _Setting
    """`results`: a result gate whose tools were called, but have no recorded result. `agent`: no call names one."""
    names: tuple[str, ...]
    source: str | None
    detail: str = ""
    partial: bool = False
    """The rest of the gate did match."""

    @property
    def description(self) -> str:
        return f"{_LACKS[self.setting]} {', '.join(self.names)}" + (f" ({self.detail})" if self.detail else "")

    def to_dict(self) -> dict[str, Any]:
        """As it appears in JSON reports."""
        return asdict(self) | {"names": list(self.names)}


@dataclass
class SeenInCalls:
    """What the calls have shown. Gates are given by their position in `MatchFinder.gates`."""

    tools: set[str] = field(default_factory=set)
    with_arguments: set[str] = field(default_factory=set)
    values: set[tuple[int, str, str]] = field(default_factory=set)
    """A gate, a tool, and a path that had a value."""
    with_agent: set[str] = field(default_factory=set)
    similar_keys: set[tuple[int, str]] = field(default_factory=set)
    """A gate, and a path that is much like a key which the gate does not name."""

    def add(self, other: "SeenInCalls") -> None:
        for name, seen in vars(self).items():
            seen.update(getattr(other, name))


class _Awaited(NamedTuple):
    gate: int
    key: object
    """The path's first step."""
    paths: ArgumentPaths | None
    """None stands for the call's agent."""


class ArgumentWatch:
    """Watches one tool's calls for values at its gates' paths. Once `waiting` is empty, it need see no more."""

    __slots__ = ("_all", "_keys", "_seen", "waiting")

    def __init__(self, awaited: list[_Awaited], seen: SeenInCalls) -> None:
        self._all = self.waiting = awaited
        self._seen = seen
        self._keys: set[str] = set()

    def see(self, call: ToolCall) -> None:
        arguments = call.arguments
        if call.agent:
            self._seen.with_agent.add(call.tool)
            self.waiting = [each for each in self.waiting if each.paths is not None]
        if not isinstance(arguments, dict):
            return
        self._seen.with_arguments.add(call.tool)
        if not self._keys.issuperset(arguments):
            self._compare_keys(arguments.keys() - self._keys)
        for each in self.waiting:
            if (
                each.paths is not None
                and (each.key in arguments or not isinstance(each.key, str))
                and _has_a_value(each.paths, call)
            ):
                self._seen.values.add((each.gate, call.tool, each.paths.written[0]))
                self.waiting = [other for other in self.waiting if other is not each]

    def _compare_keys(self, keys: set[str]) -> None:
        self._keys = keys if len(self._keys) > _MOST_KEYS_REMEMBERED else self._keys | keys
        for each in self._all:
            others = keys - {other.key for other in self._all if other.gate == each.gate}
            if (
                each.paths is not None
                and isinstance(each.key, str)
                and any(_is_similar(each.key, str(key)) for key in others)
            ):
                self._seen.similar_keys.add((each.gate, each.paths.written[0]))


class MatchFinder:
    """Follows which gates have met a call of their tools, and which a value at their paths."""

    def __init__(self, policies: Sequence[Policy | None]) -> None:
        self.gates = [(side, gate) for side, each in enumerate(policies) if each for gate in compiled_of(each).gates]
        self.seen = SeenInCalls()

    def watch(self, tool: str) -> ArgumentWatch:
        """For a tool that has been called."""
        self.seen.tools.add(tool)
        gates = [(number, gate) for number, (_, gate) in enumerate(self.gates) if tool in gate.tools]
        paths = [(number, ArgumentPaths(path)) for number, gate in gates for path in _needed_paths(gate)]
        awaited = [_Awaited(number, each.steps[0][0], each) for number, each in paths]
        awaited += [_Awaited(number, None, None) for number, gate in gates if gate.reads_agent]
        return ArgumentWatch(awaited, self.seen)

    def unmatched(self, sides: Sequence[str], tracks: Iterable[Track]) -> list[Unmatched]:
        answered = {tool for track in tracks for tool in track.answered or ()}
        tools, found = sorted(self.seen.tools), []
        for number, (side, gate) in enumerate(self.gates):
            called = [tool for tool in tools if tool in gate.tools]
            lacks = list(_dead_tools(gate.tools.written, tools, called))
            if called:
                watched = ToolPatterns(gate.gate.watches or ())
                dead = _dead_tools(watched.written, tools, [tool for tool in tools if tool in watched])
                lacks += [(kind, names, detail, True) for kind, names, detail, _ in dead]
                lacks += self._dead_paths(number, _needed_paths(gate), called)
            if called and gate.reads_agent and self.seen.with_agent.isdisjoint(called):
                lacks.append(("agent", tuple(called[:_MOST_TOOLS_NAMED]), "", False))
            if called and gate.gate.stage == "result" and answered.isdisjoint(called):
                lacks.append(("results", gate.tools.written, "", False))
            found += [Unmatched(sides[side], gate.id, *each[:2], gate.spec.source, *each[2:]) for each in lacks]
        return found

    def _dead_paths(self, gate: int, paths: tuple[str, ...], called: list[str]) -> Iterator["_Lack"]:
        values, readable = self.seen.values, [tool for tool in called if tool in self.seen.with_arguments]
        bare = [tool for tool in readable if paths and not any((gate, tool, path) in values for path in paths)]
        if bare:
            partial = bare != readable
            yield "arg", paths, f"in calls of {', '.join(bare[:_MOST_TOOLS_NAMED])}" * partial, partial
        if bare != readable:
            dead = (path for path in paths if not any((gate, tool, path) in values for tool in readable))
            if slips := tuple(path for path in dead if (gate, path) in self.seen.similar_keys):
                yield "arg", slips, "calls have a similar key", True


_Lack = tuple[_Setting, tuple[str, ...], str, bool]


def _dead_tools(globs: tuple[str, ...], tools: list[str], called: list[str]) -> Iterator[_Lack]:
    """A gate may name several hosts' tools, so one that matches nothing is reported only beside a likely slip."""
    others = sorted(set(tools).difference(called))
    dead = [glob for glob in globs if not any(map(ToolPatterns(glob).__contains__, called))]
    similar = {glob: next((tool for tool in others if _is_similar(glob, tool)), None) for glob in dead}
    names = tuple(glob for glob in dead if similar[glob] or not called)
    if names:
        near = ", ".join(dict.fromkeys(filter(None, similar.values())))
        yield "tools", names, f"the capture has {near}" if near else "", bool(called)


def _is_similar(written: str, real: str) -> bool:
    """One slip of the keys apart, or the same but for letter case, separators or a server's prefix."""
    if real.casefold().endswith(tuple(mark + written.casefold() for mark in ("__", ".", "/", ":"))):
        return True
    left, right = (name.casefold().replace("_", "").replace("-", "") for name in (written, real))
    start = next((at for at, pair in enumerate(zip(left, right, strict=False)) if pair[0] != pair[1]), None)
    if start is None:
        return abs(len(left) - len(right)) <= 1 and min(len(left), len(right)) > 2
    left, right = left[start:], right[start:]
    swapped = left[:2] == right[1::-1] and left[2:] == right[2:]
    return len(written) > 2 and (swapped or left[1:] in (right, right[1:]) or left == right[1:])


def _needed_paths(gate: CompiledGate) -> tuple[str, ...]:
    return tuple(gate.gate.reads or ()) if gate.gate.stage == "call" and not gate.gate.writes else ()


def _has_a_value(paths: ArgumentPaths, call: ToolCall) -> bool:
    try:
        return any(value is not None for _, value in paths.values(call))
    except (MissingEvidence, RecursionError):
        return True  # Something is there, though it is masked or broken.
