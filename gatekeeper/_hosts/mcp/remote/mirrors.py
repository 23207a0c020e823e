"""The headers in which a stateless revision repeats parts of the body, for gateways to route by.

`Mcp-Param-*` follow the tool's schema as last listed through the proxy. A server rejects a call that needs them if the
client has not listed the tool, and the client's second try is charged as a new call.
"""

from base64 import b64encode
from collections.abc import Callable, Iterator
from typing import Any

from gatekeeper._hosts.mcp.remote.endpoint import HEADER_NAME
from gatekeeper._hosts.mcp.wire import Json, mapping

REVISION_HEADER = "mcp-protocol-version"

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_NAMED_BY |= dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId")
_OPENING, _CLOSING = "=?base64?", "?="


def mirrored_headers(message: Json, revision: str, input_schema: Callable[[str], Json]) -> dict[str, str]:
    """Give it the message as it goes out, after any rewrite."""
    method, params = message.get("method", ""), mapping(message.get("params"))
    values = {REVISION_HEADER: revision, "mcp-method": method or None}
    if method in _NAMED_BY:
        values["mcp-name"] = params.get(_NAMED_BY[method])
    if method == "tools/call":
        values |= _marked(input_schema(params["name"]), params.get("arguments"))
    return {name: header_text(value) for name, value in values.items() if isinstance(value, str | int | float)}


def header_text(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    looks_encoded = text.startswith(_OPENING) and text.endswith(_CLOSING)
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_encoded:
        return text
    return _OPENING + b64encode(text.encode(errors="surrogatepass")).decode() + _CLOSING


def _marked(schema: Json, arguments: Any) -> Iterator[tuple[str, Any]]:
    for key, inner in mapping(schema.get("properties")).items():
        if key in mapping(arguments):
            name = mapping(inner).get("x-mcp-header")
            if isinstance(name, str) and HEADER_NAME.fullmatch(name):
                yield f"mcp-param-{name.lower()}", arguments[key]
            yield from _marked(mapping(inner), arguments[key])
