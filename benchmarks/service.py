"""The HTTP service beside `opa run --server`, on the same 20 stateless rules, on loopback. It needs Linux's /proc."""

import json
import os
import selectors
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import peers
import synthetic
from measuring import GATEKEEPER, best_of, own_postgres, report

CALLS = list(synthetic.calls(2000))
BLOCKED = [synthetic.is_blocked(synthetic.BASELINE, call) for call in CALLS]
CONNECTIONS = 8
TURNS = 40
ROUNDS = count()


class Server:
    def __init__(self, stack, command, path, body_of, is_block):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = free.getsockname()
        words = [str(word).format(port=self.address[1]) for word in command]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GATEKEEPER_")}
        self.process = stack.enter_context(subprocess.Popen(words, env=environment, stderr=subprocess.DEVNULL))
        stack.callback(self.process.terminate)
        self.path, self.body_of, self.is_block = path, body_of, is_block
        while self.process.poll() is None:
            with suppress(ConnectionError):
                self.load(500, 1)
                return
            sleep(0.1)
        raise SystemExit(f"{words[0]} did not start")

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def load(self, calls, connections):
        """Each request's seconds. Every call is new to the server, and every answer is checked."""
        turn, replies, seconds = next(ROUNDS), {}, []
        bodies = (json.dumps(self.body_of(call | {"session": f"{turn} {call['session']}"})) for call in CALLS[:calls])
        head = f"POST {self.path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: "
        requests = enumerate([f"{head}{len(body)}\r\n\r\n{body}".encode() for body in bodies])
        with ExitStack() as stack, selectors.DefaultSelector() as selector:

            def send_next(connection):
                for number, request in requests:
                    selector.modify(connection, selectors.EVENT_READ, (number, perf_counter()))
                    connection.sendall(request)
                    return

            for _ in range(connections):
                connection = stack.enter_context(socket.create_connection(self.address))
                selector.register(connection, selectors.EVENT_READ)
                send_next(connection)
            while len(seconds) < calls:
                for (connection, _, _, (number, start)), _ in selector.select():
                    if not (more := connection.recv(2**16)):
                        raise SystemExit("the server closed a connection")
                    replies[number] = replies.get(number, b"") + more
                    if _is_whole(replies[number]):
                        seconds.append(perf_counter() - start)
                        send_next(connection)
        if [self.is_block(json.loads(replies[at].partition(b"\r\n\r\n")[2])) for at in range(calls)] != BLOCKED[:calls]:
            raise SystemExit("wrong answers")
        return seconds


def _is_whole(reply):
    head, is_parted, body = reply.partition(b"\r\n\r\n")
    return is_parted and len(body) == int(head.lower().partition(b"content-length:")[2].split()[0])


def ours(stack, policy, *options):
    command = [GATEKEEPER, "serve", "--policy", policy, "--port", "{port}", *options]
    return Server(stack, command, "/v1/events", lambda call: call, lambda reply: reply["action"] == "block")


def opa(stack, policy):
    (rules := policy.with_name("rules.rego")).write_text(peers.rego(policy))
    # That flag switches off its one call home, which older releases name telemetry.
    command = ["opa", "run", "--server", "--skip-version-check", "--log-level=error", "--addr=127.0.0.1:{port}", rules]
    return Server(stack, command, "/v1/data/bench/deny", lambda call: {"input": call}, lambda reply: reply["result"])


def cpu_for_each_request(servers):
    """They take many short turns, so that a busy spell slows all alike."""
    before = [each.cpu_seconds() for each in servers]
    for each in servers * TURNS:
        each.load(len(CALLS), CONNECTIONS)
    return [(each.cpu_seconds() - start) / (TURNS * len(CALLS)) for each, start in zip(servers, before, strict=True)]


def main():
    with TemporaryDirectory() as folder, ExitStack() as stack:
        (policy := Path(folder, "policy.toml")).write_text(synthetic.policy_text(synthetic.BASELINE))
        servers = {"in memory": ours(stack, policy)} | ({"OPA": opa(stack, policy)} if shutil.which("opa") else {})
        print(f"Requests for each CPU-second of the server, on {CONNECTIONS} connections")
        costs = dict(zip(servers, cpu_for_each_request(list(servers.values())), strict=True))
        for name, seconds in costs.items():
            report(name, f"{1 / seconds:,.0f}")
        ratio = f"{costs['OPA'] / costs['in memory']:.2f}" if "OPA" in costs else "opa is not on PATH"
        report("against OPA", ratio, "at least 0.8")
        servers["SQLite"] = ours(stack, policy, "--store", f"sqlite:///{folder}/store.db")
        if url := own_postgres(stack):
            servers["PostgreSQL"] = ours(stack, policy, "--store", url)
        print("Milliseconds for a request, on one connection: p50 and p99")
        runs = (partial(each.load, len(CALLS), 1) for each in servers.values())
        for name, seconds in zip(servers, best_of(3, *runs, key=sum), strict=True):
            cuts = quantiles(seconds, n=100)
            report(name, f"{cuts[49] * 1000:.2f} and {cuts[98] * 1000:.2f}")


if __name__ == "__main__":
    main()
