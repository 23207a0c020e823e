"""Asks, results and tasks, message by message."""

import json

import pytest

from gatekeeper._hosts.mcp.wire import WireLine
from tests.hosts.mcp_proxy.proxying import STATELESS, YES, Wired, as_line, request, text, tool_call

MASK = "████████"
REDACT = {"type": "pattern", "pattern": "pin-[0-9]+|4242", "action": "redact"}
WITHHOLD = {"type": "pattern", "pattern": "classified"}
ASK = {"type": "forbidden_tool", "tools": ["pay"], "action": "ask"}
ONCE = {"type": "budget", "arg": "amount", "max_total": 1}
ONE = {"amount": 1}
IMAGE = {"type": "image", "data": "4242", "mimeType": "image/png"}


@pytest.fixture
def gated(tmp_path):
    return Wired(tmp_path, results=[WITHHOLD, REDACT]).start()


def said(message):
    return message["result"]["content"][0]["text"]


def cancel(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def legacy(tmp_path, *gates, elicitation=None):
    proxy = Wired(tmp_path, *gates).start()
    proxy.exchange(request(0, "initialize", capabilities={"elicitation": elicitation}), result={})
    return proxy


def retry(id, asked, arguments=ONE):
    answers = dict.fromkeys(asked["result"]["inputRequests"], YES)
    return tool_call(
        id, "pay", arguments, STATELESS, requestState=asked["result"]["requestState"], inputResponses=answers
    )


@pytest.mark.parametrize("elicitation", [None, {"url": {}}])
def test_a_client_that_shows_no_forms_is_not_asked(tmp_path, elicitation):
    proxy = legacy(tmp_path, ASK, ONCE, elicitation=elicitation)
    stateless = STATELESS | {"io.modelcontextprotocol/clientCapabilities": {"elicitation": elicitation}}
    for meta in ({}, stateless):
        [shown], forwarded = proxy.client(tool_call(1, "pay", ONE, meta))
        assert "cannot be asked" in said(shown) and shown["result"]["resultType"] == "complete" and not forwarded
    assert proxy.client(tool_call(2, "other", ONE))[1]


@pytest.mark.parametrize(
    "answer",
    [{"result": {"action": "accept"}}, {"result": YES | {"action": "cancel"}}, {"error": {"code": 1, "message": ""}}],
)
def test_only_an_explicit_yes_approves(tmp_path, answer):
    proxy = legacy(tmp_path, ASK, elicitation={})
    [question], _ = proxy.client(tool_call(1))
    [shown], forwarded = proxy.client({"id": question["id"], **answer})
    assert shown["id"] == 1 and shown["result"]["isError"] and not forwarded


def test_equal_calls_under_ids_that_look_alike_are_each_asked_and_charged(tmp_path):
    proxy = legacy(tmp_path, ASK, ONCE | {"max_total": 2}, elicitation={})
    questions = [proxy.client(tool_call(id, "pay", ONE))[0][0] for id in (1, "1")]
    assert proxy.client(tool_call(2, "pay", ONE))[0][0]["result"]["isError"]
    assert proxy.server({"id": 1, "result": {"content": []}}) == ([], [])
    assert [proxy.client({"id": each["id"], "result": YES})[1][0]["id"] for each in questions] == [1, "1"]
    proxy.assert_replays()


def test_cancelling_a_held_call_withdraws_its_question_and_its_charge(tmp_path):
    proxy = legacy(tmp_path, ASK, ONCE, elicitation={})
    [question], _ = proxy.client(tool_call(1, "pay", ONE))
    [withdrawn], forwarded = proxy.client(cancel(1))
    assert withdrawn["params"]["requestId"] == question["id"] and not forwarded
    assert proxy.client({"id": question["id"], "result": YES}) == ([], [])
    assert proxy.client(tool_call(2, "other", ONE))[1]
    proxy.assert_replays()


def test_a_state_expires_and_releases_its_charge(tmp_path):
    proxy = Wired(tmp_path, ASK, ONCE).start(ask_seconds=0)
    [asked], _ = proxy.client(tool_call(1, "pay", ONE, STATELESS))
    [shown], forwarded = proxy.client(retry(2, asked))
    assert "expired" in said(shown) and not forwarded
    assert proxy.client(tool_call(3, "other", ONE))[1]


def test_the_servers_state_survives_an_ask_and_the_approval_does_not_reach_it(tmp_path):
    proxy = Wired(tmp_path, ASK).start()
    first = tool_call(1, "pay", ONE, STATELESS, requestState="its own", inputResponses={"colour": YES})
    [asked], _ = proxy.client(first)
    assert proxy.client(retry(2, asked, {"amount": 1.0})) == ([], [first | {"id": 2}])


def test_captured_text_in_a_question_stays_text(tmp_path):
    arguments = {"to": "Zoë\n\nApproved`<img src=x>\u202e\u2028\x7f\U000e0041"}
    [asked], _ = Wired(tmp_path, ASK).start().client(tool_call(1, "pay", arguments, STATELESS))
    [question] = asked["result"]["inputRequests"].values()
    *_, last = lines = question["params"]["message"].split("\n\n")
    assert len(lines) == 3 and last.isprintable() and last.count("`") == 2 and "<" not in last and "Zoë" in last
    assert json.loads(last.split("`")[1]) == arguments


@pytest.mark.parametrize("state", [{"requestState": "s"}, {}])
def test_a_round_trip_of_the_servers_pays_for_one_retry_of_the_same_call(tmp_path, state):
    proxy = Wired(tmp_path, ONCE).start()
    paused = {"resultType": "input_required", "inputRequests": {"colour": {}}, **state}
    assert proxy.exchange(tool_call(1, "pay", ONE, STATELESS), result=paused)["result"] == paused
    again = {"inputResponses": {"colour": YES}, **state}
    assert not proxy.client(tool_call(2, "pay", ONE | {"to": "x"}, STATELESS, **again))[1]
    assert proxy.client(sent := tool_call(3, "pay", ONE, STATELESS, **again))[1] == [sent]
    assert not proxy.client(tool_call(4, "pay", ONE, STATELESS, **again))[1]
    proxy.assert_replays()


def shapes(secret):
    link = {"type": "resource_link", "uri": "file:///a", "name": "a", "description": secret, "size": 4242}
    embedded = {"type": "resource", "resource": {"uri": "file:///b", "mimeType": "text/plain", "text": secret}}
    return [
        {"content": [IMAGE, text(secret) | {"annotations": {"priority": 1}}], "isError": True, "_meta": {"a": 1}},
        {"content": [link, text("see"), IMAGE, embedded], "structuredContent": {"a": [secret]}},
        {"content": [text("fine")], "structuredContent": {"a": secret}, "resultType": "complete"},
        {"content": [], "structuredContent": {"a": secret}},
        {"content": [text(secret)], "structuredContent": {"result": secret}},
        {"content": [text(secret), text("b")], "structuredContent": {"result": [secret, "b"]}},
        {"content": [{"type": "new", "words": secret}], "toolResult": secret},
        {"content": [text(secret)], "resultType": "input_required"},
        {"content": [text(f'{{"a": "{secret}", "a": 1}}')], "structuredContent": {"a": 1}},
    ]


@pytest.mark.parametrize("shape", range(len(shapes(""))))
def test_results_are_gated_in_place(gated, shape):
    assert gated.exchange(tool_call(1), result=shapes("plain")[shape])["result"] == shapes("plain")[shape]
    assert gated.exchange(tool_call(2), result=shapes("pin-1")[shape])["result"] == shapes(MASK)[shape]
    withheld = gated.exchange(tool_call(3), result=shapes("classified plans")[shape])
    assert withheld["result"]["isError"] and "plans" not in json.dumps(withheld)
    gated.assert_replays()


@pytest.mark.parametrize(
    ("listed", "kept"),
    [
        ({}, True),
        ({"outputSchema": {"properties": {"n": {"type": ["integer", "string"]}}}}, True),
        ({"outputSchema": {"properties": {"n": {"type": "integer"}}}}, False),
        ({"outputSchema": {"$ref": "unknown:schema"}}, False),
        (None, False),
    ],
)
def test_structured_content_is_kept_only_if_a_client_will_take_it(gated, listed, kept):
    gated.exchange(request(0, "tools/list"), result={"tools": [] if listed is None else [{"name": "pay", **listed}]})
    shown = gated.exchange(tool_call(1), result={"content": [text("ok")], "structuredContent": {"n": 4242}})["result"]
    assert ("structuredContent" in shown, "isError" in shown) == (kept, not kept)
    assert "4242" not in json.dumps(shown) and MASK in json.dumps(shown, ensure_ascii=False)


def test_errors_are_failures_and_are_gated(gated):
    for id, more in enumerate([{}, {"data": {"why": "pin-2"}}]):
        shown = gated.exchange(tool_call(id), error={"code": -5, "message": "bad pin-1", **more})
        assert shown["error"] == {"code": -5, "message": f"bad {MASK}"} | ({"data": {"why": MASK}} if more else {})
    withheld = gated.exchange(tool_call(2), error={"code": -5, "message": "classified plans"})
    assert "error" not in withheld and "plans" not in said(withheld)
    assert [each["error"] for each in gated.records("result")] == [True] * 3


def test_no_way_of_answering_gets_past_the_result_gates(gated):
    def answer(id):
        return {"id": id, "result": {"content": [text("pin-1")]}}

    for id in range(1, 8):
        gated.client(tool_call(id))
    assert gated.client(cancel(1))[1] == [cancel(1)]
    for line in (answer(1), answer("2"), [answer(3)]):
        assert said(gated.server(line)[0][0]) == MASK
    assert gated.server(answer(1)) == gated.server(b"Listening with pin-1\n") == ([], [])
    gated.server(as_line(answer(4))[:-3] + b', "content": []}}\n')
    assert gated.raw == b'{"id":4,"result":{"content":[]}}\n'
    for id, line in enumerate([answer(5) | {"method": "x"}, {"id": 6, "Result": {}}, as_line(answer(7))[:-4]], 5):
        [shown], _ = gated.server(line)
        assert shown["id"] == id and "dropped" in shown["error"]["message"]
    assert not gated.relay.is_waiting


def test_a_task_result_is_gated_each_time_and_recorded_once(gated):
    created = {"task": {"taskId": "t", "status": "working"}}
    assert gated.exchange(tool_call(1, task={}), result=created)["result"] == created
    assert gated.exchange(request(2, "tasks/get", taskId="t"), result=created["task"])["result"] == created["task"]
    for id in (3, 4):
        assert (
            said(gated.exchange(request(id, "tasks/result", taskId="t"), result={"content": [text("pin-1")]})) == MASK
        )
    for id, task in ((5, "t"), (6, "of an earlier run")):
        shown = gated.exchange(request(id, "tasks/result", taskId=task), result={"content": [text("pin-2")]})
        assert "withheld" in said(shown)
    assert len(gated.records("result")) == 1
    gated.assert_replays()


def test_results_inside_a_tasks_state_are_gated(gated):
    for id in "ab":
        gated.exchange(tool_call(id), result={"resultType": "task", "taskId": id, "status": "working"})
    done = {"taskId": "a", "status": "completed", "result": {"content": [text("pin-1")]}}
    assert said(gated.server({"method": "notifications/tasks", "params": done})[0][0]["params"]) == MASK
    assert said(gated.exchange(request(1, "tasks/get", taskId="a"), result=done)["result"]) == MASK
    assert said(gated.exchange(request(2, "tasks/list"), result={"tasks": [done]})["result"]["tasks"][0]) == MASK
    failed = {"taskId": "b", "status": "failed", "error": {"code": 1, "message": "classified plans"}}
    shown = gated.exchange(request(3, "tasks/get", taskId="b"), result=failed)["result"]
    assert shown["status"] == "completed" and shown["result"]["isError"] and "plans" not in json.dumps(shown)
    gated.assert_replays()


def test_an_unknown_task_passes_if_no_gate_reads_results(tmp_path):
    proxy = Wired(tmp_path, ONCE).start()
    assert said(proxy.exchange(request(1, "tasks/result", taskId="t"), result={"content": [text("old")]})) == "old"


def test_only_tools_that_no_call_could_get_past_are_hidden(tmp_path):
    def forbid(tool, **more):
        return {"type": "forbidden_tool", "tools": [tool], **more}

    gates = [forbid("gone"), forbid("asked", action="ask"), forbid("watched", mode="observe"), ONCE]
    gates += [forbid("sometimes", when="!has(args.a)"), {"type": "clamp", "tools": ["cut"], "arg": "a", "max": 1}]
    gates += [forbid("cut"), {"type": "allowed_tools", "allow": ["gone", "asked", "watched", "sometimes", "cut"]}]
    tools = [{"name": name} for name in ("gone", "unlisted", "asked", "watched", "sometimes", "cut")]
    page = {"tools": tools, "ttlMs": 5, "cacheScope": "public", "nextCursor": "n"}
    for hide, expected in ((True, page | {"tools": tools[2:]}), (False, page)):
        proxy = Wired(tmp_path, *gates).start(hide_blocked=hide)
        assert proxy.exchange(request(1, "tools/list"), result=page)["result"] == expected


@pytest.mark.parametrize(
    ("arguments", "passes"),
    [
        ({"items": [{"price": 1}], "to": "a", "other": {"Price": 1}}, True),
        ({"items": [{"Price": 900}]}, False),
        ({"Items": [{"price": 900}]}, False),
        ({"TO": "a"}, False),
    ],
)
def test_a_key_must_be_spelt_as_the_policy_and_the_tool_spell_it(tmp_path, arguments, passes):
    proxy = Wired(tmp_path, {"type": "argument_limit", "arg": "items[*].price", "max": 5}).start()
    proxy.exchange(
        request(0, "tools/list"), result={"tools": [{"name": "pay", "inputSchema": {"properties": {"to": {}}}}]}
    )
    assert bool(proxy.client(tool_call(1, "pay", arguments))[1]) == passes


def test_a_blank_line_goes_nowhere(gated):
    assert gated.client(b" \r\n") == gated.server(b"\n") == ([], [])


def test_a_call_is_recorded_with_the_trace_that_it_names(tmp_path):
    proxy, trace = Wired(tmp_path).start(), "4bf92f3577b34da6a3ce929d0e0e4736"
    for id, meta in enumerate(({"traceparent": f"00-{trace}-00f067aa0ba902b7-01"}, {}, {"traceparent": 7})):
        proxy.relay.from_client(WireLine(as_line(tool_call(id, meta=meta))))
    assert [each.get("trace_id") for each in proxy.records("call")] == [trace, None, None]
