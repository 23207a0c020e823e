"""Finding what is shaped like a call in the parts of a record that a map does not read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gatekeeper._capture.call_shapes import CallShape, calls_in
from gatekeeper._capture.maps.cells import is_null
from gatekeeper._capture.maps.field_map import FieldMap, RecordRule
from gatekeeper._capture.maps.fields import NestedRecord, Steps, all_hold, keys_for, opened

_DATA_KEYS = ("arguments", "result", "error", "caller", "text")


class LeftOutCall(NamedTuple):
    """It is unreadable, unless it turns out to repeat a call that is read."""

    session: str | None
    tool: str | None
    id: str | None
    arguments: Any
    is_quoted: bool
    """It is inside an ignored record, as a model's proposal is, whose id the tool's own record may lack."""


def left_out(
    field_map: FieldMap,
    top: NestedRecord,
    taken: list[tuple[NestedRecord, RecordRule]],
    passed: list[NestedRecord],
    session_of: Callable[[NestedRecord], str | None],
) -> Iterator[LeftOutCall]:
    """`passed` are the records that stand where calls do, and were not selected."""
    rest = _Remainder(field_map, top, taken, passed)
    copy = rest.of(top.value, [], top, is_quoted=False)
    reported = set()
    for shape in calls_in(copy):
        source, record, is_quoted = rest.origins.get(id(shape.source), (shape.source, top, False))
        if id(shape.source) in rest.read or (id(source) in rest.enclosing and _is_any_step(shape)):
            continue
        if not rest.is_ignored(record if record.value is source else NestedRecord(source)):
            reported.add(id(record.value) if not is_quoted else None)
            yield LeftOutCall(session_of(record), shape.tool, shape.id, shape.arguments, is_quoted)
    paths = field_map.calls.paths
    for record in passed:
        if id(record.value) in reported or id(record.value) in rest.judged or rest.is_ignored(record):
            continue
        filled = (key for key in paths if any(not is_null(each) for at in paths[key] for each in record.values(at)))
        has = {key.partition(".")[0] for key in filled}
        takes_arguments = any(key.startswith("arguments") for key in paths)
        if "tool" in has and ("arguments" in has or not takes_arguments):
            yield LeftOutCall(session_of(record), None, None, None, is_quoted=False)


def _is_any_step(shape: CallShape) -> bool:
    """A run has a name and an input too."""
    return shape.tool == shape.source.get("name") and shape.arguments is shape.source.get("input")


class _Remainder:
    """A copy without what the map reads as data, with JSON text decoded and flattened keys nested."""

    def __init__(
        self,
        field_map: FieldMap,
        top: NestedRecord,
        taken: list[tuple[NestedRecord, RecordRule]],
        passed: list[NestedRecord],
    ) -> None:
        self._map = field_map
        self._records = {id(record.value): record for record in (*passed, *(record for record, _ in taken))}
        self._paths: defaultdict[int, list[tuple[Steps, bool]]] = defaultdict(list)
        """By the record that they start from, each with whether it is a call's or a result's."""
        self.judged = {id(record.value) for record, rule in taken if rule.kind != "messages"}
        self.enclosing = {id(each.value) for record in self._records.values() for each in _ancestors(record)}
        self.read: set[int] = set()
        self.origins: dict[int, tuple[Any, NestedRecord, bool]] = {}
        for start in {id(top.value), *self._records}:
            self._paths[start] += ((steps, False) for steps in field_map.ignored_paths)
        for record, rule in taken:
            for key, paths in rule.paths.items():
                is_data = key.partition(".")[0] in _DATA_KEYS
                for path in paths if is_data or key == "tool" else ():
                    if owner := record.owner(path):
                        self._paths[id(owner.value)].append((path.steps, key in ("tool", "arguments")))

    def is_ignored(self, record: NestedRecord) -> bool:
        return any(all_hold(tests, record) for tests in self._map.ignored_records)

    def of(self, value: Any, paths: list[tuple[Steps, bool]], record: NestedRecord, is_quoted: bool) -> Any:
        paths = paths + self._paths[id(value)] if type(value) is dict and id(value) in self._paths else paths
        # A text's path may lead to a list of parts, with calls among them.
        if any(not steps for steps, _ in paths) and not self._holds_parts(value, record):
            return None
        paths, value = [each for each in paths if each[0]], opened(value)
        if type(value) is list:
            return [self.of(item, _into_item(paths, at), record, is_quoted) for at, item in enumerate(value)]
        if type(value) is not dict:
            return value
        copy: dict[str, Any] = {}
        record = self._records.get(id(value), record)
        self.origins[id(copy)] = value, record, is_quoted
        if id(value) in self.judged or any(is_calls for _, is_calls in paths):
            self.read.add(id(copy))
        is_quoted = is_quoted or (record.value is value and self.is_ignored(record))
        onward = defaultdict(list)
        for steps, is_calls in paths:
            for key, rest in ((key, steps[1:]) for key in value) if steps[0] is ... else keys_for(value, steps):
                onward[key].append((rest, is_calls))
        for key, item in value.items():
            if item is not None and (kept := self.of(item, onward.get(key, []), record, is_quoted)) is not None:
                self._put(copy, key, kept, (record, is_quoted))
        return copy

    def _holds_parts(self, value: Any, record: NestedRecord) -> bool:
        is_message = id(record.value) in self._records and id(record.value) not in self.judged
        return type(value) is list and is_message and not self.is_ignored(record)

    def _put(self, copy: dict[str, Any], key: str, value: Any, origin: tuple[NestedRecord, bool]) -> None:
        *outer, last = key.split(".")
        holder = copy
        for name in outer:
            inner = holder.setdefault(name, {})
            if type(inner) is not dict:
                copy[key] = value
                return
            holder = inner
            self.origins.setdefault(id(holder), (holder, *origin))
            if id(copy) in self.read and not any(step.isdigit() for step in outer):
                self.read.add(id(holder))
        holder[last] = value


def _into_item(paths: list[tuple[Steps, bool]], position: int) -> list[tuple[Steps, bool]]:
    onward = ((steps, is_calls) for steps, is_calls in paths if not isinstance(steps[0], int) or steps[0] == position)
    return [(steps if isinstance(steps[0], str) else steps[1:], is_calls) for steps, is_calls in onward]


def _ancestors(record: NestedRecord) -> Iterator[NestedRecord]:
    while record.parent is not None:
        record = record.parent
        yield record
