"""The builder: agents, local checks and failing closed."""

import asyncio
import sys
import threading
from dataclasses import dataclass

import pytest

from gatekeeper import GatekeeperError, Message, Suite, ToolCall
from gatekeeper.plugin import CheckResult, SessionInfo, SuiteStage
from tests.helpers import call

PASS, UNKNOWN, CRASH = (CheckResult(outcome) for outcome in ("pass", "not_evaluable", "evaluator_error"))


@dataclass(kw_only=True)
class Scripted(SuiteStage):
    results: object

    def run(self, items):
        return self.results


def replying(*replies):
    """A suite whose agent gives these replies to the queries 0, 1, ..."""
    suite = Suite().agent(lambda query: replies[int(query)])
    for number in range(len(replies)):
        suite.case(str(number))
    return suite


def statuses(suite):
    return list(suite.run().statuses.values())


def test_it_passes_only_with_items_and_stages():
    assert replying("hello").non_empty().run().passed
    assert replying().non_empty().run().problems == ["there are no items"]
    assert replying("hello").run().problems == ["there are no stages"]
    assert not replying().non_empty().run()


def test_the_agent_runs_once_for_all_stages():
    asked = []
    Suite().agent(asked.append).case("a").case("b").non_empty().quality(lambda item: 1, min_score=0.5).run()
    assert asked == ["a", "b"]


def test_unscored_empty_and_errored_items_are_errors():
    assert statuses(replying("fine", " ", None, 7, ("a", "b"), ("a", [{}])).check(lambda item: True)) == [
        "pass",
        *["error"] * 5,
    ]
    assert statuses(replying("a", "b").stage(Scripted(results=[PASS, []]))) == ["pass", "error"]
    assert statuses(Suite().agent(str).case("a", "a").case("nothing is expected")) == ["pass", "error"]


def test_an_asserted_failure_outranks_an_error():
    assert statuses(replying("").non_empty()) == ["fail"]
    assert statuses(replying("a").check(lambda item: 1 / 0).check(lambda item: False)) == ["fail"]


def test_an_expected_answer_is_always_checked():
    suite = Suite().agent(str).case("It is  SUNNY\ntoday", "sunny today").case("rain", ["rain", "wind"])
    assert statuses(suite) == ["pass", "fail"]
    assert statuses(replying("a").non_empty().contains_expected()) == ["error"]
    with pytest.raises(GatekeeperError, match="anything would meet it"):
        Suite().case("q", " ")


def test_expected_tools():
    suite = replying(("a", [{"tool": "Pay"}]), ("a", [call("look")]), ("a", []), "calls unknown")
    assert statuses(suite.expected_tools("pay")) == ["pass", "fail", "fail", "error"]


def test_an_argument_expectation_with_nothing_to_compare_fails():
    calls = [
        call("pay", amount=1),
        call("pay", amount=True),
        call("pay"),
        ToolCall("pay"),
        ToolCall("pay", "{"),
        call(),
    ]
    suite = replying(*(("a", [each]) for each in calls), "calls unknown").expected_arguments("pay", {"amount": 1})
    assert statuses(suite) == ["pass", *["fail"] * 6]
    with pytest.raises(GatekeeperError, match="'arguments' is empty"):
        Suite().expected_arguments("pay", {})


def test_a_check_that_raises_costs_one_item():
    report = replying("1", "captured words", "2").check(lambda item: int(item.answer) > 0, name="positive").run()
    assert list(report.statuses.values()) == ["pass", "error", "pass"]
    assert "captured words" not in str(report.to_dict())
    assert "captured words" in str(report.to_dict(show_values=True)["stages"])


def test_only_true_passes_a_custom_check():
    returned = [True, (True, "fine"), False, (False, "too long"), "too long", 1, None]
    report = replying(*"0123456").check(lambda item: returned[int(item.answer)]).run()
    assert list(report.statuses.values()) == ["pass", "pass", "fail", "fail", "error", "error", "error"]
    assert report.stages[0].items[3].results[0].reason == "too long"


def test_an_assertion_in_a_check_is_a_failure_and_a_check_may_be_async():
    async def short(item):
        assert len(item.answer) < 2
        return True

    assert statuses(replying("a", "long").check(short)) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("score", "status"),
    [(0.7, "pass"), (0.69, "fail"), (None, "error"), (float("nan"), "error"), (70, "error"), (True, "error")],
)
def test_a_low_missing_or_nan_quality_does_not_pass(score, status):
    assert replying("a").quality(lambda item: score, min_score=0.7).run().status == status


