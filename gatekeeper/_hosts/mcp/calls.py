"""The course of a tool call: judged, perhaps put to the user, forwarded, and its answer gated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatekeeper._hosts.mcp.approvals import OpenQuestion, OpenQuestions, answer_in, is_yes
from gatekeeper._hosts.mcp.later import PausedCalls, Tasks
from gatekeeper._hosts.mcp.results import ToolAnswer
from gatekeeper._hosts.mcp.tools import Tools
from gatekeeper._hosts.mcp.wire import Id, Json, encode, mapping, refusal, response
from gatekeeper._live.asks import DENIED
from gatekeeper._live.decision import Decision
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.telemetry import within_trace
from gatekeeper._model.events import ToolCall

_NOBODY = "it needs approval, and this client cannot be asked"
_STALE = "Blocked by Gatekeeper: the approval has expired, was used already, or was altered."


class Outlets(NamedTuple):
    """Where lines go. None of these waits."""

    client: Callable[[bytes], None]
    server: Callable[[bytes], None]
    warn: Callable[[str], None]


@dataclass
class ClientRequest:
    """A request of the client's that has no answer yet."""

    method: str
    task_id: Any = None
    decision: Decision | None = None
    """For a tool call that was forwarded."""
    held: bool = False
    """It waits for approval, so the server has not seen it."""
    cancelled: bool = False


class ProxiedCalls:
    """Keeps its requests in `in_flight`, beside all the others."""

    def __init__(
        self,
        session: LiveSession,
        tools: Tools,
        tasks: Tasks,
        approvals: OpenQuestions,
        in_flight: dict[Id, ClientRequest],
        send: Outlets,
        cwd: str | None,
    ) -> None:
        self._session = session
        self._tools = tools
        self._tasks = tasks
        self._approvals = approvals
        self._in_flight = in_flight
        self._send = send
        self._cwd = cwd
        self._paused = PausedCalls()

    def request(self, message: Json, line: bytes) -> None:
        """Take a `tools/call` that has an id and a tool's name."""
        with within_trace(mapping(message["params"].get("_meta")).get("traceparent")):
            self._request(message, line)

    def _request(self, message: Json, line: bytes) -> None:
        params = message["params"]
        tool, arguments = params["name"], {} if params.get("arguments") is None else params["arguments"]
        if (objection := self._tools.objection(tool, arguments)) is not None:
            # Judged all the same, so that the recording has it.
            self._carry_out(self._session.withdraw(self._check(message["id"], tool, arguments), objection), message)
        elif (resumed := self._paused.resume(tool, arguments, params)) is not None:
            self._carry_out(resumed, message, line)
        elif self._approvals.is_retry(params):
            self._retry(message, tool, arguments)
        else:
            self._carry_out(self._check(message["id"], tool, arguments), message, line)

    def answered(self, decision: Decision, message: Json) -> Json:
        """What the client gets of the server's answer to a call. The very same object if nothing changes."""
        result = mapping(message.get("result"))
        # A client that knows neither tasks nor retries would show any content that came with one.
        if not (result.get("content") or result.get("structuredContent") or message.get("error") is not None):
            if result.get("resultType") == "input_required":
                self._paused.pause(decision, result.get("requestState"))
                return message
            if self._tasks.start(decision, result):
                gated = self._tasks.gate_state(result)
                return message if gated is result else message | {"result": gated}
        answer = ToolAnswer(message)
        shown = self._noted(self._session.finish(decision.call, answer.seen, error=answer.failed))
        return answer.decided(shown, self._tools)

    def reply(self, message: Json) -> None:
        """Take the client's response to an `elicitation/create` of the proxy's. A late one is dropped."""
        if (question := self._approvals.take(message["id"], stateless=False)) is not None:
            why = DENIED if message.get("error") is None else "the client could not ask for approval"
            approved = message.get("error") is None and is_yes(message.get("result"))
            self._carry_out(self._session.answer(question.decision, approved, why=why), question.held)

    def give_up(self, question: OpenQuestion, why: str, *, cancelled: bool = False) -> None:
        """Release the charge of an ask that will get no answer."""
        decision = self._session.withdraw(question.decision, why)
        if not question.is_stateless:
            del self._in_flight[question.held["id"]]
            params = {"requestId": question.token, "reason": why}
            self._send.client(encode({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}))
            if not cancelled:
                self._refuse(question.held, decision.refusal)

    def _check(self, id: Id, tool: str, arguments: Any) -> Decision:
        # Under the id of an open ask, the session would take this for the same call presented again.
        call_id = None if self._approvals.has_call(str(id)) else str(id)
        return self._session.check(ToolCall(tool, arguments, call_id, cwd=self._cwd))

    def _retry(self, message: Json, tool: str, arguments: Json) -> None:
        question = self._approvals.take(message["params"].get("requestState"), stateless=True)
        if question is None:
            self._refuse(message, _STALE)
        elif not question.is_about(tool, arguments):
            self._carry_out(self._session.withdraw(question.decision, "the approval was for another call"), message)
        else:
            decision = self._session.answer(question.decision, is_yes(answer_in(message["params"])))
            self._carry_out(decision, question.without_answer(message))

    def _carry_out(self, decision: Decision, message: Json, line: bytes | None = None) -> None:
        if decision.action == "ask" and not self._approvals.can_ask(message["params"]):
            decision = self._session.withdraw(decision, _NOBODY)
        if decision.action == "ask":
            question = self._approvals.open(decision, message)
            if not question.is_stateless:
                self._in_flight[message["id"]] = ClientRequest(message["method"], held=True)
            self._send.client(encode(question.message()))
        elif decision.proceeds:
            if decision.action == "mutate":
                message, line = message | {"params": message["params"] | {"arguments": decision.arguments}}, None
            self._in_flight[message["id"]] = ClientRequest(message["method"], decision=decision)
            self._send.server(line or encode(message))
        else:
            self._refuse(message, self._noted(decision).refusal)

    def _refuse(self, message: Json, why: str) -> None:
        self._in_flight.pop(message["id"], None)
        self._send.client(encode(response(message["id"], refusal(why))))

    def _noted(self, decision: Decision) -> Decision:
        if decision.failed:
            self._send.warn(decision.refusal)
        return decision
