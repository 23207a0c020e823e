"""A seeded search through the real engine contradicts no proof."""

import os
from random import Random

import pytest

from gatekeeper._engine.policy import compiled_of
from gatekeeper._review.compare.proof import doubts_about
from tests.review.seeded_search import first_gate, loosening, outcomes, policy_of, traffic, varied
from tests.review.variations import CONDITIONS, NAMES, NUMBERS, SECRET, SECRETS, TEXTS

SEED = int(os.environ.get("GATEKEEPER_TEST_SEED", "0"))
# Gates that meet on the same values, so that each can hide, feed or undo another.
FAMILIES = {
    "numbers": (["argument_limit", "clamp", "clamp", "set_argument", "budget", "cel", "forbidden_tool"], NUMBERS),
    "history": (["budget", "repeat", "sequence", "block_storm", "allowed_tools", "clamp", "cel", "size"], NUMBERS),
    "texts": (
        ["taint", "origin", "secrets", "argument_pattern", "set_argument", "pattern", "size", "result secrets"],
        [SECRET, SECRET, *SECRETS[:3], *TEXTS[:3]],
    ),
}


def some_gate(random, names):
    name = random.choice(names)
    gate = varied(random, name, first_gate(name), 2)
    gate |= {"tools": random.choice(NAMES)} if random.random() < 0.3 else {}
    return name, gate | ({"when": random.choice(CONDITIONS)} if random.random() < 0.15 else {})


def edited(random, names, gates, top):
    gates, at = list(gates), random.randrange(len(gates))
    name, gate = gates[at]
    match random.choice(["setting"] * 5 + ["add", "add", "move", "move", "scope", "scope", "top"]):
        case "setting":
            gates[at] = name, varied(random, name, gate)
        case "add":
            gates.insert(random.randint(0, len(gates)), some_gate(random, names))
        case "move":
            gates.insert(random.randrange(len(gates)), gates.pop(at))
        case "scope":
            scopes = [{"tools": random.choice(NAMES)}, {"when": random.choice(CONDITIONS)}, {"mode": "observe"}]
            gates[at] = name, gate | random.choice(scopes)
        case "top":
            others = [{"after_mutate": "stop"}, {"after_mutate": "recheck"}, {"define": {"large": "args.a > 2"}}]
            top = top | random.choice([*others, {"fact": [{"name": "last", "tools": ["a", "b"]}]}])
    return gates, top


def is_proved(old, new):
    return next(doubts_about(compiled_of(old), compiled_of(new)), None) is None


@pytest.mark.parametrize("family", FAMILIES)
def test_no_session_contradicts_a_proof(family):
    random, (names, values) = Random(SEED), FAMILIES[family]
    events = traffic(random, values, 40, 4)
    proofs = loosenings = 0
    for _ in range(30):
        first = [some_gate(random, names) for _ in range(random.randint(2, 4))]
        versions = [(first, {"after_mutate": random.choice(["stop", "recheck"])})]
        for _ in range(5):
            versions.append(edited(random, names, *random.choice(versions)))
        loaded = [(each, policy) for each in versions if (policy := policy_of(each[0], **each[1]))]
        seen = [(written, policy, outcomes(policy, events)) for written, policy in loaded]
        for (was, old, before), (now, new, after) in ((a, b) for a in seen for b in seen if a[0] != b[0]):
            found, proved = loosening(before, after), is_proved(old, new)
            assert not (proved and found), f"{was}\n{now}\n{found}"
            proofs, loosenings = proofs + proved, loosenings + bool(found)
    assert min(proofs, loosenings) > 50
