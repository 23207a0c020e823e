"""A decision as plain JSON, for another process to take up."""

from typing import Any

from gatekeeper._live.decision import Decision
from gatekeeper._model.events import ToolCall, copy_of
from gatekeeper._model.native import native_events, native_record
from gatekeeper._model.values import copy_containers
from gatekeeper._replay.recorded_verdicts import RecordedVerdict


class UnstoredCall(ToolCall):
    """A call that no stateful gate concerns, and of which the store has heard nothing."""

    __slots__ = ()


def snapshot_of(decision: Decision) -> dict[str, Any]:
    call = decision.call
    record = native_record(copy_of(call))
    snapshot = {"call": record, "verdict": decision.verdict.to_dict(show_values=True), "ask_id": decision.ask_id}
    copy: dict[str, Any] = copy_containers(snapshot | {"is_unstored": isinstance(call, UnstoredCall)})
    return copy


def decision_from(snapshot: dict[str, Any]) -> Decision:
    snapshot = copy_containers(snapshot)
    (call,) = native_events(snapshot["call"], "")
    assert isinstance(call, ToolCall)
    verdict = RecordedVerdict(snapshot["verdict"], call.arguments)
    decision = Decision(
        unstored(call) if snapshot["is_unstored"] else call, verdict, copy_containers(verdict.arguments)
    )
    decision.ask_id, decision.is_told = snapshot["ask_id"], True
    return decision


def unstored(call: ToolCall) -> UnstoredCall:
    return UnstoredCall(*(getattr(call, name) for name in ToolCall.__match_args__))
