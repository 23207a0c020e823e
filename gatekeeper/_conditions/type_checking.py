"""Finding the type of an expression, and with that its unknown words and the operands that can never fit."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from gatekeeper._conditions.functions.lists import SORTABLE
from gatekeeper._conditions.functions.table import function_called, overloads_of
from gatekeeper._conditions.shapes import bound_name, dotted_name, is_junction
from gatekeeper._conditions.static_types import BOOL, DYN, FREE, StaticType, result_type, type_of_items
from gatekeeper._conditions.syntax import KEYWORDS, ORDERINGS, InvalidExpression, Node
from gatekeeper._conditions.values import NAMED_TYPES

LocalTypes: TypeAlias = Mapping[str, StaticType]

_NUMBERS = ("int", "uint", "double")
_OF_NUMBERS = tuple(f"{kind} {kind} -> {kind}" for kind in _NUMBERS)
_OF_TIMES = ("timestamp duration -> timestamp", "duration duration -> duration")
_OPTIONAL_INDEXES = (
    "optional_type(list(T)) int -> optional_type(T)",
    "optional_type(map(K,V)) K -> optional_type(V)",
)
_OPERATORS: dict[str, Sequence[str]] = {
    **dict.fromkeys(("_&&_", "_||_"), ("bool bool -> bool",)),
    **dict.fromkeys(("_==_", "_!=_"), ("T T -> bool",)),
    **{f"_{ordering}_": [f"{kind} {kind} -> bool" for kind in SORTABLE] for ordering in ORDERINGS},
    **dict.fromkeys(("_*_", "_/_"), _OF_NUMBERS),
    "_%_": _OF_NUMBERS[:2],
    "_+_": (
        *(*_OF_NUMBERS, *_OF_TIMES, "duration timestamp -> timestamp"),
        *("string string -> string", "bytes bytes -> bytes", "list(T) list(T) -> list(T)"),
    ),
    "_-_": (*_OF_NUMBERS, *_OF_TIMES, "timestamp timestamp -> duration"),
    "!_": ("bool -> bool",),
    "-_": ("int -> int", "double -> double"),
    "_in_": ("T list(T) -> bool", "K map(K,V) -> bool"),
    "_?_:_": ("bool T T -> T",),
    "_[_]": ("list(T) int -> T", "map(K,V) K -> V", *_OPTIONAL_INDEXES),
    "_[?_]": ("list(T) int -> optional_type(T)", "map(K,V) K -> optional_type(V)", *_OPTIONAL_INDEXES),
    "optMap": ("optional_type(T) -> T",),
    "optFlatMap": ("optional_type(T) -> optional_type(T)",),
    "sortBy": [f"list(T) {kind} -> list(T)" for kind in SORTABLE],
}
_TYPE = StaticType("type")


class UnknownWord(InvalidExpression):
    """Its `cause` is the name or the function."""


class TypeChecker:
    """Checks one expression as it is written. Raises `InvalidExpression` at its first mistake."""

    def __init__(self, names: LocalTypes, places: Mapping[int, int]) -> None:
        self._names, self._places = names, places
        self._mixes_numbers = False

    def whole(self, tree: Node) -> StaticType:
        kind = self.type_of(tree, self._names)
        return DYN if self._mixes_numbers else kind

    def type_of(self, node: Node, names: LocalTypes) -> StaticType:
        if node.kind in ("number", "text"):
            return StaticType(_literal_type(node))
        if node.kind == "name":
            return _type_of_name(node.word, names)
        if node.kind in ("call", "method"):
            return self._function(node, names)
        if node.kind == "field" and dotted_name(node) in NAMED_TYPES:
            return _TYPE
        parts = [self.type_of(child, names) for child in node.children]
        match node.kind:
            case "field":
                return self._field(node, parts[0])
            case "index":
                return self._applied(f"_[{node.word}_]", parts)
            case "choice":
                return self._applied("_?_:_", parts)
            case "maybe":
                return parts[0]
            case "list" | "map":
                return self._collection(node, parts)
        return self._operator(node, parts)

    def operand_types(self, function: str, operands: Sequence[Node], names: LocalTypes) -> list[StaticType]:
        return [self.type_of(operand, names) for operand in operands]

    def _operator(self, node: Node, parts: list[StaticType]) -> StaticType:
        if len(parts) == 1:
            return self._applied(f"{node.word}_", parts)
        if is_junction(node):
            self._applied(f"_{node.word}_", parts[:2])
            for part in parts[2:]:
                self._applied(f"_{node.word}_", [BOOL, part])
            return BOOL
        if node.word != "in" and all(part.name in _NUMBERS for part in parts):
            # Conditions may mix kinds of number, which CEL does not.
            kind = result_type(_OPERATORS[f"_{node.word}_"], parts)
            self._mixes_numbers |= kind is None
            return kind or DYN
        return self._applied(f"_{node.word}_", parts)

    def _field(self, node: Node, holder: StaticType) -> StaticType:
        is_optional = holder.name == "optional_type"
        holder = holder.parameters[0] if is_optional else holder
        if holder.name != "map" and holder not in (DYN, FREE):
            raise self._mistake(f"expression of type '{holder}' has no fields", node)
        value = holder.parameters[1] if holder.name == "map" else DYN
        return StaticType("optional_type", (value,)) if is_optional or node.word.startswith("?") else value

    def _collection(self, node: Node, parts: list[StaticType]) -> StaticType:
        for position, child in enumerate(node.children):
            if child.kind == "maybe":
                at = position + (node.kind == "map")
                if parts[at].name != "optional_type":
                    value = node.children[at] if node.kind == "map" else child.children[0]
                    raise self._mistake(f"expected type 'optional_type({parts[at]})' but found '{parts[at]}'", value)
                parts[at] = parts[at].parameters[0]
        groups = [parts] if node.kind == "list" else [parts[::2], parts[1::2]]
        return StaticType(node.kind, tuple(map(type_of_items, groups)))

    def _function(self, node: Node, names: LocalTypes) -> StaticType:
        if bound_name(node) is not None:
            return self._binder(node, names)
        if node[:2] == ("call", "has") and len(node.children) == 1:
            (tested,) = node.children
            if tested.kind != "field" or tested.word.startswith("?"):
                raise self._mistake("has() argument must be a field selection", tested)
            self.type_of(tested, names)
            return BOOL
        function, operands = function_called(node)
        if function in ("math.greatest", "math.least"):
            self._require_numbers(node, operands)
        parts = self.operand_types(function, operands, names)
        if function in ("math.greatest", "math.least") and len(parts) > 2:
            parts = [StaticType("list", (type_of_items(parts),))]
        signatures = [overload.signature for overload in overloads_of(function, len(parts))]
        if not signatures:
            raise UnknownWord(node.word)
        return self._applied(function.lstrip("."), parts, signatures)

    def _require_numbers(self, call: Node, operands: Sequence[Node]) -> None:
        is_one_list = len(operands) == 1 and operands[0].kind == "list"
        items = operands[0].children if is_one_list else operands
        wrong = [each for each in items if each.kind in ("text", "list", "map") or each.word in KEYWORDS[:3]]
        if wrong or not items:
            place = operands[0] if is_one_list else wrong[0] if wrong else call.children[0]
            raise self._mistake(f"math.{call.word}() takes numbers, or a list of them", place)

    def _binder(self, node: Node, names: LocalTypes) -> StaticType:
        subject, variable, *bodies = node.children
        if variable.kind != "name" or variable.word in KEYWORDS or variable.written.startswith("."):
            raise self._mistake(f"{node.word}() variable name must be a simple identifier", variable)
        if node.word == "bind":
            return self.type_of(bodies[1], {**names, variable.word: self.type_of(bodies[0], names)})
        holder = self.type_of(subject, names)
        is_loop = not node.word.startswith("opt")
        item = self._item(node, holder) if is_loop else self._applied("optMap", [holder])
        *tests, body = (self.type_of(each, {**names, variable.word: item}) for each in bodies)
        if node.word == "optMap":
            return StaticType("optional_type", (body,))
        if node.word == "optFlatMap":
            return DYN if body == DYN else self._applied("optFlatMap", [body])
        if node.word == "sortBy":
            kind = self._applied("sortBy", [holder, body])
            return kind if body.name in SORTABLE else DYN
        for test in tests if node.word == "map" else [body]:
            self._applied(node.word, [test], ["bool -> bool"])
        return StaticType("list", (body if node.word == "map" else item,)) if node.word in ("map", "filter") else BOOL

    def _item(self, loop: Node, holder: StaticType) -> StaticType:
        if holder in (DYN, FREE):
            return DYN
        if holder.name not in ("list", "map"):
            raise self._mistake(f"{loop.word}() goes over a list or a map, and not '{holder}'", loop.children[0])
        return holder.parameters[0]

    def _applied(self, function: str, operands: list[StaticType], signatures: Sequence[str] = ()) -> StaticType:
        kind = result_type(signatures or _OPERATORS[function], operands)
        if kind is None:
            given = ", ".join(map(str, operands))
            raise InvalidExpression(f"found no matching overload for '{function}' applied to '({given})'")
        return kind

    def _mistake(self, cause: str, node: Node) -> InvalidExpression:
        return InvalidExpression(cause, self._places.get(id(node)))


def _literal_type(node: Node) -> str:
    if node.kind == "text":
        return "bytes" if node.word[0] in "bB" else "string"
    digits = node.word.lower().lstrip("-")
    return "uint" if digits[-1] == "u" else "int" if "x" in digits or digits.isdigit() else "double"


def _type_of_name(name: str, names: LocalTypes) -> StaticType:
    if name in names:
        return names[name]
    if name in KEYWORDS:
        return StaticType("null_type") if name == "null" else BOOL
    if name not in NAMED_TYPES and name != "dyn":
        raise UnknownWord(name)
    return _TYPE
