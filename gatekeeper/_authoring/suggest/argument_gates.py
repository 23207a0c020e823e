"""Ranges, totals, value sets and domains for the arguments of one tool."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from gatekeeper._authoring.suggest import words
from gatekeeper._authoring.suggest.fields import ENOUGH_SESSIONS, Field, Members
from gatekeeper._authoring.suggest.gates import SuggestedGate, beyond_limit, example, limit_above, outside_set
from gatekeeper._authoring.suggest.tool_gates import pattern_of
from gatekeeper._authoring.suggest.traffic import Tool
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.paths import ArgumentPaths, parse_path
from gatekeeper._model.events import ToolCall

_SESSIONS_FOR_A_SET = 8
_SESSIONS_FOR_A_TOTAL = 5
_SESSIONS_FOR_A_HOST = 2
_MOST_CHOICES = 12
_MOST_EXAMPLE_CALLS = 4
_LEAST_FIT = 0.8
"""With fewer of the values fitting, the argument is not of that kind."""
_ID_SIZED = 100_000


def argument_gates(tool: Tool, privacy: words.Privacy, tools: Sequence[Tool]) -> Iterator[SuggestedGate]:
    """An argument gets one kind of gate. `tools` may show more values for an argument of the same name."""
    urls, mail, taken = [], [], set()
    for (top, inner), seen in sorted(tool.fields.items(), key=lambda named: (named[0][0], named[0][1] or "")):
        if top in taken or not _can_be_named(tool, seen, privacy):
            continue
        if _is_quantity(seen):
            yield from _limits(tool, seen)
        elif _fits(_total(seen.hosts), seen.values):
            urls.append(seen)
        elif _fits(_total(seen.mail_domains), seen.addresses) and not tool.lookup:
            mail.append(seen)
        elif gate := _choices(tool, seen, privacy, tools):
            yield gate
        else:
            continue
        if inner is None:
            taken.add(top)
    yield from _hosts(tool, urls, privacy)
    yield from _mail_domains(tool, mail, privacy)


def _can_be_named(tool: Tool, seen: Field, privacy: words.Privacy) -> bool:
    """A key in no known words that comes and goes may be data, and no parameter."""
    top = seen.key[0]
    steady = seen.calls * 2 >= tool.calls - tool.without_arguments or seen.sessions >= ENOUGH_SESSIONS
    known = not words.KNOWN.isdisjoint(words.words(top))
    return bool(seen.paths) and (steady or known) and all(privacy.permits(key) for key in seen.key if key)


def _is_amount(seen: Field) -> bool:
    parts = words.words(seen.name)
    return "amount" in parts or not words.AMOUNTS.isdisjoint(parts[-1:])


def _is_quantity(seen: Field) -> bool:
    parts = words.words(seen.name)
    named = bool(parts) and (parts[-1] in words.QUANTITIES or parts[0] in ("amount", "total", "num", "max"))
    if named or parts[:2] == ("number", "of"):
        return seen.numbers * 2 >= seen.values and parts[-1] != "id"
    if not _fits(seen.numbers, seen.values) or any(part in words.IDENTIFYING | words.POSITIONS for part in parts):
        return False
    return not words.QUANTITIES.isdisjoint(parts) or not (seen.only_digit_text or seen.lowest >= _ID_SIZED)


def _limits(tool: Tool, seen: Field) -> Iterator[SuggestedGate]:
    least = -limit_above(-seen.lowest, seen.sessions) if seen.lowest < 0 else 0
    # Nothing but zeros says nothing of the scale, so they are taken for ones.
    most = limit_above(seen.highest or 1, seen.sessions) if seen.highest > 0 or not least else 0
    if "percent" in words.words(seen.name) and seen.highest <= 100:
        most = min(most, 100)
    odd = seen.values - seen.numbers
    basis = "The range that was seen, with headroom."
    gate = _gate(tool, [seen], "range", "argument_limit", {"min": least, "max": most}, basis, odd)
    gate.false_alarms = beyond_limit(seen.calls, seen.sessions)
    gate.essential = _is_amount(seen) or not tool.lookup
    gate.examples = _pair(tool, seen, most or least, (most or least) * 2)
    yield gate
    if tool.lookup or not _is_amount(seen) or seen.highest <= 0 or seen.sessions < _SESSIONS_FOR_A_TOTAL:
        return
    # Two paths could reach one value, which would then be charged twice.
    if len(seen.paths) == 1:
        total = limit_above(seen.highest_total, seen.sessions)
        basis = "The largest total of one session, with headroom."
        gate = _gate(tool, [seen], "total", "budget", {"max_total": total}, basis, odd)
        gate.false_alarms = beyond_limit(seen.calls, seen.sessions)
        if (within := int(Decimal(str(total)) / Decimal(str(most)))) < _MOST_EXAMPLE_CALLS:
            arguments = _arguments(seen, most)
            gate.examples = [[*[example(tool.name, arguments)] * within, example(tool.name, arguments, "block")]]
        yield gate


def _choices(tool: Tool, seen: Field, privacy: words.Privacy, tools: Sequence[Tool]) -> SuggestedGate | None:
    parts = words.words(seen.name)
    if seen.sessions < _SESSIONS_FOR_A_SET or any(part in words.IDENTIFYING for part in parts):
        return None
    named = bool(parts) and parts[-1] in words.CHOICES

    def permits(choice: str | bool) -> bool:
        if isinstance(choice, bool) or choice in ("yes", "no"):
            return True
        return named and privacy.permits(choice, seen.name)

    # Tools that share an argument, and some of its values, are likely to share the rest.
    namesakes = [other.fields[seen.key].choices for other in tools if seen.key in other.fields] if named else []
    related = [choices for choices in namesakes if len(choices.keys() & seen.choices.keys()) > 1]
    allowed = _common(related or [seen.choices], ENOUGH_SESSIONS, permits)
    if len(allowed) == 1 and allowed[0] not in (True, False, "yes", "no"):
        # A word that never varies is no sign of an enumeration, and may be a fact about somebody.
        return None
    fitting = _total(seen.choices, allowed)
    if not _fits(fitting, seen.values) or len(allowed) > _MOST_CHOICES or set(allowed) == {True, False}:
        return None
    basis = f"The values that were each seen in {ENOUGH_SESSIONS} sessions or more."
    gate = _gate(tool, [seen], "values", "argument_values", {"allow": allowed}, basis, seen.values - fitting)
    gate.false_alarms = outside_set(seen.calls, seen.sessions, len(allowed))
    gate.examples = _pair(tool, seen, allowed[0], not allowed[0] if allowed in ([True], [False]) else "other-1")
    return gate


def _hosts(tool: Tool, fields: list[Field], privacy: words.Privacy) -> Iterator[SuggestedGate]:
    fields, allowed, odd = _destinations({seen: (seen.hosts, seen.values) for seen in fields}, privacy.permits_host)
    if fields:
        basis = "The hosts that were reached in more than one session."
        gate = _gate(tool, fields, "hosts", "domain", {"allow": allowed}, basis, odd)
        gate.false_alarms = outside_set(gate.calls, gate.sessions, len(allowed))
        gate.examples = _pair(tool, fields[0], f"https://{allowed[0]}/", "https://other-000.test/")
        yield gate


def _mail_domains(tool: Tool, fields: list[Field], privacy: words.Privacy) -> Iterator[SuggestedGate]:
    sent = {seen: (seen.mail_domains, seen.addresses) for seen in fields}

    def permits(domain: str) -> bool:
        mailboxes = {name for domains, _ in sent.values() if domain in domains for name in domains[domain].mailboxes}
        return words.is_shared_domain(domain, mailboxes) and privacy.permits_host(domain)

    fields, allowed, odd = _destinations(sent, permits)
    if fields:
        basis = "The mail domains that were used in more than one session."
        gate = _gate(tool, fields, "recipients", "recipient", {"allow": allowed}, basis, odd)
        gate.false_alarms = outside_set(gate.calls, gate.sessions, len(allowed))
        gate.examples = _pair(tool, fields[0], f"anyone@{allowed[0]}", "anyone@other-000.test")
        yield gate


def _destinations(
    sent: dict[Field, tuple[Members, int]], permits: Callable[[str], bool]
) -> tuple[list[Field], list[str], int]:
    """The fields that mostly go to common hosts, those hosts, and how many of their values go elsewhere."""
    common = _common([hosts for hosts, _ in sent.values()], _SESSIONS_FOR_A_HOST, permits)
    fields, odd = [], 0
    for seen, (hosts, values) in sent.items():
        if _fits(fitting := _total(hosts, common), values):
            fields.append(seen)
            odd += values - fitting
    return fields, [host for host in common if any(host in sent[seen][0] for seen in fields)], odd


def _total(members: Members, among: list[Any] | None = None) -> int:
    return sum(member.values for name, member in members.items() if among is None or name in among)


def _fits(fitting: int, values: int) -> bool:
    return fitting > 0 and fitting >= _LEAST_FIT * values


def _common(sets: Sequence[Members], sessions: int, permits: Callable[[Any], bool]) -> list[Any]:
    """The members that may be written down."""
    return [
        name
        for name in sorted({name for members in sets for name in members}, key=repr)
        if len({each for members in sets if name in members for each in members[name].sessions}) >= sessions
        and permits(name)
    ]


def _gate(
    tool: Tool, fields: Sequence[Field], suffix: str, kind: str, settings: dict[str, Any], basis: str, odd: int
) -> SuggestedGate:
    paths = [path for seen in fields for path in seen.paths]
    masked = sum(calls for masks, calls in tool.masks.items() if _hides(masks, paths))
    named = [fields[0].name] if suffix in ("range", "total", "values") else []
    return SuggestedGate(
        "-".join((tool.name, *named, suffix)),
        kind,
        {"tools": [pattern_of(tool.name)], "arg": paths[0] if len(paths) == 1 else paths} | settings,
        basis,
        max(seen.calls for seen in fields),
        max(seen.sessions for seen in fields),
        misfits=min(odd + masked + tool.without_arguments, tool.calls),
    )


def _hides(masks: tuple[str, ...], paths: list[str]) -> bool:
    try:
        list(ArgumentPaths(paths).items(ToolCall("", {}, masked=masks)))
    except MissingEvidence:
        return True
    return False


def _pair(tool: Tool, seen: Field, allowed: Any, blocked: Any) -> list[list[dict[str, Any]]]:
    return [
        [example(tool.name, _arguments(seen, allowed), "allow")],
        [example(tool.name, _arguments(seen, blocked), "block")],
    ]


def _arguments(seen: Field, value: Any) -> Any:
    for step in reversed(parse_path(seen.paths[0])):
        value = {step: value} if isinstance(step, str) else [value]
    return value
