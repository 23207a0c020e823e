"""A policy on an agent of the OpenAI Agents SDK."""

import json
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, Unpack
from weakref import WeakKeyDictionary

from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._live.plain import plain_result
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import ToolCall
from gatekeeper.adapters._bridge import Bridge, Settings, inside_tool, needs, new_run_id, said, tool_label

with needs("openai-agents", "openai-agents"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        RunContextWrapper,
        Tool,
        ToolGuardrailFunctionOutput,
        ToolOutputGuardrail,
        ToolOutputGuardrailData,
    )
    from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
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


def guard_agent(agent: _A, guard: Guard | PolicySource, **settings: Unpack[Settings]) -> _A:
    """Enforce a `Guard` or a policy on this agent, and on those it hands off to or uses as tools, all in place.

    The session is the run. A `session` function is given the run's context wrapper.
    """
    if isinstance(agent, _Guarded):
        raise GatekeeperError(f"the agent '{agent.name}' is guarded already")
    _protect(agent, Bridge(guard, settings))
    return agent


class _Guarded(Agent[Any]):
    """Mixed into an agent's class, so that MCP tools, tools added later and the agent's clones are all covered."""

    _bridge: ClassVar[Bridge]

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        _attach(self, self._bridge)
        tools = await super().get_all_tools(run_context)
        _refuse_hosted(tools, self._bridge)
        return [_GuardedTool(tool, self).tool if isinstance(tool, FunctionTool) else tool for tool in tools]


def _protect(agent: Any, bridge: Bridge) -> None:
    if isinstance(agent, Agent) and not isinstance(agent, _Guarded):
        _refuse_hosted(agent.tools, bridge)
        agent.__class__ = type(type(agent).__name__, (_Guarded, type(agent)), {"_bridge": bridge})
        _attach(agent, bridge)


def _attach(agent: Agent[Any], bridge: Bridge) -> None:
    if not (isinstance(agent.hooks, _AgentHooks) and agent.hooks.bridge is bridge):
        agent.hooks = _AgentHooks(bridge, agent.hooks.own if isinstance(agent.hooks, _AgentHooks) else agent.hooks)
    for handoff in agent.handoffs:
        target = getattr(handoff, "_agent_ref", None)
        _protect(handoff if target is None else target(), bridge)
    for tool in agent.tools:
        _protect(getattr(tool, "_agent_instance", None), bridge)


def _refuse_hosted(tools: list[Tool], bridge: Bridge) -> None:
    bridge.refuse_unseen(tool_label(tool) for tool in tools if not isinstance(tool, (FunctionTool, *_HARMLESS)))


@dataclass
class _RunIdentity:
    id: str
    restored: bool
    """It was read back from JSON, and the model has not replied since."""


def _run_of(context: RunContextWrapper[Any], bridge: Bridge, paused: list[str] | None = None) -> _RunIdentity:
    """The SDK has no run id. A run's usage is the one object that all its contexts share and that a pause copies."""
    notes = vars(context.usage)
    if "_gatekeeper_run" not in notes:
        unnamed = paused if paused and bridge.named(context) is None else ()
        holders = next(filter(None, map(bridge.holders, reversed(unnamed))), [new_run_id()])
        if len(holders) > 1:
            raise GatekeeperError("several paused runs have this call's id", hint="name each run's session")
        notes["_gatekeeper_run"] = _RunIdentity(holders[0], restored=paused is not None)
    run: _RunIdentity = notes["_gatekeeper_run"]
    return run


def _conversation(context: RunContextWrapper[Any], bridge: Bridge, call_ids: list[str]) -> Conversation:
    run = _run_of(context, bridge, call_ids)
    return bridge.conversation(bridge.named(context) or run.id)


class _AgentHooks(AgentHooks[Any]):
    """Follows the conversation, and passes every event on to the agent's own hooks."""

    def __init__(self, bridge: Bridge, own: AgentHooks[Any] | None) -> None:
        self.bridge = bridge
        self.own = own or AgentHooks()

    async def on_start(self, context: Any, agent: Any) -> None:
        _run_of(context, self.bridge)
        await self.own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        if not inside_tool():
            self.bridge.end(_run_of(context, self.bridge).id)
        await self.own.on_end(context, agent, output)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        _protect(agent, self.bridge)
        await self.own.on_handoff(context, agent, source)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]) -> None:
        items = [item if isinstance(item, dict) else item.model_dump() for item in input_items]
        messages = [said("system", system_prompt or "")]
        messages += [said(item["role"], _text(item["content"])) for item in items if _is_said(item)]
        answered = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        prompted = bool(items) and items[-1].get("role") == "user"
        _conversation(context, self.bridge, answered).before_reply(messages, answered, prompted=prompted)
        _run_of(context, self.bridge).restored = False
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        await self.own.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self.own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        await self.own.on_tool_end(context, agent, tool, result)


