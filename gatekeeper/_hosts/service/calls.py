"""The calls of one session as the service keeps them, so that any request can be sent again."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NotRequired, TypedDict

from gatekeeper._hosts.service.wire import ACCEPTED, GivenAnswer, Rejected, digest, encode
from gatekeeper._live.decision import Decision, failure_verdict
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.stored_asks import StoredAsks
from gatekeeper._model.caller import Caller, merged_caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import NOT_RECORDED, ToolCall, ToolResult
from gatekeeper._model.sameness import same_value
from gatekeeper._model.verdict import Provenance, Verdict
from gatekeeper._replay.recorded_verdicts import RecordedVerdict

_NEVER_RAN = "the agent did not run it"
_UNMATCHED = "the result answers no call that this session let through"


class _Kept(TypedDict):
    """What is known under the agent's id for a call."""

    sent: str
    """A digest of the call."""
    tool: str
    id: str | None
    """The session's own id for it."""
    action: str
    reply: str
    """Its present verdict as JSON, without the arguments unless they are other than those sent."""
    is_changed: bool
    approval: str | None
    result: NotRequired[list[Any]]
    """A digest of its result, the verdict on that as JSON, and whether the result is shown as it was sent."""
    has_failed: NotRequired[bool]
    """Its charge may have been given back, so its verdict is no leave to run it again."""


