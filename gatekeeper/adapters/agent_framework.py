"""A policy as middleware of a Microsoft Agent Framework agent."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, Unpack
from uuid import uuid4

from gatekeeper._live.conversation import CallInFlight
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper.adapters._bridge import Bridge, Settings, inside_tool, needs, new_run_id, said, tool_label

with needs("agent-framework-core", "agent-framework"):
    from agent_framework import (
        AgentContext,
        AgentMiddleware,
        ChatContext,
        ChatMiddleware,
        Content,
        FunctionInvocationContext,
        FunctionMiddleware,
        FunctionTool,
        MiddlewareFailure,
        MiddlewareTermination,
        ResponseStream,
    )
    from agent_framework._tools import _FunctionArgumentsChangedAfterApproval
    from agent_framework.exceptions import UserInputRequiredException

__all__ = ["guard_middleware"]


def guard_middleware(
    guard: Guard | PolicySource, **settings: Unpack[Settings]
) -> list[AgentMiddleware | ChatMiddleware | FunctionMiddleware]:
    """The middleware that enforces a `Guard` or a policy. Give all of it to the agent, after any other.

    The session is the run's `AgentSession`, or without one the run. A `session` function is given the `AgentContext`.
    """
    runs = _RunMiddleware(Bridge(guard, settings))
    return [runs, _ReplyMiddleware(runs), _CallMiddleware(runs)]


class _AgentRun(NamedTuple):
    session: str
    agent: str | None
    can_pause: bool


class _RunMiddleware(AgentMiddleware):
    """Chooses each run's session. Further in, one that the framework made up looks like the application's."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self._current: ContextVar[_AgentRun] = ContextVar("gatekeeper run")

    def current(self) -> _AgentRun:
        if (run := self._current.get(None)) is None:
            raise MiddlewareFailure("Gatekeeper's middleware must all be given to an agent, and not to its client.")
        return run

    async def process(self, context: AgentContext, call_next: Callable[[], Awaitable[None]]) -> None:
        own, made_up = context.session, new_run_id()
        session = self.bridge.named(context) or (made_up if own is None else own.session_id)
        run = _AgentRun(session, context.agent.name, can_pause=own is not None and not inside_tool())
        if context.stream:
            context.stream_cleanup_hooks.append(partial(self.bridge.end, made_up))
        try:
            with self._entered(run):
                await call_next()
            if isinstance(context.result, ResponseStream):
                # A streamed run does its work later, while the application reads it.
                context.result.with_pull_context_manager(partial(self._entered, run))
        finally:
            if not context.stream:
                self.bridge.end(made_up)

    @contextmanager
    def _entered(self, run: _AgentRun) -> Iterator[None]:
        token = self._current.set(run)
        try:
            yield
        finally:
            self._current.reset(token)


class _ReplyMiddleware(ChatMiddleware):
    def __init__(self, runs: _RunMiddleware) -> None:
        self._runs = runs

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        bridge, options, history = self._runs.bridge, context.options or {}, context.messages
        tools = options.get("tools") or ()
        bridge.refuse_unseen(tool_label(t) for t in tools if not isinstance(t, FunctionTool) or t.declaration_only)
        instructions = options.get("instructions")
        messages = [said("system", instructions)] if isinstance(instructions, str) else []
        messages += [said(message.role, message.text) for message in history if _is_said(message)]
        answered = (each.call_id for message in history for each in message.contents if each.type == "function_result")
        prompted = bool(history) and history[-1].role == "user"
        bridge.conversation(self._runs.current().session).before_reply(messages, answered, prompted=prompted)
        await call_next()


class _CallMiddleware(FunctionMiddleware):
    def __init__(self, runs: _RunMiddleware) -> None:
        self._runs = runs

    async def process(self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]) -> None:
        run, bridge = self._runs.current(), self._runs.bridge
        approved = getattr(context.metadata.get("approval_response"), "approved", None) is True
        flight = bridge.conversation(run.session).present(
            context.function.name,
            dict(context.arguments),
            context.metadata.get("call_id"),
            agent=run.agent,
            approved=approved,
        )
        if flight.asks and run.can_pause:
            flight.hold()
            context.result = _approval_request(context, flight, again=approved)
            raise MiddlewareTermination(flight.decision.refusal)
        await flight.ask_callback_async()
        if not flight.decision.proceeds:
            context.result = flight.decision.refusal
            return
        if flight.changed:
            context.arguments = flight.decision.arguments
        try:
            with bridge.running(flight):
                await call_next()
        except _FunctionArgumentsChangedAfterApproval:
            # The framework asks again about a rewrite of what was approved, before the tool starts.
            flight.started = False
            flight.hold()
            raise
        except UserInputRequiredException:
            flight.hold()
            raise
        except MiddlewareTermination:
            _gate(context, flight)
            raise
        except Exception as failure:
            if (text := flight.fail(failure)) is None or isinstance(failure, MiddlewareFailure):
                raise
            context.result = text
        else:
            _gate(context, flight)


def _is_said(message: Any) -> bool:
    """An answer to an approval request also has the user's role."""
    is_answer = not message.text and any(each.type.startswith("function_") for each in message.contents)
    return message.role in ("user", "system", "developer") and not is_answer


def _approval_request(context: FunctionInvocationContext, flight: CallInFlight, *, again: bool) -> Content:
    call_id, asked = context.metadata["call_id"], flight.decision
    occurrence = context.metadata.get("function_call_occurrence_id", call_id)
    call = Content.from_function_call(call_id, asked.call.tool, arguments=asked.verdict.arguments, id=occurrence)
    # The framework accepts a second request for one call only under a new id, marked as a replacement.
    request_id = f"{occurrence}:replacement:{uuid4().hex}" if again else occurrence
    details = {"reason": asked.refusal, "_replacement_approval_request": again}
    return Content.from_function_approval_request(request_id, call, additional_properties=details)


def _gate(context: FunctionInvocationContext, flight: CallInFlight) -> None:
    result = context.result
    if isinstance(result, Content) and result.type == "function_approval_request":
        flight.started = False
        flight.hold()
        return
    items = result if isinstance(result, list) else [result]
    parts = [_judged(item) for item in items]
    decision = flight.finish(parts[0] if len(parts) == 1 else parts)
    if not decision.proceeds:
        context.result = decision.refusal
    elif decision.action == "mutate" and len(parts) > 1 and isinstance(decision.result, list):
        context.result = [
            item if after == before else Content.from_text(str(after))
            for item, before, after in zip(items, parts, decision.result, strict=False)
        ]
    elif decision.action == "mutate":
        context.result = decision.result


def _judged(item: Any) -> Any:
    if isinstance(item, Content):
        return item.text if item.type == "text" else item.to_dict()
    return item
