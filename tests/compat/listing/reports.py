"""The fields of every JSON report and native record, and the exit code of each run that brings them out."""

import io
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout

from gatekeeper._cli.main import main
from tests.compat.guarded_run import record_guarded_run
from tests.compat.stored_run import record_stored_run

_SUPPORT = "captures/support.jsonl --policy policies/support-proposed.toml"
_DAMAGED = "inputs/damaged.jsonl --policy inputs/stateful.toml"
_CHANGE = "--baseline inputs/stateful.toml --candidate inputs/shadow.toml"
_JUDGE = "--rubric injection --endpoint {endpoint} --model scripted --show-values"
# The name of a run is part of a line, so runs can be added but not renamed.
_STORE = "sqlite:///store.db"
RUNS = {
    "approvals waiting": f"approvals --store {_STORE}",
    "approvals denied": f"approvals deny {{ask}} --store {_STORE} --by ines",
    "check shared": f"check {_STORE} --policy inputs/shared.toml --all --show-values",
    "check blocked": f"check {_SUPPORT} --all --show-values",
    "check damaged": f"check {_DAMAGED} --all --show-values",
    "check labelled": f"check {_DAMAGED} --by team",
    "check faulty": "check inputs --policy inputs/shadow.toml",
    "compare support": "compare --baseline policies/support.toml --candidate policies/support-proposed.toml"
    " --fail-on loosened",
    "compare stateful": f"compare inputs/damaged.jsonl {_CHANGE} --show-values",
    "contract broken": "contract captures/support.jsonl --contract captures/support-contract.toml",
    "contract damaged": "contract inputs/damaged.jsonl --contract captures/refund-contract.toml",
    "contract mutated": "contract captures/refund-run.jsonl --contract captures/support-contract.toml --mutate",
    "coverage damaged": f"coverage {_DAMAGED}",
    "coverage faulty": "coverage inputs/damaged.jsonl --policy inputs/shadow.toml",
    "explain budget": f"explain {_SUPPORT} --call ticket-83#4",
    "explain long": "explain inputs/repeats.jsonl --policy inputs/repeats.toml",
    "explain edited": f"explain {_DAMAGED} --call a#1",
    "explain rewritten": f"explain {_DAMAGED} --call a#2",
    "explain observed": f"explain {_DAMAGED} --call a#4",
    "fidelity warn": "fidelity --agent-trace captures/refund-run.jsonl --chat-trace captures/refund-chat.jsonl"
    " --show-values",
    "fidelity damaged": "fidelity --agent-trace inputs/damaged.jsonl --chat-trace inputs/damaged.jsonl --session a",
    "formats all": "formats",
    "gates all": "gates",
    "judge allowed": f"judge inputs/plain.txt {_JUDGE}",
    "judge garbled": f"judge inputs/garbled.txt {_JUDGE}",
    "judge items": f"judge --items inputs/items.jsonl --repeats 2 --min-agreement 0.9 {_JUDGE}",
    "lint faulty": "lint inputs/shadow.toml inputs/damaged.jsonl --host codex",
    "replay support": "replay captures/support.jsonl --baseline policies/support.toml"
    " --candidate policies/support-proposed.toml",
    "replay reviewed": f"replay inputs/damaged.jsonl {_CHANGE} --fail-on any,tightened=2% --accept inputs/stale.toml"
    " --by team --show-values",
    "replay filtered": f"replay inputs/damaged.jsonl {_CHANGE} --tool refund,none --gate * --session a --label team=red"
    " --since 2026-01-01 --until 2027-01-01",
    "replay recorded": "replay live/plain.jsonl --baseline recorded --candidate inputs/shadow.toml",
    "slice declared": "slice captures/invoice-trace.json --show-values",
    "slice capture": f"slice {_SUPPORT} --call ticket-83#4 --output sliced.jsonl --force --show-values",
    "slice damaged": f"slice {_DAMAGED}",
    "stats damaged": "stats inputs",
    "stats mapped": "stats captures/support-export.csv --map captures/support-map.toml",
    "suggest support": "suggest captures/support.jsonl",
    "suggest damaged": "suggest inputs/damaged.jsonl",
    "suite agent": "suite captures/shop-suite.toml --show-values",
    "suite captures": "suite captures/refund-suite.toml",
    "suite damaged": "suite inputs/damaged-suite.toml",
    "sweep damaged": f"sweep {_DAMAGED} --gate refunds --setting max_total --values 50,200",
    "test failing": "test inputs/shadow.toml inputs/stateful.toml",
    "trust failing": "trust captures/support-signals.json --min-low 70 --min-score 50 --min-coverage 0.5",
    "trust grouped": "trust inputs/session-signals.json --by session --min-low 70",
    "trust vote": "trust captures/support-signals.json --strategy vote",
}
# Objects whose keys come from the input, and values that are the input's own.
_KEYED_BY_DATA = re.compile(
    r"\.(plugins|readers|capture_formats|rules|tools|formats|unreadable_by_cause|unsupported_by_kind|errors|values"
    r"|envelope\.stages|\*\.gates|\*\.checks)$"
)
_OPAQUE = re.compile(
    r"\.(arguments|result|caller|labels|read\[\]\.value|resolved|before|after|default|steps\[\]\.(observed|expected))$"
)
_KINDS = {str: "string", int: "number", float: "number", bool: "boolean", dict: "object", list: "array"}


def run(line):
    """The exit code, output and error output of `gatekeeper`, run in this process."""
    output, error = io.StringIO(), io.StringIO()
    # Each copy of the samples has an agent of this name, and a process can hold only one.
    sys.modules.pop("shop_agent", None)
    try:
        with redirect_stdout(output), redirect_stderr(error):
            main(line.split())
    except SystemExit as stop:
        return stop.code or 0, output.getvalue(), error.getvalue()
    finally:
        sys.modules.pop("shop_agent", None)
    raise AssertionError("gatekeeper did not exit")


def reports(endpoint):
    ask = record_stored_run(_STORE)
    for name, line in RUNS.items():
        code, output, error = run(f"{line.format(endpoint=endpoint, ask=ask)} --format json")
        yield f"{name.split()[0]} exits with {code} for the run '{name.split()[1]}'"
        if not output:
            # Listing goes on, so that the cause, such as a flag that is gone, is reported with the rest.
            yield f"{name} printed no report: {' '.join(error.split())}"
            continue
        report = json.loads(output)
        yield from _paths(report["schema"] + " ", report)


def native_records():
    record_guarded_run("today.jsonl", redact=False)
    for line in run(f"convert inputs/damaged.jsonl today.jsonl {_STORE}")[1].splitlines():
        record = json.loads(line)
        yield from _paths(f"{record['type']} ", record)


def _paths(path, value):
    is_opaque = _OPAQUE.search(path)
    if not path.endswith(" "):
        yield path if is_opaque else f"{path}: {_KINDS.get(type(value), 'null')}"
    if isinstance(value, dict) and not is_opaque:
        # Every verdict's chain is alike, and so is each link of it.
        path = "provenance " if path.endswith((".provenance", ".contributing[]")) else path
        for key, inner in value.items():
            yield from _paths(f"{path}.{'*' if _KEYED_BY_DATA.search(path) else key}", inner)
    elif isinstance(value, list) and not is_opaque:
        for inner in value:
            yield from _paths(f"{path}[]", inner)
