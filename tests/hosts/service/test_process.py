"""The real command, on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gatekeeper import Policy, read_capture, replay
from tests.helpers import ROOT
from tests.hosts.service.serving import ASK, BUDGET, SHARED, TOKENS, RunningService, eventually, policy_file

ANN = {"customer": "ann"}


def test_two_replicas_keep_one_budget_and_each_others_asks(tmp_path, store):
    file = policy_file(tmp_path, SHARED, ASK)
    options = ("--record", "--store", store)
    with RunningService(file, *options) as first, RunningService(file, *options) as second:
        with ThreadPoolExecutor(8) as pool:
            # Each call goes to both at once, as after a client's timeout.
            sent = [(each, f"c{number}", f"s{number % 5}") for number in range(30) for each in (first, second)]
            found = list(pool.map(lambda it: it[0].pay(50, it[1], session=it[2], caller=ANN)["action"], sent))
        assert (found[::2], found.count("allow")) == (found[1::2], 20)
        asked = first.pay(400, "big", caller={"customer": "bob"})
        first.process.kill()
        assert second.answer(asked["approval"], by="ines").status_code == 200
        assert second.pay(400, "big", caller={"customer": "bob"})["action"] == "allow"
        assert second.actions(101, session="other", caller={"customer": "bob"}) == ["block"]
    replayed = replay(read_capture(store), baseline="recorded", candidate=Policy.load(file))
    assert (replayed.divergences, replayed.summary.calls) == ([], 32)


def test_workers_share_budgets_and_metrics(tmp_path):
    options = ("--workers", "2", "--store", f"sqlite:///{tmp_path}/store.db")
    with RunningService(policy_file(tmp_path, BUDGET), *options) as service:
        service.http.headers["connection"] = "close"
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(lambda _: service.actions(25) == ["allow"], range(40))) == 20
        counts = re.findall(r"^gatekeeper_verdicts_total\S+ (\S+)", service.http.get("/metrics").text, re.MULTILINE)
        assert counts == ["20.0", "20.0"]
    assert service.process.returncode == 0


def test_sigterm_finishes_a_request_that_is_under_way(tmp_path):
    body = json.dumps({"session": "s", "id": "a", "tool": "pay", "arguments": {"amount": 900}}).encode()
    head = "POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue\r\n"
    with RunningService(policy_file(tmp_path, BUDGET), environment={}) as service:
        address = "127.0.0.1", int(service.url.rpartition(":")[2])
        with socket.create_connection(address, 60) as connection, connection.makefile("rb") as reply:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
            assert b"100 Continue" in reply.readline()
            service.process.send_signal(signal.SIGTERM)
            eventually(lambda: is_closed(address))
            connection.sendall(body)
            assert b'"action":"block"' in reply.read()
        assert service.process.wait(60) == 0


def test_replies_with_no_body_are_sent_too(tmp_path):
    with RunningService(policy_file(tmp_path, BUDGET), environment={}) as service:
        paths = ("/v1/approvals", "/healthz", "/openapi.json", "/metrics", "/v1/events", "/")
        assert [service.http.head(path).status_code for path in paths] == [200] * 4 + [405, 404]


def is_closed(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


@pytest.mark.parametrize(
    ("options", "environment", "cause"),
    [
        (["--host", "0.0.0.0"], {"GATEKEEPER_TOKEN": " "}, "not a loopback address, and there is no token"),
        ([], dict.fromkeys(TOKENS, "same"), "an agent could approve itself"),
        (["--workers", "2"], {}, "several workers need a store"),
        (["--record"], {}, "add --store URL, or write --record FILE"),
        (["--shadow", "policy.toml"], {}, "without a recording"),
        (["--store", "sqlite:///policy.toml", "--port", "0"], {}, "not a Gatekeeper store"),
        (["--port", "{taken}"], {}, "address already in use"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(cli, tmp_path, monkeypatch, options, environment, cause):
    monkeypatch.chdir(tmp_path)
    for name in TOKENS:
        monkeypatch.setenv(name, environment.get(name, ""))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        words = [word.format(taken=taken.getsockname()[1]) for word in options]
        ran = cli("serve", "--policy", policy_file(tmp_path, BUDGET), *words)
    assert (ran.code, cause in " ".join(ran.err.split())) == (2, True), ran.err


def test_schemathesis_finds_no_fault(tmp_path, store):
    more = '[[result_gate]]\ntype = "size"\nmax = 5\n'
    file = policy_file(tmp_path, BUDGET, {"type": "forbidden_tool", "tools": "*0*", "action": "ask"}, more=more)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with RunningService(file, "--store", store, "--record", environment={}) as service:
        command = [Path(sys.executable).parent / "schemathesis", "run", f"{service.url}/openapi.json"]
        command += ["--checks", checks, "--max-examples", "40", "--seed", "1", "--generation-database", "none"]
        ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert "gatekeeper_verdicts_total{" in service.http.get("/metrics").text


@pytest.mark.skipif(not (shutil.which("node") or os.environ.get("CI")), reason="Node is not installed")
def test_the_node_example_guards_a_tool_and_fails_closed(tmp_path):
    [script] = re.findall(
        r"^```js\n(.*?)^```$", (ROOT / "docs/enforce/service.md").read_text(), re.MULTILINE | re.DOTALL
    )
    (tmp_path / "agent.mjs").write_text(script)
    more = '[[result_gate]]\ntype = "pattern"\naction = "redact"\npattern = "Refunded"\n'

    def run(*amounts, **environment):
        command, settings = ["node", "agent.mjs", *amounts], os.environ | TOKENS | {"GATEKEEPER_URL": service.url}
        ran = subprocess.run(command, cwd=tmp_path, env=settings | environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.splitlines()

    with RunningService(policy_file(tmp_path, BUDGET, ASK, more=more)) as service, ThreadPoolExecutor() as pool:
        running = pool.submit(run, "40", "900", "400")
        service.answer(eventually(service.waiting)[0]["id"], arguments={"amount": 250})
        allowed, blocked, edited = running.result()
        assert allowed.endswith(" 40.") and "Refunded" not in allowed and edited.endswith(" 250.")
        assert blocked.startswith("Blocked by policy gate 'budget'")
        assert run("1", GATEKEEPER_TOKEN="wrong")[0].startswith("Blocked")
    assert run("1")[0].startswith("Blocked")
