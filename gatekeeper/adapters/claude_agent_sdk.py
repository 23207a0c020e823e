"""A policy as hooks of the Claude Agent SDK.

No hook marks a reply, so a call may see the result of another from the same one. A call that a permission rule or
another hook denies keeps its charge. A tool that fires no hook is not seen, and a permission request for it is denied.
"""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from gatekeeper._hosts.hook.dialects import DIALECTS
from gatekeeper._hosts.hook.dialects.base import Output
from gatekeeper._hosts.hook.dialects.claude_code import stop
from gatekeeper._hosts.hook.unhidden import UnhiddenOutput
from gatekeeper._live.asking import Reply
from gatekeeper._live.asks import DENIED
from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.decision import Decision, failure_verdict
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._live.guarded_call import MOST_ASKS
from gatekeeper._live.live_session import LiveSession
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import NOT_RECORDED, Message, ToolCall
from gatekeeper.adapters._bridge import Bridge, Settings, needs, said

with needs("claude-agent-sdk", "claude-agent-sdk"):
    from claude_agent_sdk import (
        CanUseTool,
        ClaudeAgentOptions,
        HookMatcher,
        PermissionResult,
        PermissionResultAllow,
        PermissionResultDeny,
        ToolPermissionContext,
    )

__all__ = ["guard_options"]

_DIALECT = DIALECTS["claude-code"]
_DAY = 86400
# The SDK's own time-out for a hook, which is left for judging once the asks have had their time.
_SECONDS_TO_JUDGE = 60


def guard_options(
    options: ClaudeAgentOptions, guard: Guard | PolicySource, **settings: Unpack[Settings]
) -> ClaudeAgentOptions:
    """A copy of the options that enforces a `Guard` or a policy. Asks go to their `can_use_tool`.

    The session is the SDK's. A `session` function is given the hook's input.
    """
    bridge = Bridge(guard, settings)
    guarded = _SdkHooks(bridge, options)
    timeout = min((bridge.asker.timeout or _DAY) * MOST_ASKS, _DAY) + _SECONDS_TO_JUDGE
    hooks: dict[Any, list[HookMatcher]] = dict(options.hooks or {})
    for event in _DIALECT.host.events:
        hooks[event] = [*hooks.get(event, ()), HookMatcher(hooks=[guarded.hook], timeout=timeout, on_failure="block")]
    return replace(options, hooks=hooks, can_use_tool=guarded.can_use_tool if options.can_use_tool else None)


