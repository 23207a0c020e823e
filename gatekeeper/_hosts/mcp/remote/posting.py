"""The course of one message to the server: a POST, and for a request whatever comes back until it is answered."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Protocol

import httpx2

from gatekeeper._hosts.mcp.calls import ClientRequest
from gatekeeper._hosts.mcp.remote.bodies import JSON, StreamPosition, lines_in, media_type, whole_body
from gatekeeper._hosts.mcp.remote.failures import DENIALS, HttpFailure, status_failure
from gatekeeper._hosts.mcp.remote.requests import EndpointRequests
from gatekeeper._hosts.mcp.remote.session import INITIALIZED, RemoteSession
from gatekeeper._hosts.mcp.wire import Id, Json, WireLine

_SECONDS_TO_ACCEPT = 10
_SECONDS_TO_DRAIN = 0.25
_MOST_IDLE_RESUMPTIONS = 3
_EXPIRED = "the server's session has expired (HTTP 404); the next request starts a new one"


@dataclass(eq=False)
class OutgoingMessage:
    line: bytes
    message: Json
    id: Id | None
    request: ClientRequest | None
    """The relay's entry, unless it is a notification or a response."""
    stateless_headers: dict[str, str] | None
    """Without them, it belongs to the session."""
    server_requests: set[Id] = field(default_factory=set)
    """What the server has asked on this request's stream."""
    dropped: str | None = None
    """Why the relay last dropped a line from that stream."""

    @property
    def method(self) -> str | None:
        return self.message.get("method")


class ResponseTaker(Protocol):
    """Each returns whether the request has been answered."""

    async def take(self, line: WireLine, carrier: OutgoingMessage) -> bool: ...

    async def take_error(self, body: WireLine, carrier: OutgoingMessage) -> bool: ...


class Poster:
    """No message is posted again, whatever happens to it. A broken stream is only ever taken up with a GET."""

    def __init__(self, requests: EndpointRequests, session: RemoteSession, taker: ResponseTaker) -> None:
        self._requests = requests
        self._session = session
        self._taker = taker

    async def post(self, outgoing: OutgoingMessage) -> None:
        """Raises `HttpFailure`, or `TimeoutError`."""
        if outgoing.request is not None:
            return await self._ask(outgoing, outgoing.request)
        if outgoing.stateless_headers is None and self._session.has_expired:
            return None  # It was about that session, and means nothing in the next.
        headers = outgoing.stateless_headers or self._session.headers()
        async with asyncio.timeout(_SECONDS_TO_ACCEPT), self._requests.post(outgoing.line, headers) as response:
            if not response.is_success:
                raise self._failure(response.status_code, headers)
            await _drain(response.aiter_raw())
        if outgoing.method == INITIALIZED and outgoing.stateless_headers is None:
            await self._session.listen()
        return None

    async def _ask(self, outgoing: OutgoingMessage, request: ClientRequest) -> None:
        if outgoing.method == "initialize":
            await self._session.begin(outgoing.message)
        elif outgoing.stateless_headers is None and self._session.has_expired:
            await self._session.renew()
            if request.cancelled:
                return None
        headers, position = outgoing.stateless_headers or self._session.headers(), StreamPosition()
        try:
            async with self._requests.post(outgoing.line, headers, once=request.decision is not None) as response:
                if not response.is_success:
                    return await self._take_rejection(outgoing, response, headers)
                if response.status_code in (HTTPStatus.ACCEPTED, HTTPStatus.NO_CONTENT):
                    raise HttpFailure(f"the server took the request with HTTP {response.status_code}, and no answer")
                if outgoing.method == "initialize":
                    self._session.take_id(response)
                    headers = self._session.headers()
                return await self._read_answer(outgoing, response, position)
        except HttpFailure as failure:
            if not (failure.may_pass and position.event_id) or outgoing.stateless_headers is not None:
                raise
        return await self._resume(outgoing, request, headers, position)

    async def _resume(
        self, outgoing: OutgoingMessage, request: ClientRequest, headers: Mapping[str, str], position: StreamPosition
    ) -> None:
        idle = 0
        while not request.cancelled:
            await asyncio.sleep(position.seconds)
            before = position.event_id
            try:
                async with self._requests.events(headers, position) as response:
                    return await self._read_answer(outgoing, response, position)
            except HttpFailure as failure:
                idle = idle + 1 if position.event_id == before else 0
                if not failure.may_pass or idle == _MOST_IDLE_RESUMPTIONS:
                    why = _EXPIRED if self._session.is_lost(failure.status, headers) else failure
                    raise HttpFailure(f"the server's stream ended early, and could not be resumed: {why}") from None
        return None

    async def _read_answer(
        self, outgoing: OutgoingMessage, response: httpx2.Response, position: StreamPosition
    ) -> None:
        lines = lines_in(response, position)
        async for line in lines:
            if await self._taker.take(line, outgoing):
                return await _drain(lines)
        if outgoing.dropped is not None:
            raise HttpFailure(f"the server's answer was dropped, because {outgoing.dropped}", may_pass=True)
        raise HttpFailure("the server's response ended with no answer", may_pass=True)

    async def _take_rejection(
        self, outgoing: OutgoingMessage, response: httpx2.Response, headers: Mapping[str, str]
    ) -> None:
        failure = self._failure(response.status_code, headers)
        # A denial may quote the credentials, and a 5xx does not say that the tool failed: a gateway may have given up.
        if failure.status and response.is_client_error and failure.status not in DENIALS:
            with suppress(HttpFailure, httpx2.HTTPError, TimeoutError):
                if media_type(response) == JSON:
                    body = await asyncio.wait_for(whole_body(response), _SECONDS_TO_ACCEPT)
                    if await self._taker.take_error(body, outgoing):
                        return
        raise failure

    def _failure(self, status: int, headers: Mapping[str, str]) -> HttpFailure:
        is_lost = self._session.is_lost(status, headers)
        return HttpFailure(_EXPIRED, may_have_run=False) if is_lost else status_failure(status)


async def _drain(rest: AsyncIterator[object]) -> None:
    """Only a connection whose response was read to the end can be used again."""
    with suppress(HttpFailure, httpx2.HTTPError, TimeoutError):
        async with asyncio.timeout(_SECONDS_TO_DRAIN):
            async for _ in rest:
                pass
