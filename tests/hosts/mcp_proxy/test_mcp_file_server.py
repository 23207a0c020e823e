"""The habits of the reference filesystem server, and of servers that print on the protocol's stream."""

import json
import subprocess
import sys

import pytest

from gatekeeper import ToolResult, read_capture
from gatekeeper._hosts.mcp import relay
from tests.helpers import write_lines
from tests.hosts.mcp_proxy.proxying import Piped, Setup, Wired, request, text, tool_call

MASK = "█" * 8
REDACT = {"type": "pattern", "pattern": "hunter2", "action": "redact"}


def repeated(words):
    return {"content": [text(words)], "structuredContent": {"content": words}}


def answer(id, words="done"):
    return json.dumps({"result": {"content": [text(words)]}, "jsonrpc": "2.0", "id": id})


def test_repeated_text_is_measured_once(tmp_path):
    proxy = Wired(tmp_path, results=[{"type": "size", "max": 1000}]).start()
    assert proxy.exchange(tool_call(1), result=repeated("a" * 600))["result"] == repeated("a" * 600)
    assert proxy.exchange(tool_call(2), result=repeated("a" * 1001))["result"]["isError"]
    proxy.assert_replays()


def test_a_fact_reads_repeated_text(tmp_path):
    gate = {"type": "cel", "tools": ["pay"], "expression": "facts.order.status != 'open'"}
    proxy = Wired(tmp_path, gate, facts=[{"name": "order", "tools": "read"}]).start()
    proxy.exchange(tool_call(1, "read"), result=repeated('{"status": "open"}'))
    assert proxy.client(tool_call(2)) == ([], [tool_call(2)])


@pytest.mark.parametrize(
    "shape",
    [
        repeated,
        lambda words: {"content": [text(words)], "structuredContent": {"content": [text(words)]}},
        lambda words: {"content": [text(words)], "structuredContent": {"output": words}},
        lambda words: {"content": [text("read")], "structuredContent": {"content": words}},
        lambda words: {"content": [text(words)], "structuredContent": {"content": words, "name": words}},
    ],
)
def test_a_redaction_reaches_every_copy(tmp_path, shape):
    proxy = Wired(tmp_path, results=[REDACT]).start()
    assert proxy.exchange(tool_call(1), result=shape("it is hunter2"))["result"] == shape(f"it is {MASK}")


def test_the_recording_and_a_log_of_the_messages_hold_the_same_value(tmp_path):
    proxy = Wired(tmp_path).start()
    log = write_lines(tmp_path / "log.jsonl", tool_call(1), proxy.exchange(tool_call(1), result=repeated("a\nb")))
    for capture in (proxy.record, log):
        assert [each.result for each in read_capture(capture) if isinstance(each, ToolResult)] == ["a\nb"]


def refusals(folder, deny, paths, *flags):
    with Piped(folder, {"type": "path", "arg": "path", "deny": [deny]}).start(*flags) as proxy:
        results = [proxy.ask(tool_call(id, "read", {"path": path}))["result"] for id, path in enumerate(paths)]
        proxy.finish()
    proxy.assert_replays()
    return [result["content"][0]["text"] if result.get("isError") else None for result in results]


def test_relative_paths_start_from_the_given_folder(tmp_path):
    denied, allowed = refusals(tmp_path, f"{tmp_path}/secrets/**", ["secrets/k.txt", "a.txt"], "--cwd", tmp_path)
    assert "denied glob" in denied
    assert allowed is None


def test_without_a_folder_a_relative_path_does_not_pass_a_rule_that_it_might_break(tmp_path):
    relative, absolute = refusals(tmp_path, f"{tmp_path}/secrets/**", ["secrets/k.txt", f"{tmp_path}/a.txt"])
    assert "--cwd" in relative
    assert absolute is None


def test_a_rule_that_holds_in_every_folder_needs_none(tmp_path):
    denied, allowed = refusals(tmp_path, "**/.env", ["app/.env", "app/a.txt"])
    assert "denied glob" in denied
    assert allowed is None


def test_a_folder_that_is_not_there_is_refused(tmp_path):
    command = [sys.executable, *Setup(tmp_path).arguments("raw_server.py", "--cwd", tmp_path / "absent")]
    ran = subprocess.run(command, capture_output=True, text=True, input="")
    assert ran.returncode == 2
    assert "which is not a folder" in ran.stderr


def test_text_before_an_answer_does_not_leave_the_request_hanging(tmp_path):
    with Piped(tmp_path).start() as proxy:
        reply = proxy.ask(tool_call(1, meta={"write": f"Loading...{answer(1)}\n"}))
        assert (reply["id"], reply["error"]["code"]) == (1, -32603)
        assert proxy.ask(tool_call(2))["result"] == {"content": [text("done")]}


@pytest.mark.parametrize(
    "line",
    [
        f"50%\r{answer(1, 'hunter2')}{answer(2)}",
        f'{{"level": "info"}}{answer(1, "hunter2")} and {answer(2)} sent',
        f"{{'a': [{answer(2)}{answer(1, 'hunter2' * 9000)}",
    ],
    ids=["progress", "log", "open brackets"],
)
def test_every_answer_on_a_spoilt_line_becomes_an_error(tmp_path, monkeypatch, line):
    monkeypatch.setattr(relay, "_SECONDS_TO_RESEND", 0)
    proxy = Wired(tmp_path).start()
    for message in (tool_call(1), request(2, "tools/list"), tool_call(3)):
        proxy.client(message)
    shown, _ = proxy.server(line.encode() + b"\n")
    proxy.relay.expire()
    shown += proxy.sent()[0]
    assert sorted((each["id"], "error" in each) for each in shown) == [(1, True), (2, True)]
    assert "hunter2" not in json.dumps(shown)


def test_an_answer_that_is_logged_and_then_sent_arrives(tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "_SECONDS_TO_RESEND", 0)
    proxy, sent = Wired(tmp_path).start(), {"jsonrpc": "2.0", "id": 1, "result": repeated("a")}
    proxy.client(tool_call(1))
    assert proxy.server(f"sending {json.dumps(sent)}\n".encode()) == ([], [])
    assert proxy.server(sent) == ([sent], [])
    proxy.relay.expire()
    assert proxy.sent() == ([], [])
