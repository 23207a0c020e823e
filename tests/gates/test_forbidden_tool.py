from gatekeeper import ToolCall
from tests.helpers import call, policy, verdicts


def test_it_needs_no_arguments_and_gives_the_policys_message():
    loaded = policy({"type": "forbidden_tool", "tools": ["drop"], "message": "Ask a DBA."})
    found = [(each.action, each.reason) for each in verdicts(loaded, ToolCall("drop"), call("read"))]
    assert found == [("block", "Ask a DBA."), ("allow", "no gate objects")]
