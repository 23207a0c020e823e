"""The shared conformance cases, through the hook and the guard."""

import tomllib

import pytest

from gatekeeper import Blocked, Guard
from tests.helpers import policy, shared
from tests.hosts.hooking import Hook, action_of

CASES = tomllib.loads(shared("cases/verdicts.toml").read_text())["case"]


@pytest.fixture(params=CASES, ids=lambda case: case["name"])
def case(request):
    return request.param


def expressible(case, *kinds):
    """Live, arguments are never unrecorded, and a Python call cannot have broken ones."""
    calls = [call for call in case["calls"] if isinstance(call.get("arguments"), kinds)]
    return calls or pytest.skip("it has no call that can be made live")


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini"])
def test_through_the_hook(case, host, tmp_path):
    hook = Hook(tmp_path, *case["gate"], host=host, **case.get("policy", {}))
    for call in expressible(case, dict, str):
        fields = {"tool": call["tool"], "cwd": call.get("cwd", "/srv/app")}
        expected = call["expect"] if host == "claude-code" else call["expect"].replace("ask", "block")
        assert action_of(hook.before(call["arguments"], **fields)) in expected.split("|"), call
        if "result" in call:
            hook.after(call["result"], call["arguments"], **fields)


def test_through_the_guard(case):
    asked = []
    guard = Guard(policy(*case["gate"], **case.get("policy", {})), ask=lambda request: asked.append(request) or True)
    for call in expressible(case, dict):
        asked.clear()
        ran_with = {}

        def tool(ran_with=ran_with, result=call.get("result"), /, **arguments):  # noqa: B008
            ran_with.update(arguments)
            return result

        try:
            guard.tool(tool, name=call["tool"], ignore=["ran_with", "result"])(**call["arguments"])
            action = "ask" if asked else "allow" if ran_with == call["arguments"] else "mutate"
        except Blocked:
            action = "block"
        assert action in call["expect"].split("|"), call
