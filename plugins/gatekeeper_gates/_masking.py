"""Hiding stretches of text wherever they stand in a value: in keys, in numbers and inside JSON text."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

from gatekeeper.plugin import MissingEvidence, Place

BLOCK = "\u2588"
# Of one length, so that it says nothing about what it hides.
MASK = BLOCK * 8

# A mask can make a boundary at which something else matches.
_MOST_PASSES = 4


class HiddenPart(NamedTuple):
    start: int
    end: int
    kind: str


class Hit(NamedTuple):
    """The first thing hidden in one text. For a key, `place` is its object."""

    place: Place
    span: HiddenPart
    in_key: bool = False

    @property
    def label(self) -> str:
        return self.place.label or "the arguments"

    @property
    def evidence(self) -> tuple[str, ...]:
        where = f"a key of {self.label}" if self.in_key else self.label
        return where, f"offset {self.span.start}", f"length {self.span.end - self.span.start}"


Finder: TypeAlias = Callable[[str, str], Iterable[HiddenPart]]
"""Given a text and the key that it stands under."""


class Masking:
    """One pass over some values, which it does not change. `hits` says what it has hidden."""

    def __init__(self, find: Finder, *, hides_unread: bool = False) -> None:
        """JSON text past a limit raises `MissingEvidence`, or with `hides_unread` is hidden whole."""
        self._find = find
        self._hides_unread = hides_unread
        self.hits: list[Hit] = []

    def hide(self, place: Place, value: Any, name: str | None = None) -> Any:
        """A masked copy, or `value` itself if it has nothing to hide. `name` stands in for its key."""
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return self._hide_members(place, value)
        if isinstance(value, (list, tuple)):
            before = len(self.hits)
            items = [self.hide(place.item(position), item) for position, item in enumerate(value)]
            return items if len(self.hits) > before else value
        try:
            container = place.container(value) if isinstance(value, str) else None
        except MissingEvidence:
            if not self._hides_unread:
                raise
            self.hits.append(Hit(place, HiddenPart(0, len(value), "unread")))
            return MASK
        if container is not None:
            hidden = self.hide(place, container)
            # The text is still searched as text, since decoding drops the first of two equal keys.
            value = value if hidden is container else json.dumps(hidden, ensure_ascii=False)
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        masked = self._hide_text(place, text, name)
        return value if masked is text else masked

    def _hide_members(self, place: Place, value: dict[Any, Any]) -> dict[Any, Any]:
        before, members = len(self.hits), {}
        for position, (key, item) in enumerate(value.items(), 1):
            text = str(key)
            name = self._hide_text(place, text, in_key=True)
            while name is not text and (name in members or name in value):
                name += f"#{position}"
            member = place.member(key, f"#{position}")
            members[key if name is text else name] = self.hide(
                member, item, _name_in(value) if key == "value" else None
            )
        return members if len(self.hits) > before else value

    def _hide_text(self, place: Place, text: str, name: str | None = None, *, in_key: bool = False) -> str:
        key = "" if in_key else name or next((key for key in reversed(place.keys) if isinstance(key, str)), "")
        for attempt in range(_MOST_PASSES):
            spans = sorted(span for span in self._find(text, key) if text[span.start : span.end].strip(BLOCK))
            if not spans:
                return text
            if attempt == 0:
                self.hits.append(Hit(place, spans[0], in_key))
            text = _covered(text, spans)
        return MASK


def _name_in(pair: dict[Any, Any]) -> str | None:
    """Headers and environment variables are often listed as objects of a name and a value."""
    name = pair.get("name", pair.get("key"))
    return name if isinstance(name, str) else None


def _covered(text: str, spans: list[HiddenPart]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end, _ in spans:
        if start > done or not pieces:
            pieces += (text[done:start], MASK)
        done = max(done, end)
    return "".join(pieces) + text[done:]
