"""A session's forks, resumes and sub-agents, each in a file of its own."""

from uuid import NAMESPACE_OID, uuid5

import pytest

from gatekeeper import ToolCall, check, read_capture
from tests.formats.test_claude_code import answer, use
from tests.helpers import policy, policy_text, write_lines

BUDGET = {"type": "budget", "tools": ["Bash"], "max_calls": 2}


def ran(call_id, second, session="s", tool="Bash", ends=None, value=None, **fields):
    """A call's line and its result's."""

    def placed(record, at):
        uuid = str(uuid5(NAMESPACE_OID, f"{session} {call_id} {record['type']}"))
        return record | {"sessionId": session, "uuid": uuid, "timestamp": f"2026-01-02T03:04:{at:02}.000Z"} | fields

    result = answer(call_id, "ok", **({"toolUseResult": value} if value else {}))
    return [placed(use(call_id, tool), second), placed(result, ends or second + 1)]


def copied(lines, session, **fields):
    return [each | {"sessionId": session} | fields for each in lines]


def write_family(folder, session="s"):
    """A call, a sub-agent with two, another call, and a fork that makes one more."""
    agent = f"a{session}"
    done = {"status": "completed", "agentId": agent, "totalToolUseCount": 2}
    parent = [*ran("a", 1, session), *ran("task", 3, session, "Agent", 9, done), *ran("d", 11, session)]
    side = {"isSidechain": True, "agentId": agent}
    (helpers := folder / session / "subagents").mkdir(parents=True)
    write_lines(helpers / f"agent-{agent}.jsonl", *ran("b", 4, session, **side), *ran("c", 6, session, **side))
    write_lines(helpers / f"agent-{agent}.meta.json", {"agentType": "finder", "toolUseId": "task", "spawnDepth": 1})
    write_lines(folder / f"{session}.jsonl", *parent)
    write_lines(folder / f"fork-{session}.jsonl", *copied(parent, f"f{session}"), *ran("e", 20, f"f{session}"))


def verdicts(*paths):
    report = check(read_capture(*paths), policy(BUDGET))
    assert (report.unreadable, report.summary.unsupported) == ([], 0)
    return [(row.session, row.id, row.verdict.action) for row in report.verdicts]


def test_a_sub_agent_spends_its_parents_budget_in_order_of_time(tmp_path):
    write_family(tmp_path)
    allowed = [("s", name, "allow") for name in ("a", "task", "b")]
    assert verdicts(tmp_path) == [*allowed, ("s", "c", "block"), ("s", "d", "block"), ("fs", "e", "allow")]
    calls = [event for event in read_capture(tmp_path) if isinstance(event, ToolCall) and event.agent]
    assert [(call.id, call.agent, call.parent) for call in calls] == [(name, "finder", "task") for name in "bc"]


@pytest.mark.parametrize("lines_kept", [0, 2])
def test_a_sub_agents_missing_calls_are_unreadable(tmp_path, lines_kept):
    write_family(tmp_path)
    file = tmp_path / "s/subagents/agent-as.jsonl"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:lines_kept]))
    report = check(read_capture(tmp_path), policy())
    assert not report.passed
    assert ["a sub-agent's calls are not all" in each.cause for each in report.unreadable] == [True]


def test_a_workflows_agents_are_part_of_its_session(tmp_path):
    parent = write_lines(tmp_path / "s.jsonl", *ran("flow", 1, tool="Workflow", value={"runId": "wf_1"}))
    (folder := tmp_path / "s/subagents/workflows/wf_1").mkdir(parents=True)
    write_lines(folder / "journal.jsonl", {"type": "started", "key": "k", "agentId": "a1"})
    for given in (parent, tmp_path):
        [loss] = check(read_capture(given), policy()).unreadable
        assert "in the files given" in loss.cause
    write_lines(folder / "agent-a1.jsonl", *ran("b", 4, isSidechain=True, agentId="a1"))
    assert verdicts(tmp_path) == [("s", "flow", "allow"), ("s", "b", "allow")]


@pytest.mark.parametrize("name", ["a-copy", "z-copy"])
@pytest.mark.parametrize("mark", [{}, {"forkedFrom": {"sessionId": "s"}}, {"requestSessionId": "s"}])
def test_a_copied_call_counts_once_whichever_file_comes_first(tmp_path, name, mark):
    history = [*ran("a", 1), *ran("b", 3)]
    write_lines(tmp_path / "original.jsonl", *history)
    write_lines(tmp_path / f"{name}.jsonl", *copied(history, "t", **mark), *ran("c", 5, "t"))
    assert sorted(verdicts(tmp_path)) == [("s", "a", "allow"), ("s", "b", "allow"), ("t", "c", "allow")]


def test_a_fork_alone_has_its_copied_calls_judged(tmp_path):
    history = copied([*ran("a", 1), *ran("b", 3)], "t", forkedFrom={"sessionId": "s"})
    file = write_lines(tmp_path / "fork.jsonl", *history, *ran("c", 5, "t"))
    assert verdicts(file) == [("s", "a", "allow"), ("s", "b", "allow"), ("t", "c", "allow")]


def test_unrelated_sessions_that_share_short_ids_both_count(tmp_path):
    write_lines(tmp_path / "s.jsonl", *ran("a", 1, uuid="u1"))
    write_lines(tmp_path / "t.jsonl", *ran("a", 5, "t", uuid="u1"))
    assert verdicts(tmp_path) == [("s", "a", "allow"), ("t", "a", "allow")]


def test_two_jobs_give_the_same_bytes(cli, tmp_path):
    for session in "pqrs":
        write_family(tmp_path / "logs", session)
    (candidate := tmp_path / "candidate.toml").write_text(policy_text(BUDGET))
    question = ["replay", tmp_path / "logs", "--candidate", candidate, "--format", "json"]
    one, two = (cli(*question, "--jobs", jobs) for jobs in (1, 2))
    assert [one.json["summary"][key] for key in ("calls", "diverged", "unreadable")] == [24, 8, 0]
    assert one == two
