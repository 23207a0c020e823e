"""Verdicts in OpenTelemetry. Its API is never imported here: an application that wants it has loaded it."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from gatekeeper._model.version import VERSION

EVENT = "gatekeeper.verdict"
COUNTER = "gatekeeper.verdicts"
INCOMING: ContextVar[object] = ContextVar("gatekeeper traceparent", default=None)
"""The W3C `traceparent` of the request that the service or the proxy is handling."""

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-.*)?")


@contextmanager
def within_trace(traceparent: object) -> Iterator[None]:
    token = INCOMING.set(traceparent)
    try:
        yield
    finally:
        INCOMING.reset(token)


def is_loaded() -> bool:
    return "opentelemetry.trace" in sys.modules or "opentelemetry.metrics" in sys.modules


def current_trace_id() -> str | None:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is not None and (context := trace.get_current_span().get_span_context()).is_valid:
        return f"{context.trace_id:032x}"
    return None if (parent := _incoming()) is None else parent[1]


def add_event(attributes: Mapping[str, Any]) -> None:
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return
    span = trace.get_current_span()
    if span.get_span_context().is_valid or (parent := _incoming()) is None:
        span.add_event(EVENT, attributes)
        return
    # The agent's span is in another process, so the event needs one of its own below that.
    trace_id, span_id, flags = (int(each, 16) for each in parent.groups())
    remote = trace.NonRecordingSpan(trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags)))
    with trace.get_tracer("gatekeeper", VERSION).start_span("gatekeeper", trace.set_span_in_context(remote)) as span:
        span.add_event(EVENT, attributes)


def count(attributes: Mapping[str, Any]) -> None:
    if (metrics := sys.modules.get("opentelemetry.metrics")) is not None:
        _counter(metrics).add(1, attributes)


def flush() -> None:
    """For a worker, which ends without the exit handlers by which the SDK exports what is left."""
    for name, getter in (("trace", "get_tracer_provider"), ("metrics", "get_meter_provider")):
        with suppress(Exception):
            getattr(sys.modules[f"opentelemetry.{name}"], getter)().force_flush()


@cache
def _counter(metrics: Any) -> Any:
    """It follows a provider that is set later."""
    return metrics.get_meter("gatekeeper", VERSION).create_counter(COUNTER, "{verdict}", "Verdicts given")


def _incoming() -> re.Match[str] | None:
    sent = INCOMING.get()
    return _TRACEPARENT.fullmatch(sent) if isinstance(sent, str) else None
