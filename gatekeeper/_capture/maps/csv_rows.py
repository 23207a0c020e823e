"""The rows of a CSV file, as objects of text."""

import csv
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import TextIOWrapper
from itertools import chain, islice
from typing import Any, NamedTuple

from gatekeeper._capture.call_shapes import calls_in
from gatekeeper._capture.damage import MAX_RECORD_BYTES, NOT_UTF8, TOO_LARGE, Damaged, Record, broken_stream
from gatekeeper._capture.maps.coverage import FIELD_NAME
from gatekeeper._capture.records import STREAM_ERRORS
from gatekeeper._model.errors import CaptureError

_DELIMITERS = ",;\t|"
_MOST_LINES_TO_HEADING = 20
_LONGEST_HEADING = 2**16
_NULLS = ("", "NULL", "\\N")
# In an argument, NaN may be what the agent sent, and it passes a careless comparison with any limit.
_NULLS_OUTSIDE_ARGUMENTS = (*_NULLS, "NaN")
_BAD_BYTE = re.compile(r"[\udc80-\udcff]")


class _Heading(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    is_spaced: bool
    """A space follows each delimiter."""


def csv_rows(stream: Any, name: str, columns: set[str], arguments: set[str]) -> Iterator[Record]:
    """`columns` are those that the map may name, by which the heading is told. Each of `arguments` holds one argument.

    Raises `CaptureError`.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    text = TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
    number = 0
    try:
        lines = iter(partial(text.readline, MAX_RECORD_BYTES + 1), "")
        opening = list(islice(lines, _MOST_LINES_TO_HEADING))
        if not "".join(opening).strip():
            return
        heading = _heading(opening, name, columns)
        names = _names(heading, columns)
        nulls = {each: _NULLS if each in arguments else _NULLS_OUTSIDE_ARGUMENTS for each in names}
        # pandas writes an index that is also a column twice.
        twice = [(at, names.index(each)) for at, each in enumerate(names) if each in columns and each in names[:at]]
        for number, line in enumerate(opening[: heading.line - 1], 1):
            if sum(map(bool, _cells(line, heading.delimiter))) > max(len(names) // 2, 2):
                yield number, Damaged("a row stands above the heading")
        for number, row in _rows(chain(opening[heading.line :], lines), heading):
            if isinstance(row, Damaged):
                yield number, row
            elif _BAD_BYTE.search(joined := "".join(row)):
                yield number, Damaged(f"{NOT_UTF8}; save the file as UTF-8")
            elif not joined.strip() or [cell.strip(' "\ufeff') for cell in row] == heading.cells:
                continue
            elif len(row) != len(names):
                cause = f"the row has {len(row)} cells, and the heading has {len(names)}"
                yield number, Damaged(cause, unbounded="\n" in joined or len(row) > len(names))
            elif differing := [names[at] for at, first in twice if row[at] != row[first]]:
                raise CaptureError(f"two columns are named '{differing[0]}'", name, heading.line, "rename one")
            else:
                yield number, {key: None if cell in nulls[key] else cell for key, cell in zip(names, row, strict=True)}
    except STREAM_ERRORS as failure:
        yield number + 1, broken_stream(failure)
    finally:
        with suppress(ValueError):
            text.detach()  # It would close the stream, which may be standard input.


def opens_as_table(opening: bytes, columns: set[str]) -> bool:
    """Whether a file starts with a heading of the map's columns, or of a call's. Prose and code do not."""
    # Excel's "Unicode Text" is UTF-16, which must be reported rather than skipped.
    text = opening.decode("utf-16" if opening.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig", "replace")
    plain = set(map(_plain, columns))
    for number, line in enumerate(text.splitlines()[:_MOST_LINES_TO_HEADING]):
        for cells in (_cells(line, delimiter) for delimiter in _DELIMITERS):
            known = len(plain.intersection(map(_plain, cells)))
            if known > 1 or (number == 0 and (known == len(plain) or any(calls_in(dict.fromkeys(cells, "a value"))))):
                return True
    return False


def _rows(lines: Iterator[str], heading: _Heading) -> Iterator[tuple[int, list[str] | Damaged]]:
    size = 0

    def counted() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line)
            if size > MAX_RECORD_BYTES:
                raise OSError(f"a row is {TOO_LARGE}")
            yield line

    reader = csv.reader(counted(), delimiter=heading.delimiter, skipinitialspace=heading.is_spaced, strict=True)
    while True:
        number, size = heading.line + reader.line_num + 1, 0
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield number, Damaged("not valid CSV: a quote is misplaced or never closed", unbounded=True)


def _cells(line: str, delimiter: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([line[:_LONGEST_HEADING]], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _heading(opening: list[str], name: str, columns: set[str]) -> _Heading:
    if "\0" in opening[0]:
        raise CaptureError(f"it is {NOT_UTF8}", name, 1, "if it is UTF-16, save it as UTF-8")
    plain = set(map(_plain, columns))
    choices = [
        _Heading(number, delimiter, _cells(line, delimiter), f"{delimiter} " in line)
        for number, line in enumerate(opening, 1)
        for delimiter in _DELIMITERS
        if line.strip()
    ]
    known = [len(plain.intersection(map(_plain, each.cells))) for each in choices]
    if max(known) > 1 or max(known[: len(_DELIMITERS)]):
        return choices[known.index(max(known))]
    first = max(choices[: len(_DELIMITERS)], key=lambda each: len(each.cells))
    if not all(FIELD_NAME.fullmatch(cell) for cell in first.cells if cell):
        hint = "a table's first row must name its columns, separated by commas, semicolons, tabs or |"
        raise CaptureError("it is not JSON, nor a table with any column that the map names", name, first.line, hint)
    return first


def _names(heading: _Heading, columns: set[str]) -> list[str]:
    """As the map spells them, where they differ only in case and spacing."""
    spelt = {_plain(column): column for column in sorted(columns - set(heading.cells))}
    exact = set(map(_plain, columns.intersection(heading.cells)))
    return [cell if _plain(cell) in exact else spelt.get(_plain(cell), cell) for cell in heading.cells]


def _plain(column: str) -> str:
    return re.sub(r"[\s_-]", "", column).lower()
