import json

import pytest

from gatekeeper import Approvals, Policy, ToolCall, read_capture, replay
from tests.hosts.service.serving import ASK, BUDGET, SHARED, eventually, in_process, policy_file

pytestmark = pytest.mark.parametrize("store", ["memory", "sqlite", "postgresql"], indirect=True)
REDACT = '[[result_gate]]\ntype = "pattern"\naction = "redact"\npattern = "CODE-[0-9]+"\n'


@pytest.fixture
def serve(store, tmp_path):
    """Whatever a test sends, the recording must replay with no change."""
    record = True if store else str(tmp_path / "recording.jsonl")

    def start(*gates, more="", **settings):
        return in_process(policy_file(tmp_path, *gates, more=more), store=store, record=record, **settings)

    start.recorded = lambda: list(read_capture(store or record))
    yield start
    found = replay(start.recorded(), baseline="recorded", candidate=Policy.load(tmp_path / "policy.toml"))
    assert (found.divergences, found.summary.unreadable) == ([], 0)


def test_a_call_gets_its_whole_verdict(serve, tmp_path):
    agent = serve(
        {"id": "cap", "type": "clamp", "arg": "amount", "max": 100}, {"type": "forbidden_tool", "tools": "rm"}
    )
    allowed, rewritten, blocked = agent.pay(5), agent.pay(900), agent.send(tool="rm", id=1, arguments={})
    assert (allowed["action"], allowed["gate"], allowed["arguments"]) == ("allow", None, {"amount": 5})
    assert (rewritten["action"], rewritten["gate"], rewritten["arguments"]) == ("mutate", "cap", {"amount": 100})
    assert blocked["refusal"].startswith("Blocked by policy gate 'forbidden_tool-1'") and "arguments" not in blocked
    assert rewritten["provenance"]["rule"] == "clamp.max"
    assert allowed["policy"] == Policy.load(tmp_path / "policy.toml").fingerprint


def test_a_call_sent_again_is_charged_and_recorded_once(serve):
    agent = serve(BUDGET)
    first = agent.pay(300, "a")
    assert [agent.pay(300, "a"), agent.pay(300.0, "a")] == [first, first]
    assert agent.actions(200, 1) == ["allow", "block"]
    assert sum(isinstance(each, ToolCall) for each in serve.recorded()) == 3


@pytest.mark.parametrize("other", [{"arguments": {"amount": 2}}, {"tool": "x"}, {"caller": {"a": 1}}, {"cwd": "/"}])
def test_an_id_is_for_one_call(serve, other):
    agent, call = serve(BUDGET), {"session": "s", "id": "a", "tool": "pay", "arguments": {"amount": 1}}
    assert [agent.post("/v1/events", each).status_code for each in (call, call | other)] == [200, 409]
    assert agent.post("/v1/events", call | other | {"session": "t"}).status_code == 200


def test_the_time_is_the_servers(serve):
    agent = serve(BUDGET | {"window": "1h"})
    assert [agent.pay(400, timestamp=at)["action"] for at in ("2020-01-01T00:00:00Z", 4e9)] == ["allow", "block"]


def test_an_agent_cannot_bring_its_own_verdict(serve):
    assert serve(BUDGET).pay(900, verdict={"action": "allow"}, policy="x", resolved={})["action"] == "block"


def test_the_caller_comes_from_the_session_or_the_call(serve):
    agent = serve(SHARED)
    assert agent.actions(1) == ["block"]
    for session in "st":
        assert agent.send(type="session", session=session, caller={"customer": "ann"}) == {"accepted": True}
    assert [*agent.actions(400), *agent.actions(400, session="t")] == ["allow", "block"]
    assert [*agent.actions(400, caller={"customer": "bob"}), *agent.actions(400)] == ["allow", "block"]


def test_messages_reach_the_gates_and_an_end_frees_the_session(serve):
    agent = serve({"type": "cel", "expression": 'last_user_message != "yes"'}, BUDGET)
    agent.send(type="message", role="user", text="no")
    assert agent.actions(1) == ["block"]
    for _ in range(2):
        agent.send(type="session", labels={"team": "red"})
        agent.send(type="turn", finish_reason="tool_calls")
        agent.send(type="message", role="user", text="yes")
        assert [agent.pay(400, "a")["action"], *agent.actions(400)] == ["allow", "block"]
        agent.send(type="end")
    assert [each.labels for each in serve.recorded() if getattr(each, "labels", None)] == [{"team": "red"}] * 2


def test_a_result_gets_its_verdict_once(serve):
    agent = serve(BUDGET, more=REDACT)
    for id, result in (("a", "use CODE-7"), ("b", ["plain", "\ud83d"])):
        agent.pay(1, id)
        first = agent.send(type="result", id=id, result=result)
        assert agent.send(type="result", id=id, result=result) == first
        assert (first["action"], "CODE" in str(first["result"])) == ("mutate" if id == "a" else "allow", False)
    assert first["result"] == result
    assert agent.post("/v1/events", {"type": "result", "session": "s", "id": "a", "result": "x"}).status_code == 409


