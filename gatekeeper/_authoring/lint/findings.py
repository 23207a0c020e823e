"""What the checks report, and what they all need to know of a gate."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import read_text
from gatekeeper._model.toml import TomlDocument
from gatekeeper._policy.gate_types import TABLES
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


def built_in_type(gate: CompiledGate) -> str | None:
    """None for a plugin's gate, whose settings may mean anything even if it borrows a built-in name."""
    return gate.gate.type if gate.spec.kind.__module__.startswith("gatekeeper_gates.") else None


def settings_without(gate: CompiledGate, *names: str) -> dict[str, Any]:
    """The settings that shape a gate's answer to a call of its tools, but for `names`."""
    ignored = ("id", "tools", "message", "examples", "mode", *names)
    return {name: value for name, value in gate.spec.settings.items() if name not in ignored}


def observes(gate: CompiledGate, spec: PolicySpec) -> bool:
    return "observe" in (spec.mode, gate.gate.mode)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


class RemarkPlacer:
    """Gives remarks their file and line. A compiled gate knows only its file's last name, and a fact not even that."""

    def __init__(self, spec: PolicySpec) -> None:
        self._files = spec.files

    def finding(self, remark: Remark) -> LintFinding:
        about = remark.about
        file, line = self._of_fact(about) if isinstance(about, str) else self._of_gate(about)
        name = f"facts.{about}" if isinstance(about, str) else about.id
        level: Any = "note" if remark.is_note else "error"
        return LintFinding(remark.code, level, file, line, name, remark.message, remark.hint, remark.names)

    def _of_gate(self, gate: CompiledGate) -> tuple[str | None, int | None]:
        if gate.spec.source is None:
            return None, None
        name, _, line = gate.spec.source.rpartition(":")
        files = [file for file in self._files if PurePath(file).name == name]
        if len(files) > 1:
            files = [
                file
                for file, at, table in self._tables(TABLES[gate.gate.stage])
                if file in files
                and (at, table["type"], table.get("id", gate.id)) == (int(line), gate.gate.type, gate.id)
            ]
        return next(iter(files), name), int(line)

    def _of_fact(self, name: str) -> tuple[str | None, int | None]:
        places = ((file, line) for file, line, table in self._tables("fact") if table["name"] == name)
        return next(places, (next(iter(self._files), None), None))

    def _tables(self, key: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
        for document in self._documents:
            for position, table in enumerate(document.data.get(key, ())):
                yield document.name, document.line((key, position)), table

    @cached_property
    def _documents(self) -> list[TomlDocument]:
        documents = []
        for file in self._files:
            # A policy also reads files that are not policies, such as a JSON Schema.
            with suppress(GatekeeperError):
                documents.append(TomlDocument.parse(file, read_text(file, error=GatekeeperError)))
        return documents
