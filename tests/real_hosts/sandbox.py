"""A scratch home and project for one coding agent, with a scripted model and the real hook."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from gatekeeper import Policy, ToolCall, check, read_capture, replay

MADE_UP_KEY = "made-up-key"
_SECONDS = 180


class Sandbox(ExitStack):
    """Programs start in `project`, with no standard input, and with no variable but those in `environment`."""

    def __init__(self, folder, packages):
        super().__init__()
        self.packages = packages
        self.home, self.project, self.policy = folder / "home", folder / "project", folder / "policy.toml"
        self.state, self.recording = folder / "state", folder / "recording.jsonl"
        for each in (self.home, self.project, folder / "tmp", folder / "bin"):
            each.mkdir()
        # Only Node is taken from the machine's PATH, whose folders may hold a coding agent of their own.
        (folder / "bin/node").symlink_to(shutil.which("node"))
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{folder / 'bin'}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }
        self.requests = []
        """The body of each request to the model: all that the model was shown."""

    def serve(self, answer):
        """Start a model and return its URL. `answer(path, body)` gives an object, or a list of events to stream."""
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                requests.append(body)
                reply = answer(self.path, body)
                streams = isinstance(reply, list)
                content = ("".join(map(_event, reply)) if streams else json.dumps(reply)).encode()
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def install(self, host, policy, *flags):
        """Enforce a policy's text with `gatekeeper install`, recording every event. Returns what it said."""
        self.policy.write_text(policy)
        paths = ["--policy", self.policy, "--state", self.state, "--record", self.recording]
        ran = self.run(Path(sys.executable).with_name("gatekeeper"), "install", host, "--write", *paths, *flags)
        assert ran.returncode == 0, ran.stderr
        return ran.stderr

    def run(self, *command):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            command, cwd=self.project, env=self.environment, text=True, start_new_session=True, **pipes
        ) as process:
            try:
                out, err = process.communicate(timeout=_SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def made(self):
        """The files in the project, which show the calls that ran."""
        return sorted(path.name for path in self.project.iterdir() if not path.name.startswith("."))

    def model_saw(self, text):
        return any(json.dumps(text)[1:-1] in json.dumps(body) for body in self.requests)

    def live_verdicts(self):
        """Each call's action and gate as the hook enforced them. Its recording must replay to the same."""
        comparison = replay(read_capture(self.recording), baseline="recorded", candidate=Policy.load(self.policy))
        assert (comparison.divergences, comparison.unreadable, comparison.summary.stray_results) == ([], [], 0)
        calls = [event for event in read_capture(self.recording) if isinstance(event, ToolCall)]
        return [(call.verdict["action"], call.verdict["gate"]) for call in calls]

    def logged_verdicts(self, *logs):
        """The same from the host's own logs, which must be read whole and with no noise."""
        report = check(read_capture(*logs), Policy.load(self.policy))
        assert (report.unreadable, report.summary.unsupported, report.summary.stray_results) == ([], 0, 0)
        return [(row.verdict.action, row.verdict.gate) for row in report.verdicts if row.stage == "call"]


def _event(data):
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"
