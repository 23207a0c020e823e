"""Whatever is done to a capture, reading it ends, and a call that goes missing leaves a report."""

import gzip
import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import CaptureError, ToolCall, convert, read_capture
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import Unsupported
from tests.capture.calls_in_each_format import RECORD_OF_A_CALL, TOOLS

every_format = pytest.mark.parametrize("format", RECORD_OF_A_CALL)
few = settings(max_examples=25)


def records(format):
    return [RECORD_OF_A_CALL[format](name) for name in TOOLS]


def read(path, content, format=None):
    """The events, the tools called, and whether a loss was reported."""
    path.write_bytes(content)
    try:
        events = list(read_capture(path, format=format))
    except CaptureError:
        return [], [], True
    tools = [event.tool for event in events if isinstance(event, ToolCall)]
    return events, tools, any(isinstance(event, (Unreadable, Unsupported)) for event in events)


@every_format
@few
@given(data=st.data(), indent=st.sampled_from([None, 1]), packed=st.booleans())
def test_a_cut_file_gives_its_first_calls_and_says_so(tmp_path, format, data, indent, packed):
    content = json.dumps(records(format), indent=indent).encode()
    content = gzip.compress(content, mtime=0) if packed else content
    assert read(tmp_path / "c", content)[1:] == (TOOLS, False)
    _, tools, reported = read(tmp_path / "c", content[: data.draw(st.integers(1, len(content) - 1))])
    assert tools == TOOLS[: len(tools)]
    assert reported


@every_format
@few
@given(data=st.data(), victim=st.integers(0, 2), junk=st.sampled_from([b"\0", b"\xff", b'"', b"\n", None]))
def test_a_corrupted_line_is_reported_and_costs_no_other(tmp_path, format, data, victim, junk):
    lines = [json.dumps(record).encode() for record in records(format)]
    at = data.draw(st.integers(1, len(lines[victim]) - 1))
    lines[victim] = lines[victim][:at] + (junk + lines[victim][at:] if junk else b"")
    _, tools, reported = read(tmp_path / "c", b"\n".join(lines))
    assert set(tools) >= set(TOOLS) - {TOOLS[victim]}
    assert tools == TOOLS or reported


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@every_format
def test_a_value_of_the_wrong_type_costs_no_other_call_and_still_converts(tmp_path, format):
    before, victim, after = records(format)
    for position in range(len(list(places(victim)))):
        for wrong in (None, 1.5, True, "x", [[]], {"x": {}}):
            changed = deepcopy(victim)
            holder, key = list(places(changed))[position]
            holder[key] = wrong
            events, tools, _ = read(
                tmp_path / "c", "\n".join(map(json.dumps, (before, changed, after))).encode(), format
            )
            assert {"find", "mail"} <= set(tools), changed
            assert read(tmp_path / "n", "".join(convert(events)).encode(), "native")[0] == events, changed
