from dataclasses import dataclass, replace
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
        if not holds:
            return replace(answer, rule="expression")
        written = answer.evidence[0]
        reason = f"{written if len(written) <= _LONGEST_QUOTED else 'the expression'} is true"
        return replace(answer, action="object", rule="expression", reason=reason)

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.same_but_for(other)
