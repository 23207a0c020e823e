"""The steps that every live path shares: the guard, the hook, the proxy and the framework adapters."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from time import time
from typing import TYPE_CHECKING, Any

from gatekeeper._conditions.talk import AssistantMessages
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._engine.session import EnforcedSession, with_live_detail
from gatekeeper._engine.store import MemoryStore, Store
from gatekeeper._live.asks import DENIED, Asks, Taken
from gatekeeper._live.decision import Decision, failure_verdict, stopped
from gatekeeper._live.journal import Journal
from gatekeeper._live.plain import NOT_JSON, carried_back, plain_arguments, plain_result, why_unreadable
from gatekeeper._live.recorder import Recorder, RecordingError
from gatekeeper._model.caller import Caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import (
    NOT_RECORDED,
    Approval,
    Gap,
    Message,
    SessionEnd,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    copy_of,
)
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import parse_arguments
from gatekeeper._model.verdict import Provenance, Verdict

if TYPE_CHECKING:
    from gatekeeper._live.observers import Observers


class LiveSession:
    """One agent run, enforced and recorded. Safe under threads. Any failure is a decision to block.

    `check` a call; `answer` it while it is an ask; if it proceeds, run it and `finish` it, or else `withdraw` it.
    """

    is_stored = False
    """Whether other processes may carry it on."""
    observers: "Observers | None" = None

    def __init__(
        self,
        policy: Policy,
        id: str,
        *,
        store: Store | None = None,
        shadow: Policy | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        self.id = id
        self.caller: Caller | None = None
        """For the calls that bring none of their own."""
        self.users = 0
        """Those that keep it from ending, as counted under the enforcer's lock."""
        self.notes: dict[str, Any] = {}
        """What a live path keeps in memory for as long as the session lasts."""
        self._policy = compiled_of(policy)
        self.store = store = store or MemoryStore()
        self._session = EnforcedSession(self._policy, id, SessionMode(), store)
        self._journal = None if recorder is None else Journal(id, store, policy, shadow, recorder)
        self._uses = store.state("live/ids")
        self.asks = Asks()
        self._ran_blocked: set[str | None] = set()
        """A recording holds these as never run, so their results would answer no call. A gap stands for them."""

    @property
    def hears_assistant(self) -> bool:
        """Its words are long and seldom needed, so they are passed on only for a policy that reads them."""
        return AssistantMessages.owner in self._policy.every_gate.listeners

    def set_caller(self, caller: Caller | None) -> None:
        """As an application enters the session. Without a caller, the last one stands."""
        self.caller = self.caller if caller is None else caller

    def transaction(self) -> AbstractContextManager[Any]:
        """Whatever is done inside it is one step. Raises `StoreError`."""
        return self.store.atomic()

    def now_or_later(self, step: Callable[[], None]) -> None:
        """Take a step. If the store is down, it is taken before this process's next one."""
        with self.holding_verdicts(), self.transaction():
            step()

    def check_alone(self, call: ToolCall) -> Decision | None:
        """For a session in a store: the decision, if it can be made without the store."""
        return None

    def check(self, call: ToolCall, *, approved: bool = False) -> Decision:
        """Judge, charge and record a call. Its arguments may be any Python values.

        A call that is presented again under its id while it waits for approval gets the same ask, and no new charge.
        With `approved`, a person has said yes to the call as it now stands, which may be an edit of the one that waits.
        """

        def step() -> Decision:
            asked = None if call.id is None else self.asks.latest(call.id)
            if asked is not None and approved:
                return self.answer(asked, True, arguments=call.arguments, tool=call.tool)
            if asked is not None and _is_same(asked, call.tool, plain_arguments(call.arguments)):
                return asked
            decision = self._check(call)
            return self.answer(decision, True) if approved and decision.action == "ask" else decision

        return self.safely(step, call)

    def was_answered(self, call: ToolCall) -> bool:
        with self.transaction():
            return self.asks.was_answered(call)

    def answer(
        self, asked: Decision, approved: bool, *, arguments: Any = None, tool: str | None = None, why: str = DENIED
    ) -> Decision:
        """Settle an ask, once. An edit of `arguments` or `tool` is judged again, and may be another ask.

        A denial releases the charge, and its refusal says `why`.
        """

        def step() -> Decision:
            ask = self.asks.take(asked)
            if ask is None:
                return Decision(asked.call, stopped(asked.verdict, "approval.stale", "it was answered already"))
            if ask.approved is False or approved is not True:
                self._refuse(asked.call, ask)
                reason = ask.why if ask.approved is False else why
                return Decision(asked.call, stopped(asked.verdict, "approval.denied", reason))
            name = tool or asked.call.tool
            unedited = arguments is None or _is_same(asked, name, plain_arguments(arguments))
            final = asked.arguments if unedited else arguments
            # Compared afresh, since whoever held the ask could have changed its values in place.
            if name == asked.call.tool and same_value(plain_arguments(final), asked.verdict.arguments):
                return self._approve(asked, ask.by)
            return self._edit(ask.host_id, asked.call, name, final, ask.by)

        return self.safely(step, asked.call)

    def withdraw(self, decision: Decision, why: str) -> Decision:
        """Block a call after all, because it will not run as decided, and release its charge."""
        if decision.action == "ask":
            return self.answer(decision, False, why=why)

        def step() -> Decision:
            self._release(decision.call)
            return Decision(decision.call, stopped(decision.verdict, "withdrawn", why))

        return self.safely(step, decision.call) if decision.proceeds else decision

    def turned_down(self, call_id: str | None) -> None:
        """Release an ask that an earlier process left to the host, which got a no. Raises `RecordingError`."""
        with self.transaction():
            self._settle(Approval(False, id=call_id))

    def finish(self, call: ToolCall, result: Any, *, error: bool = False, approved: bool = False) -> Decision:
        """Run the result gates on what came of a decision's `call`. If its outcome is not known, leave it unfinished.

        `approved` is for a host that asks by itself, so that only the result shows the answer to have been yes.
        """

        def step() -> Decision:
            if approved and (ask := self.asks.drop(call.id)) and ask.is_settled:
                # Its charge was given back, and it has run all the same.
                self._session.charge_as_run(call, None)
                self._ran_blocked.add(call.id)
                self._record(Gap(calls=1))
            elif approved:
                # A broken recording must not keep the result from the gates.
                with suppress(RecordingError):
                    self._settle(Approval(True, id=call.id))
            event = ToolResult(plain_result(result), id=call.id, error=error)
            verdict = self._session.record_result(event)
            if call.id in self._ran_blocked:
                self._ran_blocked.remove(call.id)
            else:
                self._record(event, verdict)
            return _shown(call, result, event, verdict)

        return self.safely(step, call, "result")

    def was_judged_without_result_gates(self, call: ToolCall) -> bool:
        """Under an earlier policy, which kept nothing of the call for the ones that this policy has."""
        with self.transaction():
            return self._policy.enforced.has_result_gates and self._session.number_of(call.id) is None

    def finish_unheard(self, call: ToolCall, result: Any) -> Decision:
        """`finish` for a call of which this session has no record. Nothing is charged or recorded."""

        def step() -> Decision:
            event = ToolResult(plain_result(result))
            return _shown(call, result, event, self._session.preview_result(call, event.result))

        return self.safely(step, call, "result")

    def ran_instead(self, ran: ToolCall, *, asked: bool) -> tuple[Decision, str | None]:
        """The call with this id ran with other arguments than were judged: judge, record and charge those.

        `finish` the decision's call, unless it `failed`. The text tells the user if the policy would have objected.
        """
        warning = None

        def step() -> Decision:
            nonlocal warning
            number = self._session.number_of(ran.id)
            if asked:
                self.asks.drop(ran.id)
                decision = self._edit(ran.id, self._detailed(ran), ran.tool, ran.arguments)
            else:
                self._release(ran)
                decision = self._check(ran)
            call, verdict = decision.call, decision.verdict
            if verdict.action == "block" or verdict.changed or (verdict.action == "ask" and not asked):
                would = "The policy would have rewritten it." if verdict.action == "mutate" else decision.refusal
                warning = f"a call ran with other arguments than were checked. The verdict on what ran: {would}"
            if verdict.action == "ask":
                self.answer(decision, True)
            if verdict.action == "block" or verdict.changed:
                self._session.charge_as_run(call, number if call.id == ran.id else None)
                # A replay charges what the verdict allows, so it cannot know the state from here on.
                self._record(Gap(calls=1))
            if verdict.action == "block":
                self._ran_blocked.add(call.id)
            return decision

        return self.safely(step, ran, "result"), warning

    def objects_to(self, call: ToolCall, word: str) -> bool:
        """Whether the result gates stop this word of a result for what it says. Nothing is charged or recorded."""
        with self.transaction():
            said, blank = (self._session.preview_result(call, text).action for text in (word, "-" * len(word)))
        return said != "allow" and blank == "allow"

    def preview_result(self, call: ToolCall, result: Any) -> Decision:
        """The result gates' verdict on output that comes apart from its call. Nothing is charged or recorded."""

        def step() -> Decision:
            judged = self._detailed(call)
            return Decision(call, self._session.preview_result(judged, plain_result(result)))

        return self.safely(step, call, "result")

    def message(self, message: Message) -> None:
        """Tell the gates what the user, the system or the assistant said. Raises `RecordingError`."""
        with self.transaction():
            message = replace(message, timestamp=self._now()) if message.timestamp is None else message
            self._session.record_message(message)
            self._record(message)

    def note(self, event: SessionInfo | Turn) -> None:
        """Record what concerns no gate. Raises `RecordingError`."""
        with self.transaction():
            self._record(event)

    def end(self) -> None:
        """Deny the asks that still wait, and record that the session is over. Raises `RecordingError`."""
        with self.transaction():
            self.deny_asks()
            self._record(SessionEnd())

    def settle_due(self) -> None:
        """Give back the charges of asks that were refused elsewhere, or have expired."""
        with self.transaction():
            for denial in self.asks.to_settle():
                self._settle(denial)

    def deny_asks(self) -> None:
        with self.holding_verdicts(), self.transaction():
            for asked in self.asks.all():
                self.answer(asked, False)

    def _now(self) -> float:
        return time()

    def _caller_of(self, call: ToolCall) -> Caller | None:
        return self.caller if call.caller is None else call.caller

    def _timed(self, call: ToolCall) -> ToolCall:
        if call.timestamp is None:
            call = copy_of(call)
            call.timestamp = self._now()
        return call

    def _detailed(self, call: ToolCall) -> ToolCall:
        if (caller := self._caller_of(call)) is not call.caller:
            call = copy_of(call)
            call.caller = caller
        return with_live_detail(self._policy, self._timed(call))

    def _check(self, sent: ToolCall) -> Decision:
        if not (isinstance(sent.tool, str) and sent.tool):
            raise GatekeeperError("the call names no tool")
        call = copy_of(sent)
        call.arguments, call.id, call.session = plain_arguments(sent.arguments), self._unique(sent.id), self.id
        call.masked, call.resolved, call.verdict = (), None, None
        if call.trace_id is None and self._journal is not None and self.observers is not None:
            call.trace_id = self.observers.trace_id()
        call = self._detailed(call)
        verdict = self._session.check(call)
        return self._publish(call, verdict, call, sent.arguments, sent.id)

    def _refuse(self, call: ToolCall, ask: Taken) -> None:
        if ask.approved:
            # Someone approved it in the store, and the host will not run it.
            self._settle(Approval(True, id=call.id, by=ask.by))
            self._release(call)
        elif not ask.is_settled:
            self._settle(Approval(False, id=call.id, by=ask.by))

    def _approve(self, asked: Decision, by: str | None) -> Decision:
        was, approval = asked.verdict, Approval(True, id=asked.call.id, by=by)
        self._session.record_approval(approval)
        self._record_or_release(approval, None, asked.call)
        chain = Provenance("approval.granted", contributing=(was.provenance,))
        kept = {"gate": was.gate, "arguments": was.arguments, "changed": was.changed}
        verdict = Verdict("mutate" if was.changed else "allow", chain, reason="approved", **kept)
        return Decision(asked.call, verdict, asked.arguments)

    def _edit(self, host_id: str | None, call: ToolCall, tool: str, arguments: Any, by: str | None = None) -> Decision:
        # An approval record has no place for another tool, or for where the new paths lead: that takes a new call.
        if tool != call.tool or any(tool in gate.tools for gate in self._policy.annotators):
            self._settle(Approval(False, id=call.id, by=by))
            return self._check(replace(call, tool=tool, arguments=arguments, id=host_id, timestamp=None))
        approval = Approval(True, id=call.id, arguments=plain_arguments(arguments), by=by)
        verdict = self._session.record_approval(approval)
        if verdict is None:
            raise GatekeeperError("the edited arguments cannot be read")
        return self._publish(approval, verdict, replace(call, arguments=approval.arguments), arguments, host_id)

    def _publish(self, event: Any, verdict: Verdict, call: ToolCall, own: Any, host_id: str | None) -> Decision:
        self._record_or_release(event, verdict, call)
        if verdict.action == "block":
            return Decision(call, verdict)
        # A copy, so that a tool cannot change a value that belongs to the policy.
        final = plain_arguments(verdict.arguments) if verdict.changed else verdict.arguments
        decision = Decision(call, verdict, carried_back(parse_arguments(own), call.arguments, final))
        if verdict.action == "ask":
            self.asks.open(host_id, decision)
        return decision

    def _unique(self, host_id: str | None) -> str:
        if host_id is None:
            return f"call-{os.urandom(8).hex()}"
        uses = self._uses[str(host_id)] = self._uses.get(str(host_id), 0) + 1
        return str(host_id) if uses == 1 else self._unique(f"{host_id}~{uses}")

    def _settle(self, approval: Approval) -> None:
        self._session.record_approval(approval)
        self._record(approval)

    def _release(self, call: ToolCall) -> None:
        never_ran = ToolResult(id=call.id, status="denied")
        self._session.record_result(never_ran)
        self._record(never_ran)

    def _record(self, event: Any, verdict: Verdict | None = None) -> None:
        if self._journal is not None:
            self._journal.add(event, verdict)

    def _record_or_release(self, event: Any, verdict: Verdict | None, call: ToolCall) -> None:
        try:
            self._record(event, verdict)
        except RecordingError:
            if verdict is None or verdict.action != "block":
                with suppress(RecordingError):
                    self._release(call)
            raise

    def safely(self, step: Callable[[], Decision], call: ToolCall, stage: str = "call") -> Decision:
        """Take a step, of which any failure is a decision to block."""
        try:
            with self.holding_verdicts(), self.transaction():
                return self.told(step())
        except RecordingError as failure:
            problem = f"cannot record to {failure.file}: {failure.problem}"
        except GatekeeperError as failure:
            problem = failure.problem
        except Exception as failure:
            problem = f"the check raised {type(failure).__name__}"
        return self.told(Decision(call, failure_verdict(problem, stage)))

    def told(self, decision: Decision) -> Decision:
        """For a decision that was not made by `safely`."""
        if self.observers is not None:
            self.observers.tell(decision, self.id)
        return decision

    def holding_verdicts(self) -> AbstractContextManager[Any]:
        """Around a transaction in which decisions are made."""
        return nullcontext() if self.observers is None else self.observers.holding()


def _shown(call: ToolCall, result: Any, event: ToolResult, verdict: Verdict) -> Decision:
    if verdict.action == "mutate":
        return Decision(call, verdict, result=carried_back(result, event.result, verdict.result))
    lacks_result = event.result is NOT_RECORDED and verdict.provenance.outcome == "unknown"
    if lacks_result and (why := why_unreadable(result)):
        verdict = Verdict("block", verdict.provenance, gate=verdict.gate, reason=why, stage="result")
    return Decision(call, verdict, result=result if verdict.action == "allow" else None)


def _is_same(asked: Decision, tool: str, arguments: Any) -> bool:
    """Whether this is the call that waits, before or after its rewrite."""
    known = (asked.call.arguments, asked.verdict.arguments)
    return tool == asked.call.tool and arguments != NOT_JSON and any(same_value(arguments, each) for each in known)
