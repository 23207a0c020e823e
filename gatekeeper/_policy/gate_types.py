"""The gate types that are installed."""

from functools import cache
from typing import Any

from gatekeeper._gate.base import Gate
from gatekeeper._model.errors import suggest
from gatekeeper._model.settings import SettingError
from gatekeeper._registry import Installed, installed

TABLES = {"call": "gate", "result": "result_gate"}
"""The policy file's table for the gates of each stage."""


@cache
def installed_gates() -> dict[str, Installed[Gate]]:
    """By table and type, such as `gate.budget`."""
    return installed("gatekeeper_gates", Gate, _name)


def find_gate(name: Any, stage: str) -> Installed[Gate]:
    """The type that a policy names. Only installed plugins are looked at, so a policy file runs no code of its own."""
    gates = installed_gates().values()
    known = {each.provides.type: each for each in gates if each.provides.stage == stage}
    if name is None:
        raise SettingError((), "the key 'type' is missing", suggest("", known))
    if not isinstance(name, str) or name not in known:
        elsewhere = [TABLES[each.provides.stage] for each in gates if each.provides.type == name]
        hint = f"it belongs under [[{elsewhere[0]}]]" if elsewhere else suggest(str(name), known)
        raise SettingError("type", f"unknown gate type '{name}'", hint)
    return known[name]


def _name(kind: type[Gate]) -> str:
    if "__dataclass_fields__" not in vars(kind):
        raise TypeError(f"{kind.__name__} must be decorated with @dataclass(kw_only=True)")
    if kind.check is Gate.check:
        raise TypeError(f"{kind.__name__} has no check method")
    return f"{TABLES[kind.stage]}.{kind.type}"
