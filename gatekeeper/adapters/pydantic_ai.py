"""A policy as a capability of a Pydantic AI agent.

Arguments that another capability changes are judged as changed, with the tool's defaults, for which validators may run
twice. A change in `before_tool_execute` cannot pause. An edit that is asked about again must be approved with the same
`override_args`. Native and external tools are refused.
"""

import json
from abc import ABC
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack, cast

from gatekeeper._live.conversation import CallInFlight
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard
from gatekeeper._live.guarded_call import UNFIT
from gatekeeper._live.plain import plain_arguments, plain_result
from gatekeeper._model.events import Message
from gatekeeper._model.sameness import same_value
from gatekeeper.adapters._bridge import Bridge, Settings, needs, said
from gatekeeper.adapters._hosted import hosted_tools
from gatekeeper.adapters._single_run import SingleRun, UnjudgedRun

with needs("pydantic-ai-slim", "pydantic-ai"):
    from pydantic import ValidationError
    from pydantic_ai import DeferredToolRequests, RunContext, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution, ToolFailed
    from pydantic_ai.messages import (
        ModelMessage,
        ModelRequest,
        SystemPromptPart,
        TextContent,
        ToolCallPart,
        ToolReturn,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.models import Model, ModelRequestContext

__all__ = ["GuardCapability"]

_EDITING_HOOKS = (
    "wrap_tool_validate", "before_tool_validate", "on_tool_validate_error", "after_tool_validate", "wrap_tool_execute",
)  # fmt: skip
_LIST_LAST = "list GuardCapability last, so that it judges each run of a tool"


@dataclass
class _Execution:
    flight: CallInFlight
    run: SingleRun


class _OtherCapability(ABC):  # noqa: B024
    """Matches each capability but a guard. Several can be `innermost`, and the guard must be inside those too."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not issubclass(other, GuardCapability)


class GuardCapability(AbstractCapability[Any]):
    """Enforces a `Guard` or a policy. The session is the conversation. A `session` function gets the `RunContext`.

    `pause` says whether an ask can be deferred, for a run whose `output_type` is not the agent's.
    """

    def __init__(self, guard: Guard | PolicySource, *, pause: bool | None = None, **settings: Unpack[Settings]) -> None:
        self._bridge = Bridge(guard, settings)
        self._pause = pause
        self._execution: ContextVar[_Execution] = ContextVar("gatekeeper execution")

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost", wrapped_by=[cast("Any", _OtherCapability)])

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._refuse_hosted(request_context)
        requests = [message for message in ctx.messages if isinstance(message, ModelRequest)]
        instructions = request_context.model_request_parameters.instruction_parts or ()
        messages = [said("system", part.content) for part in instructions]
        messages += [message for each in ctx.messages for message in _said_in(each)]
        if ctx.prompt is not None:
            prompt = said("user", _text(ctx.prompt))
            if prompt != next((each for each in reversed(messages) if each.role == "user"), None):
                messages.append(prompt)
        answered = (part.tool_call_id for each in requests for part in each.parts if isinstance(part, ToolReturnPart))
        with self._bridge.using(self._session(ctx), ctx) as conversation:
            step = partial(conversation.before_reply, messages, answered, prompted=ctx.prompt is not None)
            await conversation.off_loop(step)
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Each attempt may have another model, or other settings.
        self._refuse_hosted(request_context)
        return request_context

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        with self._bridge.using(self._session(ctx), ctx) as conversation:
            if conversation.is_new:
                await conversation.off_loop(conversation.hear, _said_so_far(ctx))
            sent = args if _was_edited(ctx, call, args) else call.args or {}
            present = partial(
                conversation.present,
                call.tool_name,
                _in_schema_shape(sent, tool_def, args),
                call.tool_call_id,
                agent=ctx.agent.name if ctx.agent else None,
                approved=ctx.tool_call_approved,
            )
            flight = await conversation.presenting(present)
            if flight.asks and not flight.retry and (_can_pause(ctx) if self._pause is None else self._pause):
                await conversation.off_loop(flight.pause)
                raise ApprovalRequired({"reason": flight.decision.refusal, "arguments": flight.decision.arguments})
            args = await _as_decided(ctx, flight, args)
            return await self._execute(_Execution(flight, SingleRun(flight, args, _LIST_LAST)), handler, args)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        """Every capability's hook of this name runs inside `wrap_tool_execute`, so an edit there is judged here."""
        execution = self._execution.get()
        if not (execution.run.has_run or execution.run.is_for(call.tool_name, args)):
            earlier = execution.flight
            await self._bridge.off_loop(earlier.withdraw, "it was changed")
            present = partial(
                earlier.conversation.present,
                call.tool_name,
                _in_schema_shape(args, tool_def, args),
                earlier.call_id,
                agent=earlier.decision.call.agent,
            )
            execution.flight = flight = await earlier.conversation.presenting(present)
            args = await _as_decided(ctx, flight, args)
            flight.conversation.start(flight)
            execution.run = SingleRun(flight, args, _LIST_LAST)
        execution.run.admit(call.tool_name, args)
        return args

    async def _execute(self, execution: _Execution, handler: Any, args: Any) -> Any:
        token, off_loop = self._execution.set(execution), self._bridge.off_loop
        try:
            with self._bridge.running(execution.flight):
                result = await handler(args)
        except ApprovalRequired:
            execution.flight.started = False
            await off_loop(execution.flight.pause)
            raise
        except (CallDeferred, UnjudgedRun):
            raise
        except SkipToolExecution as skipped:
            raise SkipToolExecution(await off_loop(_gated, execution.flight, skipped.result)) from None
        except Exception as failure:
            if (
                not execution.flight.decision.proceeds
                or (text := await off_loop(execution.flight.fail, failure)) is None
            ):
                raise
            raise ToolFailed(text) from None
        finally:
            self._execution.reset(token)
        return await off_loop(_gated, execution.flight, result)

    def _session(self, ctx: RunContext[Any]) -> str | None:
        return self._bridge.named(ctx) or ctx.conversation_id or ctx.run_id

    def _refuse_hosted(self, request: ModelRequestContext) -> None:
        offered = request.model_request_parameters
        native = (tool.kind for tool in offered.native_tools if tool.kind != "tool_search")
        external = (tool.name for tool in offered.function_tools if tool.kind == "external")
        in_settings = hosted_tools(request.model_settings, *_settings_of(request.model))
        self._bridge.refuse_unseen([*native, *external, *in_settings])


def _settings_of(model: Model) -> Iterator[Any]:
    """Its own settings, and those of each model that it wraps or falls back on."""
    yield model.settings
    for inner in (getattr(model, "wrapped", None), *getattr(model, "models", ())):
        if isinstance(inner, Model):
            yield from _settings_of(inner)


async def _as_decided(ctx: RunContext[Any], flight: CallInFlight, args: Any) -> Any:
    """The arguments to run with, once any ask is settled. Raises `ToolFailed` if the call is blocked."""
    await flight.ask_callback_async()
    if flight.decision.proceeds and flight.changed:
        try:
            args = _validated(ctx, flight.decision.call.tool, flight.decision.verdict.arguments)
        except ValidationError:
            await flight.conversation.off_loop(flight.withdraw, UNFIT)
    if not flight.decision.proceeds:
        raise ToolFailed(flight.decision.refusal)
    return args


def _was_edited(ctx: RunContext[Any], call: ToolCallPart, args: Any) -> bool:
    """Whether another capability has made the arguments something else than the model sent."""
    capabilities: list[AbstractCapability[Any]] = []
    if ctx.root_capability is not None:
        ctx.root_capability.apply(capabilities.append)
    others = [type(each) for each in capabilities if not isinstance(each, GuardCapability)]
    # Finding out runs the tool's validators a second time, so that is left to agents in which it can happen.
    if all(getattr(kind, hook) is getattr(AbstractCapability, hook) for kind in others for hook in _EDITING_HOOKS):
        return False
    try:
        unedited = _validated(ctx, call.tool_name, plain_arguments(call.args or {}))
    except (ValueError, TypeError):
        return True
    return not same_value(plain_arguments(unedited), plain_arguments(args))


def _can_pause(ctx: RunContext[Any]) -> bool:
    if ctx.root_capability is not None and ctx.root_capability._handles_deferred_tool_calls(ctx):
        return True
    return ctx.agent is not None and _defers(ctx.agent.output_type)


def _defers(output_type: Any) -> bool:
    members = output_type if isinstance(output_type, (list, tuple)) else getattr(output_type, "__args__", ())
    return output_type is DeferredToolRequests or any(map(_defers, members))


def _in_schema_shape(arguments: Any, tool_def: ToolDefinition, validated: dict[str, Any]) -> Any:
    """The arguments in the shape of the tool's schema, which is the one that a policy names.

    A tool whose one parameter is a model shows that model's fields, yet also accepts them under the parameter's name.
    """
    sent, properties = plain_arguments(arguments), tool_def.parameters_json_schema.get("properties", {})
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


def _validated(ctx: RunContext[Any], tool: str, arguments: Any) -> Any:
    """JSON arguments as the tool's own types. Raises `ValidationError`."""
    assert ctx.tool_manager is not None and ctx.tool_manager.tools is not None
    validator = ctx.tool_manager.tools[tool].args_validator
    return validator.validate_json(json.dumps(arguments), context=ctx.validation_context)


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


def _said_so_far(ctx: RunContext[Any]) -> list[Message]:
    requests = [message for message in ctx.messages if isinstance(message, ModelRequest)]
    instructions = next((each.instructions for each in reversed(requests) if each.instructions), "")
    return [said("system", instructions), *(message for each in ctx.messages for message in _said_in(each))]


def _said_in(request: ModelMessage) -> Iterator[Message]:
    if not isinstance(request, ModelRequest):
        yield said("assistant", request.text or "")
        return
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
