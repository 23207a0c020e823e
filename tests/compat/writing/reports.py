"""An accepted list, reports that `trust` reads, and what the release made of the shipped samples."""

import json

from tests.compat.judge_server import judge_endpoint
from tests.compat.listing.reports import RUNS, run

_AS_SIGNALS = [
    "check damaged", "replay reviewed", "contract broken", "contract mutated", "fidelity warn", "judge allowed",
    "judge garbled", "suite agent", "suite captures",
]  # fmt: skip


def write(folder):
    (folder / "reports").mkdir()
    run(f"{RUNS['replay support']} --write-accepted accepted.toml")
    run("replay live/plain.jsonl --baseline inputs/stateful.toml --candidate inputs/shadow.toml"
        " --write-accepted live/accepted.toml")  # fmt: skip
    run("suggest captures/support.jsonl --output policies/suggested.toml")
    files = ["captures/support-signals.json", "inputs/signals.toml"]
    commands = {}
    with judge_endpoint() as endpoint:
        for name in _AS_SIGNALS:
            report = run(f"{RUNS[name].format(endpoint=endpoint)} --format json")[1].replace(endpoint, "@ENDPOINT@")
            files.append(f"reports/{name.replace(' ', '-')}.json")
            (folder / files[-1]).write_text(report)
            commands[files[-1]] = RUNS[name]
    (folder / "reports/commands.json").write_text(json.dumps(commands, indent=2) + "\n")
    scores = {file: json.loads(run(f"trust {file} --format json")[1]) for file in files}
    examples = {
        str(file.relative_to(folder)): json.loads(run(f"test {file} --format json")[1])["summary"]["expectations"]
        for file in sorted(folder.glob("policies/**/*.toml"))
    }
    (folder / "expectations.json").write_text(json.dumps(examples, indent=2) + "\n")
    (folder / "scores.json").write_text(json.dumps(scores) + "\n")
