import pytest

from gatekeeper import ToolCall
from gatekeeper.plugin import Gap
from tests.gates.chains import earlier_calls
from tests.helpers import call, policy, verdicts

LOADED = (
    {"type": "argument_limit", "tools": "pay", "arg": "n", "max": 1},
    {"type": "forbidden_tool", "tools": "risky", "action": "ask"},
    {"type": "block_storm", "tools": "send", "max": 2},
)
BLOCKED = call("pay", n=2)


@pytest.mark.parametrize(
    ("earlier", "action", "named"),
    [
        ([BLOCKED], "allow", [1]),
        ([BLOCKED, call("pay", n=1), BLOCKED], "block", [1, 3]),
        ([call("risky"), call("risky")], "allow", []),
        ([ToolCall("pay")], "allow", []),
        ([ToolCall("pay"), BLOCKED], "unknown", [1, 2]),
        ([Gap(calls=1)], "allow", []),
        ([Gap()], "unknown", []),
        ([BLOCKED, BLOCKED, Gap()], "block", [1, 2]),
    ],
)
def test_blocks_on_any_tool_count(earlier, action, named):
    verdict = verdicts(policy(*LOADED), *earlier, call("send"))[-1]
    assert verdict.action == action
    assert earlier_calls(verdict) == named
