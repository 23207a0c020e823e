"""The JSON Schema of a policy file, made from the same declarations that loading validates against."""

from inspect import getdoc
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin

from pydantic import TypeAdapter

from gatekeeper._conditions.facts import Fact
from gatekeeper._gate.base import ArgumentGate, Gate
from gatekeeper._model.settings import settings_of
from gatekeeper._policy import examples
from gatekeeper._policy.gate_types import TABLES, installed_gates
from gatekeeper._policy.loading import PolicyFile

Schema: TypeAlias = dict[str, Any]

_NAME = {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"}


def policy_schema() -> Schema:
    """A JSON Schema for policy files, with every installed gate type. It is in draft 7."""
    gates = {name: _gate(installed.provides) for name, installed in installed_gates().items()}
    schema, fact = _table(PolicyFile), _table(Fact)
    fact["properties"]["name"] |= _NAME
    keys = schema["properties"]
    keys["fact"]["items"] = _link("fact")
    keys["define"] |= {"propertyNames": _NAME, "additionalProperties": {"type": "string", "description": "CEL"}}
    for table in TABLES.values():
        keys[table]["items"] = _any_gate(
            {gate["title"]: name for name, gate in gates.items() if name.startswith(table)}
        )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "schema": "gatekeeper.schema/1",
        "title": "Gatekeeper policy",
        **schema,
        "definitions": gates | {"fact": {"description": _about(Fact), **fact}} | _examples(),
    }


def _any_gate(definitions: dict[str, str]) -> Schema:
    """Under `oneOf`, a validator would say only that the table fits no type, and not which key is wrong."""
    return {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(definitions), "description": "the kind of gate"}},
        "allOf": [
            {"if": {"required": ["type"], "properties": {"type": {"const": kind}}}, "then": _link(name)}
            for kind, name in definitions.items()
        ],
        # This always holds. It is for editors that look for keys to complete here, and not under `if`.
        "anyOf": [*map(_link, definitions.values()), {}],
    }


def _gate(kind: type[Gate]) -> Schema:
    schema = _table(kind)
    keys = schema["properties"] = {
        "type": {"type": "string", "enum": [kind.type], "description": _about(kind)},
        **schema["properties"],
    }
    actions = [action for action in kind.actions if action != "ask" or kind.stage == "call"]
    keys["action"] |= {"enum": actions, "description": f"what an objection does (default: {actions[0]})"}
    keys["examples"]["items"] = _link("example")
    needs_arg = issubclass(kind, ArgumentGate) and not kind.arg_is_optional
    schema["required"] = ["type", *["arg"] * needs_arg, *schema.get("required", ())]
    return {"title": kind.type, "description": _about(kind), **schema}


def _table(owner: Any) -> Schema:
    settings = settings_of(owner).values()
    keys = {}
    for setting in settings:
        keys[setting.name] = _value(setting.kind) | ({"description": setting.about} if setting.about else {})
        if setting.default not in (None, [], {}):
            keys[setting.name]["default"] = setting.default
    required = [setting.name for setting in settings if setting.required]
    table = {"type": "object", "properties": keys, "additionalProperties": False}
    return table | ({"required": required} if required else {})


def _value(kind: Any) -> Schema:
    # Left to pydantic, a nested table would take unknown keys, and an optional key a null, which TOML lacks.
    if get_origin(kind) in (Union, UnionType):
        options = [_value(option) for option in get_args(kind) if option is not NoneType]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if get_origin(kind) is list:
        return {"type": "array", "items": _value(get_args(kind)[0])}
    return _table(kind) if hasattr(kind, "__required_keys__") else TypeAdapter(kind).json_schema()


def _examples() -> dict[str, Schema]:
    actions = list(examples._ACTIONS)
    one = rf"\s*({'|'.join(actions)})\s*"
    expected = {"type": "string", "anyOf": [{"enum": actions}, {"pattern": rf"^{one}(\|{one})+$"}]}
    name = {"description": "what the example shows"}
    keys: Schema = {key: {"description": "as in a native capture"} for key in examples._KEYS} | {
        "name": name,
        "tool": {"type": "string", "description": "the tool that is called"},
        "arguments": {"type": ["object", "string"], "description": "the call's arguments"},
        "result": {"description": "what the tool returns"},
        "expect": expected | {"description": "the action that it should get, or several joined by |"},
        "expect_result": expected | {"description": "the action that its result should get"},
        "expect_arguments": {"type": "object", "description": "the arguments after any rewrite"},
    }
    calls = {"type": "array", "items": _link("step"), "description": "the steps of one session, in order"}
    whole = {"name": name, "calls": calls, "caller": keys["caller"]}
    session = {"properties": whole, "required": ["calls"], "additionalProperties": False}
    expects = {"anyOf": [{"required": ["expect"]}, {"required": ["expect_result"]}]}
    return {
        "step": {"type": "object", "properties": keys, "additionalProperties": False},
        "example": {"type": "object", "anyOf": [{"allOf": [_link("step"), expects]}, session]},
    }


def _link(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _about(kind: type) -> str:
    return (getdoc(kind) or "").partition("\n")[0]
