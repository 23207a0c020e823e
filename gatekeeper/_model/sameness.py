"""What "the same value" means. Each mode errs on the side that is safe for those who use it.

| Mode       | The same as 7               | Used by                                                        |
|------------|-----------------------------|----------------------------------------------------------------|
| `json`     | 7.0                         | rewrites, approvals, replay, contracts, fidelity, slices       |
| `key`      | 7.0, "7"                    | facts, and keys in conditions: "007" must not open 7's record  |
| `surely`   | 7.0, "7"; JSON text is read | a `sequence` that requires a call                              |
| `possibly` | those, and "007"            | `repeat`, and a `sequence` that forbids a call                 |
| `name`     | 7.0, "7", "007"; any case   | `budget`: no other spelling may get a second one               |

Keys are stored in hook state, so a mode's spelling of them cannot change.
"""

import json
import re
from collections.abc import Callable
from math import isfinite
from typing import Any, Literal

from gatekeeper._model.values import parse_container, to_number

NUL_STAND_IN = "\ufdd0"
"""In a stored key, this noncharacter takes the place of NUL."""
# The spellings that pydantic, which most hosts validate with, takes for a boolean.
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
FLAGS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)

_SURROGATE = "[\ud800-\udfff]"
_encode, _encode_name = json.JSONEncoder(default=repr).encode, json.JSONEncoder(sort_keys=True, default=str).encode


def value_key(value: Any, mode: Literal["json", "key", "surely", "possibly", "name"]) -> str:
    """Text that two values share exactly when they are the same in this mode."""
    if mode == "key":
        return _as_key(value)
    if mode == "name":
        return _encode_name([_as_name(value)])
    return _encode(_normal(value, _LEAVES[mode], opens_text=mode != "json"))


def same_value(left: object, right: object) -> bool:
    """The `json` mode, without making keys. Unlike `==`, true is not 1, and NaN is itself."""
    if left is right:
        return True
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_value(item, right[key]) for key, item in left.items())
    if isinstance(left, (list, tuple)) and isinstance(right, (list, tuple)):
        return len(left) == len(right) and all(map(same_value, left, right))
    if isinstance(left, bool) or isinstance(right, bool):
        return False
    return left == right or (left != left and right != right)


def same_once_coerced(left: Any, right: Any) -> bool:
    """A condition's `==`: text is read as what it is compared with. "007" equals 7 but not "7", so it has no key."""
    if isinstance(left, str) != isinstance(right, str):
        text, other = (left, right) if isinstance(left, str) else (right, left)
        if isinstance(other, bool):
            return FLAGS.get(text.lower()) is other
        if isinstance(other, (int, float)):
            return bool(to_number(text) == other)
        container = parse_container(text)
        return container is not None and same_once_coerced(container, other)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_once_coerced, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_once_coerced(item, right[key]) for key, item in left.items())
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def carried_text(text: str) -> str:
    text = str.__str__(text).replace("\0", NUL_STAND_IN)
    return text if text.isascii() else re.sub(_SURROGATE, "\ufffd", text)


def _as_key(key: Any) -> str:
    if isinstance(key, str):
        return carried_text(key)
    if isinstance(key, (list, tuple)):
        return json.dumps([_as_key(part) for part in key])
    if isinstance(key, float) and isfinite(key) and key.is_integer():
        return str(int(key))
    return json.dumps(key, sort_keys=True, default=str)


def _as_name(value: Any) -> Any:
    if (number := to_number(value)) is not None:
        return _whole(number)
    return value.strip().casefold() if isinstance(value, str) else value


def _normal(value: Any, leaf: Callable[[Any], Any], opens_text: bool) -> Any:
    if not opens_text and type(value) in (str, int):
        return value
    if opens_text and isinstance(value, str) and (container := parse_container(value)) is not None:
        value = container
    if isinstance(value, dict):
        return {str(key): _normal(value[key], leaf, opens_text) for key in sorted(value, key=str)}
    if isinstance(value, (list, tuple)):
        return [_normal(item, leaf, opens_text) for item in value]
    return value if value is None or isinstance(value, bool) else leaf(value)


def _as_number(value: Any) -> Any:
    number = to_number(value)
    # Past 2**53 a float stands for many numbers, and ids such as "12e45678" would run together.
    return str(value) if number is None or (isinstance(number, float) and abs(number) > 2**53) else _whole(number)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


_LEAVES: dict[str, Callable[[Any], Any]] = {
    "json": _whole,
    "surely": lambda value: value if isinstance(value, str) else str(_as_number(value)),
    "possibly": _as_number,
}
