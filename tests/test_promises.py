"""The promises of docs/write/policies.md, on generated policies and traffic."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper import Policy, ToolCall, check, replay
from gatekeeper.plugin import Answer, Gate
from gatekeeper_gates.budget import Budget
from gatekeeper_gates.forbidden_tool import ForbiddenTool
from tests.helpers import policy, verdicts
from tests.reference import CONDITIONS, judge_session

TOOLS = st.sampled_from(["pay", "PAY", "post", "read"])
GLOBS = st.lists(st.sampled_from(["pay", "p*", "read", "*"]), min_size=1, max_size=2)
KEYS = st.sampled_from(["a", "b"])
SMALL = st.integers(0, 6)
# Most gates go without a condition, since one is enough to keep a call from the screens.
WHEN = st.sampled_from([None] * 6 + list(CONDITIONS))


def gate(kind, **settings):
    optional = {"action": st.just("ask"), "tools": GLOBS} | ({"required": st.just(True)} if "arg" in settings else {})
    written = st.fixed_dictionaries({"type": st.just(kind), **settings}, optional=optional)
    return st.builds(lambda keys, when: keys | {"when": when} if when else keys, written, WHEN)


def numbered(gates):
    return [{**each, "id": f"g{position}"} for position, each in enumerate(gates)]


SCREENED = [
    gate("allowed_tools", allow=GLOBS),
    gate("argument_pattern", arg=KEYS, pattern=st.sampled_from(["1", "x"])),
    gate("argument_limit", arg=KEYS, max=SMALL),
    gate("clamp", arg=KEYS, max=SMALL),
]
UNSCREENED = [
    gate("forbidden_tool"),
    gate("set_argument", arg=KEYS, value=SMALL),
    gate("budget", max_calls=st.integers(0, 4)),
    gate("budget", arg=KEYS, max_total=st.integers(0, 15)),
]
GATES = st.lists(st.one_of(*SCREENED, *UNSCREENED), max_size=5).map(numbered)
VALUES = st.one_of(st.integers(-2, 8), st.integers(-2, 8), st.sampled_from(["3", "7", "x"]))
ARGUMENTS = st.one_of(
    *[st.dictionaries(KEYS, VALUES)] * 2, st.fixed_dictionaries({"a": VALUES, "b": VALUES}), st.none()
)
MASKED = st.sampled_from([()] * 6 + [("a",), ("b",), ("*",)])
CALLS = st.lists(st.builds(ToolCall, TOOLS, ARGUMENTS, masked=MASKED), min_size=1, max_size=10)
AFTER_MUTATE = st.sampled_from(["stop", "recheck"])


def outcomes(loaded, calls):
    return [(verdict.action, verdict.gate, verdict.arguments) for verdict in verdicts(loaded, *calls)]


def as_sent(calls):
    return [(call.tool, call.arguments, call.masked) for call in calls]


def never_unknown(calls):
    return [call for call in calls if not (call.arguments is None or call.masked or "x" in call.arguments.values())]


def assert_agrees_with_the_reference(gates, calls, after_mutate):
    expected = judge_session(gates, as_sent(calls), after_mutate == "recheck")
    named = [(action, None if at is None else f"g{at}", arguments) for action, at, arguments in expected]
    assert outcomes(policy(*gates, after_mutate=after_mutate), calls) == named


@settings(max_examples=500)
@given(GATES, CALLS, AFTER_MUTATE)
def test_the_engine_agrees_with_the_reference(gates, calls, after_mutate):
    assert_agrees_with_the_reference(gates, calls, after_mutate)


@settings(max_examples=200)
@given(st.lists(st.one_of(SCREENED), min_size=1, max_size=2).map(numbered), CALLS, AFTER_MUTATE)
def test_the_screens_agree_with_the_reference(gates, calls, after_mutate):
    """A call is screened only if all of its gates can be, which is rare among gates of every kind."""
    assert_agrees_with_the_reference(gates, calls, after_mutate)


@settings(max_examples=200)
@given(GATES, GATES, CALLS, AFTER_MUTATE)
def test_a_replay_lists_what_two_reference_runs_disagree_on(before, after, calls, after_mutate):
    calls = never_unknown(calls)
    old, new = (judge_session(gates, as_sent(calls), after_mutate == "recheck") for gates in (before, after))
    differing = [at for at, (a, b) in enumerate(zip(old, new, strict=True), 1) if (a[0], a[2]) != (b[0], b[2])]
    baseline, candidate = (policy(*gates, after_mutate=after_mutate) for gates in (before, after))
    assert [row.index for row in replay(calls, baseline=baseline, candidate=candidate).divergences] == differing


@given(GATES, CALLS, AFTER_MUTATE)
def test_a_policy_against_itself_never_diverges(gates, calls, after_mutate):
    baseline, candidate = (policy(*gates, after_mutate=after_mutate) for _ in range(2))
    comparison = replay(calls, baseline=baseline, candidate=candidate)
    assert (comparison.divergences, comparison.summary.reattributed) == ([], 0)


@given(GATES, CALLS, AFTER_MUTATE)
def test_a_live_session_agrees_with_a_check_of_the_same_calls(gates, calls, after_mutate):
    calls = never_unknown(calls)
    loaded = policy(*gates, after_mutate=after_mutate)
    session = loaded.session()
    for call, expected in zip(calls, verdicts(loaded, *calls), strict=True):
        assert session.preview(call).to_dict(show_values=True) == expected.to_dict(show_values=True)
        assert session.check(call).to_dict(show_values=True) == expected.to_dict(show_values=True)


@given(GATES, CALLS, AFTER_MUTATE)
def test_observing_changes_nothing_and_says_what_enforcing_would_do(gates, calls, after_mutate):
    observing = verdicts(policy(*gates, after_mutate=after_mutate, mode="observe"), *calls)
    assert [(each.action, each.arguments) for each in observing] == [("allow", call.arguments) for call in calls]
    would = [each if each.observed is None else each.observed for each in observing]
    enforced = outcomes(policy(*gates, after_mutate=after_mutate), calls)
    assert [(each.action, each.gate, each.arguments) for each in would] == enforced


def edit_in_place(call):
    call.arguments["a"] = "changed"


FAULTS = [
    lambda call: 1 / 0,
    lambda call: sys.exit(0),
    lambda call: True,
    lambda call: "allow",
    lambda call: Answer("permit", "rule"),
    lambda call: Answer("allow", ""),
    lambda call: Answer("allow", "rule", evidence="text"),
    lambda call: Answer("mutate", "rule"),
    lambda call: Answer("mutate", "rule", arguments={"undeclared": 1}),
    edit_in_place,
]


@dataclass(kw_only=True)
class Faulty(Gate):
    type = "faulty"
    fault: int

    def check(self, call, context):
        return FAULTS[self.fault](call)


@given(
    st.integers(0, len(FAULTS) - 1), st.booleans(), st.sampled_from([None, "ask"]), TOOLS, st.dictionaries(KEYS, VALUES)
)
def test_an_error_never_allows(fault, after_an_ask, action, tool, arguments):
    sent = dict(arguments)
    gates = [ForbiddenTool(action="ask")] * after_an_ask + [Faulty(fault=fault, action=action)]
    verdict = Policy(gates).session().check(ToolCall(tool, sent))
    assert (verdict.action, verdict.error, verdict.gate) == ("block", True, "faulty-1")
    assert sent == arguments


@given(GATES, st.lists(CALLS, min_size=2, max_size=3), st.randoms(use_true_random=False))
def test_sessions_do_not_affect_each_other(gates, sessions, random):
    loaded = policy(*gates)
    queues = [iter([replace(call, session=str(name)) for call in calls]) for name, calls in enumerate(sessions)]
    turns = [queue for queue, calls in zip(queues, sessions, strict=True) for _ in calls]
    random.shuffle(turns)
    rows = check([next(queue) for queue in turns], loaded).verdicts
    for name, calls in enumerate(sessions):
        together = [row.verdict.to_dict() for row in rows if row.session == str(name)]
        assert together == [verdict.to_dict() for verdict in verdicts(loaded, *calls)]


@given(GATES, CALLS, AFTER_MUTATE)
def test_a_blocked_call_changes_no_budget(gates, calls, after_mutate):
    budgets = [{"type": "budget", "max_calls": 4}, {"type": "budget", "arg": "a", "max_total": 12}]
    loaded = policy(budgets[0], *gates, budgets[1], after_mutate=after_mutate)
    kept = [
        (call, outcome) for call, outcome in zip(calls, outcomes(loaded, calls), strict=True) if outcome[0] != "block"
    ]
    assert outcomes(loaded, [call for call, _ in kept]) == [outcome for _, outcome in kept]


MARK = "zqz"
MARKED = st.text("ax1 ", max_size=3).map(lambda text: text + MARK)
NESTED = st.recursive(
    MARKED | st.integers(0, 9),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(KEYS | MARKED, inner, max_size=2) | inner.map(json.dumps)
    ),
    max_leaves=6,
)
WIDE_GATES = [
    {"type": "argument_pattern", "pattern": "z.z"},
    {"type": "argument_limit", "arg": "*.*", "max": 3},
    {"type": "clamp", "arg": "*", "max": 3},
    {"type": "set_argument", "arg": "a.*", "value": 1},
    {"type": "budget", "per": "a", "max_calls": 1},
    {"type": "allowed_tools", "allow": []},
    {"type": "forbidden_tool", "when": "args[args.a] > 1"},
]


@settings(max_examples=300)
@given(GATES, st.sampled_from(WIDE_GATES), st.lists(st.dictionaries(KEYS | MARKED, NESTED) | MARKED, max_size=4))
def test_no_captured_text_reaches_a_chain(gates, wide, sent):
    calls = [ToolCall(f"p{MARK}", arguments, id=MARK, session=MARK, agent=MARK, cwd=MARK) for arguments in sent]
    for verdict in verdicts(policy(wide, *gates), *calls):
        assert verdict.provenance.rule
        assert MARK not in json.dumps(verdict.to_dict())


def test_parallel_checks_cannot_overspend():
    session = Policy([Budget(max_calls=10)]).session()
    with ThreadPoolExecutor(8) as pool:
        actions = [verdict.action for verdict in pool.map(session.check, [ToolCall("pay", {})] * 200)]
    assert actions.count("allow") == 10
