"""JSON values as a tool would see them: parsing, comparing, and reading numbers and times."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from math import isfinite
from typing import Any

MAX_DEPTH = 200
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

# As seconds this is the year 5138; as milliseconds, 1973.
_LATEST_EPOCH_SECONDS = 1e11
_SCALARS = frozenset((str, int, float, bool, type(None)))


class PastLimit(ValueError):
    """JSON text that a host may decode, and Gatekeeper cannot. The message names the limit."""


def too_deep(value: object, most: int = MAX_DEPTH) -> bool:
    """Whether lists and objects nest past the limit."""
    level = [value]
    for _ in range(most + 1):
        containers: list[Iterable[object]] = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, (dict, list))
        ]
        if not containers:
            return False
        level = [item for container in containers for item in container]
    return True


def parse_json(text: str) -> Any:
    """`json.loads` within the nesting limit. Raises `ValueError`."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def parse_container(text: str) -> dict[str, Any] | list[Any] | None:
    """The list or object that `text` is the JSON of, if it is one."""
    try:
        return open_container(text)
    except PastLimit:
        return None


def open_container(text: str) -> dict[str, Any] | list[Any] | None:
    """Like `parse_container`, for those who must not take unread JSON for plain text. Raises `PastLimit`."""
    if text.lstrip()[:1] not in ("[", "{"):
        return None
    try:
        container: dict[str, Any] | list[Any] = parse_json(text)
    except json.JSONDecodeError:
        return None
    except ValueError as failure:
        if text.rstrip()[-1] not in "]}":
            return None
        # The only other error is Python's, about the digits of an integer.
        limit = f"is {TOO_DEEP}" if str(failure) == TOO_DEEP else "has a number with too many digits"
        raise PastLimit(f"JSON text that {limit}") from None
    return container


def parse_arguments(sent: object) -> dict[str, Any] | str | None:
    """Arguments as a `ToolCall` holds them: an object, text when they are broken, or None when not recorded."""
    if sent is None or type(sent) is dict:
        return sent
    if isinstance(sent, Mapping):
        return dict(sent)
    if isinstance(sent, str):
        parsed = parse_container(sent)
        return parsed if isinstance(parsed, dict) else sent
    return json.dumps(sent, default=repr)


def copy_containers(value: Any) -> Any:
    """A copy of the lists and objects in a value. Unlike `deepcopy`, it leaves alone a caller's own objects."""
    if isinstance(value, dict):
        return {key: item if type(item) in _SCALARS else copy_containers(item) for key, item in value.items()}
    return [copy_containers(item) for item in value] if isinstance(value, list) else value


def to_number(value: object) -> int | float | None:
    """The finite number that a host would make of `value`, such as 1000 for "1_000"; None if there is none."""
    if type(value) is int:
        return value
    if isinstance(value, (bool, bytes)):
        return None
    try:
        if isinstance(value, str) and not any(mark in value for mark in ".eE"):
            return int(value)
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return number if isfinite(number) else None


def lacks_zone(timestamp: str | float | None) -> bool:
    """Whether `to_seconds` has to take it for UTC."""
    try:
        return isinstance(timestamp, str) and datetime.fromisoformat(timestamp).tzinfo is None
    except ValueError:
        return False


def to_seconds(timestamp: str | float | None) -> float | None:
    """Seconds since the epoch, from ISO 8601 text (UTC unless it says) or an epoch count in s, ms, µs or ns."""
    if type(timestamp) is float and 0 <= timestamp < _LATEST_EPOCH_SECONDS:
        return timestamp
    if isinstance(timestamp, str):
        try:
            moment = datetime.fromisoformat(timestamp)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, OverflowError):
            pass
    count = to_number(timestamp)
    if count is None:
        return None
    for per_second in (1, 10**3, 10**6, 10**9):
        if abs(count) < _LATEST_EPOCH_SECONDS * per_second:
            return count / per_second
    return None
