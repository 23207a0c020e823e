"""How many of `compare`'s questions are decided, for every one-line edit to every shipped policy, and how quickly."""

import argparse
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any, NamedTuple

from measuring import report

from gatekeeper import GatekeeperError, Policy, compare

POLICIES = Path(__file__).parent.parent / "policies"
STAGES = ("gate", "result_gate")
NUMBER_IN_A_CONDITION = re.compile(r"(?<=[<>=] )\d+\b")
Table = dict[str, Any]


class Pair(NamedTuple):
    kind: str
    name: str
    baseline: Table
    candidate: Table


def pairs_of(file: Path) -> Iterator[Pair]:
    policy = tomllib.loads(file.read_text())
    for stage in STAGES:
        gates = policy.get(stage, [])
        for at, gate in enumerate(gates):
            name, before, after = f"{file.stem}: {gate.get('id', gate['type'])}", gates[:at], gates[at + 1 :]
            without = policy | {stage: before + after}
            yield Pair("remove a gate", name, policy, without)
            yield Pair("add a gate", name, without, policy)
            if after:
                yield Pair("swap two gates", name, policy, policy | {stage: [*before, after[0], gate, *after[1:]]})
            for kind, where, edited in edits_of({key: each for key, each in gate.items() if key != "examples"}, ""):
                yield Pair(kind, f"{name}{where}", policy, policy | {stage: [*before, gate | edited, *after]})


def edits_of(value: Any, where: str) -> Iterator[tuple[str, str, Any]]:
    """Each number doubled and halved. Each list without its first entry, without its last, and with a new one."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ((kind, at, value | {key: each}) for kind, at, each in edits_of(inner, f"{where}.{key}"))
    elif isinstance(value, list) and value:
        added = ["another.example" if where.endswith(("allow", "deny")) else "another"]
        for how, items in {"-first": value[1:], "-last": value[:-1], "+new": value + added}.items():
            yield from [("change a list", f"{where} {how}", items)] if items else ()
    elif type(value) in (int, float):
        yield from (("move a number", f"{where} = {each}", each) for each in (value * 2 or 1, value // 2 or -1))
    elif isinstance(value, str) and where.endswith(("expression", "when")):
        for found in NUMBER_IN_A_CONDITION.finditer(value):
            for each in (int(found[0]) * 2 or 1, int(found[0]) // 2 or -1):
                yield "move a number", f"{where} = {each}", f"{value[: found.start()]}{each}{value[found.end() :]}"


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def load(policy: Table) -> Policy:
    with TemporaryDirectory() as folder:
        file = Path(folder, "policy.toml")
        file.write_text("".join(f"{key} = {inline(value)}\n" for key, value in policy.items() if value != []))
        return Policy.load(file)


def measure(pair: Pair) -> tuple[str, str, float] | None:
    """Both answers and the CPU time, or None if the edit makes no policy."""
    try:
        baseline, candidate = load(pair.baseline), load(pair.candidate)
    except GatekeeperError:
        return None
    start = process_time()
    compared = compare(baseline=baseline, candidate=candidate)
    return compared.loosens.answer, compared.tightens.answer, process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the edits whose name holds this text")
    parser.add_argument("--list", action="store_true", help="name each edit that is undecided or takes over a second")
    options = parser.parse_args()
    pairs = [pair for file in sorted(POLICIES.rglob("*.toml")) for pair in pairs_of(file) if options.only in pair.name]
    answers: dict[str, Counter[str]] = {"all": Counter()}
    seconds = []
    with ProcessPoolExecutor() as pool:
        for pair, found in zip(pairs, pool.map(measure, pairs, chunksize=4), strict=True):
            if found is not None:
                for kind in (pair.kind, "all"):
                    answers.setdefault(kind, Counter()).update(found[:2])
                seconds.append(found[2])
                if options.list and ("unknown" in found or found[2] > 1):
                    print(f"  {pair.kind}, {pair.name}: loosens {found[0]}, tightens {found[1]}, {found[2]:.1f} s")
    for kind, counts in answers.items():
        share = 1 - counts["unknown"] / counts.total()
        report(f"decided, {kind} ({counts.total():,} questions)", f"{share:.1%}", "at least 85%" * (kind == "all"))
    report("CPU for the median comparison", f"{sorted(seconds)[len(seconds) // 2]:.2f} s")
    report("CPU for the slowest", f"{max(seconds):.2f} s", "at most 2 s")


if __name__ == "__main__":
    main()
