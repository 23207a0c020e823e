"""Tools that stand for all others: both policies treat any tool as they do one of these."""

from collections.abc import Iterator
from typing import NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.plan import Pipeline, Plan
from gatekeeper._gate.tool_names import kinds_of_name
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts import HOSTS

_FEW_GATES = 3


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


def without_bystanders(old: CompiledPolicy, new: CompiledPolicy) -> tuple[CompiledPolicy, CompiledPolicy]:
    """Each glob like `*drop*` doubles the kinds of tool. Where many have one, gates that both sides keep can go."""
    rewriters = [gate for policy in (old, new) for gate in policy.enforced.gates if gate.can_rewrite]
    marks = [
        {gate: (gate.behaviour, gate.tools.written) for gate in policy.enforced.gates if _multiplies_kinds(gate)}
        for policy in (old, new)
    ]
    common = {mark for gate, mark in marks[0].items() if _stands_alone(gate, rewriters)} & {*marks[1].values()}
    if len(common) <= _FEW_GATES:
        return old, new
    first, second = (
        CompiledPolicy(policy.spec, [gate for gate in policy.enforced.gates if marked.get(gate) not in common])
        for policy, marked in zip((old, new), marks, strict=True)
    )
    return first, second


def _multiplies_kinds(gate: CompiledGate) -> bool:
    return any(
        "*" in glob.strip("*") or (glob[0] == glob[-1] == "*" and glob.strip("*")) for glob in gate.tools.written
    )


def _stands_alone(gate: CompiledGate, rewriters: list[CompiledGate]) -> bool:
    """Whether it answers alike under both policies, and changes nothing for any other gate."""
    has_other_names = any(name in gate.tools for host in HOSTS.values() for group in host.spellings for name in group)
    meets_rewrite = any(has_other_names or each.tools.may_overlap(gate.tools) for each in rewriters)
    return gate.gate.stage == "call" and not gate.readers and not meets_rewrite
