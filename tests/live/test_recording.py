import json
import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from itertools import cycle

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from gatekeeper import Guard, Message, ToolCall, check, read_capture, replay
from gatekeeper._engine.policy import compiled_of
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._live.recorder import Recorder, RecordingError
from tests.helpers import call, load, policy, policy_text

GATES = [
    {"type": "budget", "arg": "amount", "max_total": 100, "count": "succeeded"},
    {"type": "budget", "tools": "read", "max_calls": 2, "window": "1h"},
    {"type": "argument_limit", "tools": "pay", "arg": "amount", "max": 20, "action": "ask"},
    {"type": "clamp", "arg": "amount", "max": 50},
    {"type": "budget", "arg": "amount", "max_total": 30, "mode": "observe"},
    {"type": "repeat", "max": 2},
    {"type": "sequence", "tools": "read", "requires": "pay"},
    {"type": "block_storm", "max": 6},
]
RESULT_GATE = '[[result_gate]]\ntype = "size"\nmax = 1\n'
POLICIES = [policy(*GATES), policy(*GATES[::-1], after_mutate="recheck"), policy(*GATES[2:4])]
POLICIES.append(load(policy_text(*GATES) + RESULT_GATE))
SHARED = {"scope": "shared", "key": "caller.customer"}
POLICIES += [
    policy(*(gate | SHARED if gate["type"] == "budget" else gate for gate in GATES[:5]), after_mutate=after)
    for after in ("stop", "recheck")
]
AMOUNTS = st.sampled_from([1, 15, 30, 70, "x", math.nan, Decimal("20.5")])
STEPS = st.tuples(
    st.sampled_from(
        ["call"] * 4 + ["yes", "no", "edit", "retool", "again", "finish", "fail", "withdraw", "say", "end"]
    ),
    st.sampled_from("aab"),
    st.sampled_from(["pay", "pay", "read"]),
    AMOUNTS,
    st.sampled_from([None, "x", "y"]),
    st.sampled_from([None, 1, 2]),
)


def without_call_numbers(verdict):
    """After an `end`, a live session counts from 1 again, and a replay counts on."""
    return re.sub(r'(#|"call": )[0-9]+', "", json.dumps(verdict))


def assert_replays_as_recorded(path, loaded):
    records = [json.loads(line) for line in path.read_text().splitlines()]
    recorded = [each["verdict"] for each in records if each["type"] in ("call", "approval") and "verdict" in each]
    report = check(read_capture(path), loaded)
    assert report.summary.unreadable == 0
    replayed = [row.verdict.to_dict(show_values=True) for row in report.verdicts if row.stage == "call"]
    assert list(map(without_call_numbers, replayed)) == list(map(without_call_numbers, recorded))
    results = [each["verdict"] for each in records if each["type"] == "result" and "verdict" in each]
    replayed = [row.verdict.to_dict(show_values=True) for row in report.verdicts if row.stage == "result"]
    assert replayed == [
        each for each in results if any(gate.gate.stage == "result" for gate in compiled_of(loaded).gates)
    ]
    return recorded


@pytest.mark.parametrize("store", ["memory", "sqlite", "postgresql"], indirect=True)
@settings(max_examples=60, phases=[Phase.generate])
@given(st.sampled_from(POLICIES), st.lists(STEPS, min_size=8, max_size=40))
def test_checking_a_recording_gives_the_recorded_verdicts(tmp_path_factory, store, loaded, steps):
    """With a store, the steps go to two processes in turn."""
    path, open_calls = tmp_path_factory.mktemp("recording") / "r.jsonl", {"a": [], "b": []}
    enforcers = cycle([Enforcer(loaded, record=path, store=store) for _ in range(2 if store else 1)])
    caller = {"customer": path.parent.name}
    next(enforcers).session("a").check(ToolCall("tool", {}, caller=caller))
    for step, name, tool, amount, id, turn in steps:
        enforcer = next(enforcers)
        session, waiting, decision = enforcer.session(name), open_calls[name], None
        asks = [each for each in waiting if each.action == "ask"]
        running = [each for each in waiting if each.proceeds]
        if step in ("call", "again"):
            decision = session.check(
                ToolCall(tool, {"amount": amount}, id=id, turn=turn, caller=caller), approved=step == "again"
            )
        elif step in ("yes", "no", "edit", "retool") and asks:
            edit = {"edit": {"arguments": {"amount": amount}}, "retool": {"tool": "read"}}.get(step, {})
            waiting.remove(asks[0])
            decision = session.answer(asks[0], step != "no", **edit)
        elif step in ("finish", "fail", "withdraw") and running:
            waiting.remove(chosen := running[-1 if turn else 0])
            if step == "withdraw":
                session.withdraw(chosen, "no")
            else:
                session.finish(chosen.call, amount, error=step == "fail")
        elif step == "say":
            session.message(Message("user", "go on"))
        elif step == "end":
            enforcer.end(name)
            waiting.clear()
        waiting += [] if decision is None else [decision]
    for name in open_calls:
        enforcer.end(name)
    assert_replays_as_recorded(path, loaded)


def test_a_call_withdrawn_after_its_approval_replays_as_released(tmp_path):
    session = Enforcer(POLICIES[0], record=tmp_path / "r").session()
    session.withdraw(session.check(call("pay", amount=50), approved=True), "no")
    session.check(call("pay", amount=60))
    assert_replays_as_recorded(tmp_path / "r", POLICIES[0])


