"""Reading a policy file and the files that it extends."""

import os.path
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from gatekeeper._conditions.declarations import validate_definition, validate_definition_names, validated_facts
from gatekeeper._model.errors import GatekeeperError, PolicyError
from gatekeeper._model.files import read_text
from gatekeeper._model.settings import KeyPath, SettingError, settings_of, validate_settings
from gatekeeper._model.toml import TomlDocument
from gatekeeper._model.values import to_seconds
from gatekeeper._policy.gate_types import TABLES, find_gate
from gatekeeper._policy.packaged import names_packaged, require_packaged
from gatekeeper._policy.spec import GateSpec, PolicySpec

_MOST_LEVELS = 50
_INHERITED = ("after_mutate", "now")


@dataclass(kw_only=True)
class PolicyFile:
    """The top-level keys."""

    name: Annotated[str | None, "what reports call the policy (default: the file's name)"] = None
    after_mutate: Annotated[Literal["stop", "recheck"], "whether a rewritten call is judged again"] = "stop"
    mode: Annotated[Literal["enforce", "observe"], "observe only reports what would have happened"] = "enforce"
    now: Annotated[str | None, "a fixed time for conditions, in place of each call's own"] = None
    extends: Annotated[str | list[str] | None, "policy files, or packaged ones as @NAME, whose gates come first"] = None
    fact: Annotated[list[dict[str, Any]], "earlier results that conditions can use"] = field(default_factory=list)
    define: Annotated[dict[str, Any], "names for expressions that conditions share"] = field(default_factory=dict)
    gate: Annotated[list[dict[str, Any]], "gates on calls, in order"] = field(default_factory=list)
    result_gate: Annotated[list[dict[str, Any]], "gates on results, in order"] = field(default_factory=list)


@dataclass(frozen=True)
class WrittenGate:
    """A gate with only the settings that were given. `blame` turns a `SettingError` into one that says where."""

    spec: GateSpec
    blame: Callable[[SettingError], GatekeeperError]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except SettingError as failure:
            raise self.blame(failure) from None
        except GatekeeperError:
            raise
        except Exception as failure:
            problem = f"the gate could not be set up: {type(failure).__name__}: {failure}"
            raise self.blame(SettingError((), problem)) from failure


def read_policy(path: str, read: Callable[[str], str] | None = None) -> tuple[PolicySpec, list[WrittenGate]]:
    """Raises `PolicyError`. `read` gives the text of a file, by default from the disk."""
    loader = _Loader(read or partial(read_text, error=PolicyError))
    file = require_packaged(path) if names_packaged(path) else path
    top = loader.include(file, loader.read(file), ())
    settings = loader.inherited | {key: top[key] for key in ("name", "mode") if key in top}
    spec = PolicySpec(**settings, file=path, files=loader.files, facts=loader.facts, definitions=loader.definitions)
    for name, document in loader.defined_in.items():
        try:
            validate_definition(name, spec.scope())
        except SettingError as failure:
            raise _blame(document, (), failure) from None
    return spec, loader.gates


def validate_top_level(table: dict[str, Any]) -> None:
    """Raises `SettingError`. The gates and facts are checked one by one, later."""
    for key in (*TABLES.values(), "fact"):
        if isinstance(table.get(key), dict):
            raise SettingError(key, f"[{key}] makes a single table", f"write [[{key}]], with double brackets")
    shallow: dict[str, Any] = {
        key: [{} if isinstance(gate, dict) else gate for gate in table[key]] for key in _gate_lists(table)
    }
    validate_settings(PolicyFile, table | shallow)
    validate_definition_names(table.get("define", {}))
    if table.get("now") is not None and to_seconds(table["now"]) is None:
        raise SettingError("now", f"'{table['now']}' is not a time", 'write it like "2024-05-15T15:00:00-05:00"')


def _gate_lists(table: dict[str, Any]) -> list[str]:
    return [key for key in TABLES.values() if isinstance(table.get(key), list)]


