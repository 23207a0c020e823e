"""What one budget has spent, kept so that no operation's cost grows with the session."""

from collections.abc import Iterator
from decimal import MAX_PREC, Context, Decimal
from typing import Any, NamedTuple

from gatekeeper.plugin import State

UNBOUNDED = Decimal("Infinity")
EXACT = Context(prec=MAX_PREC)

_MOST_CALLS_NAMED = 20


class Charge(NamedTuple):
    """What one call, or one gap, has spent. If it is not `certain`, these are the most that it can have spent."""

    number: int | None
    calls: Decimal
    amount: Decimal
    time: float | None
    certain: bool


class Spent(NamedTuple):
    """The least and the most that the charges can come to, and the latest calls behind them."""

    calls: tuple[Decimal, Decimal]
    total: tuple[Decimal, Decimal]
    latest: list[int]
    latest_elsewhere: tuple[str, ...] = ()
    """The refs of those in other sessions."""


class Sums:
    """The running sums of some charges, kept in a tally's head."""

    def __init__(self, head: dict[str, Any]) -> None:
        self._head = head

    def count(self, charge: Charge, sign: int) -> None:
        for measure, value in (("calls", charge.calls), ("total", charge.amount)):
            name = measure if charge.certain else f"doubtful_{measure}"
            if value == UNBOUNDED:
                name, value = f"unbounded_{measure}", Decimal(1)
            self._head[name] = str(EXACT.fma(value, sign, self._sum(name)))

    def _sum(self, name: str) -> Decimal:
        return Decimal(self._head.get(name, 0))

    def bounds(self, measure: str) -> tuple[Decimal, Decimal]:
        least = self._sum(measure)
        most = UNBOUNDED if self._sum(f"unbounded_{measure}") else EXACT.add(least, self._sum(f"doubtful_{measure}"))
        return least, most


class Tally:
    """Charges are numbered in order. A head holds their running sums, from the first that is still in the window."""

    def __init__(self, state: State, name: str, window: float | None) -> None:
        self._state = state
        self._name = name
        self._window = window
        self._head: dict[str, Any] = dict(state.get(name) or {"first": 0, "next": 0})
        self._sums = Sums(self._head)

    def spent(self, now: float | None) -> Spent:
        """Without a time, no charge is sure to be in the window. The tally is not to be used after this."""
        if self._window is not None:
            self._move_window(now)
        calls, total = self._sums.bounds("calls"), self._sums.bounds("total")
        if self._window is not None and now is None:
            calls, total = (Decimal(0), calls[1]), (Decimal(0), total[1])
        return Spent(calls, total, sorted(self._latest()))

    def add(self, charge: Charge) -> None:
        if self._window is not None:
            if charge.time is None:
                charge = charge._replace(certain=False)
            else:
                first = self._head["first"]
                self._move_window(charge.time)
                self._forget(range(first, self._head["first"]))
        position = self._head["next"]
        self._head["next"] += 1
        if charge.number is not None:
            self._state[f"{self._name} call {charge.number}"] = position
        self._put(position, charge)

    def revise(self, number: int, *, certain: bool | None) -> None:
        """Change how sure it is that a call counts; with None, it does not."""
        position = self._state.get(f"{self._name} call {number}")
        charge = None if position is None else self._get(position)
        if position is None or charge is None:
            return
        if self._is_counted(position, charge):
            self._sums.count(charge, -1)
        if certain is None:
            del self._state[f"{self._name} {position}"], self._state[f"{self._name} call {number}"]
            self._state[self._name] = dict(self._head)
        else:
            self._put(position, charge._replace(certain=certain and (self._window is None or charge.time is not None)))

    def _forget(self, positions: range) -> None:
        """Charges that have left the window. One with no time never does."""
        for position in positions:
            if (charge := self._get(position)) is not None and charge.time is not None:
                del self._state[f"{self._name} {position}"]
                if self._state.get(f"{self._name} call {charge.number}") == position:
                    del self._state[f"{self._name} call {charge.number}"]

    def _put(self, position: int, charge: Charge) -> None:
        self._state[f"{self._name} {position}"] = [charge.number, str(charge.calls), str(charge.amount), *charge[3:]]
        if self._is_counted(position, charge):
            self._sums.count(charge, 1)
        self._state[self._name] = dict(self._head)

    def _get(self, position: int) -> Charge | None:
        plain = self._state.get(f"{self._name} {position}")
        return plain and Charge(plain[0], Decimal(plain[1]), Decimal(plain[2]), plain[3], plain[4])

    def _is_counted(self, position: int, charge: Charge) -> bool:
        return position >= self._head["first"] or charge.time is None

    def _move_window(self, now: float | None) -> None:
        """Charges leave in the order they came, so a clock that runs backwards refills nothing."""
        while now is not None and self._window is not None and self._head["first"] < self._head["next"]:
            charge = self._get(self._head["first"])
            if charge is not None and charge.time is not None:
                if charge.time > now - self._window:
                    break
                self._sums.count(charge, -1)
            self._head["first"] += 1

    def _latest(self) -> Iterator[int]:
        first = max(self._head["first"], self._head["next"] - _MOST_CALLS_NAMED)
        for position in range(first, self._head["next"]):
            plain = self._state.get(f"{self._name} {position}")
            if plain and plain[0] is not None:
                yield plain[0]
