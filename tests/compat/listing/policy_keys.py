"""The keys of a policy file, and each gate's settings, from the policy schema."""

import json

from gatekeeper import policy_schema


def keys():
    schema = policy_schema()
    yield from _facts("top", schema)
    for name, definition in schema["definitions"].items():
        yield from _facts(name, definition)


def _facts(name, schema):
    yield name
    kinds = schema.get("type", [])
    yield from (f"{name} takes {kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds))
    yield from (f"{name} may be {json.dumps(choice)}" for choice in schema.get("enum", ()))
    yield from (f"{name} requires {key}" for key in schema.get("required", ()))
    if "default" in schema:
        yield f"{name} defaults to {json.dumps(schema['default'])}"
    for alternative in schema.get("anyOf", ()):
        yield from _facts(name, alternative)
    for key, inner in schema.get("properties", {}).items():
        yield from _facts(f"{name}.{key}", inner)
    if isinstance(schema.get("items"), dict):
        yield from _facts(f"{name}[]", schema["items"])
