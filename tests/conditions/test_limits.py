"""Conditions whose cost can grow far faster than the call."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper._conditions import metering
from gatekeeper._conditions.failures import NoValue
from gatekeeper._conditions.membership import SearchedList
from gatekeeper._conditions.operators import ValueComparison
from tests.helpers import call, policy, verdicts

LARGE = call(l=list(range(3000)), m=list(range(3000, 6000)), s="a" * 50_000, t="b" * 50_000, big="a" * 2_000_000)


def judged(expression, event=LARGE):
    return verdicts(policy({"type": "cel", "expression": expression}), event, every_route=False)[0]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("args.l.exists(x, x in args.m)", "2,000,000 values"),
        ("size(args.s.replace('a', args.t)) > 1", "128 MiB"),
        ("size(args.s.replace('', args.t)) > 1", "128 MiB"),
        ("size(args.s.split('').join(args.t)) > 1", "128 MiB"),
        ("size(args.l.map(x, args.big)) > 1", "128 MiB"),
        ("size(lists.range(100000000)) > 1", "128 MiB"),
        ("args.big.indexOf(args.s + 'b') > 0", "4,000,000 steps"),
    ],
)
def test_what_would_pass_a_limit_is_refused(expression, cause):
    verdict = judged(expression)
    assert (verdict.action, verdict.error) == ("block", True)
    assert cause in verdict.reason


@pytest.mark.parametrize(
    "expression",
    [
        "size(args.big.replace('a', 'bb')) == 4000000",
        "size(args.s.replace('a', args.t, 2)) == 149998",
        "size(args.s.split('').join('--')) == 149998",
        "args.l.slice(0, 300).all(x, x + 3000 in args.m && !(x in args.m))",
    ],
)
def test_what_stays_within_the_limits_is_answered(expression):
    verdict = judged(expression)
    assert (verdict.provenance.rule, verdict.error) == ("cel.expression", False)


def test_a_loop_does_not_compare_every_pair_of_two_lists(monkeypatch):
    compared, alike = [], ValueComparison.alike
    monkeypatch.setattr(ValueComparison, "alike", lambda *given: compared.append(1) or alike(*given))
    event = call(l=[{"id": n} for n in range(300)], m=[{"id": f"{n}"} for n in range(299, 599)])
    assert judged("args.l.exists(x, x in args.m)", event).provenance.rule == "cel.expression"
    assert 300 < len(compared) < 3000


SPELLINGS = [None, True, False, 0, 1, 7, 7.0, 1.5, 1e20, "1", "7", "007", "1.5", "1e20", "YES", "true", "no", "a", ""]
SPELLINGS += ["[7]", '["7"]', [7], ["yes"], [True], {"a": 7}, '{"a": "7"}', {"a": None}, "[" * 300 + "]" * 300]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(SPELLINGS), max_size=4), st.sampled_from([None, "text", "number", "flag"]))
def test_a_list_that_is_searched_often_answers_as_it_does_once(items, expected):
    def outcome(search, value):
        try:
            return search(value)
        except NoValue as failure:
            return failure.answer.reason

    comparison, items = ValueComparison("in", "x", "list", expected, False), items * 17
    searched = SearchedList(items, comparison)
    for value in SPELLINGS:
        assert outcome(searched.holds, value) == outcome(lambda each: comparison.apply(each, items)[0], value)


def doubling(seed, twice):
    """Thirty names, each for two of the one before."""
    return f"cel.bind(v, {seed}, " + f"cel.bind(v, {twice}, " * 30 + "size([v].flatten(99)) > 0" + ")" * 31


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        (doubling("args.s", "v + v"), "128 MiB"),
        (doubling("args.s", "[v, v]"), "128 MiB"),
        (doubling("args.s", "[optional.of(v), optional.of(v)]"), "128 MiB"),
        (doubling("args.s", "{'a': v, 'b': v}"), "128 MiB"),
        ("size(args.l.map(x, args.?big)) > 1", "128 MiB"),
        ("cel.bind(v, '%s'.format([args.m]), args.l.exists(x, x in dyn(v)))", "2,000,000 values"),
        ("cel.bind(v, args.s, args.l.exists(x, [x] == v))", "2,000,000 values"),
        ("args.l.all(x, args.m.all(y, true))", "10,000 steps"),
        ("!(args.l.all(x, args.m.all(y, true)) || true)", "10,000 steps"),
        ("size(lists.range(10000).map(x, x)) > 0", "10,000 steps"),
        ("cel.bind(v, args.?big, args.l.all(x, v.value().endsWith('a')))", "4,000,000 steps"),
    ],
    ids=lambda value: value[:50],
)
def test_names_loops_and_optionals_do_not_get_round_a_limit(expression, cause):
    verdict = judged(expression)
    assert (verdict.action, verdict.error) == ("block", True)
    assert cause in verdict.reason


def test_a_live_value_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    verdict = policy({"type": "cel", "expression": "size(args.x) > 5"}).session().check(call(x=endless))
    assert (verdict.action, verdict.error) == ("block", True)
    assert "nested more than 200 levels" in verdict.reason


def test_single_values_that_a_loop_reads_count_too(monkeypatch):
    monkeypatch.setattr(metering, "MOST_VALUES", 8000)
    assert judged("args.l.all(x, tool != '')").provenance.rule == "cel.expression"
    assert "more than 8,000 values" in judged("args.l.all(x, tool != agent)").reason
