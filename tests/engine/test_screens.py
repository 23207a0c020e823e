"""A screen looks at one value. Where more decides, every route must still consult the gate."""

import pytest

from gatekeeper import ToolCall
from tests.helpers import actions, call, policy

SCREENED = [
    ({"type": "argument_limit", "max": 10}, 1),
    ({"type": "clamp", "max": 10}, 1),
    ({"type": "argument_pattern", "pattern": "x"}, "a"),
]
# History about another tool sends `check` through the screens too.
BESIDE = pytest.mark.parametrize("beside", [[], [{"type": "budget", "tools": "other", "max_calls": 1}]])


@BESIDE
@pytest.mark.parametrize(("gate", "harmless"), SCREENED)
def test_a_required_argument_is_missed(gate, harmless, beside):
    loaded = policy(gate | {"arg": "n", "required": True}, *beside)
    assert actions(loaded, call(n=harmless), call(), call(n=None)) == ["allow", "block", "block"]


@BESIDE
@pytest.mark.parametrize(("gate", "harmless"), SCREENED)
def test_a_masked_value_is_not_taken_for_the_real_one(gate, harmless, beside):
    calls = [ToolCall("tool", {"n": harmless}, masked=(path,)) for path in ("n", "*", "note")]
    assert actions(policy(gate | {"arg": "n"}, *beside), *calls) == ["unknown", "unknown", "allow"]
