import gzip
import json

import pytest

from gatekeeper import ToolCall, read_capture
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import Gap

RECORDS = [{"tool": name, "arguments": {"n": [1]}} for name in "abc"]
LINES = [json.dumps(record).encode() for record in RECORDS]
DEEP = b'{"tool": "x", "arguments": {"n": %s}}'


def read(folder, content):
    (folder / "c").write_bytes(content)
    events = list(read_capture(folder / "c"))
    tools = "".join(event.tool for event in events if isinstance(event, ToolCall))
    lost = [(event.line, event.cause) for event in events if isinstance(event, Unreadable)]
    return tools, lost, [event.calls for event in events if isinstance(event, Gap)]


@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"tool": "x", "argu', "not valid JSON"),
        (b'{"tool": "x", "arguments": {', "cut off"),
        (b'{"tool": "x", "arguments": {"n": [', "cut off"),
        (b'{"tool": "x"}, "arguments": {"n": 1}}', "extra data"),
        (b"[INFO] started", "not valid JSON"),
        (b"{", "cut off"),
        (b'{"tool": "\xe9"}', "not UTF-8"),
        (b"\0\0\0\0\0\0\0\0", "not valid JSON"),
        (b'{"tool": 5}', "'tool' must be text"),
        (b"42", "not a JSON object"),
        pytest.param(DEEP % (b"[" * 201 + b"]" * 201), "200 levels", id="deep"),
        pytest.param(DEEP % (b"[" * 100_000), "200 levels", id="very deep"),
    ],
)
def test_a_damaged_line_costs_only_itself(tmp_path, line, cause, position):
    tools, lost, gaps = read(tmp_path, b"\n".join([*LINES[:position], line, *LINES[position:]]))
    assert (tools, [number for number, _ in lost], gaps) == ("abc", [position + 1], [1])
    assert cause in lost[0][1]


def test_a_cut_record_and_the_next_on_one_line_are_two_lost_calls(tmp_path):
    assert read(tmp_path, b"\n".join([LINES[0], LINES[1][:15] + LINES[1], LINES[2]]))[::2] == ("ac", [2])


@pytest.mark.parametrize("damage", [b'"b" oops', b'"\xff"'])
def test_a_damaged_item_of_a_pretty_array_costs_only_itself(tmp_path, damage):
    tools, lost, gaps = read(tmp_path, json.dumps(RECORDS, indent=2).encode().replace(b'"b"', damage))
    assert (tools, [number for number, _ in lost], gaps) == ("ac", [10], [1])


def test_damage_in_a_one_line_array_may_hide_any_number_of_calls(tmp_path):
    tools, lost, gaps = read(tmp_path, json.dumps(RECORDS).encode().replace(b'"b"', b"oops"))
    assert (tools, gaps) == ("a", [None])
    assert "the rest of the file" in lost[0][1]


@pytest.mark.parametrize("content", [b"\n".join(LINES) + b"\n", json.dumps(RECORDS, indent=2).encode()])
def test_a_cut_gzip_gives_what_it_has(tmp_path, content):
    tools, lost, gaps = read(tmp_path, gzip.compress(content, compresslevel=0)[:-20])
    assert (tools, len(lost), gaps) == ("ab", 1, [None])
    assert "the rest of the file cannot be read" in lost[0][1]


@pytest.mark.parametrize("indent", [None, 1])
def test_a_record_over_the_size_limit_is_refused_and_the_rest_read(tmp_path, indent):
    large = json.dumps({"tool": "x", "arguments": "@"}, indent=indent).encode().replace(b"@", b"x" * 2**26)
    tools, lost, _ = read(tmp_path, b"\n".join([LINES[0], large, LINES[1]]))
    assert (tools, lost) == ("ab", [(2, "larger than the limit of 64 MiB for a record")])


def test_a_lost_line_that_names_its_session_leaves_the_others_whole(tmp_path):
    lines = ['{"session": "a", "tool": "t"}', '{"session": "b", "tool": "t"}', '{"session": "b", "to']
    (tmp_path / "c").write_text("\n".join(lines))
    assert [event for event in read_capture(tmp_path / "c") if isinstance(event, Gap)] == [Gap(session="b", calls=1)]
