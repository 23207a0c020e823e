"""What the host knows of a session and the model cannot change, such as its customer, tenant and role."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from gatekeeper._model.errors import GatekeeperError

Caller: TypeAlias = dict[str, Any]


def checked_caller(given: Mapping[str, Any] | None) -> Caller | None:
    """As plain JSON, which is what a recording will hold. A value such as a UUID becomes its text."""
    if given is None:
        return None
    hint = 'give it like caller={"customer": "C-17"}'
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise GatekeeperError("`caller` must map names to values", hint=hint)
    try:
        return merged_caller(None, json.loads(json.dumps(dict(given), default=_as_json)))
    except (TypeError, ValueError, RecursionError):
        raise GatekeeperError("`caller` has a value with no JSON form", hint=hint) from None


def parse_caller(written: Iterable[str]) -> Caller | None:
    """From the values of `--caller`."""
    caller: Caller = {}
    for text in written:
        name, _, value = text.partition("=")
        # An empty value is mostly an unset variable, which would give all callers one budget.
        if not (name.strip() and value):
            raise GatekeeperError(f"'{text}' is not NAME=VALUE", hint="write it like --caller customer=C-17")
        if caller.setdefault(name.strip(), value) != value:
            raise GatekeeperError(f"--caller gives '{name.strip()}' two values")
    return caller or None


def merged_caller(earlier: Caller | None, later: Caller | None) -> Caller:
    return {name: value for name, value in {**(earlier or {}), **(later or {})}.items() if value is not None}


def _as_json(value: Any) -> Any:
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    # The default text of an object has its address, which no other process would share.
    if " object at 0x" in str(value):
        raise TypeError(type(value).__name__)
    return getattr(value, "value", None) or str(value)
