"""A policy means the same over Codex's log as in its hook, whichever of the two it was written for."""

import pytest

from gatekeeper import ToolCall, check, coverage, lint, review, suggest_policy, suggestion_toml
from tests.helpers import actions, load, policy, returned, verdicts


def in_hook(command):
    return ToolCall("Bash", {"command": command}, coding_agent="codex")


def in_log(command, /, **others):
    return ToolCall("exec_command", {"cmd": command, "yield_time_ms": 1000, **others}, coding_agent="codex")


def pattern(tool, arg, text="rm"):
    return {"id": "pattern", "type": "argument_pattern", "tools": [tool], "arg": arg, "pattern": text}


sent_as = pytest.mark.parametrize("sent", [in_hook, in_log])
written_for = pytest.mark.parametrize(("tool", "arg"), [("Bash", "command"), ("exec_command", "cmd")])


@sent_as
@written_for
@pytest.mark.parametrize(
    "gate",
    [
        pattern,
        lambda tool, arg: pattern("*", arg),
        lambda tool, arg: {"type": "shell", "tools": [tool], "arg": arg, "deny": ["rm"]},
        lambda tool, arg: {"type": "cel", "expression": f"tool == '{tool}' && args.{arg}.startsWith('rm')"},
        lambda tool, arg: {"type": "budget", "tools": [tool], "max_calls": 1},
    ],
)
def test_a_gate_holds_in_either_spelling(sent, tool, arg, gate):
    assert actions(policy(gate(tool, arg)), sent("ls"), sent("rm a")) == ["allow", "block"]


@sent_as
@written_for
def test_history_is_kept_in_the_gates_spelling(sent, tool, arg):
    once_each = policy({"type": "budget", "tools": [tool], "max_calls": 1, "per": arg})
    assert actions(once_each, sent("a"), sent("b"), sent("a")) == ["allow", "allow", "block"]


@sent_as
@written_for
def test_a_rewrite_comes_back_in_the_calls_spelling(sent, tool, arg):
    [verdict] = verdicts(policy({"type": "set_argument", "tools": [tool], "arg": arg, "value": "ls"}), sent("rm a"))
    assert (verdict.action, verdict.arguments) == ("mutate", sent("ls").arguments)


@sent_as
@written_for
def test_a_result_gate_holds_in_either_spelling(sent, tool, arg):
    loaded = load(f'[[result_gate]]\ntype = "pattern"\npattern = "x"\ntools = ["{tool}"]\nwhen = "args.{arg} == \'a\'"')
    rows = check([sent("a"), returned("x"), sent("b"), returned("x")], loaded).verdicts
    assert [(row.index, row.stage) for row in rows if row.verdict.action == "block"] == [(1, "result")]


@pytest.mark.parametrize("sent", ["spawn_agent", "collaborationspawn_agent"])
@pytest.mark.parametrize("named", ["spawn_agent", "collaborationspawn_agent"])
def test_a_namespace_is_no_other_tool(sent, named):
    call = ToolCall(sent, {}, coding_agent="codex")
    assert actions(policy({"type": "forbidden_tool", "tools": [named]}), call) == ["block"]
    assert actions(policy({"type": "allowed_tools", "allow": [named]}), call, in_hook("ls")) == ["allow", "block"]


@pytest.mark.parametrize("sent", ["command", "input"])
@pytest.mark.parametrize("read", ["command", "input"])
def test_a_patch_is_under_either_key(sent, read):
    call = ToolCall("apply_patch", {sent: "rm"}, coding_agent="codex")
    assert actions(policy(pattern("apply_patch", read)), call) == ["block"]


def test_a_second_key_does_not_stand_in_for_the_command():
    call = in_log("rm a", command="ls")
    assert actions(policy(pattern("Bash", "command")), call) == ["block"]


def test_what_only_the_log_has_is_seen_only_by_a_gate_that_names_it():
    call = in_log("ls", workdir="rm")
    assert actions(policy({"type": "argument_pattern", "pattern": "rm"}), call) == ["allow"]
    assert actions(policy(pattern("exec_command", "workdir")), call) == ["block"]
    notes = lint(policy(pattern("exec_command", "workdir")), host="codex").notes
    assert [note.code for note in notes] == ["host-omits-argument"]


def test_other_agents_calls_have_one_spelling():
    assert actions(policy(pattern("exec_command", "cmd")), ToolCall("Bash", {"command": "rm a"})) == ["allow"]


@sent_as
@written_for
def test_lint_and_coverage_find_the_gate_in_use(sent, tool, arg):
    loaded, events = policy(pattern(tool, arg)), [sent("ls"), sent("rm a")]
    report, covered = lint(loaded, events=events), coverage(events, loaded)
    assert report.findings + report.notes == []
    assert [(each.cover, each.gates) for each in covered.tools] == [("named", ["pattern"])]
    assert [(each.objected, each.decided, each.only) for each in covered.gates] == [(1, 1, 1)]


@sent_as
@written_for
def test_a_change_is_tied_to_its_edit(sent, tool, arg):
    wider = pattern(tool, arg, "rm|ls") | {"tools": [tool, "other"]}
    reviewed = review([sent("ls")], baseline=policy(pattern(tool, arg)), candidate=policy(wider))
    [cause] = reviewed.causes.values()
    assert ([edit.setting for edit in cause.edits], cause.certain) == (["pattern"], True)


@pytest.mark.parametrize("learnt_from", [[in_hook], [in_log], [in_log, in_hook]])
@sent_as
def test_a_suggested_policy_allows_what_it_was_learnt_from(learnt_from, sent):
    events = [spelt(command) for command in ("ls", "make") * 20 for spelt in learnt_from]
    events.append(ToolCall("exec", {"input": "f()"}, coding_agent="codex", hides_calls=True))
    suggested = load(suggestion_toml(suggest_policy(events)))
    other = ToolCall("apply_patch", {"command": "x"}, coding_agent="codex")
    assert actions(suggested, sent("ls"), sent("make")) == ["allow", "allow"]
    assert actions(suggested, other) != ["allow"]
