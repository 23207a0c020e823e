"""Sessions that a search makes up: lists of native records, of which the last is the call in question."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from gatekeeper._gate.paths import parse_path
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._gate.probe import Probe
from gatekeeper._model.values import parse_container, to_seconds

Record: TypeAlias = dict[str, Any]
Draft: TypeAlias = tuple[Record, ...]
"""Neither it nor anything in it is ever changed in place."""
Keys: TypeAlias = tuple[str | int, ...]

START = 1_767_614_400
"""Noon on a Monday, in UTC."""
MOST_RECORDS = 2_000
_USUAL = {"timestamp": START, "cwd": "/project", "result": "ok"}


def call_record(tool: str, arguments: Any = None, **fields: Any) -> Record:
    """With everything that a gate could find missing. What turns out not to matter is dropped at the end."""
    return {"type": "call", "tool": tool, "arguments": {} if arguments is None else arguments} | _USUAL | fields


def completed(record: Mapping[str, Any]) -> Record:
    return call_record(record["tool"]) | dict(record) if "tool" in record else dict(record)


def name_matching(glob: str, known: Sequence[str] = ()) -> str:
    patterns = ToolPatterns(glob)
    made_up = re.sub(r"\[!?(.)[^\]]*\]", r"\1", glob).replace("*", "x").replace("?", "x")
    return next((name for name in known if name in patterns and glob != "*"), made_up)


def keys_of(path: str) -> Keys:
    return tuple(0 if step is ... else step for step in parse_path(path))


def value_at(value: Any, keys: Sequence[str | int]) -> Any:
    for key in keys:
        value = _opened(value)
        if isinstance(value, (list, tuple)):
            value = value[key] if isinstance(key, int) and 0 <= key < len(value) else None
        else:
            value = value.get(str(key)) if isinstance(value, dict) else None
    return value


def with_value(value: Any, keys: Sequence[str | int], new: Any) -> Any:
    """A copy in which whatever is in the way has been replaced. None takes the value out."""
    if not keys:
        return new
    key, value = keys[0], _opened(value)
    inner = with_value(value_at(value, keys[:1]), keys[1:], new)
    if isinstance(key, int) and 0 <= key < MOST_RECORDS and not (isinstance(value, dict) and str(key) in value):
        items = list(value) if isinstance(value, (list, tuple)) else []
        return [*items[:key], *[inner] * (key - len(items)), *([] if inner is None else [inner]), *items[key + 1 :]]
    members = (value if isinstance(value, dict) else {}) | {str(key): inner}
    return {name: item for name, item in members.items() if item is not None or name != str(key)}


def changed(draft: Draft, position: int, keys: Sequence[str | int], new: Any) -> Draft:
    position %= len(draft)
    return (*draft[:position], with_value(draft[position], keys, new), *draft[position + 1 :])


def with_earlier(draft: Draft, *records: Record) -> Draft:
    return (*draft[:-1], *records, draft[-1])


def repeated(draft: Draft, times: int) -> Draft:
    return with_earlier(draft, *[draft[-1]] * min(times, MOST_RECORDS - len(draft)))


def later(draft: Draft, seconds: float) -> Draft:
    return changed(draft, -1, ["timestamp"], (to_seconds(draft[-1].get("timestamp")) or START) + seconds)


def probed(draft: Draft, probe: Probe, stage: str, known: Sequence[str], *, joining: bool = False) -> Draft:
    """With `joining`, text is added to the text that is there."""
    for path, value in probe.values.items():
        keys = keys_of(path) if stage == "result" else ("arguments", *keys_of(path))
        if joining and isinstance(value, str) and isinstance(there := value_at(draft[-1], keys), str):
            value = f"{there} {value}"
        draft = changed(draft, -1, keys, value)
    draft = repeated(with_earlier(draft, *(_earlier(record, known) for record in probe.before)), probe.repeats)
    if probe.in_new_session:
        draft = changed(draft, -1, ["session"], "later")
    return later(draft, probe.seconds_later) if probe.seconds_later else draft


def places_in(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Every value inside a list or an object, the outer ones first."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*keys, key), item
        yield from places_in(item, (*keys, key))


def _earlier(record: Mapping[str, Any], known: Sequence[str]) -> Record:
    if "tool" not in record:
        return dict(record)
    arguments: Any = {}
    for path, value in record.get("arguments", {}).items():
        arguments = with_value(arguments, keys_of(path), value)
    return completed({**record, "tool": name_matching(record["tool"], known), "arguments": arguments})


def _opened(value: Any) -> Any:
    parsed = parse_container(value) if isinstance(value, str) else None
    return value if parsed is None else parsed
