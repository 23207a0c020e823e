"""In exports/, ai 6.0 and pydantic-ai 2.84 wrote theirs. Langfuse 5.3 traced the other, and its API model saved it."""

import csv
import json
from pathlib import Path

import pytest

from gatekeeper import CaptureError, Message, ToolCall, ToolResult, read_capture

EXPORTS = Path(__file__).parent / "exports"
ORDER = ("get_order", {"order": "007"})
ENDING = ["assistant", ("close_account", {"user": "ann"}), "denied"]
STORIES = {
    "langfuse": [ORDER, "executed", ("get_order", None), "executed", ("refund", {"amount": 900}), "failed"],
    "pydantic-ai": [
        "user", ORDER, ("ping", None), "executed", "executed", ("refund", {"amount": 900}), "failed", *ENDING,
        "assistant",
    ],
    "vercel-ai": [
        "user", ORDER, "executed", ("lookup", {"q": "x"}), "executed", ("refund", {"amount": 900}), "failed",
        ("refund", '{"amount": '), "failed", *ENDING,
    ],
}  # fmt: skip


def story(file, name):
    told = {ToolCall: lambda it: (it.tool, it.arguments), ToolResult: lambda it: it.status, Message: lambda it: it.role}
    return [told.get(type(event), type)(event) for event in read_capture(file, map=f"@{name}")]


@pytest.mark.parametrize("name", STORIES)
def test_real_output_is_read_and_without_the_map_names_it(name, cli):
    assert story(EXPORTS / f"{name}.json", name) == STORIES[name]
    assert f"--map @{name}" in cli("stats", EXPORTS / f"{name}.json").err
    assert f"@{name}" in cli("formats").out


def test_the_calls_of_one_step_share_a_turn():
    events = read_capture(EXPORTS / "vercel-ai.json", map="@vercel-ai")
    turns = [event.turn for event in events if isinstance(event, ToolCall)]
    assert [turns.index(turn) for turn in turns] == [0, 0, 2, 2, 4]


@pytest.mark.parametrize("name", ["pydantic-ai", "vercel-ai"])
def test_a_history_that_is_saved_again_is_read_once(name, tmp_path):
    messages = json.loads((EXPORTS / f"{name}.json").read_text())
    (tmp_path / "log").write_text("".join(json.dumps({"id": "c", "messages": messages[:n]}) + "\n" for n in (2, 99)))
    assert story(tmp_path / "log", name) == STORIES[name]


def test_a_span_table_as_pandas_saves_it(tmp_path):
    def reply(tool):
        call = {"tool_call.id": "c1", "tool_call.function.name": tool, "tool_call.function.arguments": '{"n": 1}'}
        return repr([{"message.role": "assistant", "message.tool_calls": [call]}])

    def save(tool):
        heading = (
            "context.span_id name span_kind start_time end_time status_code context.span_id context.trace_id "
            "attributes.session.id attributes.input.value attributes.llm.output_messages"
        )
        start, end = "2026-01-01 10:00:01+00:00", "2026-01-01 10:00:02+00:00"
        with (tmp_path / "spans.csv").open("w", newline="") as file:
            rows = [
                ["b", "pay", "TOOL", end, end, "ERROR", "b", "t", "", "{'n': 1}", ""],
                ["a", "chat", "LLM", start, end, "OK", "a", "t", "s1", "Pay.", reply(tool)],
            ]
            csv.writer(file).writerows([heading.split(), *rows])
        return tmp_path / "spans.csv"

    assert story(save("pay"), "phoenix") == [("pay", {"n": 1}), "failed"]
    assert {event.session for event in read_capture(save("pay"), map="@phoenix")} == {"s1"}
    assert next(iter(read_capture(save("other"), map="@phoenix"))).line == 3
    with pytest.raises(CaptureError, match="--map @phoenix"):
        list(read_capture(save("pay")))


def test_a_file_of_the_name_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("@langfuse").write_text('tool = "do"')
    Path("log").write_text("do\npay\n")
    assert story("log", "langfuse") == [("pay", None)]
    with pytest.raises(CaptureError, match="did you mean '@phoenix'"):
        story("log", "phenix")
