"""Messages as tracers quote them: in LangChain's, OpenAI's, Anthropic's, Gemini's or OpenTelemetry's shape."""

from collections.abc import Iterator
from sys import intern
from typing import Any

from gatekeeper.plugin import parse_arguments
from gatekeeper_formats._recorded import ROLES, Role, as_list, decoded, first, plain_text
from gatekeeper_formats._steps import identifier, mapping, word
from gatekeeper_formats._timed import Proposal

_CALL_PARTS = ("tool_call", "tool_use", "function_call", "tool-call")
_RESULT_PARTS = ("tool_call_response", "tool_result", "function_call_output", "tool-result")
_ANSWERED = ("tool_call_id", "tool_use_id", "toolCallId", "call_id", "id")


def unwrapped(value: Any) -> dict[str, Any]:
    """A message's own fields. LangChain has two wrappers, and names its classes in one of them."""
    message = mapping(value)
    if "lc" in message and isinstance(message.get("kwargs"), dict):
        name = str(as_list(message.get("id") or "")[-1])
        return {**message["kwargs"], "type": _kind(name)}
    if isinstance(message.get("data"), dict) and "content" in message["data"]:
        return {**message["data"], "type": _kind(message.get("type"))}
    return {**message, "type": _kind(message["type"])} if "type" in message else message


def prompt_of(messages: Any) -> list[tuple[Role, str]]:
    """Who said what. Results of tools are left out, even where they have the user's role."""
    said: list[tuple[Role, str]] = []
    for each in as_list(decoded(messages)):
        pair = isinstance(each, list) and len(each) == 2
        message = {"role": each[0], "content": each[1]} if pair else unwrapped(each)
        role = ROLES.get(str(first(message, "role", "type")).lower())
        if role is not None and (text := text_in(message)):
            # Every prompt repeats the history, and all of a file's prompts are held at once.
            said.append((role, intern(text)))
    return said


def answers_in(messages: Any) -> dict[str, Any]:
    """The results that follow the last reply in a prompt, by call id."""
    answers: dict[str | None, Any] = {}
    for message in map(unwrapped, reversed(as_list(decoded(messages)))):
        role = str(first(message, "role", "type")).lower()
        if ROLES.get(role) == "assistant" or role in _CALL_PARTS:
            break
        parts = [message, *map(mapping, as_list(first(message, "parts", "content")))]
        if held := [part for part in parts if part.get("type") in _RESULT_PARTS]:
            answers.update((identifier(first(part, *_ANSWERED)), _answer(part)) for part in held)
        elif role == "tool":
            answers[identifier(first(message, *_ANSWERED))] = _answer(message)
    return {call_id: answer for call_id, answer in reversed(answers.items()) if call_id and answer is not None}


def text_in(message: dict[str, Any]) -> str | None:
    content = first(message, "parts", "contents", "content")
    parts = decoded(content)
    # A person may type JSON too, so text counts as parts only if it looks like them.
    if isinstance(content, str) and isinstance(parts, list) and parts and all(map(_is_part, parts)):
        content = parts
    if isinstance(content, list):
        content = [mapping(part).get("message_content", part) for part in content if not mapping(part).get("thought")]
    return plain_text(content)


def proposals_in(message: dict[str, Any]) -> list[Proposal]:
    listed = as_list(decoded(message.get("tool_calls"))) or list(_call_parts(message))
    return [_proposal(mapping(call)) for call in listed]


def _answer(part: dict[str, Any]) -> Any:
    answer = first(part, "response", "result", "output", "content")
    # Vercel's AI SDK says what kind of value it is.
    return answer["value"] if mapping(answer).keys() == {"type", "value"} and "toolCallId" in part else answer


def _is_part(value: Any) -> bool:
    return not mapping(value).keys().isdisjoint(("type", "text", "toolUse", "toolResult"))


def _kind(name: Any) -> str:
    return str(name).lower().removesuffix("chunk").removesuffix("message")


def _call_parts(message: dict[str, Any]) -> Iterator[Any]:
    for part in map(mapping, as_list(first(message, "parts", "content"))):
        if part.get("type") in _CALL_PARTS:
            yield part
        elif call := first(part, "function_call", "functionCall", "toolUse"):
            yield call


def _proposal(call: dict[str, Any]) -> Proposal:
    call = mapping(call.get("tool_call", call))
    function = mapping(call.get("function")) or call
    sent = first(function, "arguments", "args", "input", "tool.args")
    name = word(first(function, "name", "tool.name", "toolName"))
    return Proposal(name, identifier(first(call, "call_id", "id", "toolCallId", "toolUseId")), parse_arguments(sent))
