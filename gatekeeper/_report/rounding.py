"""Figures that are judged against thresholds."""

from collections.abc import Iterable
from math import floor


def rounded(number: float, places: int, thresholds: Iterable[float]) -> float:
    """To the nearest, but down where it would otherwise read as meeting a threshold that it misses."""
    nearest, exact = round(number, places), round(number, 9)
    if any(exact < round(threshold, 9) <= nearest for threshold in thresholds):
        return floor(number * 10.0**places) / 10.0**places
    return nearest
