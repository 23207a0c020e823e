"""Tools that stand for all others: both policies treat any tool as they do one of these."""

from collections.abc import Iterator
from typing import NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.plan import Pipeline, Plan
from gatekeeper._gate.tool_names import kinds_of_name
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts import HOSTS


class ToolKind(NamedTuple):
    name: str
    coding_agent: str | None = None

    def plan(self, policy: CompiledPolicy) -> Plan:
        return policy.enforced.of(ToolCall(self.name, coding_agent=self.coding_agent))

    def pipeline(self, policy: CompiledPolicy, stage: str) -> Pipeline:
        plan = self.plan(policy)
        return plan.calls if stage == "call" else plan.results


def kinds_of_tool(*policies: CompiledPolicy) -> list[ToolKind]:
    """Raises `TooManyKinds`."""
    names = kinds_of_name(globs for policy in policies for globs in tool_globs(policy))
    respelt = [ToolKind(name, agent) for agent, host in HOSTS.items() for group in host.spellings for name in group]
    return [*map(ToolKind, names), *respelt]


def tool_globs(policy: CompiledPolicy) -> Iterator[tuple[str, ...]]:
    """Each list of globs that decides what the policy does with a tool, or would if it enforced every gate."""
    for gate in policy.gates:
        yield gate.tools.written
        yield from map(tuple, gate.gate.named_tools.values())
    for listener in policy.every_gate.listeners.values():
        yield listener.tools.written
