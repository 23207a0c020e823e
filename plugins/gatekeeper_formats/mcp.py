import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from gatekeeper.plugin import (
    NOT_RECORDED,
    Reader,
    RecordError,
    ToolCall,
    ToolResult,
    Unsupported,
    mcp_result,
    parse_arguments,
)
from gatekeeper_formats._recorded import Item, decoded, first, masked_paths, turn_name
from gatekeeper_formats._steps import identifier, mapping, moment, word

_CALL = "tools/call"
_METHOD_GROUPS = ("tools/", "resources/", "prompts/", "sampling/", "notifications/", "elicitation/", "roots/")
_SERVER_REQUESTS = ("sampling/createMessage", "elicitation/create", "roots/list", "ping")
_DEEPEST_WRAPPER = 8
_SESSION_KEYS = ("session_id", "sessionId", "mcp_session_id", "mcp-session-id")
_SIDE_KEYS = ("direction", "dir", "sender", "from")


class _Wrapping(NamedTuple):
    """What a recorder wrote around a message."""

    session: str | None = None
    server: str | None = None
    side: str | None = None
    timestamp: str | float | None = None
    redacted: bool = False


class _LoggedRequest(NamedTuple):
    is_call: bool
    call_id: str | None
    side: str | None


class _LoggedConnection:
    def __init__(self, session: str) -> None:
        self.session = session
        self.open: dict[tuple[str | None, str], list[_LoggedRequest]] = {}
        self.open_ids: set[str | None] = set()
        self.calls = 0
        self.turn: str | None = None


class Mcp(Reader):
    """MCP's JSON-RPC messages, bare or inside a recorder's wrapper."""

    format = "mcp"
    # Any other format may quote such messages in a result.
    priority = -10

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._connections: dict[str | None, _LoggedConnection] = {}

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return any(_is_mcp(message) for message, _ in _messages(record, _Wrapping()))

    def read(self, record: Any) -> Iterator[Item]:
        messages = list(_messages(record, _Wrapping()))
        if not messages:
            if not isinstance(record, dict) or _CALL in json.dumps(record):
                raise RecordError("not a whole JSON-RPC message")
            if "header" not in (record.get("type"), record.get("kind")):
                yield Unsupported("a record with no JSON-RPC message")
        if {"initialize", _CALL} <= {str(message.get("method")) for message, _ in messages}:
            self._connections.pop(None, None)  # This record is a whole recording.
        for message, around in messages:
            if around.session not in self._connections:
                self._connections[around.session] = _LoggedConnection(around.session or self.new_session())
            connection = self._connections[around.session]
            if message.get("method") == _CALL:
                yield _call(message, around, connection)
            elif "result" in message or "error" in message:
                yield from _answer(message, around, connection)
            elif not word(message.get("method")):
                yield self.bad_item("a message has no method, result or error", connection.session)
            elif message["method"] in _SERVER_REQUESTS:
                # Each side numbers its own requests, so this one may have the id of an open call.
                connection.open.setdefault(_key(message, around), []).append(_LoggedRequest(False, None, around.side))


def _call(message: dict[str, Any], around: _Wrapping, connection: _LoggedConnection) -> Item:
    params = mapping(message.get("params"))
    if not (name := word(params.get("name"))):
        return Reader.bad_item("a tool call has no name", connection.session)
    connection.calls += 1
    call_id = identifier(_request_id(message))
    if call_id in connection.open_ids:
        call_id = f"{call_id}.{connection.calls}"
    connection.open_ids.add(call_id)
    connection.open.setdefault(_key(message, around), []).append(_LoggedRequest(True, call_id, around.side))
    # Calls share a turn until a result comes.
    connection.turn = connection.turn or turn_name(connection.calls, (around.timestamp, call_id, name))
    # The whole request is here, so a call that sends no arguments has none.
    arguments = {} if params.get("arguments") is None else parse_arguments(params["arguments"])
    masked = masked_paths(arguments, lambda text: _is_hidden(text, around))
    if isinstance(arguments, str) and _is_hidden(arguments, around):
        arguments = None
    return ToolCall(name, arguments, call_id, connection.session, around.timestamp, turn=connection.turn, masked=masked)


