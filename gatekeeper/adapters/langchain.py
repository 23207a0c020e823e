"""A policy as middleware of a LangChain agent.

Without a store, a call resumed in another process is judged without `system_prompt`, which no checkpoint holds. A
withheld `Command` is dropped whole.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from inspect import iscoroutinefunction
from types import CellType, FunctionType
from typing import Annotated, Any, NotRequired, TypeAlias, Unpack

from langchain_core.messages import AIMessage

from gatekeeper._live.asking import Reply
from gatekeeper._live.asks import DENIED
from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Message
from gatekeeper.adapters._bridge import Bridge, Settings, needs, new_run_id, said
from gatekeeper.adapters._hosted import hosted_tools, tool_label
from gatekeeper.adapters._single_run import SingleRun, UnjudgedRun

with needs("langchain", "langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ToolCallRequest
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_messages
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command, interrupt

__all__ = ["GuardMiddleware"]

_Output: TypeAlias = ToolMessage | Command[Any]
# LangChain's mark on a message that nobody typed, such as a summary.
_GENERATED = "lc_source"
_LIST_LAST = "list GuardMiddleware last, so that it judges each run of a tool"


class _State(AgentState[Any]):
    gatekeeper_run: NotRequired[Annotated[str, PrivateStateAttr]]


class GuardMiddleware(AgentMiddleware[_State, Any, Any]):
    """Enforces a `Guard` or a policy. List it last, so that it judges calls as other middleware leaves them.

    The session is the thread, or without one the run. A `session` function is given the runtime.
    """

    state_schema = _State

    def __init__(self, guard: Guard | PolicySource, **settings: Unpack[Settings]) -> None:
        self._bridge = Bridge(guard, settings)

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return {"gatekeeper_run": new_run_id()}

    def after_agent(self, state: _State, runtime: Any) -> None:
        if "gatekeeper_run" in state:
            self._bridge.end(state["gatekeeper_run"])

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        self._before_reply(request)
        return _checked_last(handler, self._refuse_hosted)(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        await self._bridge.off_loop(self._before_reply, request)
        return await _checked_last(handler, self._refuse_hosted)(request)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]) -> _Output:
        with self._using(request.runtime, request.state) as conversation:
            flight = _present(request, conversation)
            flight.ask_callback()
            if (decided := _as_decided(request, flight)) is None:
                return _error(request, flight.decision.refusal)
            try:
                with self._bridge.running(flight), _once(decided, flight, handler) as run:
                    output: _Output | Exception = run(decided)
            except Exception as failure:
                output = failure
            return _shown(request, flight, output)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        with self._using(request.runtime, request.state) as conversation:
            flight = await conversation.presenting(partial(_present, request, conversation))
            await flight.ask_callback_async()
            if (decided := await self._bridge.off_loop(_as_decided, request, flight)) is None:
                return _error(request, flight.decision.refusal)
            try:
                with self._bridge.running(flight), _once(decided, flight, handler) as run:
                    output: _Output | Exception = await run(decided)
            except Exception as failure:
                output = failure
            return await self._bridge.off_loop(_shown, request, flight, output)

    def _using(self, runtime: Any, state: Mapping[str, Any]) -> AbstractContextManager[Conversation]:
        thread = runtime.execution_info.thread_id if runtime.execution_info else None
        return self._bridge.using(self._bridge.named(runtime) or thread or state.get("gatekeeper_run"), runtime)

    def _before_reply(self, request: ModelRequest[Any]) -> None:
        self._refuse_hosted(request)
        history = request.state["messages"]
        messages = _said_in([request.system_message, *history])
        answered = (message.tool_call_id for message in history if isinstance(message, ToolMessage))
        prompted = bool(history) and isinstance(history[-1], HumanMessage)
        with self._using(request.runtime, request.state) as conversation:
            conversation.before_reply(messages, answered, prompted=prompted)

    def _refuse_hosted(self, request: ModelRequest[Any]) -> None:
        listed = (tool_label(tool) for tool in request.tools if isinstance(tool, dict))
        self._bridge.refuse_unseen([*listed, *hosted_tools(request.model_settings, *_settings_of(request.model))])


def _shown(request: ToolCallRequest, flight: CallInFlight, output: _Output | Exception) -> _Output:
    """What the model may see of a tool's output or exception. An exception that is the graph's business is raised."""
    if not isinstance(output, Exception):
        return _gated(request, flight, output)
    if isinstance(output, ParentCommand):
        if (shown := _gated(request, flight, output.args[0])) is not output.args[0]:
            return shown
    elif isinstance(output, GraphBubbleUp):
        flight.pause()
    elif not isinstance(output, UnjudgedRun) and (text := flight.fail(output)) is not None:
        return _error(request, text)
    raise output


def _checked_last(handler: Any, check: Callable[[Any], None]) -> Callable[[Any], Any]:
    """The handler, with `check` put behind all later middleware. LangChain has no hook at that place."""

    def checked(end: Callable[[Any], Any], request: Any) -> Any:
        check(request)
        return end(request)

    if not getattr(handler, "__module__", "").startswith("langchain.") or "_execute_model" in handler.__name__:
        return partial(checked, handler)
    # The handler is a closure over the rest of the chain and over its end. A copy of it gets another end.
    cells = dict(zip(handler.__code__.co_freevars, handler.__closure__ or (), strict=True))
    name = next((each for each in ("execute", "handler") if each in cells), None)
    if name is None or "inner" not in cells:
        raise GatekeeperError("this version of LangChain hides what later middleware does", hint=_LIST_LAST)
    end = cells[name].cell_contents

    async def checked_async(request: Any) -> Any:
        return await checked(end, request)

    cells[name] = CellType(checked_async if iscoroutinefunction(handler) else partial(checked, end))
    return FunctionType(handler.__code__, handler.__globals__, closure=tuple(cells.values()))


@contextmanager
def _once(decided: ToolCallRequest, flight: CallInFlight, handler: Any) -> Iterator[Callable[[Any], Any]]:
    """The handler, through which only this call can reach a tool, and only once."""
    run = SingleRun(flight, decided.tool_call["args"], _LIST_LAST)

    def admit(request: ToolCallRequest) -> None:
        tool, call = request.tool, request.tool_call
        # Middleware may supply a tool that the agent was not made with, under any name of its own.
        swapped = tool is not None and decided.tool is not None and tool.name != decided.tool.name
        run.admit(tool.name if tool and swapped else call["name"], call["args"])

    with run.enforced():
        yield _checked_last(handler, admit)


def _settings_of(model: Any) -> Iterator[Mapping[str, Any]]:
    """The fields of a model, what is bound to it, and the same of each model that it wraps or may choose."""
    if hasattr(type(model), "_model_params"):
        # One from `init_chat_model` that the run's configuration completes.
        yield model._default_config | model._model_params(None)
        for operation, arguments, options in model._queued_declarative_operations:
            tools = arguments[0] if operation == "bind_tools" and arguments else options.get("tools", ())
            yield options | {"tools": [tool for tool in tools if isinstance(tool, dict)]}
        return
    fields = getattr(model, "__dict__", {})
    yield from (fields, fields.get("kwargs") or {})
    for value in fields.values():
        members = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else [value]
        for member in members:
            if isinstance(member, Runnable) and not isinstance(member, BaseTool):
                yield from _settings_of(member)


def _said_in(messages: Iterable[Any]) -> list[Message]:
    return [
        said(role, str(message.text), generated=_GENERATED in message.additional_kwargs)
        for message in messages
        for role, kind in (("user", HumanMessage), ("system", SystemMessage), ("assistant", AIMessage))
        if isinstance(message, kind)
    ]


def _present(request: ToolCallRequest, conversation: Conversation) -> CallInFlight:
    call, graph = request.tool_call, request.runtime.config.get("configurable", {})
    if conversation.is_new:
        conversation.hear(_said_in(request.state["messages"]))
    flight = conversation.present(call["name"], call["args"], call["id"])
    if graph.get("__pregel_checkpointer") is None or flight.retry:
        return flight
    if not flight.is_resumed and flight.decision.proceeds and _was_turned_down(request, graph["__pregel_scratchpad"]):
        flight.withdraw(DENIED)
    try:
        # A resumed task starts from the top, and is handed its earlier answers again, in order.
        for _ in range(flight.answers):
            interrupt(_question(flight))
        while flight.asks:
            _answer(flight, interrupt(_question(flight)))
    except GraphBubbleUp:
        flight.pause()
        raise
    return flight


def _question(flight: CallInFlight) -> dict[str, Any]:
    """In the shape that `HumanInTheLoopMiddleware` uses for a single call."""
    asked = flight.decision
    named = {"tool_call_id": flight.call_id, "name": asked.call.tool, "args": asked.arguments}
    return {"type": "tool_approval", **named, "description": asked.refusal}


def _answer(flight: CallInFlight, answer: Any) -> None:
    match answer:
        case {"type": "approve"}:
            flight.answer(Reply(True))
        case {"type": "edit", "edited_action": {"name": str(tool), "args": dict(arguments)}} if tool:
            flight.answer(Reply(True, arguments), tool=tool)
        case {"type": "reject", "message": str(message)} if message:
            flight.answer(Reply(False, why=f"{DENIED}: {message}"))
        case {"type": "reject"}:
            flight.answer(Reply(False))
        case _:
            flight.answer(Reply(False, why="the answer was not a decision of the type approve, edit or reject"))


def _was_turned_down(request: ToolCallRequest, scratchpad: Any) -> bool:
    """Another process may have asked where this one, with fresh state, would not. The person's no still holds."""
    call = {"name": request.tool_call["name"], "args": request.tool_call["args"]}
    return any(
        answer.get("type") == "reject" or (answer.get("type") == "edit" and answer.get("edited_action") != call)
        for answer in (*scratchpad.resume, scratchpad.get_null_resume(False))
        if isinstance(answer, Mapping)
    )


