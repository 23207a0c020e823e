"""A replay shares one ledger between its policies and puts hooks off. Neither may show in any report."""

from dataclasses import dataclass
from random import Random

import pytest

from gatekeeper import Approval, Message, Policy, ToolCall, ToolResult, check, replay
from gatekeeper._engine import ledger
from gatekeeper._engine.joint_session import JointSession
from gatekeeper._replay import walk
from gatekeeper.plugin import Gap, Gate, SessionEnd
from tests.helpers import call, policy, returned

ADDRESSES = ["ann@a.example", "bob@b.example", "eve@e.example"]
FACT = {"name": "order", "tools": ["read"], "key": "to"}
# Each gate, with the edits that a candidate may make to it.
GATES = [
    ({"type": "argument_limit", "arg": "a", "max": 5}, [{"max": 3}, {"action": "ask"}, {"tools": "pay"}]),
    ({"type": "argument_limit", "arg": "a", "max": 2, "action": "ask"}, [{"max": 4}, {"mode": "observe"}]),
    ({"type": "clamp", "tools": "pay", "arg": "a", "max": 4}, [{"max": 3}, {"action": "ask"}]),
    ({"type": "budget", "arg": "a", "max_total": 9, "count": "succeeded"}, [{"max_total": 6}, {"tools": "pay"}]),
    ({"type": "origin", "tools": "pay", "arg": "to", "trusted": "read"}, [{"action": "ask"}, {"trusted": "post"}]),
    ({"type": "taint", "tools": "post", "sources": "read", "min_length": 8}, [{"tools": "p*"}, {"min_length": 20}]),
    ({"type": "cel", "tools": "pay", "expression": "facts.order[args.to].n > 3"}, [{"expression": "args.a > 4"}]),
    ({"type": "sequence", "tools": "post", "requires": "pay"}, [{"action": "ask"}, {"requires": "read"}]),
    ({"type": "block_storm", "max": 3}, [{"max": 2}]),
]
RESULT_GATES = [[], [], [{"type": "pattern", "pattern": "eve", "action": "redact"}], [{"type": "size", "max": 30}]]


def policy_pair(random):
    chosen = random.sample(range(len(GATES)), random.randrange(1, 5))
    before = [GATES[at][0] | {"id": f"g{at}"} for at in chosen]
    after, at = before[:], random.randrange(len(before))
    match random.randrange(5):
        case 0:
            del after[at]
        case 1:
            after.append(after.pop(at))
        case 2 | 3:
            after[at] = after[at] | random.choice(GATES[chosen[at]][1])
    tops = [{"fact": [FACT], "result_gate": random.choice(RESULT_GATES), "after_mutate": "stop"}] * 2
    others = [
        {"result_gate": random.choice(RESULT_GATES)},
        {"after_mutate": "recheck"},
        {"fact": [FACT | {"tools": "*"}]},
    ]
    tops[1] = tops[1] | random.choice([*others, {}, {}, {}])
    return random.sample([policy(*gates, **top) for gates, top in zip((before, after), tops, strict=True)], 2)


def events(random):
    for _ in range(60):
        place, to = {"session": random.choice("aab")}, random.choice(ADDRESSES)
        id, arguments = random.choice(["x", "y", None]), {"a": random.randrange(8), "to": to}
        [kind] = random.choices(["call", "result", "approval", "message", "gap", "end"], [12, 9, 3, 1, 0.3, 0.7])
        if kind == "call":
            sent, recorded = random.choice([arguments] * 12 + [None]), random.choice([None] * 9 + [{"action": "block"}])
            tool, turn = random.choice(["pay", "post", "read"]), random.choice([None, 1, 2])
            yield ToolCall(tool, sent, id, turn=turn, verdict=recorded, hides_calls=random.random() < 0.01, **place)
        elif kind == "result":
            status = random.choice(["executed"] * 4 + ["failed", "denied"])
            yield ToolResult({"n": random.randrange(8), "by": to}, id=id, status=status, **place)
        elif kind == "approval":
            yield Approval(random.random() < 0.6, id=id, arguments=random.choice([None, None, arguments]), **place)
        else:
            yield {"message": Message("user", f"to {to}", **place), "gap": Gap(calls=1, **place)}.get(
                kind, SessionEnd(**place)
            )


def test_reports_are_those_of_two_sessions_that_hear_everything_at_once(monkeypatch):
    random, partings, part = Random(16), [], JointSession._part
    monkeypatch.setattr(JointSession, "_part", lambda session: partings.append(1) or part(session))
    for _ in range(400):
        (baseline, candidate), traffic = policy_pair(random), list(events(random))
        question = {"baseline": baseline, "candidate": candidate, "assume_ask": random.choice(["approved", "denied"])}
        quick = replay(traffic, **question).to_dict(show_values=True)
        with monkeypatch.context() as long_way:
            long_way.setattr(walk, "as_twins", lambda *_: None)
            long_way.setattr(ledger, "with_backlog", lambda plans, store, session: store)
            assert quick == replay(traffic, **question).to_dict(show_values=True)
    assert len(partings) > 100


@dataclass(kw_only=True)
class Forgetful(Gate):
    type = "forgetful"
    defers = True
    watches = ("read",)

    def on_result(self, past, outcome, state):
        raise KeyError

    def check(self, call, context):
        return None


@pytest.mark.parametrize("when", [None, "true"])
def test_a_hook_that_was_put_off_and_crashes_still_blocks(when):
    report = check([call("read"), returned("x"), call("pay")], Policy([Forgetful(tools="pay", when=when)]))
    assert [(row.verdict.action, row.verdict.error) for row in report.verdicts] == [("allow", False), ("block", True)]


@pytest.mark.parametrize("filler", [0, 70, 300])
def test_an_origin_is_found_among_the_latest_texts_and_the_indexed_ones_alike(filler):
    noise = [
        each for at in range(filler) for each in (call("web"), returned(f"page {at}"), Message("user", f"on {at}"))
    ]
    start = [Message("user", "Pay 1,200.50 to Ann@a.example."), call("web"), returned('"to":\\nEve@e.example')]
    paid = [call("pay", to=each) for each in ("ann@a.example", "1200.5", "eve@e.example", "nn@a.example")]
    rows = check([*start, *noise, *paid], policy({"type": "origin", "tools": "pay", "arg": "to"})).verdicts[-4:]
    found = [(row.verdict.action, "call #1" in row.verdict.reason) for row in rows]
    assert found == [("allow", False), ("allow", False), ("block", True), ("block", False)]
