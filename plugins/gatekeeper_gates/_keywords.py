"""Refusing the words of a JSON Schema that a validator would pass over, since such a schema allows too much."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, TypeAlias
from urllib.parse import unquote

from gatekeeper.plugin import SettingError

_Path: TypeAlias = tuple[str | int, ...]

# fmt: off
_HOLD_SCHEMAS = frozenset((
    "additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema", "else", "if", "items",
    "not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
))
HOLD_NAMED_SCHEMAS = frozenset((
    "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties",
))
_RULES = _HOLD_SCHEMAS | HOLD_NAMED_SCHEMAS | {
    "$dynamicRef", "$recursiveRef", "$ref", "const", "dependentRequired", "enum", "exclusiveMaximum",
    "exclusiveMinimum", "format", "maxContains", "maxItems", "maxLength", "maxProperties", "maximum", "minContains",
    "minItems", "minLength", "minProperties", "minimum", "multipleOf", "pattern", "required", "type", "uniqueItems",
}
_KEYWORDS = _RULES | {
    "$anchor", "$comment", "$dynamicAnchor", "$id", "$recursiveAnchor", "$schema", "$vocabulary", "contentEncoding",
    "contentMediaType", "default", "deprecated", "description", "examples", "readOnly", "title", "writeOnly",
}
# The notes of OpenAPI, pydantic, MCP, model APIs and editors. The kind of value tells one from an argument's name.
_VENDOR_NOTES: dict[str, type] = {
    "deprecationMessage": str, "discriminator": object, "enumDescriptions": list, "enumNames": list,
    "enumTitles": list, "errorMessage": object, "example": object, "externalDocs": dict, "id": str,
    "markdownDescription": str, "markdownEnumDescriptions": list, "nullable": bool, "optional": bool,
    "propertyOrdering": list, "strict": bool, "xml": dict,
}
_USUALLY_MEANT = {
    "max": "maximum", "le": "maximum", "lte": "maximum", "lt": "exclusiveMaximum", "min": "minimum", "ge": "minimum",
    "gte": "minimum", "gt": "exclusiveMinimum", "regex": "pattern", "allow": "enum", "choices": "enum",
    "values": "enum",
}
_FORMATS = (
    "date", "date-time", "duration", "email", "hostname", "idn-email", "idn-hostname", "ipv4", "ipv6", "iri",
    "iri-reference", "json-pointer", "regex", "relative-json-pointer", "time", "uri", "uri-reference", "uri-template",
    "uuid",
)
_SINCE_2020 = frozenset(("prefixItems", "$dynamicRef"))
_SINCE_2019 = _SINCE_2020 | {
    "dependentRequired", "dependentSchemas", "maxContains", "minContains", "unevaluatedItems", "unevaluatedProperties",
}
_SINCE_7 = _SINCE_2019 | {"if", "then", "else"}
_TOO_NEW = {
    "2019-09": _SINCE_2020, "draft-07": _SINCE_2019, "draft-06": _SINCE_7,
    "draft-04": _SINCE_7 | {"const", "contains", "propertyNames"},
}
# fmt: on
_TOOL_WRAPPERS = ("function", "parameters", "inputSchema", "input_schema")


def refuse_unknown_keywords(root: dict[str, Any]) -> None:
    """Raises `SettingError`, with the path of the keyword."""
    draft = next((name for name in _TOO_NEW if name in str(root.get("$schema"))), "")
    schemas = dict(_schemas(root, ()))
    # A reference may lead anywhere in the document, such as to OpenAPI's `components`.
    pending, on_the_way = list(schemas.values()), set[_Path]()
    while pending:
        path, target = _target(root, pending.pop().get("$ref"))
        on_the_way.update(path[:length] for length in range(1, len(path) + 1))
        if path not in schemas:
            schemas |= (found := dict(_schemas(target, path)))
            pending += found.values()
    for path, schema in schemas.items():
        for word in sorted(schema, key=lambda word: word not in _TOOL_WRAPPERS):
            if (*path, word) not in on_the_way and (fault := _fault(word, schema, draft)):
                where = "/".join(map(str, ("#", *path)))
                raise SettingError(("schema", *path, word), f"the schema has {fault[0]} at {where}", fault[1])


def _schemas(schema: Any, path: _Path) -> Iterator[tuple[_Path, dict[str, Any]]]:
    if isinstance(schema, list):
        for position, each in enumerate(schema):
            yield from _schemas(each, (*path, position))
    elif isinstance(schema, dict):
        yield path, schema
        for word, value in schema.items():
            if word in _HOLD_SCHEMAS:
                yield from _schemas(value, (*path, word))
            elif word in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                for name, each in value.items():
                    yield from _schemas(each, (*path, word, name))


def _target(root: dict[str, Any], reference: Any) -> tuple[_Path, Any]:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return (), root
    path = tuple(step.replace("~1", "/").replace("~0", "~") for step in unquote(reference[2:]).split("/"))
    target: Any = root
    for step in path:
        target = target.get(step) if isinstance(target, dict) else None
    return path, target


def _fault(word: str, schema: dict[str, Any], draft: str) -> tuple[str, str] | None:
    """What is wrong with one keyword, and a hint."""
    value = schema[word]
    is_ignored_beside_ref = draft.startswith("draft") and "$ref" in schema and word not in ("$ref", "type")
    if word in _TOO_NEW.get(draft, ()):
        return f"'{word}', which {draft} ignores,", "remove $schema, or name a later draft"
    if is_ignored_beside_ref and word in _RULES - {"$defs", "definitions"}:
        return f"'{word}' beside $ref, where {draft} ignores it,", "put the $ref inside allOf, or remove $schema"
    if word == "format" and isinstance(value, str) and (meant := _misspelt_format(value)):
        return f"the unknown format '{value}'", f"did you mean '{meant}'?"
    if (
        word in _KEYWORDS
        or word.lower().startswith(("x-", "x_", "ui:"))
        or isinstance(value, _VENDOR_NOTES.get(word, ()))
    ):
        return None
    return f"the unknown keyword '{word}'", _hint(word, value)


def _misspelt_format(name: str) -> str | None:
    """Formats are an open set (int32, path, uuid4), so only a near miss is taken for a slip."""
    if name in _FORMATS or name.startswith("uuid"):
        return None
    return "uri" if name == "url" else next(iter(get_close_matches(name.lower(), _FORMATS, 1, 0.8)), None)


def _hint(word: str, value: Any) -> str:
    if word in _TOOL_WRAPPERS and isinstance(value, dict):
        return "of a tool's definition, give only the schema of its arguments"
    by_lower_case = {keyword.lower(): keyword for keyword in _KEYWORDS}
    near = [by_lower_case[each] for each in get_close_matches(word.lower(), by_lower_case, 1)]
    meant = _USUALLY_MEANT.get(word.lower()) or next(iter(near), None)
    if isinstance(value, dict) and meant not in _HOLD_SCHEMAS | HOLD_NAMED_SCHEMAS:
        return f"if it is an argument, write properties.{word}"
    return f"did you mean '{meant}'?" if meant else f"if it is a note of your own, name it x-{word}"
