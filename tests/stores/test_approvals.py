"""Asks that are kept in a store."""

from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from gatekeeper import Approvals, GatekeeperError, ToolCall, read_capture
from gatekeeper._live.conversation import Conversation
from gatekeeper._live.guard import parts_of
from gatekeeper.plugin import Approval
from tests.stores.shop import ASK, DAILY, Shop


def paused(shop, session="a"):
    """A refund of 400 that waits in a framework, as a function that resumes it in some process."""

    def present(shop, *, approved):
        enforcer, asker, *_ = parts_of(shop.guard)
        call = ToolCall("refund", {"amount": 400}, "c1", caller={"customer": "ann"})
        return Conversation(enforcer.session(session), asker, enforcer.off_loop).present_call(call, approved)

    flight = present(shop, approved=False)
    assert flight.asks
    flight.pause()
    return lambda shop: present(shop, approved=True).decision


def answers(store):
    return [(each.approved, each.by) for each in read_capture(store) if isinstance(each, Approval)]


@pytest.mark.parametrize(("action", "runs"), [("approve", True), ("deny", False)])
def test_the_command_answers_a_guard_that_waits(store, cli, action, runs):
    shop = Shop(store, ASK, DAILY, ask="store", ask_timeout=60)
    assert shop.refund(1)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(shop.refund, 400, note="\x1b[2J")
        while not (listed := cli("approvals", "--store", store, "--format", "json").json["waiting"]):
            sleep(0.02)
        shown = cli("approvals", "list", "--store", store).out
        assert all(word in shown for word in (listed[0]["id"], "large: amount is above 300", "400", "ann"))
        assert "\x1b" not in shown
        assert cli("approvals", action, listed[0]["id"], "--store", store, "--by", "ines").code == 0
        assert waiting.result() == runs
    again = cli("approvals", "approve", listed[0]["id"], "--store", store)
    assert (again.code, "answered already" in again.err) == (2, True)
    assert answers(store) == [(runs, "ines")]
    assert shop.refund(200, "other") != runs
    shop.assert_replays()


def test_a_denial_releases_the_charge_though_its_session_never_comes_back(store):
    resume, shop = paused(Shop(store, ASK, DAILY)), Shop(store, ASK, DAILY)
    assert not shop.refund(200, "b")
    Approvals(store).answer(Approvals(store).waiting()[0]["id"], False, by="ines")
    assert answers(store) == [(False, "ines")]
    assert shop.refund(200, "b")
    assert "approval was refused" in resume(shop).refusal
    assert answers(store) == [(False, "ines")]
    shop.assert_replays()


def test_an_ask_expires_and_releases_its_charge(store):
    first = Shop(store, ASK, DAILY, ask_timeout=0.05)
    resume, shop = paused(first), Shop(store, ASK, DAILY)
    (row,) = parts_of(shop.guard)[0].stored.database.pending()
    sleep(0.06)
    assert Approvals(store).waiting() == []
    with pytest.raises(GatekeeperError, match="expired"):
        Approvals(store).answer(row.id, True, by="ines")
    assert shop.refund(300, "b")
    assert "no approval came in time" in resume(shop).refusal
    assert answers(store) == [(False, None)]
    shop.assert_replays()


def test_of_processes_that_resume_one_call_only_one_runs_it(store):
    resume, shops = paused(Shop(store, ASK)), [Shop(store, ASK) for _ in range(4)]
    with ThreadPoolExecutor() as threads:
        assert sorted(each.action for each in threads.map(resume, shops)) == ["allow", "block", "block", "block"]
    assert answers(store) == [(True, None)]


def test_of_people_who_answer_at_once_only_one_does(store):
    paused(Shop(store, ASK))
    (waiting,) = Approvals(store).waiting()
    with ThreadPoolExecutor() as threads:
        tries = [threads.submit(Approvals(store).answer, waiting["id"], True, by=name) for name in "abcd"]
    assert [each.exception() for each in tries].count(None) == 1
