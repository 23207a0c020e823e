"""Reading trust signals from JSON, JSON Lines, TOML and other commands' reports."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._evidence.trust.report_signals import SIGNAL_KEYS, signals_from
from gatekeeper._evidence.trust.score import TrustSignal
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.files import MAX_FILE_BYTES, decode_text, describe_os_error
from gatekeeper._model.settings import SettingError
from gatekeeper._model.toml import TomlDocument
from gatekeeper._model.values import TOO_DEEP

# A report has a row for every call, so it outgrows the limit on files that people write.
MAX_REPORT_BYTES = 256 * 2**20

_REPORT_START = re.compile(rb'\s*\{\s*"schema"')
_JSON_START = re.compile(r"\s*(\{|\[(?!\[?\s*[A-Za-z]))")
_SPACE = re.compile(r"\s*")
_SHAPES = "a file is a JSON array of signals, JSON Lines, TOML with [[signal]], or a command's JSON report"


_Converter: TypeAlias = Callable[[Any, str | None], list[TrustSignal]]


class SignalFile(NamedTuple):
    name: str
    text: str
    is_json: bool


def read_signals(*paths: str | PathLike[str]) -> list[TrustSignal]:
    """The signals of these files, where `-` is standard input. Raises `GatekeeperError` with file and line."""
    return signals_in(load_files(paths))


def load_files(paths: Iterable[str | PathLike[str]]) -> list[SignalFile]:
    files = []
    for path in dict.fromkeys(fspath(path) for path in paths):
        name = "stdin" if path == "-" else path
        text, suffix = _text(path, name), Path(path).suffix.lower()
        is_json = suffix in (".json", ".jsonl") or (suffix != ".toml" and _JSON_START.match(text))
        files.append(SignalFile(name, text, bool(is_json)))
    return files


def signals_in(files: Sequence[SignalFile], convert: _Converter = signals_from) -> list[TrustSignal]:
    """`convert` gives the signals of a report."""
    signals: list[TrustSignal] = []
    for name, text, is_json in files:
        found = list(_from_json(name, text, convert) if is_json else _from_toml(name, text))
        if not found and len(files) > 1:
            # This is what a command that crashed leaves behind, and the other files must not hide it.
            found = [TrustSignal(name, None, label="error", note="the file has no signals")]
        signals += found
    return signals


def _text(path: str, name: str) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
            if len(content) <= MAX_FILE_BYTES or not _REPORT_START.match(content):
                return decode_text(content, name)
            content += file.read(MAX_REPORT_BYTES - MAX_FILE_BYTES)
    except (OSError, ValueError) as failure:
        raise GatekeeperError(describe_os_error(failure), name) from None
    if len(content) > MAX_REPORT_BYTES:
        raise GatekeeperError("the report is larger than the limit of 256 MiB", name)
    return content.decode(errors="replace")


def _signal(table: Any, number: int) -> TrustSignal:
    if not isinstance(table, dict):
        raise SettingError((), f"a signal cannot be {table!r:.40}: it has a name and a score", _SHAPES)
    for key, value in table.items():
        if key not in SIGNAL_KEYS:
            hint = _SHAPES if isinstance(value, (list, dict)) else suggest(key, SIGNAL_KEYS)
            raise SettingError(key, f"unknown key '{key:.60}'", hint)
    if "score" not in table and str(table.get("label", "measured")).strip().lower() == "measured":
        raise SettingError(
            (), "the key 'score' is missing", 'a signal with no score has the label "skipped" or "error"'
        )
    defaults: dict[str, Any] = {"name": f"signal {number}", "score": None}
    return TrustSignal(**defaults | table)


def _from_toml(name: str, text: str) -> Iterator[TrustSignal]:
    document = TomlDocument.parse(name, text)
    for key, value in document.data.items():
        if key != "signal" or not isinstance(value, list):
            problem = "'signal' is not a list of tables" if key == "signal" else f"unknown key '{key:.60}'"
            raise GatekeeperError(problem, name, document.line((key,)), "start each signal with [[signal]]")
    for position, table in enumerate(document.data.get("signal", ())):
        try:
            yield _signal(table, position + 1)
        except SettingError as failure:
            line = document.line(("signal", position, *failure.path))
            raise GatekeeperError(failure.problem, name, line, failure.hint) from None


def _from_json(name: str, text: str, convert: _Converter) -> Iterator[TrustSignal]:
    for number, (start, end, value) in enumerate(json_items(name, text), 1):
        try:
            if isinstance(value, dict) and "schema" in value:
                yield from convert(value, None if name == "stdin" else name)
            else:
                yield _signal(value, number)
        except GatekeeperError as failure:
            if isinstance(failure, SettingError) and failure.path:
                start = max(start, text.find(json.dumps(failure.path[0], ensure_ascii=False), start, end))
            raise GatekeeperError(failure.problem, name, line_at(text, start), failure.hint) from None


def json_items(name: str, text: str) -> Iterator[tuple[int, int, Any]]:
    """Each top-level value, or each item of it if it is an array, with where it starts and ends."""
    decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode
    start = _skip_space(text, 0)
    while start < len(text):
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as failure:
            raise GatekeeperError(f"not valid JSON: {failure.msg}", name, failure.lineno, _SHAPES) from None
        except GatekeeperError as failure:
            raise GatekeeperError(failure.problem, name, line_at(text, start), failure.hint) from None
        except (RecursionError, ValueError) as failure:
            problem = TOO_DEEP if isinstance(failure, RecursionError) else "a number has too many digits"
            raise GatekeeperError(problem, name, line_at(text, start)) from None
        if isinstance(value, list):
            for item in value:
                # The array is valid, so one bracket or comma stands before each item.
                first = _skip_space(text, start + 1)
                last = decode(text, first)[1]
                yield first, last, item
                start = _skip_space(text, last)
        else:
            yield start, end, value
        start = _skip_space(text, end)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise GatekeeperError(f"the key '{key:.60}' is given twice in one object", hint="keep one of them")
        table[key] = value
    return table


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
