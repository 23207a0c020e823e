"""A policy on an agent of the OpenAI Agents SDK.

A sub-agent is under its own guard, and then those of the agents by which the run came to it. Where the run does not
show that way (it is restored from JSON there, or starts at an agent with no guard), it is under those of all agents
that lead to it. Without a store, a call resumed in another process is judged with the run's first input only. The SDK
pauses for arguments that are blank or no JSON object, and they are judged once approved. Refusals and rewritten results
are plain text, and a call that times out keeps its charge.
"""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar, Unpack
from weakref import WeakKeyDictionary

from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._live.plain import failure_text, plain_result
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Message, ToolCall
from gatekeeper.adapters._bridge import Bridge, Settings, inside_tool, needs, new_run_id, said
from gatekeeper.adapters._hosted import hosted_tools, tool_label

with needs("openai-agents", "openai-agents"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        ModelSettings,
        RunContextWrapper,
        Tool,
        ToolGuardrailFunctionOutput,
        ToolOutputGuardrail,
        ToolOutputGuardrailData,
    )
    from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
    from agents.run_internal import run_loop
    from agents.run_internal.turn_preparation import get_model_settings
    from agents.tool import (
        ProgrammaticToolCallingTool,
        ToolSearchTool,
        maybe_invoke_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from agents.tool_context import ToolContext
    from agents.util._approvals import evaluate_function_tool_approval

__all__ = ["guard_agent"]

_A = TypeVar("_A", bound=Agent[Any])
# These only find or call function tools, each call of which is judged.
_HARMLESS = (ToolSearchTool, ProgrammaticToolCallingTool)
_REQUEST_SETTINGS: ContextVar[tuple[Agent[Any], ModelSettings]] = ContextVar("gatekeeper request settings")
_OWN_CLASS = "_gatekeeper_own_class"
_OTHER_POLICY = "another policy blocks it"


def guard_agent(agent: _A, guard: Guard | PolicySource, **settings: Unpack[Settings]) -> _A:
    """Enforce a `Guard` or a policy on this agent, and on those it hands off to or uses as tools, all in place.

    The session is the run. A `session` function is given the run's context wrapper.
    """
    if isinstance(agent, _Guarded) and agent._own is not None:
        raise GatekeeperError(f"the agent '{agent.name}' is guarded already")
    bridge = Bridge(guard, settings)
    _refuse_hosted(agent.tools, bridge)
    vars(run_loop)["get_model_settings"] = _noted_settings
    _attach(_subclassed(agent, bridge), [bridge])
    return agent


def _noted_settings(agent: Agent[Any], *arguments: Any, **options: Any) -> ModelSettings:
    """Stands in for the SDK's function, since no hook is shown the settings that a `RunConfig` adds to a request."""
    settings = get_model_settings(agent, *arguments, **options)
    if isinstance(agent, _Guarded):
        _REQUEST_SETTINGS.set((agent, settings))
    return settings


class _Guarded(Agent[Any]):
    """Mixed into an agent's class, so that MCP tools, tools added later and the agent's clones are all covered."""

    _own: ClassVar[Bridge | None]
    _above: ClassVar[WeakKeyDictionary[Bridge, None]]
    """The guards of the agents that lead to this one, in order. Weak, since a server may make one for each request."""
    _first_above: ClassVar[Bridge | None] = None
    """Keeps the agent guarded once those agents are gone."""

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        bridges = _guards(self, run_context)
        _attach(self, bridges)
        tools = await super().get_all_tools(run_context)
        for bridge in bridges:
            _refuse_hosted(tools, bridge)
            _refuse_retries(self.mcp_servers, bridge)
        return [_GuardedTool(tool, self, bridges).tool if isinstance(tool, FunctionTool) else tool for tool in tools]


def _subclassed(agent: Any, own: Bridge | None) -> _Guarded:
    known = isinstance(agent, _Guarded)
    members = {"_own": own, "_above": WeakKeyDictionary(agent._above if known else {})}
    agent.__class__ = type(type(agent).__name__, (type(agent),) if known else (_Guarded, type(agent)), members)
    vars(agent)[_OWN_CLASS] = True
    assert isinstance(agent, _Guarded)
    return agent


def _protect(agent: Any, bridges: list[Bridge]) -> None:
    """Put an agent under the guards of one that leads to it."""
    for bridge in bridges if isinstance(agent, Agent) else ():
        if not isinstance(agent, _Guarded):
            _refuse_hosted(agent.tools, bridge)
            type(_subclassed(agent, None))._first_above = bridge
        elif _OWN_CLASS not in vars(agent):
            # A clone may lead to other agents than its original does.
            _attach(_subclassed(agent, agent._own), list(agent._above))
        if bridge not in agent._above and bridge is not agent._own:
            agent._above[bridge] = None
            _attach(agent, [bridge])


def _attach(agent: Agent[Any], bridges: list[Bridge]) -> None:
    if not isinstance(agent.hooks, _AgentHooks):
        agent.hooks = _AgentHooks(agent.hooks)
    for handoff in agent.handoffs:
        target = getattr(handoff, "_agent_ref", None)
        _protect(handoff if target is None else target(), bridges)
    for tool in agent.tools:
        _protect(getattr(tool, "_agent_instance", None), bridges)


def _refuse_hosted(tools: list[Tool], bridge: Bridge) -> None:
    bridge.refuse_unseen(tool_label(tool) for tool in tools if not isinstance(tool, (FunctionTool, *_HARMLESS)))


def _refuse_retries(servers: Iterable[Any], bridge: Bridge) -> None:
    for server in servers:
        if getattr(server, "max_retry_attempts", 0) and not bridge.accepts(server.name):
            raise GatekeeperError(
                f"the MCP server '{server.name}' repeats failed calls, and the policy would see only the first",
                hint=f"set max_retry_attempts=0, or accept this by adding {server.name!r} to `unguarded`",
            )


@dataclass
class _AgentsRun:
    restored: bool
    """It was read back from JSON, and the model has not replied since."""
    sessions: dict[Bridge, str | None] = field(default_factory=dict)
    """The guards that it has come under, each with the session made up for it, once one is needed."""

    def __deepcopy__(self, memo: object) -> Self:
        return replace(self, sessions=dict(self.sessions))

    def session(self, bridge: Bridge, paused: list[str]) -> str:
        made_up = next((id for other, id in self.sessions.items() if id and other.shares_guard(bridge)), None)
        if made_up is None:
            holders = next(filter(None, map(bridge.holders, reversed(paused if self.restored else []))), [new_run_id()])
            if len(holders) > 1:
                raise GatekeeperError("several paused runs have this call's id", hint="name each run's session")
            made_up = self.sessions[bridge] = holders[0]
        return made_up


def _run_of(context: RunContextWrapper[Any], *, starting: bool = False) -> _AgentsRun:
    """The SDK has no run id. A run's usage is the one object that all its contexts share and that a pause copies."""
    run: _AgentsRun = vars(context.usage).setdefault("_gatekeeper_run", _AgentsRun(restored=not starting))
    return run


def _guards(agent: Any, context: RunContextWrapper[Any]) -> list[Bridge]:
    """An agent's own guard, then those of the agents by which this run has come to it."""
    if not isinstance(agent, _Guarded):
        return []
    run, own = _run_of(context), [agent._own] if agent._own else []
    above = [bridge for bridge in run.sessions if bridge in agent._above]
    if not above and (not own or (run.restored and not run.sessions)):
        # The run does not show where it came from, so any of them may be the one.
        above = list(agent._above)
    bridges: list[Bridge] = []
    for bridge in (*own, *above):
        run.sessions.setdefault(bridge, None)
        if not any(map(bridge.shares_guard, bridges)):
            bridges.append(bridge)
    return bridges


async def _using(
    context: RunContextWrapper[Any], bridge: Bridge, call_ids: list[str]
) -> AbstractContextManager[Conversation]:
    run, session = _run_of(context), bridge.named(context)
    if session is None and run.restored:
        session = await bridge.off_loop(run.session, bridge, call_ids)
    return bridge.using(session or run.session(bridge, call_ids), context)


class _AgentHooks(AgentHooks[Any]):
    """Follows the conversation, and passes every event on to the agent's own hooks."""

    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self.own = own or AgentHooks()

    async def on_start(self, context: Any, agent: Any) -> None:
        _run_of(context, starting=True)
        await self.own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        for bridge, made_up in _run_of(context).sessions.items():
            if made_up is not None and not inside_tool():
                bridge.end(made_up)
        await self.own.on_end(context, agent, output)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        _protect(agent, _guards(source, context))
        await self.own.on_handoff(context, agent, source)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]) -> None:
        items = _as_dicts(input_items)
        answered = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        prompted = bool(items) and items[-1].get("role") == "user"
        for bridge in _guards(agent, context):
            bridge.refuse_unseen(hosted_tools(vars(_request_settings(agent))))
            with await _using(context, bridge, answered) as conversation:
                said_so_far = _said_in(system_prompt, items)
                await bridge.off_loop(partial(conversation.before_reply, said_so_far, answered, prompted=prompted))
        _run_of(context).restored = False
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        await self.own.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self.own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        await self.own.on_tool_end(context, agent, tool, result)


