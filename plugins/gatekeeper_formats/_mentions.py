"""Calls that steps only quote. A trace repeats each call many times, and a quotation that repeats none is a loss."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gatekeeper.plugin import calls_in, parse_arguments, value_key


class Mention(NamedTuple):
    """`arguments` is a hash, since a file's mentions are all held at once; None if there are none to compare."""

    tool: str | None
    id: str | None
    arguments: int | None


def mention_of(tool: str | None, call_id: str | None, arguments: Any) -> Mention:
    arguments = parse_arguments(arguments)
    comparable = isinstance(arguments, dict) and arguments
    return Mention(tool, call_id, hash(value_key(arguments, "json")) if comparable else None)


def mentions_in(*values: Any) -> tuple[Mention, ...]:
    shapes = calls_in(list(values))
    return tuple(dict.fromkeys(mention_of(shape.tool, shape.id, shape.arguments) for shape in shapes))


class KnownCalls:
    """A mention repeats a call with its id; where one of the two has no id, a call with its tool and arguments."""

    def __init__(self, calls: Iterable[Mention]) -> None:
        self._ids: set[str | None] = set()
        self._all: dict[str | None, set[int | None]] = {}
        self._without_id: dict[str | None, set[int | None]] = {}
        for call in calls:
            self._ids.add(call.id)
            for known in (self._all,) if call.id else (self._all, self._without_id):
                known.setdefault(call.tool, set()).add(call.arguments)

    def others(self, mentions: Iterable[Mention]) -> Iterator[Mention]:
        for each in mentions:
            sent = (self._without_id if each.id else self._all).get(each.tool, set())
            alike = sent and (each.arguments is None or each.arguments in sent or None in sent)
            if not alike and not (each.id and each.id in self._ids):
                yield each
