"""OpenTelemetry spans, out of the envelopes that exporters and trace stores put them in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from gatekeeper.plugin import to_number, to_seconds
from gatekeeper_formats._recorded import as_list, decoded, first
from gatekeeper_formats._steps import mapping, moment, word

# OTLP, Tempo, Jaeger and the query APIs of trace stores differ only in which of these lead to the spans.
_LISTS = (
    "resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "instrumentationLibrarySpans",
    "instrumentation_library_spans", "spans", "traces", "data", "trace", "result",
)  # fmt: skip
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_TRACE_IDS = ("traceId", "trace_id", "traceID", "context.trace_id")
_ATTRIBUTES = ("attributes", "tags", "span_attributes")
_EVENTS = ("events", "span_events", "logs")
_CHILDREN = ("child_spans", "children")
_COLUMN = "attributes."


class Span(NamedTuple):
    """Times are seconds since the epoch. `failed` is None where no status was set."""

    name: str
    trace: str | None
    id: str | None
    parent: str | None
    start: float | None
    end: float | None
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]]
    failed: bool | None
    failure: str | None


def is_otlp(record: dict[str, Any]) -> bool:
    return any(isinstance(record.get(key), list) for key in ("resourceSpans", "resource_spans"))


def is_span(value: dict[str, Any]) -> bool:
    if "name" not in value and "operationName" not in value:
        return False
    ids = mapping(first(value, "context", "spanContext", "_spanContext"))
    return any(key in value or key in ids for key in _SPAN_IDS) or ("traceId" in value and "id" in value)


def raw_spans(value: Any) -> Iterator[Any]:
    """Whatever stands where a span should, so that what is none can be reported."""
    if isinstance(value, list):
        for item in value:
            yield from raw_spans(item)
        return
    record = mapping(value)
    inner = next((record[key] for key in _LISTS if isinstance(record.get(key), (list, dict))), None)
    if is_span(record) or (has_attributes(record) and "spans" not in record):
        yield record
        yield from raw_spans(as_list(first(record, *_CHILDREN)))
    elif inner is not None:
        yield from raw_spans(inner)
    elif not record or not record.keys() <= {"resource", "scope", "schemaUrl", "instrumentationLibrary"}:
        # Protocol buffers leave out an empty list, so an envelope may hold only those keys.
        yield value


def has_attributes(record: dict[str, Any]) -> bool:
    return any(key in _ATTRIBUTES or key.startswith(_COLUMN) for key in record)


def surroundings_of(raw: dict[str, Any]) -> dict[str, Any]:
    """The rest of a span, apart from the spans inside it."""
    read = [first(raw, *keys) for keys in ((*_ATTRIBUTES, "fields"), _EVENTS, _CHILDREN)]
    return {
        key: value
        for key, value in raw.items()
        if isinstance(value, (dict, list)) and not key.startswith(_COLUMN) and not any(value is each for each in read)
    }


def contents_of(raw: dict[str, Any]) -> Iterator[Any]:
    """The lists and objects that `read_span` takes attributes from."""
    yield first(raw, *_ATTRIBUTES, "fields")
    yield from (value for key, value in raw.items() if key.startswith(_COLUMN))
    for event in as_list(first(raw, *_EVENTS)):
        yield first(mapping(event), *_ATTRIBUTES, "fields")


def read_span(raw: dict[str, Any]) -> Span:
    ids = {**mapping(first(raw, "context", "spanContext", "_spanContext")), **raw}
    attributes = attributes_of(raw)
    events = [_event(mapping(event)) for event in as_list(first(raw, *_EVENTS))]
    return Span(
        word(first(raw, "name", "operationName", "span_name")) or "",
        _identifier(first(ids, *_TRACE_IDS), 32),
        _identifier(first(ids, *_SPAN_IDS, "id"), 16),
        _identifier(_parent(raw), 16),
        *_times(raw),
        attributes,
        events,
        *_status(raw, attributes, events),
    )


def attributes_of(raw: dict[str, Any]) -> dict[str, Any]:
    """By dotted name, whether they were a list of typed pairs, an object, nested objects or a table's columns."""
    given = decoded(first(raw, *_ATTRIBUTES, "fields"))
    if given is not None and not isinstance(given, (list, dict)):
        raise TypeError("attributes must be a list or an object")
    attributes = _pairs(given) if isinstance(given, list) else dict(_flattened(given or {}, ""))
    columns = {key.removeprefix(_COLUMN): value for key, value in raw.items() if key.startswith(_COLUMN)}
    attributes.update(_flattened(columns, ""))
    if kind := word(raw.get("span_kind")):
        attributes.setdefault("span_kind", kind)
    return attributes


