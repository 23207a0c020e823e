"""Hook sessions stopped half-way, and what the release answered when they went on."""

import json
import shutil
import sqlite3
import sysconfig
from contextlib import closing
from pathlib import Path

from tests.compat.hook_runs import run_hook, stateful_hook
from tests.compat.stored import lasting, state_file

_ADDRESS = "Ines Maes, Harbour Lane 88, Ghent"


def _before(tool, id=None, /, **arguments):
    return {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments, "tool_use_id": id or tool}


def _after(tool, id, result, /, **arguments):
    return _before(tool, id, **arguments) | {"hook_event_name": "PostToolUse", "tool_response": result}


def _ran(tool, id, result, /, **arguments):
    return [_before(tool, id, **arguments), _after(tool, id, result, **arguments)]


def _for_gemini(event):
    name = {"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool"}[event["hook_event_name"]]
    return {key: value for key, value in event.items() if key != "tool_use_id"} | {"hook_event_name": name}


_EARLIER = [
    {"hook_event_name": "UserPromptSubmit", "prompt": "Write to ann@example.com about order 7."},
    *_ran("get_order", "g7", {"status": "pending", "email": "bo@example.com"}, order=7),
    *_ran("get_order", "g8", {"status": "pending"}, order=8),
    *_ran("cancel", "c8", "cancelled", order=8),
    *_ran("read_customer", "rc", _ADDRESS, id=3),
    *_ran("refund", "r1", "refunded", amount=20.5),
    _before("refund", "asked", amount=45),
    _before("get_order", "waiting", order=9),
    *[_before("coupon", f"k{n}", customer=customer) for n, customer in enumerate(["007", 7, "Ann", "Bo", "bo "])],
    *_ran("deploy", "d1", "done"),
    _before("deploy", "failing"),
    _before("invoice", "i1", customer="007"),
    _before("search", "s1", text="lamp"),
    _before("delete_account"),
]
# What each event shows, the action that it must get, and the event.
_LATER = [
    ("the budget is still spent", "block", _before("refund", "r2", amount=35)),
    ("the open ask is answered", "allow", _after("refund", "asked", "refunded", amount=45)),
    ("the ask was charged once", "allow", _before("refund", "r3", amount=34.5)),
    ("the earlier block counts", "block", _before("admin")),
    ("the fact is known", "allow", _before("cancel", "c7", order="7")),
    ("no result, no fact", "block", _before("cancel", "c9", order=9)),
    ("the waiting call gets its result", "allow", _after("get_order", "waiting", {"status": "pending"}, order=9)),
    ("that result meets a requirement", "allow", _before("ship", "h9", order=9)),
    ("an earlier call rules this out", "block", _before("ship", "h8", order=8)),
    ("the budget of a padded number", "block", _before("coupon", "k5", customer="007")),
    ("the budget of a number", "block", _before("coupon", "k6", customer=7)),
    ("the budget of a text", "block", _before("coupon", "k7", customer="BO")),
    ("a budget with room", "allow", _before("coupon", "k8", customer="ann")),
    ("the window is full", "block", _before("deploy", "d2")),
    (
        "the waiting call fails",
        "allow",
        _before("deploy", "failing") | {"hook_event_name": "PostToolUseFailure", "error": "no"},
    ),
    ("the failure gave its charge back", "allow", _before("deploy", "d3")),
    ("a repeat", "block", _before("invoice", "i2", customer=7)),
    ("another spelling is no repeat", "allow", _before("invoice", "i3", customer="7")),
    ("the message and the result vouch", "allow", _before("mail", "m1", to=["ann@example.com", "bo@example.com"])),
    ("nothing vouches", "block", _before("mail", "m2", to="x@example.com")),
    ("the source is tracked", "block", _before("fetch", text=_ADDRESS)),
    ("the observing gate objects, and the id is taken", "allow", _before("search", "s1", text="desk")),
]
# Gemini CLI sends no ids, so its waiting calls are kept in another way.
_GEMINI_EARLIER = [_for_gemini(_before("get_order", order=order)) for order in (1, 2)]
_GEMINI_LATER = [
    ("the older call gets its result", "allow", _for_gemini(_after("get_order", "", {"status": "pending"}, order=1))),
    ("the fact is the older call's", "allow", _for_gemini(_before("cancel", order=1))),
    ("the newer call still waits", "block", _for_gemini(_before("cancel", order=2))),
]
# The name that is not ASCII pins how names are spelt for the hash.
_SESSIONS = {"claude-code": ("first", _EARLIER, _LATER), "gemini": ("zwölf", _GEMINI_EARLIER, _GEMINI_LATER)}


def write(folder):
    (folder / "hook").mkdir()
    for host, (session, earlier, later) in _SESSIONS.items():
        command = stateful_hook(Path(sysconfig.get_path("scripts")), folder, host)
        common, recording = {"session_id": session, "cwd": "/shop"}, folder / f"hook/{host}.jsonl"
        for event in earlier:
            assert run_hook(command, common | event, folder)["exit"] == 0, event
        _dump(state_file(folder / "state", folder / "inputs/stateful.toml", session), folder / f"hook/{host}.sql")
        so_far, steps = recording.read_text(), []
        for shows, action, event in later:
            length = len(recording.read_text())
            answer = run_hook(command, common | event, folder)
            assert answer["exit"] == 0 and ("deny" in json.dumps(answer)) == (action == "block"), (shows, answer)
            recorded = [json.loads(line) for line in recording.read_text()[length:].splitlines()]
            steps.append({"shows": shows, "event": common | event, **lasting({"answer": answer, "recorded": recorded})})
        (folder / f"hook/{host}.later.jsonl").write_text("".join(json.dumps(step) + "\n" for step in steps))
        recording.write_text(so_far)
    shutil.rmtree(folder / "state")


def _dump(file, to):
    assert file.exists(), "the state file has another name than `state_file` gives"
    with closing(sqlite3.connect(file)) as database:
        [(version,)] = database.execute("PRAGMA user_version")
        to.write_text("\n".join([f"PRAGMA user_version = {version};", *database.iterdump(), ""]))
