"""`end_session` while calls of the session are under way."""

import asyncio
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatekeeper import Guard, ToolCall, read_capture, replay
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._live.recorder import Recorder, RecordingError
from tests.helpers import call, load, policy_text

REDACT = '[[result_gate]]\ntype = "pattern"\npattern = "4711"\naction = "redact"\n'
POLICY = load(policy_text({"type": "budget", "max_calls": 3}) + REDACT)


def records(file):
    return [(type(event).__name__, event.session) for event in read_capture(file) if hasattr(event, "session")]


def changes(file):
    return list(replay(read_capture(file), baseline="recorded", candidate=POLICY).divergences)


@pytest.mark.parametrize("session", ["s", None])
def test_threads_that_end_a_shared_session_leave_a_recording_that_replays(tmp_path, session):
    guard = Guard(POLICY, record=tmp_path / "r", on_block="return")
    read = guard.tool(lambda: time.sleep(0.001) or "4711", name="read", session=session)

    def work(number):
        if number % 7 == 0:
            guard.end_session(session)
        return read()

    with ThreadPoolExecutor(4) as pool:
        shown = Counter(text[:7] for text in pool.map(work, range(800)))
    assert shown.keys() == {"███████", "Blocked"}
    assert changes(tmp_path / "r") == []
    spent, running, results = Counter(), set(), 0
    for event in read_capture(tmp_path / "r"):
        match type(event).__name__:
            case "ToolCall" if event.verdict["action"] == "allow":
                spent[event.session] += 1
                running.add((event.session, event.id))
                assert spent[event.session] <= 3
            case "ToolResult":
                running.remove((event.session, event.id))
                results += 1
            case "SessionEnd":
                del spent[event.session]
                assert event.session not in dict(running)
    assert results == shown["███████"]


@pytest.mark.parametrize("kind", ["async", "returns a coroutine"])
@pytest.mark.parametrize("cancelled", [False, True])
def test_a_session_ends_after_its_last_call_while_its_id_starts_afresh(tmp_path, kind, cancelled):
    guard, release = Guard(POLICY, record=tmp_path / "r", on_block="return"), asyncio.Event()

    async def wait():
        await release.wait()
        return "4711"

    slow = guard.tool(wait if kind == "async" else lambda: wait(), name="slow", session="s")
    quick = guard.tool(lambda: "ok", name="quick", session="s")

    async def main():
        task = asyncio.create_task(slow())
        await asyncio.sleep(0)
        guard.end_session("s")
        assert [quick()[:2] for _ in range(4)] == ["ok", "ok", "ok", "Bl"]
        task.cancel() if cancelled else release.set()
        await asyncio.wait([task])
        assert cancelled or task.result() == "████████"

    asyncio.run(main())
    guard.end_session("s")
    quick()
    first = ["ToolCall", *([] if cancelled else ["ToolResult"]), "SessionEnd"]
    assert [kind for kind, session in records(tmp_path / "r") if session == "s"] == [*first, "ToolCall", "ToolResult"]
    assert {session[:2] for _, session in records(tmp_path / "r")} == {"s", "s~"}
    assert changes(tmp_path / "r") == []


def test_an_end_that_could_not_be_recorded_does_not_join_two_sessions(tmp_path, monkeypatch):
    def fail(*events):
        raise RecordingError("the disk is full")

    guard = Guard(POLICY, record=tmp_path / "r")
    read = guard.tool(lambda: "ok", name="read", session="s")
    for _ in range(3):
        read()
    with monkeypatch.context() as patch, pytest.raises(RecordingError):
        patch.setattr(Recorder, "write", fail)
        guard.end_session("s")
    assert read() == "ok"
    assert changes(tmp_path / "r") == []


def test_a_session_that_is_over_judges_nothing(tmp_path):
    enforcer = Enforcer(POLICY, record=tmp_path / "r")
    session = enforcer.session("s")
    enforcer.end("s")
    assert session.check(call("read")).refusal == "Blocked by Gatekeeper: the session has ended."
    assert not any(isinstance(event, ToolCall) for event in read_capture(tmp_path / "r"))
