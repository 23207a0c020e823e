"""Values as a host would hand them to a tool with a given JSON Schema: "900" is a number where a number belongs."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import isfinite
from typing import Any, TypeAlias
from urllib.parse import unquote

from gatekeeper.plugin import Place, to_number

Matches: TypeAlias = Callable[[str, str], bool]
"""Whether a schema's pattern is found in a key."""

# A choice of words, as in a number or "all", does not make other text welcome.
_TYPE_NAMES = {str: "word", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_IMPLIED_TYPES = {
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), "number"),
    **dict.fromkeys(("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"), "array"),
    **dict.fromkeys(("properties", "patternProperties", "additionalProperties", "required", "propertyNames"), "object"),
    **dict.fromkeys(("pattern", "minLength", "maxLength"), "string"),
}


class NotANumber(Exception):
    """Something else stands where only a number belongs. `keys` leads to it."""

    def __init__(self) -> None:
        self.keys: list[str | int] = []


class ExpectedType:
    """What all the subschemas that can apply to one value say about its type, and about its children."""

    def __init__(self, schemas: list[Any], root: Any, matches: Matches, known: dict[Any, "ExpectedType"]) -> None:
        self._root, self._matches, self._known = root, matches, known
        self._schemas: list[dict[str, Any]] = []
        seen = set()
        while schemas:
            schema = schemas.pop()
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                self._schemas.append(schema)
                schemas += in_place(schema, root)

    @cached_property
    def _types(self) -> set[str]:
        return {name for schema in self._schemas for name in types_of(schema)} - {"null"}

    @cached_property
    def _words(self) -> set[str]:
        return {value for schema in self._schemas for value in _choices(schema) if isinstance(value, str)}

    def coerce(self, value: Any, *, decode: bool) -> Any:
        """A converted copy. Without `decode` it only looks for NaN, which the validator takes for null."""
        if not self._schemas or value is None:
            return value
        if isinstance(value, float) and not isfinite(value):
            raise NotANumber
        if decode and isinstance(value, str) and "string" not in self._types and value not in self._words:
            value = self._decoded(value)
        if decode and self._types == {"number"} and (isinstance(value, str) or to_number(value) is None):
            raise NotANumber
        if isinstance(value, dict):
            return {key: self._coerce_child(key, item, decode) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self._coerce_child(position, item, decode) for position, item in enumerate(value)]
        return value

    def _decoded(self, text: str) -> Any:
        if "number" in self._types and (number := to_number(text)) is not None:
            return number
        if "boolean" in self._types and text.lower() in ("true", "false"):
            return text.lower() == "true"
        container = Place("", ()).container(text) if self._types & {"array", "object"} else None
        return text if container is None else container

    def _coerce_child(self, key: str | int, value: Any, decode: bool) -> Any:
        schemas = [child for schema in self._schemas for child in self._children(schema, key) if child is not None]
        identity = tuple(map(id, schemas))
        if identity not in self._known:
            self._known[identity] = ExpectedType(schemas, self._root, self._matches, self._known)
        try:
            return self._known[identity].coerce(value, decode=decode)
        except NotANumber as failure:
            failure.keys.insert(0, key)
            raise

    def _children(self, schema: dict[str, Any], key: str | int) -> list[Any]:
        if isinstance(key, str):
            found = [
                each for pattern, each in schema.get("patternProperties", {}).items() if self._matches(pattern, key)
            ]
            found += [schema["properties"][key]] if key in schema.get("properties", ()) else []
            return found or [schema.get("additionalProperties")]
        first, rest = schema.get("prefixItems", ()), schema.get("items")
        if isinstance(rest, list):  # Drafts before 2020.
            first, rest = rest, schema.get("additionalItems")
        return [first[key] if key < len(first) else rest]


def types_of(schema: dict[str, Any]) -> list[str]:
    if stated := schema.get("type"):
        return [name.replace("integer", "number") for name in ([stated] if isinstance(stated, str) else stated)]
    chosen = [_TYPE_NAMES.get(type(value), "null") for value in _choices(schema)]
    return chosen or [_IMPLIED_TYPES[key] for key in schema if key in _IMPLIED_TYPES]


def _choices(schema: dict[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def in_place(schema: dict[str, Any], root: Any) -> Iterator[Any]:
    """The subschemas that apply to the same value."""
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from schema.get(keyword, ())
    yield from map(schema.get, ("if", "then", "else"))
    yield from schema.get("dependentSchemas", {}).values()
    reference = schema.get("$ref", "")
    if reference == "#" or reference.startswith("#/"):
        target = root
        for step in unquote(reference).split("/")[1:]:
            if isinstance(target, list):
                target = dict(zip(map(str, range(len(target))), target, strict=True))
            target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
        yield target
