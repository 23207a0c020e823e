"""Each host's contract, and what the hook keeps between events."""

import json
import os
import sys

import pytest

from gatekeeper import GatekeeperError, Policy, check, read_capture
from gatekeeper._hosts.hook import cache
from gatekeeper._hosts.hook.folders import state_folder
from gatekeeper._hosts.hook.handling import handle
from gatekeeper._hosts.hook.options import Options
from gatekeeper._policy import loading
from gatekeeper.plugin import HOSTS
from tests.helpers import policy_text
from tests.hosts.hooking import Hook, action_of

CAP = {"id": "cap", "type": "argument_limit", "arg": "amount", "max": 10}
CLAMP = {"type": "clamp", "arg": "amount", "max": 10}
TOTAL = {"id": "total", "type": "budget", "arg": "amount", "max_total": 100}
REFUSAL = "Blocked by policy gate 'cap': amount is above 10 (amount; limit 10)."
TOKEN = "gh" + "p_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1A2"
every_host = pytest.mark.parametrize("host", HOSTS)


def before(**fields):
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


@every_host
def test_a_block_and_no_objection(tmp_path, host):
    hook = Hook(tmp_path, CAP, host=host)
    denial = before(permissionDecision="deny", permissionDecisionReason=REFUSAL)
    assert hook.before({"amount": 11}) == ({"decision": "deny", "reason": REFUSAL} if host == "gemini" else denial)
    assert [hook.before({"amount": 1}), hook.after("done", {"amount": 1}), hook.prompt("hi")] == [None] * 3
    assert [record["type"] for record in hook.records()] == ["call", "call", "result", "message"]


@every_host
def test_a_rewrite(tmp_path, host):
    arguments = {"amount": 10, "to": "x"}
    assert Hook(tmp_path, CLAMP, host=host).before({"amount": 11, "to": "x"}) == {
        "claude-code": before(updatedInput=arguments),
        "codex": before(permissionDecision="allow", updatedInput=arguments),
        "gemini": {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}},
    }[host]  # fmt: skip


def test_claude_code_asks_and_the_result_shows_the_approval(tmp_path):
    hook = Hook(tmp_path, CAP | {"action": "ask"}, CLAMP | {"max": 50})
    answer = hook.before({"amount": 70})["hookSpecificOutput"]
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("ask", {"amount": 50})
    hook.after("paid", {"amount": 50})
    assert [(each["type"], each.get("approved")) for each in hook.records()[1:]] == [
        ("approval", True),
        ("result", None),
    ]


@pytest.mark.parametrize("host", ["codex", "gemini"])
def test_an_ask_that_cannot_be_put_is_a_block_and_is_released(tmp_path, host):
    hook = Hook(tmp_path, CAP | {"action": "ask", "tools": "pay"}, TOTAL, host=host)
    assert action_of(hook.before({"amount": 100})) == "block"
    assert action_of(hook.before({"amount": 100}, tool="other")) == "allow"
    assert hook.records()[1]["approved"] is False


def test_gemini_cannot_remove_an_argument(tmp_path):
    hook = Hook(tmp_path, TOTAL, {"type": "secrets", "action": "redact"}, host="gemini")
    assert "cannot remove an argument" in hook.before({"amount": 100, TOKEN: True})["reason"]
    assert action_of(hook.before({"amount": 100})) == "allow"


def test_gemini_results_find_their_calls_without_ids(tmp_path):
    hook = Hook(tmp_path, TOTAL | {"count": "succeeded"}, CLAMP | {"max": 60}, host="gemini")
    hook.before({"amount": 70})
    hook.before({"amount": 30})
    hook.after({"llmContent": "no", "error": {"message": "declined"}}, {"amount": 60})
    first, second, result = hook.records()
    assert first["id"] == result["id"] != second["id"]
    assert [action_of(hook.before({"amount": amount})) for amount in (71, 60)] == ["block", "allow"]


def test_a_failure_event_gives_a_charge_back(tmp_path):
    hook = Hook(tmp_path, TOTAL | {"count": "succeeded"})
    hook.before({"amount": 100})
    assert hook.send(hook.event(hook_event_name="PostToolUseFailure", error="declined")) is None
    assert action_of(hook.before({"amount": 100})) == "allow"