class _SdkHooks:
    def __init__(self, bridge: Bridge, options: ClaudeAgentOptions) -> None:
        self._bridge = bridge
        self._permit: CanUseTool | None = options.can_use_tool
        prompt: Any = options.system_prompt
        written = prompt.get("prompt") or prompt.get("append") if isinstance(prompt, dict) else prompt
        self._system = [said("system", written or "")]
        self._open: dict[str | None, CallInFlight] = {}

    async def hook(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        kind = _DIALECT.host.events[event["hook_event_name"]]
        try:
            conversation = self._bridge.conversation(self._bridge.named(event) or event["session_id"], event)
            off_loop = conversation.off_loop
            await off_loop(conversation.hear, self._system)
            if kind == "prompt":
                return await off_loop(_prompt, conversation.session, event)
            if kind == "batch":
                return await off_loop(self._batch, conversation.session, event)
            if kind == "before":
                return await self._before(conversation, event)
            return await off_loop(partial(self._after, conversation, event, failed=kind == "failure"))
        except Exception as failure:
            # Raising would block a call, but would not keep a result from the model.
            problem = failure.problem if isinstance(failure, GatekeeperError) else f"it raised {type(failure).__name__}"
            verdict = failure_verdict(problem, "call" if kind in ("before", "prompt") else "result")
            refusal = Decision(ToolCall(""), verdict).refusal
            if kind == "prompt":
                return {"decision": "block", "reason": refusal}
            return _in_python(_DIALECT.on_failure(event, refusal) or _DIALECT.deny(refusal))

    async def can_use_tool(self, tool: str, arguments: Any, context: ToolPermissionContext) -> PermissionResult:
        """The application's callback, with its answer passed on to the policy and any edit judged again."""
        assert self._permit is not None
        flight = self._open.pop(context.tool_use_id, None)
        if flight is None:
            return PermissionResultDeny(message="Blocked by Gatekeeper: the policy has not seen this call.")
        try:
            while True:
                # A copy, so that an edit made in place can be told from the call that was judged.
                answer = await self._permit(tool, deepcopy(arguments), context)
                if not isinstance(answer, PermissionResultAllow):
                    await self._bridge.off_loop(flight.withdraw, DENIED)
                    return answer
                final = arguments if answer.updated_input is None else answer.updated_input
                flight = await self._bridge.off_loop(_permitted, flight, final)
                if not flight.asks:
                    break
                arguments = flight.decision.arguments
                context = replace(context, decision_reason=flight.decision.refusal)
        except BaseException:
            self._bridge.off_loop.start(flight.withdraw, "the permission callback failed")
            raise
        if not flight.decision.proceeds:
            return PermissionResultDeny(message=flight.decision.refusal)
        self._open[context.tool_use_id] = flight
        return replace(answer, updated_input=flight.decision.arguments)

    async def _before(self, conversation: Conversation, event: dict[str, Any]) -> Output:
        call_id, agent = event["tool_use_id"], event.get("agent_type") or event.get("agent_id")
        if (earlier := self._open.pop(call_id, None)) is not None:
            earlier.hold()
        call = ToolCall(event["tool_name"], event["tool_input"], call_id, agent=agent, cwd=event.get("cwd"))
        flight = await conversation.presenting(partial(_present, conversation, call, event.get("agent_id")))
        if self._permit is None:
            await flight.ask_callback_async()
        decision = flight.decision
        if decision.action == "block":
            return _DIALECT.deny(decision.refusal)
        self._open[call_id] = flight
        if flight.asks:
            return _DIALECT.ask(decision.refusal, decision.arguments if flight.changed else None)
        return _DIALECT.rewrite(decision.arguments) if flight.changed else {}

    def _after(self, conversation: Conversation, event: dict[str, Any], *, failed: bool) -> Output:
        flight = self._open.get(event["tool_use_id"])
        call = ToolCall(event["tool_name"], id=event["tool_use_id"]) if flight is None else flight.decision.call
        result = event.get("error" if failed else "tool_response", NOT_RECORDED)
        # An ask that is still open was approved by something other than the callback, such as another hook.
        approved = flight is not None and flight.asks
        session, told = conversation.session, {}
        ran = replace(call, arguments=event.get("tool_input"), timestamp=None)
        if flight is not None and ran.arguments and not flight.is_for(ran):
            rejudged, warning = session.ran_instead(ran, asked=approved)
            if rejudged.failed:
                raise GatekeeperError(rejudged.verdict.reason)
            call, approved = rejudged.call, False
            told = {"systemMessage": f"Gatekeeper: {warning}"} if warning else {}
        decision = session.finish(
            call, result, error=failed or _DIALECT.has_failed(call.tool, result), approved=approved
        )
        with session.transaction():
            UnhiddenOutput(session, event.get("agent_id")).note_result(decision, result, failed=failed)
        self._open.pop(event["tool_use_id"], None)
        objects = partial(session.objects_to, call)
        if decision.action == "block":
            return _in_python(_DIALECT.withhold(event, decision.refusal, objects)) | told
        return (
            _in_python(_DIALECT.replace(event, decision.result, objects)) | told
            if decision.action == "mutate"
            else told
        )

    def _batch(self, session: LiveSession, event: dict[str, Any]) -> Output:
        unjudged = []
        for each in event["tool_calls"]:
            if (flight := self._open.pop(each["tool_use_id"], None)) is None:
                continue
            # It was refused after the policy had passed it, or else the hook failed on its result.
            if not _DIALECT.host.refused(shown := each.get("tool_response", NOT_RECORDED)):
                unjudged.append((flight.decision.call, shown))
            elif flight.asks:
                flight.withdraw(DENIED)
        with session.transaction():
            reason = UnhiddenOutput(session, event.get("agent_id")).reason_to_stop(unjudged)
        return {} if reason is None else _in_python(stop(reason))


def _present(conversation: Conversation, call: ToolCall, agent_id: str | None) -> CallInFlight:
    with conversation.session.transaction():
        why = UnhiddenOutput(conversation.session, agent_id).reason_not_to_wake(call)
        flight = conversation.present_call(call)
        if why:
            flight.withdraw(why)
    return flight


def _prompt(session: LiveSession, event: dict[str, Any]) -> Output:
    with session.transaction():
        if reason := UnhiddenOutput(session, event.get("agent_id")).reason_to_refuse(event["prompt"]):
            return {"decision": "block", "reason": reason}
    author = said("user", "", generated="agent_id" in event).source
    for source, text in _DIALECT.host.split_prompt(event["prompt"], from_agent=author == "agent"):
        session.message(Message("user", text, source=source))
    return {}


def _permitted(flight: CallInFlight, arguments: Any) -> CallInFlight:
    """Where a call stands once the application has allowed it with these arguments."""
    if flight.asks:
        flight.answer(Reply(True, arguments))
        return flight
    flight.hold()
    call = replace(flight.decision.call, arguments=arguments, id=flight.call_id, timestamp=None)
    return flight.conversation.present_call(call)


def _in_python(output: Output) -> Output:
    return {"continue_" if key == "continue" else key: value for key, value in output.items()}
