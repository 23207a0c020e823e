"""Seeded traffic that is hard to divide: sessions interleave, span files, end and resume, and lines are damaged."""

import random

from tests.helpers import policy_text, write_lines

LIMIT = {"type": "argument_limit", "arg": "amount", "tools": ["pay"]}
POLICIES = {
    "stateless": [{**LIMIT, "max": 80}, {"type": "clamp", "arg": "amount", "max": 50}],
    "asking": [{**LIMIT, "max": 40, "action": "ask"}, {**LIMIT, "max": 70}, {**LIMIT, "tools": ["absent"], "max": 1}],
    "stateful": [
        {"type": "budget", "tools": ["pay"], "max_calls": 4, "count": "succeeded"},
        {**LIMIT, "max": 30, "action": "ask"},
        {**LIMIT, "max": 10, "mode": "observe"},
    ],
}


def records(count, seed):
    rng = random.Random(seed)
    for at in range(count):
        session = {"session": f"s{at // 15 + rng.choice([0, 0, 1, 2, -at // 30])}"}
        amount = {"amount": rng.randrange(100)}
        yield rng.choices(
            [
                {**session, "tool": rng.choice(["pay", "pay", "read"]), "arguments": amount},
                {**session, "tool": "pay"},
                {**session, "type": "result", "result": "x" * rng.randrange(30), "error": rng.random() < 0.3},
                {**session, "type": "approval", "approved": True, "arguments": amount},
                {**session, "type": "session", "labels": {"kind": rng.randrange(3)}},
                {**session, "type": "end"},
                f'{{"session": "{session["session"]}", "tool": "p',
                "",
                "damaged",
            ],
            [60, 3, 25, 4, 3, 1, 1, 1, 0.1],
        )[0]


def write_traffic(folder, kind, files, count=1200, seed=1):
    """The arguments of a replay of it."""
    everything, logs = list(records(count, seed)), folder / "logs"
    logs.mkdir()
    for file in range(files):
        write_lines(logs / f"{file:03}.jsonl", *everything[file * count // files : (file + 1) * count // files])
    write_lines(logs / "notes.txt", "not a capture")
    write_lines(folder / "a.toml", policy_text({**LIMIT, "max": 60, "action": "ask"}))
    write_lines(
        folder / "b.toml",
        policy_text(*POLICIES[kind], result_gate=[{"type": "size", "max": 20}] * (kind == "stateful")),
    )
    return [logs, "--baseline", folder / "a.toml", "--candidate", folder / "b.toml", "--format", "json"]
