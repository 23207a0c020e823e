"""What a page's stepper is given. Steps, verdicts and links that repeat are stored once, and named by position."""

from collections.abc import Mapping, Sequence
from typing import Any

from gatekeeper._evidence.slice.steps import Cut, FactUse, RunStep
from gatekeeper._model.verdict import Provenance, Verdict
from gatekeeper._report.escaping import escape
from gatekeeper._report.text import count, value
from gatekeeper._report.verdicts import comparison_of

_MOST_CHARACTERS = 2000


class RecordPool:
    """Distinct records. Empty fields are left out, and control codes in texts are made visible."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self._positions: dict[str, int] = {}

    def add(self, **fields: Any) -> int:
        position = self._positions.setdefault(repr(fields), len(self.records))
        if position == len(self.records):
            filled = {key: item for key, item in fields.items() if item or type(item) is int}
            self.records.append({key: escape(item) if isinstance(item, str) else item for key, item in filled.items()})
        return position


class StepperData:
    """Collects the records that runs and verdicts refer to."""

    def __init__(self, *, show_values: bool) -> None:
        self._show_values = show_values
        self._steps, self._verdicts, self._links = RecordPool(), RecordPool(), RecordPool()
        self._known_links: dict[Provenance, int] = {}

    def to_dict(self) -> dict[str, Any]:
        pools = {"steps": self._steps, "verdicts": self._verdicts, "links": self._links}
        return {name: pool.records for name, pool in pools.items()}

    def run(self, steps: Sequence[RunStep], cut: Cut, repeats: Mapping[int, int] | None = None) -> dict[str, Any]:
        numbered = enumerate(zip(steps, cut.uses, strict=True), 1)
        return {
            "steps": [self._step(step, uses, (repeats or {}).get(number)) for number, (step, uses) in numbered],
            "divergence": cut.divergence,
            "path": cut.path,
            "window": cut.window,
            "reliedOn": cut.relied_on,
        }

    def verdict(self, verdict: Verdict) -> int:
        rewritten = verdict.result if verdict.stage == "result" else verdict.arguments
        return self._verdicts.add(
            action=verdict.action,
            gate=verdict.gate,
            reason=verdict.reason,
            error=verdict.error,
            changed=", ".join(verdict.changed),
            values=self.values(Becomes=rewritten if verdict.changed else None),
            chain=self._link(verdict.provenance),
        )

    def _step(self, step: RunStep, uses: Sequence[FactUse], repeats: int | None) -> int:
        outcome = "Observed" if step.expected is not None else "Text" if step.kind == "message" else "Result"
        return self._steps.add(
            title=step.title,
            kind=step.kind,
            tool=step.tool,
            call=step.call,
            tokens=step.tokens,
            ms=step.ms,
            failed=step.failed,
            repeats=repeats,
            produces=[escape(fact) for fact in step.produces],
            uses=[(escape(use.fact), use.origin, use.context) for use in uses],
            values=self.values(Arguments=step.arguments, Expected=step.expected, **{outcome: step.observed}),
        )

    def _link(self, link: Provenance) -> int:
        position = self._known_links.get(link)
        if position is None:
            position = self._known_links[link] = self._links.add(
                gate=link.gate,
                rule=link.rule,
                outcome=link.outcome,
                reason=link.reason,
                evidence=", ".join(link.evidence),
                numbers=comparison_of(link),
                source=link.source,
                call=link.call,
                ref=link.ref,
                more=link.more_calls,
                inner=[self._link(inner) for inner in link.contributing],
            )
        return position

    def values(self, **values: Any) -> list[tuple[str, str]]:
        """Every captured value passes through here."""
        shown = values.items() if self._show_values else ()
        return [(label, _shown(content)) for label, content in shown if content is not None]


def _shown(content: Any) -> str:
    if not isinstance(content, str):
        return escape(value(content, _MOST_CHARACTERS))
    rest = len(content) - _MOST_CHARACTERS
    lines = content[:_MOST_CHARACTERS].replace("\r\n", "\n").expandtabs(4).split("\n")
    return "\n".join(map(escape, lines)) + (f"... ({count(rest, 'more character')})" if rest > 0 else "")
