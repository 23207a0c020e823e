"""The server's session in the revisions that have one: its headers, its own stream, its renewal and its end."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import httpx2

from gatekeeper._hosts.mcp import wire
from gatekeeper._hosts.mcp.link import SECONDS_TO_ANSWER, SECONDS_TO_EXIT, Warn
from gatekeeper._hosts.mcp.remote.bodies import MOST_SECONDS_TO_RECONNECT, StreamPosition, lines_in
from gatekeeper._hosts.mcp.remote.failures import HttpFailure, as_failure, status_failure
from gatekeeper._hosts.mcp.remote.mirrors import REVISION_HEADER, header_text
from gatekeeper._hosts.mcp.remote.requests import EndpointRequests
from gatekeeper._hosts.mcp.wire import Json, Refused, WireLine, encode, mapping

INITIALIZED = "notifications/initialized"

_SESSION_HEADER = "mcp-session-id"
_RENEWAL_ID = "gatekeeper-renewal"
_SECONDS_TO_OPEN = 1
_NO_STREAM = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)


class RemoteSession:
    """A stdio client cannot be told to shake hands again, so an expired session is renewed in its name."""

    def __init__(self, requests: EndpointRequests, deliver: Callable[[WireLine], Awaitable[None]], warn: Warn) -> None:
        self._requests = requests
        self._deliver = deliver
        self._warn = warn
        self._id: str | None = None
        self._greeting: Json = {}
        self._listener: asyncio.Task[None] | None = None
        self._renewing = asyncio.Lock()
        self.revision: str | None = None
        self.has_expired = False

    def headers(self) -> dict[str, str]:
        known = {_SESSION_HEADER: self._id, REVISION_HEADER: self.revision and header_text(self.revision)}
        return {name: value for name, value in known.items() if value}

    async def begin(self, greeting: Json) -> None:
        """The client is about to send this `initialize`."""
        await self.end()
        self._greeting, self.revision, self.has_expired = greeting, None, False

    def take_id(self, response: httpx2.Response) -> None:
        """From the response to an `initialize`."""
        self._id = response.headers.get(_SESSION_HEADER)

    def is_lost(self, status: int, sent: Mapping[str, str]) -> bool:
        """Whether the status says that the session named in these headers has expired. Takes note if so."""
        if status != HTTPStatus.NOT_FOUND or _SESSION_HEADER not in sent:
            return False
        if sent[_SESSION_HEADER] == self._id:
            self._id, self.has_expired = None, True
        return True

    async def renew(self) -> None:
        """Once, however many requests wait for it."""
        async with self._renewing:
            if not self.has_expired:
                return
            try:
                async with asyncio.timeout(SECONDS_TO_ANSWER):
                    await self._shake_hands()
            except (HttpFailure, TimeoutError) as error:
                why = f"the server's session has expired, and no new one could be started: {as_failure(error)}"
                raise HttpFailure(why, may_have_run=False) from None
            self.has_expired = False
            await self.listen()

    async def listen(self) -> None:
        """Open the stream for what the server says unasked. Waits a little, as a server drops what it cannot send."""
        self._stop_listening()
        tried = asyncio.Event()
        self._listener = asyncio.create_task(self._keep_listening(self.headers(), tried))
        with suppress(TimeoutError):
            await asyncio.wait_for(tried.wait(), _SECONDS_TO_OPEN)

    async def end(self) -> None:
        self._stop_listening()
        headers, self._id = self.headers(), None
        if _SESSION_HEADER in headers:
            with suppress(HttpFailure, TimeoutError):
                await asyncio.wait_for(self._requests.delete(headers), SECONDS_TO_EXIT)

    async def _shake_hands(self) -> None:
        await self.end()
        async with self._requests.post(encode(self._greeting | {"id": _RENEWAL_ID}), {}) as response:
            if not response.is_success:
                raise status_failure(response.status_code)
            self.take_id(response)
            if await _agreed_revision(response) != self.revision:
                raise HttpFailure("the server did not agree to the same revision")
        async with self._requests.post(encode({"jsonrpc": "2.0", "method": INITIALIZED}), self.headers()) as response:
            if not response.is_success:
                raise status_failure(response.status_code)

    async def _keep_listening(self, headers: Mapping[str, str], tried: asyncio.Event) -> None:
        position, was_open, failures = StreamPosition(), False, 0
        while True:
            try:
                async with self._requests.events(headers, position) as response:
                    was_open, failures = True, 0
                    tried.set()
                    async for line in lines_in(response, position):
                        await self._deliver(line)
            except HttpFailure as failure:
                tried.set()
                # A server with no route for GET says 404 as well.
                if was_open and self.is_lost(failure.status, headers):
                    return
                if not failure.may_pass:
                    if failure.status not in _NO_STREAM:
                        self._warn(f"stopped listening for the server's own messages: {failure}")
                    return
                failures = min(failures + 1, 10)
            await asyncio.sleep(min(position.seconds * 2 ** max(failures - 1, 0), MOST_SECONDS_TO_RECONNECT))

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.cancel()


async def _agreed_revision(response: httpx2.Response) -> Any:
    async for line in lines_in(response, StreamPosition()):
        with suppress(Refused):
            if "method" not in (message := wire.envelope(wire.parse(line).value)):
                return mapping(message.get("result")).get("protocolVersion")
    return None
