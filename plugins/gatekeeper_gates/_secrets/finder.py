"""Finding the chosen kinds of secret in a text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache

from gatekeeper.plugin import SettingError, suggest
from gatekeeper_gates._masking import HiddenPart
from gatekeeper_gates._secrets.checks import is_literal, looks_random
from gatekeeper_gates._secrets.shapes import EAGER_SHAPES, GROUPS, SECRET_NAME, SHAPES, Shape

# As in a@b.cc, or a password under its key.
_SHORTEST_SECRET = 6


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _is_named_as_secret(key: str, text: str) -> bool:
    if _compiled(SECRET_NAME + "$").search(key[-32:]):
        return is_literal(text)
    # A tokenizer's tokens go by this name too.
    return key == "token" and looks_random(text) and is_literal(text)


class SecretFinder:
    """Raises `SettingError` for a kind that it does not know. `eager` accepts more false alarms."""

    def __init__(self, kinds: Sequence[str], *, eager: bool = False) -> None:
        known = GROUPS | {shape.kind: (shape.kind,) for shape in SHAPES}
        if not kinds:
            raise SettingError("kinds", "'kinds' names nothing to look for", "name a kind, or leave the key out")
        for position, kind in enumerate(kinds):
            if kind not in known:
                raise SettingError(("kinds", position), f"unknown kind of secret '{kind}'", suggest(kind, known))
        self.kinds = {each for kind in kinds for each in known[kind]}
        self._by_cue: dict[str, list[Shape]] = {}
        shapes = [shape for shape in (*SHAPES, *(EAGER_SHAPES if eager else ())) if shape.kind in self.kinds]
        for shape in shapes:
            for cue in shape.cues:
                self._by_cue.setdefault(cue, []).append(shape)
        self._numeric = self._by_cue.pop("#", [])
        keyed = [shape for shape in shapes if shape.key]
        self._under = lru_cache(maxsize=1024)(
            lambda key: [shape for shape in keyed if _compiled(f"(?:{shape.key})$").search(key)]
        )

    def __call__(self, text: str, key: str) -> Iterator[HiddenPart]:
        if key and (named := self._under(key[-32:])):
            yield from _spans(named, _plain_numbers(text))
        if len(text) < _SHORTEST_SECRET:
            return
        lower = text.lower()
        cued = [shape for cue in filter(lower.__contains__, self._by_cue) for shape in self._by_cue[cue]]
        yield from _spans(dict.fromkeys(cued), text)
        if self._numeric and _compiled(r"\d\d\d").search(plain := _plain_numbers(text)):
            yield from _spans(self._numeric, plain)
        if "password" in self.kinds and _is_named_as_secret(key, text):
            yield HiddenPart(0, len(text), "password")


def _spans(shapes: Iterable[Shape], text: str) -> Iterator[HiddenPart]:
    for shape in shapes:
        for match in _compiled(shape.pattern).finditer(text):
            group = match.lastindex or 0
            if shape.accepts(match[group]):
                yield HiddenPart(*match.span(group), shape.kind)


def _plain_numbers(text: str) -> str:
    """With the spaces, dashes and digits of typeset text as ASCII. Every character keeps its offset."""
    if text.isascii():
        return text
    text = _compiled("[\u00a0\u2000-\u200b\u202f\u205f\u3000]").sub(" ", text)
    text = _compiled("[\uff10-\uff19]").sub(lambda digit: str(int(digit[0])), text)
    return _compiled(r"(?<=\d)[\u2010-\u2013\u2212\uff0d](?=\d)").sub("-", text)
