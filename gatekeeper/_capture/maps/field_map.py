"""Loading a field map: a TOML file that says which records of an export are calls, and where their fields are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Required

from typing_extensions import TypedDict

from gatekeeper._capture.maps.fields import FieldTest, MapPath, as_word
from gatekeeper._gate.paths import parse_path
from gatekeeper._model.errors import CaptureError, suggest
from gatekeeper._model.files import read_text
from gatekeeper._model.settings import KeyPath, SettingError, validate_settings
from gatekeeper._model.toml import TomlDocument

_PACKAGED = Path(__file__).parent / "packaged"
_PATH_HINT = 'write it like name, function.name, steps[*], ^.id for the enclosing record, or ["key[0]"]'
_FIELDS = ("session", "trace", "id", "time", "end", "turn", "tool", "arguments", "result", "error", "denied", "caller",
           "text")  # fmt: skip
_TABLES_OF_TESTS = ("where", "error", "denied", "turn")
_INHERITED = ("session", "trace", "time")
_ITSELF = MapPath(".", 0, ())
_Paths = str | list[str]


class _PlaceKeys(TypedDict, total=False):
    where: dict[str, Any]
    session: _Paths
    id: _Paths
    time: _Paths


class _OutcomeKeys(_PlaceKeys, total=False):
    result: _Paths
    error: _Paths | dict[str, Any]
    denied: _Paths | dict[str, Any]


class _ResultKeys(_OutcomeKeys, total=False):
    records: _Paths


class _MessageKeys(_PlaceKeys, total=False):
    records: _Paths
    text: Required[_Paths]
    role: Literal["user", "assistant", "system"]


class _MapKeys(_OutcomeKeys, total=False):
    about: str
    calls: _Paths
    ignore: str | dict[str, Any] | list[str | dict[str, Any]]
    tool: Required[_Paths]
    tool_prefix: dict[str, str]
    arguments: _Paths | dict[str, _Paths]
    caller: _Paths | dict[str, _Paths]
    trace: _Paths
    end: _Paths
    turn: _Paths | dict[str, Any]
    time_format: str
    decimal_mark: Literal[".", ","]
    order: Literal["time", "file", "reversed"]
    traced: bool
    optional: list[str]
    results: _ResultKeys | list[_ResultKeys]
    messages: _MessageKeys | list[_MessageKeys]


@dataclass(eq=False)
class RecordRule:
    """One kind of record. An entry of a table of paths is under a key such as `caller.customer`."""

    kind: Literal["calls", "results", "messages"]
    records: tuple[MapPath, ...]
    role: Literal["user", "assistant", "system"]
    paths: dict[str, tuple[MapPath, ...]] = field(default_factory=dict)
    tests: dict[str, tuple[FieldTest, ...]] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    """Of the keys that the rule itself has."""

    @property
    def depth(self) -> int:
        """How many records enclose one of its own."""
        steps = self.records[0].steps
        return steps[:-1].count(...) + bool(steps)


class FieldMap:
    """Raises `CaptureError`, with the line of a mistake."""

    def __init__(self, name: str, text: str) -> None:
        self.name, self.fingerprint = name, sha256(text.encode()).hexdigest()[:16]
        self._document = TomlDocument.parse(name, text, CaptureError)
        keys = self._document.data
        try:
            validate_settings(_MapKeys, keys)
            self.calls = self._rule("calls", keys, ())
            self.rules = [*self._others("messages"), self.calls, *self._others("results")]
            ignored = list(_listed(keys.get("ignore", []), ("ignore",)))
            self.ignored_records = [_tests(each, at) for each, at in ignored if isinstance(each, dict)]
            self.ignored_paths = [_path(each, at).steps for each, at in ignored if isinstance(each, str)]
            _check_together(keys)
        except SettingError as failure:
            raise CaptureError(failure.problem, name, self._document.line(failure.path), failure.hint) from None
        self.about: str = keys.get("about", "")
        self.tool_prefix: dict[str, str] = keys.get("tool_prefix", {})
        self.time_format: str | None = keys.get("time_format")
        self.decimal_mark: str | None = keys.get("decimal_mark")
        self.order: str | None = keys.get("order", "time" if "time" in keys else None)
        self.traced: bool = keys.get("traced", False)
        self.optional: list[str] = keys.get("optional", [])

    def __reduce__(self) -> tuple[Any, ...]:
        return FieldMap, (self.name, self._document.text)

    def _rule(self, kind: Literal["calls", "results", "messages"], table: dict[str, Any], at: KeyPath) -> RecordRule:
        key = "calls" if kind == "calls" else "records"
        default = (_ITSELF,) if kind == "calls" else self.calls.records
        records = _paths(table[key], (*at, key)) if key in table else default
        if any(path.ups for path in records):
            raise SettingError((*at, key), f"'{key}' cannot begin with ^", "it starts from the outermost record")
        rule = RecordRule(kind, records, table.get("role", "user"))
        rule.lines["records"] = self._document.line((*at, key))
        for key in filter(table.__contains__, ("where", *_FIELDS)):
            value, place = table[key], (*at, key)
            if isinstance(value, dict) and key in _TABLES_OF_TESTS:
                rule.tests[key], rule.lines[key] = _tests(value, place), self._document.line(place)
                continue
            members = {f"{key}.{name}": (*place, name) for name in value} if isinstance(value, dict) else {}
            for name, inner in (members or {key: place}).items():
                rule.paths[name] = _paths(value[inner[-1]] if members else value, inner)
                rule.lines[name] = self._document.line(inner)
        return rule

    def _others(self, kind: Literal["results", "messages"]) -> Iterator[RecordRule]:
        for table, at in _listed(self._document.data.get(kind, []), (kind,)):
            rule = self._rule(kind, table, at)
            for key in filter(self.calls.paths.__contains__, _INHERITED):
                shift = rule.depth - self.calls.depth
                moved = (path._replace(ups=path.ups and max(path.ups + shift, 0)) for path in self.calls.paths[key])
                rule.paths.setdefault(key, tuple(moved))
            if kind == "results" and "id" in self.calls.paths and "id" not in table:
                raise SettingError(at, "the key 'id' is missing", "give the path of the answered call's id")
            yield rule


def load_map(name: str) -> FieldMap:
    """A file, or else for `@NAME` a packaged map."""
    if not name.startswith("@") or Path(name).is_file():
        return FieldMap(name, read_text(name, CaptureError))
    if name not in (files := _packaged_files()):
        raise CaptureError(f"unknown map '{name}'", hint=suggest(name, files))
    return FieldMap(name, read_text(files[name], CaptureError))


def packaged_maps() -> list[FieldMap]:
    return [FieldMap(name, read_text(file, CaptureError)) for name, file in _packaged_files().items()]


def _packaged_files() -> dict[str, str]:
    return {f"@{file.stem}": str(file) for file in sorted(_PACKAGED.glob("*.toml"))}


def _check_together(keys: dict[str, Any]) -> None:
    for key, needed in (("end", "id"), ("end", "time"), ("time_format", "time")):
        if key in keys and needed not in keys:
            raise SettingError(key, f"'{key}' needs '{needed}'", f"give the path of '{needed}' too")
    if keys.get("order") == "time" and "time" not in keys:
        raise SettingError("order", "this order needs 'time'", "give the path of 'time' too")
    choices = [*(key for key in _FIELDS if key != "tool"), "results", "messages"]
    for key in keys.get("optional", ()):
        if key not in choices:
            raise SettingError("optional", f"'{key}' cannot be optional", suggest(key, choices))
    tools = [path for path, _ in _listed(keys["tool"], ())]
    for path in keys.get("tool_prefix", ()):
        if path not in tools:
            raise SettingError("tool_prefix", f"'{path}' is not a path of 'tool'", suggest(path, tools))


def _listed(value: Any, at: KeyPath) -> Iterator[tuple[Any, KeyPath]]:
    if isinstance(value, list):
        return ((item, (*at, number)) for number, item in enumerate(value))
    return iter([(value, at)])


def _paths(value: Any, at: KeyPath) -> tuple[MapPath, ...]:
    if value in ([], {}):
        raise SettingError(at, f"'{at[-1]}' names no path", "name one, or leave the key out")
    return tuple(_path(*each) for each in _listed(value, at))


def _path(written: str, at: KeyPath) -> MapPath:
    if written == ".":
        return _ITSELF
    try:
        steps = parse_path(written)
    except ValueError:
        raise SettingError(at, f"'{written}' is not a path", _PATH_HINT) from None
    ups = next((count for count, step in enumerate(steps) if step != "^"), len(steps))
    return MapPath(written, ups, steps[ups:])


def _tests(table: dict[str, Any], at: KeyPath, prefix: str = "") -> tuple[FieldTest, ...]:
    if not table:
        raise SettingError(at, "the table tests nothing", 'write it like { type = "tool" }')
    tests: list[FieldTest] = []
    for key, wanted in table.items():
        if isinstance(wanted, dict):  # TOML makes tables of a dotted key.
            tests += _tests(wanted, (*at, key), f"{prefix}{key}.")
            continue
        values = wanted if isinstance(wanted, list) else [wanted]
        if not values or any(isinstance(value, (dict, list)) for value in values):
            raise SettingError((*at, key), f"'{key}' takes a value or a list of values", 'write it like type = "tool"')
        pattern = re.compile("|".join(map(_pattern, values)), re.DOTALL)
        tests.append(FieldTest(_path(prefix + key, (*at, key)), pattern))
    return tuple(tests)


def _pattern(value: Any) -> str:
    if isinstance(value, bool):
        return "true|t|yes|y|1" if value else "false|f|no|n|0"
    word = as_word(value)
    return f"{re.escape(word[:-1])}.+" if word.endswith("*") else re.escape(word)
