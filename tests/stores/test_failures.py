"""A store that is down, slow, full, foreign or misnamed."""

import asyncio
import fcntl
import sqlite3
from contextlib import closing
from threading import Timer

import pytest

from gatekeeper import Blocked, GatekeeperError, Guard, ToolCall, read_capture
from tests.helpers import policy, policy_text
from tests.postgres_relay import PostgresRelay
from tests.postgres_server import PASSWORD
from tests.stores.shop import DAILY, Shop


@pytest.fixture
def relay(postgres):
    with closing(PostgresRelay(postgres.new_database())) as relay:
        yield relay


def execute(store, statement):
    if store.startswith("sqlite"):
        connection = sqlite3.connect(store.removeprefix("sqlite:///"), isolation_level=None)
    else:
        connection = pytest.importorskip("psycopg").connect(store, autocommit=True)
    with closing(connection):
        connection.execute(statement)


def test_round_trips(relay):
    shop = Shop(relay.url, DAILY, {"type": "forbidden_tool", "tools": ["drop"]}, record=None)
    assert shop.refund(1)
    for step, most in [(lambda: shop.refund(1), 3), (lambda: shop.refund(1, "new"), 3), (lambda: shop.refund(501), 3)]:
        relay.round_trips = 0
        step()
        assert relay.round_trips == most
    relay.round_trips = 0
    assert (shop.call("look_up"), shop.call("drop"), relay.round_trips) == (True, False, 0)


def test_a_restart_blocks_calls_while_it_lasts_and_loses_nothing(postgres):
    shop = Shop(postgres.new_database())
    assert shop.refund(300)
    postgres.crash()
    try:
        assert not shop.refund(1)
    finally:
        postgres.start()
    assert shop.refusal.startswith("Blocked by Gatekeeper: the store cannot be used")
    assert [shop.refund(201), shop.refund(200)] == [False, True]
    shop.assert_replays()


def test_a_server_that_stalls_blocks_the_call_and_not_the_event_loop(relay):
    guard, ticks = Shop(f"{relay.url}&deadline=0.5").guard, []

    @guard.tool
    async def refund(amount):
        return "done"

    async def meanwhile():
        while True:
            ticks.append(await asyncio.sleep(0.01))

    async def run():
        with guard.session("s", caller={"customer": "ann"}):
            assert await refund(300) == "done"
            relay.flowing.clear()
            ticking = asyncio.create_task(meanwhile())
            with pytest.raises(Blocked, match=r"no answer within 0\.5 s"):
                await refund(100)
            ticking.cancel()
            relay.flowing.set()
            assert await refund(200) == "done"

    asyncio.run(run())
    assert len(ticks) > 2


@pytest.mark.parametrize(("lost", "runs"), [("reply", True), ("request", False)])
def test_a_commit_that_gets_no_reply_is_charged_once_or_not_at_all(relay, lost, runs):
    shop = Shop(relay.url)
    assert shop.refund(100)
    relay.lose = lost
    assert (shop.refund(200), relay.lose) == (runs, None)
    left = 200 if runs else 400
    assert [shop.refund(left + 1), shop.refund(left)] == [False, True]
    shop.assert_replays()


def test_a_write_that_fails_keeps_neither_the_charge_nor_the_record(store):
    shop = Shop(store)
    assert shop.refund(300)
    table = "records" if store.startswith("sqlite") else "gatekeeper_records"
    execute(store, f"ALTER TABLE {table} RENAME TO elsewhere")
    assert not shop.refund(200)
    execute(store, f"ALTER TABLE elsewhere RENAME TO {table}")
    assert [shop.refund(200), shop.refund(1)] == [True, False]
    assert sum(isinstance(each, ToolCall) for each in read_capture(store)) == 3