def _request_settings(agent: Agent[Any]) -> ModelSettings:
    noted = _REQUEST_SETTINGS.get(None)
    if noted is None or noted[0] is not agent:
        raise GatekeeperError("this version of the OpenAI Agents SDK hides a request's settings from the adapter")
    return noted[1]


class _GuardedTool:
    """`tool` is a copy of a function tool that is judged at approval, and whose result is replaced by a guardrail.

    Each guard judges the call as the one before it left it, and the result goes back through them in reverse.
    """

    def __init__(self, original: FunctionTool, agent: Agent[Any], bridges: list[Bridge]) -> None:
        self._original = original
        self._agent = agent
        self._bridges = bridges
        self._replacements: WeakKeyDictionary[ToolContext[Any], str] = WeakKeyDictionary()
        self._failed: WeakKeyDictionary[RunContextWrapper[Any], bool] = WeakKeyDictionary()
        self._inner = set_function_tool_failure_error_function(copy(original), self._on_failure)
        self.tool = copy(original)
        self.tool.needs_approval = self._needs_approval
        self.tool.on_invoke_tool = self._invoke
        # Last, since the first guardrail that replaces a result is the last to run.
        gate: ToolOutputGuardrail[Any] = ToolOutputGuardrail(self._replace, "gatekeeper")
        self.tool.tool_output_guardrails = [*(original.tool_output_guardrails or ()), gate]

    async def _needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        flights: list[CallInFlight] = []
        for bridge in self._bridges:
            with await _using(context, bridge, [call_id]) as conversation:
                await self._catch_up(conversation, context, call_id)
                present = partial(conversation.present, self._original.name, arguments, call_id, agent=self._agent.name)
                flight = await conversation.presenting(present)
                flight.hold()
            if flight.decision.action == "block":
                # The run does not pause, and a held ask would pass for an approved one.
                for earlier in (each for each in flights if each.asks):
                    await earlier.conversation.off_loop(earlier.withdraw, _OTHER_POLICY)
                return False
            flights.append(flight)
            arguments = flight.decision.arguments
        if not any(flight.asks for flight in flights):
            own = await evaluate_function_tool_approval(self._original, context, json.dumps(arguments), call_id)
            if own.outcome == "invoke":
                return False
        await _pause(flights)
        return True

    async def _invoke(self, context: ToolContext[Any], sent: str) -> Any:
        flights: list[CallInFlight] = []
        with ExitStack() as sessions:
            for bridge in self._bridges:
                conversation = sessions.enter_context(await _using(context, bridge, [context.tool_call_id]))
                flight = await self._decide(conversation, context, sent)
                if not flight.decision.proceeds:
                    for earlier in flights:
                        await earlier.conversation.off_loop(earlier.abandon, _OTHER_POLICY)
                    self._replacements[context] = flight.decision.refusal
                    return flight.decision.refusal
                if flight.changed:
                    context.tool_arguments = sent = json.dumps(plain_result(flight.decision.arguments))
                flights.append(flight)
            return await self._run(context, sent, flights)

    async def _decide(self, conversation: Conversation, context: ToolContext[Any], sent: str) -> CallInFlight:
        tool, call_id = self._original.name, context.tool_call_id
        await self._catch_up(conversation, context, call_id)
        # A call that never paused gets here unasked after "always approve", which is no yes to these arguments.
        approved = conversation.holds(call_id, ToolCall(tool, sent)) or _run_of(context).restored
        present = partial(conversation.present, tool, sent, call_id, agent=self._agent.name, approved=approved)
        flight = await conversation.presenting(present)
        await flight.ask_callback_async()
        return flight

    async def _catch_up(self, conversation: Conversation, context: RunContextWrapper[Any], call_id: str) -> None:
        """A resumed run comes to its calls before any hook is shown the messages."""
        if (conversation.is_new or _run_of(context).restored) and not conversation.holds(call_id):
            messages = _said_in(await self._agent.get_system_prompt(context), _as_dicts(context.turn_input))
            await conversation.off_loop(conversation.hear, messages)

    async def _run(self, context: ToolContext[Any], sent: str, flights: list[CallInFlight]) -> Any:
        # A call that times out or is cancelled may have done its work, so it keeps its charge and gets no result.
        try:
            with ExitStack() as running:
                for bridge, flight in zip(self._bridges, flights, strict=True):
                    running.enter_context(bridge.running(flight))
                output = await self._inner.on_invoke_tool(context, sent)
        except Exception as failure:
            if (text := await _gated(flights, failure_text(failure), error=True)) is None:
                raise
            raise RuntimeError(text) from None
        if _sub_agent_waits(context):
            await _pause(flights)
        elif (text := await _gated(flights, _unwrapped(output), error=self._failed.pop(context, False))) is not None:
            self._replacements[context] = text
        return output

    async def _on_failure(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        self._failed[context] = True
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=self._original, context=context, error=error
        )

    def _replace(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        text = self._replacements.pop(data.context, None)
        return ToolGuardrailFunctionOutput.allow() if text is None else ToolGuardrailFunctionOutput.reject_content(text)


async def _pause(flights: list[CallInFlight]) -> None:
    for flight in flights:
        await flight.conversation.off_loop(flight.pause)


async def _gated(flights: list[CallInFlight], result: Any, *, error: bool) -> str | None:
    """The text that must stand in for a result, if a result gate objects to it."""
    text = None
    for flight in reversed(flights):
        decision = await flight.conversation.off_loop(partial(flight.finish, result, error=error))
        if decision.action != "allow":
            result = decision.result if decision.proceeds else decision.refusal
            text = result if isinstance(result, str) else json.dumps(plain_result(result), ensure_ascii=False)
    return text


def _sub_agent_waits(context: ToolContext[Any]) -> bool:
    if context.tool_call is None:
        return False
    nested = peek_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
    return bool(getattr(nested, "interruptions", None))


def _unwrapped(output: Any) -> Any:
    """An MCP tool's text comes as a content part, of which the model sees only the text."""
    is_text = isinstance(output, dict) and output.keys() == {"type", "text"} and output["type"] == "text"
    return output["text"] if is_text else output


def _as_dicts(items: list[Any]) -> list[dict[str, Any]]:
    return [item if isinstance(item, dict) else item.model_dump() for item in items]


def _said_in(system_prompt: str | None, items: list[dict[str, Any]]) -> list[Message]:
    spoken = (said(item["role"], _text(item["content"])) for item in items if _is_said(item))
    return [said("system", system_prompt or ""), *spoken]


def _is_said(item: dict[str, Any]) -> bool:
    return item.get("role") in ("user", "system", "developer", "assistant") and "content" in item


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
