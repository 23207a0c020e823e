"""Validating what a policy declares for its conditions: `[[fact]]` and `[define]`. Mistakes raise `SettingError`."""

import re
from dataclasses import asdict
from typing import Any

from gatekeeper._conditions.scope import MAY_BE_DEFINED, NAMES, Scope
from gatekeeper._gate.patterns import refuse_unusable_tools
from gatekeeper._model.settings import SettingError, validate_settings

_CEL_NAMES = ("int", "uint", "double", "bool", "string", "bytes", "list", "map", "type", "dyn", "null_type")
_NAMESPACES = ("cel", "math", "optional", "strings", "lists")


def validated_facts(tables: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The facts of one file by name, with defaults filled in."""
    facts: dict[str, dict[str, Any]] = {}
    for position, table in enumerate(tables):
        try:
            fact = _validated_fact(table)
            if facts.setdefault(fact["name"], fact) is not fact:
                raise SettingError("name", f"the fact '{fact['name']}' is declared twice", "list its tools in one")
        except SettingError as failure:
            raise SettingError(("fact", position, *failure.path), failure.problem, failure.hint) from None
    return facts


def validate_definition_names(definitions: dict[str, Any]) -> None:
    for name, expression in definitions.items():
        from gatekeeper._conditions.syntax import KEYWORDS, RESERVED

        taken = (*KEYWORDS, *RESERVED, *_CEL_NAMES, *_NAMESPACES, *NAMES.keys() - MAY_BE_DEFINED)
        _require_name(name, ("define", name), taken)
        if not isinstance(expression, str):
            raise SettingError(("define", name), f"'{name}' must be a CEL expression", "put it in quotes")


def validate_definition(name: str, scope: Scope) -> None:
    """Checked apart from the gates, so that a mistake is reported where it was made, even if nothing uses it."""
    from gatekeeper._conditions.checking import Checker

    Checker(scope, "result", ("define", name)).definition(name)


def _validated_fact(table: dict[str, Any]) -> dict[str, Any]:
    from gatekeeper._conditions.facts import Fact
    from gatekeeper._conditions.syntax import KEYWORDS

    validate_settings(Fact, table)
    _require_name(table["name"], ("name",), KEYWORDS)
    fact = Fact(**table)
    refuse_unusable_tools(fact.watches, "name the tools whose results it holds")
    return asdict(fact) | {"tools": list(fact.watches)}


def _require_name(name: str, setting: tuple[str, ...], taken: tuple[str, ...]) -> None:
    if name in taken:
        raise SettingError(setting, f"the name '{name}' already means something in a condition", "choose another")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise SettingError(setting, f"'{name}' cannot be a name in a condition", "use letters, digits and _")
