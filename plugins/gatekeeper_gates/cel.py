from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, Context, Gate, ToolCall

_LONGEST_QUOTED = 120


@dataclass(kw_only=True)
class Cel(Gate):
    """Objects when a CEL expression is true."""

    type = "cel"
    direct = True
    objects_if = "expression"

    expression: Annotated[str, "CEL over tool, args, agent, facts, last_user_message and now"]

    @property
    def expressions(self) -> dict[str, str]:
        return {"expression": self.expression}

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        holds, answer = context.evaluate(self.expression, call)
        if holds is None:
            return answer
        # Each evaluation makes its own answer, so it needs no copying.
        answer.rule = "expression"
        if holds:
            written = answer.evidence[0]
            answer.action = "object"
            answer.reason = f"{written if len(written) <= _LONGEST_QUOTED else 'the expression'} is true"
        return answer

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.same_but_for(other)
