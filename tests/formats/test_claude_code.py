import json
from itertools import count

import pytest

from gatekeeper import check, read_capture
from gatekeeper.plugin import Approval, Gap, SessionEnd
from tests.formats.conversations import Log
from tests.helpers import policy

_UUIDS = count()


def line(kind, content, message=None, **fields):
    base = {
        "type": kind,
        "sessionId": "s",
        "uuid": f"u{next(_UUIDS)}",
        "cwd": "/app",
        "timestamp": "2026-01-02T03:04:05Z",
    }
    return base | {"message": {"role": kind, "content": content, **(message or {})}} | fields


def use(call_id, tool="Bash", reply=None, message=None, fields=None, **arguments):
    block = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
    return line("assistant", [block], {"id": reply or f"m-{call_id}", **(message or {})}, **(fields or {}))


def answer(call_id, text, error=False, **fields):
    return line("user", [{"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": error}], **fields)


@pytest.fixture
def read(tmp_path):
    return lambda *records: Log(tmp_path, "claude-code", *records)


def test_a_reply_over_several_lines_is_one_turn(read):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 90}
    log = read(
        line("user", "tidy up"),
        use("a", reply="m", message={"usage": usage | {"output_tokens": 1}}, command="ls"),
        answer("a", [{"type": "text", "text": "x.py"}]),
        use(
            "b", reply="m", message={"usage": usage | {"output_tokens": 30}, "stop_reason": "tool_use"}, command="make"
        ),
        answer("b", "Exit code 2", error=True),
    )
    assert log.pairs == [
        ("Bash", {"command": "ls"}, "x.py", "executed"),
        ("Bash", {"command": "make"}, "Exit code 2", "failed"),
    ]
    assert log.turns == [("tool_calls", 92, 30)]
    assert {(call.session, call.turn, call.cwd, call.timestamp) for call in log.calls} == {
        ("s", "m", "/app", "2026-01-02T03:04:05Z")
    }
    assert log.of(SessionEnd) == []


@pytest.mark.parametrize(
    ("text", "fields", "status"),
    [
        ("The user doesn't want to proceed with this tool use.", {}, "denied"),
        ("Permission to use Bash with command rm x has been denied.", {}, "denied"),
        ("no", {"toolDenialKind": "user-rejected"}, "denied"),
        ("[Request interrupted by user for tool use]", {}, "failed"),
        ("rm: x: Permission denied", {}, "failed"),
    ],
)
def test_refusals_are_told_from_failures(read, text, fields, status):
    assert read(use("a"), answer("a", text, error=True, **fields)).pairs == [("Bash", {}, text, status)]


def test_only_a_persons_words_are_human(read):
    reminder = {"type": "text", "text": "<system-reminder>be brief</system-reminder>"}
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "stop"}
    log = read(
        line("user", [reminder, {"type": "text", "text": "go"}]),
        line("user", "expanded", isMeta=True),
        line("user", "done", origin={"kind": "task-notification"}),
        line("user", "search", isSidechain=True, agentId="a1"),
        {"type": "attachment", "sessionId": "s", "parentUuid": None, "attachment": queued},
    )
    assert [source for source, _ in log.said] == ["host", "human", "host", "host", "agent", "human"]


def test_sub_agents_in_one_file_are_told_apart_by_their_chains(read):
    side = {"isSidechain": True}
    log = read(
        use("t1", "Task", prompt="find", subagent_type="finder"),
        use("t2", "Task", prompt="fix", subagent_type="fixer"),
        line("user", "find", uuid="p1", **side),
        line("user", "fix", uuid="p2", **side),
        use("a", fields=side | {"parentUuid": "p2"}),
        use("b", fields=side | {"parentUuid": "p1"}),
    )
    assert [(call.agent, call.parent) for call in log.calls[2:]] == [("fixer", "t2"), ("finder", "t1")]


def test_repeated_and_copied_lines_count_once(read):
    call, result = use("a"), answer("a", "ok")
    log = read(use("old", fields={"forkedFrom": {"sessionId": "r"}}), call, result, use("b"), call, result)
    assert [(call.session, call.id) for call in log.calls] == [("r", "old"), ("s", "a"), ("s", "b")]
    assert (log.unsupported, log.unreadable) == ([], [])


def started(call_id, **arguments):
    return {"type": "call-started", "sessionId": "s", "toolUseId": call_id, "name": "Bash", "input": arguments}


