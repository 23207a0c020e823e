"""The proxy as a process, over raw pipes."""

import json
import signal
import subprocess
import sys
import time

import pytest

from gatekeeper._hosts.mcp.wire import MOST_LINE_BYTES
from tests.hosts.mcp_proxy.proxying import YES, Piped, as_line, request, tool_call

LIMIT = {"type": "argument_limit", "arg": "amount", "max": 100}
SILENT = {"write": ""}


def raw_call(params, head='"id":7,"method":"tools/call"'):
    return f'{{"jsonrpc":"2.0",{head},"params":{params}}}\n'.encode()


PAY = '{"name":"pay","arguments":{"amount":1}}'
REFUSED = {
    "a batch": (as_line([tool_call(7), request(8, "ping")]), "batches"),
    "an empty batch": (b"[]\n", "batches"),
    "no object": (b"7\n", "not a JSON object"),
    "cut short": (raw_call(PAY)[:-3] + b"\n", "not JSON"),
    "two in a line": (as_line(request(8, "ping"))[:-1] + raw_call(PAY), "not JSON"),
    "not UTF-8": (raw_call(PAY).replace(b"pay", b"p\xffy"), "not JSON"),
    "carriage returns": (b'{"method":"x","params":\r' + raw_call(PAY)[:-1] + b"\r}\n", "carriage return"),
    "too deep": (raw_call('{"name":"pay","arguments":{"a":' + "[" * 5000 + "]" * 5000 + "}}"), "nested"),
    "no id": (raw_call(PAY, '"method":"tools/call"'), "needs an id"),
    "a null id": (raw_call(PAY, '"id":null,"method":"tools/call"'), "needs an id"),
    "a true id": (raw_call(PAY, '"id":true,"method":"tools/call"'), "the id is"),
    "two methods": (raw_call(PAY, '"id":7,"method":"tools/call","method":"ping"'), "twice"),
    "Method": (raw_call(PAY, '"id":7,"method":"ping","Method":"tools/call"'), "letter case"),
    "only Method": (raw_call(PAY, '"id":7,"METHOD":"tools/call"'), "letter case"),
    "a long s": (raw_call(PAY, '"id":7,"method":"tools/call","paramſ":{}'), "letter case"),
    "Tools/Call": (raw_call(PAY, '"id":7,"method":"Tools/Call"'), "misspelling"),
    "two names": (raw_call('{"name":"wipe","n\\u0061me":"pay"}'), "twice"),
    "Arguments": (raw_call('{"name":"pay","Arguments":{"amount":900}}'), "letter case"),
    "two amounts": (raw_call('{"name":"pay","arguments":{"amount":900,"amount":1}}'), "twice"),
    "twins": (raw_call('{"name":"pay","arguments":{"to":[{"iban":"a","IBAN":"b"}]}}'), "letter case"),
    "only Amount": (raw_call('{"name":"pay","arguments":{"Amount":900}}'), "letter case"),
    "NaN": (raw_call('{"name":"pay","arguments":{"fee":NaN}}'), "not finite"),
    "overflow": (raw_call('{"name":"pay","arguments":{"fee":1e999}}'), "not finite"),
    "listed arguments": (raw_call('{"name":"pay","arguments":[900]}'), "Blocked by"),
    "arguments as text": (raw_call('{"name":"pay","arguments":"{}"}'), "not an object"),
    "no name": (raw_call('["pay"]'), "names no tool"),
}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with Piped(tmp_path_factory.mktemp("proxy"), LIMIT).start() as started:
        started.ask(request("first", "ping"))
        yield started


def reaching_server(proxy, *lines):
    """The bytes that the server gets for these lines, and those that the client gets."""
    before, last = proxy.log.stat().st_size, as_line(request("last", "ping"))
    proxy.send(*lines, last)
    shown = b""
    while b'"id": "last"' not in (line := proxy.process.stdout.readline()):
        assert line
        shown += line
    with proxy.log.open("rb") as log:
        log.seek(before)
        return log.read().removesuffix(last), shown


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_line_is_answered_and_not_forwarded(proxy, name):
    line, why = REFUSED[name]
    forwarded, shown = reaching_server(proxy, line)
    assert forwarded == b"" and why in shown.decode() and shown.count(b"\n") == 1


def test_a_line_over_the_limit_is_answered_under_its_id(proxy):
    forwarded, shown = reaching_server(proxy, tool_call(9, arguments={"a": "x" * MOST_LINE_BYTES}))
    assert forwarded == b"" and json.loads(shown)["id"] == 9 and b"64 MiB" in shown
    dropped = proxy.ask(tool_call(9, meta={"text": "x", "times": MOST_LINE_BYTES}))
    assert dropped["id"] == 9 and "64 MiB" in dropped["error"]["message"]


def test_an_id_in_flight_is_refused_and_text_is_another_id(proxy):
    first, other = as_line(tool_call(1, meta=SILENT)), as_line(tool_call("1"))
    forwarded, shown = reaching_server(proxy, first, tool_call(1), request(1, "ping"), other)
    assert forwarded == first + other
    assert [(each["id"], "error" in each) for each in map(json.loads, shown.splitlines())] == [
        (None, True),
        (None, True),
        ("1", False),
    ]


