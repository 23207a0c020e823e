"""Short texts that a regular expression probably matches. The caller checks them."""

import re
import warnings
from importlib import import_module
from string import ascii_letters, digits, punctuation
from typing import Any

_MOST_SAMPLES = 24
_PLAIN_FIRST = f"x1{ascii_letters}{digits} {punctuation}\n"
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}


def samples_of(expression: str) -> list[str]:
    """One for each alternative, and for each repeat, the fewest times and one more."""
    try:
        with warnings.catch_warnings(action="ignore"):
            # RE2 exposes no tree, and Python's parser reads nearly the same syntax.
            return _sequence(import_module("re._parser").parse(expression.replace(r"\z", "$")))
    except (re.error, OverflowError, RecursionError):
        return []


def _sequence(tree: Any) -> list[str]:
    """Varies one part at a time."""
    options = [_part(str(kind), detail) for kind, detail in tree]
    firsts = [each[0] for each in options]
    varied = ([*firsts[:at], other, *firsts[at + 1 :]] for at, each in enumerate(options) for other in each[1:])
    return list(dict.fromkeys(map("".join, (firsts, *varied))))[:_MOST_SAMPLES]


def _part(kind: str, detail: Any) -> list[str]:
    match kind:
        case "LITERAL":
            return [chr(detail)]
        case "ANY" | "NOT_LITERAL":
            return ["y" if detail == ord("x") else "x"]
        case "IN":
            named = "".join(chr(each[0] if str(item) == "RANGE" else each) for item, each in detail if _is_named(item))
            return [each for each in dict.fromkeys(named + _PLAIN_FIRST) if _is_in(each, detail)][:2] or [""]
        case "BRANCH":
            return [text for branch in detail[1] for text in _sequence(branch)]
        case "SUBPATTERN":
            return _sequence(detail[-1])
        case "MAX_REPEAT" | "MIN_REPEAT":
            fewest, most, inner = detail
            texts = _sequence(inner)
            return [text * times for times in (fewest, min(most, fewest + 1)) for text in texts]
    return [""]


def _is_named(item: object) -> bool:
    return str(item) in ("LITERAL", "RANGE")


def _is_in(character: str, items: Any) -> bool:
    def holds(kind: str, detail: Any) -> bool:
        if kind == "CATEGORY":
            return re.match(_CATEGORIES[str(detail).removeprefix("CATEGORY_")], character) is not None
        return bool(detail[0] <= ord(character) <= detail[1] if kind == "RANGE" else detail == ord(character))

    return any(holds(str(kind), detail) for kind, detail in items) != (str(items[0][0]) == "NEGATE")