def test_parallel_calls_are_recorded_in_the_order_decided(tmp_path):
    loaded = policy(*GATES[:4])
    guard = Guard(loaded, record=tmp_path / "r", ask=lambda request: request.arguments["amount"] % 2 == 0)

    @guard
    def pay(amount):
        if amount % 7:
            raise ValueError("declined")

    with ThreadPoolExecutor(12) as pool:
        for number in range(240):
            pool.submit(pay, number % 29)
    assert {each["action"] for each in assert_replays_as_recorded(tmp_path / "r", loaded)} >= {"allow", "block"}


def test_a_replay_shows_what_a_restart_without_a_store_let_through(tmp_path):
    capped = policy({"type": "budget", "arg": "amount", "max_total": 500})
    for _ in range(3):
        Guard(capped, record=tmp_path / "r").tool(lambda amount: None, name="tool", session="s")(400)
    assert [row.verdict.action for row in check(read_capture(tmp_path / "r"), capped).verdicts] == [
        "allow",
        *["block"] * 2,
    ]


def test_the_shadow_says_what_a_replay_would(tmp_path):
    shadow = policy({"type": "budget", "arg": "amount", "max_total": 40, "count": "succeeded"})
    session = Enforcer(policy(), shadow=shadow, record=tmp_path / "r").session()
    for amount, failed in [(30, True), (30, False), (30, False), (10, False)]:
        session.finish(session.check(call(amount=amount)).call, None, error=failed)
    calls = [event for event in read_capture(tmp_path / "r") if isinstance(event, ToolCall)]
    assert [each.verdict["shadow"]["action"] for each in calls] == ["allow", "allow", "block", "allow"]
    assert [row.index for row in replay(read_capture(tmp_path / "r"), candidate=shadow).divergences] == [3]


def test_values_that_are_not_json_read_back(tmp_path):
    arguments = {"day": date(2030, 1, 2), "tags": {"b", "a"}, "raw": b"\xff", "odd": "\ud800\u2028", "far": math.inf}
    Enforcer(policy(), record=tmp_path / "r").session().check(ToolCall("t", arguments))
    (read,) = read_capture(tmp_path / "r")
    assert read.arguments == arguments | {"day": "2030-01-02", "tags": ["a", "b"], "raw": "\ufffd"}


def test_a_line_torn_at_any_byte_is_removed(tmp_path):
    recorder = Recorder(path := tmp_path / "r")
    recorder.write(call("first"))
    kept = path.read_bytes()
    recorder.write(call("second"))
    whole = path.read_bytes()
    for size in range(len(kept), len(whole) - 1):
        path.write_bytes(whole[:size])
        recorder.write(call("second"))
        assert path.read_bytes() == whole
    path.write_bytes(kept + b'{"type": "call", "tool": "' + b"x" * 200_000)
    recorder.write(call("second"))
    assert path.read_bytes() == whole


@pytest.mark.parametrize("last", [b'{"type": "call", "tool": "typed"}', b"some notes"])
def test_any_other_last_line_is_kept(tmp_path, last):
    (path := tmp_path / "r").write_bytes(b'\xef\xbb\xbf{"tool": "first"}\n' + last)
    Recorder(path).write(call("next"))
    assert path.read_bytes().splitlines()[1] == last and json.loads(path.read_bytes().splitlines()[2])["tool"] == "next"


@pytest.mark.parametrize(
    "text", ["[[gate]]\n", "notes", '{"hooks": {}}', '{"type": "user"}\n', '{"type": "capture", "version": 2}\n']
)
def test_a_file_that_is_not_a_capture_is_left_alone(tmp_path, text):
    (path := tmp_path / "r").write_text(text)
    path.chmod(0o644)
    for attempt in (lambda: Guard(policy(), record=path), lambda: Recorder(path).write(call())):
        with pytest.raises(RecordingError, match="native capture"):
            attempt()
    assert (path.read_text(), path.stat().st_mode & 0o777) == (text, 0o644)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("spent", [0, 1])
def test_forked_workers_record_sessions_of_their_own(tmp_path, spent):
    loaded, path = policy({"type": "budget", "max_calls": 1}), tmp_path / "new" / "r"
    ping = Guard(loaded, record=path, on_block="return").tool(lambda: "ran", name="ping")
    for _ in range(spent):
        ping()
    for _ in range(2):
        if not (worker := os.fork()):
            try:
                ping()
            finally:
                os._exit(0)
        os.waitpid(worker, 0)
    calls = [event for event in read_capture(path) if isinstance(event, ToolCall)][spent:]
    assert [each.verdict["action"] for each in calls] == ["block" if spent else "allow"] * 2
    assert calls[0].session != calls[1].session and path.read_text().count('"gap"') == 2 * spent
    if not spent:
        assert_replays_as_recorded(path, loaded)


def test_the_file_is_private_and_must_be_a_file(tmp_path):
    (path := tmp_path / "r").touch(0o644)
    Recorder(path).write(call())
    assert path.stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(RecordingError, match="not a regular file"):
        Guard(policy(), record=tmp_path / "pipe")


def test_what_is_observed_hears_that_a_blocked_call_never_ran(tmp_path):
    """The observing gate blocks the first call, so that in its course the second fits the budget."""
    budget = {"type": "budget", "arg": "amount", "max_total": 100, "count": "succeeded"}
    loaded = policy({"type": "argument_limit", "arg": "amount", "max": 60, "mode": "observe"}, budget)
    session = Enforcer(loaded, record=tmp_path / "r").session()
    actions = [session.check(call(amount=amount)).action for amount in (70, 60, 30)]
    assert actions == ["allow", "block", "allow"]
    assert_replays_as_recorded(tmp_path / "r", loaded)
