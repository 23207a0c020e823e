"""What a span's attributes mean under OpenTelemetry's GenAI conventions, OpenInference and their dialects."""

import re
from typing import Any, Literal

from gatekeeper.plugin import NOT_RECORDED, RecordError
from gatekeeper_formats._callers import caller_in_attributes
from gatekeeper_formats._mentions import mention_of, mentions_in
from gatekeeper_formats._quoted import proposals_in
from gatekeeper_formats._recorded import as_list, decoded, first, is_hidden, masked_paths
from gatekeeper_formats._run_values import read_tool_run
from gatekeeper_formats._span_messages import ADK, LANGSMITH_KIND, PLACEHOLDERS, read_agent, read_model, replies_of
from gatekeeper_formats._spans import Span
from gatekeeper_formats._steps import identifier, mapping, word
from gatekeeper_formats._timed import TimedStep
from gatekeeper_formats._tool_values import is_pause, read_arguments, read_outcome, strands_value, unquoted

OPENINFERENCE_KIND = "openinference.span.kind"

_SESSIONS = (
    "gen_ai.conversation.id", "session.id", f"{ADK}session_id", "gen_ai.session.id", "langsmith.metadata.thread_id",
    "langsmith.metadata.session_id", "langsmith.metadata.conversation_id",
)  # fmt: skip
_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input",
    f"{ADK}tool_call_args", "input.value", "tool_call.function.arguments", "tool.arguments", "tool_arguments",
    "ai.toolCall.args", "ai.toolCall.input", "traceloop.entity.input",
)  # fmt: skip
_RESULTS = (
    "gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output", f"{ADK}tool_response", "output.value",
    "gen_ai.output", "tool_response", "ai.toolCall.result", "ai.toolCall.output", "traceloop.entity.output",
)  # fmt: skip
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "call_llm")
_KINDS: dict[str, Literal["tool", "model", "agent"]] = {"TOOL": "tool", "LLM": "model", "AGENT": "agent"}
_OTHER_KINDS = ("CHAIN", "RETRIEVER", "RERANKER", "EMBEDDING", "GUARDRAIL", "EVALUATOR", "PROMPT", "UNKNOWN")
_MERGED = "execute_tool (merged)"
_MISPLACED = (".gen_ai.tool.name", ".ai.toolCall.name")
# Each tracer has its own attributes, but they name a tool, or a span's kind, in much the same words.
_FOREIGN_NAME = re.compile(r"(?:^|[._])tool[._]?name\Z", re.IGNORECASE)
_FOREIGN_KIND = re.compile(r"""(?:\{.*"type": ?)?"?(?:tool|tool[_-]?call|tools/call)"?(?:[,}].*)?""", re.IGNORECASE)
_FOREIGN_INPUT = re.compile(r"(?:inputs?(?:_json)?|arguments|args)\Z", re.IGNORECASE)
_LONGEST_KIND = 200


def step_of(span: Span, trace: str) -> TimedStep:
    """Raises `RecordError` for a tool span that names no tool, and for a call in a span of no known kind."""
    found = span.attributes
    # Content may stand in an event, under the same names.
    for name, fields in span.events:
        if name == "gen_ai.client.inference.operation.details":
            found.update(fields | found)
    step = TimedStep(
        _kind(span), trace, span.id, span.parent, span.start, span.end, identifier(first(found, *_SESSIONS))
    )
    step.agent = word(first(found, "gen_ai.agent.name", "agent.name", "langsmith.metadata.lc_agent_name"))
    step.caller = caller_in_attributes(found) or None
    if step.kind == "tool":
        _read_tool(span, step)
    elif step.kind == "model":
        read_model(span, step)
    elif step.kind == "agent":
        read_agent(span, step)
    if step.kind != "tool" and _hides_call(span, step):
        raise RecordError("a span of an unknown kind holds a call")
    _read_mentions(span, step)
    return step


def _hides_call(span: Span, step: TimedStep) -> bool:
    """With no id, nothing shows that it repeats a call that is read."""
    found = span.attributes
    if any(
        key.endswith(_MISPLACED) or (key.endswith(f".{OPENINFERENCE_KIND}") and found[key] == "TOOL") for key in found
    ):
        return True
    if step.kind != "other" or first(found, *_CALL_IDS) is not None or span.name == _MERGED:
        return False
    if kind := word(found.get(OPENINFERENCE_KIND)):
        return kind.upper() not in (*_KINDS, *_OTHER_KINDS)
    return first(found, *_NAMES[:3]) is not None and "gen_ai.operation.name" in found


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
    if step.kind == "other" and not step.mentions:
        for tool in _foreign_tools(span)[:1]:
            sent = next((value for key, value in span.attributes.items() if _FOREIGN_INPUT.search(key)), None)
            step.stands_for = mention_of(tool, None, sent)
    if step.kind in ("agent", "other"):
        proposals = (proposal for reply in replies_of(span) for proposal in proposals_in(reply))
        step.mentions += tuple(mention_of(*proposal) for proposal in proposals)
    step.history, step.mentions = mentions_in(given), step.mentions + mentions_in(rest)


