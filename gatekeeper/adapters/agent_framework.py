"""A policy as middleware of a Microsoft Agent Framework agent.

An ask has a `reason` in its `additional_properties`, and a sub-agent's asks go to the guard's callback. Hosted and
declaration-only tools are refused. Middleware cannot flag an error, so a refusal is plain text.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from inspect import getclosurevars
from typing import Any, NamedTuple, Unpack
from uuid import uuid4

from gatekeeper._live.conversation import CallInFlight
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._model.events import Message
from gatekeeper.adapters._bridge import Bridge, Settings, inside_tool, needs, new_run_id, said
from gatekeeper.adapters._hosted import hosted_tools, tool_label
from gatekeeper.adapters._single_run import SingleRun, UnjudgedRun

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
        HistoryProvider,
        InMemoryHistoryProvider,
        MiddlewareFailure,
        MiddlewareTermination,
        ResponseStream,
    )
    from agent_framework._tools import _FunctionArgumentsChangedAfterApproval
    from agent_framework.exceptions import UserInputRequiredException

__all__ = ["guard_middleware"]

_LIST_LAST = "give guard_middleware after all other middleware, in the run's own list if the run has one"
_LAST_CHECKS = "gatekeeper_last_checks"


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
    context: AgentContext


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
        run = _AgentRun(session, context.agent.name, can_pause=own is not None and not inside_tool(), context=context)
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
        history = context.messages
        self._refuse_hosted(context)
        messages = _said_in(context.options or {}, history)
        answered = (each.call_id for message in history for each in message.contents if each.type == "function_result")
        prompted = bool(history) and history[-1].role == "user"
        run = self._runs.current()
        with self._runs.bridge.using(run.session, run.context) as conversation:
            await conversation.off_loop(partial(conversation.before_reply, messages, answered, prompted=prompted))
        with _checked_last(context, call_next, partial(self._refuse_hosted, context)):
            await call_next()

    def _refuse_hosted(self, context: ChatContext) -> None:
        options = dict(context.options or {})
        tools = options.pop("tools", None) or ()
        listed = (tool_label(tool) for tool in tools if not isinstance(tool, FunctionTool) or tool.declaration_only)
        self._runs.bridge.refuse_unseen([*listed, *hosted_tools(options, context.kwargs)])


class _CallMiddleware(FunctionMiddleware):
    def __init__(self, runs: _RunMiddleware) -> None:
        self._runs = runs

    async def process(self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]) -> None:
        run = self._runs.current()
        with self._runs.bridge.using(run.session, run.context) as conversation:
            if conversation.is_new:
                await conversation.off_loop(conversation.hear, await _said_so_far(run.context))
            approved = getattr(context.metadata.get("approval_response"), "approved", None) is True
            present = partial(
                conversation.present,
                context.function.name,
                dict(context.arguments),
                context.metadata.get("call_id"),
                agent=run.agent,
                approved=approved,
            )
            flight = await conversation.presenting(present)
            if flight.asks and run.can_pause and not flight.retry:
                await conversation.off_loop(flight.pause)
                context.result = _approval_request(context, flight, again=approved)
                raise MiddlewareTermination(flight.decision.refusal)
            await self._run(context, call_next, flight)

    async def _run(
        self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]], flight: CallInFlight
    ) -> None:
        await flight.ask_callback_async()
        if not flight.decision.proceeds:
            context.result = flight.decision.refusal
            return
        if flight.changed:
            context.arguments = flight.decision.arguments
        once, off_loop = SingleRun(flight, dict(context.arguments), _LIST_LAST), flight.conversation.off_loop
        checked = _checked_last(context, call_next, lambda: once.admit(context.function.name, dict(context.arguments)))
        try:
            with self._runs.bridge.running(flight), once.enforced(), checked:
                await call_next()
        except UnjudgedRun as refusal:
            # The framework would show any other exception to the model, and go on.
            raise MiddlewareFailure(str(refusal)) from None
        except _FunctionArgumentsChangedAfterApproval:
            # The framework asks again about a rewrite of what was approved, before the tool starts.
            flight.started = False
            await off_loop(flight.pause)
            raise
        except UserInputRequiredException:
            await off_loop(flight.pause)
            raise
        except MiddlewareTermination:
            await off_loop(_gate, context, flight)
            raise
        except Exception as failure:
            if (text := await off_loop(flight.fail, failure)) is None or isinstance(failure, MiddlewareFailure):
                raise
            context.result = text
        else:
            await off_loop(_gate, context, flight)


class _LastMiddleware:
    """Ends a pipeline, and runs the checks that a guard further out has left in the context."""

    async def process(self, context: Any, call_next: Callable[[], Awaitable[None]]) -> None:
        for check in context.metadata.get(_LAST_CHECKS, ()):
            check()
        await call_next()


@contextmanager
def _checked_last(context: Any, call_next: Callable[[], Awaitable[None]], check: Callable[[], None]) -> Iterator[None]:
    """Runs `check` behind all later middleware. That of a run or a context provider always follows the agent's."""
    if call_next.__name__ == "final_wrapper":
        yield
        return
    pipeline = getattr(getclosurevars(call_next).nonlocals.get("self"), "_middleware", None)
    if not isinstance(pipeline, list):
        raise MiddlewareFailure(f"Gatekeeper cannot see what later middleware does: {_LIST_LAST}.")
    if not isinstance(pipeline[-1], _LastMiddleware):
        pipeline.append(_LastMiddleware())
    earlier = context.metadata.get(_LAST_CHECKS, ())
    context.metadata[_LAST_CHECKS] = (*earlier, check)
    try:
        yield
    finally:
        context.metadata[_LAST_CHECKS] = earlier


async def _said_so_far(context: AgentContext) -> list[Message]:
    """What a resumed run's session holds. The framework runs an approved call before any middleware sees that."""
    agent, session, history = context.agent, context.session, []
    providers = [each for each in getattr(agent, "context_providers", ()) if isinstance(each, HistoryProvider)]
    for provider in [each for each in providers if each.load_messages] or [InMemoryHistoryProvider()]:
        if session is not None:
            history += await provider.get_messages(session.session_id, state=session.state.get(provider.source_id, {}))
    return _said_in(getattr(agent, "default_options", {}), [*history, *context.messages])


def _said_in(options: Mapping[str, Any], history: Iterable[Any]) -> list[Message]:
    instructions = options.get("instructions")
    messages = [said("system", instructions)] if isinstance(instructions, str) else []
    return messages + [said(message.role, message.text) for message in history if _is_said(message)]


def _is_said(message: Any) -> bool:
    """An answer to an approval request also has the user's role."""
    is_answer = not message.text and any(each.type.startswith("function_") for each in message.contents)
    return message.role in ("user", "system", "developer", "assistant") and not is_answer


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
        flight.pause()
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