def test_everything_else_passes_byte_for_byte(proxy):
    back = (
        '{ "method" : "notifications/message", "params":{"data":"é\\u00e9", "n":1.50,"n":2} }\r\n'
        '{"id":20,"method":"roots/list"}\n'
        '{"result" :{"content":[{"type":"text","text":"é"}],"n":1e2},  "id":20}\n'
    )
    lines = [
        b'{"id":20, "method":"tools\\/call","params":{"name":"pay","arguments":{"amount":1.0e1},"_meta":%s}}\r\n'
        % json.dumps({"write": back}).encode(),
        b'{ "id":20,"result":{"roots":[ ]}}\n',
        b'{"method":"notifications/x" ,"params":{"a":1,"A":2}}\n',
    ]
    assert reaching_server(proxy, *lines) == (b"".join(lines), back.encode())


def test_large_messages_in_both_directions_while_the_client_is_not_reading(proxy):
    size, ids = 2**20, range(100, 108)
    proxy.send(*(tool_call(id, arguments={"a": "x" * size}, meta={"text": "y", "times": size}) for id in ids))
    answers = [proxy.read() for _ in ids]
    assert [(each["id"], len(each["result"]["content"][0]["text"])) for each in answers] == [(id, size) for id in ids]


def test_when_the_client_hangs_up_its_answers_still_come(tmp_path):
    shadow = tmp_path / "shadow.toml"
    shadow.write_text('[[gate]]\ntype = "forbidden_tool"\n')
    with Piped(tmp_path, LIMIT).start("--redact", "--shadow", shadow) as proxy:
        proxy.send(as_line(tool_call(1, arguments={"to": "ann@shop.io"}, meta={"stderr": "a log\n"})).strip())
        code, rest, err = proxy.finish()
    assert (code, [each["result"]["content"][0]["text"] for each in rest], err) == (0, ["done"], "a log\n")
    assert proxy.records("call")[0]["verdict"]["shadow"]["action"] == "block" and proxy.records("end")
    assert "ann@" in proxy.log.read_text() and "ann@" not in proxy.record.read_text()


def test_when_the_server_exits_pending_calls_are_answered(tmp_path):
    with Piped(tmp_path, LIMIT | {"action": "ask"}).start() as proxy:
        proxy.ask(request(0, "initialize", capabilities={"elicitation": {}}))
        assert proxy.ask(tool_call(1, arguments={"amount": 900}))["method"] == "elicitation/create"
        proxy.send(tool_call(2, meta=SILENT), request(3, "ping", _meta={"exit": 7}))
        assert proxy.process.wait() == 7
        answers = {each["id"]: each for each in proxy.finish()[1] if "id" in each}
    assert answers[1]["result"]["isError"] and "server ended" in answers[2]["error"]["message"] and 3 in answers
    proxy.assert_replays()


def test_silence_is_a_block_that_releases_the_charge(tmp_path):
    gates = LIMIT | {"action": "ask"}, {"type": "budget", "arg": "amount", "max_total": 200}
    with Piped(tmp_path, *gates).start("--ask-timeout", "0.1") as proxy:
        proxy.ask(request(0, "initialize", capabilities={"elicitation": {}}))
        question = proxy.ask(tool_call(1, arguments={"amount": 200}))
        assert proxy.read()["params"]["requestId"] == question["id"]
        assert "no approval came in time" in proxy.read()["result"]["content"][0]["text"]
        after = as_line(tool_call(2, arguments={"amount": 100}))
        assert reaching_server(proxy, {"jsonrpc": "2.0", "id": question["id"], "result": YES}, after)[0] == after


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "hang up"])
def test_a_server_that_will_not_stop_is_killed_with_its_children(tmp_path, how):
    with Piped(tmp_path).start() as proxy:
        pids = proxy.ask(request(1, "ping", _meta={"stubborn": True}))["result"]["pids"]
        assert all(map(is_running, pids))
        if how != "hang up":
            reaching_server(proxy, tool_call(2, meta=SILENT))
            proxy.process.send_signal(how)
            assert proxy.read()["id"] == 2
        code, rest, _ = proxy.finish()
    assert rest == [] and (code == 128 + signal.SIGKILL or how == signal.SIGINT) and code != 0
    deadline = time.monotonic() + 10
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline


@pytest.mark.parametrize(
    ("gate", "flags", "server", "said"),
    [
        ({"type": "clampp"}, [], sys.executable, "did you mean 'clamp'"),
        (LIMIT, [], "no-such-server", "cannot start the server 'no-such-server'"),
        (LIMIT, ["--redact"], sys.executable, "no recording"),
        (LIMIT, ["--ask-timeout", "0"], sys.executable, "positive number"),
    ],
)
def test_a_bad_set_up_is_one_message(cli, tmp_path, gate, flags, server, said):
    ran = cli("mcp", "--policy", Piped(tmp_path, gate).policy, *flags, "--", server)
    assert (ran.code, ran.out) == (2, "") and ran.err.count(said) == 1
