"""Any export is read through a field map, or the run says what it left out."""

import gzip
import io
import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from gatekeeper import CaptureError, Message, ToolCall, ToolResult, read_capture
from gatekeeper._cli.main import build_app
from gatekeeper._model.events import Gap, Unreadable
from tests.helpers import actions, policy, policy_text, toml, write_lines

FLAT = {"session": "s", "tool": "name", "arguments": "args"}
TIMED = FLAT | {"time": "at"}
TABLE = 's,name,args\n007,pay,"{""to"": ""Zoë, Ltd""}"\n007,ping,\n'
READ = [ToolCall("pay", {"to": "Zoë, Ltd"}, session="007"), ToolCall("ping", session="007")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_map(keys):
    Path("map.toml").write_text("".join(f"{key} = {toml(value)}\n" for key, value in keys.items()))
    return "map.toml"


def read(content, keys=FLAT, name="log"):
    if isinstance(content, list):
        write_lines(Path(name), *content)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_capture(name, map=write_map(keys)))


def row(name, **more):
    return {"s": "a", "name": name, "args": {}} | more


def tools(events):
    return [event.tool for event in events if isinstance(event, ToolCall)]


def lost(events):
    return [event.line for event in events if isinstance(event, Unreadable)]


def parquet(table):
    file = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(table, file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        "Calls of May\n\n" + TABLE + ",,\n \n",
        TABLE.replace("s,name,args", " S ,Name,ARGS"),
        TABLE.replace("007,ping,", "s,name,args\n007 , ping,NULL"),
        'sep=;\ns;name;args\n007;pay;"{""to"": ""Zoë, Ltd""}"\n007;ping;',
        's\tname\targs\n007\tpay\t{"to": "Zoë, Ltd"}\n007\tping\t\n',
        TABLE.replace(": ", ":\xa0"),
        TABLE.replace('""', "'"),
        gzip.compress(TABLE.encode(), mtime=0),
    ],
)
def test_a_table_is_read_however_it_was_saved(content):
    assert read(content) == READ


@pytest.mark.parametrize(
    "bad", [b"007,pay", b"007,pay,{},x", b"007,,{}", b",pay,{}", b"007,caf\xe9,", b'7,"a"b,', b"1.2E+15,a,"]
)
def test_a_bad_row_is_unreadable_and_leaves_a_gap(bad):
    events = read(TABLE.encode() + bad + b"\n007,last,\n")
    assert (lost(events), tools(events)) == ([4], ["pay", "ping", "last"])
    assert [event.session for event in events if isinstance(event, Gap)] == ["007"]


@pytest.mark.parametrize(
    ("cell", "error"),
    [("false", False), ("FALSE", False), ("0", False), ("0.0", False), ("", None), ("1", True), ("no funds", True)],
)
def test_error_flags(cell, error):
    events = read(f"name,out,bad\npay,x,{cell}\n", {"tool": "name", "result": "out", "error": "bad"})
    assert events[1] == ToolResult("x", error=error, session="log")


def test_cells_stay_text_and_a_call_with_no_outcome_was_only_proposed():
    keys = {"tool": "name", "id": "n", "arguments": {"amount": "sum"}, "caller": {"user": "who"}, "result": "out"}
    assert read("name,n,sum,who,out\npay,01,10.10,0042,\nping,02,,,\n", keys) == [
        ToolCall("pay", {"amount": "10.10"}, "01", "log", caller={"user": "0042"}),
        ToolCall("ping", None, "02", "log"),
    ]


AMOUNT = {"tool": "name", "arguments": {"amount": "sum", "to": "to"}}


def limited(events):
    return actions(policy({"type": "argument_limit", "arg": "amount", "max": 100}), *events, every_route=False)


