"""Public captures from many recorders, against an independent count of their calls."""

import json
from itertools import chain

import pytest

from gatekeeper import ToolCall, check, convert, read_capture
from gatekeeper._model.events import Unreadable
from tests.helpers import policy, shared

CORPUS = shared("corpus")
EXPECTED = {entry["path"]: entry for entry in map(json.loads, (CORPUS / "expected.jsonl").read_text().splitlines())}
GATES = [
    {"type": "argument_pattern", "pattern": "(?i)select |python3? -c"},
    {"type": "taint", "tools": ["*write*", "*book*"], "sources": ["*get*", "*read*", "*search*"], "min_length": 12},
    {"type": "sequence", "tools": ["*cancel*", "*send*", "*final*"], "requires": ["*get*", "*search*"]},
    {"type": "repeat", "max": 1, "action": "ask"},
    {"type": "budget", "max_calls": 4, "count": "succeeded"},
]


def verdicts(events):
    rows = check(events, policy(*GATES)).verdicts
    return [(row.ref, row.verdict.action, row.verdict.gate, row.verdict.reason) for row in rows]


@pytest.mark.parametrize("path", EXPECTED)
def test_a_file_gives_its_calls_and_so_does_its_conversion(path, tmp_path):
    events = list(read_capture(CORPUS / path))
    assert [event for event in events if isinstance(event, Unreadable)] == []
    sessions = {}
    for event in events:
        if isinstance(event, ToolCall):
            sessions.setdefault(event.session, []).append(event.tool)
    expected = EXPECTED[path]["tools"]
    assert [event.tool for event in events if isinstance(event, ToolCall)] == list(chain(*expected))
    # The count has one list for a whole transcript, even where that records several session ids.
    if len(expected) > 1:
        assert list(sessions.values()) == [tools for tools in expected if tools]

    (tmp_path / "converted").write_text("".join(convert(events)))
    converted = list(read_capture(tmp_path / "converted"))
    assert converted == events
    original = verdicts(events)
    assert len(original) == EXPECTED[path]["calls"]
    assert verdicts(converted) == original
