"""A policy as middleware of a LangChain agent."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired, TypeAlias, Unpack

from gatekeeper._live.asking import Reply
from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._live.live_session import DENIED
from gatekeeper.adapters._bridge import Bridge, Settings, needs, new_run_id, said, tool_label

with needs("langchain", "langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ToolCallRequest
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_messages
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command, interrupt

__all__ = ["GuardMiddleware"]

_Output: TypeAlias = ToolMessage | Command[Any]
# LangChain's mark on a message that nobody typed, such as a summary.
_GENERATED = "lc_source"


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
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        self._before_reply(request)
        return await handler(request)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]) -> _Output:
        flight = self._present(request)
        flight.ask_callback()
        if (decided := _as_decided(request, flight)) is None:
            return _error(request, flight.decision.refusal)
        with self._running(request, flight) as outputs:
            outputs.append(handler(decided))
        return outputs[0]

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        flight = self._present(request)
        await flight.ask_callback_async()
        if (decided := _as_decided(request, flight)) is None:
            return _error(request, flight.decision.refusal)
        with self._running(request, flight) as outputs:
            outputs.append(await handler(decided))
        return outputs[0]

    def _conversation(self, runtime: Any, state: Mapping[str, Any]) -> Conversation:
        thread = runtime.execution_info.thread_id if runtime.execution_info else None
        return self._bridge.conversation(self._bridge.named(runtime) or thread or state.get("gatekeeper_run"))

    def _before_reply(self, request: ModelRequest[Any]) -> None:
        self._bridge.refuse_unseen(tool_label(tool) for tool in request.tools if isinstance(tool, dict))
        history = request.state["messages"]
        messages = [
            said(role, str(message.text), generated=_GENERATED in message.additional_kwargs)
            for message in (request.system_message, *history)
            for role, kind in (("user", HumanMessage), ("system", SystemMessage))
            if isinstance(message, kind)
        ]
        answered = (message.tool_call_id for message in history if isinstance(message, ToolMessage))
        prompted = bool(history) and isinstance(history[-1], HumanMessage)
        self._conversation(request.runtime, request.state).before_reply(messages, answered, prompted=prompted)

    def _present(self, request: ToolCallRequest) -> CallInFlight:
        call, graph = request.tool_call, request.runtime.config.get("configurable", {})
        conversation = self._conversation(request.runtime, request.state)
        resumed = conversation.holds(call["id"])
        flight = conversation.present(call["name"], call["args"], call["id"])
        if graph.get("__pregel_checkpointer") is None:
            return flight
        if not resumed and flight.decision.proceeds and _was_turned_down(request, graph["__pregel_scratchpad"]):
            flight.withdraw(DENIED)
        try:
            # A resumed task starts from the top, and is handed its earlier answers again, in order.
            for _ in range(flight.answers):
                interrupt(_question(flight))
            while flight.asks:
                _answer(flight, interrupt(_question(flight)))
        except GraphBubbleUp:
            flight.hold()
            raise
        return flight

    @contextmanager
    def _running(self, request: ToolCallRequest, flight: CallInFlight) -> Iterator[list[_Output]]:
        """The body puts the tool's output in the list, and afterwards finds there what the model may see."""
        outputs: list[_Output] = []
        try:
            with self._bridge.running(flight):
                yield outputs
        except ParentCommand as handoff:
            outputs.append(_gated(request, flight, handoff.args[0]))
            if outputs[0] is handoff.args[0]:
                raise
        except GraphBubbleUp:
            flight.hold()
            raise
        except Exception as failure:
            if (text := flight.fail(failure)) is None:
                raise
            outputs.append(_error(request, text))
        else:
            outputs[0] = _gated(request, flight, outputs[0])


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
