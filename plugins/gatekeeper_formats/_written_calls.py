"""Calls that a model wrote in its text. Only the program that parsed them knows what ran, so they are unreadable."""

import re
from collections.abc import Collection
from itertools import zip_longest
from typing import Any

from gatekeeper.plugin import Message, ToolCall, ToolResult, parse_container
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import Broken, Step
from gatekeeper_formats._unread import holds_call

_WRITTEN = Broken("a tool call is written in a message's text, in a way that no format reads")
_TAG = re.compile(
    r"<(?:[\w-]{1,20}:)?(?:tool_?calls?|tool_use|tool_code|function_?calls?|use_mcp_tool|execute_\w{1,20})[>\s]"
    r"|<(?:function|tool)=[\w.-]|<(?:\w{1,20}:)?(?:invoke|function|tool) name="
    r"|<[|\uff5c](?:python_tag|tool[_\u2581]call|action_start)",
    re.IGNORECASE,
)
_MARKS = ("[TOOL_CALLS]", "[TOOL_REQUEST]", " to=functions.", "```tool_code", "```tool_call", "```mswea_bash_command")
_REACT = re.compile(r"^[ *]{0,8}Action(?: Input\**:|(?: \d{1,4})?:\** *\n? *(?:\{|```|[\w.]{1,80}[\[(]))", re.MULTILINE)
_CALL_IN_JSON = re.compile(
    r"""["'](?:name|tool|tool_name|function|action)["']: ?["'][\w.:-]{1,80}["'],\s{0,40}"""
    r"""["'](?:arguments|args|tool_input|action_input)["']:"""
)
_OBSERVATION = re.compile(
    r"\s*(?:<(?:returncode|tool_response|tool_result|tool_output|function_results?|observation)>"
    r"|observation(?: \d+)?:|api output:|execution result of|exitcode: ?-?\d|\[\w+ for '.{0,500}\] result:"
    r'|\{\s*"returncode":)',
    re.IGNORECASE,
)


def writes_call(text: Any) -> bool:
    """Whether this is text with a call in a chat template's markup, in ReAct's words or in JSON."""
    if not isinstance(text, str):
        return False
    if ("<" in text and _TAG.search(text)) or ("Action" in text and _REACT.search(text)):
        return True
    if "{" in text:
        pieces = (piece.removeprefix("json") for piece in text.split("```"))
        if _CALL_IN_JSON.search(text) or any(holds_call(parse_container(piece)) for piece in pieces):
            return True
    return ("[TOOL_" in text or "```" in text or "=" in text) and any(mark in text for mark in _MARKS)


def holds_written_call(value: Any, skipped: Collection[int] = ()) -> bool:
    """Whether any text in a JSON value writes a call, outside the parts whose `id()` is in `skipped`."""
    if id(value) in skipped:
        return False
    if isinstance(value, (dict, list)):
        return any(holds_written_call(each, skipped) for each in (value.values() if isinstance(value, dict) else value))
    return writes_call(value)


def is_observation(text: str | None) -> bool:
    """Whether a user's message opens as programs open what a tool returned."""
    return text is not None and _OBSERVATION.match(text) is not None


class WrittenCalls:
    """Follows a conversation's messages. A call shows by its spelling, or by an answer to a reply that made none."""

    def __init__(self) -> None:
        self._replied = False
        self._called = False
        self._ids: Recent[str | None, None] = Recent()
        """Of calls whose results may come late."""

    def among(self, steps: list[Step]) -> list[Step]:
        """The steps of whole messages. A loss goes before the text, so a history that repeats it adds no second."""
        found: list[Step] = []
        for step, following in zip_longest(steps, steps[1:]):
            shows_call = False
            if isinstance(step, (ToolCall, Broken)):
                self._called = True
                if isinstance(step, ToolCall) and step.id:
                    self._ids.put(step.id, None)
            elif isinstance(step, Message) and step.role == "assistant":
                self._replied = True
                shows_call = not isinstance(following, ToolCall) and writes_call(step.text)
                self._called = self._called or shows_call
            elif isinstance(step, (ToolResult, Message)):
                if self._replied and not self._called:
                    shows_call = step.id not in self._ids if isinstance(step, ToolResult) else is_observation(step.text)
                self._replied = self._called = False
            found += (_WRITTEN, step) if shows_call else (step,)
        return found
