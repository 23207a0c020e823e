"""Finding the chosen kinds of secret in a text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from gatekeeper.plugin import SettingError, suggest
from gatekeeper_gates._masking import Span
from gatekeeper_gates._secrets.checks import is_literal, looks_random
from gatekeeper_gates._secrets.shapes import GROUPS, SECRET_NAME, SHAPES, Shape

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
    """Raises `SettingError` for a kind that it does not know."""

    def __init__(self, kinds: Sequence[str]) -> None:
        known = GROUPS | {shape.kind: (shape.kind,) for shape in SHAPES}
        if not kinds:
            raise SettingError("kinds", "'kinds' names nothing to look for", "name a kind, or leave the key out")
        for position, kind in enumerate(kinds):
            if kind not in known:
                raise SettingError(("kinds", position), f"unknown kind of secret '{kind}'", suggest(kind, known))
        self._kinds = {each for kind in kinds for each in known[kind]}
        self._by_cue: dict[str, list[Shape]] = {}
        for shape in SHAPES:
            for cue in shape.cues if shape.kind in self._kinds else ():
                self._by_cue.setdefault(cue, []).append(shape)
        self._numeric = self._by_cue.pop("#", [])

    def __call__(self, text: str, key: str) -> Iterator[Span]:
        if len(text) < _SHORTEST_SECRET:
            return
        lower = text.lower()
        cued = [shape for cue in filter(lower.__contains__, self._by_cue) for shape in self._by_cue[cue]]
        if _compiled(r"\d\d\d").search(text):
            cued += self._numeric
        for shape in dict.fromkeys(cued):
            for match in _compiled(shape.pattern).finditer(text):
                group = match.lastindex or 0
                if shape.accepts(match[group]):
                    yield Span(*match.span(group), shape.kind)
        if "password" in self._kinds and _is_named_as_secret(key, text):
            yield Span(0, len(text), "password")
