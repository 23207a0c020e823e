"""What the rollouts of a thread, its sub-agents and its forks know of one another."""

import json
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from gatekeeper.plugin import Lineage, Reader

_CONTENT = ("type", "call_id", "name", "arguments", "input", "action", "output", "role", "content", "item")


class ThreadFamily:
    """Files are read in order of time, so an original has been seen before its copy is reached."""

    def __init__(self, lineages: Sequence[Lineage]) -> None:
        self.lineages = lineages
        self.sessions: dict[str, str] = {}
        """The session of each thread that has been begun."""
        self.finished: set[str] = set()
        self.threads = {each.session for each in lineages}
        self._seen: set[bytes] = set()

    @classmethod
    def of(cls, reader: Reader) -> "ThreadFamily":
        known = reader.memory.get("family")
        if known is None or not reader.family or known.lineages is not reader.family:
            known = reader.memory["family"] = cls(reader.family)
        return known

    def note(self, payload: dict[str, Any]) -> None:
        if len(self.threads) > 1:
            self._seen.add(_digest(payload))

    def has_original(self, payload: dict[str, Any], origin: str) -> bool:
        """Whether something that was copied from this thread is read elsewhere."""
        if origin in self.threads:
            return origin not in self.finished or _digest(payload) in self._seen
        return origin in self.sessions or _digest(payload) in self._seen


def _digest(payload: dict[str, Any]) -> bytes:
    return blake2b(json.dumps([payload.get(key) for key in _CONTENT]).encode(), digest_size=16).digest()
