"""The file of divergences and edits that someone has looked at and accepted."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import MAX_FILE_BYTES, read_text
from gatekeeper._model.settings import SettingError, validate_settings
from gatekeeper._model.toml import TomlDocument
from gatekeeper._replay.comparison import Divergence
from gatekeeper._replay.rows import parse_ref
from gatekeeper._review.edits import EditKey

_HEADER = '# Divergences that `gatekeeper replay --accept` does not count. An entry may have a note = "why".\n'


class Key(NamedTuple):
    ref: str
    tool: str
    baseline: str
    candidate: str
    stage: str = "call"


@dataclass(kw_only=True)
class _Entry:
    ref: str
    tool: str
    baseline: Literal["allow", "mutate", "ask", "block"]
    candidate: Literal["allow", "mutate", "ask", "block"]
    stage: Literal["call", "result"] = "call"
    note: str | None = None


@dataclass(kw_only=True)
class _EditEntry:
    edit: str
    digest: str
    note: str | None = None


@dataclass(kw_only=True)
class _File:
    accepted: list[dict[str, Any]] = field(default_factory=list)
    accepted_edit: list[dict[str, Any]] = field(default_factory=list)


def key_of(row: Divergence) -> Key | None:
    """None for a row that cannot be accepted: nobody can vouch for an unknown, and an observed one counts nowhere."""
    if row.observed or row.change == "unknown":
        return None
    # TOML cannot hold a lone surrogate.
    ref, tool = (text.encode(errors="backslashreplace").decode() for text in (row.ref, row.tool))
    return Key(ref, tool, row.baseline.action, row.candidate.action, row.stage)


class AcceptedFile:
    """Raises `GatekeeperError`, with the file and the line, for anything but a list of well-formed entries."""

    def __init__(self, path: str) -> None:
        self._document = document = TomlDocument.parse(path, read_text(path))
        try:
            self._entries = _validated(document.data)
        except SettingError as failure:
            raise GatekeeperError(failure.problem, path, document.line(failure.path), failure.hint) from None
        self._notes = {_key(entry): entry.get("note") for entry in self._entries}
        self.in_use: dict[Key, str | None] = {}
        """The entries that a row has matched, with their notes."""
        self._pathless = set(map(_without_folders, self._notes))
        self._lookalikes: dict[Key, str] = {}
        """The ref of a row that differs from an entry only in its folders."""
        self._edits = [EditKey(each["edit"], each["digest"]) for each in document.data.get("accepted_edit", ())]
        self._edits_in_use: set[EditKey] = set()

    def accepts_edit(self, key: EditKey) -> bool:
        self._edits_in_use.add(key)
        return key in self._edits

    def stale_edits(self) -> list[dict[str, Any]]:
        """The edits that the candidate does not make, each with its `source`."""
        return [
            key._asdict() | {"source": f"{self._document.name}:{self._document.line(('accepted_edit', position))}"}
            for position, key in enumerate(self._edits)
            if key not in self._edits_in_use
        ]

    @property
    def edit_notes(self) -> dict[EditKey, str | None]:
        entries = self._document.data.get("accepted_edit", ())
        return {key: entry.get("note") for key, entry in zip(self._edits, entries, strict=True)}

    @property
    def row_notes(self) -> dict[Key, str | None]:
        return self._notes

    def accepts(self, row: Divergence) -> bool:
        key = key_of(row)
        if key is None:
            return False
        if key not in self._notes:
            if (pathless := _without_folders(key)) in self._pathless:
                self._lookalikes.setdefault(pathless, key.ref)
            return False
        self.in_use[key] = self._notes[key]
        return True

    def stale(self, sessions: Collection[str]) -> list[dict[str, Any]]:
        """The entries that no row has matched, each with its `source`. `sessions` are the capture's."""
        document, stale = self._document, []
        for position, key in enumerate(map(_key, self._entries)):
            if key not in self.in_use:
                is_absent = parse_ref(key.ref)[0] not in sessions
                moved_to = self._lookalikes.get(_without_folders(key)) if is_absent else None
                source = f"{document.name}:{document.line(('accepted', position))}"
                stale.append(key._asdict() | {"source": source, "session_absent": is_absent, "moved_to": moved_to})
        return stale


