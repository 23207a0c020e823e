"""From one record of an export to the events that a map finds in it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gatekeeper._capture.maps import cells
from gatekeeper._capture.maps.coverage import PathCoverage
from gatekeeper._capture.maps.field_map import FieldMap, RecordRule
from gatekeeper._capture.maps.fields import MapPath, NestedRecord, all_hold, opened, records_at
from gatekeeper._capture.maps.left_out import LeftOutCall, left_out
from gatekeeper._capture.maps.spool import MappedEvent, TraceLink
from gatekeeper._capture.reader import BadItem
from gatekeeper._model.errors import RecordError
from gatekeeper._model.events import NOT_RECORDED, Message, ToolCall, ToolResult
from gatekeeper._model.values import to_seconds

_TIME_KEY = re.compile(r"(?i:time|date|stamp|created|started|\Ats\Z|\Awhen\Z|_at\Z)|At\Z")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")


class RecordSelector:
    """For one file."""

    def __init__(self, field_map: FieldMap, file: str, *, is_table: bool) -> None:
        self.coverage = PathCoverage(field_map)
        self._map, self._file, self._is_table = field_map, file, is_table
        steps = dict.fromkeys(step for rule in field_map.rules for path in rule.records for step in path.steps)
        self._ranks = {step: rank for rank, step in enumerate(steps)}
        self._conversations = {path.steps[0] for path in field_map.calls.records if path.steps.count(...) > 1}
        self._session = file
        self._episodes = self._turn = 0

    def read(self, value: Any) -> Iterator[MappedEvent | TraceLink | LeftOutCall | BadItem]:
        """Raises `RecordError` if the whole record is lost."""
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, dict) for item in items):
            raise RecordError("not a JSON object")
        self._session = self._file
        if items is value or not self._conversations.isdisjoint(value):
            self._episodes += 1
            self._session = f"{self._file}:{self._episodes}"
        repeats: Counter[Any] = Counter()
        for item in items:
            yield from self._read(NestedRecord(item), repeats)

    def _read(
        self, top: NestedRecord, repeats: Counter[Any]
    ) -> Iterator[MappedEvent | TraceLink | LeftOutCall | BadItem]:
        calls, found = self._map.calls, list[tuple[NestedRecord, RecordRule]]()
        for rule in self._map.rules:
            self.coverage.meet(rule, "outermost", top)
            found += ((each, rule) for path in rule.records for each in records_at(top, path.steps, self._ranks))
        found.sort(key=lambda each: each[0].position)
        selected = [(record, rule) for record, rule in found if self._selects(rule, record)]
        others = {id(record.value) for record, rule in selected if rule is not calls}
        chosen, taken, passed = {(id(record), rule) for record, rule in selected}, [], []
        for record, rule in found:
            is_chosen = (id(record), rule) in chosen
            if rule is calls:
                self._turn += "turn" in rule.tests and all_hold(rule.tests["turn"], record)
                if id(record.value) in others and "where" not in rule.tests:
                    is_chosen &= any(self._first(rule, key, record)[0] for key in ("tool", "arguments"))
            session = None
            try:
                if rule is calls and "trace" in rule.paths:
                    trace, named = (self._name(rule, key, record) for key in ("trace", "session"))
                    yield from [TraceLink(trace, named)] if trace and named else ()
                if not is_chosen:
                    passed += [record] * (rule is calls)
                    continue
                self.coverage.meet(rule, "selected", record)
                taken.append((record, rule))
                session = self._session_of(rule, record)
                yield from self._events(rule, record, session, repeats)
            except RecordError as failure:
                yield BadItem(str(failure), session)
        yield from left_out(self._map, top, taken, passed, self._known_session)

    def _selects(self, rule: RecordRule, record: NestedRecord) -> bool:
        self.coverage.meet(rule, "records", record)
        if rule.kind != "messages" and any(all_hold(tests, record) for tests in self._map.ignored_records):
            return False
        if "where" in rule.tests:
            return all_hold(rule.tests["where"], record)
        return rule.kind == "calls" or any(self._first(rule, key, record)[0] for key in ("text", "result", "error"))

    def _first(self, rule: RecordRule, key: str, record: NestedRecord) -> tuple[MapPath | None, Any]:
        """The first of a key's paths that has a value."""
        is_free_text = key in ("result", "text") or not self._is_table or "." in key
        absent = cells.is_blank if is_free_text else cells.is_null
        for path in rule.paths.get(key, ()):
            if values := [value for value in record.values(path) if not absent(value)]:
                return path, values[0] if len(values) == 1 else values
        return None, None

    def _name(self, rule: RecordRule, key: str, record: NestedRecord) -> str | None:
        path, value = self._first(rule, key, record)
        return path and cells.name_in(value, key)

    def _session_of(self, rule: RecordRule, record: NestedRecord) -> str:
        if session := self._name(rule, "session", record) or self._name(rule, "trace", record):
            return session
        if "session" in rule.paths and "session" not in self._map.optional:
            raise RecordError("it has no 'session'")
        return self._session

    def _known_session(self, record: NestedRecord) -> str | None:
        try:
            return self._session_of(self._map.calls, record)
        except RecordError:
            return None

    def _events(
        self, rule: RecordRule, record: NestedRecord, session: str, repeats: Counter[Any]
    ) -> Iterator[MappedEvent]:
        path, value = self._first(rule, "time", record)
        time, seconds = cells.time_in(value, "time", self._map.time_format) if path else (None, None)
        own_id, event = self._name(rule, "id", record), None
        timed = (record.owner(path) if path else None) or record
        # Real logs reuse ids, so a repeat also has the same time, or is in the same enclosing record.
        enclosing = record.parent.value.get("id") if record.parent else None
        mark = seconds if path else enclosing if enclosing not in (session, own_id) else None
        identity: list[Any] | None
        if rule.kind == "messages":
            text = cells.text_in([self._first(rule, "text", record)[1]])
            event = Message(rule.role, text, session=session, timestamp=time)
            identity = [own_id, rule.role, text] if own_id or record.parent else None
        else:
            identity = [own_id] if own_id else None
        outcome = self._outcome(rule, record) if event is None else None
        if rule.kind == "calls":
            call = self._call(record, session, own_id, time)
            identity = identity and [*identity, call.tool, call.arguments]
        key = None if identity is None or mark is None else repr([rule.kind, mark, *identity])
        if key is not None and record.parent and not path:
            repeats[session, key] += 1
            key += f"#{repeats[session, key]}"
        place = MappedEvent(event or outcome or call, seconds, timed.value, key)
        if rule.kind != "calls":
            if outcome:
                outcome.id, outcome.session, outcome.timestamp = own_id, session, time
            yield place
            return
        ended, end = self._first(rule, "end", record)
        finish, finished = cells.time_in(end, "end", self._map.time_format) if ended else (time, seconds)
        yield place._replace(event=call, clock=_clock(record) if self._map.order is None else None)
        if outcome:
            outcome.id, outcome.session, outcome.timestamp = own_id, session, finish
            lasted = max((finished or 0) - seconds, 0) if own_id and seconds is not None else 0
            yield place._replace(key=key and f"result of {key}", lasted=lasted)

    def _call(self, record: NestedRecord, session: str, call_id: str | None, time: str | float | None) -> ToolCall:
        rule = self._map.calls
        path, name = self._first(rule, "tool", record)
        tool = path and cells.name_in(name, "tool").removeprefix(self._map.tool_prefix.get(path.written, ""))
        if not tool:
            raise RecordError("the map takes it for a call, but it has no 'tool'")
        columns, sent = self._named_arguments(record), self._first(rule, "arguments", record)[1]
        caller = self._named_caller(record)
        if self._is_table:
            columns = {key: cells.argument_in_cell(each, self._map.decimal_mark) for key, each in columns.items()}
            caller = {key: each.strip() if type(each) is str else each for key, each in caller.items()}
            sent = cells.object_in_cell(sent)
        caller = caller or opened(self._first(rule, "caller", record)[1])
        if caller is not None and not isinstance(caller, dict):
            raise RecordError("its 'caller' is not an object; name the value, as in caller = { user = \"PATH\" }")
        turn = f"{self._file}:{self._turn}" if self._turn else self._name(rule, "turn", record)
        arguments = cells.arguments_in(columns or sent, traced=self._map.traced)
        return ToolCall(tool, arguments, call_id, session, time, turn=turn, caller=caller or None)

    def _named_arguments(self, record: NestedRecord) -> dict[str, Any]:
        """A gate passes an argument that is absent, so only a null or an empty cell is left out."""
        arguments = {}
        for key, paths in self._map.calls.paths.items():
            if not key.startswith("arguments."):
                continue
            sent = [[each for each in record.values(path, strict=True) if each is not None] for path in paths]
            filled = [[each for each in values if type(each) is not str or each.strip()] for values in sent]
            if values := next(filter(None, filled if self._is_table else filled + sent), None):
                arguments[key.partition(".")[2]] = values[0] if len(values) == 1 else values
        return arguments

    def _named_caller(self, record: NestedRecord) -> dict[str, Any]:
        rule = self._map.calls
        found = {name: self._first(rule, name, record) for name in rule.paths if name.startswith("caller.")}
        return {name.partition(".")[2]: value for name, (path, value) in found.items() if path}

    def _outcome(self, rule: RecordRule, record: NestedRecord) -> ToolResult | None:
        """None for a call with no sign that it ran."""
        path, result = self._first(rule, "result", record)
        if path is None:
            blanks = [value for each in rule.paths.get("result", ()) for value in record.values(each)]
            # Beside a call, null is what an export puts for no result. A table has no way to tell it from "".
            blanks = [value for value in blanks if rule.kind == "results" or (value == "" and not self._map.traced)]
            result = blanks[0] if blanks and not self._is_table else NOT_RECORDED
        error, denied = self._flag(rule, "error", record), self._flag(rule, "denied", record)
        if self._map.traced and path:
            result, failed = cells.traced_result(result)
            error = failed or error
        tested = (value for test in rule.tests.get("error", ()) for value in record.values(test.path))
        ran = error or (error is False and "error" in rule.paths) or any(map(cells.says_success, tested))
        if rule.kind == "results" or result is not NOT_RECORDED or ran or denied or self._first(rule, "end", record)[0]:
            return ToolResult(result, error=error, status="denied" if denied else None)
        return None

    def _flag(self, rule: RecordRule, key: str, record: NestedRecord) -> bool | None:
        if tests := rule.tests.get(key):
            known = any(not cells.is_blank(value) for test in tests for value in record.values(test.path))
            return all_hold(tests, record) or (False if known else None)
        flags = [cells.flag_in(value) for path in rule.paths.get(key, ()) for value in record.values(path)]
        return any(flags) or (False if False in flags else None)


def _clock(record: NestedRecord | None) -> tuple[str, float] | None:
    """The name and the seconds of a field that looks like the record's time, though the map names none."""
    while record is not None:
        for key, value in record.value.items():
            is_time = type(value) is str and _ISO_TIME.match(value)
            if (is_time or _TIME_KEY.search(key)) and type(value) in (str, int, float):
                seconds = to_seconds(value)
                if seconds is not None and (is_time or seconds > 1e8):
                    return key, seconds
        record = record.parent
    return None
