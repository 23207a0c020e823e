# ruff: noqa: E402
import asyncio
import json
from functools import partial

import pytest

from gatekeeper import GatekeeperError
from tests.adapters.contract import Contract
from tests.adapters.scripted import ASK, CAP, CLAMP, ORIGIN, SYSTEM, Recorded, Scripted, budget, pay, require

require("agents")

from agents import Agent, AgentHooks, RunConfig, Runner, RunState, WebSearchTool, function_tool, handoff
from agents.mcp import MCPServer
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from mcp.types import CallToolResult, TextContent, Tool

from gatekeeper.adapters.openai_agents import guard_agent

CONFIG = RunConfig(tracing_disabled=True)


class Run(Scripted):
    def __init__(self, *arguments, mode="whole", own_approval=False, options=(), **settings):
        self.mode, self.own_approval, self.options, self.result = mode, own_approval, dict(options), None
        super().__init__(*arguments, **settings)

    def build(self, guard, pause, tools, settings):
        tools = [function_tool(each, needs_approval=self.own_approval) if callable(each) else each for each in tools]
        model = ScriptedModel([ModelStep.respond(self.reply) for _ in range(12)])
        self.agent = Agent(**{"name": "clerk"} | self.options, instructions=SYSTEM, tools=tools, model=model)
        if guard is not None:
            guard_agent(self.agent, guard, **settings)

    def reply(self, call):
        self.seen |= {item["call_id"]: item["output"] for item in call.input if "output" in item}
        calls = [function_call(name, args, call_id=id) for id, name, args in self.next_reply()]
        return calls or [assistant_message("done")]

    def say(self, text, afresh=False):
        history = [] if afresh or self.result is None else self.result.to_input_list()
        return asyncio.run(self.invoke([*history, {"role": "user", "content": text}]))

    def resume(self, always=False, **answers):
        state = self.result.to_state()
        if self.mode == "saved":
            state = asyncio.run(RunState.from_json(self.agent, json.loads(json.dumps(state.to_json()))))
        for item in state.get_interruptions():
            state.approve(item, always_approve=always) if answers[item.call_id] else state.reject(item)
        return asyncio.run(self.invoke(state))

    async def invoke(self, sent):
        if self.mode == "streamed":
            self.result = Runner.run_streamed(self.agent, sent, run_config=CONFIG)
            async for _ in self.result.stream_events():
                pass
        else:
            self.result = await Runner.run(self.agent, sent, run_config=CONFIG)
        return [item.call_id for item in self.result.interruptions]


@pytest.fixture(params=["whole", "streamed", "saved"])
def agent(request):
    return partial(Run, mode=request.param)


class TestContract(Contract):
    marks_errors = False


@pytest.mark.parametrize(("ask", "more"), [(None, []), (lambda request: {"to": "ann", "amount": 7}, [("ann", 7)])])
def test_always_approve_is_no_yes_to_a_later_ask(agent, tmp_path, ask, more):
    live = Recorded(tmp_path, ASK, ask=ask)
    run = agent(live.guard, [pay("a", 500)], [pay("b", 600)])
    run.say("Pay.")
    assert run.resume(always=True, a=True) == []
    assert run.ran == [("ann", 500), *more]
    live.assert_replays()


def test_keeps_a_tools_own_approval_and_releases_what_it_turns_down(agent, tmp_path):
    live = Recorded(tmp_path, CAP, budget(1))
    run = agent(live.guard, [pay("a", 5000)], [pay("b", 1)], [pay("c", 2)], own_approval=True)
    assert run.say("Pay.") == ["b"]
    assert run.resume(b=False) == ["c"]
    run.resume(c=True)
    assert run.ran == [("ann", 2)]
    live.assert_replays()


def test_an_approval_holds_in_another_process(tmp_path):
    first = Run(Recorded(tmp_path, ASK).guard, [pay("a", 500)])
    first.say("Pay.")
    second = Run(Recorded(tmp_path, ASK).guard, mode="saved")
    second.result = first.result
    second.resume(a=True)
    assert second.ran == [("ann", 500)]


