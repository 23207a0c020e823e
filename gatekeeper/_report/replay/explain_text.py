"""A verdict's chain, drawn as a tree."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType
from rich.text import Text
from rich.tree import Tree

from gatekeeper._gate.inputs import LONGEST_INPUT, GateInput
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.explanation import EarlierCall, ExplainedCall, Explanation
from gatekeeper._report.text import count, indented, line, shortened, styled, value
from gatekeeper._report.verdicts import (
    arguments_of,
    blind_spots,
    comparison_of,
    reason_of,
    skipped_files,
    time_caveats,
    title_of,
    unjudged,
    values_of,
)

_EARLIER_ARGUMENTS_SHOWN = 120
_MOST_INPUTS = 30
_MOST_SOURCES = 5
_MARKS = {"failed": "  failed", "denied": "  denied"}


def explain_text(explanation: Explanation, *, show_values: bool) -> Iterator[RenderableType]:
    if not explanation.verdicts:
        yield line(f"The policy allows all of {count(explanation.calls_read, 'call')}. To explain one, use --call REF.")
    own = {row.session for row in explanation.verdicts}
    earlier: dict[int | str, Text] = {
        row.index if row.session in own else row.ref: _earlier_call(row, show_values)
        for row in explanation.earlier_calls
    }
    for position, row in enumerate(explanation.verdicts):
        verdict = row.verdict
        if position:
            yield line()
        yield line(title_of(row), "  ", styled(verdict.action))
        yield indented(reason_of(verdict))
        if verdict.observed is not None:
            yield indented(reason_of(verdict.observed, f"would {verdict.observed.action}, "))
        if verdict.changed:
            yield indented(line(("rewrites: ", "dim"), ", ".join(verdict.changed)))
        for detail in values_of(row, becomes=verdict) if show_values else ():
            yield indented(detail)
        if show_values:
            yield from _inputs(verdict.gate, row.grounds.inputs)
        if show_values and verdict.observed is not None:
            yield from _inputs(verdict.observed.gate, row.observed_grounds.inputs)
        yield line()
        yield indented(_tree(row, explanation.envelope["policies"]["policy"]["name"], earlier), 0)
    yield from (line((each, "yellow")) for each in _caveats(explanation))


def _caveats(explanation: Explanation) -> Iterator[str]:
    counts = explanation.caveats
    yield from blind_spots(gate_errors=0, unreadable=counts.unreadable, unsupported=counts.unsupported)
    yield from unjudged(counts)
    yield from skipped_files(explanation.envelope)
    yield from time_caveats(explanation.envelope)


def _inputs(gate: str | None, inputs: Sequence[GateInput]) -> Iterator[RenderableType]:
    if inputs:
        yield line()
        yield line((shortened(gate or ""), "bold"), " read")
    for each in inputs[:_MOST_INPUTS]:
        # A message is read to its end, where a record is only looked over.
        held = value(each.value, LONGEST_INPUT) if isinstance(each.value, str) else value(each.value)
        shown = (f"({each.missing})", "yellow") if each.missing else held
        yield indented(line((f"{shortened(each.name)}: ", "dim"), shown, (_sources(each.calls), "dim")))
    if len(inputs) > _MOST_INPUTS:
        yield indented(line((f"... and {len(inputs) - _MOST_INPUTS:,} more, which --format json lists.", "dim")))


def _sources(calls: Sequence[int]) -> str:
    named, more = ", ".join(f"#{index}" for index in calls[:_MOST_SOURCES]), len(calls) - _MOST_SOURCES
    return f"  from {named}" * bool(calls) + f" and {more:,} more" * (more > 0)


def _tree(row: ExplainedCall, policy: str, earlier: Mapping[int | str, Text]) -> Tree:
    chain = row.verdict.provenance
    tree = Tree(line((policy, "bold")), guide_style="dim")
    own = (chain.gate, chain.rule, chain.outcome)
    deciding = next((link for link in chain.contributing if (link.gate, link.rule, link.outcome) == own), None)
    for link in chain.contributing:
        _add(tree, link, earlier, decides=link is deciding)
    for link in row.not_reached:
        tree.add(line((f"{link.gate}  not reached  {link.source or ''}".rstrip(), "dim")))
    if not tree.children:
        tree.add(line(("no gate applies to this tool", "dim")))
    return tree


def _add(parent: Tree, link: Provenance, earlier: Mapping[int | str, Text], *, decides: bool = False) -> None:
    if call := link.call or link.ref:
        parent.add(earlier.get(call) or line(("earlier call ", "dim"), link.ref or f"#{call}"))
        return
    node = parent.add(_gate_label(link, decides) if link.gate is not None else _part_label(link))
    for inner in link.contributing:
        _add(node, inner, earlier)
    if link.more_calls:
        node.add(line((f"and {link.more_calls:,} more", "dim")))


def _gate_label(link: Provenance, decides: bool) -> Text:
    outcome = "skipped: its condition is false" if link.outcome == "skipped" else link.outcome or ""
    head = line((link.gate or "", "bold"), "  ", styled(outcome), (f"  {link.source or ''}".rstrip(), "dim"))
    lines = [line(head, ("  <- decides" if decides else "", "bold"))]
    if link.outcome != "skipped" and (link.reason or link.outcome != "allow"):
        lines.append(line(("rule: ", "dim"), link.rule, f": {link.reason}" if link.reason else ""))
    if link.evidence:
        lines.append(line(("evidence: ", "dim"), ", ".join(link.evidence)))
    if numbers := comparison_of(link):
        lines.append(line(numbers))
    return Text("\n").join(lines)


def _part_label(link: Provenance) -> Text:
    if link.rule == "recheck":
        return line((f"after {link.evidence[0]}, the call starts again at the first gate", "cyan"))
    if link.rule == "observe":
        return line("with the observing gates enforced: ", styled(link.outcome or ""))
    details = "; ".join(filter(None, (link.reason, comparison_of(link))))
    outcome = ("  ", styled(link.outcome)) if link.outcome else ()
    return line(
        (f"{link.rule} ", "dim"), ", ".join(link.evidence), *outcome, (f" ({details})" if details else "", "dim")
    )


def _earlier_call(row: EarlierCall, show_values: bool) -> Text:
    title = line(("earlier call ", "dim"), title_of(row), (_MARKS.get(row.status or "", ""), "red"))
    return (
        Text("\n").join([title, line((arguments_of(row, _EARLIER_ARGUMENTS_SHOWN), "dim"))]) if show_values else title
    )
