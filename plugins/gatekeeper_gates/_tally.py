"""What one budget has spent, kept so that no operation's cost grows with the session."""

from decimal import MAX_PREC, Context, Decimal
from typing import Any, NamedTuple, TypeAlias

from gatekeeper.plugin import State

Exact: TypeAlias = int | Decimal
"""Whole numbers stay integers, which are several times as quick."""
UNBOUNDED = Decimal("Infinity")

_EXACTLY = Context(prec=MAX_PREC)
_MOST_CALLS_NAMED = 20
_SURE_SUMS, _DOUBTFUL_SUMS = ("calls", "total"), ("doubtful_calls", "doubtful_total")
_UNBOUNDED_SUMS = "unbounded_calls", "unbounded_total"
_DOUBTS = frozenset((*_DOUBTFUL_SUMS, *_UNBOUNDED_SUMS))
_EMPTY: dict[str, Any] = {"first": 0, "next": 0, "named": []}


def exact(stored: int | str) -> Exact:
    return stored if type(stored) is int else Decimal(stored)


def storable(number: Exact) -> int | str:
    return number if type(number) is int else str(number)


def plus(one: Exact, other: Exact) -> Exact:
    return one + other if type(one) is int and type(other) is int else _EXACTLY.add(one, other)


class Charge(NamedTuple):
    """What one call, or one gap, has spent. If it is not `certain`, these are the most that it can have spent."""

    number: int | None
    calls: Exact
    amount: Exact
    time: float | None
    certain: bool


class Spent(NamedTuple):
    """The least and the most that the charges can come to, and the latest calls behind them."""

    calls: tuple[Exact, Exact]
    total: tuple[Exact, Exact]
    latest: list[int]
    head: dict[str, Any]
    latest_elsewhere: tuple[str, ...] = ()
    """The refs of those in other sessions."""

    @property
    def recorded_calls(self) -> int:
        """How many calls are behind it, named or not. Those in lost records are left out."""
        sure, doubtful, lost = (int(self.head.get(name, 0)) for name in ("calls", "doubtful_calls", "lost_calls"))
        return sure + doubtful - max(lost, 0)


NOTHING = Spent((0, 0), (0, 0), [], {})


def count_in(head: dict[str, Any], charge: Charge, *, undo: bool = False) -> None:
    """Change the running sums in a tally's head."""
    number, calls, amount, _, certain = charge
    sure_calls, sure_total = head.get("calls", 0), head.get("total", 0)
    if certain and not undo and type(calls) is type(amount) is type(sure_calls) is type(sure_total) is int:
        head["calls"], head["total"] = sure_calls + calls, sure_total + amount
        return
    if number is None and type(calls) is int:
        head["lost_calls"] = head.get("lost_calls", 0) + (-calls if undo else calls)
    names = _SURE_SUMS if certain else _DOUBTFUL_SUMS
    for at, value in ((0, calls), (1, amount)):
        name, value = (_UNBOUNDED_SUMS[at], 1) if type(value) is not int and value == UNBOUNDED else (names[at], value)
        change = value if not undo else -value if type(value) is int else _EXACTLY.minus(value)
        head[name] = storable(plus(exact(head.get(name, 0)), change))


def bounds_in(head: dict[str, Any], *, is_timed: bool) -> tuple[tuple[Exact, Exact], tuple[Exact, Exact]]:
    """Of the calls and of the total. Under a window but without a time, no charge is sure to be in it."""
    calls, total = head.get("calls", 0), head.get("total", 0)
    if type(calls) is not int or type(total) is not int:
        calls, total = exact(calls), exact(total)
    if is_timed and _DOUBTS.isdisjoint(head):
        return (calls, calls), (total, total)
    most = [
        UNBOUNDED if exact(head.get(unbounded, 0)) else plus(least, exact(head.get(doubtful, 0)))
        for least, doubtful, unbounded in zip((calls, total), _DOUBTFUL_SUMS, _UNBOUNDED_SUMS, strict=True)
    ]
    return (calls if is_timed else 0, most[0]), (total if is_timed else 0, most[1])


class Tally:
    """Charges are numbered in order. A head holds their running sums, from the first that is still in the window.

    An object serves for one step.
    """

    __slots__ = ("_head", "_name", "_state", "_window")

    def __init__(self, state: State, name: str, window: float | None) -> None:
        self._state = state
        self._name = name
        self._window = window
        self._head: dict[str, Any] = dict(state.get(name) or _EMPTY)
        if "named" not in self._head:
            # The first release kept no such list.
            latest = map(self._get, range(max(self._head["next"] - _MOST_CALLS_NAMED, 0), self._head["next"]))
            self._head["named"] = [charge and charge.number for charge in latest]

    def spent(self, now: float | None) -> Spent:
        """The tally is not to be used after this."""
        head = self._head
        if self._window is not None:
            self._move_window(now)
        calls, total = bounds_in(head, is_timed=self._window is None or now is not None)
        in_window = head["named"][head["first"] - head["next"] :] if head["first"] < head["next"] else ()
        return Spent(calls, total, sorted(filter(None, in_window)), head)

    def add(self, charge: Charge) -> None:
        if self._window is not None:
            if charge.time is None:
                charge = charge._replace(certain=False)
            else:
                first = self._head["first"]
                self._move_window(charge.time)
                self._forget(range(first, self._head["first"]))
        head = self._head
        position = head["next"]
        head["next"], head["named"] = position + 1, [*head["named"][1 - _MOST_CALLS_NAMED :], charge.number]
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
            count_in(self._head, charge, undo=True)
        if certain is None:
            del self._state[f"{self._name} {position}"], self._state[f"{self._name} call {number}"]
            first_named = self._head["next"] - len(named := self._head["named"])
            self._head["named"] = [None if at == position else each for at, each in enumerate(named, first_named)]
            self._state[self._name] = self._head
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
        number, calls, amount, time, certain = charge
        self._state[f"{self._name} {position}"] = [number, storable(calls), storable(amount), time, certain]
        if position >= self._head["first"] or time is None:
            count_in(self._head, charge)
        self._state[self._name] = self._head

    def _get(self, position: int) -> Charge | None:
        plain = self._state.get(f"{self._name} {position}")
        return plain and Charge(plain[0], exact(plain[1]), exact(plain[2]), plain[3], plain[4])

    def _is_counted(self, position: int, charge: Charge) -> bool:
        return position >= self._head["first"] or charge.time is None

    def _move_window(self, now: float | None) -> None:
        """Charges leave in the order they came, so a clock that runs backwards refills nothing."""
        while now is not None and self._window is not None and self._head["first"] < self._head["next"]:
            charge = self._get(self._head["first"])
            if charge is not None and charge.time is not None:
                if charge.time > now - self._window:
                    break
                count_in(self._head, charge, undo=True)
            self._head["first"] += 1
