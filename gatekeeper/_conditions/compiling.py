"""From one part of a checked tree to a closure. No text of a policy is ever handed to Python's own compiler."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from gatekeeper._conditions import shapes
from gatekeeper._conditions.closures import basics, binders, calls, paths, relations, selection
from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.facts import Fact
from gatekeeper._conditions.failures import REFUSED, NoValue
from gatekeeper._conditions.functions.table import function_called
from gatekeeper._conditions.literals import number_value, text_value
from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.operators import Calculation, ValueComparison
from gatekeeper._conditions.reading import SHAPE_ONLY, FieldStep, Read, Want
from gatekeeper._conditions.repetition import metered_parts
from gatekeeper._conditions.scope import Subject
from gatekeeper._conditions.syntax import ORDERINGS, RELATIONS, Node
from gatekeeper._conditions.values import NAMED_TYPES
from gatekeeper._gate.patterns import Pattern
from gatekeeper._model.events import ToolCall
from gatekeeper._model.settings import SettingError

_CONSTANTS = {"true": True, "false": False, "null": None, **NAMED_TYPES}
_TAKE_A_LIST = (*shapes.LOOPS, "sum", "join", "distinct", "flatten", "sort", "slice")
_NO_SUBJECT = Subject(ToolCall(""), None, lambda owner: {})


class _LocalName(NamedTuple):
    closure: Closure
    item_slot: int | None
    """Unless it is from `cel.bind`."""


class PartCompiler:
    """Compiles what stands between the outermost `&&` and `||` of a condition, or a whole formula."""

    def __init__(self, part: Node, facts: Mapping[str, Fact], now: float | None) -> None:
        self._facts, self._now = facts, now
        self._words = {each.word.strip("?`\"'") for each in part.walk() if each.kind in ("field", "text")}
        self._charges: dict[int, list[Callable[[Meter, Any], None]]] = {}
        for node, charge in metered_parts(part, {}):
            self._charges.setdefault(id(node), []).append(charge)
        self._constants: dict[Closure, Any] = {}
        self._names: dict[str, _LocalName] = {}
        self._slots = count()
        self._in_loop = False

    def closure(self, node: Node, *, numeric: bool = False) -> Closure:
        """With `numeric`, a number is wanted, so `+` adds and does not join."""
        return self._metered(node, self._unmetered(node, numeric))

    def bare_closure(self, node: Node) -> Closure:
        closure = self.closure(node)
        is_bare = shapes.is_path(node) and not shapes.is_optional(node)
        return closure if is_bare else basics.made_bare(closure, node.written)

    def _metered(self, node: Node, closure: Closure) -> Closure:
        for charge in self._charges.get(id(node), ()):
            closure = basics.metered(closure, charge)
        return closure

    def _unmetered(self, node: Node, numeric: bool) -> Closure:
        if node[:2] == ("root", "now"):
            return paths.current_time(self._now)
        if shapes.is_path(node):
            return self._read(node, "maybe" if shapes.is_optional(node) else "value")
        match node.kind:
            case "number":
                return self._constant(number_value(node.word))
            case "text":
                return self._constant(text_value(node.word))
            case "name" if node.word in self._names:
                return self._names[node.word].closure
            case "name" | "field" if (name := shapes.dotted_name(node)) in _CONSTANTS:
                return self._constant(_CONSTANTS[name])
            case "name":
                return basics.failing(REFUSED)  # `dyn`, which is a type only at load.
            case "field":
                return self._field(node)
            case "operator":
                return self._operator(node, numeric)
            case "call" | "method":
                return self._call(node) if shapes.bound_name(node) is None else self._binder(node)
        parts = [self.closure(child, numeric=numeric and node.kind == "choice") for child in node.children]
        optional = [child.kind == "maybe" for child in node.children]
        match node.kind:
            case "index":
                look_up = selection.optional_element if node.word else partial(selection.element, self._words)
                return calls.of_two(look_up, *parts)
            case "choice":
                return basics.choice(*parts)
            case "list":
                return self._folded(basics.list_of(parts, optional), parts)
            case "map":
                return self._folded(basics.map_of(parts, optional[::2]), parts)
        return parts[0]

    def _constant(self, value: Any) -> Closure:
        closure = basics.constant(value)
        self._constants[closure] = value
        return closure

    def _folded(self, closure: Closure, parts: Sequence[Closure]) -> Closure:
        """Worked out now if its parts are constant. One that has no value is left to fail when it is needed."""
        if all(part in self._constants for part in parts):
            with suppress(NoValue):
                return self._constant(closure(Evaluation(_NO_SUBJECT)))
        return closure

    def _field(self, node: Node) -> Closure:
        holder, name = node.children[0], shapes.field_name(node)
        if node.word.startswith("?"):
            return selection.optional_field(self.closure(holder), name)
        local = self._names.get(holder.word) if holder.kind == "name" else None
        if local is not None and local.item_slot is not None:
            return selection.field_of_item(local.item_slot, name)
        return selection.field(self.closure(holder), name)

    def _operator(self, node: Node, numeric: bool) -> Closure:
        if shapes.is_coercing_comparison(node):
            return self._comparison(node)
        if shapes.is_calculation(node):
            left, right = node.children
            joins = node.word == "+" and not numeric and shapes.expected_of(node) != "number"
            operands = (self.closure(each, numeric=not joins) for each in node.children)
            return relations.calculation(Calculation(node.word, left.written, right.written, joins), *operands)
        if node.word == "-":
            return relations.negative(self._number(node.children[0]))
        parts = [self.closure(child) for child in node.children]
        if node.word in RELATIONS:
            return relations.plain_comparison(node.word, *parts)
        if node.word == "+":
            return relations.concatenation(*parts)
        return basics.negation(*parts) if node.word == "!" else basics.junction(parts, node.word == "||")

    def _comparison(self, node: Node) -> Closure:
        (left, right), expected = node.children, shapes.expected_of_sides(node)
        limit_first = shapes.is_constant(left) and not shapes.is_constant(right)
        rule = ValueComparison(node.word, left.written, right.written, expected, limit_first)
        if node.word == "in" and shapes.is_path(right):
            return self._read(right, "member", self.bare_closure(left), membership=rule)
        numeric = expected == "number" or (node.word in ORDERINGS and expected is None)
        first, second = (self.closure(side, numeric=numeric) for side in node.children)
        quick = None
        if second in self._constants:
            quick = relations.comparison_with_constant(rule, first, self._constants[second], in_loop=self._in_loop)
        return quick or relations.comparison(rule, first, second)

    def _number(self, node: Node) -> Closure:
        return relations.as_number(self.closure(node, numeric=True), node.written)

    def _call(self, node: Node) -> Closure:
        function, operands = function_called(node)
        if function == "has":
            (tested,) = operands
            if shapes.is_path(tested):
                return self._read(tested, "presence")
            return selection.presence(self.closure(tested.children[0]), shapes.field_name(tested))
        if function.startswith("math."):
            numbers = list(map(self._number, operands))
            is_many = len(numbers) > 2
            return calls.function_call(function, [basics.list_of(numbers, ())] if is_many else numbers)
        if not operands:
            return calls.function_call(function, ())
        subject, rest = self._subject(node.word, operands[0]), list(map(self.closure, operands[1:]))
        if node.word in ("or", "orValue"):
            return calls.fallback(subject, *rest, opens=node.word == "orValue")
        if not all(each in self._constants for each in rest):
            return calls.function_call(function, [subject, *rest])
        constants = [self._constants[each] for each in rest]
        if node.word == "matches" and type(constants[0]) is str:
            # One that came through a definition has not been checked.
            with suppress(SettingError):
                return calls.pattern_search(subject, Pattern(constants[0]))
        call = calls.call_with_constants(function, subject, constants)
        return self._folded(call, [subject]) if function in ("timestamp", "duration") else call

    def _subject(self, function: str, node: Node) -> Closure:
        """What a function is applied to, read with only as much as the function needs of it."""
        if function == "size" and node[:2] == ("method", "filter"):
            return self._binder(node, is_counted=True)
        if not shapes.is_path(node) or shapes.is_optional(node):
            return self.bare_closure(node) if function in ("sum", "decoded") else self.closure(node)
        uses = (SHAPE_ONLY,) if function == "size" else ("",)
        return self._metered(node, self._read(node, "container" if function in _TAKE_A_LIST else "value", uses=uses))

    def _binder(self, node: Node, *, is_counted: bool = False) -> Closure:
        word, (subject, variable, *bodies), slot = node.word, node.children, next(self._slots)
        if word == "bind":
            name = _LocalName(binders.bound_value(slot, self.closure(bodies[0])), None)
            return binders.binding(slot, *self._with_name(variable.word, name, bodies[1:], is_loop=False))
        gives_no_items = is_counted or word in ("all", "exists", "exists_one", "map")
        if gives_no_items and shapes.is_path(subject) and not shapes.is_optional(subject):
            uses = [use for body in bodies for use in shapes.paths_used(variable.word, body)]
            holder = self._metered(subject, self._read(subject, "container", uses=(SHAPE_ONLY, *uses)))
        else:
            holder = self._subject(word, subject)
        name = _LocalName(binders.item(slot), slot)
        *tests, body = self._with_name(variable.word, name, bodies, is_loop=word in shapes.LOOPS)
        match word:
            case "all" | "exists":
                return binders.quantifier(holder, slot, body, decisive=word == "exists")
            case "exists_one":
                return binders.exactly_one(binders.collection(holder, slot, body, None))
            case "filter":
                return binders.collection(holder, slot, body, None)
            case "map":
                return binders.collection(holder, slot, tests[0] if tests else None, body)
            case "sortBy":
                return binders.sorting(holder, slot, body)
        return binders.optional_mapping(holder, slot, body, wraps=word == "optMap")

    def _with_name(self, word: str, name: _LocalName, bodies: Sequence[Node], *, is_loop: bool) -> list[Closure]:
        outer = self._names, self._in_loop
        self._names, self._in_loop = {**self._names, word: name}, self._in_loop or is_loop
        closures = list(map(self.closure, bodies))
        self._names, self._in_loop = outer
        return closures

    def _read(self, node: Node, want: Want, item: Closure | None = None, **detail: Any) -> Closure:
        written, steps, indexes = node.written, [], []
        while node.kind != "root":
            field = shapes.field_name(node) if node.kind == "field" else None
            steps.append(FieldStep(field, node.word.startswith("?"), node.written))
            if field is None:
                indexes.append(self.bare_closure(node.children[1]))
            node = node.children[0]
        read = Read(self._facts.get(node.word, node.word), tuple(reversed(steps)), written, want, **detail)
        closure = paths.path(read, indexes[::-1], item)
        return paths.counted(closure) if self._in_loop else closure
