"""Limits on what a condition reads, builds and goes over."""

from itertools import chain
from typing import Any

from gatekeeper._conditions.failures import PartAbandoned, failed
from gatekeeper._conditions.values import Maybe

MOST_LOOP_STEPS = 10_000
MOST_VALUES = 2_000_000
"""Each step of a loop may read a long list again."""
MOST_BYTES = 128 * 2**20
MOST_WORK = 4_000_000
"""In steps, each about as long as going over one value."""
CHARACTERS_A_STEP = 200
BYTES_A_VALUE = 32

_HOLDERS = frozenset((list, dict, Maybe))


class Meter:
    """The account of one evaluation. Each method raises `NoValue` before the cost is paid that would pass a limit."""

    # On the class, because most evaluations never charge anything.
    values_read = size = work = 0
    loop_steps = 0
    """Of the part that is running."""

    def spend(self, values: int) -> None:
        self.values_read += values
        if self.values_read > MOST_VALUES:
            raise failed(f"it read more than {MOST_VALUES:,} values")

    def charge(self, *, size: int = 0, work: int = 0) -> None:
        self.size += size
        self.work += work
        if self.size > MOST_BYTES:
            raise failed(f"it builds more than {MOST_BYTES // 2**20} MiB of text and lists")
        if self.work > MOST_WORK:
            raise failed(f"its searches and repeated uses of values take more than {MOST_WORK:,} steps")

    def keep(self, value: Any) -> None:
        values, size = self._weigh(value)
        self.charge(size=size + values * BYTES_A_VALUE)

    def use(self, value: Any) -> None:
        # The limit on loops already bounds the uses of a short text.
        if type(value) is not str or len(value) >= CHARACTERS_A_STEP:
            values, size = self._weigh(value)
            self.charge(work=values + size // CHARACTERS_A_STEP)

    def measure(self, length: int) -> None:
        self.charge(work=length // CHARACTERS_A_STEP)

    def _weigh(self, value: Any) -> tuple[int, int]:
        """How many values it is made of, and the bytes of their text."""
        if type(value) not in _HOLDERS:
            return 1, bytes_of(value) if isinstance(value, (str, bytes)) else 0
        self.charge()  # Weighing takes time too, so it stops once a limit is passed.
        values, size, level = 1, 0, list(_inside(value))
        while level:
            values += len(level)
            kinds = set(map(type, level))
            if str in kinds or bytes in kinds:
                texts = [each for each in level if type(each) is str or type(each) is bytes]
                is_narrow = bytes not in kinds and all(map(str.isascii, texts))  # type: ignore[arg-type]
                size += sum(map(len if is_narrow else bytes_of, texts))
            if kinds.isdisjoint(_HOLDERS):
                break
            level = list(chain.from_iterable([_inside(each) for each in level if type(each) in _HOLDERS]))
        return values, size


def loops_too_long() -> PartAbandoned:
    return PartAbandoned(failed(f"its loops took more than {MOST_LOOP_STEPS:,} steps").answer)


def bytes_of(text: str | bytes) -> int:
    # One wide character makes Python store the whole text wide.
    return len(text) * (1 if text.isascii() else 4)


def _inside(holder: Any) -> Any:
    if type(holder) is dict:
        return chain(holder, holder.values())
    return holder if type(holder) is list else (holder.value,)
