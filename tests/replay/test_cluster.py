"""A real scheduler and two worker processes, all on loopback and with no dashboard."""

import os
import signal
import socket
from threading import Thread

import pytest

from tests.replay.test_parallel import wait_until
from tests.replay.traffic import POLICIES, write_traffic

distributed = __import__("distributed") if os.environ.get("CI") else pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50, **loopback}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.parametrize("files", [1, 40])
@pytest.mark.parametrize("kind", POLICIES)
def test_a_cluster_gives_the_same_bytes(cli, client, tmp_path, kind, files):
    arguments = write_traffic(tmp_path, kind, files)
    assert cli("replay", *arguments, "--scheduler", client.scheduler.address) == cli("replay", *arguments, "--jobs", 1)


def test_workers_read_relative_paths_and_urls(cli, client, tmp_path, monkeypatch):
    logs, *rest = write_traffic(tmp_path, "stateless", 1)
    monkeypatch.chdir(tmp_path)
    for name in ("logs", logs.as_uri()):
        assert cli("replay", name, *rest, "--scheduler", client.scheduler.address) == cli("replay", name, *rest)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "cluster._plugins = lambda: {'gatekeeper-policy': '9'}",
            "a worker's plugins differ: 'gatekeeper-policy' is 9 there",
        ),
        ("spec.VERSION = '9'", "has another fingerprint"),
    ],
)
def test_a_worker_that_differs_is_an_error(cli, client, tmp_path, change, message):
    imports = "from gatekeeper._policy import spec; from gatekeeper._replay.parallel import cluster; "
    client.run(exec, imports + "spec.before = spec.VERSION, cluster._plugins; " + change, {})
    try:
        ran = cli("replay", *write_traffic(tmp_path, "stateless", 1), "--scheduler", client.scheduler.address)
    finally:
        client.run(exec, imports + "spec.VERSION, cluster._plugins = spec.before", {})
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_a_scheduler_that_is_not_there_is_an_error(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("gatekeeper._replay.parallel.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        ran = cli("replay", *write_traffic(tmp_path, "stateless", 1), "--scheduler", address)
    assert (ran.code, ran.err.startswith(f"error: cannot reach the scheduler at {address}")) == (2, True)


def test_a_worker_killed_mid_run_changes_nothing(cli, client, tmp_path):
    arguments, killed = write_traffic(tmp_path, "stateful", 1, count=12_000), []
    pids = client.run(os.getpid)

    def kill_a_busy_worker():
        wait_until(
            lambda: killed.extend(pids[worker] for worker, tasks in client.processing().items() if tasks) or killed
        )
        os.kill(killed[0], signal.SIGKILL)

    killer = Thread(target=kill_a_busy_worker)
    killer.start()
    spread = cli("replay", *arguments, "--scheduler", client.scheduler.address)
    killer.join()
    assert killed[0] not in client.run(os.getpid, on_error="ignore").values()
    assert (spread.code, spread.out) == (0, cli("replay", *arguments, "--jobs", 1).out)
