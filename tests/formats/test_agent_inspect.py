from gatekeeper import ToolCall
from gatekeeper.plugin import SessionInfo
from tests.formats.traces import EPOCH, inspected, only, read, story


def test_schema_0_1(tmp_path):
    previewed = {"toolName": "find", "inputPreview": "{}"}
    sent = {"n": 1, "token": "[REDACTED]"}
    events = read(
        tmp_path, "agent-inspect",
        inspected("run_started", name="demo"),
        inspected("step_started", "a", 1, type="tool", name="tool:pay", metadata={"arguments": sent}),
        inspected("step_started", "b", 2, type="tool", name="Wrapper", metadata=previewed),
        inspected("step_completed", "a", 3, status="error", endTime=EPOCH * 1000 + 3, error={"message": "declined"}),
        inspected("step_completed", "b", 4, status="success", endTime=EPOCH * 1000 + 4),
        inspected("step_started", "c", 5, type="tool", name="stalls"),
        inspected("run_completed", at=6, status="error"),
    )  # fmt: skip
    assert story(events) == [
        ("pay", sent), ("find", None), ("pay", "failed", "declined"), ("find", "succeeded"), ("stalls", None)
    ]  # fmt: skip
    assert only(ToolCall, events)[0].masked == ("token",)
    assert only(SessionInfo, events) == [SessionInfo(session="r1", labels={"run": "demo", "outcome": "error"})]


def test_later_schemas_have_one_event_or_two_for_a_call(tmp_path):
    def event(id, name, status, **attributes):
        fields = {"eventId": id, "kind": "TOOL", "name": name, "status": status, "attributes": attributes}
        return {"schemaVersion": "1.0", "runId": "r", "timestamp": "2027-01-01T00:00:00Z", **fields}

    lines = event("1", "tool:a", "running", stepId="s"), event("2", "tool:a", "ok", stepId="s")
    events = read(tmp_path, "agent-inspect", *lines, event("3", "b", "error"), event("4", "c", "unknown"))
    assert story(events) == [("a", None), ("a", "succeeded"), ("b", None), ("b", "failed"), ("c", None)]
