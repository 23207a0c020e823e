"""The line on which a setting is written. A compiled policy keeps only the line of each gate."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import read_text
from gatekeeper._model.toml import KeyPath, TomlDocument
from gatekeeper._policy.gate_types import TABLES
from gatekeeper._policy.spec import GateSpec, PolicySpec


class SettingLines:
    """Gives FILE:LINE, or None. `texts` has the policy's files as they were loaded; without it they are read again."""

    def __init__(self, spec: PolicySpec, texts: Mapping[str, str] | None) -> None:
        self._spec, self._texts = spec, texts

    def of_setting(self, gate: GateSpec, name: str) -> str | None:
        document, path = self._gates.get((gate.source, gate.kind.type), (None, ()))
        return _place(document, (*path, name)) if document else gate.source

    def of_top_level(self, name: str, value: object) -> str | None:
        found = (_place(each, (name,)) for each in self._documents if name in each.data and each.data[name] == value)
        return next(found, None)

    def of_definition(self, name: str) -> str | None:
        expression = self._spec.definitions[name]
        defining = (each for each in self._documents if each.data.get("define", {}).get(name) == expression)
        return next((_place(each, ("define", name)) for each in defining), None)

    def of_fact(self, name: str, setting: str | None = None) -> str | None:
        for document in self._documents:
            for position, fact in enumerate(document.data.get("fact", ())):
                if fact.get("name") == name:
                    return _place(document, ("fact", position, setting or "name"))
        return None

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
    def _gates(self) -> dict[tuple[str | None, str], tuple[TomlDocument | None, KeyPath]]:
        found: dict[tuple[str | None, str], tuple[TomlDocument | None, KeyPath]] = {}
        for document in self._documents:
            for table in TABLES.values():
                for position, gate in enumerate(document.data.get(table, ())):
                    key = (_place(document, (table, position)), gate.get("type"))
                    # Two files of one name can each have a gate on this line.
                    found[key] = (None, ()) if key in found else (document, (table, position))
        return found


def _place(document: TomlDocument, path: KeyPath) -> str:
    return f"{PurePath(document.name).name}:{document.line(path)}"
