"""Choosing the rows that a report lists, in memory that does not follow their number."""

from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile

from gatekeeper._capture.row_files import fetch, park
from gatekeeper._replay.comparison import Divergence
from gatekeeper._review.rules import RuleOutcome, kinds_of


class Listing:
    """At most `limit` rows, in the capture's order. With a limit of 0, all of them, by way of a file."""

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = limit
        # Which rules fail is known only at the end, so the first rows of every kind are kept.
        self._first: dict[tuple[object, ...], list[tuple[int, Divergence]]] = {}
        self._failed: set[str] = set()
        self._file = SpooledTemporaryFile(2**20)  # noqa: SIM115 - closed by `close`

    def add(self, row: Divergence) -> None:
        self.total += 1
        kept = self._first.setdefault((row.change, row.side, row.arguments_changed, row.accepted), [])
        if len(kept) < (self._limit or 1):
            kept.append((self.total, row))
        if not self._limit:
            park([row], self._file)

    def prefer_failing(self, rules: Iterable[RuleOutcome]) -> None:
        """Rows that count against a failed rule are chosen before others, and accepted rows last."""
        self._failed = {rule.kind for rule in rules if not rule.passed}

    def extent(self) -> str:
        """Such as "the first 20 of 85"."""
        chosen = self._chosen()
        first = max(number for number, _ in chosen) == len(chosen)
        return f"{'the first ' * first}{len(chosen):,} of {self.total:,}"

    def examples(self) -> list[Divergence]:
        """A row that the candidate accounts for and one that the baseline does, where there are such."""
        first_of_side = {row.side: row for _, row in reversed(self._chosen())}
        return [first_of_side[side] for side in sorted(first_of_side, reverse=True)]

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return min(self.total, self._limit or self.total)

    def __iter__(self) -> Iterator[Divergence]:
        return (row for _, row in sorted(self._chosen())) if self._limit else fetch(self._file)

    def _chosen(self) -> list[tuple[int, Divergence]]:
        kept = [each for rows in self._first.values() for each in rows]
        kept.sort(key=lambda each: (self._failed.isdisjoint(kinds_of(each[1])), each[1].accepted, each[0]))
        return kept[: self._limit or None]
