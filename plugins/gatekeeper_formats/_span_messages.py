"""The messages of a model's or an agent's span, in each of the places where a convention puts them."""

from typing import Any

from gatekeeper.plugin import calls_in
from gatekeeper_formats._quoted import answers_in, prompt_of, proposals_in, text_in, unwrapped
from gatekeeper_formats._recorded import Role, as_count, as_list, decoded, first, plain_text
from gatekeeper_formats._run_values import messages_of, read_model_run
from gatekeeper_formats._spans import Span
from gatekeeper_formats._steps import finish_reason, mapping, word
from gatekeeper_formats._timed import Proposal, TimedStep

ADK = "gcp.vertex.agent."
LANGSMITH_KIND = "langsmith.span.kind"
PLACEHOLDERS = ("__REDACTED__", "[REDACTED]", "<not specified>", "<not serializable>")


def read_agent(span: Span, step: TimedStep) -> None:
    step.agent = step.agent or word(span.name.removeprefix("invoke_agent").strip())
    step.input_tokens, step.output_tokens = _usage(span.attributes)
    _read_prompt(span, step)
    step.prompt = step.prompt or _task(span.attributes.get("input.value"))


def read_model(span: Span, step: TimedStep) -> None:
    found = span.attributes
    _read_prompt(span, step)
    step.input_tokens, step.output_tokens = _usage(found)
    step.streamed = first(found, "gen_ai.request.stream", "llm.is_streaming", "gen_ai.is_streaming") is True
    if LANGSMITH_KIND in found and (outputs := mapping(decoded(found.get("gen_ai.completion")))):
        read_model_run(step, outputs)
        return
    replies = replies_of(span)
    step.reply = "\n".join(filter(None, map(text_in, replies))) or None
    step.proposals = _with_empty_arguments([each for reply in replies for each in proposals_in(reply)], found)
    step.proposes_in_text = any(isinstance(reply.get("message"), str) and "tool_calls" in reply for reply in replies)
    reasons = as_list(decoded(first(found, "gen_ai.response.finish_reasons", "llm.finish_reason")))
    reasons += [reply.get("finish_reason") for reply in replies]
    reasons += [mapping(each).get("finish_reason") for each in _choices(found.get("output.value"))]
    step.finish_reason = next(filter(None, map(finish_reason, reasons)), None)


def _with_empty_arguments(proposals: list[Proposal], found: dict[str, Any]) -> list[Proposal]:
    """OpenInference leaves out arguments that are empty, which the provider's own reply still shows."""
    if all(each.arguments is not None for each in proposals):
        return proposals
    shown = calls_in(decoded(found.get("output.value")))
    empty = {(shape.tool, shape.id) for shape in shown if shape.arguments in ({}, "{}")}
    return [
        each._replace(arguments={}) if each.arguments is None and (each.tool, each.id) in empty else each
        for each in proposals
    ]


def _choices(output: Any) -> list[Any]:
    return as_list(mapping(decoded(output)).get("choices"))


def _usage(found: dict[str, Any]) -> tuple[int | None, int | None]:
    sent = first(found, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
    got = first(found, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
    return as_count(sent), as_count(got)


def _read_prompt(span: Span, step: TimedStep) -> None:
    found, request = span.attributes, mapping(decoded(span.attributes.get(f"{ADK}llm_request")))
    system = decoded(found.get("gen_ai.system_instructions")) or mapping(request.get("config")).get(
        "system_instruction"
    )
    messages = (
        first(found, "gen_ai.input.messages", "ai.prompt.messages")
        or _messages(found, "llm.input_messages")
        or messages_of(mapping(decoded(found.get("gen_ai.prompt"))))
        or _messages(found, "gen_ai.prompt")
        or request.get("contents")
        or [{**fields, "role": name.split(".")[1]} for name, fields in _events(span) if name.startswith("gen_ai.")]
    )
    messages = decoded(messages)
    step.prompt = prompt_of([{"role": "system", "content": plain_text(system)}]) + prompt_of(messages)
    step.answers = answers_in(messages)


def _events(span: Span) -> list[tuple[str, dict[str, Any]]]:
    """The first version of Pydantic AI's instrumentation lists them in an attribute."""
    listed = map(mapping, as_list(decoded(span.attributes.get("events"))))
    return span.events + [(str(fields.get("event.name")), fields) for fields in listed]


def _task(value: Any) -> list[tuple[Role, str]]:
    """What an agent was asked to do."""
    value = decoded(value)
    if isinstance(value, dict) and "messages" in value:
        return prompt_of(value["messages"])
    text = word(first(value, "task", "input", "query", "prompt") if isinstance(value, dict) else value)
    return [("user", text)] if text and text not in PLACEHOLDERS else []


def replies_of(span: Span) -> list[dict[str, Any]]:
    found = span.attributes
    messages = as_list(decoded(found.get("gen_ai.output.messages")))
    messages = messages or _messages(found, "llm.output_messages") or _messages(found, "gen_ai.completion")
    if messages:
        return [unwrapped(message) for message in messages]
    if response := mapping(decoded(found.get(f"{ADK}llm_response"))):
        return [{**mapping(response.get("content")), "finish_reason": response.get("finish_reason")}]
    if (output := found.get("gen_ai.output")) is not None:
        calls = [call for call in as_list(decoded(output)) if "tool.name" in mapping(call)]
        return [{"tool_calls": calls} if calls else {"content": output}]
    if calls := first(found, "ai.response.toolCalls"):
        return [{"content": found.get("ai.response.text"), "tool_calls": calls}]
    if "ai.response.text" in found:
        return [{"content": found["ai.response.text"]}]
    return [_choice(fields) for name, fields in _events(span) if name == "gen_ai.choice"]


def _choice(fields: dict[str, Any]) -> dict[str, Any]:
    message = decoded(fields.get("message"))
    whole = isinstance(message, dict) and not message.keys().isdisjoint(("role", "content", "tool_calls"))
    return fields | (message if whole else {"content": fields.get("message")})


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
