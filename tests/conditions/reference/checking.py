"""From an expression as written to a tree in which every name is known. Mistakes raise `SettingError`."""

import re
from collections.abc import Collection

from gatekeeper._conditions.scope import Scope
from gatekeeper._model.errors import suggest
from gatekeeper._model.settings import KeyPath, SettingError
from tests.conditions.reference import library
from tests.conditions.reference.syntax import ARITHMETIC, Node, parse

LOOPS = ("all", "exists", "exists_one", "existsOne", "map", "filter", "sortBy")
_BINDERS = (*LOOPS, "optMap", "optFlatMap")
_FUNCTIONS = (
    *LOOPS,
    *("has", "size", "sum", "decoded", "contains", "startsWith", "endsWith", "matches", "int", "double", "string"),
    *("timestamp", "duration", "lowerAscii", "upperAscii", "trim", "split", "join", "replace", "substring", "indexOf"),
    *("distinct", "flatten", "sort", "slice", "reverse", "orValue", "hasValue", "getHours", "getDayOfWeek"),
)
_TAKE_A_ZONE = (
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_OTHER_SPELLINGS = {
    "and": "&&", "or": "||", "not": "!", "=": "==", "True": "true", "False": "false", "None": "null", "len": "size",
    "length": "size", "lower": "lowerAscii", "upper": "upperAscii", "any": "exists", "arguments": "args",
}  # fmt: skip
_FIRST_ERROR = re.compile(r"<input>:(\d+):(\d+): (.*)")
# Definitions that use one another can stand for a huge expression.
_MOST_NODES = 10_000


def bound_name(node: Node) -> str | None:
    """The local name that a loop, `cel.bind` or their like gives to a value."""
    binds = len(node.children) == 4 if node.word == "bind" else node.word in _BINDERS and len(node.children) > 2
    return node.children[1].word if binds and node.kind == "method" else None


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
        self._roots = tuple(name for name in library.NAMES if name != "result" or stage == "result")
        self._nodes = 0
        self.definitions: dict[str, str] = {}
        """Those that were used."""

    def condition(self, expression: str) -> Node:
        tree, kind = self._checked(expression)
        if kind not in ("BOOL", "DYN") or (tree.kind == "operator" and tree.word in ARITHMETIC):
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

    def _checked(self, expression: str) -> tuple[Node, str]:
        try:
            kind = library.check(expression, tuple(dict.fromkeys((*self._roots, *self._scope.definitions))))
            return parse(expression), kind
        except RuntimeError as failure:
            raise self._explain(expression, str(failure)) from None
        except TypeError:
            raise self.error("the expression is not valid Unicode", None) from None
        except ValueError as failure:
            raise self.error(f"'{expression:.200}' is not a valid condition: {failure}", None) from None

    def _explain(self, expression: str, message: str) -> SettingError:
        place = _FIRST_ERROR.search(message)
        cause = place[3] if place else message.split("\n")[0].partition(": ")[2]
        cause = cause.removesuffix(" [INVALID_ARGUMENT]").removesuffix(" [CANCELLED]")
        shown = f"{' '.join(expression.split()):.200}"
        if unknown := re.match(r"undeclared reference to '\.?(\w+)", cause):
            word = unknown[1]
            is_function = re.search(rf"\b{word}\s*\(", expression) is not None
            hint = self._hint(word, _FUNCTIONS if is_function else (*self._roots, *self._scope.definitions))
            return self.error(f"unknown {'function' if is_function else 'name'} '{word}' in '{shown}'", hint)
        unquoted = re.sub(r"""("[^"]*"|'[^']*')""", "", expression)
        foreign = re.search(r"\b(?:and|not)\b|(?<!\.)\bor\b|(?<![<>=!])=(?!=)", unquoted)
        if "overload" in cause:
            hint = "check the types of the values, and convert one with int(), double() or string()"
        elif foreign:
            hint = self._hint(foreign[0], ())
        else:
            hint = f"look at line {place[1]}, column {place[2]} of the expression" if place else "simplify it"
        return self.error(f"'{shown}' is not valid CEL: {cause}", hint)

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
        if fact := self._fact(node, local):
            return fact
        if node.kind == "name" and node.word not in local:
            if node.word == "facts":
                raise self.error("'facts' is not a value by itself", "name a fact, as in facts.order[args.order_id]")
            if node.word in self._scope.definitions:
                return self.definition(node.word, within)._replace(written=node.written)
            return node._replace(kind="root") if node.word in self._roots else node
        self._refuse_bad_literal(node)
        name = bound_name(node)
        inner = local if name is None else (*local, name)
        children = (
            self._resolve(child, local if position == 0 or (node.word == "bind" and position == 2) else inner, within)
            for position, child in enumerate(node.children)
        )
        node = node._replace(children=tuple(children))
        if node.kind == "method" and node.word in _TAKE_A_ZONE and len(node.children) == 2:
            self._refuse_bad_zone(node.children[1])
        return node

    def _refuse_bad_zone(self, zone: Node) -> None:
        for branch in zone.children[1:] if zone.kind == "choice" else ():
            self._refuse_bad_zone(branch)
        if zone.kind == "text" and library.constant_error(f"timestamp(0).getHours({zone.word})"):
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
        if node.word == "matches" and (cause := library.constant_error(f"''.matches({literal})")):
            hint = "patterns use RE2 syntax, which has no look-around and no back-references"
            raise self.error(f"{literal} is not a valid pattern: {cause.rpartition('expression: ')[2]}", hint)
        example = {"timestamp": '"2024-05-15T15:00:00Z"', "duration": '"36h" or "90m"; there is no unit for days'}
        if node.kind == "call" and node.word in example and library.constant_error(node.written):
            raise self.error(f"{literal} is not a valid {node.word}", f"write it like {example[node.word]}")
