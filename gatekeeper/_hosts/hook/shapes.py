"""Replacements in the shape of a built-in tool's output. Claude Code drops any other, and shows the original."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

Objects: TypeAlias = Callable[[str], bool]
"""Whether the result gates object to a word."""

# Their values select a variant of the output.
_VARIANT_KEYS = ("type", "mode", "status")
# These tell nothing, and to lose one would get the replacement dropped.
_OWN_WORDS = (
    *_VARIANT_KEYS, "stdout", "stderr", "interrupted", "file", "filePath", "content", "filenames", "result", "text",
    "image", "create", "update", "completed",
)  # fmt: skip
# The model is shown these, and not always the longest text: a file's path may be longer than its content.
_SHOWN_KEYS = ("content", "stdout", "text", "result")
_FIELD_NAME = r"_?[a-z][A-Za-z_]{0,39}[0-9]{0,3}"
_TOKEN = r'("(?:[^"\\]|\\u[0-9a-f]{4}|\\[^u])*+)"?|[][{}:,]'


def blanked(value: Any, text: str, objects: Objects, kept: Any = None) -> Any:
    """A value of the same shape that is empty but for `text`, which stands where its own main text stood.

    `kept` is a part of the value that may be shown. A key stays only if it is a field's name, and not data.
    """
    if isinstance(value, dict):
        kept = kept if isinstance(kept, dict) else {}
        fields = {key: item for key, item in value.items() if _is_harmless(key, objects)}
        others = [key for key, item in fields.items() if not (_is_variant(key, item) and _is_harmless(item, objects))]
        shown = [key for key in others if key in _SHOWN_KEYS and _text_length(fields[key]) > 1]
        fullest = max(shown or others, key=lambda key: _text_length(fields[key]), default=None)
        return fields | {key: blanked(fields[key], text * (key == fullest), objects, kept.get(key)) for key in others}
    if isinstance(value, list):
        if pairs := list(zip(value, kept if isinstance(kept, list) else (), strict=False)):
            return [blanked(item, text * (at == len(pairs)), objects, part) for at, (item, part) in enumerate(pairs, 1)]
        return [blanked(max(value, key=_text_length), text, objects)] if text and value else []
    if isinstance(value, str):
        return kept + text if isinstance(kept, str) else text
    return 0 if type(value) in (int, float) else value


def reopened(text: str) -> tuple[Any, str]:
    """What is left of a value whose JSON was cut short, and the notice after it. Other text is all notice."""
    cut, line_end, notice = text.partition("\n")
    if not cut.startswith(('{"', "[")):
        return None, text
    closers, previous, end, closing = "", "", 0, ""
    for token in re.finditer(_TOKEN, cut):
        if token[1] and (previous == ":" or closers[:1] == "]"):
            end, closing = token.end(1), '"' + closers
        elif token[0] in ("{", "["):
            closers = ("}" if token[0] == "{" else "]") + closers
        elif token[0] in ("}", "]"):
            closers = closers[1:]
        previous = token[0]
    with suppress(ValueError):
        return json.loads(cut[:end] + closing), line_end + notice
    return None, text


def has_shape_of(value: Any, original: Any) -> bool:
    if isinstance(value, dict) and isinstance(original, dict):
        return value.keys() == original.keys() and all(
            value[key] == item if _is_variant(key, item) else has_shape_of(value[key], item)
            for key, item in original.items()
        )
    if isinstance(value, list) and isinstance(original, list):
        return all(map(has_shape_of, value, original))
    return type(value) is type(original) or {type(value), type(original)} == {int, float}


def _text_length(value: Any) -> int:
    if isinstance(value, (dict, list)):
        return sum(map(_text_length, value.values() if isinstance(value, dict) else value))
    return len(value) + 1 if isinstance(value, str) else 0


def _is_harmless(word: str, objects: Objects) -> bool:
    return word in _OWN_WORDS or (re.fullmatch(_FIELD_NAME, word) is not None and not objects(word))


def _is_variant(key: str, value: Any) -> bool:
    return key in _VARIANT_KEYS and isinstance(value, str) and len(value) <= 24 and value.replace("_", "").isalpha()
