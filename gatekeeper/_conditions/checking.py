"""From an expression as written to a tree in which every name is known. Mistakes raise `SettingError`."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache

from gatekeeper._conditions.failures import NoValue
from gatekeeper._conditions.functions.times import CLOCK_FIELDS, duration_of, timestamp_of, zone_of
from gatekeeper._conditions.literals import text_value
from gatekeeper._conditions.scope import NAMES, Scope
from gatekeeper._conditions.shapes import LOOPS, bound_name
from gatekeeper._conditions.static_types import BOOL, DYN, FREE, StaticType, type_written
from gatekeeper._conditions.syntax import ARITHMETIC, MOST_LEVELS, TOO_DEEP, InvalidExpression, Node, parse
from gatekeeper._conditions.type_checking import TypeChecker, UnknownWord
from gatekeeper._gate.patterns import Pattern
from gatekeeper._model.errors import suggest
from gatekeeper._model.settings import KeyPath, SettingError

_FUNCTIONS = (
    *LOOPS,
    *("has", "size", "sum", "decoded", "contains", "startsWith", "endsWith", "matches", "int", "double", "string"),
    *("timestamp", "duration", "lowerAscii", "upperAscii", "trim", "split", "join", "replace", "substring", "indexOf"),
    *("distinct", "flatten", "sort", "slice", "reverse", "orValue", "hasValue", "getHours", "getDayOfWeek"),
)
_OTHER_SPELLINGS = {
    "and": "&&", "or": "||", "not": "!", "=": "==", "True": "true", "False": "false", "None": "null", "len": "size",
    "length": "size", "lower": "lowerAscii", "upper": "upperAscii", "any": "exists", "arguments": "args",
}  # fmt: skip
_TIME_LITERALS = {
    "timestamp": (timestamp_of, '"2024-05-15T15:00:00Z"'),
    "duration": (duration_of, '"36h" or "90m"; there is no unit for days'),
}
# Definitions that use one another can stand for a huge expression.
_MOST_NODES = 10_000


@lru_cache(maxsize=256)
def _typed_tree(expression: str, roots: tuple[str, ...], defined: tuple[str, ...]) -> tuple[Node, StaticType]:
    """Cached, because a definition is met again wherever it is used."""
    tree, places = parse(expression)
    names = {name: type_written(NAMES[name]) for name in roots} | dict.fromkeys(defined, DYN)
    return tree, TypeChecker(names, places).whole(tree)


def _zone_hint(written: str) -> str:
    from difflib import get_close_matches
    from zoneinfo import available_timezones

    zones = {zone.lower(): zone for zone in sorted(available_timezones())}
    if near := get_close_matches(written.lower(), zones, n=1):
        return f"did you mean '{zones[near[0]]}'?"
    return 'write a name from this machine\'s time zone database, such as "Europe/Paris", or an offset such as "+02:00"'


class Checker:
    """Checks the expressions of one setting."""

    def __init__(self, scope: Scope, stage: str, setting: KeyPath) -> None:
        self._scope = scope
        self._setting = setting
        self._roots = tuple(name for name in NAMES if name != "result" or stage == "result")
        self._nodes = self._levels = 0
        self.definitions: dict[str, str] = {}
        """Those that were used."""

    def condition(self, expression: str) -> Node:
        tree, kind = self._checked(expression)
        if kind not in (BOOL, DYN, FREE) or (tree.kind == "operator" and tree.word in ARITHMETIC):
            raise self.error(f"'{tree.written}' is not true or false", "compare it with something")
        return self._resolve(tree, (), ())

    def formula(self, expression: str) -> Node:
        return self._resolve(self._checked(expression)[0], (), ())

    def definition(self, name: str, within: tuple[str, ...] = ()) -> Node:
        if name in within:
            raise self.error(f"'{name}' is defined in terms of itself", " uses ".join((*within, name)))
        expression = self.definitions[name] = self._scope.definitions[name]
        return self._resolve(self._checked(expression)[0], (), (*within, name))

    def error(self, problem: str, hint: str | None) -> SettingError:
        return SettingError(self._setting, problem, hint)

    def uncompilable(self, written: str, cause: str) -> SettingError:
        hint = "split it with && or ||, or into a list under 'when'"
        return self.error(f"'{written:.200}' cannot be compiled: {cause}", hint)

    def _checked(self, expression: str) -> tuple[Node, StaticType]:
        try:
            expression.encode()
            return _typed_tree(expression, self._roots, tuple(self._scope.definitions))
        except UnicodeEncodeError:
            raise self.error("the expression is not valid Unicode", None) from None
        except InvalidExpression as failure:
            raise self._explain(expression, failure) from None

    def _explain(self, expression: str, failure: InvalidExpression) -> SettingError:
        shown = f"{' '.join(expression.split()):.200}"
        if isinstance(failure, UnknownWord):
            word = failure.cause
            is_function = re.search(rf"\b{word}\s*\(", expression) is not None
            hint = self._hint(word, _FUNCTIONS if is_function else (*self._roots, *self._scope.definitions))
            return self.error(f"unknown {'function' if is_function else 'name'} '{word}' in '{shown}'", hint)
        unquoted = re.sub(r"""("[^"]*"|'[^']*')""", "", expression)
        foreign = re.search(r"\b(?:and|not)\b|(?<!\.)\bor\b|(?<![<>=!])=(?!=)", unquoted)
        if "overload" in failure.cause:
            hint = "check the types of the values, and convert one with int(), double() or string()"
        elif foreign:
            hint = self._hint(foreign[0], ())
        elif failure.place is None:
            hint = "simplify it"
        else:
            lines = expression[: failure.place].split("\n")
            hint = f"look at line {len(lines)}, column {len(lines[-1]) + 1} of the expression"
        return self.error(f"'{shown}' is not valid CEL: {failure.cause}", hint)

    def _hint(self, word: str, known: Collection[str]) -> str:
        if word in _OTHER_SPELLINGS:
            return f"CEL writes '{word}' as '{_OTHER_SPELLINGS[word]}'"
        if word == "result":
            return "only a [[result_gate]] has 'result'; for an earlier call's result, declare a [[fact]]"
        if word in self._scope.facts:
            return f"did you mean 'facts.{word}'?"
        hint = suggest(word, known)
        if hint.startswith("choose") and known is not _FUNCTIONS:
            return f"write args.{word} for an argument, put text in quotes, or {hint}"
        return hint

    def _resolve(self, node: Node, local: tuple[str, ...], within: tuple[str, ...]) -> Node:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise self.error(f"the expression has more than {_MOST_NODES:,} parts", "split it over several gates")
        if self._levels == MOST_LEVELS:
            raise self.uncompilable(within[0] if within else node.written, TOO_DEEP)
        self._levels += 1
        resolved = self._with_names_resolved(node, local, within)
        self._levels -= 1
        return resolved

    def _with_names_resolved(self, node: Node, local: tuple[str, ...], within: tuple[str, ...]) -> Node:
        if fact := self._fact(node, local):
            return fact
        if node.kind == "name" and node.word not in local:
            if node.word == "facts":
                raise self.error("'facts' is not a value by itself", "name a fact, as in facts.order[args.order_id]")
            if node.word in self._scope.definitions:
                return self.definition(node.word, within)._replace(written=node.written)
            return node._replace(kind="root" if node.word in self._roots else "name")
        self._refuse_bad_literal(node)
        name = bound_name(node)
        inner = local if name is None else (*local, name)
        children = (
            self._resolve(child, local if position == 0 or (node.word == "bind" and position == 2) else inner, within)
            for position, child in enumerate(node.children)
        )
        node = Node(node.kind, node.word, tuple(children), node.written)
        if node.kind == "method" and node.word in CLOCK_FIELDS and len(node.children) == 2:
            self._refuse_bad_zone(node.children[1])
        return node

    def _refuse_bad_zone(self, zone: Node) -> None:
        for branch in zone.children[1:] if zone.kind == "choice" else ():
            self._refuse_bad_zone(branch)
        if zone.kind == "text" and not _can_be_read(zone_of, zone.word):
            raise self.error(f"{zone.word} is not a known time zone", _zone_hint(zone.word.strip("\"'")))

    def _fact(self, node: Node, local: tuple[str, ...]) -> Node | None:
        if node.kind not in ("field", "index") or node.children[0][:2] != ("name", "facts") or "facts" in local:
            return None
        if node.word.startswith("?") or (node.kind == "index" and node.children[1].kind != "text"):
            raise self.error(f"'{node.written}' does not name a fact", "write facts.NAME, or has(facts.NAME) to test")
        name = node.word if node.kind == "field" else node.children[1].word[1:-1]
        if name not in self._scope.facts:
            hint = suggest(name, self._scope.facts) if self._scope.facts else "declare it in a [[fact]] table"
            raise self.error(f"unknown fact '{name}'", hint)
        return Node("root", f"facts.{name}", (), node.written)

    def _refuse_bad_literal(self, node: Node) -> None:
        if node.kind not in ("call", "method") or not node.children or node.children[-1].kind != "text":
            return
        literal = node.children[-1].word
        if node.word == "matches":
            self._refuse_bad_pattern(literal)
        if node.kind == "call" and node.word in _TIME_LITERALS:
            read, example = _TIME_LITERALS[node.word]
            if not _can_be_read(read, literal):
                raise self.error(f"{literal} is not a valid {node.word}", f"write it like {example}")

    def _refuse_bad_pattern(self, literal: str) -> None:
        pattern = str(text_value(literal))
        try:
            Pattern(pattern)
        except SettingError as failure:
            raise self.error(literal + failure.problem.removeprefix(f"'{pattern}'"), failure.hint) from None


def _can_be_read(read: Callable[[str], object], literal: str) -> bool:
    text = text_value(literal)
    try:
        return isinstance(text, str) and read(text) is not None
    except NoValue:
        return False