def _foreign_tools(span: Span) -> list[str]:
    """The tool that a span stands for in the conventions of some other tracer."""
    if OPENINFERENCE_KIND in span.attributes or span.name == _MERGED:
        return []
    texts = {key: value for key, value in span.attributes.items() if isinstance(value, str) and value}
    kinds = (
        value for key, value in texts.items() if key.lower().endswith(("type", "kind", "method.name", "attributes"))
    )
    named = [value for key, value in texts.items() if _FOREIGN_NAME.search(key)]
    is_tool = any(len(kind) < _LONGEST_KIND and _FOREIGN_KIND.fullmatch(kind) for kind in kinds)
    return named or ([span.name.removeprefix("tools/call ")] if is_tool else [])


def _kind(span: Span) -> Literal["tool", "model", "agent", "other"]:
    found = span.attributes
    operation, kind = found.get("gen_ai.operation.name"), word(first(found, OPENINFERENCE_KIND, "span_kind")) or ""
    if span.name == _MERGED:
        return "other"  # Google's ADK sums up parallel calls, which also have their own spans.
    if kind == "TOOL" and span.name.startswith("handoff") and first(found, *_NAMES) is None:
        return "other"  # OpenAI Agents' handoff, named for people. The reply before it has the call.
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
    if found.get(f"{ADK}tool_call_args") == found.get(f"{ADK}tool_response") == sent == "{}":
        sent = result = None  # What ADK writes when it is told not to record content.
    step.error = True if "error" in (found.get("gen_ai.tool.status"), found.get("tool.status")) else span.failed
    raised = events.get("exception", {})
    errors = found.get("error.type"), raised.get("exception.type"), span.failure
    step.paused = "pydantic_ai.tool.deferral.name" in found or any(map(is_pause, errors))
    if LANGSMITH_KIND in found and sent is None and result is None:
        read_tool_run(step, found.get("gen_ai.prompt"), found.get("gen_ai.completion"))
    else:
        _read_input(step, found, sent)
        _read_output(step, found, result)
    if step.result is NOT_RECORDED and span.failure:
        step.result = span.failure
    step.masked = masked_paths(step.arguments, is_hidden)
    step.result_masked = isinstance(step.result, str) and is_hidden(step.result)


def _read_input(step: TimedStep, found: dict[str, Any], sent: Any) -> None:
    schema = mapping(decoded(found.get("tool.parameters")))
    if sent is None and schema and not _is_schema(schema):
        sent = schema
    if sent == "None" and any(key.startswith("agent_framework.") for key in found):
        sent = {}
    read_arguments(step, sent)
    given, names = mapping(step.arguments), list(mapping(schema.get("properties", schema)))
    if isinstance(given.get("kwargs"), dict) and "input_str" in given:  # LangChain's callback, from OpenLLMetry
        step.arguments = None
        read_arguments(step, first(given, "inputs", "input_str"))
    elif isinstance(given.get("kwargs"), dict) and given.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        step.arguments = _named(as_list(given.get("args")), given["kwargs"], names)
    elif step.unnamed is not None and len(names) == 1 and _is_schema(schema) and _is_text(schema, names[0]):
        step.arguments = {names[0]: unquoted(sent)}


def _read_output(step: TimedStep, found: dict[str, Any], result: Any) -> None:
    if "traceloop.span.kind" in found and mapping(decoded(result)).keys() == {"output", "kwargs"}:
        result = decoded(result)["output"]
    if first(found, "gen_ai.provider.name", "gen_ai.system") == "strands-agents":
        result = strands_value(result)
    step.from_adk = any(key.startswith(ADK) for key in found)
    if result is not None:
        read_outcome(step, result)


def _content(found: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((found[key] for key in keys if found.get(key) is not None and found[key] not in PLACEHOLDERS), None)


def _part(found: dict[str, Any], side: str, key: str) -> Any:
    """A tool's input or output, where its span holds that as a message."""
    messages = map(mapping, as_list(decoded(found.get(f"gen_ai.{side}.messages"))))
    parts = (mapping(part) for message in messages for part in as_list(message.get("parts")))
    return next((part[key] for part in parts if key in part), None)


def _is_schema(parameters: dict[str, Any]) -> bool:
    described = all(isinstance(value, dict) for value in parameters.values())
    return described or "properties" in parameters or parameters.get("type") == "object"


def _is_text(schema: dict[str, Any], name: str) -> bool:
    return mapping(mapping(schema.get("properties", schema)).get(name)).get("type") == "string"


def _named(positional: list[Any], keywords: dict[str, Any], names: list[str]) -> dict[str, Any] | None:
    """The arguments of a traced Python call, by the names that the model used."""
    whole = mapping(positional[0]) if len(positional) == 1 and not keywords else {}
    if whole and whole.keys() <= set(names):
        return whole
    # Under a made-up name, a value would pass every gate on its real one.
    return None if len(positional) > len(names) else {**dict(zip(names, positional, strict=False)), **keywords}
