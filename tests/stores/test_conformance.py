"""What holds in memory, in SQLite and in PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from gatekeeper import check, read_capture
from tests.stores.shop import ASK, DAILY, Shop

pytestmark = pytest.mark.parametrize("store", ["memory", "sqlite", "postgresql"], indirect=True)


@pytest.fixture
def shops(store, tmp_path):
    """Gives processes in turn. Memory has only one."""

    def start(*gates, **settings):
        settings |= {} if store else {"record": tmp_path / "recording"}
        return cycle([Shop(store, *gates, **settings) for _ in range(3 if store else 1)]).__next__

    return start


def test_a_customer_has_one_budget_in_all_conversations(shops):
    shop = shops()
    spent = [(400, "a", "ann"), (101, "b", "ann"), (400, "c", "bob"), (100, "d", "ann"), (1, "a", "ann")]
    assert [shop().refund(*each) for each in spent] == [True, False, True, True, False]
    shop().assert_replays()


def test_a_conversation_has_one_budget_until_it_ends(shops):
    shop = shops({"type": "budget", "arg": "amount", "max_total": 500})
    assert [shop().refund(400) for _ in range(3)] == [True, False, False]
    shop().guard.end_session("s")
    assert [shop().refund(400) for _ in range(3)] == [True, False, False]
    shop().assert_replays()


def test_an_unknown_caller_blocks_and_a_known_one_is_remembered(shops):
    shop = shops()
    first = shop()
    assert not first.refund(1, customer=None)
    assert "caller.customer is not known" in first.refusal
    assert [shop().refund(300), shop().refund(200, customer=None), shop().refund(1, "other")] == [True, True, False]
    shop().assert_replays()


def test_a_denial_releases_only_its_own_sessions_charge(shops):
    shop = shops(ASK, DAILY, ask=lambda request: False)
    assert [shop().refund(100, "a"), shop().refund(350, "b")] == [True, False]
    assert [shop().refund(300, "c"), shop().refund(101, "d"), shop().refund(100, "e")] == [True, False, True]
    shop().assert_replays()


def test_a_failure_gives_the_charge_back_even_from_a_page(shops):
    shop = shops(DAILY | {"count": "succeeded"})

    def slow_failure(amount):
        assert all(shop().refund(1, f"meanwhile-{number}") for number in range(60))
        raise LookupError

    with (first := shop()).guard.session("slow", caller={"customer": "ann"}), pytest.raises(LookupError):
        first.guard.tool(slow_failure, name="refund")(400)
    assert [shop().refund(441), shop().refund(440)] == [False, True]
    shop().assert_replays()


def test_an_amount_may_come_from_a_look_up_in_another_process(shops):
    gate = {key: value for key, value in DAILY.items() if key != "arg"} | {"amount": "total"}
    top = {
        "fact": [{"name": "order", "tools": ["get"], "key": "id"}],
        "define": {"total": "facts.order[args.id].total"},
    }
    shop = shops(gate, top=top)
    assert not shop().call("refund", id="A")
    assert shop().call("get", id="A", result={"total": "300"})
    assert [shop().call("refund", id="A") for _ in range(2)] == [True, False]
    shop().assert_replays()


@pytest.mark.parametrize(
    "odd", ["\0", "\ud800", "'; DROP TABLE state; --", "{}%s\\", "é" * 5000], ids=lambda odd: ascii(odd[:9])
)
def test_any_text_is_kept_as_it_is(shops, odd):
    top = {"fact": [{"name": "seen", "tools": ["get"], "key": "id"}]}
    known = {"type": "cel", "tools": ["refund"], "expression": "size(facts.seen) != 1 || !(args.id in facts.seen)"}
    shop = shops(known, DAILY, top=top)
    assert shop().call("get", odd, odd, id=odd, result={"note": odd})
    assert [shop().refund(300, odd, odd, id=each) for each in (odd + "x", odd, odd)] == [False, True, False]
    shop().assert_replays()


def test_threads_never_overspend_two_budgets(shops):
    shop = shops(DAILY | {"max_total": 30}, DAILY | {"id": "all", "key": "'shop'", "max_total": 70})
    calls = [(shop(), f"s{number % 7}", f"c{number % 3}") for number in range(150)]
    with ThreadPoolExecutor(8) as threads:
        ran = list(threads.map(lambda each: each[0].refund(1, *each[1:]) and each[2], calls))
    assert sum(map(bool, ran)) == 70
    assert max(map(ran.count, ("c0", "c1", "c2"))) <= 30
    shop().assert_replays()


def test_a_chain_names_the_other_sessions_calls(shops):
    shop = shops()
    assert [shop().refund(300, "a"), shop().refund(300, "b")] == [True, False]
    *_, blocked = check(read_capture(shop().capture), shop().policy).verdicts
    for chain in (blocked.verdict.provenance.to_dict(), blocked.call.verdict["provenance"]):
        assert [link["ref"] for link in chain["contributing"][0]["contributing"]] == ["a#1"]
