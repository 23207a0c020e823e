"""One session's course under one set of gates: what is charged, what is released, and who sees which result when."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from gatekeeper._model.events import NOT_RECORDED, Approval, Gap, Message, ToolCall, ToolResult
from gatekeeper._model.values import parse_arguments, same_value
from gatekeeper._policy.answer import answer_for
from gatekeeper._policy.context import SessionView
from gatekeeper._policy.history import Outcome, PastCall
from gatekeeper._policy.judgement import Judgement
from gatekeeper._policy.listening import tell, tell_of_gap
from gatekeeper._policy.open_calls import OpenCall, OpenCalls, pack, unpack
from gatekeeper._policy.pipeline import decide
from gatekeeper._policy.plan import Listener, Plans
from gatekeeper._policy.store import Store

_UNKNOWN = Outcome("unknown")
# A lost record can only have been the denial of an ask that was still open, and few ever are at once.
_MOST_RECENT_ASKS = 32


class Conduct(NamedTuple):
    """How a session is run."""

    live: bool = True
    """Live, `unknown` is a block, and a result that has not come is still on its way."""
    asks_approved: bool = True
    """Whether an ask is charged before any approval comes."""
    follow_results: bool = False
    """Whether to pair every result with its call, even where no gate needs that."""
    shadow: bool = False
    """Its verdicts are not enforced, so a call that it blocks still gets a result."""


class Judged(NamedTuple):
    """A verdict that came after the call's own: on its result, or on arguments that the approver edited."""

    number: int
    call: ToolCall
    verdict: Judgement


