# ruff: noqa: E402
import asyncio
import json
from dataclasses import replace
from functools import partial

import pytest

from gatekeeper import GatekeeperError
from tests.adapters.contract import Contract
from tests.adapters.scripted import ASK, CAP, CLAMP, ORIGIN, SYSTEM, Recorded, Scripted, budget, pay, read, require

require("agents")

from agents import Agent, AgentHooks, ModelSettings, RunConfig, Runner, RunState, WebSearchTool, function_tool, handoff
from agents.mcp import MCPServer
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from mcp.types import CallToolResult, TextContent, Tool

from gatekeeper.adapters.openai_agents import guard_agent

CONFIG = RunConfig(tracing_disabled=True)


class Run(Scripted):
    def __init__(self, *arguments, mode="whole", own_approval=False, options=(), config=(), **settings):
        self.config = replace(CONFIG, **dict(config))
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

    def take_over(self, other):
        self.mode, self.result = "saved", other.result

    def resume(self, always=False, **answers):
        state = self.result.to_state()
        if self.mode == "saved":
            state = asyncio.run(RunState.from_json(self.agent, json.loads(json.dumps(state.to_json()))))
        for item in state.get_interruptions():
            state.approve(item, always_approve=always) if answers[item.call_id] else state.reject(item)
        return asyncio.run(self.invoke(state))

    async def invoke(self, sent):
        if self.mode == "streamed":
            self.result = Runner.run_streamed(self.agent, sent, run_config=self.config)
            async for _ in self.result.stream_events():
                pass
        else:
            self.result = await Runner.run(self.agent, sent, run_config=self.config)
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


WEB = {"tools": [{"type": "web_search"}]}


@pytest.mark.parametrize("place", ["agent", "run"])
@pytest.mark.parametrize("extra", [{"extra_args": WEB}, {"extra_body": WEB}, {"extra_args": {"extra_body": WEB}}])
def test_refuses_a_hosted_tool_in_model_settings_unless_it_is_accepted(agent, tmp_path, place, extra):
    given = {"model_settings": ModelSettings(**extra)}
    agent = partial(agent, Recorded(tmp_path).guard, [], **{"options" if place == "agent" else "config": given})
    refused = agent()
    with pytest.raises(GatekeeperError, match="cannot be enforced on web_search,"):
        refused.say("Search.")
    assert refused.replies == [[]]
    assert agent(unguarded=["web_search"]).say("Search.") == []


def test_refuses_an_mcp_server_that_retries_unless_it_is_accepted(tmp_path):
    server = Server()
    server.max_retry_attempts = 3
    agent = partial(Run, Recorded(tmp_path).guard, options={"mcp_servers": [server]})
    with pytest.raises(GatekeeperError, match=r"(?s)'bank' repeats failed calls.*max_retry_attempts=0"):
        agent().say("Wire.")
    assert agent(unguarded=["bank"]).say("Wire.") == []


NO_PAY = {"id": "no-pay", "type": "forbidden_tool", "tools": ["pay"]}


@pytest.fixture(params=["handoff", "tool"])
def parent(request, agent):
    """Makes an agent whose first reply passes the work to `sub`."""

    def make(guard, sub):
        if request.param == "handoff":
            return agent(guard, [("h", "transfer_to_sub", {})], options={"handoffs": [sub.agent]})
        return agent(guard, [("h", "delegate", {"input": "pay"})], tools=[sub.agent.as_tool("delegate", "")])

    return make


@pytest.mark.parametrize("order", [list, reversed])
def test_a_shared_sub_agent_is_under_the_guard_of_the_parent_that_runs(parent, tmp_path, order):
    sub = Run(None, [pay("a", 1)], [], [pay("b", 2)], options={"name": "sub"})
    lenient, strict = Recorded(tmp_path / "1"), Recorded(tmp_path / "2", NO_PAY)
    parents = {live: parent(live.guard, sub) for live in order([lenient, strict])}
    parents[strict].say("Pay.")
    parents[lenient].say("Pay.")
    assert sub.ran == [("ann", 2)]
    assert "a" not in lenient.records("call", "id") and "b" not in strict.records("call", "id")
    lenient.assert_replays()
    strict.assert_replays()


def test_a_shared_sub_agent_stays_under_the_stricter_guard_after_a_pause(parent, tmp_path):
    sub = Run(None, [pay("a", 500)], [pay("b", 5000)], options={"name": "sub"})
    _, strict = parent(Recorded(tmp_path / "1").guard, sub), parent(Recorded(tmp_path / "2", CAP, ASK).guard, sub)
    assert strict.say("Pay.") == ["a"]
    assert strict.resume(a=True) == []
    assert sub.ran == [("ann", 500)]


def test_a_run_that_starts_at_a_shared_sub_agent_is_under_every_parents_guard(parent, tmp_path):
    sub = Run(None, [pay("a", 1)], options={"name": "sub"})
    parents = [parent(Recorded(tmp_path, *gates).guard, sub) for gates in ([], [NO_PAY])]
    sub.say("Pay.")
    assert "'no-pay'" in sub.seen["a"]
    assert [each.ran for each in (sub, *parents)] == [[], [], []]


@pytest.mark.parametrize("order", [list, reversed])
def test_a_sub_agents_own_guard_and_its_parents_both_hold(parent, tmp_path, order):
    own, above = order([Recorded(tmp_path / "1", CAP, ASK), Recorded(tmp_path / "2", ASK, budget(2))])
    replies = [pay("a", 5000)], [pay("b", 500)], [pay("c", 1)], [pay("d", 2)], [read("e", "pin")]
    sub = Run(own.guard, *replies, options={"name": "sub"})
    run = parent(above.guard, sub)
    assert run.say("Pay.") == ["b"]
    assert run.resume(b=True) == []
    assert sub.ran == [("ann", 500), ("ann", 1), "pin"]
    assert sub.seen["e"] == "the pin is ████████"
    own.assert_replays()
    above.assert_replays()


def test_guards_what_a_clone_of_a_sub_agent_leads_to(tmp_path):
    sub, last = Run(None, options={"name": "sub"}), Run(None, [pay("a", 1)], options={"name": "last"})
    clerk = Run(Recorded(tmp_path, NO_PAY).guard, options={"handoffs": [sub.agent]})
    clerk.agent.handoffs = [sub.agent.clone(handoffs=[last.agent])]
    clerk.say("Hello.")
    last.say("Pay.")
    assert "'no-pay'" in last.seen["a"]


def test_one_guard_on_a_parent_and_its_sub_agent_charges_once(parent, tmp_path):
    live = Recorded(tmp_path, budget(2))
    sub = Run(live.guard, [pay("a", 1)], [pay("b", 2)], [pay("c", 3)], options={"name": "sub"})
    parent(live.guard, sub).say("Pay.")
    assert sub.ran == [("ann", 1), ("ann", 2)]
