"""What a proof takes for granted. Each is listed only for policies that it could matter to."""

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate


def assumptions_for(old: CompiledPolicy, new: CompiledPolicy) -> list[str]:
    policies = old, new
    gates = [gate for policy in policies for gate in policy.enforced.gates]
    afresh = [repr(gate.id) for gate in old.enforced.gates if gate.parts.shares and not _is_carried_over(gate, new)]
    remembers = any(gate.readers for gate in gates)
    sentences = {
        "Verdicts are as enforced live: an error or missing evidence blocks, and observing gates do not count.": True,
        "Each earlier call ran with equal arguments under both policies, or was blocked by both. Asks are approved.": (
            remembers
        ),
        "Nothing earlier was lost, masked, broken or past a limit, and no gate crashed while keeping its state.": (
            remembers
        ),
        "Under a shared budget, that goes for the earlier calls of all sessions.": any(
            each.shares for each in policies
        ),
        f"Both policies have counted every earlier call. A store would not carry over all that {', '.join(afresh)} has "
        "counted, so deploying this refills it.": bool(afresh),
        "Each call has a time, no earlier than the one before.": remembers,
        "Nothing in the call is masked, and a result answers a call that ran alike under both policies.": True,
        "Arguments and results are JSON values.": True,
        "A call's folder is the real one, and both policies are told the same of links and the home folder.": any(
            gate.annotates for gate in gates
        ),
        "A list of literals is too short to bring a condition to its limit on steps.": any(
            gate.has_conditions for gate in gates
        ),
    }
    return [sentence for sentence, matters in sentences.items() if matters]


def _is_carried_over(gate: CompiledGate, new: CompiledPolicy) -> bool:
    """A store keeps a tally by its gate's id and its keys, and for no longer than its window."""
    heirs = (each for each in new.gates if each.owner == gate.owner)
    return any(each.gate.carries_over(gate.gate) and each.parts.shares <= gate.parts.shares for each in heirs)