def test_bookkeeping_makes_no_gap_and_no_noise(read):
    kinds = ("api-request", "api-request-route", "api-request-blob", "api-request-shape", "tools-used", "cost-state")
    others = [{"type": kind, "sessionId": "s"} for kind in kinds]
    log = read(use("a", command="ls"), started("a", command="ls"), *others, answer("a", "x.py"))
    assert log.pairs == [("Bash", {"command": "ls"}, "x.py", "executed")]
    assert (log.unsupported, log.unreadable, log.of(Gap)) == ([], [], [])


@pytest.mark.parametrize(
    "quote",
    [started("q"), {"type": "progress", "parentUuid": None, "data": {"type": "agent_progress", "message": use("q")}}],
)
def test_a_call_that_is_only_quoted_is_unreadable(read, quote):
    [(_, cause)] = read(use("a"), quote).unreadable
    assert "is quoted, but has no line of its own" in cause


def streamed(record):
    return {key: value for key, value in record.items() if key not in ("sessionId", "cwd")} | {"session_id": "s"}


INIT = {"type": "system", "subtype": "init", "session_id": "s", "cwd": "/app"}


@pytest.mark.parametrize(
    ("fields", "approvals"),
    [
        ({"toolDenialKind": "user-rejected"}, [False]),
        ({"toolDenialKind": "permission-rule", "permissionDecision": {"source": "user_reject"}}, [False]),
        ({"toolDenialKind": "permission-rule", "permissionDecision": {"source": "hook"}}, []),
        ({"tool_result_meta": [{"id": "a", "non_execution_kind": "user-rejected"}]}, [False]),
    ],
)
def test_a_no_to_a_request_for_permission_is_an_approval(read, fields, approvals):
    log = read(use("a"), answer("a", "not now", error=True, **fields))
    assert log.pairs == [("Bash", {}, "not now", "denied")]
    assert [each.approved for each in log.of(Approval)] == approvals


@pytest.mark.parametrize(
    ("command", "output", "folder"),
    [
        ("cd src && make", "", "/app/src"),
        ("cd /etc", "Shell cwd was reset to /app", "/app"),
        ("cd $SOMEWHERE", "", None),
        ("(cd src)", "", None),
        ("ls", "", "/app"),
    ],
)
def test_a_stream_follows_cd_within_a_reply(read, command, output, folder):
    calls = [use("a", reply="m", command=command), use("b", "Write", reply="m", file_path="x")]
    log = read(INIT, *map(streamed, [*calls, answer("a", output), answer("b", "done")]))
    assert (log.calls[1].cwd, log.calls[1].arguments) == (folder, {"file_path": f"{folder}/x" if folder else "x"})


def test_a_result_that_gates_cannot_see_whole_is_no_pass(read):
    withheld = "Result withheld by policy gate 'secret': result.#1 matches the gate's pattern."
    log = read(
        use("a"),
        answer("a", withheld, toolUseResult={"stdout": withheld, "stderr": ""}),
        use("b"),
        answer("b", "key ████████"),
        use("c", "Monitor", command="tail -f log"),
        answer("c", "Monitor started", toolUseResult={"taskId": "b1", "timeoutMs": 20000, "persistent": False}),
        use("d"),
        answer("d", "plain"),
    )
    report = check(read_capture(log.path), policy(result_gate=[{"type": "pattern", "pattern": "swordfish"}]))
    assert [row.verdict.action for row in report.verdicts if row.stage == "result"] == ["unknown"] * 3 + ["allow"]


def test_stream_json(read):
    fields = {"sessionId": None, "session_id": "run", "cwd": None}
    log = read(
        {"type": "system", "subtype": "init", "session_id": "run", "cwd": "/srv"},
        use("a", fields=fields | {"parent_tool_use_id": "task"}),
        {"type": "result", "subtype": "success", "session_id": "run", "num_turns": 1, "result": "done"},
    )
    assert [(call.session, call.cwd, call.parent) for call in log.calls] == [("run", "/srv", "task")]


def test_housekeeping_is_recognised_and_new_kinds_are_counted(read):
    log = read({"type": "summary", "summary": "x", "leafUuid": "u"}, {"type": "hologram", "sessionId": "s"})
    assert log.unsupported == ["line type 'hologram'"]


def test_a_damaged_line_costs_only_its_session(read):
    log = read(use("a", fields={"sessionId": "other"}), use("b"), json.dumps(use("c"))[:-20], use("d"))
    assert [call.id for call in log.calls] == ["a", "b", "d"]
    assert {gap.session for gap in log.of(Gap)} == {"s"}
