"""The rules of `--fail-on`, and how each fares against a replay."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._replay.comparison import Comparison, Divergence

CHANGES = ("loosened", "tightened", "rewritten", "any")
MISSING_EVIDENCE = ("unknown", "gate_errors", "unreadable", "stray_results")
"""Any of these fails, unless it is given a budget."""
ONLY_SHOWN = ("unknown_on_both", "unsupported", "skipped_files")
"""These fail only if a rule names them."""
GAPS = "gaps"
"""Is missing evidence too. Few captures have any, so it is listed only if there are some, or a rule names it."""
COULD_LOOSEN = "could_loosen"
"""Is about every possible call, and counts the gates for which a comparison has no proof."""
KINDS = (*CHANGES, COULD_LOOSEN, *MISSING_EVIDENCE, GAPS, *ONLY_SHOWN)

_BUDGET = re.compile(r"[0-9]{1,18}|(?P<whole>[0-9]{1,3}|(?=\.))(?:\.(?P<decimals>[0-9]{1,12}))? ?%")


class FailRule(NamedTuple):
    """At most `budget` of one kind: a count such as "5", a share of the calls such as "2%", or None for no limit."""

    kind: str
    budget: str | None = "0"

    def allowed(self, calls: int) -> int | None:
        share = _BUDGET.fullmatch(self.budget or "")
        if share is None or share["whole"] is None:
            return share and int(share[0])
        # In whole numbers, since 0.57 * 100 is not 57 in floating point.
        decimals = share["decimals"] or ""
        return int(calls * int(share["whole"] + decimals) // (100 * 10 ** len(decimals)))


class RuleOutcome(NamedTuple):
    """`found` leaves out the accepted rows. `allowed` is the budget as a count."""

    kind: str
    budget: str | None
    allowed: int | None
    found: int

    @property
    def passed(self) -> bool:
        return self.allowed is None or self.found <= self.allowed

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"passed": self.passed}


def parse_rules(written: str | Iterable[str]) -> list[FailRule]:
    """The rules as given, and then, if there are any, those that hold by default."""
    texts = [written] if isinstance(written, str) else written
    rules = list(dict.fromkeys(_parse(part) for text in texts for part in re.split("[,|]", text)))
    named = {rule.kind for rule in rules}
    defaults = [*map(FailRule, MISSING_EVIDENCE), *(FailRule(kind, None) for kind in ONLY_SHOWN)]
    return rules and rules + [rule for rule in defaults if rule.kind not in named]


def _parse(text: str) -> FailRule:
    kind, has_budget, budget = (part.strip() for part in text.partition("="))
    if (name := kind.replace("-", "_")) not in KINDS:
        raise GatekeeperError(f"cannot fail on '{kind}'", hint=suggest(kind, KINDS))
    if not has_budget:
        return FailRule(name)
    if name == COULD_LOOSEN:
        raise GatekeeperError(f"{name} takes no budget", hint="to let one edit pass, list it in the file of --accept")
    if not _BUDGET.fullmatch(budget) or (budget.endswith("%") and float(budget[:-1]) > 100):
        hint = f"give a whole number or a share of the calls up to 100%, as in {name}=5 or {name}=2%"
        raise GatekeeperError(f"'{budget}' is not a budget for {name}", hint=hint)
    return FailRule(name, budget)


def kinds_of(row: Divergence) -> set[str]:
    """The kinds of rule that a row counts against."""
    if row.observed or row.accepted:
        return set()
    kinds = {"unknown"} if row.change == "unknown" else {row.change, "any"}
    return kinds | {"rewritten"} if row.arguments_changed else kinds


def apply_rules(rules: list[FailRule], rows: Mapping[str, int], comparison: Comparison) -> list[RuleOutcome]:
    """`rows` counts the rows of each kind."""
    summary = comparison.summary
    found = vars(summary) | {"skipped_files": comparison.envelope["skipped_files"], GAPS: summary.unexplained_gaps}
    if rules and found[GAPS] and all(rule.kind != GAPS for rule in rules):
        rules = [*rules, FailRule(GAPS)]
    found |= {kind: rows.get(kind, 0) for kind in (*CHANGES, COULD_LOOSEN, "unknown")}
    return [RuleOutcome(rule.kind, rule.budget, rule.allowed(summary.calls), found[rule.kind]) for rule in rules]
