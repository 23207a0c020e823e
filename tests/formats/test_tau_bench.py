import json

from gatekeeper.plugin import Gap, SessionInfo
from tests.formats.conversations import Log


def test_tau_bench(tmp_path):
    def exchange(n, result):
        call = {"id": "same", "function": {"name": "book", "arguments": json.dumps({"n": n})}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "same", "content": result},
        ]

    episode = {"task_id": 3, "reward": 0.0, "traj": [*exchange(1, "Error: full"), *exchange(2, "ok")]}
    log = Log(tmp_path, "tau-bench", episode, json.dumps(episode)[:50], {"traj": None}, episode)
    assert log.pairs == [("book", {"n": 1}, "Error: full", "failed"), ("book", {"n": 2}, "ok", "executed")] * 2
    assert (list(log.sessions), [gap.session[-2:] for gap in log.of(Gap)]) == ([":1", ":4"], [":2", ":3"])
    assert log.of(SessionInfo)[0].labels == {"task_id": 3, "reward": 0.0}


def test_tau2_bench(tmp_path):
    messages = [
        {"role": "user", "tool_calls": [{"id": "u", "name": "reboot", "arguments": {}}]},
        {"role": "tool", "id": "u", "requestor": "user", "content": "on"},
        {
            "role": "assistant",
            "tool_calls": [{"id": "a", "name": "refund", "arguments": {"n": 1}}],
            "raw_data": {"finish_reason": "tool_calls"},
        },
        {"role": "tool", "id": "a", "content": "no", "error": True},
    ]
    simulations = [{"id": "lost", "messages": None}, {"id": "s", "messages": messages, "reward_info": {"reward": 1}}]
    log = Log(tmp_path, "tau2-bench", {"simulations": simulations})
    assert (log.pairs, log.turns) == ([("refund", {"n": 1}, "no", "failed")], [("tool_calls", None, None)])
    assert log.unreadable == [(1, "a simulation has no list of messages")]
    assert {gap.session for gap in log.of(Gap)} == {"lost"}
