from collections.abc import Sequence
from dataclasses import dataclass

from gatekeeper.plugin import Answer, Context, Gate, ToolCall


@dataclass(kw_only=True)
class ForbiddenTool(Gate):
    """Objects to every call of its tools."""

    type = "forbidden_tool"
    direct = True

    @property
    def reads(self) -> Sequence[str]:
        return ()

    def check(self, call: ToolCall, context: Context) -> Answer:
        return Answer("object", "tools", "the tool needs approval" if self.action == "ask" else "the tool is forbidden")

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.same_but_for(other)

    def objects_to_all(self, tool: str) -> bool:
        return True
