"""The part of a run that leads to its failure."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.reading import Reading, envelope
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._evidence.slice.declared_trace import DeclaredTrace, parse_trace
from gatekeeper._evidence.slice.inference import InferredRun
from gatekeeper._evidence.slice.locating import locate, verdicts_of
from gatekeeper._evidence.slice.reproduction import CapturedSource, Reproduction, smaller_capture, smaller_trace
from gatekeeper._evidence.slice.steps import Cut, RunStep, cut
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, Gap, SessionInfo
from gatekeeper._model.sameness import value_key
from gatekeeper._model.verdict import Verdict
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.walk import AssumeAsk


@dataclass
class FailureSlice(Cut):
    """A run's steps, cut at its divergence. Steps count from 1."""

    steps: list[RunStep]
    basis: Literal["failed", "mismatch", "blamed", "chosen", "stopped"] | None = None
    """Why that step is the divergence."""
    inferred: bool = False
    """The facts were inferred from a capture's values."""
    earlier_mismatch: int | None = None
    blame: int | None = None
    session: str | None = None
    verdict: Verdict | None = None
    values: dict[str, Any] = field(default_factory=dict)
    """Of the inferred facts."""
    incomplete: bool = False
    """The session is truncated, or records that may be its own were lost."""
    reading: Reading = field(default_factory=Reading)
    envelope: dict[str, Any] = field(default_factory=dict)
    _source: DeclaredTrace | CapturedSource | None = field(default=None, repr=False)

    @property
    def ref(self) -> str | None:
        """In a capture: the diverging call."""
        return f"{self.session}#{self.steps[self.divergence - 1].call}" if self.inferred and self.divergence else None

    @property
    def tokens_to_failure(self) -> int | None:
        """From step 1 through the divergence; None if none of those steps records any."""
        counts = [step.tokens for step in self.steps[: self.divergence or 0] if step.tokens is not None]
        return sum(counts) if counts else None

    @cached_property
    def repeats(self) -> dict[int, int]:
        """For each call with the tool and arguments of an earlier one, the first such step."""
        first: dict[tuple[str, str], int] = {}
        found = {}
        for number, step in enumerate(self.steps, 1):
            # A capture's missing arguments were not recorded, so they may have differed.
            if step.tool and not (self.inferred and step.arguments is None):
                call = step.tool, value_key(step.arguments or {}, "json")
                if first.setdefault(call, number) != number:
                    found[number] = first[call]
        return found

    @property
    def repeated_calls(self) -> list[int]:
        return list(self.repeats)

    def reproduce(self) -> Reproduction:
        """The slice as a small capture or trace that fails the same way. Raises `GatekeeperError` if there is none."""
        if self.divergence is None or self._source is None:
            raise GatekeeperError("there is no divergence, so there is no slice to write")
        if isinstance(self._source, DeclaredTrace):
            return smaller_trace(self._source, self.path, self.divergence)
        return smaller_capture(self._source, self.path, self.divergence)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper slice --format json` prints."""
        keys = ("inferred", "divergence", "basis", "path", "last_input", "window", "bystanders", "context")
        keys_after = ("repeated_calls", "tokens_to_failure", "earlier_mismatch", "blame", "relied_on", "ref")
        return {
            "schema": "gatekeeper.slice/1",
            "envelope": self.envelope,
            **{key: getattr(self, key) for key in (*keys, *keys_after, "incomplete")},
            "window": self.window and list(self.window),
            "verdict": self.verdict and self.verdict.to_dict(show_values=show_values),
            "unreadable": [asdict(each) for each in self.reading.first_unreadable],
            "steps": [self._step_dict(number, show_values) for number in range(1, len(self.steps) + 1)],
        } | ({"values": self.values} if show_values and self.inferred else {})

    def _step_dict(self, number: int, show_values: bool) -> dict[str, Any]:
        step = self.steps[number - 1]
        keys = ["title", "kind", "tool", "call", "tokens", "ms", "failed", "produces"]
        keys += ["arguments", "expected", "observed"] * show_values
        uses = [use._asdict() for use in self.uses[number - 1]]
        return {"step": number, **{key: getattr(step, key) for key in keys}, "uses": uses}


def failure_slice(
    trace: Mapping[str, Any] | Iterable[Event],
    *,
    call: str | None = None,
    policy: Policy | None = None,
    assume_ask: AssumeAsk = "approved",
) -> FailureSlice:
    """Slice a declared trace, `{"steps": [...]}`, or a capture's events.

    A capture is cut at the ref `call`, or else the first call that `policy` stops, or else the first that failed.
    """
    if not isinstance(trace, Mapping):
        return _slice_capture(trace, call, policy, assume_ask)
    if call is not None or policy is not None:
        hint = 'to choose a step of a trace, set its "failed", or the trace\'s "blame"'
        raise GatekeeperError("a call or a policy applies to a capture, and this is a declared trace", hint=hint)
    return slice_declared(parse_trace(trace))


def slice_declared(trace: DeclaredTrace) -> FailureSlice:
    divergence, basis = trace.divergence
    mismatch = trace.mismatch
    return FailureSlice(
        **vars(cut(trace.steps, divergence)),
        steps=trace.steps,
        basis=basis,
        earlier_mismatch=mismatch if mismatch and mismatch < (divergence or 0) else None,
        blame=trace.blame,
        envelope=envelope(),
        _source=trace,
    )


def _slice_capture(
    events: Iterable[Event], call: str | None, policy: Policy | None, assume_ask: AssumeAsk
) -> FailureSlice:
    rereadable = isinstance(events, Capture) and all(each.size is not None for each in events.inputs)
    whole = events if rereadable else list(events)
    target, reading, own = locate(whole, call, policy, assume_ask)
    made_from = policy_envelope(events, **({"policy": policy} if policy else {})) | {"assume_ask": assume_ask}
    if target is None:
        return FailureSlice(**vars(cut([], None)), steps=[], inferred=True, reading=reading, envelope=made_from)
    run = InferredRun(own)
    judged = whole if policy and compiled_of(policy).shares else own
    verdicts = verdicts_of(judged, policy, assume_ask, target.session) if policy else {}
    verdict = verdicts.get(target.number)
    return FailureSlice(
        **vars(run.cut_at(run.step_of_call[target.number], verdict)),
        steps=run.steps,
        basis=target.basis,
        inferred=True,
        session=target.session,
        verdict=verdict,
        values=run.values,
        incomplete=any(isinstance(each, Gap) or (isinstance(each, SessionInfo) and each.truncated) for each in own),
        reading=reading,
        envelope=made_from,
        _source=CapturedSource(own, run, policy, assume_ask, verdicts),
    )
