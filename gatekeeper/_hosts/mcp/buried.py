"""Finding whose messages a line holds, when a server has printed other text on it. Someone waits for each."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from gatekeeper._hosts.mcp.wire import EDGE_BYTES, Id, WireLine, id_at_edge, id_of, names_method

_START = re.compile(r'\{\s*"(?:jsonrpc|id|method|params|result|error)"\s*:')
# Each false start can cost a pass over the line.
_MOST_FALSE_STARTS = 32


class BuriedMessage(NamedTuple):
    """Only enough to fail it. Its content is never used, since a log line may quote what anyone wrote."""

    id: Id
    is_request: bool
    method: object = None


def buried_in(line: WireLine) -> Iterator[BuriedMessage]:
    text, decoder = line.data.decode(errors="replace"), json.JSONDecoder(strict=False)
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (start := _START.search(text, position)):
        try:
            message, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, false_starts = start.end(), false_starts + 1
            head = WireLine(text[start.start() : start.start() + EDGE_BYTES].encode())
            if b'"jsonrpc"' in head.data and (id := id_at_edge(head)) is not None:
                yield BuriedMessage(id, names_method(head))
            continue
        if (id := id_of(message)) is not None and message.keys() & {"method", "result", "error"}:
            yield BuriedMessage(id, "method" in message, message.get("method"))