class Ledger:
    """Everything is kept in the store, so the next step may be taken by another process."""

    __slots__ = ("_conduct", "_open", "_own", "_plans", "_store", "_view")

    def __init__(self, plans: Plans, store: Store, conduct: Conduct) -> None:
        self._plans = plans
        self._store = store
        self._conduct = conduct
        self._view = SessionView(store)
        self._own = store.state("engine/ledger")
        self._open = OpenCalls(store.state("engine/open"))

    @property
    def _enforces_live(self) -> bool:
        return self._conduct.live and not self._conduct.shadow

    def skip(self, calls: int) -> None:
        """Count calls that were judged without a ledger."""
        self._own["calls"] = self._own.get("calls", 0) + calls

    def check(self, call: ToolCall) -> Judgement:
        """Decide and charge."""
        index = self._own["calls"] = self._own.get("calls", 0) + 1
        self._start_turn(call)
        verdict, entry = self._judge(index, call)
        entry["recorded"] = recorded = None if call.verdict is None else str(call.verdict.get("action"))
        if recorded == "block" or (verdict.action == "block" and self._enforces_live):
            # It never ran, so no result will come.
            self._reveal(entry, _UNKNOWN)
        elif entry["call"] is not None or self._open.has(call.id):
            self._open.push(call.id, entry)
            if entry["charged"] and recorded is None and not self._conduct.live:
                self._own["unanswered"] = [*self._own.get("unanswered", ()), index]
        return verdict

    def is_asking(self, call_id: str | None) -> bool:
        return self._open.nearest_ask(call_id) is not None

    def approval(self, approval: Approval) -> Judged | None:
        """Release a denied ask, or judge edited arguments afresh."""
        entry = self._open.nearest_ask(approval.id)
        if entry is None:
            self._approval_of_other_policy(approval)
            return None
        call, edited = unpack(entry), parse_arguments(approval.arguments)
        if approval.approved and (edited is None or same_value(edited, call.arguments)):
            charged = entry["charged"] if self._conduct.asks_approved else self._charge(entry["index"], call)[0]
            recorded = entry["recorded"] and "allow"
            self._open.update({**entry, "action": "allow", "charged": charged, "recorded": recorded})
            return None
        self._release(entry)
        judged = None
        entry = {**entry, "action": "block", "charged": {}}
        if approval.approved:
            call = replace(call, arguments=edited, masked=approval.masked, verdict=approval.verdict)
            verdict, fresh = self._judge(entry["index"], call)
            entry = {
                **entry,
                "action": fresh["action"],
                "charged": fresh["charged"],
                "call": pack(call, verdict.arguments),
                "recorded": entry["recorded"] and (approval.verdict or {}).get("action", "allow"),
            }
            judged = Judged(entry["index"], call, verdict)
        self._open.update(entry)
        if entry["action"] == "block" and (self._enforces_live or (entry["recorded"] and _stops(approval))):
            self._open.remove(approval.id, entry)
        return judged

    def result(self, result: ToolResult) -> Judged | None:
        """Run the result gates, and pass on what the model would have seen."""
        entry = self._open.pop(result.id)
        if entry is None or entry["call"] is None or entry["action"] == "block":
            return None
        if entry["action"] == "ask" and not self._conduct.asks_approved:
            return None
        if result.status == "denied":
            # A host's own refusal would have come under any policy. An earlier policy's might not have.
            if self._conduct.live or entry["recorded"] in ("allow", "mutate", entry["action"]):
                self._release(entry)
            else:
                self._reveal(entry, _UNKNOWN)
            return None
        call = unpack(entry)
        verdict = self.judge_result(call, result)
        status = result.status or "executed"
        if verdict.action == "block":
            self._reveal(entry, Outcome(status, None, withheld=True))
        else:
            seen = NOT_RECORDED if verdict.action == "unknown" or result.result is NOT_RECORDED else verdict.result
            self._reveal(entry, Outcome(status, seen, result.masked))
        return Judged(entry["index"], call, verdict)

    def judge_result(self, call: ToolCall, result: ToolResult) -> Judgement:
        arguments = None if result.result is NOT_RECORDED else {"result": result.result}
        wrapped = replace(call, arguments=arguments, masked=("result",) if result.masked else ())
        verdict = decide(self._plans[call.tool].results, wrapped, SessionView(self._store, call), self._conduct.live)
        verdict.stage = "result"
        return verdict

    def message(self, message: Message) -> None:
        for listener in self._plans.listeners.values():
            if "messages" in listener.history:
                tell(self._store, listener, "on_message", message)

    def gap(self, gap: Gap) -> None:
        for entry in filter(None, map(self._open.get, self._own.pop("asks", ()))):
            if entry["action"] == "ask":
                self._release(entry)
                charged = self._charge(entry["index"], unpack(entry), certain=False)[0]
                self._open.update({**entry, "charged": charged})
        tell_of_gap(self._store, self._plans.listeners.values(), gap)

    def _judge(self, index: int, call: ToolCall) -> tuple[Judgement, OpenCall]:
        plan = self._plans[call.tool]
        verdict = decide(plan.calls, call, self._view, self._conduct.live)
        charged: dict[str, bool] = {}
        if plan.listeners:
            final = replace(call, arguments=verdict.arguments) if verdict.changed else call
            if verdict.action != "block" and (verdict.action != "ask" or self._conduct.asks_approved):
                charged = self._charge_or_block(index, final, verdict)
            if verdict.action in ("block", "unknown"):
                for listener, sure in self._audience(call, "blocks"):
                    tell(self._store, listener, "on_block", PastCall(index, call, sure and verdict.action == "block"))
        if verdict.action == "ask" and charged:
            self._own["asks"] = [*self._own.get("asks", ()), index][-_MOST_RECENT_ASKS:]
        wanted = verdict.action == "ask" or self._plans.has_result_gates or self._conduct.follow_results
        wanted = wanted or (bool(charged) and (self._conduct.live or call.verdict is not None or self._reads(charged)))
        packed = pack(call, verdict.arguments) if wanted and verdict.action != "block" else None
        if packed is not None and self._conduct.live:
            # The tool is about to be handed these same objects.
            packed = deepcopy(packed)
        entry = OpenCall(index=index, call=packed, action=verdict.action, recorded=None, charged=charged, below=None)
        return verdict, entry

    def _charge_or_block(self, index: int, call: ToolCall, verdict: Judgement) -> dict[str, bool]:
        charged, failures = self._charge(index, call, certain=verdict.action != "unknown")
        for gate in self._plans.gates if failures else ():
            if gate.owner in failures:
                self._tell_charged(index, call, charged, "calls", "on_denial")
                verdict.overrule((gate, answer_for(failures[gate.owner])))
                return {}
        return charged

    def _charge(
        self, index: int, call: ToolCall, *, certain: bool = True
    ) -> tuple[dict[str, bool], dict[str, BaseException]]:
        charged, failures = {}, {}
        for listener, sure in self._audience(call, "calls", "results"):
            past = PastCall(index, call, certain and sure)
            if "calls" in listener.history and (failure := tell(self._store, listener, "on_call", past)):
                failures[listener.owner] = failure
            else:
                charged[listener.owner] = past.certain
        return charged, failures

    def _audience(self, call: ToolCall, *kinds: str) -> list[tuple[Listener, bool]]:
        """The listeners that a call concerns, and whether that is sure."""
        audience = []
        for listener in self._plans[call.tool].listeners:
            if not listener.history.isdisjoint(kinds):
                holds = True if listener.gate is None else listener.gate.applies(call, self._view).holds
                if holds is not False:
                    audience.append((listener, holds is True))
        return audience

    def _listening(self, charged: dict[str, bool], kind: str) -> list[Listener]:
        # An owner may be gone, if the policy was edited while the call was open.
        listeners = filter(None, map(self._plans.listeners.get, charged))
        return [listener for listener in listeners if kind in listener.history]

    def _reads(self, charged: dict[str, bool]) -> bool:
        return bool(self._listening(charged, "results"))

    def _tell_charged(
        self, index: int, call: ToolCall, charged: dict[str, bool], kind: str, hook: str, *news: Any
    ) -> None:
        for listener in self._listening(charged, kind):
            tell(self._store, listener, hook, PastCall(index, call, charged[listener.owner]), *news)

    def _release(self, entry: OpenCall) -> None:
        self._tell_charged(entry["index"], unpack(entry), entry["charged"], "calls", "on_denial")

    def _approval_of_other_policy(self, approval: Approval) -> None:
        """The capture's own policy asked, and this one did not. If the answer was no, the call never ran."""
        entry = self._open.nearest(approval.id)
        if entry is not None and entry["recorded"] == "ask" and _stops(approval):
            self._open.remove(approval.id, entry)
            self._reveal(entry, _UNKNOWN)

    def _reveal(self, entry: OpenCall, outcome: Outcome) -> None:
        """Pass on an outcome, but not before the turn of its call is over."""
        if entry["call"] is None or not self._reads(entry["charged"]):
            return
        turn = entry["call"].get("turn")
        if turn is None or turn != self._own.get("turn"):
            self._tell_charged(entry["index"], unpack(entry), entry["charged"], "results", "on_result", outcome)
            return
        plain = {name: value for name, value in outcome._asdict().items() if value is not NOT_RECORDED}
        count = self._own["hidden"] = self._own.get("hidden", 0) + 1
        self._own[f"hidden {count}"] = [entry, plain]

    def _start_turn(self, call: ToolCall) -> None:
        own, turn = self._own, call.turn
        if turn != own.get("turn"):
            own["turn"] = turn
        elif turn is not None:
            return
        for count in range(1, own.pop("hidden", 0) + 1):
            entry, plain = own.pop(f"hidden {count}")
            self._tell_charged(
                entry["index"], unpack(entry), entry["charged"], "results", "on_result", Outcome(**plain)
            )
        # The model has gone on, so it saw some result for these calls, though the capture has none so far.
        running = self._open.ancestors(call)
        for entry in filter(None, map(self._open.get, own.pop("unanswered", ()))):
            if entry["index"] in running:
                own["unanswered"] = [*own.get("unanswered", ()), entry["index"]]
            else:
                self._tell_charged(entry["index"], unpack(entry), entry["charged"], "results", "on_result", _UNKNOWN)


def _stops(approval: Approval) -> bool:
    """Whether the recorded call went no further."""
    return not approval.approved or (approval.verdict or {}).get("action") == "block"
