"""A tool step's own arguments and outcome, out of what tracers and frameworks wrap them in."""

import json
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, value_key
from gatekeeper_formats._langchain import tool_failed
from gatekeeper_formats._quoted import unwrapped
from gatekeeper_formats._recorded import as_list, decoded, python_literal
from gatekeeper_formats._results import block_value
from gatekeeper_formats._steps import identifier, mapping
from gatekeeper_formats._timed import TimedStep

# What LangGraph and Pydantic AI raise to wait for a person.
_PAUSES = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred")
_ADK_PAUSE = "This tool call requires confirmation"


def read_arguments(step: TimedStep, sent: Any) -> None:
    """From an object, its JSON or Python text, or a value with no name, which is kept apart until one is known.

    The tool did run, so text that opens like an object and is none was cut short by the tracer: it is not recorded.
    """
    value = decoded(unquoted(sent))
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = python_literal(value.strip())
    if isinstance(value, dict) and value.get("type") == "tool_call" and "name" in value and "args" in value:
        step.call_id = step.call_id or identifier(value.get("id"))  # LangChain.js passes on the whole call.
        read_arguments(step, value["args"])
    elif isinstance(value, dict):
        step.arguments = value
    elif value not in (None, ""):
        step.unnamed = value


def sent_as(step: TimedStep, arguments: Any) -> bool:
    """Whether the step shows these arguments. Tracers record a tool's only argument without its name."""
    if not isinstance(arguments, dict):
        return False
    if step.arguments is not None and _same(step.arguments, arguments):
        return True
    shown = step.unnamed if step.arguments is None else step.arguments
    if isinstance(shown, dict) and list(shown) == ["input"]:
        shown = shown["input"]
    if len(arguments) != 1 or shown is None:
        return False
    (only,) = arguments.values()
    return _same(decoded(unquoted(only)), decoded(shown)) or shown in (str(only), json.dumps(only))


def read_outcome(step: TimedStep, result: Any) -> None:
    """Sets the result, and whatever its wrapping says of the call's id and of failure."""
    result = unquoted(result)
    reported = mapping(decoded(result))
    if reported.get("name") == step.tool and "response" in reported and reported.keys() <= {"id", "name", "response"}:
        result, step.from_adk = reported["response"], True
        reported = mapping(result)
    if messages := _added_messages(reported):
        step.call_id = step.call_id or next(filter(None, (identifier(m.get("tool_call_id")) for m in messages)), None)
        contents = [block_value(message, "content") for message in messages]
        result = contents[0] if len(contents) == 1 else contents
        step.error = True if any(map(tool_failed, messages)) else step.error or tool_failed(messages[0])
    elif reported.get("isError") is True or (step.from_adk and reported.get("error")):
        step.error, step.paused = True, step.paused or str(reported.get("error")).startswith(_ADK_PAUSE)
    elif step.from_adk and list(reported) == ["result"]:
        result = reported["result"]
    step.result = result


def strands_value(result: Any) -> Any:
    """Strands' blocks have no type, so only in its own spans can they be told from a tool's list of objects."""
    blocks = decoded(result)
    value = block_value({"content": blocks}, "content") if isinstance(blocks, list) else blocks
    return result if value is blocks else value


def is_pause(error: Any) -> bool:
    """From an exception's class name, or its `repr`."""
    return isinstance(error, str) and error[:200].partition("(")[0].rpartition(".")[2] in _PAUSES


def unquoted(value: Any) -> Any:
    """Text that was encoded as JSON once too often, or more."""
    while isinstance(value, str) and value.startswith('"') and value.endswith('"'):
        try:
            value = json.loads(value)
        except ValueError:
            break
    return value


def _same(left: Any, right: Any) -> bool:
    return value_key(left, "json") == value_key(right, "json")


def _added_messages(reported: dict[str, Any]) -> list[dict[str, Any]]:
    """LangChain's tools return a whole message, and LangGraph's may return a `Command` that adds some."""
    command = mapping(reported.get("kwargs")) if "lc" in reported else reported
    if "update" in command and ("goto" in command or "graph" in command):
        messages = [unwrapped(each) for each in as_list(mapping(command["update"]).get("messages"))]
        # A handoff's update repeats the history, with the results of earlier calls.
        replies = [at for at, message in enumerate(messages) if message.get("type") == "ai"]
        added = messages[replies[-1] + 1 :] if replies else messages
        return [message for message in added if message.get("content", NOT_RECORDED) is not NOT_RECORDED]
    message = unwrapped(reported)
    return [message] if "tool_call_id" in message and "tool" in (message.get("type"), message.get("role")) else []
