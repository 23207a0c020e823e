"""The functions of lists, with those of CEL's lists extension."""

from math import isnan
from typing import Any

from gatekeeper._conditions.failures import REFUSED, failed
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.metering import BYTES_A_VALUE, Meter
from gatekeeper._conditions.operators import total
from gatekeeper._conditions.values import NOTHING, Duration, Maybe, Timestamp, Unsigned

SORTABLE = {
    "int": int, "uint": Unsigned, "double": float, "bool": bool, "string": str, "bytes": bytes,
    "timestamp": Timestamp, "duration": Duration,
}  # fmt: skip

_LONGEST_RANGE = 1_000_000


def sorted_by(items: list[Any], keys: list[Any]) -> list[Any]:
    kinds = set(map(type, keys))
    if len(kinds) > 1 or not kinds.issubset(SORTABLE.values()):
        raise failed(REFUSED)
    return [items[position] for position in sorted(range(len(items)), key=keys.__getitem__)]


def _distinct(items: list[Any]) -> list[Any]:
    if set(map(type, items)) in ({str}, {int}):
        return list(dict.fromkeys(items))
    firsts: dict[object, Any] = {}
    for item in items:
        try:
            firsts.setdefault(_spelling(item), item)
        except _EqualsNothing:
            firsts[object()] = item
    return list(firsts.values())


class _EqualsNothing(Exception):
    """The value holds NaN."""


def _spelling(value: Any) -> str:
    """Shared by equal values. It is text, because a call can choose numbers and tuples whose hashes collide."""
    match value:
        case list():
            return f"[{','.join(map(_spelling, value))}]"
        case dict():
            return f"{{{','.join(sorted(map('{}:{}'.format, map(repr, value), map(_spelling, value.values()))))}}}"
        case Maybe():
            return "?" if value is NOTHING else f"?{_spelling(value.value)}"
        case float() if isnan(value):
            raise _EqualsNothing
        case float() if value.is_integer():
            return repr(int(value))
    return repr(value)


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise failed(REFUSED)
    flat: list[Any] = []
    pending = [iter(items)]
    while pending:
        for item in pending[-1]:
            if type(item) is list and len(pending) <= depth:
                pending.append(iter(item))
                break
            flat.append(item)
        else:
            pending.pop()
    return flat


def _slice(items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise failed(REFUSED)
    return items[start:end]


def _range(meter: Meter, length: int) -> list[int]:
    meter.charge(size=max(0, length) * BYTES_A_VALUE)
    if not 0 <= length <= _LONGEST_RANGE:
        raise failed(REFUSED)
    return list(range(length))


OVERLOADS = (
    *(Overload(name, f"{kind} -> int", len) for name in ("size", ".size") for kind in ("list(T)", "map(K,V)")),
    *(Overload(name, "list(dyn) -> dyn", total) for name in ("sum", ".sum")),
    *(Overload(".sort", f"list({kind}) -> list({kind})", lambda items: sorted_by(items, items)) for kind in SORTABLE),
    *(Overload(".flatten", f"list(dyn) {more} -> list(dyn)", _flatten) for more in ("", "int")),
    Overload(".distinct", "list(T) -> list(T)", _distinct),
    Overload(".reverse", "list(T) -> list(T)", lambda items: items[::-1]),
    Overload(".slice", "list(T) int int -> list(T)", _slice),
    Overload("lists.range", "int -> list(int)", _range, is_metered=True),
)
