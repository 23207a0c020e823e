"""No call disproves what a gate says of its own strictness, whatever its other settings are."""

import os
from itertools import permutations
from random import Random

import pytest

from gatekeeper._engine.policy import compiled_of
from gatekeeper._engine.strictness import at_least_as_strict, is_identical
from gatekeeper._policy.gate_types import installed_gates
from tests.review.seeded_search import first_gate, loosening, outcomes, policy_of, traffic, varied
from tests.review.variations import VARIATIONS

SEED = int(os.environ.get("GATEKEEPER_TEST_SEED", "0"))


def relatives(random, name, count):
    """Policies of one gate, each a step or two from an earlier one."""
    gates, found = [first_gate(name)], {}
    for attempt in range(count * 6):
        gate = varied(random, name, random.choice(gates[-6:]), 4 if attempt % 12 == 0 else 1)
        if len(found) < count and repr(gate) not in found and (policy := policy_of([(name, gate)])):
            found[repr(gate)] = policy
            gates.append(gate)
    return found


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_rule_holds(name):
    random = Random(SEED)
    policies = relatives(random, name, 45)
    gates = {written: compiled_of(policy).gates[0] for written, policy in policies.items()}
    length = 5 if any(gate.readers for gate in gates.values()) else 1
    events = traffic(random, VARIATIONS[name].values, 240 // length, length)
    seen = {written: outcomes(policy, events) for written, policy in policies.items()}
    claims = [
        (new, old)
        for new, old in permutations(gates, 2)
        if gates[new].tools.covers(gates[old].tools) and at_least_as_strict(gates[new], gates[old])
    ]
    assert any(not is_identical(gates[new], gates[old]) for new, old in claims)
    for new, old in claims:
        assert loosening(seen[old], seen[new]) is None, f"{new} is not as strict as {old}"
    for written, gate in gates.items():
        parts = [policy_of([(name, gate.spec.settings | changes)]) for changes in gate.gate.parts()]
        assert not parts or loosening(seen[written], *(outcomes(part, events) for part in parts)) is None, written


def test_every_built_in_gate_has_a_rule_that_is_tried():
    tried = {compiled_of(policy_of([(name, first_gate(name))])).gates[0].spec.kind for name in VARIATIONS}
    assert tried == {each.provides for each in installed_gates().values()}
    assert all("at_least_as_strict" in vars(kind) for kind in tried)
