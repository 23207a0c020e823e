"""Move a call to a record kind, a role or a key that no reader knows: `check` never passes with fewer calls."""

import gzip
import json
from copy import deepcopy
from functools import cache, reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Policy, ToolCall, check, list_formats, read_capture
from tests.capture.calls_in_each_format import FULLER_RECORD_OF_A_CALL, TOOLS
from tests.helpers import SHARED, shared, write_lines

UNHEARD_OF = "unheard_of"
KINDS = ("type", "role", "kind", "Kind", "run_type", "source", "method", "event", "record", "requestor", "subtype")
SPAN_KINDS = ("openinference.span.kind", "gen_ai.operation.name")
LARGEST_REAL_FILE = 150_000


def places_of(value, texts, path=()):
    """The path to each of these texts. It knows nothing of how the engine tells a call."""
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places_of(item, texts, (*path, key))
    elif value in texts:
        yield path


def moves(records, place):
    """Each way to move what holds the text at `place`, as a path and a change to the value there."""
    for depth in range(1, len(place)):
        path, key = place[:depth], place[depth]
        holder = reduce(getitem, path, records)
        if isinstance(holder, list):
            for at, pair in enumerate(holder):
                if isinstance(pair, dict) and pair.get("key") in SPAN_KINDS:
                    yield (*path, at), lambda pair: pair | {"value": {"stringValue": UNHEARD_OF}}
            continue
        yield path, lambda holder: {UNHEARD_OF: holder}
        yield path, lambda holder: {"type": UNHEARD_OF, "payload": holder}
        if isinstance(holder[key], (dict, list)):
            yield path, lambda holder, key=key: {UNHEARD_OF if name == key else name: holder[name] for name in holder}
        for kind in (kind for kind in (*KINDS, *SPAN_KINDS) if isinstance(holder.get(kind), str)):
            yield path, lambda holder, kind=kind: holder | {kind: UNHEARD_OF}


def moved(records, path, change):
    records = deepcopy(records)
    holder = reduce(getitem, path[:-1], records)
    holder[path[-1]] = change(holder[path[-1]])
    return records


def outcome(folder, records):
    """Whether it passes, and its calls. Beside a sound file, so that one which is skipped whole could pass too."""
    write_lines(folder / "sound.jsonl", {"tool": "other"})
    write_lines(folder / "capture.jsonl", *map(json.dumps, records))
    report = check(read_capture(folder), Policy())
    return report.passed, report.summary.calls - 1


def test_every_format_has_records_here():
    assert sorted(FULLER_RECORD_OF_A_CALL) == [each["name"] for each in list_formats()]


@pytest.mark.parametrize("tools", [TOOLS, TOOLS[1:2]], ids=["among others", "alone"])
@pytest.mark.parametrize("format", FULLER_RECORD_OF_A_CALL)
def test_every_move_of_a_call_is_noticed(tmp_path, format, tools):
    records = [FULLER_RECORD_OF_A_CALL[format](name) for name in tools]
    assert outcome(tmp_path, records) == (True, len(tools))
    assert check(read_capture(tmp_path), Policy()).envelope["inputs"][0]["format"] == format
    changed = [moved(records, *move) for place in places_of(records, ["pay"]) for move in moves(records, place)]
    assert len(changed) > 1
    unnoticed = [each for each in changed if (found := outcome(tmp_path, each))[0] and found[1] < len(tools)]
    assert [each[tools.index("pay")] for each in unnoticed] == []


def real_files():
    found = [*SHARED.glob("corpus/*/*.json*"), *SHARED.glob("cases/traces/*.gz")]
    return sorted(str(path.relative_to(SHARED)) for path in found if path.stat().st_size < LARGEST_REAL_FILE)


@cache
def real_records(name):
    text = (gzip.decompress if name.endswith(".gz") else bytes)(shared(name).read_bytes()).decode()
    try:
        records = [json.loads(text)]
    except ValueError:
        records = [json.loads(line) for line in text.splitlines() if line.strip()]
    tools = {event.tool for event in read_capture(shared(name)) if isinstance(event, ToolCall)}
    return records, list(places_of(records, list(tools)))


@pytest.mark.parametrize("name", real_files() or ["corpus"])
def test_a_move_in_a_real_capture_is_noticed(tmp_path, name):
    records, places = real_records(name)
    _, calls = outcome(tmp_path, records)
    possible = [move for place in places for move in moves(records, place)]
    if not possible:
        pytest.skip("it names no tool in a text of its own")

    @settings(max_examples=12)
    @given(st.sampled_from(possible))
    def noticed(move):
        passed, left = outcome(tmp_path, moved(records, *move))
        assert not passed or left >= calls

    noticed()
