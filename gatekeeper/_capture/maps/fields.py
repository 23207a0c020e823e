"""Finding records, and the fields of a record, by a map's paths."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from gatekeeper._gate.paths import PathStep
from gatekeeper._model.decoding import decode_result
from gatekeeper._model.errors import RecordError
from gatekeeper._model.values import parse_container

Steps = tuple[PathStep, ...]

_OPENS_LIKE_DATA = re.compile(r"""\s*(?:\[\s*)*\{\s*["']""")


class MapPath(NamedTuple):
    """`ups` counts the leading `^`, each of which stands for the enclosing record."""

    written: str
    ups: int
    steps: Steps


class NestedRecord(NamedTuple):
    value: Any
    parent: "NestedRecord | None" = None
    position: tuple[int, ...] = ()

    def owner(self, path: MapPath) -> "NestedRecord | None":
        """The record that the path starts from."""
        record: NestedRecord | None = self
        for _ in range(path.ups):
            record = record and record.parent
        return record

    def values(self, path: MapPath, *, strict: bool = False) -> list[Any]:
        """Empty if there is no such field, which differs from one that is null.

        With `strict`, raises `RecordError` if the field may be inside JSON text that is broken.
        """
        owner = self.owner(path) if path.ups else self
        return [] if owner is None else _values(owner.value, path.steps, strict)


class FieldTest(NamedTuple):
    """It holds if a value at the path is one of those that the map lists."""

    path: MapPath
    pattern: re.Pattern[str]

    def holds(self, record: NestedRecord) -> bool:
        return any(self.pattern.fullmatch(as_word(value)) for value in record.values(self.path))


def all_hold(tests: tuple[FieldTest, ...], record: NestedRecord) -> bool:
    return all(test.holds(record) for test in tests)


def as_word(value: Any) -> str:
    """A value as a table would spell it, in lower case."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None or value == [] or value == {} else str(value).strip().lower()


def opened(value: Any) -> Any:
    """The list or object that text spells, in JSON or as Python prints it. Any other value is kept."""
    if type(value) is not str:
        return value
    if (container := parse_container(value)) is not None:
        return container
    if _OPENS_LIKE_DATA.match(value):
        with suppress(ValueError):
            return decode_result(value, "python")
    return value


def keys_for(holder: dict[str, Any], steps: Steps) -> Iterator[tuple[str, Steps]]:
    """Each key that the steps can begin with, and the rest. A flattened column, `a.b`, is two steps."""
    key = ""
    for count, step in enumerate(steps, 1):
        if step is ...:
            return
        key = f"{key}.{step}" if count > 1 else str(step)
        if key in holder:
            yield key, steps[count:]


def _values(value: Any, steps: Steps, strict: bool) -> list[Any]:
    if not steps:
        return [value]
    value, step = opened(value), steps[0]
    if value is None:
        return [None]
    if strict and type(value) is str and _OPENS_LIKE_DATA.match(value):
        raise RecordError("a field that holds an argument is not valid JSON")
    if type(value) is dict:
        if step is ...:
            return [found for item in value.values() for found in _values(item, steps[1:], strict)]
        return [found for key, rest in keys_for(value, steps) for found in _values(value[key], rest, strict)]
    if type(value) is not list:
        return []
    items = value[step : step + 1] if isinstance(step, int) else value
    rest = steps if isinstance(step, str) else steps[1:]
    return [found for item in items for found in _values(item, rest, strict)]


def records_at(top: NestedRecord, steps: Steps, ranks: dict[PathStep, int]) -> Iterator[NestedRecord]:
    """JSON text on the way is decoded in place, so that every path meets the same objects. Raises `RecordError`."""
    return _descend(top.value, steps, top, (), ranks) if steps else iter((top,))


def _descend(
    value: Any, steps: Steps, parent: NestedRecord, position: tuple[int, ...], ranks: dict[PathStep, int]
) -> Iterator[NestedRecord]:
    step = steps[0] if steps else None
    if type(value) is list or (type(value) is dict and step is ... and _is_collection(value)):
        rest = steps if isinstance(step, str) else steps[1:]
        for number, key in enumerate(value if type(value) is dict else range(len(value))):
            if not isinstance(step, int) or step == number:
                item, place = _open_in_place(value, key), (*position, number)
                encloses = rest and type(item) is dict
                yield from _descend(item, rest, NestedRecord(item, parent, place) if encloses else parent, place, ranks)
    elif type(value) is dict and isinstance(step, str):
        for key, rest in keys_for(value, steps):
            yield from _descend(_open_in_place(value, key), rest, parent, (*position, ranks[step]), ranks)
    elif type(value) is dict and steps:
        yield from _descend([value], steps, parent, position, ranks)
    elif not steps and value not in (None, ""):
        yield NestedRecord(value, parent, position)


def _is_collection(value: dict[str, Any]) -> bool:
    """Otherwise it is one record, written where a list of them belongs."""
    return all(isinstance(item, (dict, list)) for item in value.values())


def _open_in_place(holder: Any, key: Any) -> Any:
    value = holder[key] = opened(holder[key])
    if type(value) is str and _OPENS_LIKE_DATA.match(value):
        raise RecordError("a field that holds records is not valid JSON")
    return value
