"""Workers of a Dask cluster. They need the same Gatekeeper and plugins, and must be able to open the capture."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.recognition import installed_formats
from gatekeeper._engine.policy import Policy, compiled_of, policy_from_spec
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._policy.gate_types import installed_gates
from gatekeeper._policy.spec import PolicySpec
from gatekeeper._replay.diverging import ReplayQuestion
from gatekeeper._replay.parallel.findings import Findings, examine
from gatekeeper._replay.parallel.partitions import Partition

_CONNECT_SECONDS = 10
_SECONDS_WITHOUT_WORKERS = 60
_POLL_SECONDS = 2


class _Order(NamedTuple):
    """A question as plain data, with what a worker must find when it rebuilds it."""

    policies: list[tuple[dict[str, Any], str] | None]
    """Each side's settings and fingerprint."""
    question: tuple[Any, ...]
    plugins: dict[str, str]


class _Cluster:
    def __init__(self, client: Any, order: _Order, capture: Capture, count: int) -> None:
        self._client = client
        self._order = order
        self._capture = capture
        self.count = count

    def examine(self, partitions: Sequence[Partition], row_files: Sequence[Path]) -> Iterator[Findings]:
        # Tasks depend on no data held by a worker, so those of one that dies simply run again elsewhere.
        futures = [
            self._client.submit(partial(_examine, self._order, self._capture, each), pure=False) for each in partitions
        ]
        for future, file in zip(futures, row_files, strict=True):
            outcome = self._wait(future)
            future.release()
            if isinstance(outcome, GatekeeperError):
                raise outcome
            findings, rows = outcome
            file.write_bytes(zlib.decompress(rows))
            yield findings

    def _wait(self, future: Any) -> Any:
        last_seen = monotonic()
        while monotonic() - last_seen < _SECONDS_WITHOUT_WORKERS:
            try:
                with suppress(TimeoutError):
                    return future.result(timeout=_POLL_SECONDS)
                last_seen = monotonic() if self._client.nthreads() else last_seen
            except Exception as failure:
                problem = f"the cluster could not replay a part: {type(failure).__name__}: {failure}"
                raise GatekeeperError(problem, hint="each worker needs this Gatekeeper and its plugins") from failure
        raise GatekeeperError(f"the cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} s")


@contextmanager
def cluster(question: ReplayQuestion, capture: Capture, address: str, jobs: int | None) -> Iterator[_Cluster]:
    """Closing the client cancels whatever is still running."""
    try:
        from distributed import Client
    except ImportError:
        raise GatekeeperError("a scheduler needs Dask", hint="in a checkout, run: pip install '.[dask]'") from None
    sides = [(compiled_of(each).spec.to_plain(), each.fingerprint) if each else None for each in question[:2]]
    order = _Order(sides, question[2:], _plugins())
    connect: Any = Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as failure:
        raise GatekeeperError(f"cannot reach the scheduler at {address}: {failure}") from None
    with client:
        yield _Cluster(client, order, capture, jobs or len(client.nthreads()) or 1)


def _examine(order: _Order, capture: Capture, partition: Partition) -> tuple[Findings, bytes] | GatekeeperError:
    """An error is returned, since the worker would log one that is raised as a crash."""
    rows = BytesIO()
    try:
        findings = examine(_rebuild(order), copy(capture), partition, rows)
    except GatekeeperError as failure:
        return failure
    return findings, zlib.compress(rows.getbuffer(), 1)


def _plugins() -> dict[str, str]:
    gates = {each.plugin: each.version for each in installed_gates().values()}
    return gates | {each.plugin: each.version for each in installed_formats().values()}


def _rebuild(order: _Order) -> ReplayQuestion:
    here = _plugins()
    for plugin in sorted(here.keys() | order.plugins.keys()):
        found, wanted = here.get(plugin, "absent"), order.plugins.get(plugin, "absent")
        if found != wanted:
            problem = f"a worker's plugins differ: '{plugin}' is {found} there, and {wanted} here"
            raise GatekeeperError(problem, hint="install the same versions on every worker")
    baseline, candidate = (side and _policy(*side) for side in order.policies)
    assert candidate is not None
    return ReplayQuestion(baseline, candidate, *order.question)


def _policy(plain: dict[str, Any], fingerprint: str) -> Policy:
    spec = PolicySpec.from_plain(plain)
    versions = {each.provides: each.version for each in installed_gates().values()}
    gates = [replace(gate, version=versions.get(gate.kind, gate.version)) for gate in spec.gates]
    policy = policy_from_spec(replace(spec, gates=gates))
    if policy.fingerprint != fingerprint:
        problem = f"on a worker, the policy '{policy.name}' has another fingerprint"
        raise GatekeeperError(problem, hint="install the same version of Gatekeeper on every worker")
    return policy
