"""Single HTTP requests to the endpoint, which never leave its origin."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from http import HTTPStatus

import httpx2

from gatekeeper._hosts.mcp.remote.bodies import EVENTS, JSON, StreamPosition, media_type
from gatekeeper._hosts.mcp.remote.endpoint import RemoteEndpoint
from gatekeeper._hosts.mcp.remote.failures import HttpFailure, as_failure, status_failure

_MOST_REDIRECTS = 3
_KEEPING_THE_BODY = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)


class EndpointRequests:
    """Whatever goes wrong, also while a response is being read, is raised as `HttpFailure`."""

    def __init__(self, endpoint: RemoteEndpoint) -> None:
        self._client = endpoint.client()
        self._url = endpoint.url

    def post(
        self, body: bytes, headers: Mapping[str, str], *, once: bool = False
    ) -> AbstractAsyncContextManager[httpx2.Response]:
        """With `once`, not even a redirect has the body sent again."""
        return self._open("POST", {**headers, "accept": f"{JSON}, {EVENTS}", "content-type": JSON}, body, once=once)

    @asynccontextmanager
    async def events(self, headers: Mapping[str, str], position: StreamPosition) -> AsyncIterator[httpx2.Response]:
        after = {"last-event-id": position.event_id} if position.event_id else {}
        async with self._open("GET", {**headers, **after, "accept": EVENTS}) as response:
            if not response.is_success:
                raise status_failure(response.status_code)
            if media_type(response) != EVENTS:
                raise HttpFailure("the server's response is not a stream of events")
            yield response

    async def delete(self, headers: Mapping[str, str]) -> None:
        async with self._open("DELETE", headers):
            pass

    @asynccontextmanager
    async def _open(
        self, verb: str, headers: Mapping[str, str | bytes], body: bytes | None = None, *, once: bool = False
    ) -> AsyncIterator[httpx2.Response]:
        try:
            raw = {name.encode(): text.encode() if isinstance(text, str) else text for name, text in headers.items()}
            for _ in range(_MOST_REDIRECTS + 1):
                async with self._client.stream(verb, self._url, headers=raw, content=body) as response:
                    if response.next_request is None:
                        yield response
                        return
                    # Kept, so that tool calls go straight to where the handshake was sent.
                    self._url = self._moved_to(response.next_request.url, response.status_code)
                if once:
                    raise HttpFailure("the server redirected the call; later calls go to the new address")
            raise HttpFailure("the server redirects too often")
        except Exception as error:
            raise as_failure(error) from None

    def _moved_to(self, url: httpx2.URL, status: int) -> httpx2.URL:
        if (url.scheme, url.netloc) != (self._url.scheme, self._url.netloc) or url.userinfo:
            raise HttpFailure(f"the server redirects to another origin (HTTP {status}), which is never followed")
        if status not in _KEEPING_THE_BODY:
            raise HttpFailure(f"the server redirects with HTTP {status}, and only 307 and 308 are followed")
        return url
