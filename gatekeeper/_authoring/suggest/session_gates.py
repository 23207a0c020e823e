"""Budgets of calls, and lookups that must come first."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

from gatekeeper._authoring.suggest.gates import SuggestedGate, beyond_limit, example, limit_above, outside_set
from gatekeeper._authoring.suggest.tool_gates import pattern_of
from gatekeeper._authoring.suggest.traffic import Earlier, Tool, Traffic
from gatekeeper._authoring.suggest.words import Privacy

_SESSIONS_FOR_A_BUDGET = 5
_SESSIONS_FOR_AN_ORDER = 10
_MOST_EXAMPLE_CALLS = 10


def call_budgets(traffic: Traffic, tools: Sequence[Tool]) -> Iterator[SuggestedGate]:
    """One for the tools that may change something, and one for all calls."""
    changing = [tool for tool in tools if not tool.lookup]
    if changing and len(changing) < len(tools) and traffic.sessions_with_changes >= _SESSIONS_FOR_A_BUDGET:
        calls, sessions = sum(tool.calls for tool in changing), traffic.sessions_with_changes
        gate = _budget("changes", "calls other than lookups", traffic.most_changes, calls, sessions, changing[0])
        gate.settings = {"tools": [pattern_of(tool.name) for tool in changing]} | gate.settings
        yield gate
    reading = traffic.reading
    if tools and reading.sessions >= _SESSIONS_FOR_A_BUDGET:
        yield _budget("calls", "calls", traffic.most_calls, reading.calls, reading.sessions, tools[0])


def _budget(name: str, what: str, record: int, calls: int, sessions: int, tool: Tool) -> SuggestedGate:
    limit = ceil(limit_above(record, sessions))
    basis = f"The most {what} in one session was {record:,}."
    gate = SuggestedGate(f"{name}-per-session", "budget", {"max_calls": limit}, basis, calls, sessions)
    # A session that runs over loses only the calls past the limit, which is taken to be half of them.
    gate.false_alarms = beyond_limit(calls, sessions) / 2
    if limit < _MOST_EXAMPLE_CALLS:
        gate.examples = [[*[example(tool.name, {})] * limit, example(tool.name, {}, "block")]]
    return gate


def orderings(tools: Sequence[Tool], limited: dict[Tool, set[str]], privacy: Privacy) -> Iterator[SuggestedGate]:
    """At most one for each tool. `limited` has the top-level arguments that other gates read.

    Only a lookup that no other gate limits is required, so that one false alarm cannot bring more after it.
    """
    lookups = {tool.name for tool in tools if tool.lookup and not limited[tool]}
    groups: dict[Earlier, list[Tool]] = {}
    for tool in tools:
        usable = [
            each
            for each in tool.always_after
            if each.tool in lookups
            and (each.same is None or (each.same not in limited[tool] and privacy.permits(each.same)))
        ]
        if usable and tool.sessions >= _SESSIONS_FOR_AN_ORDER:
            best = min(usable, key=lambda each: (each.same is None, each.tool, each.same))
            groups.setdefault(best, []).append(tool)
    for (lookup, same), members in groups.items():
        settings: dict[str, Any] = {"tools": [pattern_of(tool.name) for tool in members]}
        settings |= {"requires": [pattern_of(lookup)]} | ({"same": same} if same else {})
        arguments, name = {same: "X-1"} if same else {}, members[0].name
        yield SuggestedGate(
            f"{lookup}-{same or ''}-first",
            "sequence",
            settings,
            f"Every call came after this lookup had succeeded{' for the same value' if same else ''}.",
            sum(tool.calls for tool in members),
            max(tool.sessions for tool in members),
            false_alarms=sum(outside_set(tool.calls, tool.sessions, 2) for tool in members),
            examples=[
                [example(name, arguments, "block")],
                [example(lookup, arguments) | {"result": "found"}, example(name, arguments, "allow")],
            ],
        )