def test_a_failure_inside_a_gate_does_not_break_the_gate(store):
    shop = Shop(store, DAILY | {"when": "true", "key": "args.amount > 1"})
    assert shop.refund(300)
    table = "state" if store.startswith("sqlite") else "gatekeeper_state"
    execute(store, f"ALTER TABLE {table} RENAME TO elsewhere")
    assert not shop.refund(200)
    assert "the store cannot be used" in shop.refusal
    execute(store, f"ALTER TABLE elsewhere RENAME TO {table}")
    assert [shop.refund(200), shop.refund(2)] == [True, False]


def test_a_file_that_stays_locked_blocks_the_call(tmp_path):
    shop = Shop(f"sqlite:///{tmp_path}/store.db?deadline=0.2")
    assert shop.refund(300)
    with (tmp_path / "store.db-lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not shop.refund(1)
        assert "another process keeps it locked" in shop.refusal
        Timer(0.01, fcntl.flock, (lock, fcntl.LOCK_UN)).start()
        assert Shop(f"sqlite:///{tmp_path}/store.db").refund(200)


def test_a_newer_format_is_refused(store, cli):
    assert Shop(store).refund(1)
    execute(store, "PRAGMA user_version = 2" if "sqlite" in store else "UPDATE gatekeeper_format SET version = 2")
    assert not (shop := Shop(store)).refund(1)
    assert "format version 2" in shop.refusal
    assert "format version 2" in cli("stats", store).err


def test_another_programs_database_is_left_alone(tmp_path):
    execute(url := f"sqlite:///{tmp_path}/shop.db", "CREATE TABLE orders (id)")
    before = (tmp_path / "shop.db").read_bytes()
    assert not (shop := Shop(url)).refund(1)
    assert ("not a Gatekeeper store" in shop.refusal, (tmp_path / "shop.db").read_bytes()) == (True, before)


def test_reading_a_store_that_is_not_there_makes_none(store, cli, tmp_path):
    for command in (["stats", store], ["approvals", "--store", store]):
        ran = cli(*command)
        assert (ran.code, "no such file" in ran.err or "has no Gatekeeper store" in ran.err) == (2, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"store": "store.db"}, "is not the URL of a store"),
        ({"store": "sqlite://store.db"}, "names no file"),
        ({"store": "sqlite:///store.db?dedline=1"}, "did you mean 'deadline'"),
        ({"store": "sqlite:///store.db?deadline=0"}, "above 0"),
        ({"record": True}, "no store to keep the recording in"),
        ({"record": "sqlite:///store.db"}, "record=True"),
        ({"ask": "store"}, "no store to wait in"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(settings, said):
    with pytest.raises(GatekeeperError, match=said):
        Guard(policy(), **settings)


@pytest.mark.parametrize(
    "form",
    [
        "{url}",
        "postgresql://keeper@{place}?password={password}",
        "postgresql://keeper:{password}x@{place}",
        "postgresql://keeper:{password}%zz@{place}",
        "postgresql://keeper:{password}@{place}?no_such=1",
        "postgresql+psycopg://keeper:{password}@{place}",
    ],
)
def test_no_message_or_report_has_the_password(postgres, cli, tmp_path, form):
    url = postgres.new_database()
    assert [Shop(url).refund(300) for _ in range(2)] == [True, False]
    url = form.format(url=url, place=url.partition("@")[2], password=PASSWORD)
    (file := tmp_path / "policy.toml").write_text(policy_text(DAILY))
    runs = [("replay", url, "--candidate", file, "--format", each) for each in ("text", "json", "markdown", "html")]
    runs += [("check", url, "--policy", file), ("stats", url), ("approvals", "--store", url), ("suggest", url)]
    runs += [("install", "codex", "--policy", file, "--store", url), ("slice", url, "--policy", file)]
    said = [part for arguments in runs for part in cli(*arguments)[1:]]
    try:
        (shop := Shop(url)).refund(300)
        said.append(shop.refusal)
    except GatekeeperError as failure:
        said.append(str(failure))
    assert [part for part in said if PASSWORD in part] == []
