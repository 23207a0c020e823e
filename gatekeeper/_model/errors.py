"""Errors whose message is written for the user, and never needs a traceback."""

from collections.abc import Iterable


class GatekeeperError(Exception):
    """Unusable input. `file` and `line` say where, `problem` what, and `hint` what to do about it."""

    def __init__(self, problem: str, file: str | None = None, line: int | None = None, hint: str | None = None) -> None:
        super().__init__(problem, file, line, hint)
        self.problem = problem
        self.file = file
        self.line = line
        self.hint = hint

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        message = f"{place}: {self.problem}" if place else self.problem
        return f"{message}\nhint: {self.hint}" if self.hint else message


class PolicyError(GatekeeperError):
    """A policy that cannot be loaded."""


class CaptureError(GatekeeperError):
    """A capture that cannot be read at all. One bad record is an `Unreadable` event instead."""


class PluginError(GatekeeperError):
    """An installed plugin that cannot be used."""


class RecordError(Exception):
    """Raised by a reader for one bad record. The message names the cause and quotes no captured value."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the choice nearest to `word`, or all of them when none is near."""
    from difflib import get_close_matches

    known = sorted(choices)
    nearest = get_close_matches(word.lower(), known, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(known)}"
