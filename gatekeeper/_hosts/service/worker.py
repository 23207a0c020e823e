"""One process of the service: the policy that it has in force, and how well it is."""

from threading import Event, Thread
from typing import Any

from gatekeeper._hosts.service.metrics import ServiceMetrics
from gatekeeper._hosts.service.reloading import Policies
from gatekeeper._hosts.service.requests import Service
from gatekeeper._hosts.service.sessions import SessionsInMemory, SessionsInStore
from gatekeeper._hosts.service.settings import ServiceSettings
from gatekeeper._live import telemetry
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._live.observers import LOGGER
from gatekeeper._model.errors import GatekeeperError

_SECONDS_BETWEEN_LOOKS = 0.25
_WITHHELD = "send a token to see why"


class ServiceWorker:
    """Raises `GatekeeperError` for settings that cannot work."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._settings, self.metrics = settings, ServiceMetrics()
        in_memory = SessionsInMemory(settings.most_sessions, settings.ask_seconds)
        sessions = in_memory if settings.store is None else SessionsInStore()
        self.service = Service(self._enforcer(settings.files.policies), sessions)
        self._refusal: str | None = None
        self._stopped = Event()

    def follow_policy(self) -> None:
        # A worker that replaces another starts with the policy as the service first read it.
        self._look()
        self._look()
        Thread(target=self._follow, name="gatekeeper-policy", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        telemetry.flush()

    def health(self, *, in_detail: bool) -> dict[str, Any]:
        report = {"status": "ok", "policy": self.service.enforcer.policy.fingerprint}
        if self._refusal is not None:
            report |= {"status": "stale", "policy_error": self._refusal if in_detail else _WITHHELD}
        try:
            self.service.probe()
        except GatekeeperError as failure:
            report |= {"status": "down", "store_error": failure.problem if in_detail else _WITHHELD}
        return report

    def _enforcer(self, policies: Policies) -> Enforcer:
        given = self._settings
        return Enforcer(
            policies.enforced,
            shadow=policies.shadow,
            record=given.record,
            redact=given.redact,
            store=given.store,
            ask_seconds=given.ask_seconds,
            observers=[self.metrics.count_verdict],
        )

    def _follow(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
            self._look()

    def _look(self) -> None:
        files = self._settings.files
        if not files.has_changed():
            return
        try:
            self.service.enforcer, self._refusal = self._enforcer(files.reload()), None
        except (Exception, SystemExit) as failure:
            self._refusal = str(failure) if isinstance(failure, GatekeeperError) else f"{type(failure).__name__} in it"
            LOGGER.error("the changed policy was refused, and the old one stays in force: %s", self._refusal)
        else:
            LOGGER.warning("the changed policy is in force, as %s", self.service.enforcer.policy.fingerprint)
        self.metrics.count_reload(refused=self._refusal is not None)