def test_state_is_by_policy_file_session_and_gate_id(tmp_path):
    hook = Hook(tmp_path, TOTAL)
    hook.before({"amount": 100})
    hook.policy.write_text(policy_text(CAP | {"max": 500}, TOTAL | {"max_total": 101}))
    assert [action_of(hook.before({"amount": amount})) for amount in (2, 1)] == ["block", "allow"]
    assert action_of(hook.before({"amount": 100}, session_id="../other\ud800")) == "allow"
    hook.flags[3] = str(hook.policy.rename(tmp_path / "another.toml"))
    assert action_of(hook.before({"amount": 100})) == "allow"


def test_damaged_state_blocks_only_its_own_session(tmp_path):
    hook = Hook(tmp_path, TOTAL)
    hook.before()
    next(hook.state.glob("sessions/*")).write_text("not a database" * 99)
    with pytest.raises(GatekeeperError, match="state cannot be used"):
        hook.before()
    assert hook.before(session_id="other") is None


def test_a_rule_on_paths_replays_after_the_link_is_gone(tmp_path):
    hook = Hook(tmp_path, {"type": "path", "arg": "file", "deny": ["**/.env"]})
    (link := tmp_path / "notes").symlink_to(tmp_path / ".env")
    assert action_of(hook.before({"file": "notes"}, cwd=str(tmp_path))) == "block"
    link.unlink()
    (row,) = check(read_capture(hook.record), loaded := Policy.load(hook.policy)).verdicts
    assert (row.verdict.action, hook.records()[0]["policy"]) == ("block", loaded.fingerprint)


def test_idle_sessions_expire(tmp_path):
    hook = Hook(tmp_path, TOTAL)
    hook.before({"amount": 100}, session_id="old")
    os.utime(next(hook.state.glob("sessions/*")), (0, 0))
    hook.before({"amount": 100}, session_id="recent")
    hook.before(session_id="new")
    actions = [action_of(hook.before({"amount": 1}, session_id=name)) for name in ("old", "recent")]
    assert actions == ["allow", "block"]


def test_everything_kept_is_private(tmp_path):
    hook = Hook(tmp_path, TOTAL)
    hook.before({"amount": 1})
    assert {path.stat().st_mode & 0o077 for path in (hook.record, hook.state, *hook.state.rglob("*"))} == {0}
    (hook.state / "cache").chmod(0o777)
    with pytest.raises(GatekeeperError, match="only you can write"):
        hook.before()


def test_the_default_state_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", "relative")
    assert state_folder(None) == str(tmp_path / ".local/state/gatekeeper")
    monkeypatch.setenv("XDG_STATE_HOME", "/var/state")
    assert state_folder(None) == "/var/state/gatekeeper"


def test_the_cache_is_dropped_when_anything_it_rests_on_changes(tmp_path, monkeypatch):
    base, loads, load = tmp_path / "base.toml", [], loading.read_policy
    monkeypatch.setattr(loading, "read_policy", lambda *given: loads.append(1) or load(*given))
    base.write_text(policy_text(CAP))
    hook = Hook(tmp_path, extends="base.toml")

    def edit_keeping_size_and_time():
        status = base.stat()
        base.write_text(policy_text(CAP | {"max": 99}))
        os.utime(base, ns=(status.st_atime_ns, status.st_mtime_ns))

    def install_a_package():
        (tmp_path / "site/other-2.0.dist-info").mkdir(parents=True)
        monkeypatch.syspath_prepend(tmp_path / "site")

    changes = [
        lambda: None,
        edit_keeping_size_and_time,
        install_a_package,
        lambda: monkeypatch.setattr(sys, "version", "another"),
        lambda: monkeypatch.setattr(cache, "VERSION", "another"),
        lambda: next(hook.state.glob("cache/*.json")).chmod(0o666),
        lambda: next(hook.state.glob("cache/*.json")).write_text("{"),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert [action_of(hook.before({"amount": 50})) for _ in range(2)] == ["block" if count == 1 else "allow"] * 2
        assert len(loads) == count


def test_a_shadow_is_recorded_and_a_broken_one_blocks_nothing(tmp_path):
    shadow = tmp_path / "shadow.toml"
    shadow.write_text(policy_text(TOTAL | {"max_total": 50}))
    hook = Hook(tmp_path, TOTAL, flags=["--shadow", shadow])
    assert [hook.before({"amount": 30}) for _ in range(2)] == [None, None]
    assert [record["verdict"]["shadow"]["action"] for record in hook.records()] == ["allow", "block"]
    shadow.write_text("[[")
    reply = handle(Options(hook.flags), json.dumps(hook.event(arguments={"amount": 30})).encode())
    assert reply[:2] == (None, None) and "shadow.toml" in reply.warning


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"session_id": None}, "no 'session_id'"),
        ({"tool_name": 7}, "'tool_name' is not text"),
        ({"tool_input": None}, "'tool_input'"),
        ({"hook_event_name": "BeforeTool"}, "check --host"),
    ],
)
def test_an_unusable_event_is_a_failure(tmp_path, fields, cause):
    with pytest.raises(GatekeeperError, match=cause):
        Hook(tmp_path).before(**fields)


