import json

import pytest

from tests.helpers import ROOT, write_lines

RUN = ROOT / "captures/refund-run.jsonl"


def response(*names, reason="stop", **keys):
    calls = [{"name": name, "arguments": '{"q": "secret"}'} for name in names]
    usage = {"promptTokens": 90, "completionTokens": 10}
    return {"type": "Response", "finishReason": reason, "tokenUsage": usage, "toolCalls": calls, **keys}


@pytest.fixture
def compare(cli, tmp_path):
    """Compares two of AgentEval's trace files."""

    def run(agent, chat, *options, **agent_keys):
        chat = [entry | {"scope": "ChatTurn"} for entry in chat]
        for name, keys in (("agent", {"entries": agent, **agent_keys}), ("chat", {"entries": chat})):
            (tmp_path / name).write_text(json.dumps({"version": "1.1", "traceName": name, **keys}, indent=2))
        return cli("fidelity", "--agent-trace", tmp_path / "agent", "--chat-trace", tmp_path / "chat", *options)

    return run


@pytest.mark.parametrize(
    ("agent", "chat", "expected"),
    [
        ([response("a")], [response("a")], (0, 1, "pass")),
        ([response("a")], [response("a", "a")], (10, 0.9, "warn")),
        ([response("a")], [response("a", "a", reason="length")], (9, 0.75, "fail")),
        ([response(reason=None, isStreaming=True)], [response(reason="length")], (10, 1, "warn")),
        ([response("a")], [{"type": "Request"}], (11, None, "pending")),
    ],
)
def test_exit_code_score_and_status(compare, agent, chat, expected):
    ran = compare(agent, chat, "--format", "json")
    assert (ran.code, ran.json["score"], ran.json["status"]) == expected
    assert expected[2] in compare(agent, chat).out.splitlines()[0]


def test_the_stated_total_is_the_agents(compare):
    ran = compare([response()], [response()], performance={"totalPromptTokens": 50, "totalCompletionTokens": 10})
    assert (ran.code, ran.out.splitlines()[0]) == (0, "Fidelity 0.99: pass. 1 difference.")


def test_values_are_shown_only_when_asked_for(compare):
    assert "secret" not in compare([response()], [response("a")]).out
    assert "secret" in compare([response()], [response("a")], "--show-values").out


def test_an_unreadable_line_is_named_and_rules_out_a_pass(cli, tmp_path):
    cut = write_lines(tmp_path / "cut.jsonl", *RUN.read_text().splitlines(), '{"tool": "wi')
    ran = cli("fidelity", "--agent-trace", RUN, "--chat-trace", cut)
    assert ran.code == 10
    assert "cut.jsonl:15: unreadable record" in ran.err


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--chat-trace", "absent.json"],
        ["--chat-trace", ROOT / "pyproject.toml"],
        ["--chat-trace", RUN, "--format", "xml"],
        ["--chat-trace", RUN, "--session", "nobody"],
    ],
)
def test_unusable_input_exits_with_1(cli, options):
    ran = cli("fidelity", "--agent-trace", RUN, *options)
    assert (ran.code, ran.out, ran.err[:6]) == (1, "", "error:")


def test_the_score_is_rounded_to_three_places(cli, tmp_path):
    made = {"tool": "a", "arguments": {}}
    agent, chat = write_lines(tmp_path / "a.jsonl", made), write_lines(tmp_path / "c.jsonl", made, made)
    assert "Fidelity 0.889: warn" in cli("fidelity", "--agent-trace", agent, "--chat-trace", chat).out
