from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Reader, RecordError, Unsupported, to_number, to_seconds
from gatekeeper_formats._recorded import Item, as_count, first, masked_paths
from gatekeeper_formats._steps import finish_reason, identifier, mapping, moment, word
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._timeline import step_events
from gatekeeper_formats._tool_values import read_arguments
from gatekeeper_formats._unread import holds_call

_EVENTS = ("run_started", "run_completed", "step_started", "step_completed", "outcome_observed")
_OTHER_KINDS = (
    "run", "chain", "retriever", "decision", "result", "error", "logic", "log", "state", "custom", "outcome",
)  # fmt: skip
_FAILED = {"error": True, "ok": False, "success": False}


class AgentInspect(Reader):
    """AgentInspect's JSON Lines, in schema 0.1 or later."""

    format = "agent-inspect"
    calls_per_record = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._steps: list[TimedStep] = []
        self._open: dict[tuple[str, str | None], TimedStep] = {}
        self._step_of_event: dict[tuple[str, str | None], str | None] = {}

    @classmethod
    def recognises(cls, record: Any) -> bool:
        # A log shipper may have put each event under a key. Such a file is then reported, and not skipped.
        return any(_is_event(mapping(each)) for each in (record, *record.values()))

    def read(self, record: Any) -> Iterator[Item]:
        event = mapping(record)
        if "event" not in event and "kind" not in event:
            raise RecordError("a record has neither 'event' nor 'kind'")
        if "kind" not in event and event["event"] not in _EVENTS:
            if holds_call(event) or str(event.get("type")).lower() == "tool":
                raise RecordError("an event of an unknown kind holds a call")
            yield Unsupported("an event of an unknown kind")
            return
        details = mapping(event.get("attributes"))
        details = {**mapping(details.get("metadata")), **details, **mapping(event.get("metadata"))}
        run = identifier(event.get("runId")) or self.name
        step_id = identifier(event.get("stepId") or details.get("stepId") or event.get("eventId"))
        kind = str(first(event, "kind", "type") or "run").lower()
        starts = str(event.get("event")).endswith("_started") or event.get("status") == "running"
        step = self._open.pop((run, step_id), None)
        if step is None or (starts and "kind" not in event):
            if event.get("event") == "step_completed":
                raise RecordError("a step has an end but no start")
            if kind not in ("tool", "llm", "agent", *_OTHER_KINDS):
                raise RecordError("a step of an unknown kind may be a call")
            step = _begin(event, details, kind, run, step_id)
            self._steps.append(step)
        self._step_of_event[run, identifier(event.get("eventId")) or step_id] = step_id
        _describe(step, event, details)
        if starts:
            self._open[run, step_id] = step
        else:
            _end(step, event, kind)

    def finish(self) -> Iterator[Item]:
        for step in self._steps:
            step.parent = step.parent and self._step_of_event.get((step.trace, step.parent), step.parent)
        return step_events(self._steps)


def _is_event(record: dict[str, Any]) -> bool:
    known = "event" in record or ("eventId" in record and "kind" in record)
    return known and "schemaVersion" in record and "runId" in record


def _begin(event: dict[str, Any], details: dict[str, Any], kind: str, run: str, step_id: str | None) -> TimedStep:
    step = TimedStep("other", run, step_id, identifier(event.get("parentId")))
    step.start = to_seconds(moment(first(event, "startedAt", "startTime", "timestamp")))
    name = word(event.get("name")) or ""
    if kind == "tool":
        step.kind, step.tool = "tool", word(details.get("toolName")) or name.removeprefix("tool:")
        if not step.tool:
            raise RecordError("a tool step has no name")
    elif kind == "llm":
        step.kind = "model"
    elif kind == "agent":
        step.kind, step.agent = "agent", name.removeprefix("agent:") or None
    elif kind == "run" and name:
        step.labels = {"run": name}
    return step


def _describe(step: TimedStep, event: dict[str, Any], details: dict[str, Any]) -> None:
    """Previews and summaries are left alone: they may be cut short or redacted with no sign of it."""
    step.session = step.session or identifier(details.get("sessionId"))
    if step.kind == "tool":
        step.call_id = step.call_id or identifier(details.get("toolCallId"))
        if step.arguments is None:
            read_arguments(step, first(details, "arguments", "toolArguments", "args", "input"))
            step.masked = masked_paths(step.arguments, _is_hidden)
        if (result := first(details, "result", "output")) is not None:
            step.result, step.result_masked = result, bool(masked_paths({"result": result}, _is_hidden))
    elif usage := mapping(event.get("tokenUsage") or details.get("tokens")):
        step.input_tokens, step.output_tokens = as_count(usage.get("input")), as_count(usage.get("output"))
    step.finish_reason = finish_reason(details.get("finishReason")) or step.finish_reason
    step.streamed = step.streamed or first(details, "stream", "streaming") is True


def _end(step: TimedStep, event: dict[str, Any], kind: str) -> None:
    step.error = _FAILED.get(str(event.get("status")))
    if step.error is None:
        return  # It may have failed, or never have run.
    step.end = to_seconds(moment(first(event, "endedAt", "endTime")))
    if step.end is None and step.start is not None:
        step.end = step.start + (to_number(event.get("durationMs")) or 0) / 1000
    if step.error and step.result is NOT_RECORDED:
        step.result = mapping(event.get("error")).get("message") or NOT_RECORDED
    if kind == "run" and step.labels is not None:
        step.labels["outcome"] = "error" if step.error else "success"


def _is_hidden(text: str) -> bool:
    """AgentInspect redacts some keys, and shortens long text and lists."""
    return "[REDACTED]" in text or text.startswith(("[HASH:", "…(+", "[MaxDepth]", "[Circular]")) or text.endswith("…")
