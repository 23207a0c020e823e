"""The line on which a setting is written. A compiled policy keeps only the line of each gate."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import read_text
from gatekeeper._model.settings import KeyPath
from gatekeeper._model.toml import TomlDocument
from gatekeeper._policy.gate_types import TABLES
from gatekeeper._policy.spec import GateSpec, PolicySpec

_Table = tuple[TomlDocument, KeyPath, dict[str, Any]]


class FileLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"


class SettingLines:
    """`texts` has the policy's files as they were loaded; without it they are read again."""

    def __init__(self, spec: PolicySpec, texts: Mapping[str, str] | None = None) -> None:
        self._spec, self._texts = spec, texts

    def of_gate(self, gate: GateSpec, *setting: str) -> FileLine | None:
        if gate.source is None:
            return None
        # Two files of one name can each have a gate on this line.
        for document, path, table in self._gates.get(gate.source, ()):
            if (table.get("type"), table.get("id", gate.settings["id"])) == (gate.kind.type, gate.settings["id"]):
                return _place(document, (*path, *setting))
        name, _, line = gate.source.rpartition(":")
        return FileLine(next((file for file in self._spec.files if PurePath(file).name == name), name), int(line))

    def of_top_level(self, name: str, value: object) -> FileLine | None:
        found = (_place(each, (name,)) for each in self._documents if name in each.data and each.data[name] == value)
        return next(found, None)

    def of_definition(self, name: str) -> FileLine | None:
        expression = self._spec.definitions[name]
        defining = (each for each in self._documents if each.data.get("define", {}).get(name) == expression)
        return next((_place(each, ("define", name)) for each in defining), None)

    def of_fact(self, name: str, *setting: str) -> FileLine | None:
        facts = ((document, path) for document, path, fact in self._tables("fact") if fact.get("name") == name)
        return next((_place(document, (*path, *setting)) for document, path in facts), None)

    def _tables(self, *keys: str) -> Iterator[_Table]:
        for document, key in product(self._documents, keys):
            yield from ((document, (key, at), table) for at, table in enumerate(document.data.get(key, ())))

    @cached_property
    def _documents(self) -> list[TomlDocument]:
        documents = []
        for path in self._spec.files:
            # Not every file that a policy reads is a policy.
            with suppress(GatekeeperError):
                if self._texts is not None or Path(path).is_file():
                    text = read_text(path) if self._texts is None else self._texts[path]
                    documents.append(TomlDocument.parse(path, text))
        return documents

    @cached_property
    def _gates(self) -> dict[str, list[_Table]]:
        found: dict[str, list[_Table]] = {}
        for table in self._tables(*TABLES.values()):
            found.setdefault(str(_place(*table[:2])), []).append(table)
        return found


def _place(document: TomlDocument, path: KeyPath) -> FileLine:
    return FileLine(document.name, document.line(path))
