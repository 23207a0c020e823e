"""What all sessions have spent of one budget, kept so that a check reads one or two entries and writes one."""

from typing import Any

from gatekeeper.plugin import LASTING, State
from gatekeeper_gates._tally import Charge, Spent, bounds_in, count_in, exact, storable

Receipt = list[Any]
"""A charge's position, session, and fields. The session keeps a copy, by which it can revise the charge."""

_TIME = 5
_PAGE = 16
_MOST_IN_HEAD = 24


class SharedTally:
    """Charges queue in order. The head has their sums and the newest, and under a window, pages hold the others."""

    def __init__(self, state: State, window: float | None, session: str) -> None:
        self._state, self._window, self._session = state, window, session
        # Both sort before the pages, so a store has the head and the oldest of those at hand.
        self._name = "all time" if window is None else "head"
        self._head: dict[str, Any] = dict(state.get(self._name) or {"first": 0, "paged": 0, "newest": []})

    def spent(self, now: float | None) -> Spent:
        """The tally is not to be used after this."""
        self._move_window(now)
        calls, total = bounds_in(self._head, is_timed=self._window is None or now is not None)
        named = [each for each in self._head["newest"] if each and each[2] and self._is_counted(each)]
        elsewhere = tuple(f"{each[1]}#{each[2]}" for each in named if each[1] != self._session)
        return Spent(calls, total, [each[2] for each in named if each[1] == self._session], self._head, elsewhere)

    def add(self, charge: Charge) -> Receipt:
        head, first = self._head, self._head["first"]
        self._move_window(charge.time)
        for page in range(first // _PAGE, min(head["first"], head["paged"]) // _PAGE):
            self._state.pop(_name(page), None)
        if self._window is not None and charge.time is None:
            charge, self._state[LASTING] = charge._replace(certain=False), True
        receipt = [head["paged"] + len(head["newest"]), self._session, *_plain(charge)]
        count_in(self._head, charge)
        head["newest"] = [*head["newest"], receipt]
        if len(head["newest"]) > _MOST_IN_HEAD:
            if self._window is not None and head["first"] < head["paged"] + _PAGE:
                self._state[_name(head["paged"] // _PAGE)] = head["newest"][:_PAGE]
            head["paged"], head["newest"] = head["paged"] + _PAGE, head["newest"][_PAGE:]
        self._state[self._name] = dict(head)
        return receipt

    def revise(self, receipt: Receipt, *, certain: bool | None) -> Receipt | None:
        """Change how sure it is that a charge counts; with None, it does not. Gives the receipt to keep."""
        charge, position = _charge(receipt), receipt[0]
        is_queued = self._window is not None and charge.time is not None
        # The whole tally may have expired since, and another have begun.
        if self._name not in self._state or (is_queued and not self._is_in_window(receipt)):
            return None
        count_in(self._head, charge, undo=True)
        revised = None
        if certain is not None:
            charge = charge._replace(certain=certain and (self._window is None or is_queued))
            revised = [*receipt[:2], *_plain(charge)]
            count_in(self._head, charge)
        if position >= self._head["paged"]:
            self._head["newest"] = [revised if each == receipt else each for each in self._head["newest"]]
        elif is_queued:
            name = _name(position // _PAGE)
            self._state[name] = [revised if each == receipt else each for each in self._state[name]]
        self._state[self._name] = dict(self._head)
        return revised

    def _is_counted(self, receipt: Receipt) -> bool:
        return receipt[0] >= self._head["first"] or receipt[_TIME] is None

    def _is_in_window(self, receipt: Receipt) -> bool:
        return self._is_counted(receipt) and self._at(receipt[0]) == receipt

    def _at(self, position: int) -> Receipt | None:
        is_paged = position < self._head["paged"]
        receipts = self._state.get(_name(position // _PAGE), ()) if is_paged else self._head["newest"]
        at = position % _PAGE if is_paged else position - self._head["paged"]
        return receipts[at] if at < len(receipts) else None

    def _move_window(self, now: float | None) -> None:
        """Charges leave in the order they came, so a clock that runs backwards refills nothing."""
        head = self._head
        while now is not None and self._window is not None and head["first"] < head["paged"] + len(head["newest"]):
            receipt = self._at(head["first"])
            if receipt is not None and (charge := _charge(receipt)).time is not None:
                if charge.time > now - self._window:
                    break
                count_in(self._head, charge, undo=True)
            head["first"] += 1


def _name(page: int) -> str:
    return f"page {page:012d}"


def _plain(charge: Charge) -> list[Any]:
    return [charge.number, storable(charge.calls), storable(charge.amount), charge.time, charge.certain]


def _charge(receipt: Receipt) -> Charge:
    return Charge(receipt[2], exact(receipt[3]), exact(receipt[4]), receipt[5], receipt[6])
