from typing import Any

from gatekeeper_formats._conventions import OPENINFERENCE_KIND
from gatekeeper_formats._span_reader import SpanReader
from gatekeeper_formats._spans import has_attributes, is_otlp, is_span, raw_spans
from gatekeeper_formats._steps import mapping


class OtelGenAI(SpanReader):
    """OpenTelemetry spans in the GenAI conventions: OTLP JSON, Tempo, Jaeger, Zipkin or a flat list."""

    format = "otel-genai"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        # Any span will do: a service's export may hold thousands before the first about a model.
        spans = map(mapping, raw_spans(record))
        return (
            is_otlp(mapping(record))
            or any(is_span(span) and has_attributes(span) for span in spans)
            or _wraps_a_call(record)
        )


def _wraps_a_call(record: Any) -> bool:
    """Tool spans under an unknown key may have no attribute that names a tool. Their file must not be skipped."""
    inner = [value for value in mapping(record).values() if isinstance(value, (dict, list))]
    spans = (span for span in map(mapping, raw_spans(inner)) if is_span(span))
    return any(mapping(span.get("attributes")).get(OPENINFERENCE_KIND) == "TOOL" for span in spans)
