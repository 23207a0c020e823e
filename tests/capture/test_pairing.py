"""Every reader of captures pairs approvals and results with the calls that the engine's ledger does."""

from dataclasses import dataclass, replace

from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Approval, Contract, Policy, ToolCall, ToolResult, check, check_contract, failure_slice, stats
from gatekeeper._capture.pairing import CallPairer
from gatekeeper.plugin import Answer, Gate, SessionEnd
from gatekeeper_gates.sequence import Sequence

READ_AND_PAY = [
    ToolCall("read", {}, id="a"),
    ToolCall("pay", {}, id="a"),
    Approval(False, id="a"),
    ToolResult("refused", id="a", error=True),
]


def fates_in_contract(events):
    checks = check_contract(events, Contract(forbidden_tools=["read", "pay"])).to_dict()["checks"]
    return {call["tool"]: call["status"] for each in checks for call in each["evidence"]}


def test_every_reader_gives_the_result_after_a_denial_to_the_denied_call():
    tools = stats(READ_AND_PAY).tools
    counts = {name: (tool.failed, tool.denied, tool.missing.results_absent) for name, tool in tools.items()}
    assert counts == {"read": (0, 0, 1), "pay": (0, 1, 0)}
    assert fates_in_contract(READ_AND_PAY) == {"read": "proposed", "pay": "denied"}
    assert failure_slice(READ_AND_PAY).divergence is None
    assert [step.failed for step in failure_slice(READ_AND_PAY, call="#2").steps] == [False, False]


def test_a_call_that_a_recording_shows_as_blocked_takes_no_result():
    events = [
        ToolCall("read", {}, id="a", verdict={"action": "allow"}),
        ToolCall("pay", {}, id="a", verdict={"action": "block"}),
        ToolResult("no such file", id="a", error=True),
    ]
    assert {name: (tool.failed, tool.denied) for name, tool in stats(events).tools.items()} == {
        "read": (1, 0),
        "pay": (0, 1),
    }
    assert failure_slice(events).ref == "#1"
    assert fates_in_contract(events) == {"read": "failed", "pay": "denied"}


def test_a_denied_call_meets_no_requirement_under_a_policy_that_would_not_have_asked():
    events = [ToolCall("read", {}, id="a"), Approval(False, id="a"), ToolResult("refused", id="a"), ToolCall("pay", {})]
    report = check(events, Policy([Sequence(tools=["pay"], requires=["read"])]))
    assert [row.verdict.action for row in report.verdicts] == ["allow", "unknown"]


def test_an_edit_that_is_asked_about_again_stands_once_approved():
    events = [
        ToolCall("pay", {"amount": 900}, id="a", verdict={"action": "ask"}),
        Approval(True, id="a", arguments={"amount": 700}, verdict={"action": "ask"}),
        Approval(True, id="a"),
        ToolResult("paid", id="a"),
    ]
    contract = Contract(expected_arguments=[{"tool": "pay", "arguments": {"amount": 700}}])
    assert check_contract(events, contract).passed


HEARD = {}


@dataclass(kw_only=True)
class Obedient(Gate):
    """Does what each call's arguments say, and notes what the ledger tells it of each call."""

    type = "obedient"

    def check(self, call, context):
        return Answer(call.arguments["verdict"], "told")

    def on_call(self, past, state):
        HEARD[past.call.session, past.call.timestamp] = "proposed"

    def on_denial(self, past, state):
        HEARD[past.call.session, past.call.timestamp] = "denied"

    def on_result(self, past, outcome, state):
        if outcome.status != "unknown":
            HEARD[past.call.session, past.call.timestamp] = outcome.status


PLACE = {"id": st.sampled_from(["a", "a", "b", None]), "session": st.sampled_from(["one", "one", "two"])}
ACTIONS = st.sampled_from(["allow", "ask", "ask", "block"])


def told(action, recorded):
    return {"arguments": {"verdict": action}, "verdict": {"action": action} if recorded else None}


def captures(recorded):
    """Only a recording says what was asked about, so in any other capture every call may have been."""
    calls = st.builds(
        lambda action, **place: ToolCall("tool", **told(action, recorded), **place),
        ACTIONS if recorded else st.just("ask"),
        **PLACE,
    )
    edits = st.builds(
        lambda action, **place: Approval(True, **told(action, recorded), **place),
        ACTIONS if recorded else st.just("allow"),
        **PLACE,
    )
    results = st.builds(ToolResult, st.just("text"), status=st.sampled_from(["executed", "failed", "denied"]), **PLACE)
    approvals = st.builds(Approval, st.booleans(), **PLACE)
    ends = st.builds(SessionEnd, session=PLACE["session"])
    return st.lists(st.one_of(calls, calls, calls, edits, approvals, approvals, results, results, ends), max_size=14)


def numbered(event, position):
    """Each call is known by its time, and each edit changes something."""
    if isinstance(event, Approval) and event.arguments:
        return replace(event, arguments=event.arguments | {"edit": position})
    return replace(event, timestamp=position)


def paired_calls(events):
    pairer, paired = CallPairer(), []
    for event in events:
        if isinstance(event, ToolCall):
            paired.append(pairer.add(event, (event.session, event.timestamp)))
        else:
            pairer.follow(event)
    return paired


@settings(max_examples=600)
@given(captures(recorded=True) | captures(recorded=False))
def test_the_pairer_agrees_with_the_ledger(events):
    events = [numbered(event, position) for position, event in enumerate(events)]
    HEARD.clear()
    check(events, Policy([Obedient()]))
    paired = paired_calls(events)
    refused_by_host = {each.note for each in paired if getattr(each.settled_by, "status", None) == "denied"}
    for each in paired:
        heard = HEARD.get(each.note, "denied")
        # Outside a recording the ledger keeps such a charge, since an earlier policy may have been what refused.
        kept = each.note in refused_by_host and each.enforced is None and heard == "proposed"
        assert kept or each.fate == heard
    summary = stats(events).summary
    assert [summary.executed, summary.failed, summary.denied] == [
        sum(each.fate == fate for each in paired) for fate in ("executed", "failed", "denied")
    ]


@settings(max_examples=400)
@given(captures(recorded=True) | captures(recorded=False))
def test_a_policy_that_never_asks_hears_the_same_outcomes(events):
    events = [numbered(event, position) for position, event in enumerate(events)]
    HEARD.clear()
    check(
        [replace(e, arguments={"verdict": "allow"}) if isinstance(e, ToolCall) else e for e in events],
        Policy([Obedient()]),
    )
    ran = ("executed", "failed")
    assert {call: fate for call, fate in HEARD.items() if fate in ran} == {
        each.note: each.fate for each in paired_calls(events) if each.fate in ran
    }
