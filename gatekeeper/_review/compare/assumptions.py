"""What a proof takes for granted. Each is listed only for policies that it could matter to."""

from gatekeeper._engine.compiled import CompiledPolicy


def assumptions_for(*policies: CompiledPolicy) -> list[str]:
    gates = [gate for policy in policies for gate in policy.enforced.gates]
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
