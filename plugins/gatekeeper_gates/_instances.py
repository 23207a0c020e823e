"""Values that fit a JSON Schema, or just fail to. They are guesses, for probes."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from gatekeeper.plugin import Pattern, SettingError
from gatekeeper_gates._coercion import in_place, types_of

_MOST_INSTANCES = 400
_DEEPEST = 6
_LONGEST = 100_000
_PLAIN = {"number": 1, "boolean": True, "string": "a1", "word": "a1", "null": None}
_FORMATS = {
    "email": "ann@example.com",
    "date": "2026-01-05",
    "date-time": "2026-01-05T12:00:00Z",
    "uri": "https://a.b/",
}


def instances_of(schema: dict[str, Any]) -> Iterator[Any]:
    """One that should fit, and then that one with a single thing changed."""
    return islice(_instances(schema, schema, 0), _MOST_INSTANCES)


def _instances(schema: Any, root: Any, depth: int) -> Iterator[Any]:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        yield "a1"
        return
    kinds, branches = types_of(schema), [each for each in in_place(schema, root) if each is not None]
    yield from [schema["const"]] if "const" in schema else schema.get("enum", ())
    if "object" in kinds:
        yield from _objects(schema, root, depth + 1)
    if "array" in kinds:
        yield from _lists(schema, root, depth + 1)
    if "number" in kinds:
        yield from _numbers(schema)
    if "string" in kinds:
        yield from _texts(schema)
    for branch in branches:
        yield from _instances(branch, root, depth + 1)
    yield from (*(_PLAIN[kind] for kind in kinds if _PLAIN.get(kind)), "other", 1.5)


def _objects(schema: dict[str, Any], root: Any, depth: int) -> Iterator[dict[str, Any]]:
    members = dict.fromkeys(schema.get("required", ()), True) | schema.get("properties", {})
    plain = {name: next(_instances(members[name], root, depth)) for name in schema.get("required", ())}
    yield plain
    yield from ({key: value for key, value in plain.items() if key != name} for name in plain)
    yield plain | {"other": "a1"}
    for name, member in members.items():
        yield from (plain | {name: value} for value in _instances(member, root, depth))


def _lists(schema: dict[str, Any], root: Any, depth: int) -> Iterator[list[Any]]:
    plain, fewest = next(_instances(schema.get("items"), root, depth)), min(schema.get("minItems") or 1, _LONGEST)
    yield from ([plain] * size for size in (fewest, *_around(schema, "minItems", "maxItems"), 2) if 0 <= size < 1000)
    yield from ([plain] * (fewest - 1) + [item] for item in _instances(schema.get("items"), root, depth))


def _numbers(schema: dict[str, Any]) -> Iterator[float]:
    near = [*_around(schema, "minimum", "maximum"), *_around(schema, "exclusiveMinimum", "exclusiveMaximum")]
    lowest = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
    yield from (min(lowest, schema.get("maximum", lowest)), *near)


def _texts(schema: dict[str, Any]) -> Iterator[str]:
    try:
        yield from Pattern(schema["pattern"]).examples() if "pattern" in schema else ()
    except SettingError:
        yield "a1"
    yield _FORMATS.get(schema.get("format", ""), "x" * min(schema.get("minLength") or 1, _LONGEST))
    yield from ("x" * size for size in _around(schema, "minLength", "maxLength") if 0 <= size <= _LONGEST)


def _around(schema: dict[str, Any], *bounds: str) -> list[Any]:
    return [schema[bound] + step for bound in bounds if bound in schema for step in (0, 1, -1)]