class _Failed(Exception):
    """Gatekeeper could not do its work. Nothing is kept, so that the request can be tried again."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision


class ServedCalls:
    """Each method gives a verdict as JSON, or raises `Rejected`."""

    __slots__ = ("_asks", "_fingerprint", "_kept", "_own", "_session")

    def __init__(self, session: LiveSession, fingerprint: str) -> None:
        assert isinstance(session.asks, StoredAsks)
        self._session, self._asks, self._fingerprint = session, session.asks, fingerprint
        self._kept, self._own = session.store.state("service/calls"), session.store.state("service/session")

    def call(self, call: ToolCall) -> str:
        return self._step(partial(self._call, call), call, "call")

    def result(self, result: ToolResult) -> str:
        return self._step(partial(self._result, result), ToolCall("", id=result.id), "result")

    def answer(self, approval: str, given: GivenAnswer) -> str:
        """Raises `GatekeeperError` too, and then the ask still waits."""
        try:
            with self._session.holding_verdicts(), self._session.transaction():
                return self._answer(approval, given)
        except _Failed as failed:
            raise GatekeeperError(failed.decision.verdict.reason) from None

    def set_caller(self, changes: Caller) -> None:
        with self._session.transaction():
            self._own["caller"] = merged_caller(self._own.get("caller"), changes)

    def _step(self, step: Callable[[], str], call: ToolCall, stage: str) -> str:
        try:
            with self._session.holding_verdicts(), self._session.transaction():
                return step()
        except _Failed as failed:
            decision = failed.decision
        except GatekeeperError as failure:
            decision = Decision(call, failure_verdict(failure.problem, stage))
        return encode(self._fields(self._session.told(decision)))

    def _call(self, call: ToolCall) -> str:
        id = str(call.id)
        sent = digest(call.tool, call.arguments, call.cwd, call.agent, call.caller or None)
        kept: _Kept | None = self._kept.get(id)
        if kept is None:
            known = self._own.get("caller", {})
            call.caller = merged_caller(known, call.caller) if call.caller else known
            kept = self._keep(id, sent, self._session.check(call), is_edited=False)
        elif kept["sent"] != sent:
            raise Rejected(409, "this session has had another call under this id")
        elif kept.get("has_failed"):
            raise Rejected(409, "the call with this id has run and failed: send another try under a new id")
        elif kept["approval"] is not None:
            kept = self._with_any_answer(id, kept)
        has_all = kept["is_changed"] or kept["action"] == "block"
        return kept["reply"] if has_all else _with(kept["reply"], "arguments", call.arguments)

    def _with_any_answer(self, id: str, kept: _Kept) -> _Kept:
        """An ask may have expired, or been answered straight in the store."""
        found = self._asks.find(str(kept["approval"]))
        if found is None or found[1].approved is None:
            return kept
        return self._settled(id, kept, found[0], self._session.answer(found[0], True))

    def _answer(self, approval: str, given: GivenAnswer) -> str:
        if (problem := self._asks.give_answer(approval, given.approved, given.by)) is not None:
            raise Rejected(409, f"the ask cannot be answered: {problem}")
        asked, standing = self._asks.find(approval) or (None, None)
        assert asked is not None and standing is not None
        kept: _Kept | None = self._kept.get(id := standing.host_id or "")
        if kept is None or kept["approval"] != approval:
            # A guard on the same store asked, and it takes the answer up by itself.
            if given.arguments is not None:
                raise Rejected(409, "the ask was not made through the service, so its arguments cannot be edited")
            return ACCEPTED
        decision = self._session.answer(asked, given.approved, arguments=given.arguments)
        kept = self._settled(id, kept, asked, decision)
        has_all = kept["is_changed"] or kept["action"] == "block"
        return kept["reply"] if has_all else _with(kept["reply"], "arguments", decision.arguments)

    def _settled(self, id: str, kept: _Kept, asked: Decision, decision: Decision) -> _Kept:
        self._asks.note_answered(str(asked.ask_id))
        is_same = same_value(asked.call.arguments, decision.call.arguments)
        # Only an edit is judged again, so otherwise the verdict is that of the policy that asked.
        policy = json.loads(kept["reply"])["policy"] if is_same else None
        return self._keep(id, kept["sent"], decision, is_edited=kept["is_changed"] or not is_same, policy=policy)

    def _keep(self, id: str, sent: str, decision: Decision, *, is_edited: bool, policy: str | None = None) -> _Kept:
        fields, is_changed = self._fields(_unless_failed(decision), policy), is_edited or bool(decision.verdict.changed)
        if is_changed and decision.action != "block":
            # A client that reads the arguments only for `mutate` must not run the ones that it sent.
            fields |= {"action": "ask" if decision.action == "ask" else "mutate", "arguments": decision.arguments}
        call = decision.call
        kept = self._kept[id] = _Kept(
            sent=sent,
            tool=call.tool,
            id=call.id,
            action=fields["action"],
            reply=encode(fields),
            is_changed=is_changed,
            approval=decision.ask_id,
        )
        return kept

    def _result(self, result: ToolResult) -> str:
        id, value = str(result.id), None if result.result is NOT_RECORDED else result.result
        kept: _Kept | None = self._kept.get(id)
        sent = digest(result.status, result.result is NOT_RECORDED, value)
        if kept is not None and "result" in kept:
            earlier, reply, is_shown = kept["result"]
            if earlier != sent:
                raise Rejected(409, "the call with this id has had another result")
        else:
            decision = _unless_failed(self._finish(id, kept, result))
            fields, is_shown = self._fields(decision), decision.action == "allow" and result.status != "denied"
            reply = encode(fields | {"result": decision.result} if decision.action == "mutate" else fields)
            if kept is not None and (kept["action"] in ("allow", "mutate") or result.status == "denied"):
                self._kept[id] = self._kept[id] | {
                    "result": [sent, reply, is_shown],
                    "has_failed": result.status == "failed",
                }
        return _with(reply, "result", value) if is_shown else str(reply)

    def _finish(self, id: str, kept: _Kept | None, result: ToolResult) -> Decision:
        call = ToolCall("", id=id) if kept is None else ToolCall(kept["tool"], id=kept["id"])
        if kept is not None and result.status == "denied":
            self._withdraw(id, kept, call)
            return Decision(call, Verdict("allow", Provenance("no_objection"), stage="result"))
        if kept is None or kept["action"] not in ("allow", "mutate"):
            unmatched = Verdict("block", Provenance("unmatched_result"), reason=_UNMATCHED, stage="result")
            return self._session.told(Decision(call, unmatched))
        if self._session.was_judged_without_result_gates(call):
            return self._session.finish_unheard(call, result.result)
        return self._session.finish(call, result.result, error=result.status == "failed")

    def _withdraw(self, id: str, kept: _Kept, call: ToolCall) -> None:
        """Its charge is released, so from here on the call is blocked."""
        if found := self._asks.find(kept["approval"] or ""):
            self._settled(id, kept, found[0], self._session.withdraw(found[0], _NEVER_RAN))
        elif kept["action"] != "block":
            decided = Decision(call, RecordedVerdict(json.loads(kept["reply"]), None))
            self._keep(id, kept["sent"], self._session.withdraw(decided, _NEVER_RAN), is_edited=False)

    def _fields(self, decision: Decision, policy: str | None = None) -> dict[str, Any]:
        fields = decision.verdict.to_dict()
        fields["policy"] = policy or self._fingerprint
        if decision.action in ("block", "ask"):
            fields["refusal"] = decision.refusal
        if decision.ask_id is not None:
            fields["approval"] = decision.ask_id
        return fields


def _unless_failed(decision: Decision) -> Decision:
    if decision.failed:
        raise _Failed(decision)
    return decision


def _with(reply: str, name: str, value: Any) -> str:
    """Values that the agent sends again with each request are not kept."""
    return f'{reply[:-1]},"{name}":{encode(value)}}}'