def test_a_result_of_a_call_that_was_not_let_through_is_withheld(serve):
    agent = serve(BUDGET, ASK)
    assert [agent.pay(900, "blocked")["action"], agent.pay(400, "asks")["action"]] == ["block", "ask"]
    for id in ("blocked", "asks", "unheard"):
        verdict = agent.send(type="result", id=id, result="done")
        assert (verdict["action"], "result" in verdict) == ("block", False)


@pytest.mark.parametrize("amount", [300, 400], ids=["allowed", "asking"])
def test_a_call_that_was_not_run_gives_its_charge_back_and_is_blocked_from_then_on(serve, amount):
    agent = serve(BUDGET, ASK)
    agent.pay(amount, "a")
    assert "result" not in agent.send(type="result", id="a", status="denied", result="unjudged")
    assert [agent.pay(amount, "a")["action"], *agent.actions(250, 250), agent.waiting()] == [
        "block",
        "allow",
        "allow",
        [],
    ]


@pytest.mark.parametrize(("approved", "action", "after"), [(True, "allow", "block"), (False, "block", "allow")])
def test_an_ask_is_answered_once_and_the_agent_learns_it_by_repeating(serve, approved, action, after):
    agent = serve(BUDGET, ASK)
    asked = agent.pay(400, "a")
    assert agent.pay(400, "a") == asked and asked["action"] == "ask"
    [listed] = agent.waiting()
    assert [listed[key] for key in ("id", "call", "arguments")] == [asked["approval"], "a", {"amount": 400}]
    answered = agent.answer(asked["approval"], approved, by="ines").json()
    assert agent.pay(400, "a") == answered and answered["action"] == action
    assert [agent.answer(asked["approval"], again).status_code for again in (True, False)] == [409, 409]
    assert (agent.waiting(), agent.actions(200)) == ([], [after])
    assert [(each.approved, each.by) for each in serve.recorded() if hasattr(each, "by")] == [(approved, "ines")]


def test_an_edit_is_judged_again_and_comes_back_as_a_rewrite(serve):
    agent = serve(BUDGET, ASK)
    again = agent.answer(agent.pay(450, "a")["approval"], arguments={"amount": 350}, by="ines").json()
    assert (again["action"], agent.pay(450, "a")["approval"]) == ("ask", again["approval"])
    agent.answer(again["approval"])
    assert [agent.pay(450, "a")[key] for key in ("action", "arguments")] == ["mutate", {"amount": 350}]
    assert agent.actions(150, 1) == ["allow", "block"]
    assert (
        agent.answer(agent.pay(400, "b", session="t")["approval"], arguments={"amount": 900}).json()["gate"] == "budget"
    )
    assert next(each.by for each in serve.recorded() if hasattr(each, "by")) == "ines"


def test_an_ask_expires_and_frees_what_other_sessions_share(serve):
    agent, ann = serve(SHARED, ASK, ask_seconds=0.3), {"customer": "ann"}
    asked = agent.pay(400, "a", caller=ann)
    eventually(lambda: not agent.waiting())
    assert agent.actions(300, session="t", caller=ann) == ["allow"]
    assert agent.answer(asked["approval"]).status_code == 409
    assert "no approval came in time" in agent.pay(400, "a", caller=ann)["reason"]
    assert agent.answer(asked["approval"]).status_code == 409


def test_an_ask_ends_with_its_session(serve):
    agent = serve(ASK)
    asked = agent.pay(400)
    agent.send(type="end")
    assert agent.waiting() == []
    assert [agent.answer(id).status_code for id in (asked["approval"], "nothing", "a%00b")] == [404] * 3


def test_an_answer_given_in_the_store_reaches_the_agent(serve, store):
    agent = serve(ASK)
    approval = agent.pay(400, "a")["approval"]
    if store:
        Approvals(store).answer(approval, True, by="ines")
    else:
        agent.answer(approval)
    assert (agent.answer(approval, False).status_code, agent.pay(400, "a")["action"]) == (409, "allow")


def test_the_recording_has_the_trace_of_the_request(serve):
    trace, call = "4bf92f3577b34da6a3ce929d0e0e4736", {"session": "s", "tool": "pay", "arguments": {}}
    agent = serve(BUDGET)
    for id, header in enumerate((f"00-{trace}-00f067aa0ba902b7-01", "nonsense")):
        agent.post("/v1/events", call | {"id": id}, traceparent=header)
    agent.post("/v1/events", json.dumps(call | {"id": 2, "trace_id": "own"}).encode())
    assert [each.trace_id for each in serve.recorded() if isinstance(each, ToolCall)] == [trace, None, "own"]


def test_a_call_that_failed_cannot_be_run_again_uncharged(serve):
    agent = serve(BUDGET | {"count": "succeeded"})
    agent.pay(500, "a")
    agent.send(type="result", id="a", result="declined", error=True)
    again = agent.post("/v1/events", {"session": "s", "id": "a", "tool": "pay", "arguments": {"amount": 500}})
    assert (again.status_code, agent.actions(500, 1)) == (409, ["allow", "block"])
