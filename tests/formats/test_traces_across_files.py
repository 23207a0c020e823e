"""An exporter may rotate its file, send a span twice, or hold the spans of a tracer that no reader knows."""

import gzip
import json

import pytest

from gatekeeper import Policy, check, read_capture, replay
from gatekeeper_formats._spans import raw_spans
from tests.helpers import policy, shared, write_lines

TRACES = ["langchain-langsmith.otlp", "langgraph-langsmith-paused", "pydantic-ai-paused.otlp", "vercel-ai.otlp"]


def verdicts(path):
    report = check(read_capture(path), Policy.load(shared("cases/traces/policy.toml")))
    return [(row.tool, row.verdict.action) for row in report.verdicts], report.unreadable


@pytest.mark.parametrize("name", TRACES)
@pytest.mark.parametrize("how", ["rotated", "copied"])
def test_files_that_share_a_trace_are_one(tmp_path, name, how):
    whole = shared(f"cases/traces/{name}.jsonl.gz")
    lines = gzip.decompress(whole.read_bytes()).splitlines(keepends=True)
    half = len(lines) // 2
    for number, part in enumerate((lines[:half], lines[half:]) if how == "rotated" else (lines, lines)):
        (tmp_path / f"{number}.jsonl").write_bytes(b"".join(part))
    assert verdicts(tmp_path) == verdicts(whole)
    in_workers = replay(read_capture(tmp_path), candidate=policy({"type": "budget", "max_calls": 1}), jobs=2)
    assert in_workers.summary.calls == len(verdicts(whole)[0])


@pytest.mark.parametrize("name", ["pydantic-ai-paused", "langgraph-openinference-paused"])
def test_a_run_that_goes_on_in_another_file_counts_its_call_once(tmp_path, name):
    whole, by_trace = shared(f"cases/traces/{name}.otlp.jsonl.gz"), {}
    for raw in raw_spans(list(map(json.loads, gzip.decompress(whole.read_bytes()).splitlines()))):
        by_trace.setdefault(raw["traceId"], []).append(raw)
    for number, spans in enumerate(by_trace.values()):
        write_lines(tmp_path / f"{number}.jsonl", *spans)
    assert len(by_trace) > 1
    assert verdicts(tmp_path) == verdicts(whole)


def span(number, name, attributes):
    return {"traceId": "ab" * 16, "spanId": f"{number:016x}", "name": name, "attributes": attributes}


@pytest.mark.parametrize(("amounts", "losses"), [([1], 0), ([900], 1), ([1, 1, 1], 2)])
@pytest.mark.parametrize(
    ("marks", "holder"),
    [
        ({"vendor.observation.type": "tool"}, "vendor.observation.input"),
        ({"vendor.spanType": '"TOOL"'}, "vendor.spanInputs"),
        ({"vendor.span_attributes": '{"type": "tool"}'}, "vendor.input_json"),
        ({"vendor.function_tool.name": "pay"}, "vendor.function_tool.arguments"),
        ({"tool_name": "pay"}, "tool_input"),
    ],
)
def test_a_tool_span_of_another_tracer_is_a_repeat_or_a_loss(tmp_path, marks, holder, amounts, losses):
    known = span(1, "execute_tool pay", {"gen_ai.tool.name": "pay", "gen_ai.tool.call.arguments": '{"amount": 1}'})
    foreign = [span(2 + at, "pay", marks | {holder: json.dumps({"amount": each})}) for at, each in enumerate(amounts)]
    report = check(read_capture(write_lines(tmp_path / "spans.jsonl", known, *foreign)), policy())
    assert (report.summary.calls, len(report.unreadable)) == (1, losses)
