"""What a policy decided, and why."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from gatekeeper._model.lazy import lazy

Action: TypeAlias = Literal["allow", "mutate", "ask", "block", "unknown"]

STRICTNESS = {"allow": 0, "mutate": 1, "ask": 2, "block": 3}
STOPPING = ("ask", "block", "unknown")

_FIELDS = ("gate", "reason", "error", "arguments", "changed", "observed", "stage")


# Not frozen, which would make each link four times as slow to build.
@dataclass(slots=True, unsafe_hash=True)
class Provenance:
    """One link of a verdict's chain. It holds paths, counts and the policy's words, and never captured text."""

    rule: str
    evidence: tuple[str, ...] = ()
    threshold: float | None = None
    actual: float | None = None
    source: str | None = None
    contributing: tuple["Provenance", ...] = ()
    gate: str | None = None
    outcome: str | None = None
    """A gate's answer, or a condition's truth."""
    reason: str | None = None
    call: int | None = None
    """The index of the earlier call that this link stands for."""
    ref: str | None = None
    """In its place, for a call of another session: SESSION#INDEX."""
    more_calls: int = 0
    """On a gate's link: how many earlier calls mattered besides those that have links."""

    def to_dict(self) -> dict[str, Any]:
        """The link as it appears in JSON reports."""
        data: dict[str, Any] = {"rule": self.rule}
        if self.gate is not None:
            data["gate"] = self.gate
        if self.outcome is not None:
            data["outcome"] = self.outcome
        if self.reason is not None:
            data["reason"] = self.reason
        if self.call is not None:
            data["call"] = self.call
        if self.ref is not None:
            data["ref"] = self.ref
        if self.more_calls:
            data["more_calls"] = self.more_calls
        data["evidence"] = list(self.evidence)
        data["threshold"], data["actual"], data["source"] = self.threshold, self.actual, self.source
        data["contributing"] = [link.to_dict() for link in self.contributing] if self.contributing else []
        return data


class Verdict:
    """A policy's decision on one call or result."""

    # Defaults stand on the class so that the commonest verdict, an allow, is cheap to make.
    action: Action = "allow"
    gate: str | None = None
    """The id of the deciding gate."""
    reason: str = "no gate objects"
    error: bool = False
    """A gate or condition crashed."""
    arguments: Any = None
    """What to run the tool with, after any rewrite."""
    changed: tuple[str, ...] = ()
    """The paths that were rewritten."""
    observed: "Verdict | None" = None
    """What the observing gates would have made of it, where that is something else."""
    stage: Literal["call", "result"] = "call"

    def __init__(self, action: Action, provenance: Provenance, **fields: Any) -> None:
        vars(self).update(fields, action=action, provenance=provenance)

    @lazy
    def provenance(self) -> Provenance:
        """The deciding rule, with a link for each gate consulted."""
        return self._chain()

    def _chain(self) -> Provenance:
        raise NotImplementedError

    @property
    def result(self) -> Any:
        """For a verdict on a result: what the model may see, or None if it is withheld."""
        shown = self.stage == "result" and self.action in ("allow", "mutate") and isinstance(self.arguments, dict)
        return self.arguments.get("result") if shown else None

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """The verdict as it appears in JSON reports. Rewritten values are left out unless asked for."""
        data: dict[str, Any] = {"action": self.action, "gate": self.gate, "reason": self.reason, "error": self.error}
        if self.changed:
            data["changed"] = list(self.changed)
            if show_values:
                data |= {"arguments": self.arguments} if self.stage == "call" else {"result": self.result}
        if self.observed is not None:
            data["observed"] = self.observed.to_dict(show_values=show_values)
        data["provenance"] = self.provenance.to_dict()
        return data

    def __repr__(self) -> str:
        return f"Verdict(action={self.action!r}, gate={self.gate!r}, reason={self.reason!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        own = vars(self)
        return Verdict, (self.action, self.provenance), {name: own[name] for name in _FIELDS if name in own}
