"""The reader that both span formats are. One export often mixes their conventions, so each reads both."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gatekeeper.plugin import Accounted, Lineage, Reader, RecordError, Unsupported
from gatekeeper_formats._conventions import step_of
from gatekeeper_formats._mentions import mention_of, mentions_in
from gatekeeper_formats._recorded import Item, fragment_of
from gatekeeper_formats._span_logs import exchanges, is_content, log_records, read_log
from gatekeeper_formats._spans import (
    Span,
    attributes_of,
    contents_of,
    has_attributes,
    is_span,
    raw_spans,
    read_span,
    surroundings_of,
)
from gatekeeper_formats._steps import mapping
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._timeline import step_events
from gatekeeper_formats._unread import holds_call, quotes_call

_MISSHAPEN = (TypeError, ValueError, LookupError, AttributeError, OverflowError)
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resource_logs", "resource_metrics", "scopeMetrics"}
_MENTIONS_A_CALL = r'"(?:tool_calls?|tool_use|toolUse)\\*"'


class SpanReader(Reader):
    """Spans are exported as they end, in any order, so their events wait for the end of the file."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._steps: dict[object, TimedStep] = {}
        self._logs: dict[tuple[str | None, str | None], list[Span]] = {}
        self._calls_in_logs = False

    @staticmethod
    def attribute_names(record: Any) -> Iterator[str]:
        for raw in map(mapping, raw_spans(record)):
            with suppress(TypeError, KeyError, AttributeError):
                yield from attributes_of(raw) if is_span(raw) else ()

    @classmethod
    def lineage(cls, name: str, records: Iterator[Any]) -> Lineage | None:
        spans = (mapping(raw) for record in records for raw in raw_spans(record))
        return fragment_of(tie for raw in spans for tie in _ties(raw))

    def read(self, record: Any) -> Iterator[Item]:
        for raw in map(mapping, raw_spans(record)):
            try:
                yield from self._item(raw)
            except RecordError as failure:
                yield failure
            except _MISSHAPEN as failure:
                yield RecordError(f"not shaped like a span ({type(failure).__name__})")

    def finish(self) -> Iterator[Item]:
        steps = list(self._steps.values())
        by_id = {(step.trace, step.id): step for step in steps if step.id}
        for logs in self._logs.values():
            for span in exchanges(logs):
                try:
                    steps += self._logged(span, by_id.get((span.trace or self.name, span.id or "")))
                except (RecordError, *_MISSHAPEN):
                    yield RecordError("log records are not shaped like a model's messages")
        if self._calls_in_logs and not any(step.kind == "tool" or step.proposals for step in steps):
            yield RecordError("the file's calls are only in log records that are not read")
        yield from step_events(steps)

    def _item(self, raw: dict[str, Any]) -> Iterator[Item]:
        if not _OTHER_SIGNALS.isdisjoint(raw):
            records = log_records(raw)
            read = [record for record in records if self._add_log(record)]
            if not read or len(read) < len(records):
                yield Unsupported("OpenTelemetry logs or metrics")
            yield from map(Accounted, records)
        elif _is_log(raw):
            self._note_unread(raw)
            yield Unsupported("a span whose content is in a log record")
        elif not is_span(raw) and not has_attributes(raw):
            yield RecordError("not a span")
        else:
            span = read_span(raw)
            step = step_of(span, span.trace or self.name)
            # An exporter that retries sends a span twice.
            self._steps[(span.trace, span.id, span.name, span.start) if span.id else step] = step
            # The step holds whatever calls they show, and answers for them at the end.
            yield from map(Accounted, contents_of(raw))
            if step.kind != "tool" and (holds_call(rest := surroundings_of(raw)) or quotes_call(rest)):
                yield RecordError("a span holds a call outside its attributes")

    def _add_log(self, record: dict[str, Any]) -> bool:
        """False if it is none of a model's messages."""
        log = read_log(record)
        if is_content(log):
            self._logs.setdefault((log.trace, log.id), []).append(log)
            return True
        self._note_unread(record)
        if mentions := mentions_in(log.events[0][1]):
            step = TimedStep("other", log.trace or self.name, None, log.id, log.start, mentions=mentions)
            self._steps[step] = step
        return False

    def _note_unread(self, record: dict[str, Any]) -> None:
        self._calls_in_logs |= re.search(_MENTIONS_A_CALL, json.dumps(record, default=str)) is not None

    def _logged(self, span: Span, writer: TimedStep | None) -> list[TimedStep]:
        """Completes the model step that wrote these messages, or else gives a step for them."""
        step = step_of(span._replace(id=None, parent=span.id), span.trace or self.name)
        if writer is None or writer.kind != "model":
            return [step]
        writer.complete_from(step)
        writer.history += step.history
        writer.mentions += (*step.mentions, *(mention_of(*proposal) for proposal in step.proposals))
        return []


def _ties(raw: dict[str, Any]) -> Iterator[str | None]:
    """A run that paused goes on in another trace, which shares its session or the id of a call."""
    with suppress(RecordError, *_MISSHAPEN):
        span = read_span(raw)
        yield span.trace
        step = step_of(span, "")
        yield from (step.session, step.call_id, *(proposal.id for proposal in step.proposals), *step.answers)


def _is_log(raw: dict[str, Any]) -> bool:
    """AWS's distribution moves a span's content into a log record, which no longer says what kind of span it was."""
    return "body" in raw or ("event.name" in mapping(raw.get("attributes")) and bool(raw.get("span_events")))