@pytest.mark.parametrize("cell", ["NaN", "nan", "inf", "-Infinity", "null", "None", "N/A", "#N/A"])
def test_an_argument_that_is_no_number_reaches_the_gate(cell):
    events = read(f"name,SUM,to,who\npay,{cell},Ann,NaN\n", AMOUNT | {"caller": {"user": "who"}})
    assert events == [ToolCall("pay", {"amount": cell, "to": "Ann"}, session="log")]
    assert limited(events) == ["block"]


@pytest.mark.parametrize("cell", ["", " ", "NULL", "\\N"])
def test_a_null_cell_is_no_argument(cell):
    assert read(f"name,sum,to\npay,{cell},Ann\n", AMOUNT)[0].arguments == {"to": "Ann"}


def test_nan_is_an_argument_in_json_and_parquet_too():
    rows = [{"name": "pay", "sum": each, "to": "Ann"} for each in (float("nan"), float("-inf"), None, 5.0)]
    assert limited(read([*rows, rows[0] | {"sum": ""}], AMOUNT)) == ["block", "block", "allow", "allow", "block"]
    table = pytest.importorskip("pyarrow").Table.from_pylist(rows)
    assert limited(read(parquet(table), AMOUNT)) == ["block", "block", "allow", "allow"]


def test_an_argument_inside_broken_text_is_unreadable():
    content = "name;args;to\npay;{'sum': 5};Ann\npay;{'sum': nan};Ann\npay;{\"sum\": 50;Ann\n"
    assert lost(read(content, {"tool": "name", "arguments": {"amount": "args.sum", "to": "to"}})) == [3, 4]


@pytest.mark.parametrize("as_text", [False, True])
def test_nested_lists_with_results_and_messages_of_their_own(as_text):
    messages = [
        {"role": "user", "content": [{"text": "Pay."}]},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": '{"n": 1}'}}]},
        {"role": "tool", "of": "c", "content": {"name": "data", "arguments": {}}},
    ]
    keys = {
        "calls": "chat[*].tool_calls[*]", "session": "^.^.id", "id": "id", "tool": "function.name",
        "arguments": "function.arguments",
        "results": {"records": "chat[*]", "where": {"role": "tool"}, "id": "of", "result": "content"},
        "messages": {"records": "chat[*]", "where": {"role": "user"}, "text": "content"},
    }  # fmt: skip
    assert read([{"id": 7, "chat": json.dumps(messages) if as_text else messages}], keys) == [
        Message("user", "Pay.", session="7"),
        ToolCall("pay", {"n": 1}, "c", "7"),
        ToolResult(messages[2]["content"], id="c", session="7"),
    ]


@pytest.mark.parametrize(
    "other",
    [
        {"kind": "function", "fn": "pay", "with": {}},
        {"kind": "note", "tool_calls": [{"name": "pay", "arguments": {}}]},
        {"kind": "note", "body": json.dumps({"tool": "pay", "args": {}})},
        {"kind": "call", "fn": "pay", "with": {}, "inner": [{"tool": "pay", "args": {}}]},
        {"kind": "call", "with": {}},
    ],
)
def test_a_call_that_the_map_leaves_out_is_unreadable(other):
    keys = {"where": {"kind": "call"}, "tool": "fn", "arguments": "with"}
    assert lost(read([{"kind": "call", "fn": "pay", "with": {}}, {"kind": "note"}, other], keys)) == [3]


def test_each_call_that_an_ignored_record_quotes_needs_a_call_of_its_own():
    keys = FLAT | {"where": {"kind": "tool"}, "ignore": [{"kind": "llm"}, "expected"]}
    reply = row("gpt", kind="llm", tool_calls=[{"id": each, "name": "pay", "args": {}} for each in "xy"])
    call = row("pay", kind="tool", expected=[{"tool": "other", "args": {}}])
    assert lost(read([reply, call, reply], keys)) == [1]
    assert lost(read([reply, call, call, reply], keys)) == []


@pytest.mark.parametrize("step", [1, -1])
def test_calls_are_put_in_order_with_those_of_equal_time(step):
    rows = [row(name, at=f"2026-01-01 10:00:0{second}") for name, second in zip("abcd", (1, 2, 2, 3), strict=True)]
    assert tools(read(rows[::step], TIMED)) == list("abcd")


