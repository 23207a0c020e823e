"""Strict validation of a table against a dataclass or TypedDict, with errors in its author's words."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from math import isfinite
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NotRequired,
    Required,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from gatekeeper._model.errors import GatekeeperError, suggest

KeyPath: TypeAlias = tuple[str | int, ...]

_KIND_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number", Any: "any value"}


class SettingError(GatekeeperError):
    """A setting that cannot be used. `key` names it, or is a path to a value within it."""

    def __init__(self, key: str | KeyPath, problem: str, hint: str | None = None) -> None:
        super().__init__(problem, hint=hint)
        self.args = (key, problem, hint)
        self.path: KeyPath = (key,) if isinstance(key, str) else key


class Setting(NamedTuple):
    """One key of a table. Its `about` is the text in its `Annotated` type."""

    name: str
    kind: Any
    about: str
    required: bool
    default: Any


@cache
def settings_of(owner: Any) -> dict[str, Setting]:
    """The keys that a dataclass or TypedDict takes."""
    hints = get_type_hints(owner, include_extras=True)
    if is_dataclass(owner):
        defaults = {
            field.name: field.default if field.default_factory is MISSING else field.default_factory()
            for field in fields(owner)
            if field.init
        }
    else:
        defaults = {name: MISSING if name in owner.__required_keys__ else None for name in hints}
    settings = {}
    for name, default in defaults.items():
        kind, about = hints[name], ""
        while get_origin(kind) in (Annotated, Required, NotRequired):
            kind, *notes = get_args(kind)
            about = next((note for note in notes if isinstance(note, str)), about)
        settings[name] = Setting(name, kind, about, default is MISSING, None if default is MISSING else default)
    return settings


def validate_settings(owner: type, table: Mapping[str, Any], path: KeyPath = ()) -> None:
    """Raise `SettingError` unless `table` is plain JSON with the keys and types that `owner` takes."""
    settings = settings_of(owner)
    for key in table:
        if key not in settings:
            raise SettingError((*path, key), f"unknown key '{key}'", suggest(key, settings))
    for name, setting in settings.items():
        if name in table:
            _require_plain(table[name], (*path, name))
            _validate(setting.kind, table[name], (*path, name))
        elif setting.required:
            raise SettingError(path, f"the key '{name}' is missing", f"it takes {describe_kind(setting.kind)}")


def describe_kind(kind: Any) -> str:
    """A type in words, such as "text or a list of text"."""
    options = _options(kind)
    if len(options) > 1:
        return " or ".join(dict.fromkeys(map(describe_kind, options)))
    kind = options[0]
    if get_origin(kind) is Literal:
        return " or ".join(f'"{choice}"' for choice in get_args(kind))
    if get_origin(kind) is list:
        item = describe_kind(get_args(kind)[0])
        return f"a list of {item[2:]}s" if item.startswith("a ") and " or " not in item else f"a list of {item}"
    return _KIND_NAMES.get(kind, "a table")


def _options(kind: Any) -> list[Any]:
    if get_origin(kind) in (Union, UnionType):
        return [option for option in get_args(kind) if option is not NoneType]
    return [kind]


def _validate(kind: Any, value: Any, path: KeyPath) -> None:
    # Lists and tables are entered here, so that an error points at the one item that is wrong.
    options = _options(kind)
    for option in options:
        if get_origin(option) is list and isinstance(value, list):
            for position, item in enumerate(value):
                _validate(get_args(option)[0], item, (*path, position))
            return
        if hasattr(option, "__required_keys__") and isinstance(value, dict):
            validate_settings(option, value, path)
            return
    if _accepts(kind, value):
        return
    choices = [str(choice) for option in options if get_origin(option) is Literal for choice in get_args(option)]
    if choices and isinstance(value, str):
        raise SettingError(path, f"unknown value '{value}' for '{_name(path)}'", suggest(value, choices))
    hint = "remove the quotes" if isinstance(value, str) and {int, float, bool} & set(options) else None
    raise SettingError(path, f"'{_name(path)}' cannot be {value!r:.60}: it takes {describe_kind(kind)}", hint)


def _accepts(kind: Any, value: Any) -> bool:
    from pydantic import ValidationError

    try:
        _adapter(kind).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _require_plain(value: Any, path: KeyPath) -> None:
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _require_plain(item, (*path, key))
    elif isinstance(value, float) and not isfinite(value):
        raise SettingError(path, f"'{_name(path)}' cannot be {value}", "give a finite number, or leave the key out")
    elif not isinstance(value, (str, int, float, NoneType)):
        hint = "put it in quotes" if hasattr(value, "isoformat") else "use text, numbers, lists and tables"
        raise SettingError(path, f"'{_name(path)}' cannot be a {type(value).__name__}", hint)


def _name(path: KeyPath) -> str:
    return next(step for step in reversed(path) if isinstance(step, str))
