"""Deciding what becomes of each line, in both directions. It does no input or output, and runs on one thread."""

from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

from gatekeeper._engine.policy import compiled_of
from gatekeeper._hosts.mcp import wire
from gatekeeper._hosts.mcp.approvals import OpenQuestions
from gatekeeper._hosts.mcp.buried import buried_in
from gatekeeper._hosts.mcp.calls import ClientRequest, Outlets, ProxiedCalls
from gatekeeper._hosts.mcp.later import Tasks
from gatekeeper._hosts.mcp.tools import Tools
from gatekeeper._hosts.mcp.wire import Id, Json, Refused, WireLine, encode, error_response, id_of, mapping
from gatekeeper._live.enforcer import Enforcer

_CALL = "tools/call"
_CALL_KEYS = ("name", "arguments", "_meta", "task", "requestState", "inputResponses")
# A server may log an answer and then send it, so one inside other text is not given up at once.
_SECONDS_TO_RESEND = 1


class Relay:
    """One connection, which is one session."""

    def __init__(
        self, enforcer: Enforcer, send: Outlets, *, ask_seconds: float, hide_blocked: bool, cwd: str | None
    ) -> None:
        session, plans = enforcer.session(), compiled_of(enforcer.policy).enforced
        self._send = send
        self._in_flight: dict[Id, ClientRequest] = {}
        self._tools = Tools(plans, hide_blocked=hide_blocked)
        self._tasks = Tasks(session, plans, self._tools)
        self._approvals = OpenQuestions(ask_seconds)
        self._calls = ProxiedCalls(session, self._tools, self._tasks, self._approvals, self._in_flight, send, cwd)
        self._buried: dict[Id, tuple[float, ClientRequest]] = {}
        self.revision: str | None = None
        """The one that the server named in its answer to `initialize`."""

    @property
    def is_waiting(self) -> bool:
        """Whether the client still expects an answer."""
        return any(not request.cancelled for request in self._in_flight.values())

    @property
    def next_deadline(self) -> float | None:
        """When to call `expire`, on the monotonic clock."""
        deadlines = (self._approvals.next_deadline(), *(due for due, _ in self._buried.values()))
        return min((due for due in deadlines if due is not None), default=None)

    def in_flight(self, id: Id | None) -> ClientRequest | None:
        return None if id is None else self._in_flight.get(id)

    def input_schema(self, tool: str) -> Json:
        """As the server last listed it. Empty if it has not."""
        return self._tools.input_schema(tool)

    def expire(self) -> None:
        for question in self._approvals.take_due(monotonic()):
            self._calls.give_up(question, "no approval came in time")
        for id in [id for id, (due, _) in self._buried.items() if due <= monotonic()]:
            if self._buried.pop(id)[1] is self._in_flight.get(id):
                self.fail(id, "the server's answer was dropped, because other text stands on its line")

    def stop_asking(self) -> None:
        for question in self._approvals.take_due(inf):
            self._calls.give_up(question, "the connection ended before an approval came")

    def close(self, why: str = "the server ended before it answered") -> None:
        """Answer all that still waits. A forwarded call may have done its work, so it keeps its charge."""
        self.stop_asking()
        for id in list(self._in_flight):
            self.fail(id, why)

    def fail(self, id: Id, why: str) -> None:
        """Answer a request that the server will not. `why` passes no gate, so it must quote nothing of the server's."""
        if not self._in_flight.pop(id).cancelled:
            self._send.client(encode(error_response(id, wire.INTERNAL_ERROR, f"Gatekeeper: {why}.")))

    def from_client(self, line: WireLine) -> None:
        self.expire()
        value = None
        try:
            if line.whole and line.data.isspace():
                return
            value, doubt = wire.parse(line)
            self._client_message(wire.envelope(value), doubt, line.data)
        except Exception as failure:
            self._refuse_client(_as_refusal(failure), line, value)

    def turn_away(self, line: WireLine) -> None:
        """Take a line from the client when nothing can reach the server any more."""
        with suppress(Refused):
            message = wire.envelope(wire.parse(line).value)
            if "method" in message and (id := id_of(message)) is not None and id not in self._in_flight:
                self._send.client(encode(error_response(id, wire.INTERNAL_ERROR, "Gatekeeper: the server has ended.")))

    def from_server(self, line: WireLine, carrier: Id | None = None) -> Refused | None:
        """Returns why, if it drops something. `carrier` is the request in whose HTTP response the line came."""
        dropped = None
        try:
            if line.whole and line.data.isspace():
                return None
            value, doubt = wire.parse(line)
        except Refused as refused:
            self._refuse_line(refused, line)
            return refused
        for each in value if isinstance(value, list) else [value]:
            try:
                if "method" not in wire.envelope(each) and each.get("id") is None and carrier is not None:
                    each = _as_error_for(carrier, each)
                shown = self._server_message(each)
                # Where a client might read other values in the line, it gets the ones that were judged.
                is_exact = each is value and not (doubt and self._is_gated(each))
                self._send.client(line.data if shown is each and is_exact else encode(shown))
                if "method" not in each:
                    self._in_flight.pop(self._answered_id(id_of(each)), None)
            except Exception as failure:
                is_request = "method" in mapping(each) and not _has_answer(each)
                dropped = _as_refusal(failure)
                self._refuse_server(dropped, id_of(mapping(each)), is_request=is_request)
        return dropped

    def from_rejection(self, body: WireLine, id: Id) -> None:
        """Take the body of an HTTP error. Only a JSON-RPC error counts. It answers the request, whatever its id."""
        with suppress(Refused):
            self.from_server(WireLine(encode(_as_error_for(id, wire.envelope(wire.parse(body).value)))))

    def _client_message(self, message: Json, doubt: str | None, line: bytes) -> None:
        method, id, params = message.get("method"), id_of(message), mapping(message.get("params"))
        if method is None:
            return self._calls.reply(message) if self._approvals.is_own(id) else self._send.server(line)
        if id in self._in_flight:
            raise Refused("a request with this id is in flight already")
        if wire.folded(method).strip() == _CALL:
            _require_plain_call(message, doubt)
            return self._calls.request(message, line)
        if method.startswith("tasks/"):
            wire.require_exact_keys(params, ("taskId",))
        elif method == "initialize":
            self._approvals.declared, self.revision = params.get("capabilities"), None
        elif method == "notifications/cancelled" and self._cancel_held(id_of(params, "requestId")):
            return None
        if id is not None:
            self._in_flight[id] = ClientRequest(method, params.get("taskId"))
        return self._send.server(line)

    def _cancel_held(self, id: Id | None) -> bool:
        if id is not None and (question := self._approvals.take_held(id)) is not None:
            self._calls.give_up(question, "it was cancelled", cancelled=True)
            return True
        if id is not None and id in self._in_flight:
            # It stays in flight, since the server may answer all the same, and that must pass the gates.
            self._in_flight[id].cancelled = True
        return False

    def _server_message(self, message: Json) -> Json:
        if "method" in message:
            if _has_answer(message):
                raise Refused("a message is both a request and a response")
            is_task = message["method"].startswith("notifications/tasks")
            return _with(message, "params", self._tasks.gate_state(message.get("params"))) if is_task else message
        if message.get("result") is not None and message.get("error") is not None:
            raise Refused("a response has both a result and an error")
        if message.get("id") is None and message.get("error") is not None:
            return message
        if (id := self._answered_id(id_of(message))) is None:
            raise Refused("a response answers no request")
        request, result = self._in_flight[id], message.get("result")
        if request.decision is not None:
            return self._calls.answered(request.decision, message)
        if request.method == "initialize" and isinstance(revision := mapping(result).get("protocolVersion"), str):
            self.revision = revision
        if request.method == "tasks/result":
            return self._tasks.gate(request.task_id, message)
        if request.method == "tasks/list" and isinstance(listed := mapping(result).get("tasks"), list):
            gated = [self._tasks.gate_state(state) for state in listed]
            return message if gated == listed else message | {"result": mapping(result) | {"tasks": gated}}
        if request.method.startswith("tasks/"):
            return _with(message, "result", self._tasks.gate_state(result, request.task_id))
        if request.method == "tools/list" and isinstance(result, dict):
            return _with(message, "result", self._tools.listed(result))
        return message

    def _is_gated(self, message: Json) -> bool:
        if "method" in message:
            return bool(message["method"].startswith("notifications/tasks"))
        id = self._answered_id(id_of(message))
        return id is not None and self._in_flight[id].method.startswith((_CALL, "tasks/"))

    def _answered_id(self, id: Id | None) -> Any:
        """The forwarded request that a response answers. Clients take "1" for 1 when they have sent only the one."""
        if id is None:
            return None
        alike = [id] if id in self._in_flight else [each for each in self._in_flight if str(each) == str(id)]
        return next((each for each in alike if not self._in_flight[each].held), None)

    def _refuse_client(self, refused: Refused, line: WireLine, value: Any) -> None:
        self._send.warn(f"refused a line from the client: {refused}")

        def error(id: Id | None) -> Json:
            # An error under the id of a request in flight would be taken for the answer to that one.
            return error_response(None if id in self._in_flight else id, refused.code, _said(refused))

        if isinstance(value, list):
            ids = [id_of(each) for each in map(mapping, value) if "method" in each and "id" in each]
            return self._send.client(encode([error(id) for id in ids] or error(None)))
        id = wire.id_at_edge(line) if value is None else id_of(mapping(value))
        is_response = not wire.names_method(line) if value is None else _has_answer(value) and "method" not in value
        if is_response and self._approvals.is_own(id):
            self._calls.reply(error_response(id, refused.code, _said(refused)))
        elif is_response and id is not None:
            self._send.server(encode(error_response(id, refused.code, _said(refused))))
        else:
            self._send.client(encode(error(id)))
        return None

    def _refuse_line(self, refused: Refused, line: WireLine) -> None:
        edge = wire.id_at_edge(line), wire.names_method(line)
        buried = {(each.id, each.is_request): each.method for each in buried_in(line)}
        # The two ends of a line with several messages belong to different ones.
        trusts_edge = not buried or edge in buried
        self._refuse_server(refused, edge[0] if trusts_edge else None, is_request=edge[1])
        for (id, is_request), method in buried.items():
            if not is_request and (answered := self._answered_id(id)) is not None:
                self._buried[answered] = monotonic() + _SECONDS_TO_RESEND, self._in_flight[answered]
            is_logged = id in self._in_flight and self._in_flight[id].method == method
            if is_request and not is_logged and (id, is_request) != edge:
                self._send.server(encode(error_response(id, refused.code, _said(refused))))

    def _refuse_server(self, refused: Refused, id: Id | None, *, is_request: bool) -> None:
        self._send.warn(f"dropped a line from the server: {refused}")
        if is_request and id is not None:
            self._send.server(encode(error_response(id, refused.code, _said(refused))))
        elif (answered := self._answered_id(id)) is not None:
            self.fail(answered, f"the server's answer was dropped, because {refused}")