def _answer(message: dict[str, Any], around: _Wrapping, connection: _LoggedConnection) -> Iterator[Item]:
    key, result = _key(message, around), mapping(message.get("result"))
    if not (waiting := connection.open.get(key)):
        return
    request = waiting[-1]
    if len(waiting) > 1 and waiting[-2].is_call != request.is_call:
        from_tool = "role" not in result and not result.keys().isdisjoint(("content", "structuredContent"))
        if (request.is_call != from_tool) if "result" in message else (around.side and around.side == request.side):
            waiting[-2:] = request, waiting[-2]
    request = waiting.pop()
    if not waiting:
        del connection.open[key]
    if not request.is_call:
        return
    connection.open_ids.discard(request.call_id)
    connection.turn = None
    if message.get("error") is not None:
        content, failed = mcp_result(message), True
    elif "content" not in result and ("task" in result or result.get("resultType") == "input_required"):
        yield Unsupported("a call whose result is fetched later")
        return
    else:
        content, failed = mcp_result(message) if result else NOT_RECORDED, result.get("isError") is True
    masked = around.redacted or bool(masked_paths({"result": content}, lambda text: _is_hidden(text, around)))
    place: dict[str, Any] = {"session": connection.session, "timestamp": around.timestamp}
    yield ToolResult(content, id=request.call_id, error=failed, masked=masked, **place)


def _key(message: dict[str, Any], around: _Wrapping) -> tuple[str | None, str]:
    """The ids 1 and "1" are different ids."""
    return around.server, repr(_request_id(message))


def _request_id(message: dict[str, Any]) -> Any:
    sent = message.get("id")
    return int(sent) if isinstance(sent, float) and sent.is_integer() else sent


def _is_hidden(text: str, around: _Wrapping) -> bool:
    return text == "REDACTED" or "[REDACTED" in text or (around.redacted and "REDACTED" in text)


def _is_mcp(message: dict[str, Any]) -> bool:
    if "protocolVersion" in mapping(first(message, "params", "result")):
        return True
    return str(message.get("method")).startswith(_METHOD_GROUPS)


def _messages(value: Any, around: _Wrapping, depth: int = 0) -> Iterator[tuple[dict[str, Any], _Wrapping]]:
    """Every recorder has a wrapper of its own, so messages are found by their shape."""
    if depth > _DEEPEST_WRAPPER:
        return
    if isinstance(value, str) and '"jsonrpc"' in value:
        events = [line.removeprefix("data:") for line in value.split("\n") if line.startswith("data:")]
        value = [parsed for parsed in map(decoded, events or [value]) if not isinstance(parsed, str)]
    if isinstance(value, list):
        for item in value:
            yield from _messages(item, around, depth + 1)
    elif isinstance(value, dict):
        if not value.keys().isdisjoint(("method", "result", "error")) and _is_message(value, depth):
            yield value, _wrapped(value, around)
            return
        around = _wrapped(value, around)
        request, response = mapping(value.get("request")), value.get("response")
        if str(request.get("method")).startswith(_METHOD_GROUPS) and "jsonrpc" not in request:
            # The MCP Inspector's history has the two payloads without their JSON-RPC frames.
            yield request, around
            if isinstance(response, dict):
                framed = "result" in response or "error" in response
                yield {**(response if framed else {"result": response}), "id": request.get("id")}, around
            return
        for _, item in sorted(value.items(), key=lambda pair: pair[0] != "request"):
            yield from _messages(item, around, depth + 1)


def _is_message(value: dict[str, Any], depth: int) -> bool:
    if "jsonrpc" in value:
        return True
    return (value.get("method") == _CALL and "params" in value) or (depth == 0 and value.keys() == {"id", "result"})


def _wrapped(wrapper: dict[str, Any], around: _Wrapping) -> _Wrapping:
    return _Wrapping(
        identifier(first(wrapper, *_SESSION_KEYS)) or around.session,
        word(first(wrapper, "server", "server_name", "serverName")) or around.server,
        word(first(wrapper, *_SIDE_KEYS)) or around.side,
        moment(first(wrapper, "timestamp", "ts", "time")) or around.timestamp,
        wrapper.get("redacted") is True or around.redacted,
    )
