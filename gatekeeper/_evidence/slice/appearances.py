"""Finding where values first appear among many texts, in one pass over the texts."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from gatekeeper._model.decoding import decode_result
from gatekeeper._model.values import parse_container

Phrase: TypeAlias = tuple[str, ...]
"""A value as its words, so that letter case, punctuation and the way a number is written do not matter."""

# Shorter values, such as 1 or "no", turn up everywhere by chance.
_FEWEST_CHARACTERS = 3
_FEWEST_IN_A_PART = 6
# A long value is known by its start, which bounds the work at each word of a text.
_MOST_WORDS = 24

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean put no space around a value, so each character is a word.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    r"\U00020000-\U000323af"
)
_LETTER = rf"[^\W{_UNSPACED}]"
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,6}|\d{1,40})(?:\.\d{1,40})?"
_WORD = re.compile(rf"\\[nrt]|({_NUMBER})(?!{_LETTER})|({_LETTER}+|\w)")
_PART = re.compile(rf"""[^\s"'`<>()\[\]{{}},;|{_UNSPACED}]+""")
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff\uac00-\ud7af]")
_NAME_LIKE = re.compile(r"\d|\w[@./_]\w")
_SCHEME = re.compile(r"^https?://", re.IGNORECASE)


def phrases_in(argument: Any) -> Iterator[tuple[Phrase, Any]]:
    """An argument's values, and the addresses, paths and identifiers within its longer texts."""
    waiting = [argument]
    while waiting:
        value = waiting.pop()
        if isinstance(value, (dict, list, tuple)):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, (str, int, float)) and not isinstance(value, bool):
            yield from _phrase(value, _FEWEST_CHARACTERS)
            for part in _PART.findall(value) if isinstance(value, str) else ():
                if part != value and _NAME_LIKE.search(part):
                    yield from _phrase(part, _FEWEST_IN_A_PART)


def first_appearances(phrases: Iterable[Phrase], contents: Iterable[Any]) -> dict[Phrase, int]:
    """For each phrase that appears at all, the position of the first content that has it."""
    trie: dict[str | None, Any] = {}
    for phrase in phrases:
        node = trie
        for word in phrase:
            node = node.setdefault(word, {})
        node[None] = phrase
    found: dict[Phrase, int] = {}
    for position, content in enumerate(contents if trie else ()):
        # JSON text is decoded first, since its escapes would hide words.
        decoded = parse_container(content) if isinstance(content, str) else None
        words = _words(decode_result(decoded or content, "text"))
        for start in [at for at, word in enumerate(words) if word in trie]:
            node = trie
            for word in words[start : start + _MOST_WORDS]:
                if word not in node:
                    break
                node = node[word]
                if None in node:
                    found.setdefault(node[None], position)
    return found


def _phrase(value: str | float, fewest: int) -> Iterator[tuple[Phrase, Any]]:
    # A model adds the scheme to an address that it was given without one.
    words = _words(_SCHEME.sub("", str(value)))[:_MOST_WORDS]
    # Two ideographs make a name.
    if sum(2 if _IDEOGRAPH.match(word) else len(word) for word in words) >= fewest:
        yield tuple(words), value


def _words(text: str) -> list[str]:
    return [word or _number(number) for number, word in _WORD.findall(text.casefold()) if word or number]


def _number(written: str) -> str:
    return (written.rstrip("0").rstrip(".") if "." in written else written).replace(",", "")
