"""Writing events as a native capture."""

import json
from collections.abc import Iterable, Iterator

from gatekeeper._model.events import Event
from gatekeeper._model.native import HEADER, native_record


def convert(events: Iterable[Event]) -> Iterator[str]:
    """The lines of a native capture with these events, each with its line end. Losses are kept, as gaps."""
    for position, event in enumerate(events):
        if position == 0:
            yield json.dumps(HEADER) + "\n"
        yield json.dumps(native_record(event)) + "\n"
