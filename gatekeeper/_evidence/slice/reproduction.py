"""A slice as a small file of its own, checked to fail as the whole run does."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from gatekeeper._capture.writing import convert, read_back
from gatekeeper._engine.policy import Policy
from gatekeeper._evidence.slice.declared_trace import DeclaredTrace, parse_trace
from gatekeeper._evidence.slice.inference import InferredRun
from gatekeeper._evidence.slice.locating import verdicts_of
from gatekeeper._evidence.slice.steps import RunStep
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, Gap, SessionEnd, SessionEvent, SessionInfo, ToolCall, Unreadable
from gatekeeper._model.native import HEADER
from gatekeeper._model.verdict import Verdict
from gatekeeper._replay.walk import AssumeAsk

# Each try at leaving steps out costs a replay.
_MOST_TRIES = 64

SLICE_HEADER = json.dumps(HEADER | {"slice": True}) + "\n"
"""Tells a slice, which the next may replace, from a recording."""


class CapturedSource(NamedTuple):
    """A session, and the policy's verdict on each of its calls."""

    events: list[SessionEvent]
    run: InferredRun
    policy: Policy | None
    assume_ask: AssumeAsk
    verdicts: dict[int, Verdict]


class Reproduction(NamedTuple):
    """The text of a slice's file."""

    text: str
    steps: list[int]
    """The run's steps that it holds."""
    added: list[int]
    """Those among them that are off the path, but that the verdict needs."""
    ref: str | None
    """The diverging call's ref in the file."""
    checked: Literal["verdict", "divergence"] | None
    """What is known to be the same. Without a policy, a capture has no verdict to check."""


def smaller_trace(trace: DeclaredTrace, path: Sequence[int], divergence: int) -> Reproduction:
    # Step 1 stays, or the facts of the path's first step would turn into context.
    kept = sorted({1, *path, divergence})
    blame = kept.index(trace.blame) + 1 if trace.blame in kept else None
    text = json.dumps(DeclaredTrace([trace.steps[at - 1] for at in kept], blame).to_dict(), indent=2, default=repr)
    if parse_trace(json.loads(text)).divergence != (len(kept), trace.divergence[1]):
        raise GatekeeperError("the slice does not diverge at the same step once it is written")
    return Reproduction(text + "\n", kept, [], None, "divergence")


def smaller_capture(source: CapturedSource, path: Sequence[int], divergence: int) -> Reproduction:
    needed = {*path, divergence}

    def suffices(added: Iterable[int]) -> bool:
        kept = needed.union(added)
        return _same_verdicts(source, kept, divergence, _events_of(source, kept))

    added = [] if suffices(()) else fewest_steps(likeliest_first(source.run.steps, needed, divergence), suffices)
    kept = needed.union(added)
    events = _events_of(source, kept)
    _, *records = convert(events)
    text = "".join([SLICE_HEADER, *records])
    read = read_back([text])
    if any(isinstance(each, Unreadable) for each in read) or not _same_verdicts(source, kept, divergence, read):
        hint = "a gate may depend on other sessions, or on something that a capture does not record"
        raise GatekeeperError("no slice of this session gives the same verdict once it is written", hint=hint)
    session = next(each.session for each in events if isinstance(each, ToolCall))
    index = sum(source.run.steps[at - 1].call is not None for at in kept if at <= divergence)
    return Reproduction(text, sorted(kept), sorted(added), f"{session}#{index}", "verdict" if source.policy else None)


def _events_of(source: CapturedSource, kept: Collection[int]) -> list[SessionEvent]:
    """The steps' events, with the session's labels, and the losses and ends between them, which gates take note of."""
    placed = list(zip(source.events, source.run.step_of_event, strict=True))
    last = max(position for position, (_, step) in enumerate(placed) if step in kept)
    return [
        replace(event, usage=None) if isinstance(event, SessionInfo) else event
        for position, (event, step) in enumerate(placed)
        if step in kept or isinstance(event, SessionInfo) or (position < last and isinstance(event, (Gap, SessionEnd)))
    ]


def _same_verdicts(source: CapturedSource, kept: Collection[int], divergence: int, events: Sequence[Event]) -> bool:
    """The earlier calls must keep their actions too, or the slice would stop at another call than the run does."""
    if source.policy is None:
        return True
    calls = [index for at in sorted(kept) if at <= divergence and (index := source.run.steps[at - 1].call)]
    found = verdicts_of(events, source.policy, source.assume_ask)
    if len(found) < len(calls) or verdict_identity(found[len(calls)]) != verdict_identity(source.verdicts[calls[-1]]):
        return False
    return all(found[number].action == source.verdicts[index].action for number, index in enumerate(calls, 1))


def verdict_identity(verdict: Verdict) -> tuple[Any, ...]:
    """The evidence counts too, so that a gate objects to the same argument. Its numbers shift as steps are left out."""
    evidence = {re.sub(r"\d+", "", text) for text in verdict.provenance.evidence}
    return verdict.action, verdict.gate, verdict.provenance.rule, verdict.stage, verdict.error, evidence


def likeliest_first(steps: Sequence[RunStep], needed: set[int], divergence: int) -> list[int]:
    """The other steps: earlier calls of the same tool, then what the model was told, then the rest; nearest first."""

    def rank(number: int) -> tuple[bool, bool, bool, int]:
        step = steps[number - 1]
        told = step.kind == "message" and not step.title.startswith("assistant")
        return number > divergence, step.tool != steps[divergence - 1].tool, not told, abs(divergence - number)

    return sorted(set(range(1, len(steps) + 1)) - needed, key=rank)


def fewest_steps(candidates: list[int], suffices: Callable[[Iterable[int]], bool]) -> list[int]:
    """A short start of `candidates` that suffices, less the steps that it can do without; or all, if none does."""
    added = candidates[: bisect_left(range(len(candidates)), True, key=lambda count: suffices(candidates[:count]))]
    size, tries = len(added), 0
    while size > 1 and tries < _MOST_TRIES:
        size, start = (size + 1) // 2, 0
        while start < len(added) and tries < _MOST_TRIES:
            tries += 1
            if suffices(without := added[:start] + added[start + size :]):
                added = without
            else:
                start += size
    return added
