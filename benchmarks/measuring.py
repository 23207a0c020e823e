"""Timing whole processes, and printing figures."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

GATEKEEPER = str(Path(sys.executable).parent / "gatekeeper")
JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"

# A process inherits its parent's peak memory, so a small one stands between the benchmark and what it measures.
_LAUNCHER = """
import os, resource, subprocess, sys
code = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
os.write(int(sys.argv[1]), f"{used.ru_utime + used.ru_stime} {used.ru_maxrss}".encode())
sys.exit(code)
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    """Of the largest single process."""
    output: bytes


def cost(*command, given=None):
    reader, writer = os.pipe()
    start = perf_counter()
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, str(writer), *map(str, command)]
    ran = subprocess.run(launcher, input=given, stdout=subprocess.PIPE, pass_fds=[writer], check=True)
    wall = perf_counter() - start
    cpu, peak = map(float, os.read(reader, 100).split())
    os.close(reader)
    os.close(writer)
    return Cost(wall, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10), ran.stdout)


def best_of(rounds, *runs, key=None):
    """The best result of each run. They take turns, so that a busy spell slows all alike."""
    results = [[run() for run in runs] for _ in range(rounds)]
    return [min(column, key=key) for column in zip(*results, strict=True)]


def report(name, figure, target=""):
    print(f"  {name:<58}{figure:>16}  {target}".rstrip(), flush=True)


def own_postgres(stack):
    """The URL of an empty database on loopback, if PostgreSQL is installed."""
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from tests.postgres_server import PostgresServer, programs

    return programs() and stack.enter_context(closing(PostgresServer())).new_database()
