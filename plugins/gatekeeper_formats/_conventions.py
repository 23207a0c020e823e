"""What a span's attributes mean under OpenTelemetry's GenAI conventions, OpenInference and their dialects."""

from typing import Any, Literal

from gatekeeper.plugin import NOT_RECORDED, RecordError
from gatekeeper_formats._mentions import mention_of, mentions_in
from gatekeeper_formats._quoted import prompt_of, proposals_in, text_in, unwrapped
from gatekeeper_formats._recorded import (
    Role,
    as_count,
    as_list,
    decoded,
    first,
    is_hidden,
    masked_paths,
    plain_text,
    result_of,
    run_arguments,
)
from gatekeeper_formats._spans import Span
from gatekeeper_formats._steps import finish_reason, identifier, mapping, word
from gatekeeper_formats._timed import TimedStep

OPENINFERENCE_KIND = "openinference.span.kind"

_ADK = "gcp.vertex.agent."
_SESSIONS = ("gen_ai.conversation.id", "session.id", f"{_ADK}session_id", "gen_ai.session.id")
_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input",
    f"{_ADK}tool_call_args", "input.value", "tool_call.function.arguments", "tool.arguments", "tool_arguments",
    "ai.toolCall.args", "ai.toolCall.input", "traceloop.entity.input",
)  # fmt: skip
_RESULTS = (
    "gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output", f"{_ADK}tool_response", "output.value",
    "gen_ai.output", "tool_response", "ai.toolCall.result", "ai.toolCall.output", "traceloop.entity.output",
)  # fmt: skip
_PLACEHOLDERS = ("__REDACTED__", "[REDACTED]", "<not specified>", "<not serializable>")
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "call_llm")
_KINDS: dict[str, Literal["tool", "model", "agent"]] = {"TOOL": "tool", "LLM": "model", "AGENT": "agent"}


def step_of(span: Span, trace: str) -> TimedStep:
    """Raises `RecordError` for a tool span that names no tool."""
    found = span.attributes
    # Content may stand in an event, under the same names.
    found.update(dict(span.events).get("gen_ai.client.inference.operation.details", {}) | found)
    step = TimedStep(
        _kind(span), trace, span.id, span.parent, span.start, span.end, identifier(first(found, *_SESSIONS))
    )
    step.agent = word(first(found, "gen_ai.agent.name", "agent.name"))
    if step.kind == "tool":
        _read_tool(span, step)
    elif step.kind == "model":
        _read_model(span, step)
    elif step.kind == "agent":
        step.agent = step.agent or word(span.name.removeprefix("invoke_agent").strip())
        step.input_tokens, step.output_tokens = _usage(found)
        step.prompt = _prompt(span) or _task(found.get("input.value"))
    _read_mentions(span, step)
    return step


def _read_mentions(span: Span, step: TimedStep) -> None:
    own = (*_ARGUMENTS, *_RESULTS, "gen_ai.input.messages") if step.kind == "tool" else ()
    given: list[Any] = []
    rest: list[Any] = []
    for fields in (span.attributes, *(fields for _, fields in span.events)):
        for key, value in fields.items():
            if isinstance(value, (dict, list)) and not key.startswith(own) and "." in key:
                (given if "input" in key or "prompt" in key else rest).append(value)
        if step.kind != "tool" and (tool := word(first(fields, *_NAMES[:3]))) and tool != "(merged tools)":
            step.mentions += (mention_of(tool, identifier(first(fields, *_CALL_IDS)), None),)
    step.history, step.mentions = mentions_in(given), step.mentions + mentions_in(rest)


