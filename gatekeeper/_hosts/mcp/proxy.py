"""Running a server behind the relay, from its start until it and whatever it started are gone."""

import os
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from math import inf
from pathlib import Path
from queue import Empty, SimpleQueue
from subprocess import PIPE, Popen
from threading import Semaphore
from time import monotonic
from typing import IO

from gatekeeper._hosts.mcp.calls import Outlets
from gatekeeper._hosts.mcp.pipes import Writer, in_background, lines_of
from gatekeeper._hosts.mcp.relay import Relay
from gatekeeper._hosts.mcp.wire import WireLine
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._model.errors import GatekeeperError

_SECONDS_TO_EXIT = 2
_SECONDS_TO_ANSWER = 30
# Clients follow their own SIGTERM with SIGKILL after two seconds, and the server must be gone by then.
_SECONDS_TO_DIE = 1
_SECONDS_TO_READ = 10
_MOST_LINES_AHEAD = 2


def run_proxy(
    enforcer: Enforcer,
    command: Sequence[str],
    *,
    ask_seconds: float,
    hide_blocked: bool,
    cwd: str | None,
    warn: Callable[[str], None],
) -> int:
    """Serve on standard input and output, and return the server's exit code. Call it on the main thread."""
    if os.name != "posix":
        raise GatekeeperError("the MCP proxy needs a POSIX system")
    folder = _assumed_folder() if cwd is None else _given_folder(cwd)
    signals: list[int] = []
    events: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def on_signal(number: int, _: object) -> None:
        signals.append(number)
        events.put(lambda: None)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.signal(number, on_signal))
        server = _start(command)
        stack.callback(_signal_group, server, signal.SIGKILL)
        relay = partial(Relay, enforcer, ask_seconds=ask_seconds, hide_blocked=hide_blocked, cwd=folder)
        code = _ServerLink(server, events, signals, relay, warn).run()
        try:
            enforcer.end()
        except GatekeeperError as failure:
            warn(f"the end of the session was not recorded: {failure}")
        return code if code >= 0 else 128 - code


def _given_folder(written: str) -> str:
    # A client starts the proxy with no shell to expand `~`.
    folder = os.path.abspath(os.path.expanduser(written))  # noqa: PTH100, PTH111 (pathlib keeps `..`, and may raise)
    if not (written and Path(folder).is_dir()):
        hint = "give the folder from which the server resolves relative paths"
        raise GatekeeperError(f"--cwd names '{written}', which is not a folder", hint=hint)
    return folder


def _assumed_folder() -> str | None:
    """The proxy's own. The `/.` at its end tells the `path` gate, in a replay too, that the server's may differ."""
    with suppress(OSError):
        return f"{str(Path.cwd()).rstrip('/')}/."
    return None


def _start(command: Sequence[str]) -> "Popen[bytes]":
    try:
        # In a group of its own, so that a signal also reaches the real server behind a launcher such as npx.
        return Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True)
    except OSError as failure:
        problem = f"cannot start the server '{command[0]}': {(failure.strerror or 'it cannot run').lower()}"
        raise GatekeeperError(problem, hint="after --, give the program and each argument as separate words") from None


def _signal_group(server: "Popen[bytes]", number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(server.pid, number)


class _ServerLink:
    """Other threads only read, write and wait. All that they find is put in `events`, and done by `run`."""

    def __init__(
        self,
        server: "Popen[bytes]",
        events: SimpleQueue[Callable[[], None]],
        signals: list[int],
        relay: Callable[[Outlets], Relay],
        warn: Callable[[str], None],
    ) -> None:
        assert server.stdin is not None and server.stdout is not None
        self._server, self._events, self._signals = server, events, signals
        self._to_client = Writer(1, lambda: events.put(self._hang_up))
        self._to_server = Writer(server.stdin.fileno(), partial(self._close_input, server.stdin))
        self._relay = relay(Outlets(self._to_client.send, self._to_server.send, warn))
        self._terminate_at = self._kill_at = self._leave_at = inf
        self._hung_up = self._signalled = self._output_ended = self._exited = False
        # Not `sys.stdin`: the interpreter cannot shut down while a thread is reading that.
        client = os.fdopen(os.dup(0), "rb")
        in_background(partial(self._read, client, self._from_client, self._to_server, self._hang_up))
        in_background(partial(self._read, server.stdout, self._from_server, self._to_client, self._on_output_end))
        in_background(self._wait)

    def run(self) -> int:
        while not (self._exited and (self._output_ended or (monotonic() >= self._leave_at and self._events.empty()))):
            # A signal that lands on another thread does not end the wait, so it is never long.
            wake = min(self._terminate_at, self._kill_at, self._relay.next_deadline or inf, monotonic() + 0.25)
            with suppress(Empty):
                self._events.get(timeout=max(0, wake - monotonic()))()
            self._keep_time()
        self._relay.close()
        self._to_client.flush(_SECONDS_TO_DIE if self._signals else _SECONDS_TO_READ)
        return self._server.returncode

    def _keep_time(self) -> None:
        self._relay.expire()
        if self._signals and not self._signalled:
            self._signalled = True
            self._hang_up()
            self._stop(self._signals[0])
        if monotonic() >= self._terminate_at:
            self._stop(signal.SIGTERM)
        if monotonic() >= self._kill_at:
            self._kill_at = inf
            _signal_group(self._server, signal.SIGKILL)

    def _read(
        self, stream: IO[bytes], take: Callable[[WireLine], None], onward: Writer, ended: Callable[[], None]
    ) -> None:
        ahead = Semaphore(_MOST_LINES_AHEAD)

        def hand_over(line: WireLine) -> None:
            take(line)
            ahead.release()

        for line in lines_of(stream):
            self._events.put(partial(hand_over, line))
            ahead.acquire()
            onward.wait_for_room()
            # The proxy's own answers go to the client too.
            self._to_client.wait_for_room()
        self._events.put(ended)

    def _wait(self) -> None:
        self._server.wait()
        self._events.put(self._on_exit)

    def _close_input(self, pipe: IO[bytes]) -> None:
        pipe.close()
        self._events.put(self._hang_up)

    def _from_client(self, line: WireLine) -> None:
        if self._hung_up:
            self._relay.turn_away(line)
        else:
            self._relay.from_client(line)

    def _from_server(self, line: WireLine) -> None:
        self._relay.from_server(line)
        if self._hung_up and not self._relay.is_waiting:
            self._terminate_within(_SECONDS_TO_EXIT)
        if self._exited and not self._signals:
            self._leave_at = monotonic() + _SECONDS_TO_EXIT

    def _hang_up(self) -> None:
        """Send the server nothing more, and give it time to answer what it has."""
        self._hung_up = True
        self._relay.stop_asking()
        self._to_server.close()
        self._terminate_within(_SECONDS_TO_ANSWER if self._relay.is_waiting else _SECONDS_TO_EXIT)

    def _on_output_end(self) -> None:
        self._output_ended = True
        self._hang_up()
        self._relay.close()
        self._terminate_within(_SECONDS_TO_EXIT)

    def _on_exit(self) -> None:
        self._exited = True
        self._hang_up()
        # What it started may hold its output open. One that has left the group cannot be reached, or waited for.
        self._stop(signal.SIGTERM)
        self._leave_at = monotonic() + _SECONDS_TO_EXIT

    def _terminate_within(self, seconds: float) -> None:
        self._terminate_at = min(self._terminate_at, monotonic() + seconds)

    def _stop(self, number: int) -> None:
        _signal_group(self._server, number)
        self._terminate_at, self._kill_at = inf, min(self._kill_at, monotonic() + _SECONDS_TO_DIE)
