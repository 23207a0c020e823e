"""Checking a tree once more with its definitions in place, since each was checked without knowing the others."""

from collections.abc import Mapping, Sequence

from gatekeeper._conditions.shapes import (
    bound_name,
    is_calculation,
    is_coercing_comparison,
    is_junction,
    is_optional,
    is_path,
)
from gatekeeper._conditions.static_types import BOOL, DYN, FREE, StaticType
from gatekeeper._conditions.syntax import MOST_LEVELS, TOO_DEEP, InvalidExpression, Node
from gatekeeper._conditions.type_checking import LocalTypes, TypeChecker

_NEVER_CALCULATED = ("map", "type")


def misfit_in(tree: Node) -> str | None:
    """Why it can never have a value, if that can be seen."""
    if _levels(tree, {}) > 2 * MOST_LEVELS:
        return TOO_DEEP
    try:
        _CoercingChecker({}, {}).parts(tree)
    except InvalidExpression:
        return "its types do not fit together"
    return None


def _levels(node: Node, bound: Mapping[str, int]) -> int:
    """The value of a `cel.bind` is worked out where it is first used, which adds its levels to those there."""
    if node.kind == "name":
        return bound.get(node.word, 1)
    if node.word == "bind" and (name := bound_name(node)):
        return 1 + _levels(node.children[3], {**bound, name: 1 + _levels(node.children[2], bound)})
    return 1 + max([_levels(child, bound) for child in node.children], default=0)


class _CoercingChecker(TypeChecker):
    """Takes any operand where a condition coerces it."""

    def parts(self, node: Node) -> None:
        for part in node.children if is_junction(node) else ():
            self.parts(part)
        if not is_junction(node):
            self.type_of(node, {})

    def type_of(self, node: Node, names: LocalTypes) -> StaticType:
        if node.kind == "root":
            return StaticType("timestamp") if node.word == "now" else DYN
        if is_path(node):
            for child in node.children:
                self.type_of(child, names)
            return StaticType("optional_type", (DYN,)) if is_optional(node) else DYN
        if node[:2] == ("call", "has") and is_path(node.children[0]):
            self.type_of(node.children[0], names)
            return DYN
        is_negation = node.word == "-" and len(node.children) == 1
        if node.kind != "operator" or not (is_negation or is_calculation(node) or is_coercing_comparison(node)):
            return super().type_of(node, names)
        operands = [self.type_of(child, names) for child in node.children]
        if is_negation or (node.word == "in" and is_path(node.children[1])):
            return DYN
        return BOOL if is_coercing_comparison(node) else _calculated(*operands)

    def operand_types(self, function: str, operands: Sequence[Node], names: LocalTypes) -> list[StaticType]:
        kinds = super().operand_types(function, operands, names)
        return [DYN] * len(kinds) if function.startswith("math.") else kinds


def _calculated(*operands: StaticType) -> StaticType:
    kinds = {each.name for each in operands if each not in (DYN, FREE)}
    if kinds.intersection(_NEVER_CALCULATED) or (len(kinds) > 1 and "list" in kinds):
        raise InvalidExpression("the operands cannot be calculated with")
    return DYN
