"""How much of a capture was read, and what a report says that it was made from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.recognition import MAPPED, installed_formats
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, SessionEvent, Unreadable, Unsupported
from gatekeeper._model.version import VERSION

_MOST_UNREADABLE_LISTED = 1000


@dataclass
class Reading:
    """How much of a capture there was, and how much could not be read."""

    sessions: int = 0
    calls: int = 0
    unreadable: int = 0
    unsupported: int = 0
    first_unreadable: list[Unreadable] = field(default_factory=list)

    def session_events(self, events: Iterable[Event]) -> Iterator[SessionEvent]:
        """Those that belong to a session. The others are noted."""
        for event in events:
            if isinstance(event, SessionEvent):
                yield event
            else:
                self.note(event)

    def note(self, event: object) -> None:
        if isinstance(event, Unsupported):
            self.unsupported += 1
        elif isinstance(event, Unreadable):
            self.extend(Reading(unreadable=1, first_unreadable=[event]))
        else:
            raise GatekeeperError(f"expected events, not {type(event).__name__}", hint="pass read_capture(path)")

    def extend(self, later: "Reading") -> None:
        """Add the losses of the next part of the capture."""
        self.unreadable += later.unreadable
        self.unsupported += later.unsupported
        self.first_unreadable += later.first_unreadable[: _MOST_UNREADABLE_LISTED - len(self.first_unreadable)]


def envelope(events: object = None) -> dict[str, Any]:
    """Call it after the events have been read. It holds no time, so equal runs give equal bytes."""
    inputs = events.inputs if isinstance(events, Capture) else []
    field_map = events.field_map if isinstance(events, Capture) else None
    formats = sorted({source.format for source in inputs if source.format})
    return {
        "product": {"name": "gatekeeper", "version": VERSION},
        "plugins": {},
        "readers": {name: VERSION if name == MAPPED else installed_formats()[name].version for name in formats},
        **({"map": {"name": field_map.name, "fingerprint": field_map.fingerprint}} if field_map else {}),
        "policies": {},
        "inputs": [
            {"name": each.name, "size": each.size, "format": each.format} for each in inputs if not each.skipped
        ],
        "skipped_files": sum(source.skipped for source in inputs),
    }
