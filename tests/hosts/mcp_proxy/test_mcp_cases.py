"""The shared conformance cases, through the proxy."""

import json
import tomllib

import pytest

from tests.helpers import shared
from tests.hosts.mcp_proxy.proxying import STATELESS, YES, Wired, text, tool_call

CASES = tomllib.loads(shared("cases/verdicts.toml").read_text())["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_through_the_proxy(case, tmp_path):
    proxy = Wired(tmp_path, *case["gate"], **case.get("policy", {})).start()
    calls = [call for call in case["calls"] if call["expect"] != "unknown"] or pytest.skip(
        "live, arguments are never unknown"
    )
    for id, call in enumerate(calls):
        sent = tool_call(id, call["tool"], call.get("arguments"), STATELESS)
        shown, forwarded = proxy.client(sent)
        action = "allow" if forwarded == [sent] else "mutate" if forwarded else "block"
        if shown and (asked := shown[0]["result"])["resultType"] == "input_required":
            answer = {
                "requestState": asked["requestState"],
                "inputResponses": dict.fromkeys(asked["inputRequests"], YES),
            }
            action, (_, forwarded) = "ask", proxy.client(sent | {"params": sent["params"] | answer})
            assert forwarded
        assert action in call["expect"].split("|"), call
        if forwarded:
            result = call.get("result", "")
            proxy.server(
                {"id": id, "result": {"content": [text(result if isinstance(result, str) else json.dumps(result))]}}
            )
    proxy.assert_replays()
