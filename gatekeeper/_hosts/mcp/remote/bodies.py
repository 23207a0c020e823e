"""A response's body as lines for the relay. No JSON is read here, so the relay's checks see what the server sent."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import httpx2

from gatekeeper._hosts.mcp.remote.failures import TOO_LARGE, HttpFailure
from gatekeeper._hosts.mcp.wire import MOST_LINE_BYTES, WireLine

JSON, EVENTS = "application/json", "text/event-stream"
MOST_SECONDS_TO_RECONNECT = 30

# Like a line break, and unlike a space, a tab is white space between values and an error inside a string.
_UNFOLDED = bytes.maketrans(b"\r\n", b"\t\t")
_LEAST_MILLISECONDS = 100
# The library measures an event as UTF-8, in which a byte read as Latin-1 may take two.
_MOST_EVENT_SIZE = 2 * MOST_LINE_BYTES + 2**16


@dataclass
class StreamPosition:
    """Where to take up a stream of events again, and after how long."""

    event_id: bytes = b""
    seconds: float = 1


def media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


async def lines_in(response: httpx2.Response, position: StreamPosition) -> AsyncIterator[WireLine]:
    if media_type(response) == JSON:
        yield await whole_body(response)
        return
    if media_type(response) != EVENTS:
        raise HttpFailure(f"the server's response (HTTP {response.status_code}) is neither JSON nor a stream of events")
    # It maps each byte to itself. Read as UTF-8, bad bytes would be replaced before the relay could refuse them.
    response.encoding = "latin-1"
    async for event in httpx2.EventSource(response, max_event_size=_MOST_EVENT_SIZE):
        position.event_id = event.id.encode("latin-1") or position.event_id
        if event.retry is not None:
            position.seconds = min(max(event.retry, _LEAST_MILLISECONDS), MOST_SECONDS_TO_RECONNECT * 1000) / 1000
        if event.event == "message" and event.data:
            yield _as_line(event.data.encode("latin-1"))


async def whole_body(response: httpx2.Response) -> WireLine:
    body = bytearray()
    # The library decompresses in steps of limited size.
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MOST_LINE_BYTES:
            raise HttpFailure(TOO_LARGE)
    return _as_line(bytes(body))


def _as_line(data: bytes) -> WireLine:
    if len(data) > MOST_LINE_BYTES:
        raise HttpFailure(TOO_LARGE)
    return WireLine(data.strip(b" \t\r\n").translate(_UNFOLDED) + b"\n")
