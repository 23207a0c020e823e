from gatekeeper import ToolCall
from gatekeeper.plugin import SessionEnd, SessionInfo
from tests.formats.traces import only, read, story


def step(names, *results, **fields):
    calls = [{"tool_call_id": name, "function_name": name, "arguments": {"for": name}} for name in names]
    return {"source": "agent", "tool_calls": calls, "observation": {"results": list(results)}, **fields}


def trajectory(*steps, **fields):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "lead"}, "steps": list(steps), **fields}


def test_results_are_paired_and_copies_left_out(tmp_path):
    record = trajectory(
        step(["old"], is_copied_context=True),
        {"source": "user", "message": [{"type": "text", "text": "go"}]},
        step("ab", {"source_call_id": "b", "content": "B", "extra": {"is_error": True}}, {"content": "whose?"}),
        step("c", {"content": "C"}),
        session_id="s1",
        final_metrics={"total_prompt_tokens": 5},
    )
    events = read(tmp_path, "atif", record)
    assert story(events) == [
        "human: go", ("a", {"for": "a"}), ("b", {"for": "b"}), ("b", "failed", "B"),
        "unsupported: an observation that names no call", ("c", {"for": "c"}), ("c", "ended", "C"),
    ]  # fmt: skip
    assert only(SessionInfo, events) == [SessionInfo(session="s1", usage={"input": 5})]
    assert not only(SessionEnd, events)


def test_an_embedded_sub_agent_runs_inside_its_call(tmp_path):
    child = trajectory({"source": "user", "message": "look"}, step("g"), trajectory_id="k", agent={"name": "helper"})
    delegation = step("d", {"source_call_id": "d", "content": "D", "subagent_trajectory_ref": [{"trajectory_id": "k"}]})
    events = read(tmp_path, "atif", trajectory(delegation, subagent_trajectories=[child]))
    assert story(events) == [("d", {"for": "d"}), "agent: look", ("g", {"for": "g"}), ("d", "ended", "D")]
    assert [(call.agent, call.parent) for call in only(ToolCall, events)] == [("lead", None), ("helper", "d")]
