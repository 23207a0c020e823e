"""Gemini CLI in a sandbox, and the model that plays a script to it."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

from tests.real_hosts.sandbox import MADE_UP_KEY

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "telemetry": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def call(tool, **arguments):
    return {"functionCall": {"name": tool, "args": arguments}}


def shell(command):
    return call("run_shell_command", command=command)


def delegate(prompt):
    return call("invoke_agent", agent_name="generalist", prompt=prompt)


COMPLETE = call("complete_task", result={"response": "Finished."})


class Gemini:
    """`scripts` has the model's replies to each prompt, a sub-agent's too: a call, or a list of calls made together."""

    def __init__(self, sandbox, scripts, *, trusted=True, **settings):
        self.sandbox, self.folder = sandbox, sandbox.home / ".gemini"
        self.logs = self.folder / "tmp"
        self._scripts = {prompt: iter(replies) for prompt, replies in scripts.items()}
        self.folder.mkdir()
        (self.folder / "settings.json").write_text(json.dumps(SETTINGS | settings))
        if trusted:
            self.trust()
        sandbox.environment |= {
            "GOOGLE_GEMINI_BASE_URL": sandbox.serve(self._answer),
            "GEMINI_API_KEY": MADE_UP_KEY,
            # Otherwise it starts twice, only to give Node more memory.
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        self.command = [sandbox.packages / ".bin/gemini", "-m", "gemini-2.5-pro"]

    def trust(self):
        (self.folder / "trustedFolders.json").write_text(json.dumps({str(self.sandbox.project): "TRUST_FOLDER"}))

    def run(self, prompt, *flags, mode="yolo"):
        ran = self.sandbox.run(*self.command, "-p", prompt, "--approval-mode", mode, *flags)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    @contextmanager
    def interactive(self, prompt, mode="yolo"):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 160))
        command = [*self.command, "-i", prompt, "--approval-mode", mode]
        place = {"cwd": self.sandbox.project, "env": self.sandbox.environment | {"TERM": "xterm"}}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, start_new_session=True, **place, **streams) as process:
            os.close(theirs)
            try:
                yield Terminal(ours)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                os.close(ours)

    def _answer(self, path, body):
        said = " ".join(
            part.get("text", "")
            for turn in body.get("contents", ())
            if turn["role"] == "user"
            for part in turn["parts"]
        )
        prompts = re.findall("|".join(map(re.escape, self._scripts)), said)
        streams = "streamGenerateContent" in path
        parts = next(self._scripts[prompts[-1]], {"text": "Done."}) if streams and prompts else {"text": "{}"}
        content = {"role": "model", "parts": parts if isinstance(parts, list) else [parts]}
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
        reply = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
        return [reply] if streams else reply


class Terminal:
    def __init__(self, descriptor):
        self._descriptor, self._unread = descriptor, b""

    def wait_for(self, *texts, seconds=90):
        """The first of these to be shown from now on."""
        deadline = time.monotonic() + seconds
        while not (found := re.search("|".join(map(re.escape, texts)), shown := self._shown())):
            assert select.select([self._descriptor], [], [], max(deadline - time.monotonic(), 0))[0], shown[-3000:]
            assert time.monotonic() < deadline, shown[-3000:]
            self._unread += os.read(self._descriptor, 65536)
        self._unread = b""
        return found[0]

    def enter(self, text=""):
        # Keys that come all at once are taken for a paste, in which Enter only ends a line.
        for keys in (text, "\r"):
            time.sleep(0.5)
            os.write(self._descriptor, keys.encode())

    def _shown(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._unread.decode(errors="replace"))
