"""What two policies have in common, so that a replay does that work once for both."""

from typing import Any

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import SessionView
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.pipeline import decide
from gatekeeper._engine.plan import MOST_CACHED_TOOLS, Listener, Pipeline, Plan, Plans
from gatekeeper._model.events import ToolCall

# A gate that defers promises that its hooks read none of these.
_NOT_HEARD = dict.fromkeys(("id", "tools", "when", "action", "message", "examples", "mode"))


class TwinPipelines:
    """One tool's gates at one stage, under a leading policy and under a following one."""

    __slots__ = ("_added", "_following", "_is_in_order", "_removed", "are_equal")

    def __init__(self, leading: Pipeline, following: Pipeline) -> None:
        ours, theirs = ({_identity(gate): gate for gate in each.gates} for each in (leading, following))
        self._following = following
        self._removed = {gate for key, gate in ours.items() if key not in theirs}
        added = [gate for key, gate in theirs.items() if key not in ours]
        self._added = Pipeline(following.tool, added, following.stage) if added else None
        self._is_in_order = [key for key in ours if key in theirs] == [key for key in theirs if key in ours]
        rechecks_alike = leading.recheck == following.recheck or not any(gate.can_rewrite for gate in leading.gates)
        self.are_equal = list(ours) == list(theirs) and rechecks_alike

    def follow(self, led: Judgement, call: ToolCall, view: SessionView) -> Judgement:
        """The follower's verdict. Where the outcome is sure to be the same, that is `led`, with the leader's chain."""
        if self.are_equal:
            return led
        may_be_same = self._is_in_order and self._owes_all_to_common_gates(led)
        if may_be_same and (self._added is None or decide(self._added, call, view, False).deciding is None):
            return led
        return decide(self._following, call, view, False)

    def _owes_all_to_common_gates(self, led: Judgement) -> bool:
        """After a rewrite, be it only a possible one, later gates see another call."""
        return led.deciding is None or not any(
            gate in self._removed or answer.arguments is not None or (answer.action == "unknown" and gate.can_rewrite)
            for gate, answer in led.trail
            if answer is not None and answer.action != "allow"
        )


class TwinPlan:
    """Everything that concerns one tool, under both policies."""

    __slots__ = ("calls", "can_share", "has_equal_results")

    def __init__(self, leading: Plan, following: Plan) -> None:
        self.calls = TwinPipelines(leading.calls, following.calls)
        self.has_equal_results = TwinPipelines(leading.results, following.results).are_equal
        heard = {each.owner for each in following.listeners}
        # A gate that crashes while it is charged blocks the call, and that must not happen to the other policy.
        charges_alone = any("calls" in each.history and each.owner not in heard for each in leading.listeners)
        self.can_share = not charges_alone and following.spelt_for.items() <= leading.spelt_for.items()


class TwinPolicies(dict[str | tuple[str, str], TwinPlan]):
    """Two policies, of which the leading one keeps all the history that the following one does."""

    def __init__(self, leading: CompiledPolicy, following: CompiledPolicy) -> None:
        self.leading, self.following = leading, following
        self.has_result_gates = leading.enforced.has_result_gates or following.enforced.has_result_gates

    def of(self, call: ToolCall) -> TwinPlan:
        return self[call.tool if call.coding_agent is None else (call.coding_agent, call.tool)]

    def __missing__(self, key: str | tuple[str, str]) -> TwinPlan:
        if len(self) >= MOST_CACHED_TOOLS:
            self.clear()
        plan = self[key] = TwinPlan(self.leading.enforced[key], self.following.enforced[key])
        return plan


def as_twins(one: CompiledPolicy, other: CompiledPolicy) -> TwinPolicies | None:
    """None if one ledger cannot serve both. Observing gates and shared budgets have courses of their own."""
    if any(each.observed is not None or each.shares for each in (one, other)):
        return None
    ours, theirs = _histories(one.enforced), _histories(other.enforced)
    for leading, following, more, fewer in ((one, other, ours, theirs), (other, one, theirs, ours)):
        if all(more.get(owner) == history for owner, history in fewer.items()):
            return TwinPolicies(leading, following)
    return None


def _identity(gate: CompiledGate) -> tuple[Any, ...]:
    return gate.id, gate.behaviour, gate.spelling and repr(gate.spelling)


def _histories(plans: Plans) -> dict[str, Any]:
    """By owner: all that its state depends on, apart from the session's course."""
    gates = {gate.owner: gate for gate in plans.gates}
    return {owner: (each.tools.written, _kept(each, gates.get(owner))) for owner, each in plans.listeners.items()}


def _kept(listener: Listener, gate: CompiledGate | None) -> Any:
    """The owner of a fact spells out its settings."""
    if gate is None:
        return None
    if listener.reader.defers and listener.reader.watches is not None:
        return gate.spec.version, gate.spec.settings | _NOT_HEARD
    if listener.reader.watches is not None and (key := gate.gate.history_key) is not None:
        return gate.spec.kind, key
    return gate.behaviour
