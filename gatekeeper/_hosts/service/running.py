"""Listening, and serving on one process or several until told to stop."""

import gc
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from gatekeeper._hosts.loopback import is_loopback
from gatekeeper._hosts.service.access import VARIABLES, Access
from gatekeeper._hosts.service.app import service_app
from gatekeeper._hosts.service.metrics import SHARED_FOLDER
from gatekeeper._hosts.service.protocol import OneWriteProtocol
from gatekeeper._hosts.service.settings import ServiceSettings
from gatekeeper._hosts.service.worker import ServiceWorker
from gatekeeper._live.observers import LOGGER
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._store.address import StoreError
from gatekeeper._store.database import FormatError

_SECONDS_TO_FINISH = 30
# Longer than clients keep an idle connection, so that none sends on one that is being closed.
_SECONDS_KEPT_ALIVE = 75
_BACKLOG = 2048
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def run_service(settings: ServiceSettings, host: str, port: int, workers: int, say: Callable[[str], None]) -> None:
    """Returns after SIGTERM or Ctrl-C, once the requests under way are answered. Call it on the main thread."""
    if workers > 1 and settings.store is None:
        hint = "add --store sqlite:///gatekeeper.db"
        raise GatekeeperError("several workers need a store, or each would keep budgets of its own", hint=hint)
    with ExitStack() as stack:
        listener = stack.enter_context(_listener(host, port, settings.access))
        for warning in _warnings(settings):
            say(f"warning: {warning}")
        address, port = listener.getsockname()[:2]
        say(f"Listening on http://{f'[{address}]' if ':' in address else address}:{port}")
        config = uvicorn.Config(
            partial(_app, settings),
            factory=True,
            workers=workers,
            lifespan="on",
            http=OneWriteProtocol,
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_SECONDS_KEPT_ALIVE,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        if workers > 1:
            os.environ[SHARED_FOLDER] = stack.enter_context(TemporaryDirectory(prefix="gatekeeper-metrics-"))
            Multiprocess(config, sockets=[listener]).run()
            return
        server = uvicorn.Server(config)
        # uvicorn raises the signal again when it has finished.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        server.run([listener])


def _app(settings: ServiceSettings) -> ASGIApp:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s gatekeeper: %(message)s"))
    LOGGER.addHandler(handler)
    LOGGER.setLevel(settings.log_level.upper())
    app = service_app(settings)
    # What is loaded by now stays, and sessions make few cycles, so collecting often would find nothing.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    return app


def _listener(host: str, port: int, access: Access) -> socket.socket:
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        # Where a name has both, clients that are given the address in numbers mostly get IPv4's.
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not (is_loopback(str(address[0])) or access.has_token("agent")):
            hint = f"set {VARIABLES['agent']} to a secret that agents send as their bearer token"
            raise GatekeeperError(f"{host} is not a loopback address, and there is no token", hint=hint)
        listening = socket.create_server(address[:2], family=family, backlog=_BACKLOG)
        # asyncio switches Nagle's delay off only for a socket that names its protocol.
        return socket.socket(family, kind, protocol, listening.detach())
    except (OSError, UnicodeError) as failure:
        number = getattr(failure, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else None
        raise GatekeeperError(
            f"cannot listen on '{host}', port {port}: {(cause or 'no such address').lower()}"
        ) from None


def _warnings(settings: ServiceSettings) -> list[str]:
    """Raises `GatekeeperError` for what no worker could run with."""
    warnings, access = [], settings.access
    if not access.has_token("approver"):
        who = "nobody can approve here" if access.has_token("agent") else "an agent can approve its own calls"
        warnings.append(f"{VARIABLES['approver']} is not set, so {who}")
    try:
        ServiceWorker(settings).service.probe()
    except FormatError:
        raise
    except StoreError as failure:
        warnings.append(f"{failure.problem}; calls are blocked until it can")
    return warnings
