"""Closures for fields and indexes of values that are not paths. These are plain CEL's: nothing is coerced."""

from collections.abc import Collection
from typing import Any

from gatekeeper._conditions.closures.basics import KEY_CLASSES
from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.failures import REFUSED, WRONG_TYPE, absent, failed
from gatekeeper._conditions.values import NOTHING, Maybe, Unsigned, as_key

_NO_OBJECT = "a value whose field it reads is not an object"
_TOO_SHORT = "a list is too short for the position asked for"


def field(holder: Closure, name: str) -> Closure:
    def select(evaluation: Evaluation) -> Any:
        value = holder(evaluation)
        return value[name] if type(value) is dict and name in value else _unusual_field(value, name)

    return select


def field_of_item(slot: int, name: str) -> Closure:
    """`field` for the variable of a loop."""

    def select(evaluation: Evaluation) -> Any:
        value = evaluation.locals[slot]
        return value[name] if type(value) is dict and name in value else _unusual_field(value, name)

    return select


def optional_field(holder: Closure, name: str) -> Closure:
    return lambda evaluation: _maybe_field(holder(evaluation), name, WRONG_TYPE)


def presence(holder: Closure, name: str) -> Closure:
    return lambda evaluation: _maybe_field(holder(evaluation), name, _NO_OBJECT) is not NOTHING


def _unusual_field(holder: Any, name: str) -> Any:
    if type(holder) is dict:
        raise absent(f"the key '{name}'")
    return _maybe_field(holder, name, _NO_OBJECT)


def _maybe_field(holder: Any, name: str, cause: str) -> Any:
    if holder is NOTHING:
        return NOTHING
    holder = holder.value if type(holder) is Maybe else holder
    if type(holder) is not dict:
        raise failed(cause)
    return Maybe(holder[name]) if name in holder else NOTHING


def element(words: Collection[str], holder: Any, key: Any) -> Any:
    """An absent key is named only if it is one of the policy's own `words`."""
    if type(holder) is dict:
        if type(key) not in KEY_CLASSES and type(key) is not float:
            raise failed(REFUSED)
        if as_key(key) in holder:
            return holder[as_key(key)]
        if key in words:
            raise absent(f"the key '{key}'")
        raise failed("a key that it looks up is absent; test for it with 'in'")
    if type(holder) is list:
        if not _is_position(key, holder):
            raise failed(_TOO_SHORT)
        return holder[int(key)]
    if type(holder) is not Maybe:
        raise failed(REFUSED)
    if holder is NOTHING or (type(holder.value) is list and type(key) is int) or type(holder.value) is dict:
        return optional_element(holder, key)
    return Maybe(element(words, holder.value, key))


def optional_element(holder: Any, key: Any) -> Any:
    if holder is NOTHING:
        return NOTHING
    holder = holder.value if type(holder) is Maybe else holder
    if type(holder) is dict:
        return Maybe(holder[as_key(key)]) if _has_key(holder, key) else NOTHING
    if type(holder) is not list or type(key) is not int:
        raise failed(WRONG_TYPE)
    return Maybe(holder[key]) if 0 <= key < len(holder) else NOTHING


def _has_key(holder: dict[Any, Any], key: Any) -> bool:
    return (type(key) in KEY_CLASSES or type(key) is float) and as_key(key) in holder


def _is_position(key: Any, items: list[Any]) -> bool:
    return type(key) in (int, Unsigned, float) and 0 <= key < len(items) and key == int(key)
