"""Processes that race for one budget."""

import os
import subprocess
import sys

from gatekeeper import ToolCall, read_capture
from tests.helpers import ROOT
from tests.stores.racer import RACED
from tests.stores.shop import Shop


def test_eight_processes_with_kills_and_a_restart(store, request):
    reader, writer = os.pipe()

    def start(seed):
        return subprocess.Popen([sys.executable, "-m", "tests.stores.racer", store, str(seed)], stdout=writer, cwd=ROOT)

    workers, ran = [start(seed) for seed in range(8)], []
    with os.fdopen(reader) as lines:
        try:
            for line in iter(lines.readline, "spent\n"):
                ran.append(int(line))
                if len(ran) in (100, 200, 400, 500):
                    workers[len(ran) // 100].kill()
                    workers.append(start(len(ran)))
                if len(ran) == 300 and store.startswith("postgresql"):
                    request.getfixturevalue("postgres").crash()
                    request.getfixturevalue("postgres").start()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
            os.close(writer)
        ran += [int(line) for line in lines if line != "spent\n"]
    calls = [each for each in read_capture(store) if isinstance(each, ToolCall) and each.verdict["action"] == "allow"]
    assert sum(each.arguments["amount"] for each in calls) == 1500
    # A worker may be killed, or lose its reply, between its charge and its tool.
    assert 1500 - 3 * (len(workers) + 8) <= sum(ran) <= 1500
    assert len(ran) <= len(calls)
    Shop(store, RACED).assert_replays()
