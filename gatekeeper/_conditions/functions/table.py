"""Finding a function by how it is written, and its code by the types of its operands."""

from collections.abc import Sequence
from functools import cache
from itertools import product

from gatekeeper._conditions.functions import conversions, formatting, lists, mathematics, optionals, texts, times
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.static_types import signature_written
from gatekeeper._conditions.syntax import Node
from gatekeeper._conditions.values import TYPE_NAMES, Duration, Timestamp

_CLASSES = {name.value: kind for kind, name in TYPE_NAMES.items()} | {"timestamp": Timestamp, "duration": Duration}


@cache
def _by_function() -> dict[str, list[Overload]]:
    table: dict[str, list[Overload]] = {}
    for family in (conversions, formatting, lists, mathematics, optionals, texts, times):
        for overload in family.OVERLOADS:
            table.setdefault(overload.function, []).append(overload)
    return table


def function_called(call: Node) -> tuple[str, Sequence[Node]]:
    """Its name in the table, and its operands. The `math` of `math.abs(x)` is part of the name."""
    if call.kind == "call":
        return call.word, call.children
    qualified = f"{call.children[0].word}.{call.word}"
    if call.children[0].kind == "name" and qualified in _by_function():
        return qualified, call.children[1:]
    return f".{call.word}", call.children


def overloads_of(function: str, operands: int) -> list[Overload]:
    return [each for each in _by_function().get(function, ()) if len(signature_written(each.signature)[0]) == operands]


@cache
def overloads_by_classes(function: str, operands: int) -> dict[tuple[type, ...], Overload]:
    table = {}
    for overload in overloads_of(function, operands):
        takes = signature_written(overload.signature)[0]
        for classes in product(*([_CLASSES[each.name]] if each.name in _CLASSES else TYPE_NAMES for each in takes)):
            table[classes] = overload
    return table
