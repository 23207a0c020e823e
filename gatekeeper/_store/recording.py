"""A store's recording as the bytes of a native capture."""

import json
from collections.abc import Generator
from io import RawIOBase
from typing import Any

from gatekeeper._model.native import HEADER
from gatekeeper._store.address import parse_address
from gatekeeper._store.opening import open_database


class RecordingStream(RawIOBase):
    """Raises `StoreError`."""

    def __init__(self, url: str) -> None:
        self._lines = _lines(url)
        self._rest = memoryview(b"")
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._lines, "").encode())
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        self._position += size
        return size

    def close(self) -> None:
        self._lines.close()
        super().close()


def _lines(url: str) -> Generator[str, None, None]:
    database = open_database(parse_address(url), create=False)
    waiting = [json.loads(each.entry or "{}") for each in database.pending()]
    # An answer joins the recording when a process acts on it, which is before any further call is judged.
    answers = {(entry["session"], entry["call"]): entry["record"] for entry in waiting if "record" in entry}
    yield json.dumps(HEADER) + "\n"
    for line in database.records():
        if answers and line.startswith('{"type": "approval"'):
            record = json.loads(line)
            answers.pop((record["session"], record.get("id")), None)
        yield line + "\n"
    yield from (json.dumps(record) + "\n" for record in answers.values())
