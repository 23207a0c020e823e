"""The shared conformance cases, over HTTP."""

import tomllib

import pytest

from tests.helpers import shared
from tests.hosts.service.serving import in_process, policy_file

CASES = tomllib.loads(shared("cases/verdicts.toml").read_text())["case"]


@pytest.mark.parametrize("store", ["memory", "sqlite", "postgresql"], indirect=True)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_through_the_service(case, store, tmp_path):
    agent = in_process(policy_file(tmp_path, *case["gate"], **case.get("policy", {})), store=store)
    for id, call in enumerate(case["calls"]):
        verdict = agent.send(id=id, **{key: value for key, value in call.items() if key not in ("expect", "result")})
        assert verdict["action"] in call["expect"].replace("unknown", "block").split("|"), call
        if "result" in call:
            agent.send(type="result", id=id, result=call["result"])
