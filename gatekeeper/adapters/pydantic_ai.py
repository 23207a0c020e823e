"""A policy as a capability of a Pydantic AI agent."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import UNFIT, Guard
from gatekeeper._live.plain import plain_arguments, plain_result
from gatekeeper._model.events import Message
from gatekeeper.adapters._bridge import Bridge, Settings, needs, said

with needs("pydantic-ai-slim", "pydantic-ai"):
    from pydantic import ValidationError
    from pydantic_ai import DeferredToolRequests, RunContext, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution, ToolFailed
    from pydantic_ai.messages import (
        ModelRequest,
        SystemPromptPart,
        TextContent,
        ToolCallPart,
        ToolReturn,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext

__all__ = ["GuardCapability"]


class GuardCapability(AbstractCapability[Any]):
    """Enforces a `Guard` or a policy. The session is the conversation. A `session` function gets the `RunContext`.

    `pause` says whether an ask can be deferred, for a run whose `output_type` is not the agent's.
    """

    def __init__(self, guard: Guard | PolicySource, *, pause: bool | None = None, **settings: Unpack[Settings]) -> None:
        self._bridge = Bridge(guard, settings)
        self._pause = pause

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offered = request_context.model_request_parameters
        native = [tool.kind for tool in offered.native_tools if tool.kind != "tool_search"]
        self._bridge.refuse_unseen(
            [*native, *(each.name for each in offered.function_tools if each.kind == "external")]
        )
        requests = [message for message in ctx.messages if isinstance(message, ModelRequest)]
        messages = [said("system", part.content) for part in offered.instruction_parts or ()]
        messages += [message for request in requests for message in _said_in(request)]
        if ctx.prompt is not None:
            prompt = said("user", _text(ctx.prompt))
            if prompt != next((each for each in reversed(messages) if each.role == "user"), None):
                messages.append(prompt)
        answered = (part.tool_call_id for each in requests for part in each.parts if isinstance(part, ToolReturnPart))
        self._conversation(ctx).before_reply(messages, answered, prompted=ctx.prompt is not None)
        return request_context

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        flight = self._conversation(ctx).present(
            call.tool_name,
            _as_sent(call, tool_def, args),
            call.tool_call_id,
            agent=ctx.agent.name if ctx.agent else None,
            approved=ctx.tool_call_approved,
        )
        if flight.asks and (_can_pause(ctx) if self._pause is None else self._pause):
            flight.hold()
            raise ApprovalRequired({"reason": flight.decision.refusal, "arguments": flight.decision.arguments})
        await flight.ask_callback_async()
        if flight.decision.proceeds and flight.changed:
            args = _validated(ctx, flight)
        if not flight.decision.proceeds:
            raise ToolFailed(flight.decision.refusal)
        try:
            with self._bridge.running(flight):
                result = await handler(args)
        except ApprovalRequired:
            flight.started = False
            flight.hold()
            raise
        except CallDeferred:
            raise
        except SkipToolExecution as skipped:
            raise SkipToolExecution(_gated(flight, skipped.result)) from None
        except Exception as failure:
            if (text := flight.fail(failure)) is None:
                raise
            raise ToolFailed(text) from None
        return _gated(flight, result)

    def _conversation(self, ctx: RunContext[Any]) -> Conversation:
        return self._bridge.conversation(self._bridge.named(ctx) or ctx.conversation_id or ctx.run_id)


def _can_pause(ctx: RunContext[Any]) -> bool:
    if ctx.root_capability is not None and ctx.root_capability._handles_deferred_tool_calls(ctx):
        return True
    return ctx.agent is not None and _defers(ctx.agent.output_type)


def _defers(output_type: Any) -> bool:
    members = output_type if isinstance(output_type, (list, tuple)) else getattr(output_type, "__args__", ())
    return output_type is DeferredToolRequests or any(map(_defers, members))


def _as_sent(call: ToolCallPart, tool_def: ToolDefinition, validated: dict[str, Any]) -> Any:
    """The arguments in the shape of the tool's schema, which is the one that a policy names.

    A tool whose one parameter is a model shows that model's fields, yet also accepts them under the parameter's name.
    """
    sent, properties = plain_arguments(call.args or {}), tool_def.parameters_json_schema.get("properties", {})
    if not (isinstance(sent, dict) and len(sent) == 1 and sent.keys() == validated.keys()):
        return sent
    [(name, inner)] = sent.items()
    fields = plain_result(validated[name])
    if not (isinstance(inner, dict) and isinstance(fields, dict) and properties):
        return sent
    if name not in properties:
        return sent if isinstance(validated[name], Mapping) and not inner.keys() & properties.keys() else inner
    is_model = not isinstance(validated[name], Mapping) and fields.keys() >= properties.keys()
    return inner if is_model and not isinstance(fields[name], dict) else sent


def _validated(ctx: RunContext[Any], flight: CallInFlight) -> Any:
    """The changed arguments as the tool's own types. If it cannot take them, the call is withdrawn."""
    assert ctx.tool_manager is not None and ctx.tool_manager.tools is not None
    validator = ctx.tool_manager.tools[flight.decision.call.tool].args_validator
    try:
        return validator.validate_json(json.dumps(flight.decision.verdict.arguments), context=ctx.validation_context)
    except ValidationError:
        flight.withdraw(UNFIT)
        return None


def _gated(flight: CallInFlight, result: Any) -> Any:
    # A `ToolReturn` shows the model its value and its content, and keeps its metadata for the application.
    rich = result if isinstance(result, ToolReturn) else None
    judged = result if rich is None else [rich.return_value, rich.content] if rich.content else rich.return_value
    decision = flight.finish(judged)
    if not decision.proceeds:
        raise ToolFailed(decision.refusal)
    if decision.action == "allow":
        return result
    if rich is None:
        return decision.result
    if rich.content and isinstance(decision.result, list):
        return replace(rich, return_value=decision.result[0], content=decision.result[1])
    return replace(rich, return_value=decision.result, content=None)


def _said_in(request: ModelRequest) -> Iterator[Message]:
    # What a tool adds beside its return value is also a user's part, and must vouch for nothing.
    from_tools = any(isinstance(part, ToolReturnPart) for part in request.parts)
    for part in request.parts:
        if isinstance(part, SystemPromptPart):
            yield said("system", part.content)
        elif isinstance(part, UserPromptPart) and not from_tools:
            yield said("user", _text(part.content))


def _text(content: Any) -> str:
    parts = [content] if isinstance(content, str) else content
    return "\n".join(getattr(part, "content", part) for part in parts if isinstance(part, (str, TextContent)))
