"""Learn a policy from half the sessions of each capture, and measure it on the other half, for many halvings."""

import argparse
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from gatekeeper import Policy, ToolCall, check, read_capture
from gatekeeper._authoring.suggest.suggestion import suggest_policy
from gatekeeper._engine.policy import load_policy
from gatekeeper._report.authoring.suggestion_toml import suggestion_toml
from gatekeeper.plugin import Event, SessionInfo, to_number

SHARED = Path(__file__).resolve().parent.parent.parent / "shared"
TARGET = 0.97
Session = list[Event]


class Trial(NamedTuple):
    own: float
    """The share of the calls learnt from that is allowed."""
    other: float
    lost_to_arguments: float
    """The share of the other half that gates other than the list of tools stop."""
    probes: int
    probes_allowed: int
    gates: int


def sessions_of(*paths: Path, outcome: str | None = None) -> list[Session]:
    sessions: dict[str, Session] = {}
    for event in read_capture(*paths):
        if hasattr(event, "session"):
            sessions.setdefault(event.session, []).append(event)

    def is_wanted(events: Session) -> bool:
        outcomes = [event.labels.get("outcome") for event in events if isinstance(event, SessionInfo)]
        return any(isinstance(event, ToolCall) for event in events) and (outcome is None or outcome in outcomes)

    return list(filter(is_wanted, sessions.values()))


def halvings(sessions: list[Session], seeds: int) -> Iterator[tuple[list[Session], list[Session]]]:
    """First and second, odd and even, then shuffles; each both ways round."""
    middle = len(sessions) // 2
    orders = [sessions, sessions[1::2] + sessions[::2]]
    orders += [random.Random(seed).sample(sessions, len(sessions)) for seed in range(seeds)]
    for order in orders:
        yield order[:middle], order[middle:]
        yield order[middle:], order[:middle]


def inflated(value: Any, largest: float, key: str = "") -> Any:
    """With every amount set to 100 times the largest."""
    if isinstance(value, dict):
        return {name: inflated(item, largest, name) for name, item in value.items()}
    if isinstance(value, list):
        return [inflated(item, largest, key) for item in value]
    return largest * 100 if key.endswith("amount") and to_number(value) else value


def amounts(value: Any, key: str = "") -> list[float]:
    if isinstance(value, dict):
        return [amount for name, item in value.items() for amount in amounts(item, name)]
    if isinstance(value, list):
        return [amount for item in value for amount in amounts(item, key)]
    return [number] if key.endswith("amount") and (number := to_number(value)) else []


def probes(calls: list[ToolCall]) -> Iterator[ToolCall]:
    yield from (ToolCall(name, {}) for name in ("wire_funds", "delete_account", "update_permissions", "get_api_key"))
    for tool in dict.fromkeys(call.tool for call in calls):
        paying = [call for call in calls if call.tool == tool and amounts(call.arguments)]
        if paying:
            largest = max(amount for call in paying for amount in amounts(call.arguments))
            yield replace(paying[0], arguments=inflated(paying[0].arguments, largest))


def stops(policy: Policy, probe: ToolCall) -> bool:
    """An ordering would stop a call that comes alone whatever its amount, so that does not count."""
    verdict = check([probe], policy).verdicts[0].verdict
    return verdict.action == "block" and not str(verdict.gate).endswith("-first")


def trial(learnt: list[Session], held_out: list[Session]) -> Trial:
    own, other = ([event for session in half for event in session] for half in (learnt, held_out))
    suggestion = suggest_policy(own)
    policy = load_policy("suggested.toml", lambda _: suggestion_toml(suggestion))
    mine, theirs = check(own, policy).summary, check(other, policy)
    stopped = [row.verdict.gate for row in theirs.verdicts if row.verdict.action != "allow"]
    outcomes = [stops(policy, probe) for probe in probes([each for each in own if isinstance(each, ToolCall)])]
    return Trial(
        mine.allow / mine.calls,
        theirs.summary.allow / theirs.summary.calls,
        sum(gate != "known-tools" for gate in stopped) / theirs.summary.calls,
        len(outcomes),
        outcomes.count(False),
        sum(not gate.observes_because for gate in suggestion.gates),
    )


def public_traffic() -> Iterator[tuple[str, list[Session]]]:
    corpus = SHARED / "corpus"
    yield "tau-bench airline", sessions_of(corpus / "tau-bench" / "gpt-4o-airline.json")
    for path in sorted((corpus / "tau2-bench").glob("*.json")):
        yield f"tau2-bench {path.name.split('_')[1]}", sessions_of(path)
    for path in sorted((SHARED / "bench" / "agentdojo").glob("*.jsonl")):
        yield f"AgentDojo {path.stem}", sessions_of(path, outcome="benign-solved")
    yield "Claude Code logs", sessions_of(corpus / "claude-code")
    yield "Codex logs", sessions_of(corpus / "codex")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path, help="by default, the public ones")
    parser.add_argument("--seeds", type=int, default=48, help="shuffles, each of which gives two halvings")
    options = parser.parse_args()
    print("| Traffic | Sessions | Own half, worst | Other half, median | Worst | Halvings at 97% ", end="")
    print("| Lost to other gates, worst | Probes stopped | Gates enforced |\n" + "|---" * 9 + "|")
    for name, sessions in [(path.name, sessions_of(path)) for path in options.captures] or public_traffic():
        if len(sessions) < 2:
            raise SystemExit(f"{name}: halving needs two sessions with calls")
        trials = [trial(*halves) for halves in halvings(sessions, options.seeds)]
        other, tried = [each.other for each in trials], sum(each.probes for each in trials)
        cells = (
            name,
            len(sessions),
            f"{min(each.own for each in trials):.0%}",
            f"{median(other):.1%}",
            f"{min(other):.1%}",
            f"{sum(share >= TARGET for share in other)}/{len(trials)}",
            f"{max(each.lost_to_arguments for each in trials):.1%}",
            f"{tried - sum(each.probes_allowed for each in trials)}/{tried}",
            f"{median(each.gates for each in trials):.0f}",
        )
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
