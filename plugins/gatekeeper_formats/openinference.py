from typing import Any

from gatekeeper_formats._conventions import OPENINFERENCE_KIND
from gatekeeper_formats._span_reader import SpanReader


class OpenInference(SpanReader):
    """OpenInference spans, as Phoenix and Arize record them, in any envelope that `otel-genai` takes."""

    format = "openinference"
    priority = 1

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return any(name in (OPENINFERENCE_KIND, "span_kind") for name in cls.attribute_names(record))
