"""The types that expressions have at load, and when they fit a function's signature."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple


class StaticType(NamedTuple):
    """In a signature, a name of one capital letter stands for any type, the same wherever it appears."""

    name: str
    parameters: tuple["StaticType", ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})" if self.parameters else self.name


BOOL, DYN = StaticType("bool"), StaticType("dyn")
FREE = StaticType("any")
"""Of the items of `[]`, say. Unlike `dyn`, it takes on the type of whatever it meets."""

_NULL = StaticType("null_type")
_MAY_BE_NULL = ("timestamp", "duration", "optional_type")


@cache
def type_written(text: str) -> StaticType:
    """As in `list(T)` or `optional_type(map(K,V))`. Only the last parameter may have parameters of its own."""
    name, _, inner = text.partition("(")
    parameters = inner[:-1].split(",", 1 if name == "map" else 0) if inner else []
    return StaticType(name, tuple(map(type_written, parameters)))


@cache
def signature_written(text: str) -> tuple[tuple[StaticType, ...], StaticType]:
    """What it takes and what it gives, from the likes of `string int -> string`."""
    *takes, _, gives = text.split()
    return tuple(map(type_written, takes)), type_written(gives)


def common_type(left: StaticType, right: StaticType) -> StaticType | None:
    if left == right or right == FREE or (right == _NULL and left.name in _MAY_BE_NULL):
        return left
    if left == FREE or (left == _NULL and right.name in _MAY_BE_NULL):
        return right
    if DYN in (left, right):
        return DYN
    if left.name != right.name:
        return None
    parameters = [each for each in map(common_type, left.parameters, right.parameters) if each is not None]
    return StaticType(left.name, tuple(parameters)) if len(parameters) == len(left.parameters) else None


def type_of_items(items: Iterable[StaticType]) -> StaticType:
    shared = FREE
    for item in items:
        shared = common_type(shared, item) or DYN
    return shared


def result_type(signatures: Iterable[str], operands: Sequence[StaticType]) -> StaticType | None:
    """None if no signature fits, and `dyn` if those that do disagree."""
    results = []
    for takes, gives in map(signature_written, signatures):
        bound: dict[str, StaticType] = {}
        if len(takes) == len(operands) and _all_fit(takes, operands, bound):
            results.append(_substituted(gives, bound))
    if len(results) > 1 and (len(set(results)) > 1 or _is_open(results[0])):
        return DYN
    return results[0] if results else None


def _all_fit(wanted: Sequence[StaticType], given: Sequence[StaticType], bound: dict[str, StaticType]) -> bool:
    for parameter, operand in zip(wanted, given, strict=True):
        if len(parameter.name) == 1:
            if (shared := common_type(bound.get(parameter.name, FREE), operand)) is None:
                return False
            bound[parameter.name] = shared
        elif parameter.name == operand.name:
            if not _all_fit(parameter.parameters, operand.parameters, bound):
                return False
        elif common_type(parameter, operand) is None:
            return False
    return True


def _substituted(kind: StaticType, bound: dict[str, StaticType]) -> StaticType:
    if len(kind.name) == 1:
        return bound.get(kind.name, FREE)
    return StaticType(kind.name, tuple(_substituted(each, bound) for each in kind.parameters))


def _is_open(kind: StaticType) -> bool:
    return kind == FREE or any(map(_is_open, kind.parameters))