def _as_decided(request: ToolCallRequest, flight: CallInFlight) -> ToolCallRequest | None:
    """The request to run, or None if the call is blocked."""
    name, tool = flight.decision.call.tool, request.tool
    if flight.decision.proceeds and name != request.tool_call["name"]:
        tool = next((each for each in request.runtime.tools if each.name == name), None)
        if tool is None:
            flight.withdraw("the approver chose a tool that the agent does not have")
    if not flight.decision.proceeds:
        return None
    call: Any = {**request.tool_call, "name": name, "args": flight.decision.arguments}
    return request.override(tool_call=call) if tool is None else request.override(tool_call=call, tool=tool)


def _gated(request: ToolCallRequest, flight: CallInFlight, output: _Output) -> _Output:
    messages = list(_messages_in(output))
    contents = [message.content for message in messages]
    failed = any(isinstance(message, ToolMessage) and message.status == "error" for message in messages)
    decision = flight.finish(contents[0] if len(contents) == 1 else contents, error=failed)
    if not decision.proceeds:
        return _error(request, decision.refusal)
    shown = [decision.result] if len(contents) == 1 else decision.result
    if not (isinstance(shown, list) and len(shown) == len(messages)):
        # A truncation has made one text of them all.
        shown = [shown, *[""] * len(messages)]
    for message, content in zip(messages, shown, strict=False):
        message.content = content if isinstance(content, (str, list)) else str(content)
        if isinstance(message, (HumanMessage, SystemMessage)):
            message.additional_kwargs.setdefault(_GENERATED, "tool")
    return output


def _messages_in(output: Any) -> Iterator[BaseMessage]:
    """The messages that a tool's output adds to the conversation, as objects that can be changed in place."""
    if isinstance(output, BaseMessage):
        yield output
    elif isinstance(output, list):
        for index, item in enumerate(output):
            if not isinstance(item, Command):
                output[index] = convert_to_messages([item])[0]
            yield from _messages_in(output[index])
    elif isinstance(output, Command):
        update = output.update
        if isinstance(update, dict) and isinstance(added := update.get("messages"), (str, dict, tuple)):
            update["messages"] = list(added) if _is_several(added) else [added]
        fields = update if isinstance(update, dict) else {"messages": getattr(update, "messages", update)}
        yield from _messages_in(fields.get("messages"))


def _is_several(added: Any) -> bool:
    """A tuple may also be one message, as its role and its text."""
    return isinstance(added, tuple) and not all(isinstance(item, str) for item in added)


def _error(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
