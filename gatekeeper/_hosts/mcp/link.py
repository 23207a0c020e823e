"""The client's side of the proxy and its event loop, which are the same however the server is reached."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from math import inf
from queue import Empty, SimpleQueue
from threading import Semaphore
from time import monotonic
from typing import IO, TypeAlias

from gatekeeper._hosts.mcp.calls import Outlets
from gatekeeper._hosts.mcp.pipes import Writer, in_background, lines_of
from gatekeeper._hosts.mcp.relay import Relay
from gatekeeper._hosts.mcp.wire import WireLine

RelayMaker: TypeAlias = Callable[[Outlets], Relay]
Warn: TypeAlias = Callable[[str], None]

SECONDS_TO_EXIT = 2
SECONDS_TO_ANSWER = 30
# Clients follow their own SIGTERM with SIGKILL after two seconds, and the server must be gone by then.
SECONDS_TO_DIE = 1
_SECONDS_TO_READ = 10
_MOST_LINES_AHEAD = 2


class ServerLink(ABC):
    """Other threads only read, write and wait. All that they find is put in `_events`, and done by `run`."""

    def __init__(self, relay: RelayMaker, warn: Warn) -> None:
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._signals: list[int] = []
        self._hung_up = self._signalled = False
        self._warn = warn
        self._to_client = Writer(1, lambda: self._events.put(self._hang_up))
        self._relay = relay(Outlets(self._to_client.send, self._send, warn))

    def note_signal(self, number: int, _: object) -> None:
        self._signals.append(number)
        self._events.put(lambda: None)

    def run(self) -> int:
        """Relay until the end, and return the exit code. Call it inside `opened`."""
        # Not `sys.stdin`: the interpreter cannot shut down while a thread is reading that.
        client = os.fdopen(os.dup(0), "rb")
        in_background(partial(self._read, client, self._from_client, self._hang_up, self._wait_for_server))
        while not self._is_over():
            # A signal that lands on another thread does not end the wait, so it is never long.
            wake = min(self._next_deadline(), self._relay.next_deadline or inf, monotonic() + 0.25)
            with suppress(Empty):
                self._events.get(timeout=max(0, wake - monotonic()))()
            self._keep_time()
        code = self._finish()
        self._to_client.flush(SECONDS_TO_DIE if self._signals else _SECONDS_TO_READ)
        return code

    @abstractmethod
    def opened(self) -> AbstractContextManager[None]:
        """Holds whatever reaches the server. Raises `GatekeeperError`."""

    @abstractmethod
    def _send(self, line: bytes) -> None:
        """Take a line that the relay has for the server. Never waits."""

    @abstractmethod
    def _wind_down(self) -> None:
        """The client will send nothing more. May be called again."""

    @abstractmethod
    def _is_over(self) -> bool: ...

    @abstractmethod
    def _finish(self) -> int:
        """Answer all that still waits, and return the exit code."""

    def _wait_for_server(self) -> None:
        """Holds up the thread that reads the client, while the server is behind."""
        return

    def _on_signal(self, number: int) -> None:
        self._hang_up()

    def _next_deadline(self) -> float:
        return inf

    def _keep_time(self) -> None:
        self._relay.expire()
        if self._signals and not self._signalled:
            self._signalled = True
            self._on_signal(self._signals[0])

    def _read(
        self, stream: IO[bytes], take: Callable[[WireLine], None], ended: Callable[[], None], *waits: Callable[[], None]
    ) -> None:
        ahead = Semaphore(_MOST_LINES_AHEAD)

        def hand_over(line: WireLine) -> None:
            take(line)
            ahead.release()

        for line in lines_of(stream):
            self._events.put(partial(hand_over, line))
            ahead.acquire()
            for wait in waits:
                wait()
            # The proxy's own answers go to the client too.
            self._to_client.wait_for_room()
        self._events.put(ended)

    def _from_client(self, line: WireLine) -> None:
        if self._hung_up:
            self._relay.turn_away(line)
        else:
            self._relay.from_client(line)

    def _hang_up(self) -> None:
        """Send the server nothing more, and give it time to answer what it has."""
        self._hung_up = True
        self._relay.stop_asking()
        self._wind_down()
