"""The shared conformance cases, through the relay and through the proxy in front of an HTTP server."""

import json
import tomllib

import pytest

from tests.helpers import shared
from tests.hosts.mcp_proxy.http_server import MockServer, result
from tests.hosts.mcp_proxy.proxying import STATELESS, YES, Piped, Wired, text, tool_call

CASES = tomllib.loads(shared("cases/verdicts.toml").read_text())["case"]


each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])


def play(case, send):
    """`send` takes a request and the tool's output, and returns the client's result and what the server got."""
    calls = [call for call in case["calls"] if call["expect"] != "unknown"] or pytest.skip(
        "live, arguments are never unknown"
    )
    for id, call in enumerate(calls):
        sent, output = tool_call(id, call["tool"], call.get("arguments"), STATELESS), call.get("result", "")
        output = output if isinstance(output, str) else json.dumps(output)
        shown, forwarded = send(sent, output)
        action = "allow" if forwarded == [sent] else "mutate" if forwarded else "block"
        if shown.get("resultType") == "input_required":
            answer = {
                "requestState": shown["requestState"],
                "inputResponses": dict.fromkeys(shown["inputRequests"], YES),
            }
            action, (_, forwarded) = "ask", send(sent | {"params": sent["params"] | answer}, output)
            assert forwarded
        assert action in call["expect"].split("|"), call


@each_case
def test_through_the_proxy(case, tmp_path):
    proxy = Wired(tmp_path, *case["gate"], **case.get("policy", {})).start()

    def send(message, output):
        shown, forwarded = proxy.client(message)
        if forwarded:
            shown, _ = proxy.server({"id": message["id"], "result": {"content": [text(output)]}})
        return shown[0]["result"], forwarded

    play(case, send)
    proxy.assert_replays()


@each_case
def test_through_a_url(case, tmp_path):
    def send(message, output):
        server.seen.clear()
        server.on_call = lambda http: http.json(result(http.id, output))
        return proxy.ask(message)["result"], [each.message for each in server.seen]

    with MockServer() as server, Piped(tmp_path, *case["gate"], **case.get("policy", {})) as proxy:
        proxy.start(server=server.url)
        play(case, send)
    proxy.assert_replays()
