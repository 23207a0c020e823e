"""A service to send requests to: in this process, or as the real command on loopback."""

import json
import os
import subprocess
import sys
import time
from itertools import count

import httpx2
from starlette.testclient import TestClient

from gatekeeper._hosts.service.access import Access
from gatekeeper._hosts.service.app import service_app
from gatekeeper._hosts.service.reloading import PolicyFiles
from gatekeeper._hosts.service.settings import ServiceSettings
from tests.helpers import policy_text

TOKENS = {"GATEKEEPER_TOKEN": "for-agents", "GATEKEEPER_APPROVER_TOKEN": "for-approvers"}
BUDGET = {"id": "budget", "type": "budget", "arg": "amount", "max_total": 500}
SHARED = BUDGET | {"scope": "shared", "key": "caller.customer"}
ASK = {"id": "large", "type": "argument_limit", "arg": "amount", "max": 300, "action": "ask"}
_IDS = count()


def eventually(is_so, seconds=60):
    end = time.monotonic() + seconds
    while not (found := is_so()):
        assert time.monotonic() < end, "it never came to pass"
        time.sleep(0.05)
    return found


def policy_file(folder, *gates, more="", **top):
    (file := folder / "policy.toml").write_text(policy_text(*gates, **top) + more)
    return file


class Agent:
    """An agent and its approver, each with the token that the service was started with."""

    def __init__(self, http, environment):
        self.http, self.environment = http, environment

    def post(self, path, body, token="GATEKEEPER_TOKEN", **headers):
        sent = body if isinstance(body, bytes) else json.dumps(body)
        return self.http.post(path, content=sent, headers=self.headers(token) | headers)

    def headers(self, token):
        bearer = {"authorization": f"Bearer {self.environment[token]}"} if token in self.environment else {}
        return {"content-type": "application/json"} | bearer

    def send(self, **record):
        reply = self.post("/v1/events", {"session": "s"} | record)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def pay(self, amount, id=None, **fields):
        return self.send(tool="pay", arguments={"amount": amount}, id=id or f"c{next(_IDS)}", **fields)

    def actions(self, *amounts, **fields):
        return [self.pay(amount, **fields)["action"] for amount in amounts]

    def answer(self, approval, approved=True, **fields):
        return self.post(f"/v1/approvals/{approval}", {"approved": approved} | fields, "GATEKEEPER_APPROVER_TOKEN")

    def waiting(self):
        return self.http.get("/v1/approvals", headers=self.headers("GATEKEEPER_APPROVER_TOKEN")).json()["approvals"]

    def health(self):
        return self.http.get("/healthz", headers=self.headers("GATEKEEPER_TOKEN")).json()


def in_process(file, *, store=None, record=None, shadow=None, environment=TOKENS, ask_seconds=300, most_sessions=100):
    files, access = PolicyFiles(str(file), shadow and str(shadow)), Access(environment)
    settings = ServiceSettings(files, access, store, record, False, ask_seconds, most_sessions, "warning")
    return Agent(TestClient(service_app(settings), base_url="http://127.0.0.1"), environment)


class RunningService(Agent):
    def __init__(self, file, *options, environment=TOKENS):
        own = {name: value for name, value in os.environ.items() if not name.startswith("GATEKEEPER_")}
        self.log = file.parent / f"service-{next(_IDS)}.log"
        command = [sys.executable, "-m", "gatekeeper", "serve", "--policy", file, "--port", "0", *options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=own | environment, start_new_session=True)
        eventually(lambda: "Listening on" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = self.log.read_text().partition("Listening on ")[2].split()[0]
        super().__init__(httpx2.Client(base_url=self.url, trust_env=False, timeout=60), environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(60)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
