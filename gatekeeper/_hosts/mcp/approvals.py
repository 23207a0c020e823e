"""Putting an ask to the client's user as an elicitation, and matching the answer to the call that waits."""

import json
import re
from secrets import token_urlsafe
from time import monotonic
from typing import Any, NamedTuple

from gatekeeper._hosts.mcp.wire import META, Id, Json, digest, mapping, stateless_revision
from gatekeeper._live.decision import Decision

_PREFIX = "gatekeeper-approval-"
_INPUT = "gatekeeper-approval"
_APPROVE = {"type": "boolean", "title": "Approve this call", "default": False}
_FORM = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}


class OpenQuestion(NamedTuple):
    """An ask that waits. `held` is its request, which has been answered already if the revision is stateless."""

    token: str
    decision: Decision
    held: Json
    deadline: float

    @property
    def is_stateless(self) -> bool:
        return stateless_revision(self.held["params"]) is not None

    def message(self) -> Json:
        """What to send to the client."""
        decision = self.decision
        lines = [decision.refusal, f"Tool: {_quoted(decision.call.tool)}", f"Arguments: {_quoted(decision.arguments)}"]
        params = {"mode": "form", "message": "\n\n".join(lines), "requestedSchema": _FORM}
        request = {"method": "elicitation/create", "params": params}
        if not self.is_stateless:
            return {"jsonrpc": "2.0", "id": self.token, **request}
        result = {"resultType": "input_required", "inputRequests": {_INPUT: request}, "requestState": self.token}
        return {"jsonrpc": "2.0", "id": self.held["id"], "result": result}

    def is_about(self, tool: str, arguments: Json) -> bool:
        return digest(tool, arguments) == digest(self.decision.call.tool, self.decision.call.arguments)

    def without_answer(self, retry: Json) -> Json:
        """The retry as the server must get it: with the state and the responses of the first request, if any."""
        keys, first = ("requestState", "inputResponses"), self.held["params"]
        params = {key: value for key, value in retry["params"].items() if key not in keys}
        return retry | {"params": params | {key: first[key] for key in keys if key in first}}


class OpenQuestions:
    """The open questions, by token.

    A token is 256 random bits that stand for an entry here, and the server never sees one. So as a `requestState` it
    cannot be forged, altered or used twice, and as a request id it cannot be one of the server's.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._open: dict[str, OpenQuestion] = {}
        self._own_ids = f"{_PREFIX}{token_urlsafe(9)}-"
        self.declared: Any = None
        """The capabilities in the client's `initialize`."""

    def can_ask(self, params: Json) -> bool:
        declared = params["_meta"].get(f"{META}clientCapabilities") if stateless_revision(params) else self.declared
        modes = mapping(declared).get("elicitation")
        return isinstance(modes, dict) and ("form" in modes or "url" not in modes)

    def open(self, decision: Decision, request: Json) -> OpenQuestion:
        token = self._own_ids + token_urlsafe(32)
        question = self._open[token] = OpenQuestion(token, decision, request, monotonic() + self._seconds)
        return question

    def has_call(self, id: str) -> bool:
        """Whether a question is open about a request with this id."""
        return any(str(each.held["id"]) == id for each in self._open.values())

    def is_own(self, token: Any) -> bool:
        """Whether this proxy made the id, be its question open or not."""
        return isinstance(token, str) and token.startswith(self._own_ids)

    def is_retry(self, params: Json) -> bool:
        """Whether a call claims to bring an answer. Another proxy's question, further on, is the server's own."""
        return self.is_own(params.get("requestState")) or _INPUT in mapping(params.get("inputResponses"))

    def take(self, token: Any, *, stateless: bool) -> OpenQuestion | None:
        question = self._open.get(token) if isinstance(token, str) else None
        return self._open.pop(token) if question is not None and question.is_stateless == stateless else None

    def take_held(self, request_id: Id) -> OpenQuestion | None:
        """The question for which this request is being kept from the server."""
        held = (each for each in self._open.values() if not each.is_stateless and each.held["id"] == request_id)
        return None if (question := next(held, None)) is None else self._open.pop(question.token)

    def take_due(self, now: float) -> list[OpenQuestion]:
        due = []
        while (deadline := self.next_deadline()) is not None and deadline <= now:
            due.append(self._open.pop(next(iter(self._open))))
        return due

    def next_deadline(self) -> float | None:
        return next((question.deadline for question in self._open.values()), None)


def answer_in(params: Json) -> Any:
    return mapping(params.get("inputResponses")).get(_INPUT)


def is_yes(answer: Any) -> bool:
    """Accepting the form is not enough, since some clients do that by themselves."""
    return mapping(answer).get("action") == "accept" and mapping(answer.get("content")).get("approve") is True


def _quoted(value: Any) -> str:
    """JSON in one code span. Nothing in it can start a line, hide or reorder text, or be taken for markup."""

    def escaped(found: re.Match[str]) -> str:
        if found[0].isascii():
            return f"\\u{ord(found[0]):04x}"
        return found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1]

    return "`" + re.sub(r"[`<]|[^ -~]", escaped, json.dumps(value, ensure_ascii=False)) + "`"
