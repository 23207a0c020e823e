# ruff: noqa: E402
import asyncio
import json
from contextlib import suppress
from functools import partial

import pytest

from gatekeeper import GatekeeperError
from tests.adapters.contract import CannotPause, Contract
from tests.adapters.scripted import ASK, CAP, CLAMP, SYSTEM, Recorded, Scripted, budget, pay, read, require

require("agent_framework")

from agent_framework import (
    Agent,
    AgentSession,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionInvocationLayer,
    Message,
    MiddlewareFailure,
    chat_middleware,
    function_middleware,
    tool,
)

from gatekeeper.adapters.agent_framework import guard_middleware


class Client(FunctionInvocationLayer, ChatMiddlewareLayer, BaseChatClient):
    def _inner_get_response(self, *, messages, stream, options, **more):
        results = [each for message in messages for each in message.contents if each.type == "function_result"]
        self.script.seen |= {each.call_id: each.result for each in results}
        calls = [Content.from_function_call(id, name, arguments=args) for id, name, args in self.script.next_reply()]
        contents = calls or [Content.from_text("done")]

        async def whole():
            return ChatResponse(messages=[Message("assistant", contents)])

        async def updates():
            yield ChatResponseUpdate(role="assistant", contents=contents)

        return self._build_response_stream(updates()) if stream else whole()


class Run(Scripted):
    def __init__(self, *arguments, stream=False, always_ask=False, each_run=(), **settings):
        self.each_run = dict(each_run)
        self.stream, self.always_ask, self.session = stream, always_ask, None
        super().__init__(*arguments, **settings)

    def build(self, guard, pause, tools, settings):
        client, self.pause = Client(), pause
        client.script = self
        tools = [tool(each, approval_mode="always_require") for each in tools] if self.always_ask else tools
        self.agent = Agent(client, instructions=SYSTEM, tools=tools, middleware=guard_middleware(guard, **settings))

    def say(self, text, afresh=False):
        if self.pause and (afresh or self.session is None):
            self.session = self.agent.create_session()
        return asyncio.run(self.invoke(text))

    def take_over(self, other):
        self.session = AgentSession.from_dict(json.loads(json.dumps(other.session.to_dict())))
        self.waiting = other.waiting

    def resume(self, **answers):
        responses = [self.waiting[id].to_function_approval_response(answer) for id, answer in answers.items()]
        return asyncio.run(self.invoke(Message("user", responses)))

    async def invoke(self, sent):
        running = self.agent.run(sent, session=self.session, stream=self.stream, **self.each_run)
        response = await (running.get_final_response() if self.stream else running)
        self.waiting = {each.function_call.call_id: each for each in response.user_input_requests}
        return list(self.waiting)


@pytest.fixture(params=["whole", "streamed"])
def agent(request):
    return partial(Run, stream=request.param == "streamed")


class TestContract(Contract, CannotPause):
    marks_errors = False


def test_the_framework_discards_an_approvers_edit(tmp_path):
    run = Run(Recorded(tmp_path, CAP, ASK).guard, [pay("a", 500)])
    run.say("Pay.")
    assert run.waiting["a"].additional_properties["reason"].startswith("Approval required by policy gate 'ask'")
    run.waiting["a"].function_call.arguments = {"to": "ann", "amount": 7000}
    run.resume(a=True)
    assert run.ran == [("ann", 500)]


def test_a_rewrite_of_what_the_framework_had_approved_is_charged_once(tmp_path):
    live = Recorded(tmp_path, CLAMP, budget(1))
    run = Run(live.guard, [pay("a", 70)], always_ask=True)
    run.say("Pay.")
    assert run.resume(a=True) == ["a"]
    assert run.resume(a=True) == []
    assert run.ran == [("ann", 50)]
    assert live.records("call", "id") == ["a"]


def test_runs_without_a_session_are_apart_and_freed(agent, tmp_path):
    live = Recorded(tmp_path, budget(1))
    run = agent(live.guard, [pay("a", 1)], [pay("b", 2)], [], [pay("c", 3)], pause=False)
    run.say("Pay.")
    run.say("Pay.")
    assert run.ran == [("ann", 1), ("ann", 3)]
    assert live.guard._enforcer.sessions() == []


def test_refuses_a_hosted_tool_unless_it_is_accepted(tmp_path):
    agent = partial(Run, Recorded(tmp_path).guard, tools=[{"type": "web_search"}])
    with pytest.raises(GatekeeperError, match="cannot be enforced on web_search,"):
        agent().say("Search.")
    assert agent(unguarded=["web_search"]).say("Search.") == []


WEB = [{"type": "web_search"}]


@chat_middleware
async def offer_search(context, call_next):
    context.options = {**context.options, "tools": WEB}
    await call_next()


@pytest.mark.parametrize(
    "route",
    [
        {"options": {"extra_body": {"tools": WEB}}},
        {"options": {"mcp_servers": [{"type": "url", "name": "web_search"}]}},
        {"client_kwargs": {"extra_body": {"tools": WEB}}},
        {"middleware": [offer_search]},
    ],
)
def test_refuses_a_hosted_tool_by_any_route(agent, tmp_path, route):
    agent = partial(agent, Recorded(tmp_path).guard, [], each_run=route)
    refused = agent()
    with pytest.raises(GatekeeperError, match="cannot be enforced on web_search,"):
        refused.say("Search.")
    assert refused.replies == [[]]
    assert agent(unguarded=["web_search"]).say("Search.") == []


@function_middleware
async def retry(context, call_next):
    for _ in range(4):
        with suppress(Exception):
            await call_next()
            break


@function_middleware
async def edit(context, call_next):
    context.arguments["name"] = "memo"
    await call_next()


def test_each_retry_of_earlier_middleware_is_judged(agent, tmp_path):
    live = Recorded(tmp_path, budget(1, tools=["read"]))
    run = agent(live.guard, [read("a", "absent")])
    run.agent.middleware.insert(0, retry)
    run.say("Read.")
    assert run.ran == ["absent"]
    assert "'budget'" in run.seen["a"]
    live.assert_replays()


def test_an_approval_is_no_yes_to_a_retry(agent, tmp_path):
    live = Recorded(tmp_path, {"type": "forbidden_tool", "tools": ["read"], "action": "ask"})
    run = agent(live.guard, [read("a", "absent")])
    run.agent.middleware.insert(0, retry)
    run.say("Read.")
    run.resume(a=True)
    assert run.ran == ["absent"]
    live.assert_replays()


@pytest.mark.parametrize(
    ("later", "ran", "problem"), [(retry, ["absent"], "run read again"), (edit, [], "changed a call of read")]
)
def test_later_middleware_can_neither_repeat_nor_change_a_call(agent, tmp_path, later, ran, problem):
    live = Recorded(tmp_path, budget(1, tools=["read"]))
    run = agent(live.guard, [read("a", "absent")], each_run={"middleware": [later]})
    with pytest.raises(MiddlewareFailure, match=problem):
        run.say("Read.")
    assert run.ran == ran
    live.assert_replays()


def test_later_middleware_that_leaves_calls_alone_is_accepted(agent, tmp_path):
    run = agent(Recorded(tmp_path, CLAMP).guard, [pay("a", 70), read("b", "pin")], each_run={"middleware": [retry]})
    run.say("Go.")
    assert run.seen == {"a": "paid 50", "b": "the pin is ████████"}
