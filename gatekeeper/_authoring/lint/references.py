"""The tool names and argument paths that a policy relies on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gatekeeper._authoring.lint.findings import settings_without
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.patterns import ToolPatterns

_OFTEN_ABSENT = ("cwd_arg",)


@dataclass(frozen=True, eq=False)
class Reference:
    """The names in one setting of a gate or a fact. With `of_tools` they are argument paths, and otherwise tools."""

    about: CompiledGate | str
    setting: str
    names: tuple[str, ...]
    of_tools: ToolPatterns | None = None
    is_optional: bool = False
    """Whether the gate does its job even if none of them matches."""


def references(policy: CompiledPolicy) -> list[Reference]:
    found = []
    for name, fact in policy.spec.facts.items():
        found.append(Reference(name, "tools", _listed(fact["tools"])))
        found.append(Reference(name, "key", _listed(fact["key"]), ToolPatterns(fact["tools"])))
    for gate in policy.gates:
        found += [*_tools(gate), *_paths(gate)]
    return [each for each in found if each.names]


def _tools(gate: CompiledGate) -> Iterator[Reference]:
    yield Reference(gate, "tools", gate.tools.written)
    yield from (Reference(gate, setting, tuple(names)) for setting, names in gate.gate.named_tools.items())


def _paths(gate: CompiledGate) -> Iterator[Reference]:
    if gate.gate.stage != "call":
        return
    # Each setting stands alone: a budget's `per` may be wrong though its `arg` is right.
    left = dict.fromkeys(gate.gate.reads or ())
    for setting, value in settings_without(gate, "when", "action").items():
        names = _listed(value)
        if names and all(name in left for name in names):
            yield Reference(gate, setting, names, gate.tools, setting in _OFTEN_ABSENT or bool(gate.gate.writes))
            left = {name: None for name in left if name not in names}
    yield Reference(gate, "arg", tuple(left), gate.tools)
    for setting, paths in gate.gate.earlier_paths.items():
        yield Reference(gate, setting, tuple(paths), ToolPatterns(gate.gate.watches or ()))


def _listed(value: Any) -> tuple[str, ...]:
    return tuple(each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