class _Loader:
    def __init__(self, read: Callable[[str], str]) -> None:
        self._read = read
        self._included: set[str] = set()
        self.files: list[str] = []
        self.gates: list[WrittenGate] = []
        self.inherited: dict[str, Any] = {}
        self.facts: dict[str, dict[str, Any]] = {}
        self.definitions: dict[str, str] = {}
        self.defined_in: dict[str, TomlDocument] = {}

    def read(self, path: str) -> str:
        self.files.append(path)
        return self._read(path)

    def include(self, path: str, text: str, within: tuple[str, ...], enforce: bool = False) -> dict[str, Any]:
        """Add one file's gates after those of the files it extends, and return its top-level table."""
        document = TomlDocument.parse(path, text, PolicyError)
        table = document.data
        if isinstance(table.get("now"), date):
            table["now"] = table["now"].isoformat()
        try:
            validate_top_level(table)
            facts = validated_facts(table.get("fact", []))
        except SettingError as failure:
            raise _blame(document, (), failure) from None
        first_gate, identity = len(self.gates), os.path.realpath(path)
        self._included.add(identity)
        self._include_bases(document, (*within, identity), enforce or table.get("mode") == "enforce")
        self.inherited |= {key: table[key] for key in _INHERITED if key in table}
        self.facts |= facts
        self.definitions |= table.get("define", {})
        self.defined_in |= dict.fromkeys(table.get("define", ()), document)
        replaceable = {gate.spec.settings.get("id"): at for at, gate in enumerate(self.gates) if _has_id(gate)}
        own = []
        for stage, key in TABLES.items():
            for position, settings in enumerate(table.get(key, ())):
                gate = self._gate(document, (key, position), stage, settings)
                place = replaceable.pop(gate.spec.settings["id"], None) if _has_id(gate) else None
                own.append(len(self.gates) if place is None else place)
                self.gates[own[-1] : own[-1] + 1] = [gate]
        if within and table.get("mode") == "observe" and not enforce:
            # A base that only observes must not switch off the gates of the policy that extends it.
            for place in {*own, *range(first_gate, len(self.gates))}:
                self.gates[place].spec.settings["mode"] = "observe"
        return table

    def _include_bases(self, document: TomlDocument, within: tuple[str, ...], enforce: bool) -> None:
        names = document.data.get("extends") or []
        for position, name in enumerate([names] if isinstance(names, str) else names):
            path, setting = _beside(document.name, name), ("extends", position)
            if name.startswith("@") and not self._can_read(path):
                try:
                    path = require_packaged(name)
                except PolicyError as failure:
                    problem = f"cannot read '{name}': {failure.problem}"
                    raise _blame(document, (), SettingError(setting, problem, failure.hint)) from None
            identity = os.path.realpath(path)
            try:
                if identity in within or len(within) == _MOST_LEVELS:
                    raise SettingError(setting, f"'{name}' leads back to this file, or more than {_MOST_LEVELS} deep")
                text = None if identity in self._included else self._read_named(path, name, setting)
            except SettingError as failure:
                raise _blame(document, (), failure) from None
            if text is not None:
                self.include(path, text, within, enforce)

    def _can_read(self, path: str) -> bool:
        """Whether such a file is there. It may be in git, and one that is there and unreadable must be reported."""
        with suppress(PolicyError):
            return os.path.lexists(path) or (not Path(path).parent.is_dir() and self._read(path) is not None)
        return False

    def _read_named(self, path: str, name: str, setting: KeyPath) -> str:
        try:
            return self.read(path)
        except PolicyError as failure:
            hint = failure.hint or "paths are relative to the policy file"
            raise SettingError(setting, f"cannot read '{name}': {failure.problem}", hint) from None

    def _gate(self, document: TomlDocument, path: KeyPath, stage: str, table: dict[str, Any]) -> WrittenGate:
        def read_beside(name: str) -> str:
            setting = tuple(key for key, value in table.items() if value == name)[:1]
            return self._read_named(_beside(document.name, name), name, setting)

        blame = partial(_blame, document, path)
        try:
            found = find_gate(table.get("type"), stage)
        except SettingError as failure:
            raise blame(failure) from None
        source = f"{PurePath(document.name).name}:{document.line(path)}"
        gate = WrittenGate(GateSpec(found.provides, {}, found.version, source), blame)
        with gate.blamed():
            settings = found.provides.inline_files({key: table[key] for key in table if key != "type"}, read_beside)
        return replace(gate, spec=replace(gate.spec, settings=settings))


def _has_id(gate: WrittenGate) -> bool:
    return isinstance(gate.spec.settings.get("id"), str)


def _beside(file: str, name: str) -> str:
    return str(PurePath(file).parent / name)


def _blame(document: TomlDocument, path: KeyPath, failure: SettingError) -> PolicyError:
    hint = failure.hint
    if path and any(failure.problem == f"unknown key '{key}'" for key in settings_of(PolicyFile)):
        hint = "a key of the whole policy must stand above the first table, and a gate is named with 'id'"
    return PolicyError(failure.problem, document.name, document.line((*path, *failure.path)), hint)
