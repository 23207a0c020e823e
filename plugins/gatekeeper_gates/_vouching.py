"""What a trusted result vouches for: its values, but neither its free text nor an echo of the call."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NotRequired

from gatekeeper.plugin import MissingEvidence, Place, ToolCall
from gatekeeper_gates._free_text import is_free_text
from gatekeeper_gates._sources import Source, SourceTable, leaves
from gatekeeper_gates._words import mailboxes, phrase, words

# Stands where a word was taken out. It is two marks, which no value has as one word.
_REMOVED = "<>"


class TrustedTable(SourceTable):
    confirms: NotRequired[bool]


class Vouched(NamedTuple):
    values: set[str]
    """Phrases that count only as a whole."""
    prose: list[str]
    """Words of which any row counts."""
    misfit: bool = False
    """The result cannot be decoded, or has none of the named fields."""


class Trusted(Source):
    """One item of `trusted`."""

    def __init__(self, written: str | TrustedTable, *setting: str | int) -> None:
        super().__init__(written, *setting)
        self.confirms = not isinstance(written, str) and written.get("confirms", False)

    def vouched(self, call: ToolCall, result: Any) -> Vouched:
        try:
            selected = self.select(result)
        except ValueError:
            return Vouched(set(), [], misfit=True)
        try:
            sent = [] if self.confirms else _sent(call)
        except MissingEvidence:
            return Vouched(set(), [])  # Any value may be an echo of what cannot be read.
        sent_words, sent_text = set(sent), f" {' '.join(sent)} "
        if self.decode == "text":
            prose = [word for text in selected for word in (*words(text), _REMOVED)]
            return Vouched(set(), [_REMOVED if len(word) > 1 and word in sent_words else word for word in prose])

        def is_echo(value: str) -> bool:
            return sent_words.issuperset(value.split(" ")) and (" " not in value or f" {value} " in sent_text)

        values = {phrase(value) for part in selected for value in self._values(part)}
        return Vouched({value for value in values if value and not is_echo(value)}, [])

    def _values(self, part: Any) -> Iterator[str]:
        if self.fields is not None:
            for text in _outside_free_text(part, keys=True):
                yield text
                yield from mailboxes(text)
        elif isinstance(part, str) and self.decode is None:
            yield from _listed(part)
        else:
            yield from _outside_free_text(part, keys=False)


def _outside_free_text(value: Any, *, keys: bool, name: str = "") -> Iterator[str]:
    """Each text and number in a value, but for those that the name of their field marks as free text."""
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _outside_free_text(item, keys=keys, name=name)
    elif value is None or is_free_text(name, holds_records=isinstance(value, dict)):
        return
    elif isinstance(value, dict):
        for key, item in value.items():
            if keys:
                yield str(key)
            yield from _outside_free_text(item, keys=keys, name=str(key))
    else:
        yield str(value)


def _sent(call: ToolCall) -> list[str]:
    texts = list(leaves(call.arguments, keys=False))
    texts += [inner for text in texts for inner in leaves(Place("", ()).container(text), keys=True)]
    # A search such as from:ann@example.com or ?q=ann@example.com holds a value too.
    texts += [re.sub(r"[?&=:#]", " ", text) for text in texts if "=" in text]
    return [word for text in texts for word in (*words(text), _REMOVED)]


def _listed(text: str) -> Iterator[str]:
    """The values in plain text: each line, what follows a line's label, and a line's addresses."""
    for line in text.splitlines():
        item = line.strip().removeprefix("- ")
        label, colon, value = item.partition(": ")
        if (colon or item.endswith(":")) and is_free_text(label, holds_records=True):
            return  # Where the free text ends cannot be told.
        if colon and is_free_text(label):
            continue
        for each in (item, value):
            yield each
            yield from mailboxes(each)