def _flattened(attributes: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in attributes.items():
        if value is not None:
            yield prefix + key, value
        # No convention has names of more parts, and below that lie a tool's own values.
        if isinstance(value, dict) and (prefix + key).count(".") < 3:
            yield from _flattened(value, f"{prefix}{key}.")


def _pairs(pairs: list[Any]) -> dict[str, Any]:
    return {str(pair["key"]): any_value(pair.get("value")) for pair in pairs if not isinstance(pair, str)}


def any_value(value: Any) -> Any:
    """The value of an OTLP `AnyValue`."""
    if not isinstance(value, dict):
        return value
    kind, inner = next(((kind, inner) for kind, inner in value.items() if inner is not None), ("", None))
    if kind.startswith("array"):
        return [any_value(item) for item in as_list(mapping(inner).get("values"))]
    if kind.startswith("kvlist"):
        return _pairs(as_list(mapping(inner).get("values")))
    return to_number(inner) if kind.startswith("int") else inner


def _event(event: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    attributes = attributes_of(event)
    return str(first(event, "name", "event_name") or attributes.get("event")), attributes


def _identifier(value: Any, digits: int) -> str | None:
    """As hexadecimal digits, so that one id is the same from every exporter."""
    text = f"{value:0{digits}x}" if type(value) is int else word(value) or ""
    text = text.removeprefix("0x")
    return text if text.strip("0") else None


def _parent(raw: dict[str, Any]) -> Any:
    parent = first(raw, "parentSpanId", "parent_span_id", "parentSpanID", "parent_id", "parentId", "parent")
    parent = parent or raw.get("parentSpanContext") or next(iter(as_list(raw.get("references"))), None)
    return first(parent, *_SPAN_IDS) if isinstance(parent, dict) else parent


def _times(raw: dict[str, Any]) -> tuple[float | None, float | None]:
    if (start := first(raw, "startTimeUnixNano", "start_time_unix_nano")) is not None:
        return _scaled(start, 10**9), _scaled(first(raw, "endTimeUnixNano", "end_time_unix_nano"), 10**9)
    start, end = first(raw, "start_time", "startTime", "timestamp"), first(raw, "end_time", "endTime")
    began, lasted = to_number(start), to_number(raw.get("duration"))
    if end is None and began is not None and lasted is not None:
        # Jaeger and Zipkin count microseconds.
        return _scaled(began, 10**6), _scaled(began + lasted, 10**6)
    return _seconds(start), _seconds(end)


def _scaled(count: Any, per_second: int) -> float | None:
    number = to_number(count)
    return number / per_second if number else None


def _seconds(value: Any) -> float | None:
    if isinstance(value, list):
        seconds, nanoseconds = value  # The JavaScript SDK's `HrTime`.
        return float(seconds + nanoseconds / 10**9)
    return to_seconds(moment(value))


def _status(
    raw: dict[str, Any], attributes: dict[str, Any], events: list[tuple[str, dict[str, Any]]]
) -> tuple[bool | None, str | None]:
    status = raw["status"] if isinstance(raw.get("status"), dict) else raw
    code = str(first(status, "code", "status_code", "statusCode", "status") or attributes.get("otel.status_code"))
    code = code.upper().rpartition("_")[2].rpartition(".")[2]
    raised = next((fields for name, fields in events if name == "exception"), None)
    flagged = attributes.get("error") not in (None, False, "false") or bool(attributes.get("error.type"))
    if code in ("2", "ERROR") or flagged or (raised is not None and code not in ("1", "OK")):
        said = first(status, "message", "description", "status_message") or attributes.get("otel.status_description")
        return True, word(said or (raised or {}).get("exception.message"))
    return (False if code in ("1", "OK") else None), None
