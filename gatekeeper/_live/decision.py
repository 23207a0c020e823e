"""What a live path must do with one call or result, and what to tell the model about it."""

from typing import Any

from gatekeeper._model.events import ToolCall
from gatekeeper._model.verdict import Action, Provenance, Verdict

_MOST_EVIDENCE = 4


class Decision:
    """A verdict, with the values to go on with."""

    __slots__ = ("arguments", "ask_id", "call", "is_told", "result", "verdict")

    def __init__(self, call: ToolCall, verdict: Verdict, arguments: Any = None, result: Any = None) -> None:
        self.call = call
        """The call as it was judged and recorded: its own arguments as JSON, and an id unique in the session."""
        self.verdict = verdict
        self.arguments = arguments
        """What to run `call.tool` with, or for an ask, what is to be approved. Unchanged values are the caller's."""
        self.result = result
        """For a decision on a result: what the model may see."""
        self.ask_id: str | None = None
        """For an ask that is kept in a store: its id there."""
        self.is_told = False
        """Observers have heard of it."""

    @property
    def action(self) -> Action:
        """`allow`, `mutate`, `ask` or `block`."""
        return self.verdict.action

    @property
    def proceeds(self) -> bool:
        """Whether to run the tool now, or to show its result."""
        return self.verdict.action in ("allow", "mutate")

    @property
    def failed(self) -> bool:
        """Whether it is a block because Gatekeeper itself could not do its work."""
        return self.verdict.error and self.verdict.gate is None

    @property
    def refusal(self) -> str:
        """For a block or an ask: a line that names the gate, the reason, the place and the limit."""
        verdict, link = self.verdict, self.verdict.provenance
        what = "Result withheld" if verdict.stage == "result" else "Blocked"
        what = "Approval required" if verdict.action == "ask" else what
        who = f"policy gate '{verdict.gate}'" if verdict.gate else "Gatekeeper"
        details = [", ".join(link.evidence[:_MOST_EVIDENCE])] if link.evidence else []
        details += [] if link.threshold is None else [f"limit {link.threshold:.15g}"]
        return f"{what} by {who}: {verdict.reason.rstrip('.')}" + (f" ({'; '.join(details)})." if details else ".")

    def __bool__(self) -> bool:
        raise TypeError("a decision is neither true nor false: read `proceeds`")

    def __repr__(self) -> str:
        return f"Decision({self.call.tool!r}, {self.verdict!r})"


def stopped(earlier: Verdict, rule: str, why: str) -> Verdict:
    """The block that an ask or a rewrite turns into when it is not carried out."""
    link = earlier.provenance
    chain = Provenance(rule, link.evidence, link.threshold, link.actual, link.source, (link,), outcome="block")
    reason = f"{earlier.reason.rstrip('.')}; {why}" if earlier.gate else why
    return Verdict("block", chain, gate=earlier.gate, reason=reason, stage=earlier.stage)


def failure_verdict(problem: str, stage: str = "call") -> Verdict:
    """The block for a failure of Gatekeeper's own."""
    return Verdict("block", Provenance("failure", outcome="error"), reason=problem, error=True, stage=stage)
