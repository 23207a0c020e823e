"""The verdicts in a live recording, standing in for a policy."""

from collections.abc import Hashable
from typing import Any, Final, Literal

from gatekeeper._engine.judgement import Judgement
from gatekeeper._model.events import NOT_RECORDED, Approval, ToolCall, ToolResult
from gatekeeper._model.verdict import STRICTNESS, Provenance

RECORDED: Final = "recorded"


class RecordedVerdict(Judgement):
    """What was really enforced. Where that was not recorded, or cannot be read, it is unknown."""

    def __init__(self, record: dict[str, Any] | None, sent: Any, stage: Literal["call", "result"] = "call") -> None:
        self.trail, self.arguments, self.stage = [], sent, stage
        try:
            self._read(record or {})
            if record and "observed" in record:
                self.observed = self.with_observers = RecordedVerdict(record["observed"], sent, stage)
        except (KeyError, TypeError, ValueError, AttributeError):
            self.action, self.gate, self.reason = "unknown", None, "no verdict was recorded"
            self.changed, self.provenance = (), Provenance("recorded.not_recorded")

    def _read(self, record: dict[str, Any]) -> None:
        if record["action"] not in STRICTNESS:
            raise ValueError("not an enforced action")
        self.action, self.reason = record["action"], str(record.get("reason", ""))
        self.gate, self.error = _text(record.get("gate")), record.get("error") is True
        self.changed = tuple(map(str, record.get("changed", ())))
        if self.changed or self.action == "mutate":
            result = {"result": record["result"]} if "result" in record else None
            self.arguments = record.get("arguments") if self.stage == "call" else result
        self.provenance = _link(record.get("provenance") or {"rule": RECORDED})

    def could_decide(self) -> Hashable:
        return RECORDED


def recorded_verdict(event: ToolCall | ToolResult | Approval) -> RecordedVerdict | None:
    """None for an approval that edited nothing."""
    if isinstance(event, ToolCall):
        return RecordedVerdict(event.verdict, event.arguments)
    if isinstance(event, Approval):
        return None if event.verdict is None else RecordedVerdict(event.verdict, event.arguments)
    sent = None if event.result is NOT_RECORDED else {"result": event.result}
    # A recording has no verdict on a result that no gate looked at.
    return RecordedVerdict(event.verdict or {"action": "allow", "reason": "no gate objects"}, sent, "result")


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _link(record: dict[str, Any]) -> Provenance:
    threshold, actual = (
        each if isinstance(each, (int, float)) else None for each in map(record.get, ("threshold", "actual"))
    )
    return Provenance(
        str(record["rule"]),
        tuple(map(str, record.get("evidence", ()))),
        threshold,
        actual,
        _text(record.get("source")),
        tuple(map(_link, record.get("contributing", ()))),
        _text(record.get("gate")),
        _text(record.get("outcome")),
        _text(record.get("reason")),
        None if record.get("call") is None else int(record["call"]),
        _text(record.get("ref")),
        int(record.get("more_calls", 0)),
    )