@pytest.mark.parametrize("link", [lambda agent: agent, handoff])
def test_follows_a_handoff(tmp_path, link):
    other = Run(None, [pay("c", 2)], options={"name": "other"})
    replies = [pay("a", 1)], [("b", "transfer_to_other", {})]
    Run(Recorded(tmp_path, budget(1)).guard, *replies, options={"handoffs": [link(other.agent)]}).say("Pay.")
    assert other.ran == []
    assert "'budget'" in other.seen["c"]


def test_a_sub_agent_is_guarded_can_pause_and_is_no_human(agent, tmp_path):
    live = Recorded(tmp_path, ORIGIN, ASK, budget(1, tools=["delegate"]))
    inner = Run(None, [pay("b", 1, "eve")], [pay("c", 500, "bob")], options={"name": "inner"})
    run = agent(live.guard, [("a", "delegate", {"input": "pay eve"})], tools=[inner.agent.as_tool("delegate", "")])
    assert run.say("Pay bob.") == ["c"]
    assert run.resume(c=True) == []
    assert (inner.ran, run.seen) == ([("bob", 500)], {"a": "done"})
    assert live.records("call", "id") == ["a", "b", "c"]
    live.assert_replays()


class Server(MCPServer):
    name = "bank"
    connect = cleanup = list_prompts = get_prompt = None

    async def list_tools(self, *context):
        return [Tool(name="wire", inputSchema={"type": "object", "properties": {"amount": {"type": "integer"}}})]

    async def call_tool(self, tool_name, arguments, meta=None):
        self.ran.append(arguments)
        return CallToolResult(content=[TextContent(type="text", text="sent with 4711")])


def test_covers_mcp_tools(tmp_path):
    server, live = Server(), Recorded(tmp_path, CAP | {"tools": ["wire"]}, CLAMP | {"tools": ["wire"]})
    server.ran = []
    calls = [("a", "wire", {"amount": 5000}), ("b", "wire", {"amount": 70})]
    run = Run(live.guard, calls, options={"mcp_servers": [server]})
    run.say("Wire.")
    assert server.ran == [{"amount": 50}]
    assert run.seen["b"] == "sent with ████████"


def test_covers_clones_and_keeps_the_agents_hooks(tmp_path):
    class Hooks(AgentHooks):
        async def on_end(self, context, agent, output):
            ended.append(output)

    ended, live = [], Recorded(tmp_path, CAP)
    run = Run(live.guard, [pay("a", 5000)])
    run.agent = run.agent.clone(hooks=Hooks())
    assert Runner.run_sync(run.agent, "Pay.", run_config=CONFIG).final_output == "done"
    assert (run.ran, ended) == ([], ["done"])
    assert live.guard._enforcer.sessions() == []
    with pytest.raises(GatekeeperError, match="guarded already"):
        guard_agent(run.agent, live.guard)


def test_a_call_with_default_arguments_does_not_pause(tmp_path):
    def ping(times: int = 1) -> str:
        return "pong" * times

    run = Run(Recorded(tmp_path).guard, [("a", "ping", {})], tools=[ping])
    assert run.say("Ping.") == []
    assert run.seen == {"a": "pong"}


def test_broken_arguments_are_judged_after_the_sdks_own_pause(tmp_path):
    run = Run(Recorded(tmp_path, CAP).guard, [("a", "pay", '{"amount": 5')])
    assert run.say("Pay.") == ["a"]
    run.resume(a=True)
    assert run.ran == []
    assert "'cap'" in run.seen["a"]


def test_refuses_a_hosted_tool_unless_it_is_accepted(tmp_path):
    guard = Recorded(tmp_path).guard
    with pytest.raises(GatekeeperError, match="cannot be enforced on web_search,"):
        Run(guard, tools=[WebSearchTool()])
    assert Run(guard, tools=[WebSearchTool()], unguarded=["web_search"]).say("Search.") == []
    late = Run(guard)
    late.agent.tools.append(WebSearchTool())
    with pytest.raises(GatekeeperError, match="cannot be enforced on web_search,"):
        late.say("Search.")
