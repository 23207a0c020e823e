"""One session's course under one set of gates: what each call, approval and result does to its state."""

from dataclasses import replace
from typing import NamedTuple

from gatekeeper._engine.backlog import BacklogStore
from gatekeeper._engine.context import SessionView
from gatekeeper._engine.history_feed import Charged, HistoryFeed, with_backlog
from gatekeeper._engine.judgement import Judgement, judgement_of_hidden_calls
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.open_calls import OpenCall, OpenCalls, pack, unpack
from gatekeeper._engine.pipeline import decide
from gatekeeper._engine.plan import Plans
from gatekeeper._engine.store import Store
from gatekeeper._engine.turns import UNKNOWN_OUTCOME, Turns
from gatekeeper._gate.answer import answer_for
from gatekeeper._gate.context import SharedKey
from gatekeeper._gate.history import Outcome
from gatekeeper._gate.paths import ResultAsCall
from gatekeeper._model.events import (
    NOT_RECORDED,
    Approval,
    Gap,
    Message,
    ToolCall,
    ToolResult,
    enforced_action,
    stops_its_call,
)
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import copy_containers, parse_arguments

# A lost record can only have been the denial of an ask that was still open, and few ever are at once.
_MOST_RECENT_ASKS = 32
_MOST_RECENT_KEYS = 8


class LaterVerdict(NamedTuple):
    """A verdict that came after the call's own: on its result, or on arguments that the approver edited."""

    number: int
    call: ToolCall
    verdict: Judgement


