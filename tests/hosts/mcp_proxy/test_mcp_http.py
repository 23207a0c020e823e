"""The proxy as a process, in front of an HTTP server that does what a real one seldom would."""

import gzip
import json
import signal
from itertools import count
from threading import Barrier, Event

import pytest

from gatekeeper._hosts.mcp.wire import MOST_LINE_BYTES
from tests.hosts.mcp_proxy.http_server import REVISION, MockServer, error, event, result
from tests.hosts.mcp_proxy.proxying import STATELESS, Piped, request, tool_call

BUDGET = {"type": "budget", "arg": "amount", "max_total": 100, "tools": ["spend"]}
PINS = [{"type": "pattern", "pattern": "pin-[0-9]+", "action": "redact"}]
HANDSHAKE = request("hello", "initialize", capabilities={}), {"jsonrpc": "2.0", "method": "notifications/initialized"}
OPENING = ["initialize", "notifications/initialized", "GET"]
PROGRESS = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": 1}}
RESUMABLE = b"id: e1\nretry: 1\ndata:\n\n"
MASK = "████████"
IDS = count(1)


def cancel(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def said(answer):
    return answer["error"]["message"] if "error" in answer else answer["result"]["content"][0]["text"]


def shake_hands(proxy):
    proxy.send(*HANDSHAKE, request("ready", "ping"))
    assert [proxy.read()["id"], proxy.read()["id"]] == ["hello", "ready"]


@pytest.fixture
def server():
    with MockServer() as started:
        yield started


@pytest.fixture
def proxy(server, tmp_path):
    with Piped(tmp_path, BUDGET, results=PINS).start(server=server.url) as started:
        yield started


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Makes one call in a session that all share, and checks that it was sent once and that the session goes on."""
    with MockServer() as server, Piped(tmp_path_factory.mktemp("http"), results=PINS).start(server=server.url) as proxy:
        shake_hands(proxy)

        def answered_by(on_call, on_get=None):
            server.seen.clear()
            server.on_call, server.on_get, id = on_call, on_get, next(IDS)
            answer = proxy.ask(tool_call(id))
            assert answer["id"] == id and proxy.ask(request("next", "ping"))["id"] == "next"
            assert server.methods().count("tools/call") == 1
            return said(answer)

        yield answered_by
        code, rest, err = proxy.finish()
    assert (code, rest) == (0, []) and "Traceback" not in err and "pin-" not in err


def pretty(http):
    return json.dumps(result(http.id, "né\u2028 pin-1"), indent=2, ensure_ascii=False).encode()


def as_data(body, end=b"\n"):
    return b"".join(b"data: " + line + end for line in body.split(b"\n")) + end


SHAPES = {
    "pretty JSON": lambda http: http.reply(200, pretty(http).replace(b"\n", b"\r\n")),
    "gzip": lambda http: http.reply(200, gzip.compress(pretty(http)), content_encoding="gzip"),
    "a batch": lambda http: http.reply(200, b"[%s]" % pretty(http), "Application/JSON; charset=utf-8"),
    "data on many lines": lambda http: http.events(b": hi\n\nevent: other\ndata: x\n\n" + as_data(pretty(http))),
    "CRLF": lambda http: http.events(as_data(pretty(http), b"\r\n")),
    "a wrong charset": lambda http: http.reply(200, as_data(pretty(http)), "text/event-stream; charset=utf-16"),
    "a stream left open": lambda http: (http.events(as_data(pretty(http))), http.hold()),
    "a stray event first": lambda http: http.events(b"data: starting\n\n" + as_data(pretty(http))),
}


@pytest.mark.parametrize("name", SHAPES)
def test_an_answer_is_gated_in_any_shape(call, name):
    assert call(SHAPES[name]) == f"né\u2028 {MASK}"


def raw(http, inside):
    return b'{"jsonrpc":"2.0","id":%d,"result":%s}' % (http.id, inside)


def endless(http, kind, start):
    http.reply(200, start, kind)
    while True:
        http.wfile.write(b"x" * 2**20)


FAILURES = {
    "401": (lambda http: http.json(error(http.id, "pin-1"), 401), "HTTP 401 (Unauthorized); check the credentials"),
    "403": (lambda http: http.reply(403, b"pin-1", "text/plain"), "HTTP 403"),
    "500": (lambda http: http.json(error(http.id, "pin-1"), 500), "HTTP 500 (Internal Server Error). The tool may"),
    "599": (lambda http: http.reply(599, b"pin-1", "text/html"), "HTTP 599"),
    "400 with a result": (lambda http: http.json(result(http.id, "pin-1"), 400), "HTTP 400"),
    "400 with other JSON": (lambda http: http.json({"error": "pin-1"}, 400), "HTTP 400"),
    "400 with a notification": (lambda http: http.json(PROGRESS, 400), "HTTP 400"),
    "400 with an error": (lambda http: http.json(error("server-error", "bad pin-1"), 400), f"bad {MASK}"),
    "an error with no id": (lambda http: http.events(event(error(None, "bad pin-1"))), f"bad {MASK}"),
    "other JSON": (lambda http: http.json({"error": "pin-1"}), "answers no request"),
    "another id": (lambda http: http.json(result("other", "pin-1")), "answers no request"),
    "202": (lambda http: http.reply(202), "HTTP 202"),
    "a web page": (lambda http: http.reply(200, b"pin-1", "text/html"), "neither JSON nor"),
    "an empty body": (lambda http: http.reply(200), "no answer"),
    "no response": (lambda http: None, "broke"),
    "cut in the body": (lambda http: http.reply(200, b'{"id"', content_length="99"), "broke"),
    "cut in an event": (lambda http: http.events(event(result(http.id))[:-9]), "no answer. The tool may have run"),
    "bad gzip": (lambda http: http.reply(200, b"pin-1", content_encoding="gzip"), "decompressed"),
    "two results": (lambda http: http.reply(200, raw(http, b'{},"result":{}')), "twice"),
    "too deep": (lambda http: http.events(as_data(raw(http, b"[" * 500 + b"]" * 500))), "nested"),
    "not UTF-8": (lambda http: http.events(as_data(raw(http, b'"\xff"'))), "not JSON in UTF-8"),
    "a break in a string": (lambda http: http.reply(200, raw(http, b'"a\nb"')), "not JSON"),
    "endless JSON": (lambda http: endless(http, "application/json", b'"'), "64 MiB"),
    "an endless event": (lambda http: endless(http, "text/event-stream", b"data: "), "64 MiB"),
    "small until unpacked": (
        lambda http: http.reply(200, gzip.compress(b" " * (MOST_LINE_BYTES + 1), 1), content_encoding="gzip"),
        "64 MiB",
    ),
    "a redirect": (lambda http: http.reply(307, location="/mcp"), "redirected the call"),
    "a redirect to a GET": (lambda http: http.reply(303, location="/pin-1"), "HTTP 303"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_answered_with_its_cause(call, name):
    on_call, cause = FAILURES[name]
    assert cause in (answer := call(on_call)) and "pin-" not in answer


def test_a_stream_is_resumed_from_its_last_event(call):
    ids, positions = [], []

    def resume(http):
        positions.append(http.headers["last-event-id"])
        http.events(b"id: e2\ndata:\n\n" if len(positions) == 1 else event(result(ids[0], "pin-1")))

    assert call(lambda http: (ids.append(http.id), http.events(RESUMABLE)), resume) == MASK
    assert positions == ["e1", "e2"]


@pytest.mark.parametrize("on_get", [lambda http: http.reply(405), lambda http: http.events(b"")])
def test_resuming_is_given_up(call, on_get):
    assert "could not be resumed" in call(lambda http: http.events(RESUMABLE), on_get)


def test_a_session_from_the_handshake_to_delete(server, proxy):
    line = b'{"id":1, "method":"tools\\/call","params":{"name":"pay","arguments":{"n":1.0e1}}}'
    proxy.send(*HANDSHAKE, line + b"\n")
    code, rest, err = proxy.finish()
    assert (code, [each["id"] for each in rest], err) == (0, ["hello", 1], "")
    assert server.methods() == [*OPENING, "tools/call", "DELETE"] and server.seen[3].body == line
    sent = [(each.headers["mcp-session-id"], each.headers["mcp-protocol-version"]) for each in server.seen]
    assert sent == [(None, None), *[("s1", REVISION)] * 4]
    assert proxy.records("end")


def test_a_stateless_probe_leaves_nothing_in_the_session_that_follows(server, proxy):
    proxy.ask(request(1, "server/discover", _meta=STATELESS))
    shake_hands(proxy)
    assert [each.headers["mcp-method"] for each in server.seen] == ["server/discover", None, None, None, None]
    assert server.seen[-1].headers["mcp-protocol-version"] == REVISION


def test_an_expired_session_is_renewed_with_no_call_repeated_and_no_budget_refilled(server, proxy):
    shake_hands(proxy)
    server.session = None
    server.seen.clear()
    assert "session has expired" in said(proxy.ask(tool_call(1, "spend", {"amount": 60})))
    server.on_any = lambda http: http.reply(503)
    assert "no new one could be started" in said(proxy.ask(tool_call(2)))
    server.on_any = server.behave
    proxy.send(tool_call(3), tool_call(4))
    assert [said(proxy.read()), said(proxy.read())] == ["done", "done"]
    assert "Blocked" in said(proxy.ask(tool_call(5, "spend", {"amount": 60})))
    assert server.methods() == ["tools/call", "initialize", *OPENING, "tools/call", "tools/call"]
    assert server.seen[-1].headers["mcp-session-id"] == "s2"


def test_a_call_that_was_cut_off_keeps_its_charge(server, proxy):
    server.on_call = lambda http: None
    assert "may have run" in said(proxy.ask(tool_call(1, "spend", {"amount": 60})))
    assert "Blocked" in said(proxy.ask(tool_call(2, "spend", {"amount": 60})))
    assert server.methods() == ["tools/call"]
    proxy.assert_replays()


def test_a_server_that_is_down(server, proxy):
    server.__exit__()
    assert said(proxy.ask(tool_call(1))) == "Gatekeeper: cannot connect to the server (connection refused)."


def test_calls_run_side_by_side(server, proxy):
    together = Barrier(120)
    server.on_call = lambda http: (together.wait(50), http.json(result(http.id, str(http.id))))
    proxy.send(*map(tool_call, range(120)))
    assert {each["id"]: said(each) for each in proxy.finish()[1]} == {id: str(id) for id in range(120)}


def test_the_servers_own_stream_is_opened_again(server, proxy):
    def on_get(http):
        if http.headers["last-event-id"] is None:
            return http.events(RESUMABLE)
        http.events(event(request("roots", "roots/list")))
        return http.hold()

    server.on_get = on_get
    proxy.send(*HANDSHAKE)
    assert [proxy.read()["id"], proxy.read()["id"]] == ["hello", "roots"]
    proxy.send({"jsonrpc": "2.0", "id": "roots", "result": {"roots": []}})
    assert proxy.finish() == (0, [], "")
    assert [each.id for each in server.seen[-2:]] == ["roots", None]


def test_a_call_fails_if_the_answer_to_its_question_cannot_be_delivered(server, proxy):
    server.on_call = lambda http: (http.events(event(request("q", "elicitation/create"))), http.hold())
    assert proxy.ask(tool_call(1))["id"] == "q"
    server.on_any = lambda http: http.reply(502)
    answer = proxy.ask({"jsonrpc": "2.0", "id": "q", "result": {"action": "decline"}})
    assert answer["id"] == 1 and "not delivered: the server answered with HTTP 502" in said(answer)


def test_a_stateless_call_is_cancelled_by_closing_its_connection(server, proxy):
    closed = Event()
    server.on_call = lambda http: (http.events(event(PROGRESS)), http.hold(), closed.set())
    assert proxy.ask(tool_call(1, meta=STATELESS)) == PROGRESS
    proxy.send(cancel(1), cancel(1))
    assert closed.wait(50) and proxy.finish() == (0, [], "") and server.methods() == ["tools/call"]


def test_a_result_after_a_cancellation_is_still_gated(server, proxy):
    told = Event()
    server.on_any = lambda http: (server.behave(http), told.set())
    server.on_call = lambda http: (
        http.events(event(PROGRESS)),
        told.wait(50),
        http.wfile.write(event(result(1, "pin-1"))),
    )
    assert proxy.ask(tool_call(1)) == PROGRESS
    assert said(proxy.ask(cancel(1))) == MASK


def test_an_id_can_be_used_again_while_its_old_stream_is_open(server, proxy):
    server.on_call = lambda http: (http.events(event(result(1)) + event(error(None, "late"))), http.hold())
    assert [said(proxy.ask(tool_call(1))) for _ in range(5)] == ["done"] * 5


def test_a_subscription_ends_with_the_client(server, proxy):
    server.on_any = lambda http: (http.events(event(PROGRESS)), http.hold())
    assert proxy.ask(request(1, "subscriptions/listen", _meta=STATELESS)) == PROGRESS
    code, [answer], _ = proxy.finish()
    assert code == 0 and "the client has closed its end" in said(answer)


def test_a_signal_answers_what_waits_and_ends_the_session(server, proxy):
    shake_hands(proxy)
    server.on_call = lambda http: (http.events(event(PROGRESS)), http.hold())
    assert proxy.ask(tool_call(1)) == PROGRESS
    proxy.process.send_signal(signal.SIGTERM)
    assert "the proxy ended" in said(proxy.read())
    assert proxy.finish() == (128 + signal.SIGTERM, [], "") and server.methods()[-1] == "DELETE"


def test_the_other_options_work_with_a_url(server, tmp_path):
    shadow = tmp_path / "shadow.toml"
    shadow.write_text('[[gate]]\ntype = "forbidden_tool"\n')
    flags = "--store", f"sqlite:///{tmp_path}/state.db", "--caller", "user=ann", "--shadow", shadow, "--redact"
    with Piped(tmp_path, BUDGET).start(*flags, server=server.url) as proxy:
        answers = [said(proxy.ask(tool_call(id, "spend", {"amount": 60, "to": "bob@shop.io"}))) for id in (1, 2)]
        assert proxy.finish() == (0, [], "")
    assert answers[0] == "done" and "Blocked" in answers[1] and (tmp_path / "state.db").exists()
    assert proxy.records("call")[0]["verdict"]["shadow"]["action"] == "block"
    assert '"ann"' in proxy.record.read_text() and "bob@" not in proxy.record.read_text()
