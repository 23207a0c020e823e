"""Values and examples as a policy file has them."""

import json
import re
from typing import Any


def example_lines(example: dict[str, Any]) -> list[str]:
    if "calls" not in example:
        return [f"  {toml_value(example)},"]
    return ["  { calls = [", *(f"    {toml_value(call)}," for call in example["calls"]), "  ] },"]


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        members = [f"{_key(key)} = {toml_value(item)}" for key, item in value.items()]
        return f"{{ {', '.join(members)} }}" if members else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, str):
        # Escaping all but printable ASCII also shows up look-alike letters and invisible marks.
        return '"' + re.sub(r'[^ -~]|["\\]', lambda found: _escape(found[0]), value) + '"'
    return json.dumps(value)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)


def _escape(character: str) -> str:
    code = ord(character)
    return f"\\{character}" if character in '"\\' else f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
