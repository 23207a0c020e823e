"""OTLP log records. The GenAI conventions put a span's messages in them, to keep content out of traces."""

from collections.abc import Iterator
from typing import Any

from gatekeeper_formats._recorded import as_list, decoded, first
from gatekeeper_formats._spans import Span, any_value, read_span
from gatekeeper_formats._steps import mapping, word

_LEVELS = (("resourceLogs", "resource_logs"), ("scopeLogs", "scope_logs"), ("logRecords", "log_records"))
_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")


def log_records(envelope: dict[str, Any]) -> list[dict[str, Any]]:
    found = [envelope]
    for keys in _LEVELS:
        found = [mapping(inner) for each in found for inner in as_list(first(each, *keys))]
    return found


def read_log(raw: dict[str, Any]) -> Span:
    """As a span of no length, with the id of the span that wrote it and one event."""
    span = read_span({**raw, "startTimeUnixNano": first(raw, *_TIMES)})
    body = decoded(any_value(raw.get("body")))
    name = word(first(raw, "eventName", "event_name")) or word(span.attributes.get("event.name")) or ""
    fields = span.attributes | (body if isinstance(body, dict) else {"body": body})
    return span._replace(attributes={}, events=[(name, fields)])


def is_content(log: Span) -> bool:
    name = log.events[0][0]
    return name.startswith("gen_ai.") and name.endswith((".message", ".choice", ".details"))


def exchanges(logs: list[Span]) -> Iterator[Span]:
    """One span's records, joined into a model span for each request and its reply."""
    events: list[tuple[str, dict[str, Any]]] = []
    for at, log in enumerate(logs):
        events += log.events
        name, fields = log.events[0]
        following = logs[at + 1].events[0] if at + 1 < len(logs) else None
        replied = name == "gen_ai.choice" or "gen_ai.output.messages" in fields
        if following is None or (replied and not (following[0] == "gen_ai.choice" and following[1].get("index"))):
            yield log._replace(attributes={"gen_ai.operation.name": "chat"}, events=events)
            events = []
