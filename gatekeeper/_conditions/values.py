"""The values of CEL that Python lacks. Every value in an evaluation is exactly of one of the `TYPE_NAMES`."""

from datetime import UTC, datetime, timedelta
from enum import Enum
from functools import total_ordering
from typing import Any, ClassVar, Self

from gatekeeper._conditions.failures import TOO_LARGE, failed
from gatekeeper._model.sameness import carried_text

INT64 = range(-(2**63), 2**63)
UINT64 = range(2**64)
SECOND = 10**9
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Unsigned(int):
    """A `uint`."""

    __slots__ = ()


@total_ordering
class _Nanoseconds:
    __slots__ = ("nanoseconds",)
    possible: ClassVar[range]

    def __init__(self, nanoseconds: int) -> None:
        if nanoseconds not in self.possible:
            raise failed(TOO_LARGE)
        self.nanoseconds = nanoseconds

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.nanoseconds == other.nanoseconds

    def __lt__(self, other: Self) -> bool:
        return self.nanoseconds < other.nanoseconds

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.nanoseconds})"


class Timestamp(_Nanoseconds):
    """Counted from 1970, within the years 1 to 9999."""

    __slots__ = ()
    possible = range(-62_135_596_800 * SECOND, 253_402_300_800 * SECOND)


class Duration(_Nanoseconds):
    """At most 10,000 years either way."""

    __slots__ = ()
    possible = range(1 - 315_576_000_001 * SECOND, 315_576_000_001 * SECOND)


class Maybe:
    """An optional. The only one without a value is `NOTHING`."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


NOTHING = Maybe(None)


class TypeValue(Enum):
    """What `type()` gives, by the name that stands for it."""

    BOOL, INT, UINT, DOUBLE, STRING, BYTES = "bool", "int", "uint", "double", "string", "bytes"
    LIST, MAP, NULL, OPTIONAL, TYPE = "list", "map", "null_type", "optional_type", "type"
    TIMESTAMP, DURATION = "google.protobuf.Timestamp", "google.protobuf.Duration"


TYPE_NAMES: dict[type, TypeValue] = {
    bool: TypeValue.BOOL, int: TypeValue.INT, Unsigned: TypeValue.UINT, float: TypeValue.DOUBLE, str: TypeValue.STRING,
    bytes: TypeValue.BYTES, list: TypeValue.LIST, dict: TypeValue.MAP, type(None): TypeValue.NULL,
    Maybe: TypeValue.OPTIONAL, TypeValue: TypeValue.TYPE, Timestamp: TypeValue.TIMESTAMP, Duration: TypeValue.DURATION,
}  # fmt: skip
NAMED_TYPES = {each.value: each for each in TypeValue}


class FlagKey(Enum):
    """A boolean as the key of a map, where Python would take true for 1."""

    FALSE, TRUE = False, True


_BARE = frozenset(TYPE_NAMES.keys() - {Unsigned, list, dict, Maybe})


def as_key(value: Any) -> Any:
    return FlagKey(value) if type(value) is bool else value


def keys_of(mapping: dict[Any, Any]) -> list[Any]:
    return [key.value if type(key) is FlagKey else key for key in mapping]


def equal(left: Any, right: Any) -> bool:
    """Plain CEL's `==`, which coerces nothing but numbers."""
    kind = type(left)
    if kind is not type(right):
        return bool not in (kind, type(right)) and bool(left == right)
    if kind is list:
        return len(left) == len(right) and all(map(equal, left, right))
    if kind is dict:
        return left.keys() == right.keys() and all(map(equal, left.values(), map(right.get, left)))
    if kind is Maybe:
        return (left is NOTHING) == (right is NOTHING) and equal(left.value, right.value)
    return bool(left == right)


def bare(value: Any, written: str) -> Any:
    """The value as comparisons, arithmetic and keys take it: with plain whole numbers, and no optional in it."""
    kind = type(value)
    if kind in _BARE:
        return value
    if kind is list:
        return value if _BARE.issuperset(map(type, value)) else [bare(item, written) for item in value]
    if kind is dict:
        if _BARE.issuperset(map(type, value)) and _BARE.issuperset(map(type, value.values())):
            return value
        return dict(zip(bare(keys_of(value), written), bare(list(value.values()), written), strict=True))
    if kind is Maybe:
        raise failed(f"{written} is or holds an optional; take the value out with orValue() or value()")
    return int(value)


def exported(value: Any) -> Any:
    """A bare value as a gate is given it. Gates make stored keys of it, so its spelling cannot change."""
    kind = type(value)
    if kind is str:
        return carried_text(value)
    if kind is list:
        return list(map(exported, value))
    if kind is dict:
        return dict(zip(map(exported, value), map(exported, value.values()), strict=True))
    if kind is Timestamp or kind is Duration:
        span = timedelta(microseconds=value.nanoseconds // 1000)
        return EPOCH + span if kind is Timestamp else span
    return bytearray(value) if kind is bytes else value
