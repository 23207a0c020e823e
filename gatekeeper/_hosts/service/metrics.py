"""What Prometheus is shown. Labels hold only the policy's words, so that no agent can add a series."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from gatekeeper._live.decision import Decision

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The library's own variable, by which workers add up their figures."""
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class ServiceMetrics:
    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        verdicts = Counter("gatekeeper_verdicts", "Verdicts given", ("action", "stage", "gate", "error"), registry=own)
        seconds = Histogram(
            "gatekeeper_request_seconds", "Time taken to answer", ("route", "status"), registry=own, buckets=_SECONDS
        )
        self._reloads = Counter("gatekeeper_policy_reloads", "Changes of policy", ("outcome",), registry=own)
        self._stale = Gauge(
            "gatekeeper_policy_stale", "1 while a changed policy is refused", registry=own, multiprocess_mode="livemax"
        )
        self._verdicts, self._seconds = cache(verdicts.labels), cache(seconds.labels)

    def count_verdict(self, decision: Decision, session: str) -> None:
        verdict = decision.verdict
        self._verdicts(verdict.action, verdict.stage, verdict.gate or "", "true" if verdict.error else "false").inc()

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def count_reload(self, *, refused: bool) -> None:
        self._reloads.labels("refused" if refused else "loaded").inc()
        self._stale.set(refused)

    def text(self) -> bytes:
        if not (folder := os.environ.get(SHARED_FOLDER)):
            return generate_latest(self._registry)
        _forget_dead_workers(folder)
        MultiProcessCollector(everyone := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(everyone)


def _forget_dead_workers(folder: str) -> None:
    """Their counts stay. Their gauges would say for ever what they last saw."""
    for name in os.listdir(folder):  # noqa: PTH208
        if name.startswith("gauge_live"):
            worker = int(name.removesuffix(".db").rpartition("_")[2])
            try:
                os.kill(worker, 0)
            except ProcessLookupError:
                mark_process_dead(worker)  # type: ignore[no-untyped-call]
