"""Whether one JSON Schema accepts no more than another, going by their form alone."""

import json
from collections.abc import Callable
from operator import ge, le
from typing import Any

from gatekeeper_gates._coercion import types_of

_BOUNDS = {
    **dict.fromkeys(("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"), le),
    **dict.fromkeys(("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"), ge),
}
_NOTES = frozenset(("title", "description", "default", "examples", "$comment", "deprecated"))
# Each of these can be added, since it says something of one value and nothing of how another is read.
_ASSERTIONS = frozenset((*_BOUNDS, "type", "enum", "required", "pattern", "format", "multipleOf"))
_KNOWN = _NOTES | _ASSERTIONS | {"$schema", "properties", "additionalProperties", "items"}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def narrows(new: Any, old: Any) -> bool:
    """Both must also convert values alike, or "900" could be text to one and too large a number to the other."""
    return _is_same(new, old) or (not _refers(new) and not _refers(old) and _narrows(new, old))


def _narrows(new: Any, old: Any) -> bool:
    if _is_same(new, old):
        return True
    if not (isinstance(new, dict) and isinstance(old, dict) and {*new, *old} <= _KNOWN):
        return False
    if set(types_of(new)) - {"null"} != set(types_of(old)) - {"null"} or not all(map(_has_plain_choices, (new, old))):
        return False
    return all(_keyword_narrows(keyword, new, old) for keyword in {*new, *old} - _NOTES)


def _keyword_narrows(keyword: str, new: dict[str, Any], old: dict[str, Any]) -> bool:
    if keyword == "properties":
        mine, theirs = new.get(keyword, {}), old.get(keyword, {})
        takes_any_other = old.get("additionalProperties", True) is True
        return (mine.keys() == theirs.keys() or takes_any_other) and all(
            name in mine and _narrows(mine[name], each) for name, each in theirs.items()
        )
    if keyword not in old:
        return keyword in _ASSERTIONS or keyword in ("items", "additionalProperties")
    if keyword not in new:
        return False
    rule = _RULES.get(keyword) or _BOUNDS.get(keyword)
    # In old drafts, an exclusive bound is a flag.
    is_flag = keyword in _BOUNDS and any(isinstance(each[keyword], bool) for each in (new, old))
    return _is_same(new[keyword], old[keyword]) or (
        rule is not None and not is_flag and rule(new[keyword], old[keyword])
    )


def _has_plain_choices(schema: dict[str, Any]) -> bool:
    """Text among the choices is spared conversion, and a list or an object is compared after it."""
    kinds = set(map(type, schema.get("enum", ())))
    return not kinds & {list, dict} and (str not in kinds or set(types_of(schema)) <= {"string", "word", "null"})


def _has_fewer_types(new: Any, old: Any) -> bool:
    mine, theirs = ({each} if isinstance(each, str) else set(each) for each in (new, old))
    return mine <= theirs | ({"integer"} if "number" in theirs else set())


def _is_same(new: Any, old: Any) -> bool:
    return _text(new) == _text(old)


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def _refers(schema: Any) -> bool:
    if isinstance(schema, dict):
        return any(key in schema for key in _REFERENCES) or any(map(_refers, schema.values()))
    return isinstance(schema, list) and any(map(_refers, schema))


_RULES: dict[str, Callable[[Any, Any], bool]] = {
    "type": _has_fewer_types,
    "enum": lambda new, old: set(map(_text, new)) <= set(map(_text, old)),
    "required": lambda new, old: set(new) >= set(old),
    "items": _narrows,
    "additionalProperties": lambda new, old: old is True or _narrows(new, old),
}
