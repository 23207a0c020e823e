"""A stdio server as a child process, from its start until it and whatever it started are gone.

The proxy passes on SIGINT, SIGTERM and SIGHUP. Signals go to the server's whole process group, and SIGKILL follows. If
the proxy itself gets SIGKILL, the server only sees its input close.
"""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from subprocess import PIPE, Popen
from time import monotonic
from typing import IO

from gatekeeper._hosts.mcp.link import SECONDS_TO_ANSWER, SECONDS_TO_DIE, SECONDS_TO_EXIT, RelayMaker, ServerLink, Warn
from gatekeeper._hosts.mcp.pipes import Writer, in_background
from gatekeeper._hosts.mcp.wire import WireLine
from gatekeeper._model.errors import GatekeeperError


class ChildLink(ServerLink):
    """Its exit code is the server's."""

    def __init__(self, command: Sequence[str], relay: RelayMaker, warn: Warn) -> None:
        super().__init__(relay, warn)
        self._command = command
        self._terminate_at = self._kill_at = self._leave_at = inf
        self._output_ended = self._exited = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        server = self._server = _start(self._command)
        try:
            assert server.stdin is not None and server.stdout is not None
            self._to_server = Writer(server.stdin.fileno(), partial(self._close_input, server.stdin))
            in_background(partial(self._read, server.stdout, self._from_server, self._on_output_end))
            in_background(self._wait)
            yield
        finally:
            self._signal_group(signal.SIGKILL)

    def _send(self, line: bytes) -> None:
        self._to_server.send(line)

    def _wait_for_server(self) -> None:
        self._to_server.wait_for_room()

    def _wind_down(self) -> None:
        self._to_server.close()
        self._terminate_within(SECONDS_TO_ANSWER if self._relay.is_waiting else SECONDS_TO_EXIT)

    def _is_over(self) -> bool:
        return self._exited and (self._output_ended or (monotonic() >= self._leave_at and self._events.empty()))

    def _finish(self) -> int:
        self._relay.close()
        code = self._server.returncode
        return code if code >= 0 else 128 - code

    def _on_signal(self, number: int) -> None:
        super()._on_signal(number)
        self._stop(number)

    def _next_deadline(self) -> float:
        return min(self._terminate_at, self._kill_at)

    def _keep_time(self) -> None:
        super()._keep_time()
        if monotonic() >= self._terminate_at:
            self._stop(signal.SIGTERM)
        if monotonic() >= self._kill_at:
            self._kill_at = inf
            self._signal_group(signal.SIGKILL)

    def _wait(self) -> None:
        self._server.wait()
        self._events.put(self._on_exit)

    def _close_input(self, pipe: IO[bytes]) -> None:
        pipe.close()
        self._events.put(self._hang_up)

    def _from_server(self, line: WireLine) -> None:
        self._relay.from_server(line)
        if self._hung_up and not self._relay.is_waiting:
            self._terminate_within(SECONDS_TO_EXIT)
        if self._exited and not self._signals:
            self._leave_at = monotonic() + SECONDS_TO_EXIT

    def _on_output_end(self) -> None:
        self._output_ended = True
        self._hang_up()
        self._relay.close()
        self._terminate_within(SECONDS_TO_EXIT)

    def _on_exit(self) -> None:
        self._exited = True
        self._hang_up()
        # What it started may hold its output open. One that has left the group cannot be reached, or waited for.
        self._stop(signal.SIGTERM)
        self._leave_at = monotonic() + SECONDS_TO_EXIT

    def _terminate_within(self, seconds: float) -> None:
        self._terminate_at = min(self._terminate_at, monotonic() + seconds)

    def _stop(self, number: int) -> None:
        self._signal_group(number)
        self._terminate_at, self._kill_at = inf, min(self._kill_at, monotonic() + SECONDS_TO_DIE)

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._server.pid, number)


def _start(command: Sequence[str]) -> "Popen[bytes]":
    try:
        # In a group of its own, so that a signal also reaches the real server behind a launcher such as npx.
        return Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True)
    except OSError as failure:
        problem = f"cannot start the server '{command[0]}': {(failure.strerror or 'it cannot run').lower()}"
        raise GatekeeperError(problem, hint="after --, give the program and each argument as separate words") from None
