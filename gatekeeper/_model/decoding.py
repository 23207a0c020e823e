"""Reading the structure in a tool's result, which is often text."""

import json
from datetime import date
from functools import cache
from typing import Any, Literal

from gatekeeper._model.values import MAX_DEPTH, TOO_DEEP, parse_json

Decoding = Literal["json", "yaml", "python", "text"]

# YAML aliases can make a short text stand for a huge value.
_MOST_VALUES_PER_CHARACTER = 10
_SAFE_DEPTH_IN_C = 1000


def decode_result(result: Any, how: Decoding = "json") -> Any:
    """A result as plain JSON. One that is already structured is kept. Raises `ValueError`, quoting none of it."""
    if how == "text":
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    if not isinstance(result, str):
        return _Plain(float("inf")).of(result)
    try:
        if how == "json":
            return parse_json(result)
        return _Plain(_MOST_VALUES_PER_CHARACTER * (len(result) + 1)).of(
            _from_yaml(result) if how == "yaml" else _from_python(result)
        )
    except Exception:
        raise ValueError(f"the result cannot be decoded as {how}") from None


def _from_python(text: str) -> Any:
    import ast
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About odd escapes, and quoting them.
        return ast.literal_eval(text.strip())


def _from_yaml(text: str) -> Any:
    import yaml

    # libyaml builds values by recursing in C, where running out of stack ends the process.
    depth = 0
    # Each level takes one of these marks.
    may_be_deep = sum(map(text.count, "[{-?:")) > _SAFE_DEPTH_IN_C
    for event in yaml.parse(text, _yaml_loader()) if may_be_deep else ():
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
    return yaml.load(text, _yaml_loader())


@cache
def _yaml_loader() -> Any:
    import yaml

    safe: Any = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader

    class Loader(safe):  # type: ignore[misc]
        def flatten_mapping(self, node: Any) -> None:
            """Merge keys (`<<`) are refused, since they can multiply a mapping before its size is known."""

        def descend_resolver(self, *_: Any) -> None:
            """It has no resolvers by path, so there is no path to keep."""

        ascend_resolver = descend_resolver

        def construct_object(self, node: Any, deep: bool = False) -> Any:
            is_text = node.tag == "tag:yaml.org,2002:str" and type(node) is yaml.ScalarNode
            return node.value if is_text else super().construct_object(node, deep)

    Loader.add_constructor("tag:yaml.org,2002:timestamp", safe.construct_yaml_str)
    return Loader


class _Plain:
    def __init__(self, most_values: float) -> None:
        self._left = most_values

    def of(self, value: Any, depth: int = 0) -> Any:
        self._left -= 1
        if depth > MAX_DEPTH or self._left < 0:
            raise ValueError("the result is too deep or too large")
        if type(value) is str:
            return value
        if isinstance(value, dict):
            return {str(key): self.of(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            items = value if isinstance(value, (list, tuple)) else sorted(value, key=repr)
            return [self.of(item, depth + 1) for item in items]
        if value is None or isinstance(value, (str, int, float)):
            return value
        return value.isoformat() if isinstance(value, date) else str(value)
