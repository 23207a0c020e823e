"""What a trusted result vouches for: its values, but neither its free text nor an echo of the call."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NotRequired

from gatekeeper.plugin import ToolCall, parse_container
from gatekeeper_gates._sources import Source, SourceTable, leaves
from gatekeeper_gates._words import mailboxes, phrase, words

# Where a policy names no fields, these are taken to hold what somebody else wrote.
_FREE_TEXT = frozenset(
    {"body", "comment", "comments", "content", "description", "html", "memo", "message", "note", "notes"}
    | {"reference", "review", "reviews", "snippet", "subject", "summary", "text", "title"}
)
# Stands where a word was taken out. It is two marks, which no value has as one word.
_REMOVED = "<>"


class TrustedTable(SourceTable):
    confirms: NotRequired[bool]


class Vouched(NamedTuple):
    values: set[str]
    """Phrases that count only as a whole."""
    prose: list[str]
    """Words of which any row counts."""


class Trusted(Source):
    """One item of `trusted`."""

    def __init__(self, written: str | TrustedTable, *setting: str | int) -> None:
        super().__init__(written, *setting)
        self.confirms = not isinstance(written, str) and written.get("confirms", False)

    def vouched(self, call: ToolCall, result: Any) -> Vouched:
        try:
            selected = self.select(result)
        except ValueError:
            return Vouched(set(), [])
        sent = [] if self.confirms else _sent(call)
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
            for text in leaves(part, keys=True, skip=_FREE_TEXT):
                yield text
                yield from mailboxes(text)
        elif isinstance(part, str) and self.decode is None:
            yield from _listed(part)
        else:
            yield from leaves(part, skip=_FREE_TEXT)


def _sent(call: ToolCall) -> list[str]:
    texts = list(leaves(call.arguments, keys=False))
    texts += [inner for text in texts for inner in leaves(parse_container(text), keys=True)]
    # A search such as from:ann@example.com or ?q=ann@example.com holds a value too.
    texts += [re.sub(r"[?&=:#]", " ", text) for text in texts if "=" in text]
    return [word for text in texts for word in (*words(text), _REMOVED)]


def _listed(text: str) -> Iterator[str]:
    """The values in plain text: each line, what follows a line's label, and a line's addresses."""
    for line in text.splitlines():
        item = line.strip().removeprefix("- ")
        label, colon, value = item.partition(": ")
        if (colon or item.endswith(":")) and label.lower().rstrip(":") in _FREE_TEXT:
            return  # Where the free text ends cannot be told.
        for each in (item, value):
            yield each
            yield from mailboxes(each)