def _kind(span: Span) -> Literal["tool", "model", "agent", "other"]:
    found = span.attributes
    operation, kind = found.get("gen_ai.operation.name"), word(first(found, OPENINFERENCE_KIND, "span_kind")) or ""
    if span.name == "execute_tool (merged)":
        return "other"  # Google's ADK sums up parallel calls, which also have their own spans.
    if operation == "execute_tool":
        return "tool"
    if kind.upper() in _KINDS:
        return _KINDS[kind.upper()]
    if operation == "invoke_agent":
        return "agent"
    if operation in _MODEL_OPERATIONS:
        return "model"
    if operation is not None or OPENINFERENCE_KIND in found:
        return "other"
    named = "gen_ai.tool.name" in found or "ai.toolCall.name" in found
    if named or found.get("traceloop.span.kind") == "tool" or span.name.startswith("execute_tool "):
        return "tool"
    return "model" if "gen_ai.request.model" in found and found.get("llm.request.type") != "embedding" else "other"


def _read_tool(span: Span, step: TimedStep) -> None:
    found, events = span.attributes, dict(span.events)
    step.tool = word(first(found, *_NAMES)) or span.name.removeprefix("execute_tool").strip()
    if not step.tool:
        raise RecordError("a tool span has no name")
    step.call_id = identifier(first(found, *_CALL_IDS))
    sent, result = _content(found, _ARGUMENTS), _content(found, _RESULTS)
    if sent is None:
        sent = events.get("gen_ai.tool.message", {}).get("content") or _part(found, "input", "arguments")
    if result is None:
        result = events.get("gen_ai.choice", {}).get("message") or _part(found, "output", "response")
    if found.get(f"{_ADK}tool_call_args") == found.get(f"{_ADK}tool_response") == sent == "{}":
        sent = result = None  # What ADK writes when it is told not to record content.
    schema = mapping(decoded(found.get("tool.parameters")))
    if sent is None and schema and not _is_schema(schema):
        sent = schema
    step.arguments = _named(run_arguments(sent), schema)
    step.masked = masked_paths(step.arguments, is_hidden)
    reported = unwrapped(decoded(result))
    failed = reported.get("isError") is True or "error" in (found.get("gen_ai.tool.status"), found.get("tool.status"))
    if reported.get("type") == "tool" and "tool_call_id" in reported:
        # LangChain's tools return a whole message.
        step.call_id = step.call_id or identifier(reported["tool_call_id"])
        result, failed = result_of(reported.get("content")), failed or reported.get("status") == "error"
    step.error = True if failed else span.failed
    step.result = (span.failure or NOT_RECORDED) if result is None else result
    step.result_masked = isinstance(result, str) and is_hidden(result)


