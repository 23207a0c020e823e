"""Recordings that a release wrote are read whole."""

import json

import pytest

from gatekeeper import read_capture
from tests.compat.stored import cut_to, read_lines
from tests.helpers import write_lines

KINDS = ["plain", "redacted"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_recording_replays_against_its_own_verdicts(released, cli, kind):
    ran = cli(
        "replay",
        f"live/{kind}.jsonl",
        "--baseline",
        "recorded",
        "--candidate",
        "inputs/stateful.toml",
        "--format",
        "json",
    )

    then, summary = json.loads((released / f"live/{kind}.summary.json").read_text()), ran.json["summary"]
    for count in ("diverged", "reattributed", "unreadable", "unsupported", "stray_results", "gate_errors"):
        assert summary[count] == 0, count
    # Only what redaction hid may be unknown.
    assert summary["unknown"] == (then["unknown"] if kind == "redacted" else 0)
    assert (summary["sessions"], summary["calls"]) == (then["sessions"], then["calls"])


def test_recorded_verdicts_are_the_baseline(released, cli):
    (released / "empty.toml").touch()

    ran = cli("replay", "live/plain.jsonl", "--baseline", "recorded", "--candidate", "empty.toml", "--format", "json")

    assert [(row["ref"], row["baseline"]["action"], row["baseline"]["gate"]) for row in ran.json["divergences"]] == [
        ("ticket#1", "mutate", "no-codes"),
        ("ticket#2", "ask", "large-refund"),
        ("ticket#3", "ask", "large-refund"),
        ("ticket#4", "ask", "large-refund"),
        ("ticket#5", "block", "refunds"),
        ("ticket#6", "mutate", "coupon-cap"),
        ("ticket#10", "block", "no-deletion"),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_recording_converts_without_loss(released, cli, kind):
    _, *records = read_lines(released / f"live/{kind}.jsonl")
    assert {record["type"] for record in records} >= {"message", "call", "approval", "result", "gap", "end"}

    _, *converted = map(json.loads, cli("convert", f"live/{kind}.jsonl").out.splitlines())

    assert cut_to(records, converted) == records


def test_a_capture_may_use_a_later_field_for_something_else(tmp_path):
    own = {"caller": "planner", "sequence": "a-1", "by": 7, "trace_id": {"high": 1}}
    records = [{"tool": "pay", "arguments": {}}, {"type": "approval", "approved": True}, {"type": "session"}]
    plain, marked = (write_lines(tmp_path / "r", *(each | more for each in records)).read_text() for more in ({}, own))
    events = [list(read_capture(write_lines(tmp_path / "r", text.strip()))) for text in (plain, marked)]
    assert events[0] == events[1] and len(events[0]) == 3
