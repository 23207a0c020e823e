import pytest

from tests.helpers import call, policy, verdicts


@pytest.mark.parametrize(
    ("arg", "sent", "action", "becomes"),
    [
        ("dry", {}, "mutate", {"dry": True}),
        ("dry", {"dry": 1}, "mutate", {"dry": True}),
        ("dry", {"dry": True}, "allow", {"dry": True}),
        ("options.dry", {}, "mutate", {"options": {"dry": True}}),
        ("options.dry", {"options": '{"dry": false}'}, "mutate", {"options": '{"dry": true}'}),
        ("options.dry", {"options": '{"dry":true}'}, "allow", {"options": '{"dry":true}'}),
        ("jobs[*].dry", {"jobs": [{}, {"dry": False}]}, "mutate", {"jobs": [{"dry": True}] * 2}),
        ("jobs[*].dry", {}, "allow", {}),
        ("jobs[*].dry", {"jobs": {"dry": False}}, "mutate", {"jobs": {"dry": True}}),
        ("options.dry", {"options": "fast"}, "block", {"options": "fast"}),
    ],
)
def test_the_argument_gets_the_value(arg, sent, action, becomes):
    (verdict,) = verdicts(policy({"type": "set_argument", "arg": arg, "value": True}), call(**sent))
    assert (verdict.action, verdict.arguments, verdict.error) == (action, becomes, False)


def test_a_tool_cannot_change_the_policys_value():
    session = policy({"type": "set_argument", "arg": "tags", "value": ["audit"]}).session()
    session.check(call()).arguments["tags"].clear()
    assert session.check(call()).arguments == {"tags": ["audit"]}
