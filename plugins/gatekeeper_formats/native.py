import json
import re
from collections.abc import Iterable
from typing import Any

from gatekeeper.plugin import Accounted, Event, Reader, native_events
from gatekeeper_formats._unread import holds_call

# A key that only the native record of that type has.
_TELLING_KEYS = {
    "result": ("result", "error", "status"),
    "approval": ("approved",),
    "message": ("text",),
    "turn": ("finish_reason", "usage"),
    "session": ("labels", "truncated", "caller"),
    "end": ("session",),
    "capture": ("version",),
}
_DATA_KEYS = ("labels", "caller", "verdict", "arguments")
# Before any nested value, so that it cannot be an argument of that name.
_OWN_SESSION = re.compile(r'\s*\{[^{\[]*?"session"\s*:\s*("(?:[^"\\]|\\.)+"|[0-9]+)\s*[,}]')


class Native(Reader):
    """Gatekeeper's own JSON Lines, as `convert` and live recordings write it."""

    format = "native"
    calls_per_record = 1
    lines_stand_alone = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        from gatekeeper_formats._native_lines import line_reader

        self.read_line = line_reader(name)  # type: ignore[method-assign, assignment]

    @classmethod
    def recognises(cls, record: Any) -> bool:
        kind = record.get("type") or "call"
        if kind == "call":
            return isinstance(record.get("tool"), str)
        return any(key in record for key in _TELLING_KEYS.get(kind, ()))

    def read(self, record: Any) -> Iterable[Event | Accounted]:
        events = native_events(record, self.name)
        # An answer may name its call's tool and arguments again.
        repeats_call = record.get("type") in ("result", "approval") and "tool" in record
        data = [record] if repeats_call else [record[key] for key in _DATA_KEYS if holds_call(record.get(key))]
        return [*events, *map(Accounted, data)]

    def owner_of(self, damaged: str) -> str | None:
        # Two mentions may be two records run together.
        own = _OWN_SESSION.match(damaged) if damaged.count('"session"') == 1 else None
        return str(json.loads(own[1])) if own else None
