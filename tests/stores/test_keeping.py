"""What a store keeps, for how long, and who else can use it."""

import json
from random import Random
from time import sleep

import pytest

from gatekeeper import convert, read_capture
from gatekeeper._live.guard import parts_of
from gatekeeper._store.session_store import SessionStore
from gatekeeper.plugin import SessionEnd
from tests.hosts.hooking import Hook, action_of
from tests.stores.shop import DAILY, Shop

PER_SESSION = {"id": "own", "type": "budget", "arg": "amount", "max_total": 500}


def database_of(shop):
    return parts_of(shop.guard)[0].stored.database


def test_idle_sessions_and_spent_windows_expire(store):
    shop = Shop(f"{store}?session_days=0.000001", PER_SESSION, DAILY | {"window": 0.1})
    assert shop.refund(400)
    while len(database_of(shop).due(16)) < 2:
        sleep(0.05)
    assert Shop(store, PER_SESSION).refund(1, "other")
    assert database_of(shop).due(16) == []
    assert [each.session for each in read_capture(store) if isinstance(each, SessionEnd)] == ["s"]
    assert shop.refund(400)


@pytest.mark.parametrize("rows_at_once", [3, 1000])
def test_a_cache_follows_other_processes_however_much_it_holds(store, rows_at_once):
    database, random, expected = database_of(Shop(store)), Random(0), {}
    database.rows_at_once = rows_at_once
    stores = [SessionStore(database, "s") for _ in range(3)]
    keys = [*"abcdefghij", "\0", "x" * 500, "x" * 501]
    for number in range(300):
        with (each := random.choice(stores)).atomic():
            state = each.state("owner")
            if number % 97 == 96:
                each.clear()
                expected.clear()
            for key in random.sample(keys, random.randint(1, 5)):
                assert state.get(key) == expected.get(key)
                if random.random() < 0.4:
                    assert state.pop(key, None) == expected.pop(key, None)
                else:
                    state[key] = expected[key] = [number]
            assert number % 7 or dict(state) == expected


def test_files_of_several_replicas_replay_together_in_any_order(store, tmp_path):
    shops = [Shop(store, PER_SESSION, record=tmp_path / f"replica-{number}") for number in range(3)]
    assert [shops[number].refund(150) for number in (2, 0, 1, 0, 2)] == [True, True, True, False, False]
    shops[0].assert_replays(*(shop.capture for shop in shops))


def test_the_hook_shares_a_budget_with_a_guard(store, tmp_path):
    hook = Hook(tmp_path, DAILY, flags=["--store", store, "--caller", "customer=ann", "--record-in-store"])
    del hook.flags[6:8]
    assert Shop(store).refund(300)
    before = [hook.before({"amount": amount}, tool="refund", id=str(amount)) for amount in (201, 200)]
    assert list(map(action_of, before)) == ["block", "allow"]
    assert hook.after("ok", {"amount": 200}, tool="refund", id="200") is None
    assert not Shop(store).refund(1)
    Shop(store).assert_replays()


def test_a_hooks_session_keeps_its_state_when_the_policy_gains_a_shared_budget(tmp_path):
    assert action_of(Hook(tmp_path, PER_SESSION).before({"amount": 400}, tool="refund")) == "allow"
    hook = Hook(tmp_path, PER_SESSION, DAILY, flags=["--caller=customer=ann"])
    sent = [("s", 101), ("other", 450), ("third", 51), ("s", 50)]
    answers = [hook.before({"amount": amount}, tool="refund", session_id=session) for session, amount in sent]
    assert list(map(action_of, answers)) == ["block", "allow", "block", "allow"]


def test_install_passes_the_store_and_the_caller_on(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    policy = Hook(tmp_path, DAILY).policy
    ran = cli("install", "codex", "--policy", policy, "--store", "sqlite:///store.db", "--caller", "customer=ann")
    assert f"--store sqlite:///{tmp_path}/store.db --caller customer=ann" in json.dumps(ran.json)


def test_a_store_is_not_taken_for_a_pipe(cli, tmp_path):
    shop = Shop(store := f"sqlite:///{tmp_path}/store.db")
    assert [shop.refund(400), shop.refund(400)] == [True, False]
    file = Hook(tmp_path, DAILY).policy
    assert "To see why:" in cli("check", store, "--policy", file).out
    assert (
        cli("slice", store, "--policy", file, "--call", "s#2", "--format", "json").json["envelope"]["inputs"][0]["name"]
        == store
    )


def test_a_session_has_the_caller_that_any_process_gave_last(store):
    first, second = Shop(store), Shop(store)
    assert [first.refund(1, customer="guest"), second.refund(500), first.refund(400, customer=None)] == [
        True,
        True,
        False,
    ]
    assert first.refund(400, customer="guest")
    first.assert_replays()


@pytest.mark.parametrize("budget", [DAILY, DAILY | {"scope": "session"}])
def test_replicas_recordings_convert_to_one_with_the_same_verdicts(cli, tmp_path, budget):
    files = [tmp_path / "1.jsonl", tmp_path / "2.jsonl"]
    first, second = (Shop(f"sqlite:///{tmp_path}/store.db", budget, record=file) for file in files)
    assert [second.refund(50), first.refund(400), second.refund(300)] == [True, True, False]
    (joined := tmp_path / "joined.jsonl").write_text(cli("convert", *files).out)
    assert joined.read_text() == "".join(convert(read_capture(*files)))
    first.assert_replays(joined)


@pytest.mark.parametrize(
    "words",
    [
        "approvals postgresql://keeper:HUNTER2@127.0.0.1/x",
        "approvals list a postgresql://keeper:HUNTER2@127.0.0.1/x --store sqlite:///a",
        "approvals --store postgresql:/keeper:HUNTER2@127.0.0.1/x",
        "approvals --store keeper:HUNTER2@127.0.0.1/x",
        "stats postgres//keeper:HUNTER2@127.0.0.1/x",
        "approvals --store postgres//keeper:HUNTER2@127.0.0.1/x",
        "stats postgresql:keeper:HUNTER2@127.0.0.1/x",
    ],
)
def test_a_mistyped_command_shows_no_password(cli, words):
    ran = cli(*words.split())
    assert (ran.code, "HUNTER2" in ran.err, "127.0.0.1/x" in ran.err) == (2, False, True), ran.err
