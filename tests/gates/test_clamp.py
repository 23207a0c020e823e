import pytest

from tests.helpers import call, policy, verdicts

CLAMP = {"type": "clamp", "arg": "amount", "min": 1, "max": 100}


@pytest.mark.parametrize(
    ("sent", "action", "becomes"),
    [
        (900, "mutate", 100),
        (-5, "mutate", 1),
        ("900", "mutate", 100),
        ("90", "allow", "90"),
        ([0, 50, 900], "mutate", [1, 50, 100]),
        ("[0, 900]", "mutate", "[1, 100]"),
        ("lots", "block", "lots"),
    ],
)
def test_numbers_are_brought_into_range(sent, action, becomes):
    (verdict,) = verdicts(policy(CLAMP), call(amount=sent, note="kept"))
    assert (verdict.action, verdict.arguments) == (action, {"amount": becomes, "note": "kept"})


@pytest.mark.parametrize(("action", "becomes"), [("ask", 100), ("block", 900)])
def test_its_action_can_ask_about_the_rewrite_or_block_instead(action, becomes):
    (verdict,) = verdicts(policy({**CLAMP, "action": action}), call(amount=900))
    assert (verdict.action, verdict.arguments) == (action, {"amount": becomes})