class _GuardedTool:
    """`tool` is a copy of a function tool that is judged at approval, and whose result is gated by a guardrail."""

    def __init__(self, original: FunctionTool, agent: Any) -> None:
        self._original = original
        self._bridge: Bridge = agent._bridge
        self._agent: str = agent.name
        self._flights: WeakKeyDictionary[ToolContext[Any], CallInFlight] = WeakKeyDictionary()
        self._failed: WeakKeyDictionary[RunContextWrapper[Any], bool] = WeakKeyDictionary()
        self._inner = set_function_tool_failure_error_function(copy(original), self._on_failure)
        self.tool = copy(original)
        self.tool.needs_approval = self._needs_approval
        self.tool.on_invoke_tool = self._invoke
        # Last, since the first guardrail that replaces a result is the last to run.
        gate: ToolOutputGuardrail[Any] = ToolOutputGuardrail(self._gate, "gatekeeper")
        self.tool.tool_output_guardrails = [*(original.tool_output_guardrails or ()), gate]

    async def _needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        conversation = _conversation(context, self._bridge, [call_id])
        flight = conversation.present(self._original.name, arguments, call_id, agent=self._agent)
        flight.hold()
        if not flight.decision.proceeds:
            return flight.asks
        own = await evaluate_function_tool_approval(
            self._original, context, json.dumps(flight.decision.arguments), call_id
        )
        return own.outcome != "invoke"

    async def _invoke(self, context: ToolContext[Any], sent: str) -> Any:
        call_id = context.tool_call_id
        conversation = _conversation(context, self._bridge, [call_id])
        # A call that never paused gets here unasked after "always approve", which is no yes to these arguments.
        paused = conversation.holds(call_id, ToolCall(self._original.name, sent))
        approved = paused or _run_of(context, self._bridge).restored
        flight = conversation.present(self._original.name, sent, call_id, agent=self._agent, approved=approved)
        await flight.ask_callback_async()
        if not flight.decision.proceeds:
            self._flights[context] = flight
            return flight.decision.refusal
        if flight.changed:
            context.tool_arguments = sent = json.dumps(plain_result(flight.decision.arguments))
        try:
            with self._bridge.running(flight):
                output = await self._inner.on_invoke_tool(context, sent)
        except Exception as failure:
            if (text := flight.fail(failure)) is None:
                raise
            raise RuntimeError(text) from None
        self._flights[context] = flight
        if _sub_agent_waits(context):
            flight.hold()
        return output

    async def _on_failure(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        self._failed[context] = True
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=self._original, context=context, error=error
        )

    def _gate(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        flight = self._flights.pop(data.context, None)
        if flight is None:
            # It timed out or was cancelled. It may have done its work, so it keeps its charge and gets no result.
            return ToolGuardrailFunctionOutput.allow()
        decision = flight.decision
        if decision.proceeds:
            decision = flight.finish(_unwrapped(data.output), error=self._failed.pop(data.context, False))
        if decision.action == "allow":
            return ToolGuardrailFunctionOutput.allow()
        shown = decision.result if decision.proceeds else decision.refusal
        text = shown if isinstance(shown, str) else json.dumps(plain_result(shown), ensure_ascii=False)
        return ToolGuardrailFunctionOutput.reject_content(text)


def _sub_agent_waits(context: ToolContext[Any]) -> bool:
    if context.tool_call is None:
        return False
    nested = peek_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
    return bool(getattr(nested, "interruptions", None))


def _unwrapped(output: Any) -> Any:
    """An MCP tool's text comes as a content part, of which the model sees only the text."""
    is_text = isinstance(output, dict) and output.keys() == {"type", "text"} and output["type"] == "text"
    return output["text"] if is_text else output


def _is_said(item: dict[str, Any]) -> bool:
    return item.get("role") in ("user", "system", "developer") and "content" in item


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