def test_a_stop_event_gets_no_decision(tmp_path):
    assert Hook(tmp_path).send({"hook_event_name": "Stop"}) is None


def result_gate(**settings):
    return policy_text(settings).replace("[[gate]]", "[[result_gate]]")


@every_host
def test_a_blocked_result_is_withheld(tmp_path, host):
    hook = Hook(tmp_path, host=host, text=result_gate(type="secrets"))
    hook.before()
    output = hook.after({"type": "text", "file": {"path": "a", "content": TOKEN, "lines": 3, "tags": ["x"]}})
    assert output["decision"] == ("deny" if host == "gemini" else "block")
    assert output["reason"].startswith("Result withheld") and TOKEN not in json.dumps(output)
    if host == "claude-code":
        shown = {"type": "text", "file": {"path": "", "content": output["reason"], "lines": 0, "tags": []}}
        assert output["hookSpecificOutput"]["updatedToolOutput"] == shown
    assert TOKEN in hook.record.read_text()


@every_host
def test_a_rewritten_result_takes_the_place_of_the_original(tmp_path, host):
    hook = Hook(tmp_path, host=host, text=result_gate(type="secrets", action="redact"))
    hook.before()
    output = hook.after({"llmContent": f"kept {TOKEN}", "interrupted": False})
    shown = (
        output["hookSpecificOutput"]["updatedToolOutput"]["llmContent"] if host == "claude-code" else output["reason"]
    )
    assert "kept " in shown and TOKEN not in json.dumps(output)


def test_claude_code_gets_a_truncated_result_in_the_tools_shape(tmp_path):
    hook = Hook(tmp_path, text=result_gate(type="size", max=40, action="truncate"))
    hook.before()
    shown = hook.after({"stdout": "x" * 99, "stderr": "y", "interrupted": False})["hookSpecificOutput"]
    assert shown["updatedToolOutput"] | {"stdout": ""} == {"stdout": "", "stderr": "", "interrupted": False}
    assert shown["updatedToolOutput"]["stdout"] == "x" * 16 + "\n[truncated]"


def test_an_error_that_cannot_be_hidden_stops_claude_code(tmp_path):
    hook = Hook(tmp_path, text=result_gate(type="secrets"))
    hook.before()
    assert hook.send(hook.event(hook_event_name="PostToolUseFailure", error=TOKEN))["continue"] is False


def test_a_users_prompt_reaches_the_gates(tmp_path):
    hook = Hook(tmp_path, {"type": "origin", "arg": "to", "trusted": ["user"]})
    assert action_of(hook.before({"to": "ann@example.com"})) == "block"
    hook.prompt("write to ann@example.com")
    assert action_of(hook.before({"to": "ann@example.com"})) == "allow"


def test_a_redacted_recording(tmp_path):
    hook = Hook(tmp_path, CLAMP, flags=["--redact"])
    hook.prompt(TOKEN)
    assert TOKEN in json.dumps(hook.before({"amount": 11, "key": TOKEN}))
    hook.after(TOKEN)
    assert TOKEN not in hook.record.read_text()
    assert [record["masked"] for record in hook.records()] == [True, ["key"], True]


def test_a_budget_that_only_observed_is_not_refilled_when_it_is_enforced(tmp_path):
    budget = {"id": "once", "type": "budget", "max_calls": 1}
    assert action_of(Hook(tmp_path, budget | {"mode": "observe"}).before(id="first")) == "allow"
    assert action_of(Hook(tmp_path, budget).before(id="second")) == "block"
