"""What AgentEval's three formats share."""

from typing import Any

from gatekeeper.plugin import ToolCall, parse_arguments
from gatekeeper_formats._recorded import masked_paths
from gatekeeper_formats._steps import mapping

_MASK = "\u2588"


def folded(value: Any) -> dict[str, Any]:
    """An object with its keys in lower case, since .NET writes them in either Pascal or camel case."""
    return {key.lower(): item for key, item in mapping(value).items()}


def is_masked(text: Any) -> bool:
    return isinstance(text, str) and _MASK in text


def tool_call(name: str, sent: Any, **fields: Any) -> ToolCall:
    arguments = parse_arguments(sent)
    # A mask over a number or a quotation mark breaks the JSON, which is not the model's doing.
    arguments = None if is_masked(arguments) else arguments
    return ToolCall(name, arguments, masked=masked_paths(arguments, is_masked), **fields)