class Ledger:
    """Everything is kept in the store, so the next step may be taken by another process."""

    __slots__ = ("_feed", "_mode", "_open", "_own", "_plans", "_turns", "view")

    def __init__(self, plans: Plans, store: Store, mode: SessionMode, session: str) -> None:
        self._plans = plans
        self._mode = mode
        self.view = SessionView(
            with_backlog(plans, store, session) if mode.defers and plans.defers else store, None, session
        )
        self._own = store.state("engine/ledger")
        self._open = OpenCalls(store.state("engine/open"))
        self._feed = HistoryFeed(plans, self.view)
        self._turns = Turns(self._own, self._open, self._feed)

    @property
    def _enforces_live(self) -> bool:
        return self._mode.live and not self._mode.shadow

    def skip(self, calls: int) -> None:
        """Count calls that were judged without a ledger."""
        self._own["calls"] = self._own.get("calls", 0) + calls

    def reserve(self, call: ToolCall | None) -> None:
        """Before a step in a store that others use: lock the shared keys of a call, or else expect the latest ones."""
        if not self._plans.shares:
            return
        store, recent = self.view.store, [SharedKey(*each) for each in self._own.get("shared", ())]
        if call is None:
            store.reserve(recent)
        elif keys := self._feed.shared_keys(call):
            # The outcomes of the last turn come in first, and may give a charge back.
            store.reserve([*keys, *recent] if "hidden" in self._own else keys)
            store.shared(keys[0])
            latest = list(dict.fromkeys([*keys, *recent]))[:_MOST_RECENT_KEYS]
            self._own["shared"] = [list(key) for key in latest]

    def check(self, call: ToolCall) -> Judgement:
        """Decide and charge."""
        index, verdict = self.begin(call)
        self.conclude(index, call, verdict)
        return verdict

    def begin(self, call: ToolCall) -> tuple[int, Judgement]:
        """Number a call and decide on it. Nothing is charged until `conclude`."""
        index = self._own["calls"] = self._own.get("calls", 0) + 1
        self._turns.arrive(call)
        if call.hides_calls:
            return index, judgement_of_hidden_calls(self._plans, call, self._mode.live)
        return index, decide(self._plans.of(call).calls, call, self.view, self._mode.live)

    def conclude(self, index: int, call: ToolCall, verdict: Judgement) -> None:
        entry = self._pass_over(index, verdict) if call.hides_calls else self._enter(index, call, verdict)
        entry["recorded"] = recorded = enforced_action(call)
        if recorded == "block" or (verdict.action == "block" and self._enforces_live):
            # It never ran, so no result will come.
            self._turns.reveal(entry, UNKNOWN_OUTCOME)
        elif entry["call"] is not None or self._mode.follow_results or self._open.has(call.id):
            self._open.push(call.id, entry)
            if entry["charged"] and recorded is None and not self._mode.live:
                self._turns.expect(index)

    def inherit_backlog(self, other: "Ledger") -> None:
        """For a ledger that starts from a copy of the other's state."""
        ours, theirs = self.view.store, other.view.store
        if isinstance(ours, BacklogStore) and isinstance(theirs, BacklogStore):
            ours.waiting = {owner: news[:] for owner, news in theirs.waiting.items() if owner in self._plans.listeners}

    def answered_by(self, call_id: str | None) -> ToolCall | None:
        entry = self._open.nearest(call_id)
        return None if entry is None or entry["call"] is None else unpack(entry)

    def is_asking(self, call_id: str | None) -> bool:
        return self._open.nearest_ask(call_id) is not None

    def awaits(self, call_id: str | None) -> bool:
        return self._open.has(call_id)

    def approval(self, approval: Approval) -> LaterVerdict | None:
        """Release a denied ask, or judge edited arguments afresh."""
        entry = self._open.nearest_ask(approval.id)
        if entry is None:
            self._approval_of_other_policy(approval)
            return None
        call, edited = unpack(entry), parse_arguments(approval.arguments)
        if approval.approved and (edited is None or same_value(edited, call.arguments)):
            charged = entry["charged"]
            if not self._mode.asks_approved:
                charged, _ = self._feed.charge(entry["index"], call)
            recorded = entry["recorded"] and "allow"
            self._open.update({**entry, "action": "allow", "charged": charged, "recorded": recorded})
            return None
        self._release(entry)
        judged = None
        entry = {**entry, "action": "block", "charged": {}}
        if approval.approved:
            call = replace(call, arguments=edited, masked=approval.masked, verdict=approval.verdict)
            verdict = decide(self._plans.of(call).calls, call, self.view, self._mode.live)
            fresh = self._enter(entry["index"], call, verdict)
            entry = {
                **entry,
                "action": fresh["action"],
                "charged": fresh["charged"],
                "call": pack(call, verdict.arguments),
                "recorded": entry["recorded"] and (approval.verdict or {}).get("action", "allow"),
            }
            judged = LaterVerdict(entry["index"], call, verdict)
        self._open.update(entry)
        if entry["action"] == "block" and (self._enforces_live or (entry["recorded"] and stops_its_call(approval))):
            self._open.remove(approval.id, entry)
        return judged

    def result(self, result: ToolResult) -> LaterVerdict | None:
        """Run the result gates, and pass on what the model would have seen."""
        entry = self._open.pop(result.id)
        if entry is None or entry["call"] is None or entry["action"] == "block":
            return None
        if entry["action"] == "ask" and not self._mode.asks_approved:
            return None
        if result.status == "denied":
            # A host's own refusal would have come under any policy. An earlier policy's might not have.
            if self._mode.live or entry["recorded"] in ("allow", "mutate", entry["action"]):
                self._release(entry)
            else:
                self._turns.reveal(entry, UNKNOWN_OUTCOME)
            return None
        call = unpack(entry)
        verdict = self.judge_result(call, result)
        status = result.status or "executed"
        if verdict.action == "block":
            self._turns.reveal(entry, Outcome(status, None, withheld=True))
        else:
            seen = NOT_RECORDED if verdict.action == "unknown" or result.result is NOT_RECORDED else verdict.result
            self._turns.reveal(entry, Outcome(status, seen, result.masked))
        return LaterVerdict(entry["index"], call, verdict)

    def judge_result(self, call: ToolCall, result: ToolResult) -> Judgement:
        """This changes no state."""
        arguments = None if result.result is NOT_RECORDED else {"result": result.result}
        pipeline = self._plans.of(call).results
        if not pipeline.gates:
            verdict = Judgement(pipeline, arguments, ())
            verdict.stage = "result"
            return verdict
        wrapped = ResultAsCall(**pack(call, arguments))
        wrapped.masked = ("result",) if result.masked else ()
        verdict = decide(
            pipeline,
            wrapped,
            SessionView(self.view.store, call, self.view.session),
            self._mode.live,
        )
        verdict.stage = "result"
        return verdict

    def number_of(self, call_id: str | None) -> int | None:
        """The place in the session of an open call."""
        entry = self._open.nearest(call_id)
        return None if entry is None else entry["index"]

    def charge_as_run(self, call: ToolCall, number: int | None) -> None:
        """Charge a call that has run, in place of what its verdict left. Without a `number`, it is the latest."""
        if (entry := self._open.pop(call.id)) is not None:
            self._release(entry)
        index, packed = number or self._own["calls"], pack(call, call.arguments)
        charged, _ = self._feed.charge(index, call)
        entry = OpenCall(index=index, call=packed, action="allow", recorded=None, charged=charged, below=None)
        self._open.push(call.id, entry)

    def message(self, message: Message) -> None:
        self._feed.tell_message(message)

    def gap(self, gap: Gap) -> None:
        for entry in filter(None, map(self._open.get, self._own.pop("asks", ()))):
            if entry["action"] == "ask":
                self._release(entry)
                charged = self._feed.charge(entry["index"], unpack(entry), certain=False)[0]
                self._open.update({**entry, "charged": charged})
        self._feed.tell_gap(gap)

    def _enter(self, index: int, call: ToolCall, verdict: Judgement) -> OpenCall:
        charged: Charged = {}
        if self._plans.of(call).listeners:
            final = replace(call, arguments=verdict.arguments) if verdict.changed else call
            action = "block" if verdict.action == "unknown" and _was_unknown_live(call, verdict) else verdict.action
            if action != "block" and (action != "ask" or self._mode.asks_approved):
                charged = self._charge_or_block(index, final, verdict)
            if action in ("block", "unknown") or verdict.action == "block":
                self._feed.tell_block(index, call, certain="block" in (action, verdict.action))
        if verdict.action == "ask" and charged:
            self._own["asks"] = [*self._own.get("asks", ()), index][-_MOST_RECENT_ASKS:]
        packed = None
        if self._must_remember(call, verdict, charged):
            # Live, the tool is about to be handed these same objects.
            packed = pack(call, copy_containers(verdict.arguments) if self._mode.live else verdict.arguments)
            if call.caller and self._mode.live:
                packed["caller"] = copy_containers(call.caller)
        return {
            "index": index,
            "call": packed,
            "action": verdict.action,
            "recorded": None,
            "charged": charged,
            "below": None,
        }

    def _pass_over(self, index: int, verdict: Judgement) -> OpenCall:
        """Live, gates see the calls inside a wrapper and never the wrapper, so here they have nothing to go on."""
        self._feed.tell_gap(Gap())
        return OpenCall(index=index, call=None, action=verdict.action, recorded=None, charged={}, below=None)

    def _must_remember(self, call: ToolCall, verdict: Judgement, charged: Charged) -> bool:
        """Whether an approval or a result could have any effect."""
        if verdict.action == "block":
            return False
        if verdict.action == "ask" or self._plans.has_result_gates or self._mode.follow_results:
            return True
        may_be_released = self._mode.live or call.verdict is not None
        return bool(charged) and (may_be_released or self._feed.awaits_result(charged))

    def _charge_or_block(self, index: int, call: ToolCall, verdict: Judgement) -> Charged:
        charged, failures = self._feed.charge(index, call, certain=verdict.action != "unknown")
        for gate in self._plans.gates if failures else ():
            if gate.owner in failures:
                self._feed.release(index, call, charged)
                verdict.overrule((gate, answer_for(failures[gate.owner])))
                return {}
        return charged

    def _release(self, entry: OpenCall) -> None:
        self._feed.release(entry["index"], unpack(entry), entry["charged"])

    def _approval_of_other_policy(self, approval: Approval) -> None:
        """The capture's own policy asked, and this one did not. If the answer was no, the call never ran."""
        entry = self._open.nearest(
            approval.id, lambda each: each["recorded"] in ("ask", None) and "answered" not in each
        )
        if entry is None or (approval.approved and enforced_action(approval) == "ask"):
            return
        if not stops_its_call(approval):
            self._open.update({**entry, "answered": True})
            return
        self._turns.reveal(entry, UNKNOWN_OUTCOME)
        if entry["recorded"]:
            self._open.remove(approval.id, entry)
        else:
            # Its result will only tell of the denial.
            self._open.update({**entry, "answered": True, "call": None, "charged": {}})


def _was_unknown_live(call: ToolCall, verdict: Judgement) -> bool:
    """A recording shows that this gate lacked the same evidence live, where that is a block and charges nothing."""
    recorded = call.verdict or {}
    chain = recorded.get("provenance")
    lacked = chain.get("reason") if isinstance(chain, dict) and chain.get("outcome") == "unknown" else None
    return lacked is not None and (recorded.get("gate"), lacked) == (verdict.gate, verdict.provenance.reason)
