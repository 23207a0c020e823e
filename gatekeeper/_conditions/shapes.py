"""What the way that an expression is written says about it, before any value is known."""

from collections.abc import Iterator

from gatekeeper._conditions.operators import Expected
from gatekeeper._conditions.syntax import ARITHMETIC, RELATIONS, Node

LOOPS = ("all", "exists", "exists_one", "map", "filter", "sortBy")

_BINDERS = (*LOOPS, "optMap", "optFlatMap")
_GIVE_NUMBERS = ("size", "sum", "int", "uint", "double")
_GIVE_TEXT = ("string", "lowerAscii", "upperAscii", "trim", "substring", "replace", "join")
_GIVE_OPTIONALS = ("first", "last", "optMap", "optFlatMap", "or")
_STRONGEST_FIRST: tuple[Expected, ...] = ("number", "text", "flag")


def bound_name(node: Node) -> str | None:
    """The local name that a loop, `cel.bind` or their like gives to a value."""
    if node.kind != "method":
        return None
    if node.word == "bind":
        binds = len(node.children) == 4 and node.children[0][:2] == ("name", "cel")
    else:
        binds = node.word in _BINDERS and len(node.children) in ((3, 4) if node.word == "map" else (3,))
    return node.children[1].word if binds else None


def field_name(node: Node) -> str:
    return node.word.lstrip("?").strip("`")


def dotted_name(node: Node) -> str | None:
    """Such as `google.protobuf.Duration`."""
    if node.kind == "field" and (holder := dotted_name(node.children[0])):
        return f"{holder}.{node.word}"
    return node.word if node.kind == "name" else None


def is_path(node: Node) -> bool:
    while node.kind in ("field", "index"):
        node = node.children[0]
    return node.kind == "root" and node.word != "now"


def is_optional(node: Node) -> bool:
    return node.kind in ("field", "index") and (node.word.startswith("?") or is_optional(node.children[0]))


def is_junction(node: Node) -> bool:
    return node.kind == "operator" and node.word in ("&&", "||")


def is_constant(node: Node) -> bool:
    return not any(each.kind in ("root", "name") for each in node.walk())


def is_coercing_comparison(operator: Node) -> bool:
    """Types and optionals are compared as in plain CEL."""
    return operator.word in RELATIONS and not any(map(_is_type_or_optional, operator.children))


def is_calculation(operator: Node) -> bool:
    """Arithmetic on two values, other than a `+` that is plainly one of texts or of lists."""
    if operator.word not in ARITHMETIC or len(operator.children) != 2:
        return False
    return operator.word != "+" or not any(
        each.kind in ("text", "list")
        or each[:2] in (("method", "map"), ("method", "filter"))
        or expected_of(each) == "text"
        for each in operator.children
    )


def expected_of(node: Node) -> Expected:
    is_function = node.kind in ("call", "method")
    if node.kind == "number" or (is_function and node.word in _GIVE_NUMBERS):
        return "number"
    if (node.kind == "text" and node.word[0] not in "bB") or (is_function and node.word in _GIVE_TEXT):
        return "text"
    if node.kind == "name" and node.word in ("true", "false"):
        return "flag"
    if node.kind != "operator" or node.word not in ARITHMETIC:
        return None
    kinds = set(map(expected_of, node.children))
    if node.word == "+" and "text" in kinds:
        return "text"
    return "number" if "number" in kinds or node.word in ("*", "/", "%") else None


def expected_of_sides(comparison: Node) -> Expected:
    left, right = comparison.children
    kinds = {expected_of(left), _expected_of_items(right) if comparison.word == "in" else expected_of(right)}
    return next((kind for kind in _STRONGEST_FIRST if kind in kinds), None)


def paths_used(variable: str, node: Node, fields: str = "") -> Iterator[str]:
    """The paths within a list that a loop's body reaches through its variable."""
    if node[:2] == ("name", variable):
        yield f"[*]{fields}"
    inner = f'["{field_name(node)}"]{fields}' if node.kind == "field" else ""
    for child in node.children:
        yield from paths_used(variable, child, inner)


def _expected_of_items(node: Node) -> Expected:
    kinds = set(map(expected_of, node.children)) if node.kind == "list" else set()
    return kinds.pop() if len(kinds) == 1 else None


def _is_type_or_optional(node: Node) -> bool:
    if node.kind == "method":
        return node.word in _GIVE_OPTIONALS or node.children[0][:2] == ("name", "optional")
    return is_optional(node) or node[:2] == ("call", "type")
