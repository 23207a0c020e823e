"""Memory that does not grow with the file."""

from collections import OrderedDict
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

MOST_REMEMBERED = 1000


class Recent(OrderedDict[_Key, _Value]):
    """A mapping that keeps the entries most recently put."""

    def put(self, key: _Key, value: _Value) -> _Value | None:
        """Returns the value that had to make room, if one did."""
        self[key] = value
        self.move_to_end(key)
        return self.popitem(last=False)[1] if len(self) > MOST_REMEMBERED else None
