"""Making changed copies of arguments, and naming what differs between two."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from gatekeeper._gate.paths import ROOT, Place, arguments_of
from gatekeeper._model.events import ToolCall
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import parse_container

_Change = tuple[Sequence[str | int], Any]


def rewritten(call: ToolCall, changes: Iterable[tuple[Place, Any]]) -> dict[str, Any]:
    """A copy of the call's arguments with a new value at each place. Objects on the way are added if absent."""
    arguments: dict[str, Any] = _apply(arguments_of(call, masked_ok=True), [(at.keys, new) for at, new in changes])
    return arguments


def _apply(value: Any, changes: list[_Change]) -> Any:
    by_key: defaultdict[Any, list[_Change]] = defaultdict(list)
    for keys, new in changes:
        if not keys:
            return new
        by_key[keys[0]].append((keys[1:], new))
    if isinstance(value, str) and (container := parse_container(value)) is not None:
        changed = _apply(container, changes)
        return value if same_value(changed, container) else json.dumps(changed, ensure_ascii=False)
    if isinstance(value, (list, tuple)):
        items = list(value)
        for position, inner in by_key.items():
            items[position] = _apply(items[position], inner)
        return items
    if not (isinstance(value, dict) or (value is None and all(isinstance(key, str) for key in by_key))):
        raise TypeError("there is no list or object to change")
    members = value or {}
    return members | {key: _apply(members.get(key), inner) for key, inner in by_key.items()}


def changed_paths(before: Any, after: Any, named_keys: Collection[str], place: Place = ROOT) -> Iterator[str]:
    """Labels for the values that differ. A key outside `named_keys` is captured text, so it appears as a position."""
    if isinstance(before, dict) and isinstance(after, dict):
        for position, key in enumerate(before | after, 1):
            member = place.member(key, key if key in named_keys else f"#{position}")
            if key in before and key in after:
                yield from changed_paths(before[key], after[key], named_keys, member)
            else:
                yield member.label
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from changed_paths(old, new, named_keys, place.item(position))
    elif not same_value(before, after):
        yield place.label
