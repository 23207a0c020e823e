"""Which tools may be called."""

import re
from collections.abc import Sequence

from gatekeeper._authoring.suggest.gates import SuggestedGate, example
from gatekeeper._authoring.suggest.traffic import Tool, Traffic
from gatekeeper._authoring.suggest.words import FAMILY_VERBS, Privacy, split_namespace
from gatekeeper._gate.patterns import ToolPatterns, refuse_joined_names
from gatekeeper._model.settings import SettingError

_LONGEST_NAME = 256
_SETTLED = 0.01
"""The share of calls that new tools may be expected to take before families are opened."""
_RARE = 2
_NOT_PLAIN_LOOKUPS = ("secret", "password", "credential", "token", "key", "admin", "url", "web", "_and_", "_or_")


def pattern_of(name: str) -> str:
    """The glob for one name."""
    # Not `glob.escape`, which on Windows passes over what it takes for a drive.
    return re.sub(r"([*?[])", r"[\1]", name)


def can_be_listed(tool: Tool, privacy: Privacy) -> bool:
    """TOML cannot hold a lone surrogate."""
    name = tool.name
    return len(name) <= _LONGEST_NAME and not re.search("[\ud800-\udfff]", name) and privacy.permits(name)


def can_be_gated(tool: Tool) -> bool:
    """Whether `tools` takes its name."""
    try:
        refuse_joined_names(pattern_of(tool.name), ())
    except SettingError:
        return False
    return True


def tool_gates(traffic: Traffic, tools: Sequence[Tool], *, exact: bool) -> list[SuggestedGate]:
    """The allow list, and if it has globs, the gate that narrows them."""
    families = {} if exact else _open_families(traffic, tools)
    globs = ToolPatterns(list(families))
    counts = {pattern_of(tool.name): tool.calls for tool in tools}
    allowed = ToolPatterns([*counts, *families])
    unseen = "unseen_tool"
    while unseen in allowed:
        unseen += "_2"
    basis = "Only the tools that were called."
    if families:
        basis = "The tools that were called and, as more may appear, lookups named like them."
    listing = SuggestedGate(
        "known-tools",
        "allowed_tools",
        {"allow": [*counts, *families]},
        basis,
        sum(counts.values()),
        traffic.reading.sessions,
        # Good-Turing: what was seen in one session only is as much as will be new.
        false_alarms=sum(tool.calls for tool in tools if tool.sessions == 1 and tool.name not in globs),
        essential=True,
        calls_by_entry=counts,
        examples=[[example(tool.name, {}, "allow")] for tool in tools[:1] if tool.name]
        + [[example(unseen, {}, "block")]],
    )
    names = [tool.name.casefold() for tool in tools if tool.name in globs]
    marks = [mark for mark in _NOT_PLAIN_LOOKUPS if not any(mark in name for name in names)]
    if not (families and marks):
        return [listing]
    narrowing = SuggestedGate(
        "plain-lookups-only",
        "forbidden_tool",
        {"tools": list(families), "when": f"tool.matches('(?i){'|'.join(marks)}')"},
        "Keeps those globs from names that suggest more than a plain lookup. No call had one.",
        listing.calls,
        listing.sessions,
        essential=True,
        examples=[[example(next(iter(families)).replace("*", marks[0]), {}, "block")]],
    )
    return [listing, narrowing]


def _open_families(traffic: Traffic, tools: Sequence[Tool]) -> dict[str, list[Tool]]:
    """Globs such as `get_*`, unless the traffic shows that the set of tools has settled."""
    if not tools:
        return {}
    # One more tool than was seen only once, used as heavily in its session as the average.
    expected = sum(tool.calls for tool in tools if tool.sessions == 1)
    expected += round(sum(tool.calls for tool in tools) / sum(tool.sessions for tool in tools))
    if expected <= _SETTLED * traffic.reading.calls:
        return {}
    families: dict[str, list[Tool]] = {}
    for tool in tools:
        namespace, name = split_namespace(tool.name.casefold())
        start = re.match(r"([a-z]+)[_-]", name)
        if start and start[1] in FAMILY_VERBS and re.fullmatch(r"[\w./:-]*", namespace, re.ASCII):
            families.setdefault(f"{namespace}{start[0]}*", []).append(tool)
    growing = any(tool.sessions <= _RARE for tool in tools)
    return {
        glob: members
        for glob, members in sorted(families.items())
        if (growing or len(members) > 1) and all(map(_only_reads, members))
    }


def _only_reads(tool: Tool) -> bool:
    """A lookup that is given a URL can also send data there."""
    return tool.lookup and not any(seen.hosts for seen in tool.fields.values())
