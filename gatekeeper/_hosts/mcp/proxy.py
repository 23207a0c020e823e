"""One run of the proxy, which is one session."""

import os
import signal
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatekeeper._hosts.mcp.child import ChildLink
from gatekeeper._hosts.mcp.link import RelayMaker, ServerLink, Warn
from gatekeeper._hosts.mcp.relay import Relay
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._model.errors import GatekeeperError

if TYPE_CHECKING:
    from gatekeeper._hosts.mcp.remote.endpoint import RemoteEndpoint


def run_proxy(
    enforcer: Enforcer,
    server: "Sequence[str] | RemoteEndpoint",
    *,
    ask_seconds: float,
    hide_blocked: bool,
    cwd: str | None,
    warn: Warn,
) -> int:
    """Serve on standard input and output, and return the exit code. Call it on the main thread."""
    if os.name != "posix":
        raise GatekeeperError("the MCP proxy needs a POSIX system")
    folder = _assumed_folder() if cwd is None else _given_folder(cwd, is_local=isinstance(server, Sequence))
    relay = partial(Relay, enforcer, ask_seconds=ask_seconds, hide_blocked=hide_blocked, cwd=folder)
    link = _link_to(server, relay, warn)
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, link.note_signal))
        stack.enter_context(link.opened())
        code = link.run()
        try:
            enforcer.end()
        except GatekeeperError as failure:
            warn(f"the end of the session was not recorded: {failure}")
        return code


def _link_to(server: "Sequence[str] | RemoteEndpoint", relay: RelayMaker, warn: Warn) -> ServerLink:
    if isinstance(server, Sequence):
        return ChildLink(server, relay, warn)
    from gatekeeper._hosts.mcp.remote.link import RemoteLink

    return RemoteLink(server, relay, warn)


def _given_folder(written: str, *, is_local: bool) -> str:
    # A client starts the proxy with no shell to expand `~`.
    folder = os.path.abspath(os.path.expanduser(written))  # noqa: PTH100, PTH111 (pathlib keeps `..`, and may raise)
    may_be_elsewhere = not is_local and written.startswith("/")
    if not (may_be_elsewhere or (written and Path(folder).is_dir())):
        hint = "give the folder from which the server resolves relative paths"
        raise GatekeeperError(f"--cwd names '{written}', which is not a folder", hint=hint)
    return folder


def _assumed_folder() -> str | None:
    """The proxy's own. The `/.` at its end tells the `path` gate, in a replay too, that the server's may differ."""
    with suppress(OSError):
        return f"{str(Path.cwd()).rstrip('/')}/."
    return None
