"""The reader that both span formats are. One export often mixes their conventions, so each reads both."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gatekeeper.plugin import Accounted, Reader, RecordError, Unsupported
from gatekeeper_formats._conventions import step_of
from gatekeeper_formats._recorded import Item
from gatekeeper_formats._spans import attributes_of, contents_of, has_attributes, is_span, raw_spans, read_span
from gatekeeper_formats._steps import mapping
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._timeline import step_events

_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resource_logs", "resource_metrics", "scopeMetrics"}
_MENTIONS_A_CALL = r'"(?:tool_calls?|tool_use|toolUse)\\*"'


class SpanReader(Reader):
    """Spans are exported as they end, in any order, so their events wait for the end of the file."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._steps: dict[object, TimedStep] = {}
        self._calls_in_logs = False

    @staticmethod
    def attribute_names(record: Any) -> Iterator[str]:
        for raw in map(mapping, raw_spans(record)):
            with suppress(TypeError, KeyError, AttributeError):
                yield from attributes_of(raw) if is_span(raw) else ()

    def read(self, record: Any) -> Iterator[Item]:
        for raw in map(mapping, raw_spans(record)):
            if not _OTHER_SIGNALS.isdisjoint(raw) or _is_log(raw):
                self._calls_in_logs |= re.search(_MENTIONS_A_CALL, json.dumps(raw, default=str)) is not None
            if not _OTHER_SIGNALS.isdisjoint(raw):
                yield Unsupported("OpenTelemetry logs or metrics")
            elif _is_log(raw):
                yield Unsupported("a span whose content is in a log record")
            elif not is_span(raw) and not has_attributes(raw):
                yield RecordError("not a span")
            else:
                try:
                    self._add(raw)
                    # The step holds whatever calls they show, and answers for them at the end.
                    yield from map(Accounted, contents_of(raw))
                except RecordError as failure:
                    yield failure
                except (TypeError, ValueError, KeyError, AttributeError, OverflowError) as failure:
                    yield RecordError(f"not shaped like a span ({type(failure).__name__})")

    def finish(self) -> Iterator[Item]:
        steps = list(self._steps.values())
        if self._calls_in_logs and not any(step.kind == "tool" or step.proposals for step in steps):
            yield RecordError("the file's calls are only in log records, which are not read")
        yield from step_events(steps)

    def _add(self, raw: dict[str, Any]) -> None:
        span = read_span(raw)
        step = step_of(span, span.trace or self.name)
        # An exporter that retries sends a span twice.
        self._steps[(span.trace, span.id, span.name, span.start) if span.id else step] = step


def _is_log(raw: dict[str, Any]) -> bool:
    """AWS's distribution moves a span's content into a log record, which no longer says what kind of span it was."""
    return "body" in raw or ("event.name" in mapping(raw.get("attributes")) and bool(raw.get("span_events")))
