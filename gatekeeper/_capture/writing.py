"""Writing events as a native capture."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from gatekeeper._capture.capture import read_capture
from gatekeeper._capture.ordering import as_one_recording
from gatekeeper._model.events import Event
from gatekeeper._model.native import HEADER, native_record


def convert(events: Iterable[Event]) -> Iterator[str]:
    """The lines of a native capture with these events, each with its line end. Losses are kept, as gaps."""
    for position, event in enumerate(as_one_recording(events)):
        if position == 0:
            yield json.dumps(HEADER) + "\n"
        yield json.dumps(native_record(event)) + "\n"


def read_back(lines: Iterable[str]) -> list[Event]:
    """What the real reader makes of a native capture's text."""
    with TemporaryDirectory() as folder:
        file = Path(folder) / "capture.jsonl"
        file.write_text("".join(lines), encoding="utf-8")
        return list(read_capture(file, format="native"))
