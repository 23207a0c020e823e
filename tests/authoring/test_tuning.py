"""Coverage and sweeps, held against `check`."""

from dataclasses import astuple, dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Approval, GatekeeperError, Policy, ToolCall, check, coverage, sweep
from gatekeeper._authoring.sweep_values import MOST_VALUES, parse_number, steps
from gatekeeper.plugin import Gap, Gate
from tests.helpers import call, load, policy, policy_text, returned, verdicts

CAP = {"id": "cap", "type": "argument_limit", "tools": "pay", "arg": "n", "max": 5}
CLAMP = CAP | {"id": "clamp", "type": "clamp", "max": 3}
BUDGET = {"id": "budget", "type": "budget", "max_calls": 2}
TOTAL = {"id": "total", "type": "budget", "arg": "n", "max_total": 9, "action": "ask"}
SIZE = '[[result_gate]]\nid = "size"\ntype = "size"\nmax = 3\n'

SESSION = st.sampled_from("xy")
CALL = st.builds(
    ToolCall, st.sampled_from(["pay", "get"]), st.sampled_from([None, *({"n": n} for n in range(8))]), session=SESSION
)
EVENTS = st.lists(
    st.one_of(
        CALL,
        CALL,
        st.builds(returned, st.sampled_from(["ok", "long text"]), session=SESSION),
        st.builds(Approval, st.booleans(), arguments=st.sampled_from([None, {"n": 7}]), session=SESSION),
        st.builds(Gap, calls=st.just(1), session=SESSION),
    ),
    min_size=4,
    max_size=14,
)
GATES = st.lists(st.sampled_from([CAP, CLAMP, BUDGET, TOTAL]), min_size=1, unique_by=lambda gate: gate["id"])
AFTER = st.sampled_from(["stop", "recheck"])


def counts(loaded, *events):
    """Matched, applied, objected, decided, only, unknown and crashed."""
    return {gate.id: astuple(gate)[5:] for gate in coverage(iter(events), loaded).gates}


def test_gates_after_the_winner_are_asked_and_not_charged():
    calls = [call("pay", n=n) for n in (9, 9, 1, 1, 9, 1)]
    assert counts(policy(CAP, BUDGET), *calls) == {"cap": (6, 6, 3, 3, 2, 0, 0), "budget": (6, 6, 2, 1, 1, 0, 0)}


def test_later_gates_see_the_state_from_before_the_call_was_charged():
    found = counts(policy(CLAMP, BUDGET | {"max_calls": 1}), call("pay", n=9))
    assert found == {"clamp": (1, 1, 1, 1, 1, 0, 0), "budget": (1, 1, 0, 0, 0, 0, 0)}


def test_a_gate_is_not_the_only_one_beside_an_unknown():
    found = counts(policy({"id": "no", "type": "forbidden_tool"}, CAP), ToolCall("pay"))
    assert found == {"no": (1, 1, 1, 1, 0, 0, 0), "cap": (1, 1, 0, 0, 0, 1, 0)}


def test_conditions_observers_and_results():
    gates = CAP | {"when": "args.n > 1"}, CAP | {"id": "watch", "max": 0, "mode": "observe"}
    found = counts(load(policy_text(*gates) + SIZE), call("pay", n=1), returned("long text"), call("pay", n=9))
    assert found == {"cap": (2, 1, 1, 1, 1, 0, 0), "watch": (2, 2, 2, 1, 1, 0, 0), "size": (1, 1, 1, 1, 1, 0, 0)}


def test_a_crash_is_not_firing():
    @dataclass(kw_only=True)
    class Broken(Gate):
        type = "broken"

        def check(self, call, context):
            raise KeyError

    assert counts(Policy([Broken(id="broken")]), call()) == {"broken": (1, 1, 0, 0, 0, 0, 1)}


def test_how_each_tool_is_covered():
    text = policy_text(CAP, CAP | {"id": "watch", "tools": "s*", "mode": "observe"}) + SIZE + 'tools = "get"'
    calls = [call(tool) for tool in ("pay", "send", "get", "think")]
    assert [tool.cover for tool in coverage(calls, load(text)).tools] == ["named", "observed", "results", "none"]
    assert [tool.cover for tool in coverage(calls[:2], policy(CAP, BUDGET)).tools] == ["named", "catch_all"]


@settings(max_examples=60)
@given(GATES, AFTER, EVENTS)
def test_coverage_decides_as_check_does(gates, after_mutate, events):
    loaded = load(policy_text(*gates, after_mutate=after_mutate) + SIZE)
    report = coverage(events, loaded)
    deciders = [each.gate for each in verdicts(loaded, *events) if each.action != "unknown"]
    for gate in report.gates:
        assert gate.decided == deciders.count(gate.id)
        assert gate.only <= gate.objected <= gate.applied <= gate.matched


@settings(max_examples=60)
@given(GATES, AFTER, EVENTS, st.sampled_from(["approved", "denied"]), st.sampled_from(["", SIZE]))
def test_each_point_is_a_separate_check(gates, after_mutate, events, assume_ask, result_gate):
    def with_last(**changes):
        return load(policy_text(*gates[:-1], gates[-1] | changes, after_mutate=after_mutate) + result_gate)

    name = next(name for name in gates[-1] if name.startswith("max"))
    report = sweep(iter(events), with_last(), gate=gates[-1]["id"], setting=name, values=[0, 4], assume_ask=assume_ask)
    assert [point.value for point in report.points if point.current] == [gates[-1][name]]
    for point in report.points:
        summary = check(events, with_last(**{name: point.value}), assume_ask=assume_ask).summary
        for count in ("allow", "mutate", "ask", "block", "unknown", "gate_errors"):
            assert getattr(point, count) == getattr(summary, count)
        assert point.results == {action: n for action, n in summary.results.items() if action != "allow"}
        assert point.sessions_stopped + point.sessions_unknown == summary.sessions_interrupted


def test_unknown_is_not_stopped():
    (point,) = sweep([ToolCall("pay")], policy(CAP), gate="cap", setting="max", values=[5]).points
    assert (point.stopped, point.unknown, point.sessions_stopped, point.sessions_unknown) == (0, 1, 0, 1)


@pytest.mark.parametrize("loaded", [policy(CAP | {"mode": "observe"}), policy(CAP, mode="observe")])
def test_an_observing_gate_is_swept_as_enforced(loaded):
    report = sweep([call("pay", n=3)], loaded, gate="cap", setting="max", values=[1])
    assert (report.observes, [point.block for point in report.points]) == (True, [1, 0])


def test_steps_are_decimal():
    assert steps(0, 0.3, 0.1) == [0, 0.1, 0.2, 0.3]
    assert steps(-1, 4, 2) == [-1, 1, 3]
    assert len(steps(1, MOST_VALUES, 1)) == MOST_VALUES
    assert [repr(parse_number(text)) for text in ("1e3", " 2.0", ".5", "-1_000")] == ["1000", "2", "0.5", "-1000"]
    with pytest.raises(GatekeeperError, match="at most 250"):
        steps(0, 1e300, 1e-300)
