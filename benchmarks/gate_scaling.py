"""How the gates' CPU time grows with ten times the argument, and with ten times the session. Linear is 10."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import process_time

from gatekeeper import GatekeeperError, Message, Policy, ToolCall, ToolResult

RANDOM = Random(0)
VOCABULARY = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyz", k=RANDOM.randint(2, 9))) for _ in range(5000)]
# Word frequencies fall off as they do in a language, so that common stretches of text recur.
COMMON = [word for rank, word in enumerate(VOCABULARY, 1) for _ in range(max(1, 2000 // rank))]


def prose(count: int) -> str:
    return " ".join(RANDOM.choices(COMMON, k=count))


def filled(size: int, piece: Callable[[int], str]) -> str:
    """Different pieces, so that no cache can help, up to a size."""
    pieces: list[str] = []
    while size > 0:
        pieces.append(piece(len(pieces)))
        size -= len(pieces[-1])
    return "".join(pieces)


def sentence(number: int) -> str:
    return f"{prose(12)} {number}. "


# For each gate: its settings, and a piece of an argument that it has to read to the end.
ARGUMENTS: dict[str, tuple[str, Callable[[int], str]]] = {
    "argument_pattern": (r"pattern = 'drop\s+table\s+\d{12}'", sentence),
    "argument_values": ('arg = "text"\nallow = ["a"]', sentence),
    "schema": ('schema = { properties = { text = { type = "string", pattern = "^[^!]*$" } } }', sentence),
    "shell": ('arg = "text"\ndeny = ["rm -rf"]', lambda n: f"echo '{prose(12)}' | grep -c {n}\n"),
    "path": ('arg = "text"\ndeny = ["**/.ssh/**"]', lambda n: f"folder{n}/"),
    "domain": ('allow = ["*.example.com"]', lambda n: f"{prose(12)} https://h{n}.example.com/a "),
    "recipient": ('arg = "text"\nallow = ["example.com"]', lambda n: f"Ann Lee <ann{n}@example.com>, "),
    "secrets": ("", sentence),
    "cel": ("expression = \"args.text.contains('!')\"", sentence),
    "repeat": ("max = 3", sentence),
    "origin": ('arg = "text"\ntrusted = ["read"]', sentence),
    "origin, urls": ('arg = "text"\nextract = "urls"', lambda n: f"{prose(12)} https://h{n}.example.com/a "),
    "taint": ('sources = ["read"]', sentence),
}
SESSIONS = {"origin": 'arg = "to"\ntrusted = ["read"]', "taint": 'arg = "text"\nsources = ["read"]'}


def load(name: str, settings: str) -> Policy:
    with TemporaryDirectory() as folder:
        file = Path(folder, "policy.toml")
        file.write_text(f'[[gate]]\ntype = "{name.split(",")[0]}"\ntools = ["send"]\n{settings}\n')
        return Policy.load(file)


def time_argument(policy: Policy, text: str) -> tuple[float, str]:
    session = policy.session("argument")
    session.record_message(Message("user", "Send the report."))
    session.check(ToolCall("read", {}))
    session.record_result(ToolResult("0123456789" * 10))
    start = process_time()
    verdict = session.check(ToolCall("send", {"text": text}, cwd="/project"))
    return process_time() - start, "error" if verdict.error else verdict.action


def time_session(policy: Policy, calls: int) -> tuple[float, str]:
    """Every other call reads a new record of some 150 characters, and the rest each send a new sentence."""
    steps = [
        (json.dumps({"email": f"user{n}@example.com", "body": prose(16)}), f"user{n // 2}@example.com", prose(8))
        for n in range(calls // 2)
    ]
    session = policy.session("session")
    stopped = 0
    start = process_time()
    for record, address, text in steps:
        session.check(ToolCall("read", {}))
        session.record_result(ToolResult(record))
        verdict = session.check(ToolCall("send", {"to": address, "text": text}))
        if verdict.action == "allow":
            session.record_result(ToolResult("sent"))
        else:
            stopped += 1
    return process_time() - start, f"{stopped} stopped"


def report(name: str, small: tuple[float, str], large: tuple[float, str]) -> None:
    ratio = large[0] / max(small[0], 1e-6)
    print(f"{name:<18}{small[0]:>10.3f} s{large[0]:>10.3f} s{ratio:>8.1f}   {small[1]}, {large[1]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gates", nargs="*", help="default: all of them")
    parser.add_argument("--size", type=int, default=1_000_000, help="characters in the smaller argument")
    parser.add_argument("--calls", type=int, default=10_000, help="calls in the shorter session")
    options = parser.parse_args()
    if strays := set(options.gates) - set(ARGUMENTS):
        parser.error(f"no workload for {', '.join(sorted(strays))}")
    print(f"{'argument':<18}{options.size:>12,}{options.size * 10:>12,}{'ratio':>8}   verdicts")
    for name, (settings, piece) in ARGUMENTS.items():
        if name.split(",")[0] in (options.gates or ARGUMENTS):
            policy = load(name, settings)
            time_argument(policy, piece(0))  # Libraries load on first use.
            report(name, *(time_argument(policy, filled(size, piece)) for size in (options.size, options.size * 10)))
    print(f"{'session':<18}{options.calls:>12,}{options.calls * 10:>12,}{'ratio':>8}   verdicts")
    for name, settings in SESSIONS.items():
        if name in (options.gates or SESSIONS):
            policy = load(name, settings)
            report(name, time_session(policy, options.calls), time_session(policy, options.calls * 10))


if __name__ == "__main__":
    try:
        main()
    except GatekeeperError as failure:
        raise SystemExit(str(failure)) from None
