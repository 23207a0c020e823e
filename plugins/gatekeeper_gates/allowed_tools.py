from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, Context, Gate, Screen, ToolCall, ToolPatterns


@dataclass(kw_only=True)
class AllowedTools(Gate):
    """Objects to a call of any tool that is not listed."""

    type = "allowed_tools"
    direct = True

    allow: Annotated[str | list[str], "globs for the tools that may be called; an empty list allows none"]

    def prepare(self) -> None:
        self._allowed = ToolPatterns(self.allow)

    @property
    def reads(self) -> Sequence[str]:
        return ()

    def screen(self, tool: str) -> Screen | None:
        return ("", lambda value: value is None) if tool in self._allowed else None

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        return None if call.tool in self._allowed else Answer("object", "allow", "the tool is not on the allow list")

    @property
    def named_tools(self) -> Mapping[str, Sequence[str]]:
        return {"allow": self._allowed.written}

    def at_least_as_strict(self, other: Gate) -> bool:
        is_alike = isinstance(other, AllowedTools) and self.same_but_for(other, "allow")
        return is_alike and ToolPatterns(other.named_tools["allow"]).covers(self._allowed)

    def objects_to_all(self, tool: str) -> bool:
        return tool not in self._allowed