def _require_plain_call(message: Json, doubt: str | None) -> None:
    params = mapping(message.get("params"))
    if message["method"] != _CALL:
        raise Refused(f"the method is a misspelling of '{_CALL}'")
    if type(message.get("id")) not in (str, int):
        raise Refused("a tool call needs an id that is text or an integer")
    if doubt is not None:
        raise Refused(doubt)
    wire.require_exact_keys(params, _CALL_KEYS)
    if not (isinstance(params.get("name"), str) and params["name"]) or "\0" in params["name"]:
        raise Refused("the call names no tool")


def _as_error_for(id: Id, message: Json) -> Json:
    """Under the request's id, an error passes the result gates, and ends the client's wait."""
    error = mapping(message.get("error"))
    if type(error.get("code")) is not int or not isinstance(error.get("message"), str):
        raise Refused("a response answers no request")
    return {"jsonrpc": "2.0", "id": id, "error": error}


def _has_answer(value: Any) -> bool:
    return "result" in mapping(value) or "error" in mapping(value)


def _with(message: Json, key: str, value: Any) -> Json:
    return message if value is message.get(key) else message | {key: value}


def _as_refusal(failure: Exception) -> Refused:
    if isinstance(failure, Refused):
        return failure
    return Refused(f"checking it raised {type(failure).__name__}", wire.INTERNAL_ERROR)


def _said(refused: Refused) -> str:
    return f"Refused by Gatekeeper: {refused}."
