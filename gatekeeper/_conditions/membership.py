"""Narrowing a long list that a loop searches with `in` at every step, to the items that could be equal."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from gatekeeper._conditions.failures import NoValue
from gatekeeper._conditions.operators import ValueComparison, as_container
from gatekeeper._model.sameness import FLAGS
from gatekeeper._model.values import to_number

_FEW = 16


class SearchedList:
    """The comparison still decides. Where an item would make it fail, it gets the whole list, since order matters."""

    def __init__(self, items: list[Any], comparison: ValueComparison) -> None:
        self._items, self._comparison = items, comparison
        self._searches = 0
        self._groups: dict[Hashable, list[Any]] | None = None
        # Against any item but null, a value that is unusable is found to be so.
        self._first = next(([each] for each in items if each is not None), [])

    def holds(self, value: Any) -> bool:
        self._searches += 1
        if self._searches == 2 and len(self._items) > _FEW:
            with suppress(NoValue):
                self._groups = self._grouped()
        candidates = self._items
        if self._groups is not None:
            with suppress(NoValue):
                candidates = self._first + self._groups.get(_roughly(value), [])
        return self._comparison.apply(value, candidates)[0]

    def _grouped(self) -> dict[Hashable, list[Any]]:
        groups: dict[Hashable, list[Any]] = {}
        for each in self._items:
            self._comparison.alike(each, each)
            groups.setdefault(_roughly(each), []).append(each)
        return groups


def _roughly(value: Any) -> Hashable:
    """Values that any comparison takes for equal share this."""
    value = as_container(value)
    if isinstance(value, list):
        return tuple(map(_roughly, value))
    if isinstance(value, dict):
        return frozenset((key, _roughly(item)) for key, item in value.items())
    if isinstance(value, str):
        number = to_number(value)
        return FLAGS.get(value.lower(), value) if number is None else number
    return value if isinstance(value, (int, float)) else None
