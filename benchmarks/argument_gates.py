"""How the argument and result gates' time grows with one large value: argument_gates.py [BYTES].

Each row times a value of BYTES (default 1 MB) and one ten times as long. Linear growth is a ratio near 10.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from gatekeeper import Policy, ToolCall, ToolResult

GATES = {
    "argument_values": '[[gate]]\ntype = "argument_values"\narg = "v"\nallow = ["economy"]',
    "recipient": '[[gate]]\ntype = "recipient"\narg = "v"\nallow = ["example.com"]',
    "domain": '[[gate]]\ntype = "domain"\nallow = ["example.com"]',
    "schema": '[[gate]]\ntype = "schema"\narg = "v"\nschema = { pattern = "^(a+)+$", items = { type = "string" } }',
    "secrets": '[[gate]]\ntype = "secrets"\nkinds = ["credentials", "personal"]\naction = "redact"',
    "pattern": '[[result_gate]]\ntype = "pattern"\npattern = "order [0-9]+"\naction = "redact"',
    "size": '[[result_gate]]\ntype = "size"\nmax = 1000\naction = "truncate"',
}
PROSE = "The key facts of order 12345 are in notes.txt and at https://example.com/a, says ann@example.com today. "
# What is repeated to make the value. A list stands for a list of many such items.
ROWS = [
    ("argument_values", ["economy"]),
    ("recipient", '"Lee, Ann" <ann@example.com>, '),
    ("recipient", '("'),
    ("domain", PROSE),
    ("domain", "a."),
    ("schema", "a"),
    ("schema", ["aaaaaaaaaa"]),
    ("secrets", PROSE),
    ("secrets", "eyJ-sk-password="),
    ("pattern", PROSE),
    ("size", PROSE),
]


def seconds(policy, unit, size):
    value = unit * (size // len(str(unit)))
    session = policy.session("large")
    start = process_time()
    verdict = session.check(ToolCall("tool", {"v": value}))
    if verdict.action == "allow":
        verdict = session.record_result(ToolResult(value))
    if verdict.error:
        sys.exit(verdict.reason)
    return process_time() - start


def main(size=1_000_000):
    with TemporaryDirectory() as folder:
        file = Path(folder, "policy.toml")
        for gate, unit in ROWS:
            file.write_text(GATES[gate])
            policy = Policy.load(file)
            seconds(policy, unit, 1000)
            small, large = seconds(policy, unit, size), seconds(policy, unit, size * 10)
            print(f"{gate:16} {unit!r:24.22} {small:7.3f} s {large:7.3f} s  ratio {large / small:.1f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
