"""How long `gatekeeper-hook` takes, as a multiple of `python -c pass`, in a new session and in a long one.

Usage: python benchmarks/hook.py [--policy FILE] [--rounds N] [--calls N]. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from gatekeeper._hosts.hook.handling import handle
from gatekeeper._hosts.hook.options import Options

MOST_TIMES_BARE_PYTHON = 8
MOST_GROWTH = 1.15
# A plain chain of commands, a line that needs the full shell parser, and a file path.
CALLS = {
    "Bash": ({"command": "git status --short && ls src | wc -l"}, {"stdout": "12\n", "stderr": ""}),
    "Monitor": ({"command": 'for f in $(ls src); do wc -l "$f"; done'}, {"stdout": "12\n", "stderr": ""}),
    "Read": ({"file_path": "src/app.py"}, {"type": "text", "file": {"content": "print('hello')\n" * 50}}),
}


def event(name, session, tool, number, cwd):
    arguments, response = CALLS[tool]
    fields = {"hook_event_name": name, "session_id": session, "cwd": cwd, "tool_use_id": f"{tool}-{number}"}
    fields |= {"tool_name": tool, "tool_input": arguments}
    return json.dumps(fields | ({"tool_response": response} if name == "PostToolUse" else {})).encode()


def lengthen(flags, calls, cwd):
    """Give the session `long` its history, through the hook's own code but without a process for each event."""
    for number in range(calls):
        tool = list(CALLS)[number % len(CALLS)]
        for name in ("PreToolUse", "PostToolUse"):
            sent = json.loads(event(name, "long", tool, f"earlier-{number}", cwd))
            sent["tool_input"] = {key: f"{value}{number}" for key, value in sent["tool_input"].items()}
            reply = handle(Options(flags), json.dumps(sent).encode())
            assert reply.failure is None, reply.failure


def timed(command, sent, environment):
    started = perf_counter()
    subprocess.run(command, input=sent, env=environment, check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - started


def measure(policy, rounds, calls, folder):
    flags = ["--host", "claude-code", "--policy", policy, "--state", folder, "--record", f"{folder}/record.jsonl"]
    hook = [shutil.which("gatekeeper-hook", path=sysconfig.get_path("scripts")), *flags]
    # An installed package has its bytecode compiled, which a checkout may not.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}
    lengthen(flags, calls, folder)
    times = {}
    for number in range(-2, rounds):
        taken = {"python": timed([sys.executable, "-c", "pass"], b"", environment)}
        for session in ("new", "long"):
            for tool in CALLS:
                for name in ("PreToolUse", "PostToolUse"):
                    taken[session, name, tool] = timed(hook, event(name, session, tool, number, folder), environment)
        for key, seconds in taken.items() if number >= 0 else ():
            times.setdefault(key, []).append(seconds)
    return {key: median(seconds) for key, seconds in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default=str(Path(__file__).parent.parent / "policies/coding-agent.toml"))
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--calls", type=int, default=2000, help="the length of the long session")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        times = measure(given.policy, given.rounds, given.calls, folder)
    bare, met = times.pop("python"), True
    print(f"python -c pass: {bare * 1000:.1f} ms (medians of {given.rounds} interleaved rounds, with --record)")
    for _, name, tool in (key for key in times if key[0] == "new"):
        new, long = times["new", name, tool], times["long", name, tool]
        met = met and new / bare <= MOST_TIMES_BARE_PYTHON and long / new <= MOST_GROWTH
        growth = f"after {given.calls} calls, {long / new:.2f} x that"
        print(f"{name:12}{tool:8}{new * 1000:6.1f} ms {new / bare:5.1f} x; {growth}")
    print(f"at most {MOST_TIMES_BARE_PYTHON} x, and at most {MOST_GROWTH} x growth: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