def _without_folders(key: Key) -> Key:
    return key._replace(ref=key.ref.rpartition("/")[2])


def refuse_other_file(path: str) -> None:
    """For a file that is about to be replaced by a list."""
    try:
        AcceptedFile(path)
    except GatekeeperError as failure:
        problem = f"cannot write: the file is not a list of accepted divergences ({failure.problem})"
        raise GatekeeperError(problem, path, failure.line, "it is left as it is; choose another name") from None


def _key(entry: dict[str, Any]) -> Key:
    return Key(**{name: entry[name] for name in Key._fields if name in entry})


def _validated(table: dict[str, Any]) -> list[dict[str, Any]]:
    for name in ("accepted", "accepted_edit"):
        if isinstance(table.get(name), dict):
            raise SettingError(name, f"[{name}] makes a single table", f"write [[{name}]], with double brackets")
    validate_settings(_File, table)
    for position, entry in enumerate(table.get("accepted_edit", ())):
        validate_settings(_EditEntry, entry, ("accepted_edit", position))
    entries: list[dict[str, Any]] = table.get("accepted", [])
    for position, entry in enumerate(entries):
        path = ("accepted", position)
        for side in ("baseline", "candidate"):
            if entry.get(side) == "unknown":
                hint = "give unknown rows a budget instead, as in --fail-on unknown=3"
                raise SettingError((*path, side), "an unknown verdict cannot be accepted", hint)
        validate_settings(_Entry, entry, path)
        try:
            parse_ref(entry["ref"])
        except GatekeeperError as failure:
            raise SettingError((*path, "ref"), failure.problem, failure.hint) from None
    return entries


class AcceptedDraft:
    """A new file that accepts the rows it is given, and whatever is still in use in an `earlier` file."""

    def __init__(self, name: str, earlier: AcceptedFile | None) -> None:
        self._name, self._earlier = name, earlier
        self._entries: dict[Key, str] = {}
        self._size = len(_HEADER)
        self.edits = list(earlier.edit_notes) if earlier else []
        """Without a comparison, nothing says that an earlier one is stale."""

    def __len__(self) -> int:
        return len(self._entries)

    def keep_earlier_rows(self) -> None:
        """For a run that replayed nothing."""
        for key in self._earlier.row_notes if self._earlier else ():
            self._add(key)

    def add(self, row: Divergence) -> None:
        if (key := key_of(row)) is not None:
            self._add(key)

    def chunks(self) -> Iterator[str]:
        for key in self._earlier.in_use if self._earlier else ():
            self._add(key)
        yield _HEADER
        notes = self._earlier.edit_notes if self._earlier else {}
        yield from (f"\n{_entry_text('accepted_edit', key._asdict(), notes.get(key))}" for key in self.edits)
        yield from self._entries.values()

    def _add(self, key: Key) -> None:
        if key in self._entries:
            return
        pairs = key._asdict()
        if key.stage == "call":
            del pairs["stage"]
        note = self._earlier.row_notes.get(key) if self._earlier else None
        text = self._entries[key] = f"\n{_entry_text('accepted', pairs, note)}"
        self._size += len(text.encode())
        if self._size > MAX_FILE_BYTES:
            problem = "there are too many divergences to list within the limit of 10 MiB"
            raise GatekeeperError(problem, self._name, hint="give them a budget instead, as in --fail-on tightened=2%")


def _entry_text(table: str, pairs: dict[str, str], note: str | None = None) -> str:
    pairs = pairs | ({} if note is None else {"note": note})
    return f"[[{table}]]\n" + "".join(f"{name} = {_quoted(value)}\n" for name, value in pairs.items())


def _quoted(text: str) -> str:
    """A TOML string in which a reviewer can see every character."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(mark if mark.isprintable() else f"\\U{ord(mark):08x}" for mark in quoted)
