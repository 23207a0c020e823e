"""What is refused before any gate sees it, and the limits."""

import json

import pytest

from tests.hosts.service.serving import ASK, BUDGET, TOKENS, in_process, policy_file

CALL = {"session": "s", "id": "a", "tool": "pay", "arguments": {"amount": 1}}


@pytest.fixture
def agent(tmp_path):
    return in_process(policy_file(tmp_path, BUDGET, ASK))


def nested(levels):
    return json.dumps(CALL).replace("1}", "[" * levels + "]" * levels + "}").encode()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not one JSON value"),
        (b'{"a": 1}\n{"a": 2}', 400, "not one JSON value"),
        (b"\xff\xfe{}", 400, "UTF-8"),
        ([CALL], 400, "must be a JSON object"),
        (CALL | {"session": ""}, 400, "needs its 'session'"),
        (CALL | {"id": None}, 400, "needs its 'id'"),
        (CALL | {"id": "x" * 1025}, 400, "1024 characters"),
        (CALL | {"tool": 7}, 400, "'tool' must be text"),
        (CALL | {"caller": "ann"}, 400, "'caller' must be an object"),
        (CALL | {"result": "done"}, 400, "before it runs"),
        (CALL | {"masked": ["amount"]}, 400, "masked"),
        (CALL | {"hides_calls": True}, 400, "hides others"),
        (CALL | {"arguments": {"amount": float("nan")}}, 400, "not finite"),
        (CALL | {"arguments": '{"amount": 1e999}'}, 400, "not finite"),
        (CALL | {"type": "gap"}, 400, "'type' must be one of"),
        (CALL | {"type": ["call"]}, 400, "'type' must be one of"),
        (CALL | {"type": "approval", "approved": True}, 400, "an approval is not an event"),
        (nested(99), 400, "100 levels"),
        (nested(100_000), 400, "100 levels"),
        (CALL | {"arguments": {"text": "x" * 2**23}}, 413, "8 MiB"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_event_is_refused_with_its_cause(agent, body, status, cause):
    reply = agent.post("/v1/events", body)
    assert (reply.status_code, cause in reply.json()["error"]) == (status, True), reply.text
    assert agent.pay(300, "a")["action"] == "allow"


def test_a_body_as_editors_save_it_is_read(agent):
    assert agent.post("/v1/events", b"\xef\xbb\xbf" + json.dumps(CALL, indent=1).encode() + b"\r\n").status_code == 200
    assert agent.post("/v1/events", nested(98).replace(b'"a"', b'"b"')).status_code == 200


def test_a_body_of_no_stated_length_has_the_same_limit(agent):
    headers = agent.headers("GATEKEEPER_TOKEN")
    assert agent.http.post("/v1/events", content=iter([b" " * 2**20] * 9), headers=headers).status_code == 413


@pytest.mark.parametrize(
    "answer", [{}, {"approved": "yes"}, {"approved": True, "args": {}}, {"approved": True, "by": 1}]
)
def test_a_doubtful_answer_approves_nothing(agent, answer):
    approval = agent.pay(400)["approval"]
    assert agent.post(f"/v1/approvals/{approval}", answer, "GATEKEEPER_APPROVER_TOKEN").status_code == 400
    assert len(agent.waiting()) == 1


def test_each_token_opens_only_its_own_routes(agent):
    path, answer = f"/v1/approvals/{agent.pay(400)['approval']}", {"approved": True}
    assert agent.post(path, answer, "GATEKEEPER_TOKEN").status_code == 401
    assert agent.http.get("/v1/approvals", headers=agent.headers("GATEKEEPER_TOKEN")).status_code == 401
    assert agent.post("/v1/events", CALL, "GATEKEEPER_APPROVER_TOKEN").status_code == 401
    for wrong in ("", "Bearer", "Bearer for-agent", "Basic for-agents", "for-agents"):
        assert agent.post("/v1/events", CALL, authorization=wrong).status_code == 401
    assert [agent.http.get(path).status_code for path in ("/healthz", "/metrics", "/openapi.json")] == [200] * 3
    assert len(agent.waiting()) == 1


def test_with_only_the_agents_token_nobody_approves(tmp_path):
    agent = in_process(policy_file(tmp_path, ASK), environment={"GATEKEEPER_TOKEN": TOKENS["GATEKEEPER_TOKEN"]})
    path = f"/v1/approvals/{agent.pay(400)['approval']}"
    assert [agent.post(path, {"approved": True}, token).status_code for token in TOKENS] == [401, 401]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:8750", "content-type": "Application/JSON; charset=utf-8", "sec-fetch-mode": "cors"}, 200),
        ({"host": "[::1]:8750"}, 200),
        ({"origin": "https://example.com"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.example.com"}, 403),
        ({"host": "127.0.0.1.example.com"}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_without_a_token_what_a_web_page_could_send_is_refused(tmp_path, headers, status):
    agent = in_process(policy_file(tmp_path, ASK), environment={})
    assert agent.post("/v1/events", CALL, **headers).status_code == status
    assert agent.http.get("/v1/approvals", headers=headers).status_code == (403 if status == 403 else 200)


@pytest.mark.parametrize(("gates", "amount", "status"), [([BUDGET], 1, 429), ([ASK], 400, 429), ([ASK], 1, 200)])
def test_no_session_that_holds_anything_is_dropped_to_make_room(tmp_path, gates, amount, status):
    agent = in_process(policy_file(tmp_path, *gates), most_sessions=2)
    for session in "ab":
        agent.pay(amount, session=session)
    assert agent.post("/v1/events", CALL).status_code == status
    agent.send(type="end", session="a")
    assert agent.post("/v1/events", CALL).status_code == 200


def test_metrics_count_verdicts_and_name_nothing_that_was_sent(agent):
    agent.actions(900, 5, session="secret")
    for _ in range(2):
        agent.send(tool="secret", id="a", arguments={"secret": 1})
    agent.http.get("/secret")
    text = agent.http.get("/metrics").text
    assert 'gatekeeper_verdicts_total{action="block",error="false",gate="budget",stage="call"} 1.0' in text
    assert 'gatekeeper_verdicts_total{action="allow",error="false",gate="",stage="call"} 2.0' in text
    assert 'gatekeeper_request_seconds_count{route="/v1/events",status="200"} 4.0' in text and "secret" not in text


def test_a_call_that_could_not_be_judged_is_blocked_and_may_be_tried_again(tmp_path):
    (folder := tmp_path / "store").write_text("in the way")
    agent = in_process(policy_file(tmp_path, BUDGET), store=f"sqlite:///{folder}/store.db")
    failed = agent.pay(5, "a")
    assert (failed["action"], failed["error"], agent.health()["status"]) == ("block", True, "down")
    assert agent.post("/v1/events", {"type": "message", "session": "s", "role": "user"}).status_code == 503
    folder.unlink()
    assert (agent.pay(5, "a")["action"], agent.health()["status"]) == ("allow", "ok")
