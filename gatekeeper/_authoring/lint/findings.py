"""What the checks report, and what they all need to know of a gate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._policy.lines import SettingLines
from gatekeeper._policy.spec import PolicySpec


@dataclass(frozen=True)
class LintFinding:
    """One thing to look at. A `note` is often meant, and does not fail a policy."""

    code: str
    level: Literal["error", "note"]
    file: str | None
    line: int | None
    gate: str
    """The gate's id, or `facts.NAME`."""
    message: str
    hint: str
    names: tuple[str, ...]
    """The other gates involved, or the tool names or paths that match nothing."""


class Remark(NamedTuple):
    """A finding that has no place yet. `about` is a gate, or the name of a fact."""

    about: CompiledGate | str
    code: str
    message: str
    hint: str
    names: tuple[str, ...] = ()
    is_note: bool = False


def settings_without(gate: CompiledGate, *names: str) -> dict[str, Any]:
    """The settings that shape a gate's answer to a call of its tools, but for `names`."""
    ignored = ("id", "tools", "message", "examples", "mode", *names)
    return {name: value for name, value in gate.spec.settings.items() if name not in ignored}


def observes(gate: CompiledGate, spec: PolicySpec) -> bool:
    return "observe" in (spec.mode, gate.gate.mode)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def placed(remark: Remark, lines: SettingLines) -> LintFinding:
    about = remark.about
    level: Any = "note" if remark.is_note else "error"
    file, line = (lines.of_fact(about) if isinstance(about, str) else lines.of_gate(about.spec)) or (None, None)
    name = f"facts.{about}" if isinstance(about, str) else about.id
    return LintFinding(remark.code, level, file, line, name, remark.message, remark.hint, remark.names)