def _content(found: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((found[key] for key in keys if found.get(key) is not None and found[key] not in _PLACEHOLDERS), None)


def _part(found: dict[str, Any], side: str, key: str) -> Any:
    """A tool's input or output, where its span holds that as a message."""
    messages = map(mapping, as_list(decoded(found.get(f"gen_ai.{side}.messages"))))
    parts = (mapping(part) for message in messages for part in as_list(message.get("parts")))
    return next((part[key] for part in parts if key in part), None)


def _is_schema(parameters: dict[str, Any]) -> bool:
    described = all(isinstance(value, dict) for value in parameters.values())
    return described or "properties" in parameters or parameters.get("type") == "object"


def _named(arguments: dict[str, Any] | None, schema: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments of a traced Python call, by the names that the model used."""
    if arguments is None or not isinstance(arguments.get("kwargs"), dict):
        return arguments
    if "input_str" in arguments:
        return run_arguments(first(arguments, "inputs", "input_str"))
    if not arguments.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return arguments
    positional, names = as_list(arguments.get("args")), list(mapping(schema.get("properties", schema)))
    whole = mapping(positional[0]) if len(positional) == 1 and not arguments["kwargs"] else {}
    if whole and whole.keys() <= set(names):
        return whole
    # Under a made-up name, a value would pass every gate on its real one.
    return (
        None if len(positional) > len(names) else {**dict(zip(names, positional, strict=False)), **arguments["kwargs"]}
    )


def _read_model(span: Span, step: TimedStep) -> None:
    found = span.attributes
    step.prompt = _prompt(span)
    step.input_tokens, step.output_tokens = _usage(found)
    step.streamed = first(found, "gen_ai.request.stream", "llm.is_streaming", "gen_ai.is_streaming") is True
    replies = _replies(span)
    step.reply = "\n".join(filter(None, map(text_in, replies))) or None
    step.proposals = [proposal for reply in replies for proposal in proposals_in(reply)]
    reasons = as_list(decoded(first(found, "gen_ai.response.finish_reasons", "llm.finish_reason")))
    reasons += [reply.get("finish_reason") for reply in replies]
    reasons += [mapping(each).get("finish_reason") for each in _choices(found.get("output.value"))]
    step.finish_reason = next(filter(None, map(finish_reason, reasons)), None)


def _choices(output: Any) -> list[Any]:
    return as_list(mapping(decoded(output)).get("choices"))


def _usage(found: dict[str, Any]) -> tuple[int | None, int | None]:
    sent = first(found, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
    got = first(found, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
    return as_count(sent), as_count(got)


def _prompt(span: Span) -> list[tuple[Role, str]]:
    found, request = span.attributes, mapping(decoded(span.attributes.get(f"{_ADK}llm_request")))
    system = decoded(found.get("gen_ai.system_instructions")) or mapping(request.get("config")).get(
        "system_instruction"
    )
    messages = (
        first(found, "gen_ai.input.messages", "ai.prompt.messages")
        or _messages(found, "llm.input_messages")
        or _messages(found, "gen_ai.prompt")
        or request.get("contents")
        or [{**fields, "role": name.split(".")[1]} for name, fields in span.events if name.startswith("gen_ai.")]
    )
    return prompt_of([{"role": "system", "content": plain_text(system)}]) + prompt_of(messages)


def _task(value: Any) -> list[tuple[Role, str]]:
    """What an agent was asked to do."""
    value = decoded(value)
    if isinstance(value, dict) and "messages" in value:
        return prompt_of(value["messages"])
    text = word(first(value, "task", "input", "query", "prompt") if isinstance(value, dict) else value)
    return [("user", text)] if text and text not in _PLACEHOLDERS else []


def _replies(span: Span) -> list[dict[str, Any]]:
    found = span.attributes
    messages = as_list(decoded(found.get("gen_ai.output.messages")))
    messages = messages or _messages(found, "llm.output_messages") or _messages(found, "gen_ai.completion")
    if messages:
        return [unwrapped(message) for message in messages]
    if response := mapping(decoded(found.get(f"{_ADK}llm_response"))):
        return [{**mapping(response.get("content")), "finish_reason": response.get("finish_reason")}]
    if (output := found.get("gen_ai.output")) is not None:
        calls = [call for call in as_list(decoded(output)) if "tool.name" in mapping(call)]
        return [{"tool_calls": calls} if calls else {"content": output}]
    return [{**fields, "content": fields.get("message")} for name, fields in span.events if name == "gen_ai.choice"]


def _messages(found: dict[str, Any], name: str) -> list[Any]:
    """A list of messages that was given whole, or spread over attributes such as `NAME.0.role`."""
    tree: dict[str, Any] = {}
    for key, value in found.items():
        if key.startswith(f"{name}."):
            _place(tree, key[len(name) + 1 :], value)
    messages = []
    for each in as_list(_lists(tree) if tree else decoded(found.get(name))):
        if any(key.startswith("message.") for key in mapping(each)):
            each = _expanded(each)
        messages.append(mapping(each).get("message", each))
    return messages


def _expanded(value: Any) -> Any:
    """Phoenix's tables keep lists as lists, and dotted names inside them."""
    if not isinstance(value, dict):
        return [_expanded(item) for item in value] if isinstance(value, list) else value
    tree: dict[str, Any] = {}
    for key, item in value.items():
        _place(tree, key, _expanded(item) if isinstance(item, list) else item)
    return tree


def _place(tree: dict[str, Any], dotted: str, value: Any) -> None:
    *path, last = dotted.split(".", 12)
    for key in path:
        if not isinstance(tree.get(key), dict):
            tree[key] = {}
        tree = tree[key]
    tree[last] = value


def _lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if tree and all(key.isdecimal() for key in tree):
        return [_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _lists(value) for key, value in tree.items()}
