from tests.helpers import actions, call, policy


def test_only_listed_tools_pass():
    loaded = policy({"type": "allowed_tools", "allow": ["get_*", "think"]})
    assert actions(loaded, call("GET_order"), call("think"), call("forget_order")) == ["allow", "allow", "block"]


def test_an_empty_list_allows_nothing():
    assert actions(policy({"type": "allowed_tools", "allow": []}), call(), call("")) == ["block", "block"]