def test_newest_first_without_a_mapped_time_is_refused_until_the_map_says():
    rows = [row("b", at="2026-01-02T10:00:00Z"), row("a", at="2026-01-01T10:00:00Z")]
    with pytest.raises(CaptureError, match=r'(?s)not listed oldest first.*time = "at"'):
        read(rows)
    assert [tools(read(rows, FLAT | {"order": order})) for order in ("file", "reversed")] == [["b", "a"], ["a", "b"]]
    assert lost(read([rows[0], row("untimed"), rows[1]], TIMED)) == [2]


def test_a_point_that_may_mark_thousands_is_never_guessed():
    content, keys = "name;sum\npay;2.500\n", {"tool": "name", "arguments": {"sum": "sum"}}
    assert lost(read(content + "pay;1,234.5\npay;12,5\npay;12.50\npay;10.100.100.100\n", keys)) == [2, 3, 4]
    assert [read(content, keys | {"decimal_mark": mark})[0].arguments["sum"] for mark in ".,"] == ["2.500", "2500"]


def test_times_that_belong_to_whole_sessions_do_not_turn_them_round():
    rows = [row(name, s=f"s{at}", at=at) for at in (30, 20, 10, 40) for name in "ab"]
    assert tools(read(rows, TIMED)) == list("ab" * 4)
    with pytest.raises(CaptureError, match="do not show the order"):
        read(rows[:6], TIMED)


def test_a_time_is_never_guessed():
    assert lost(read("s,name,args,at\na,x,,01/02/2026\na,y,,46054.5\n", TIMED)) == [2, 3]
    (call,) = read("s,name,args,at\na,x,,01/02/2026\n", TIMED | {"time_format": "%d/%m/%Y"})
    assert call.timestamp == "2026-02-01T00:00:00"


def test_a_folder_is_sorted_as_one_and_its_overlap_is_judged_once():
    Path("logs").mkdir()
    write_lines(Path("logs/1.jsonl"), row("c", id=3, at=30), row("b", id=2, at=20))
    write_lines(Path("logs/2.jsonl"), row("b", id=2, at=20), row("a", id=2, at=10))
    write_lines(Path("logs/other.json"), {"tool": "pay", "arguments": {}})
    Path("logs/notes.txt").write_text("Nothing, here.")
    Path("logs/prices.csv").write_text("item,price\npen,3\n")
    capture = read_capture("logs", map=write_map(TIMED | {"id": "id"}))
    events = list(capture)
    assert (tools(events), events[0].file) == (list("abc"), "logs/other.json")
    assert [each.name for each in capture.inputs if each.skipped] == ["logs/notes.txt", "logs/prices.csv"]


def read_folder(name, content):
    Path("logs").mkdir()
    Path("logs/a.csv").write_text("s,name,args\n1,first,\n")
    Path("logs", name).write_bytes(content)
    Path("logs/notes.txt").write_text("name\nThe name, and the args.\n")
    Path("logs/picture.png").write_bytes(bytes(range(256)))
    capture = read_capture("logs", map=write_map(FLAT))
    events = list(capture)
    assert [each.name for each in capture.inputs if each.skipped] == ["logs/notes.txt", "logs/picture.png"]
    return events


@pytest.mark.parametrize("name", ["b.txt", "b.TAB", "b.csv.1", "export"])
@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        gzip.compress(TABLE.encode(), mtime=0),
        'Calls of May\r\nS\tName\tArgs\r\n007\tpay\t{"to": "Zoë, Ltd"}\r\n007\tping\t\r\n'.encode("utf-8-sig"),
    ],
    ids=["commas", "gzip", "tabs"],
)
def test_a_table_in_a_folder_is_read_under_any_name(name, content):
    assert read_folder(name, content)[1:] == READ


