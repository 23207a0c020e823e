"""Narrowing a report to some of the traffic. Everything is still replayed, so state and refs stay right."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import ToolCall
from gatekeeper._model.values import to_number, to_seconds
from gatekeeper._replay.track import Track

_EARLIEST_EPOCH = 10**8


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each filter that is given must match. Within one, any glob or value may."""

    tools: Sequence[str] = ()
    gates: Sequence[str] = ()
    """Keeps the rows that one of these gates decides, on either side. It does not change the count of calls."""
    sessions: Sequence[str] = ()
    labels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    since: str | None = None
    until: str | None = None
    """Exclusive. A call with no recorded time is kept, and counted as `untimed`."""

    def __post_init__(self) -> None:
        for name in ("tools", "gates", "sessions"):
            object.__setattr__(self, name, _listed(getattr(self, name)))
        object.__setattr__(self, "labels", {name: _listed(values) for name, values in self.labels.items()})
        for time in (self.since, self.until):
            if time is not None and not _is_time(time):
                raise GatekeeperError(
                    f"'{time}' is not a time", hint="write it like 2026-03-01 or 2026-03-01T09:00+01:00"
                )
        if self._period[0] >= self._period[1]:
            raise GatekeeperError(f"there is no time from {self.since} until {self.until}", hint="the end is exclusive")

    @property
    def narrows_calls(self) -> bool:
        return bool(self.tools) or self.narrows_time

    @property
    def narrows_time(self) -> bool:
        return self.since is not None or self.until is not None

    def has_call(self, call: ToolCall) -> bool:
        if self.tools and call.tool not in self._tools:
            return False
        time = to_seconds(call.timestamp) if self.narrows_time else None
        return time is None or self._period[0] <= time < self._period[1]

    def has_session(self, track: Track) -> bool:
        if self.sessions and not _matches(track.id, self.sessions):
            return False
        labels = track.labels or {}
        return all(
            name in labels and label_text(labels[name]) in map(label_text, values)
            for name, values in self.labels.items()
        )

    def has_gate(self, *gates: str | None) -> bool:
        return not self.gates or any(gate is not None and _matches(gate, self.gates) for gate in gates)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    @cached_property
    def _tools(self) -> ToolPatterns:
        return ToolPatterns(self.tools)

    @cached_property
    def _period(self) -> tuple[float, float]:
        since, until = to_seconds(self.since), to_seconds(self.until)
        return -float("inf") if since is None else since, float("inf") if until is None else until


def label_text(value: Any) -> str:
    """A label's value as a user would type it. 1, 1.0 and "1.0" are all "1"."""
    number = to_number(value)
    if number is not None:
        return str(int(number) if number == int(number) else number)
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def filters_in_words(selection: Mapping[str, Any], quote: Callable[[str], str] = str) -> str:
    """For a selection as a report's envelope has it."""
    filters = [
        f"{name} {' or '.join(map(quote, selection[f'{name}s']))}"
        for name in ("tool", "gate", "session")
        if f"{name}s" in selection
    ]
    for name, values in selection.get("labels", {}).items():
        filters.append("label " + " or ".join(quote(f"{name}={label_text(value)}") for value in values))
    filters += [f"{name} {quote(str(selection[name]))}" for name in ("since", "until") if name in selection]
    return "; ".join(filters)


def _is_time(text: str) -> bool:
    # "2026" would be read as seconds since 1970, and so would narrow nothing.
    seconds = to_seconds(text)
    return seconds is not None and (to_number(text) is None or seconds >= _EARLIEST_EPOCH)


def _matches(name: str, globs: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (list, tuple, set)) else [values]
