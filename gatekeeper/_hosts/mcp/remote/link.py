"""A server over Streamable HTTP. The relay stays on the main thread, and all HTTP runs on one other."""

import asyncio
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from time import monotonic
from typing import TypeVar

from gatekeeper._hosts.mcp import wire
from gatekeeper._hosts.mcp.link import SECONDS_TO_ANSWER, SECONDS_TO_DIE, SECONDS_TO_EXIT, RelayMaker, ServerLink, Warn
from gatekeeper._hosts.mcp.pipes import in_background
from gatekeeper._hosts.mcp.remote.endpoint import RemoteEndpoint
from gatekeeper._hosts.mcp.remote.failures import HttpFailure, as_failure
from gatekeeper._hosts.mcp.remote.mirrors import mirrored_headers
from gatekeeper._hosts.mcp.remote.posting import OutgoingMessage, Poster
from gatekeeper._hosts.mcp.remote.requests import EndpointRequests
from gatekeeper._hosts.mcp.remote.session import RemoteSession
from gatekeeper._hosts.mcp.wire import Json, Refused, WireLine, id_of, mapping

_T = TypeVar("_T")
_SECONDS_BETWEEN_LOOKS = 0.05


class RemoteLink(ServerLink):
    """Its coroutines run on the HTTP thread, and its other methods on the main one."""

    def __init__(self, endpoint: RemoteEndpoint, relay: RelayMaker, warn: Warn) -> None:
        super().__init__(relay, warn)
        requests = EndpointRequests(endpoint)
        self._session = RemoteSession(requests, self._take_unasked, warn)
        self._poster = Poster(requests, self._session, self)
        self._under_way: dict[OutgoingMessage, Future[HttpFailure | None]] = {}
        self._last_in_order: Future[HttpFailure | None] | None = None
        self._stateless_revision: str | None = None
        self._leave_at = inf

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._loop = asyncio.new_event_loop()
        # Each exchange reports its own failure. What is left is tracebacks about streams that were abandoned.
        self._loop.set_exception_handler(lambda *_: None)
        in_background(self._loop.run_forever)
        try:
            yield
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def take(self, line: WireLine, carrier: OutgoingMessage) -> bool:
        return await self._on_main_thread(partial(self._from_stream, line, carrier))

    async def take_error(self, body: WireLine, carrier: OutgoingMessage) -> bool:
        return await self._on_main_thread(partial(self._from_error_body, body, carrier))

    async def _take_unasked(self, line: WireLine) -> None:
        await self._on_main_thread(partial(self._relay.from_server, line))

    async def _on_main_thread(self, work: Callable[[], _T]) -> _T:
        while not self._to_client.has_room:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        done: Future[_T] = Future()
        self._events.put(lambda: done.set_result(work()) if done.set_running_or_notify_cancel() else None)
        return await asyncio.wrap_future(done)

    async def _post(self, outgoing: OutgoingMessage, after: Future[HttpFailure | None] | None) -> HttpFailure | None:
        try:
            if after is not None and not after.done():
                await asyncio.wait([asyncio.wrap_future(after)])
            await self._poster.post(outgoing)
        except Exception as error:
            return as_failure(error)
        return None

    def _send(self, line: bytes) -> None:
        message = json.loads(line)
        id, method = id_of(message), message.get("method")
        if method == "notifications/cancelled" and self._cancel_by_closing(mapping(message.get("params"))):
            return
        request = None if method is None else self._relay.in_flight(id)
        outgoing = OutgoingMessage(line.rstrip(), message, id, request, self._stateless_headers(message))
        # A response waits for nothing, since the server may need it to finish the handshake.
        after = None if method is None else self._last_in_order
        posting = self._under_way[outgoing] = asyncio.run_coroutine_threadsafe(self._post(outgoing, after), self._loop)
        # Requests run side by side, but nothing overtakes the handshake or a notification.
        if method == "initialize" or (method is not None and request is None):
            self._last_in_order = posting
        posting.add_done_callback(lambda _: self._events.put(partial(self._on_posted, outgoing)))

    def _stateless_headers(self, message: Json) -> dict[str, str] | None:
        named = wire.stateless_revision(mapping(message.get("params")))
        if message.get("method") == "initialize":
            self._stateless_revision = named = None
        elif named is not None and self._relay.revision is None:
            # Notifications name no revision.
            self._stateless_revision = named
        revision = named or self._stateless_revision
        return None if revision is None else mirrored_headers(message, revision, self._relay.input_schema)

    def _cancel_by_closing(self, params: Json) -> bool:
        """Over HTTP, a stateless revision has no notification for it."""
        id = id_of(params, "requestId")
        outgoing = next((each for each in self._under_way if each.id == id and self._is_unanswered(each)), None)
        if outgoing is None:
            return self._stateless_revision is not None
        if outgoing.stateless_headers is not None:
            self._abandon(outgoing, "the request was cancelled")
        return outgoing.stateless_headers is not None

    def _is_unanswered(self, outgoing: OutgoingMessage) -> bool:
        # By identity, since the client may use an id again once it has the answer.
        return outgoing.request is not None and self._relay.in_flight(outgoing.id) is outgoing.request

    def _from_stream(self, line: WireLine, carrier: OutgoingMessage) -> bool:
        if self._is_unanswered(carrier):
            if wire.names_method(line):
                with suppress(Refused):
                    asked = id_of(mapping(wire.parse(line).value))
                    carrier.server_requests |= set() if asked is None else {asked}
            if (refused := self._relay.from_server(line, carrier.id)) is not None:
                carrier.dropped = str(refused)
            if carrier.method == "initialize":
                self._session.revision = self._relay.revision
        return not self._is_unanswered(carrier)

    def _from_error_body(self, body: WireLine, carrier: OutgoingMessage) -> bool:
        if carrier.id is not None and self._is_unanswered(carrier):
            self._relay.from_rejection(body, carrier.id)
        return not self._is_unanswered(carrier)

    def _on_posted(self, outgoing: OutgoingMessage) -> None:
        posting = self._under_way.pop(outgoing)
        failure = None if posting.cancelled() else posting.result()
        if outgoing.request is None:
            if failure is not None:
                self._on_undelivered(outgoing, failure)
        elif outgoing.id is not None and self._is_unanswered(outgoing):
            why = str(failure or "the request was cancelled")
            if outgoing.request.decision is not None and failure is not None and failure.may_have_run:
                why += ". The tool may have run"
            if not outgoing.request.cancelled:
                self._warn(f"a request failed: {why}")
            self._relay.fail(outgoing.id, why)

    def _on_undelivered(self, outgoing: OutgoingMessage, failure: HttpFailure) -> None:
        self._warn(f"a {'response' if outgoing.method is None else 'notification'} was not delivered: {failure}")
        if outgoing.method is None:
            for waiting in [each for each in self._under_way if outgoing.id in each.server_requests]:
                self._abandon(waiting, f"the answer to the server's own request was not delivered: {failure}")

    def _abandon(self, outgoing: OutgoingMessage, why: str) -> None:
        if outgoing.id is not None and self._is_unanswered(outgoing):
            self._relay.fail(outgoing.id, why)
        self._under_way[outgoing].cancel()

    def _wind_down(self) -> None:
        self._leave_at = min(self._leave_at, monotonic() + SECONDS_TO_ANSWER)
        # It lasts for as long as the client does, so there is no answer to wait for.
        for outgoing in [each for each in self._under_way if each.method == "subscriptions/listen"]:
            self._abandon(outgoing, "the client has closed its end")

    def _is_over(self) -> bool:
        if self._signalled or monotonic() >= self._leave_at:
            return True
        return self._hung_up and not self._relay.is_waiting and all(each.request for each in self._under_way)

    def _finish(self) -> int:
        self._relay.close("the proxy ended before the server answered")
        for posting in self._under_way.values():
            posting.cancel()
        ending = asyncio.run_coroutine_threadsafe(self._session.end(), self._loop)
        wait([ending], SECONDS_TO_DIE if self._signals else SECONDS_TO_EXIT)
        return 128 + self._signals[0] if self._signals else 0