@pytest.mark.parametrize(
    ("content", "cause"), [(TABLE.encode("utf-16"), "save it as UTF-8"), (b"tool,arguments\npay,{}\n", "does not fit")]
)
def test_a_table_in_a_folder_that_cannot_be_read_is_reported_under_any_name(content, cause):
    (loss,) = (event for event in read_folder("b.txt", content) if isinstance(event, Unreadable))
    assert loss.file == "logs/b.txt" and cause in loss.cause


@pytest.mark.parametrize(
    ("change", "line", "words"),
    [
        ({"tools": "name"}, 4, "did you mean 'tool'"),
        ({"arguments": "args["}, 3, "is not a path"),
        ({"where": {"s": []}}, 4, "takes a value"),
        ({"arguments": "argz"}, 3, "fields found are: s, name, args"),
        ({"calls": "steps[*]"}, 4, "steps[*] of 'calls' matches nothing"),
        ({"where": {"kind": "tool"}}, 4, "kind of 'where' matches nothing"),
        ({"error": {"level": "bad"}}, 4, "level of 'error' matches nothing"),
        ({"results": {"where": {"name": "reply"}}}, 4, "[results] matches nothing"),
    ],
)
@pytest.mark.parametrize("content", [TABLE, [row("pay", args={"to": "Zoë"})]])
def test_a_mistake_in_a_map_has_its_line_and_quotes_no_value(content, change, line, words):
    with pytest.raises(CaptureError) as failure:
        read(content, FLAT | change)
    assert (failure.value.file, failure.value.line) == ("map.toml", line)
    assert words in str(failure.value) and "Zoë" not in str(failure.value)


def test_parquet_values_are_not_reshaped():
    arrow = pytest.importorskip("pyarrow")
    moment = datetime(2026, 1, 1, tzinfo=UTC)
    shape = arrow.struct({"sum": arrow.decimal128(6, 2), "rate": arrow.float32()})
    columns = {
        "s": [2**60 + 1] * 3,
        "name": ["pay", "tax", "ping"],
        "args": arrow.array([{"sum": Decimal("10.10")}, {"rate": 0.1}, None], shape),
        "at": arrow.array([int(moment.timestamp()) * 10**9 + 1] * 3, arrow.timestamp("ns", "UTC")),
    }
    content = parquet(arrow.table(columns))
    for form in (content, gzip.compress(content)):
        assert [(call.session, call.arguments, call.timestamp) for call in read(form, TIMED)] == [
            (str(2**60 + 1), arguments, moment.isoformat()) for arguments in ({"sum": "10.10"}, {"rate": 0.1}, None)
        ]
    assert lost(read(content[:-20], TIMED)) == [1]


def test_parquet_without_pyarrow_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(CaptureError, match=r"\[parquet\]"):
        read(b"PAR1")


def test_a_pipe(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLE.encode())))
    assert list(read_capture("-", map=write_map(FLAT))) == READ


def test_jobs_give_the_same_report_which_names_the_map(cli):
    read([row("pay", s=f"s{n % 5}", at=100 - n, args={"amount": 6}) for n in range(20)], TIMED)
    Path("policy.toml").write_text(policy_text({"type": "budget", "arg": "amount", "max_total": 10}))
    words = ("replay", "log", "--map", "map.toml", "--candidate", "policy.toml")
    one, two = (cli(*words, "--format", "json", "--jobs", jobs) for jobs in (1, 2))
    assert (one.out, one.json["envelope"]["map"]["name"]) == (two.out, "map.toml")
    assert "--map map.toml" in cli(*words).out


def test_the_option_goes_with_input_format_and_excludes_it(cli):
    from typer.main import get_command

    options = [{each.opts[0] for each in command.params} for command in get_command(build_app()).commands.values()]
    assert {"--map" in each for each in options if "--input-format" in each} == {True}
    read(TABLE)
    for more in (("--map", "map.toml"), ("--input-format", "native")):
        assert cli("stats", "log", "--map", "map.toml", *more).code == 2