@pytest.mark.parametrize(
    "results", [[PASS], [PASS] * 3, None, (1 / 0 for _ in "a")], ids=["few", "many", "none", "raises"]
)
def test_a_broken_stage_is_an_error_that_no_tolerance_covers_and_the_others_run(results):
    suite = replying("a", "b").stage(Scripted(results=results)).quality(lambda item: 1, min_score=1)
    report = suite.tolerate(evaluator_error=9).run()
    assert (report.passed, [stage.status for stage in report.stages]) == (False, ["error", "pass"])
    assert (report.trust.score, report.trust.coverage) == (100, 0.5)


@pytest.mark.parametrize(
    ("results", "tolerance", "passed"),
    [
        ([PASS, UNKNOWN], {}, False),
        ([PASS, CRASH], {}, False),
        ([PASS, UNKNOWN], {"not_evaluable": 1}, True),
        ([PASS, UNKNOWN, UNKNOWN], {"not_evaluable": 1}, False),
        ([PASS, CRASH], {"not_evaluable": 1}, False),
        ([PASS, CRASH], {"evaluator_error": 0.5}, True),
        ([PASS, CRASH], {"evaluator_error": 0.49}, False),
        ([PASS, [UNKNOWN, CRASH]], {"not_evaluable": 1}, False),
        ([PASS, [UNKNOWN, CheckResult("fail")]], {"not_evaluable": 1}, False),
        ([UNKNOWN], {"not_evaluable": 1}, False),
    ],
)
def test_tolerances(results, tolerance, passed):
    assert replying(*"a" * len(results)).stage(Scripted(results=results)).tolerate(**tolerance).run().passed is passed


def test_the_agents_errors_are_neither_tolerated_nor_the_instruments():
    suite = replying("a", "").case("raises").check(lambda item: True).tolerate(not_evaluable=9, evaluator_error=9)
    report = suite.run()
    assert (report.passed, {rate.times for rate in report.health.values()}) == (False, {0})


def test_the_assertion_names_every_failing_item():
    replying("a").non_empty().run().assert_passed()
    with pytest.raises(AssertionError) as failure:
        replying("a", *[""] * 50).non_empty().run().assert_passed()
    assert str(failure.value).splitlines() == [
        "the suite suite did not pass: 1 of 51 items passed",
        *(f"  case-{number}: fail in checks: non_empty: the answer is empty" for number in range(2, 52)),
    ]


def test_an_async_agent_keeps_one_loop_with_or_without_a_running_one():
    loops = []

    async def agent(query):
        loops.append(asyncio.get_running_loop())
        return query

    suite = Suite().agent(agent).case("a", "a").case("b", "b")

    async def main():
        assert suite.run().passed and (await suite.arun()).passed
        assert loops[-2:] == [asyncio.get_running_loop()] * 2

    assert suite.run().passed and loops[0] is loops[1]
    asyncio.run(main())


@pytest.mark.parametrize("kind", ["blocks", "awaits", "blocks its loop"])
def test_a_time_out_costs_one_query(kind):
    release, cancelled = threading.Event(), threading.Event()

    def plain(query):
        return release.wait(20) if query == "slow" else query

    async def agent(query):
        if kind == "awaits" and query == "slow":
            try:
                await asyncio.sleep(20)
            finally:
                cancelled.set()
        return plain(query)

    report = Suite().agent(plain if kind == "blocks" else agent, timeout=0.5).case("slow").case("ok").non_empty().run()
    release.set()
    slow, fine = report.stages[0].items
    assert (slow.results[0].reason, fine.status) == ("the agent gave no answer within 0.5 s", "pass")
    assert kind != "awaits" or cancelled.wait(5)


def test_an_agent_that_exits_does_not_end_the_run():
    async def agent(query):
        sys.exit(0)

    assert statuses(Suite().agent(sys.exit).case("a").non_empty()) == ["error"]
    assert asyncio.run(Suite().agent(agent).case("a").non_empty().arun()).status == "error"


def test_sessions_that_are_cut_empty_or_absent_do_not_pass():
    events = [
        *(Message("assistant", "done", session=session) for session in ("whole", "cut")),
        SessionInfo(truncated=True, session="cut"),
        SessionInfo(session="empty"),
    ]
    report = Suite().captures(events).case(id="absent").check(lambda item: True).run()
    assert report.statuses == {"whole": "pass", "cut": "error", "empty": "error", "absent": "error"}


def test_a_saved_report_is_never_overwritten(tmp_path):
    suite = replying("a").non_empty()
    saved = suite.run().save(tmp_path / "report.json")
    before = saved.read_text()
    with pytest.raises(GatekeeperError, match="never overwritten"):
        suite.run().save(saved)
    assert saved.read_text() == before
    assert suite.run().save(tmp_path) != suite.run().save(tmp_path)
