"""Holding `replay` and a live session to the verdicts of `check`. They take short cuts that it does not."""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

from gatekeeper import Approval, Message, Policy, ToolCall, ToolResult, check, replay
from gatekeeper._engine.policy import compiled_of, policy_from_spec
from gatekeeper._engine.session import with_live_detail
from gatekeeper.plugin import Answer, Gate, SessionEnd, parse_arguments

NEVER_RAN = {"action": "block", "reason": "live, unknown is a block"}


def assert_replay_agrees(loaded, events, rows, assume_ask):
    """Against no gates, every verdict but an allow is a divergence."""
    comparison = replay(events, candidate=loaded, assume_ask=assume_ask)
    # A baseline that never asks has no verdict on an edit, so only a live session can vouch for those.
    rows = [row for row in rows if not row.edited]
    enforced = [(row, row.verdict) for row in rows]
    observed = [(row, row.verdict.observed) for row in rows if row.verdict.observed is not None]
    for listed, judged in ((comparison.divergences, enforced), (comparison.observed, observed)):
        found = [(row.ref, row.stage, row.change, whole(row.candidate)) for row in listed]
        implied = [
            (row.ref, row.stage, "unknown" if verdict.action == "unknown" else "tightened", whole(verdict))
            for row, verdict in judged
            if verdict.action != "allow"
        ]
        assert found == implied, "replay differs from check"


def assert_live_agrees(loaded, events, rows, assume_ask):
    checked, sessions = defaultdict(deque), defaultdict(list)
    for row in rows:
        checked[row.session, row.index, "edit" if row.edited else row.stage].append(row.verdict)
    for event in events:
        # A live session loses no record, and has no use for turns' totals or labels.
        if isinstance(event, (ToolCall, ToolResult, Approval, Message, SessionEnd)):
            sessions[event.session].append(event)
    for name, own in sessions.items():
        LiveRun(loaded, name, checked).play(own, assume_ask)


def whole(verdict):
    return verdict.to_dict(show_values=True)


def enforced_live(data):
    """A verdict's JSON as it would be live, where `unknown` is a block and so rewrites nothing."""
    if data["action"] == "unknown":
        data = {key: value for key, value in data.items() if key not in ("changed", "arguments", "result")}
        data["action"] = "block"
    links = [
        link | {"outcome": "block"} if (link["rule"], link.get("outcome")) == ("observe", "unknown") else link
        for link in data["provenance"]["contributing"]
    ]
    data = data | {"provenance": data["provenance"] | {"contributing": links}}
    return data | {"observed": enforced_live(data["observed"])} if "observed" in data else data


def outcome(data):
    return [data.get(key) for key in ("action", "gate", "error", "arguments", "result")]


def lacked_evidence(verdict):
    return verdict is not None and verdict.provenance.outcome == "unknown"


@dataclass(kw_only=True)
class NeverRan(Gate):
    """Blocks the calls that were blocked live for lack of evidence, so that `check` does not doubt their outcome."""

    type = "never_ran"
    direct = True

    def check(self, call, context):
        return Answer("object", "recorded") if call.verdict is NEVER_RAN else None


def behind_never_ran(loaded):
    spec, first = compiled_of(loaded).spec, compiled_of(Policy([NeverRan(mode="enforce")])).spec.gates
    return policy_from_spec(replace(spec, gates=[*first, *spec.gates]))


@dataclass
class OpenCall:
    index: int
    action: str


class LiveRun:
    """One session of a capture, played live.

    Each verdict must be that of `check`, chain and all, with a block for `unknown`. But a live session knows more than
    a capture: the time, where paths lead, that no record was lost, that an unanswered call is still running and that an
    unknown call did not run. Where the two differ, `check` is given that knowledge as a recording, and must then agree.
    """

    def __init__(self, loaded, name, checked):
        self.loaded, self.name, self.checked = loaded, name, checked
        self.session = loaded.session(name)
        self.calls = 0
        self.open = defaultdict(list)
        self.recording = []
        self.chains_compare = True
        self.informed = loaded

    def play(self, events, assume_ask):
        for position, event in enumerate(events, 1):
            if isinstance(event, ToolCall):
                asks = self.call(event).action == "ask"
                answers = (each for each in events[position:] if isinstance(each, Approval) and each.id == event.id)
                if asks and assume_ask == "denied" and not any(answers):
                    self.approval(Approval(False, id=event.id, session=self.name))
            elif isinstance(event, Approval):
                self.approval(event)
            elif isinstance(event, ToolResult):
                self.result(event)
            elif isinstance(event, Message):
                self.session.record_message(event)
                self.recording.append(event)
            else:
                self.end(event)

    def call(self, call):
        self.calls += 1
        previewed, verdict = self.session.preview(call), self.session.check(call)
        detailed = with_live_detail(compiled_of(self.loaded), replace(call, arguments=parse_arguments(call.arguments)))
        self.recording.append(replace(detailed, verdict=call.verdict or {"action": verdict.action}))
        self.compare(self.calls, "call", verdict, previewed)
        if (call.verdict or {}).get("action") != "block":
            self.open[call.id].append(OpenCall(self.calls, verdict.action))
        if lacked_evidence(verdict):
            self.recording[-1].verdict = NEVER_RAN
            self.informed = behind_never_ran(self.loaded) if self.informed is self.loaded else self.informed
        if lacked_evidence(verdict) or lacked_evidence(verdict.observed):
            # From here on the two count different calls, so only outcomes can be the same.
            self.chains_compare = False
        return verdict

    def approval(self, approval):
        asked = next((each for each in reversed(self.open[approval.id]) if each.action == "ask"), None)
        if asked is None:
            return  # It answers the policy that the capture was made under.
        verdict = self.session.record_approval(approval)
        asked.action = verdict.action if verdict else "allow" if approval.approved else "block"
        self.recording.append(replace(approval, verdict=verdict and {"action": verdict.action}))
        if verdict is not None:
            self.compare(asked.index, "edit", verdict)
        assert verdict or not self.checked[self.name, asked.index, "edit"], "an edit was not judged live"

    def result(self, result):
        answered = self.open[result.id].pop() if self.open[result.id] else None
        if answered is not None and answered.action == "block":
            return  # Live, the tool never ran.
        verdict = self.session.record_result(result)
        self.recording.append(result)
        if answered is None:
            assert verdict.provenance.rule in ("no_objection", "unmatched_result"), "a stray result was judged"
        elif self.checked[self.name, answered.index, "result"] or verdict.action != "allow":
            self.compare(answered.index, "result", verdict)

    def end(self, end):
        self.session = self.loaded.session(self.name)
        self.open.clear()
        self.recording.append(end)
        self.chains_compare = False  # A capture goes on counting, and a new session starts at 1.

    def compare(self, index, kind, *verdicts):
        queue = self.checked[self.name, index, kind]
        checked = enforced_live(whole(queue.popleft())) if queue else None
        given = list(map(whole, verdicts))
        assert outcome(given[0]) == outcome(given[-1]), "a preview differs from the check after it"
        for live in given:
            if live == checked:
                continue
            if not self.chains_compare and checked and outcome(live) == outcome(checked):
                continue
            informed = enforced_live(whole(check(self.recording, self.informed).verdicts[-1].verdict))
            view = dict if self.chains_compare else outcome
            assert view(live) == view(informed), f"live differs from check on the {kind} of {self.name}#{index}"
