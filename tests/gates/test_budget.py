from dataclasses import replace

import pytest

from gatekeeper import PolicyError, Session, ToolCall
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.policy import compiled_of
from gatekeeper._engine.store import MemoryStore
from gatekeeper.plugin import Gap
from tests.helpers import actions, call, policy, returned, verdicts


def budget(**settings):
    return policy({"type": "budget", **settings})


def pay(*amounts):
    return [call(amount=amount) for amount in amounts]


def at(*seconds):
    return [ToolCall("tool", {}, timestamp=each) for each in seconds]


def test_a_block_names_the_calls_that_spent_the_budget():
    *_, verdict = verdicts(budget(max_calls=2, tools=["pay"]), call("pay"), call("look"), call("pay"), call("pay"))
    link = verdict.provenance.contributing[0]
    assert (link.threshold, link.actual, [earlier.call for earlier in link.contributing]) == (2, 3, [1, 3])


def test_sums_are_decimal():
    assert actions(budget(arg="amount", max_total=0.3), *pay(0.1, "0.2", 1e-30)) == ["allow", "allow", "block"]


def test_a_negative_amount_refills_nothing():
    assert actions(budget(arg="amount", max_total=100), *pay(100, -50, [-50, 1])) == ["allow", "allow", "block"]


def test_an_unusable_amount_blocks_whatever_the_action():
    assert actions(budget(arg="amount", max_total=100, action="ask"), *pay("NaN", True)) == ["block", "block"]


def test_a_budget_behind_a_winning_rewrite_is_charged_the_rewritten_amount():
    loaded = policy(
        {"type": "clamp", "arg": "amount", "max": 60}, {"type": "budget", "arg": "amount", "max_total": 100}
    )
    assert actions(loaded, *pay(900, 41, 40)) == ["mutate", "block", "allow"]


def test_per_keeps_a_budget_for_each_value_however_it_is_written():
    calls = [call(order=7), call(order=8), call(order="7"), call(order=[9, 8.0]), call(), call(order=None)]
    assert actions(budget(max_calls=1, per="order"), *calls) == ["allow", "allow", "block", "block", "allow", "block"]


def test_per_takes_texts_of_one_number_for_one_value():
    calls = [call(zip=each) for each in ("01234", "1234", "1e3", "1000")]
    assert actions(budget(max_calls=1, per="zip"), *calls) == ["allow", "block", "allow", "block"]


def test_per_gives_no_second_budget_for_another_letter_case():
    assert actions(budget(max_calls=1, per="to"), call(to="ann@example.com"), call(to="Ann@example.com ")) == [
        "allow",
        "block",
    ]


def test_taking_per_out_of_a_policy_refills_nothing():
    store = MemoryStore()
    before, after = (
        Session(compiled_of(budget(max_calls=1, **per)), "", SessionMode(), store) for per in ({"per": "to"}, {})
    )
    assert (before.check(call(to=1)).action, after.check(call(to=2)).action) == ("allow", "block")


def test_charges_leave_the_window():
    assert actions(budget(max_calls=2, window="1m"), *at(0, 30, 59, 60, 61)) == [
        "allow",
        "allow",
        "block",
        "allow",
        "block",
    ]


def test_a_clock_that_runs_backwards_refills_nothing():
    assert actions(budget(max_calls=1, window=60), *at(1000, 0)) == ["allow", "block"]


@pytest.mark.parametrize("times", [(None, None), (0, None), (None, 1000)])
def test_a_missing_time_is_unknown_only_where_it_matters(times):
    assert actions(budget(max_calls=1, window=60), *at(*times)) == ["allow", "unknown"]


def test_live_calls_get_the_present_time():
    session = budget(max_calls=1, window="1h").session()
    assert [session.check(call()).reason for _ in range(2)][1] == "the number of calls within 3600 s would be above 1"


@pytest.mark.parametrize(("count", "action"), [("attempts", "block"), ("succeeded", "allow")])
def test_a_failure_gives_the_charge_back_only_if_told(count, action):
    assert actions(budget(max_calls=1, count=count), call(), returned("no", error=True), call()) == ["allow", action]


def test_a_gap_is_unknown_only_where_it_could_change_the_answer():
    assert actions(budget(max_calls=2), Gap(calls=1), call(), call()) == ["allow", "unknown"]
    assert actions(budget(max_calls=9), Gap(), call()) == ["unknown"]
    assert actions(budget(arg="amount", max_total=100), Gap(calls=1), *pay(1, 101)) == ["unknown", "block"]


def test_an_unrecorded_amount_or_key_leaves_later_calls_unknown():
    assert actions(budget(arg="amount", max_total=100), ToolCall("tool"), *pay(1)) == ["unknown", "unknown"]
    masked = replace(call(order="\u2588"), masked=("order",))
    assert actions(budget(max_calls=2, per="order"), masked, call(order=1), call(order=1)) == [
        "unknown",
        "allow",
        "unknown",
    ]


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_total": 5}, {"arg": "a", "max_calls": 1}, {"max_calls": -1}, {"max_calls": 1, "window": "soon"}],
)
def test_settings_that_make_no_budget_are_refused(settings):
    with pytest.raises(PolicyError):
        budget(**settings)


def test_a_call_that_may_not_have_met_when_is_only_possibly_spent():
    unseen = ToolCall("tool", {"live": "***", "amount": 9}, masked=("live",))
    # The rewrite keeps the budget from being consulted, so the verdict itself is sure.
    clamp = {"type": "clamp", "arg": "amount", "max": 5}
    limited = policy(clamp, {"type": "budget", "max_calls": 1, "when": "args.live == 'yes'"})
    assert actions(limited, unseen, call(live="yes")) == ["mutate", "unknown"]
