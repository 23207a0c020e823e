"""When one condition holds wherever another does, going by their form alone.

A clause can also have no value: it errs, or lacks evidence. Clauses share one condition's limits, so a clause that
has a value on its own may have none after others. Both are why plain logic would prove too much here.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from gatekeeper._conditions.scope import Scope
from gatekeeper._conditions.shapes import LOOPS
from gatekeeper._conditions.syntax import ORDERINGS, Node

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TESTS_OF_TEXT = ("startsWith", "endsWith", "contains")


class Meaning(NamedTuple):
    """A checked tree, without its spelling, and with the settings of each fact in place of its name."""

    kind: str
    word: Hashable
    children: tuple["Meaning", ...] = ()

    def walk(self) -> Iterator["Meaning"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def joined_by(self, operator: str) -> tuple["Meaning", ...]:
        return self.children if self[:2] == ("operator", operator) else (self,)


def meaning_of(node: Node, scope: Scope) -> Meaning:
    children = tuple(meaning_of(child, scope) for child in node.children)
    word: Hashable = node.word
    if node.kind == "root" and node.word.startswith("facts."):
        fact = scope.facts[node.word.removeprefix("facts.")]
        word = "fact", repr(sorted((fact | {"name": None, "tools": sorted(set(fact["tools"]))}).items()))
    elif node[:2] == ("root", "now"):
        word = "now", scope.now
    elif node.kind == "text" and node.word[0] == "'" and not any(mark in node.word[1:-1] for mark in "\\\"'"):
        word = f'"{node.word[1:-1]}"'
    elif node.kind == "operator" and node.word in ("&&", "||"):
        children = tuple(part for child in children for part in child.joined_by(node.word))
    return Meaning(node.kind, word, children)


def widens(new: Meaning, old: Meaning) -> bool:
    """Whether `new` is true wherever `old` is, and lacks a value wherever `old` does, for the same reason."""
    parts, old_parts = new.joined_by("&&"), old.joined_by("&&")
    return len(parts) == len(old_parts) and all(map(_clause_widens, parts, old_parts))


def is_false_only_with(new: Meaning, old: Meaning) -> bool:
    """Whether `old` is false wherever `new` is. That is enough where true and no value both block."""
    if _clause_widens(new, old):
        return True
    if new[:2] == ("operator", "||") and _has_each_alternative(new.children, old.joined_by("||")):
        return True
    # A clause may go only from the end, as one further up may have used up the limits that made the rest err.
    parts, old_parts = new.joined_by("&&"), old.joined_by("&&")
    old_parts = tuple(part for part in old_parts if part in parts or not _is_free(part))
    if old[:2] != ("operator", "&&") or len(parts) > len(old_parts):
        return False
    *first, last = zip(parts, old_parts, strict=False)
    return all(_clause_widens(*pair) for pair in first) and is_false_only_with(*last)


def always_has_a_value(condition: Meaning) -> bool:
    """True of comparisons of the tool's and the agent's name with text."""
    kind, word, children = condition
    if kind == "operator" and word in ("&&", "||", "!"):
        return all(map(always_has_a_value, children))
    if (kind, word) == ("operator", "in") and children[1].kind == "list":
        children = (children[0], *children[1].children)
    elif not (word in ("==", "!=") if kind == "operator" else kind == "method" and word in _TESTS_OF_TEXT):
        return kind == "name" and word in ("true", "false")
    return all(_is_text(each) or each[:2] in (("root", "tool"), ("root", "agent")) for each in children)


def argument_keys(condition: Meaning) -> set[str] | None:
    """The top-level arguments that it reads, or None if it may read any."""
    if condition[:2] == ("root", "result"):
        return {"result"}
    if condition.kind == "field" and condition.children[0][:2] == ("root", "args"):
        return {str(condition.word).lstrip("?").strip("`")}
    found = [argument_keys(child) for child in condition.children]
    if condition[:2] == ("root", "args") or None in found:
        return None
    return {key for keys in found for key in keys or ()}


def _has_each_alternative(parts: Sequence[Meaning], old_parts: Sequence[Meaning]) -> bool:
    if not any(map(_can_swallow_an_error, parts)):
        # Where all are false, the limits were never reached, so fewer of them in any order are false too.
        old_parts = sorted(old_parts, key=lambda old: [not is_false_only_with(part, old) for part in parts])
    left = iter(parts)
    return all(any(is_false_only_with(part, old) for part in left) for old in old_parts)


def _can_swallow_an_error(clause: Meaning) -> bool:
    return any(each.word in ("&&", "||", *LOOPS) for each in clause.walk())


def _is_free(clause: Meaning) -> bool:
    """`has(args.name)` uses up none of the limits."""
    if clause[:2] != ("call", "has"):
        return False
    return clause.children[0].kind == "field" and clause.children[0].children[0][:2] == ("root", "args")


def _clause_widens(new: Meaning, old: Meaning) -> bool:
    """`widens` for a clause that reads the same values as the old one, and differs at most in its literals."""
    if new == old:
        return True
    if new[:2] == old[:2] == ("operator", "!"):
        return _clause_widens(old.children[0], new.children[0])
    if new[:2] == old[:2] == ("operator", "in") and new.children[0] == old.children[0]:
        return _has_every_literal(new.children[1], old.children[1])
    bound, old_bound = _bound(new), _bound(old)
    return bound is not None and old_bound is not None and bound[:2] == old_bound[:2] and bound[2:] <= old_bound[2:]


def _has_every_literal(new: Meaning, old: Meaning) -> bool:
    items = (*new.children, *old.children)
    of_one_kind = all(map(_is_text, items)) or all(each.kind == "number" for each in items)
    return new.kind == old.kind == "list" and of_one_kind and set() < set(old.children) <= set(new.children)


def _bound(clause: Meaning) -> tuple[Meaning, str, float, bool] | None:
    """For a comparison with a number: what is compared, which way, and a limit that is higher the less it holds."""
    if clause.kind != "operator" or clause.word not in ORDERINGS:
        return None
    (subject, limit), operator = clause.children, str(clause.word)
    if subject.kind == "number":
        subject, limit, operator = limit, subject, MIRRORED[operator]
    if limit.kind != "number":
        return None
    number = number_in(str(limit.word))
    return subject, operator[0], number if operator[0] == ">" else -number, len(operator) == 1


def number_in(literal: str) -> int | float:
    digits = literal.lower().removesuffix("u")
    return int(digits, 16) if "x" in digits else int(digits) if digits.lstrip("-").isdigit() else float(digits)


def _is_text(node: Meaning) -> bool:
    return node.kind == "text" and str(node.word)[0] not in "bB"
