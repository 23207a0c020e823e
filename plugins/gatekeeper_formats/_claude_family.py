"""Which of Claude Code's files belong together, and which of them has the original of a line that several hold."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from gatekeeper.plugin import Lineage, to_seconds
from gatekeeper_formats._steps import OPENING_RECORDS, identifier, mapping, moment, word

# A shorter id may be a counter, which unrelated sessions share.
_RANDOM_ID_LENGTH = 20
_MAIN, _SUB_AGENT, _STREAM = range(3)


class SessionFile(Lineage):
    """With what the readers of the family's other files need to know of this one."""

    name: str
    agents: frozenset[str]
    """The sub-agents whose lines it holds."""
    workflow: str | None
    origins: frozenset[str]
    """The sessions that it says it has copied."""
    kind: int
    latest: float


def lineage_of(name: str, records: Iterator[Any]) -> SessionFile:
    sessions: dict[str, None] = {}
    names: dict[str, None] = {}
    agents, origins, times, kinds = set[str](), set[str](), list[Any](), set[int]()
    for line in map(mapping, islice(records, OPENING_RECORDS)):
        if session := session_of(line):
            sessions[session] = None
        if line.get("type") not in ("user", "assistant"):
            continue
        kinds.add(_STREAM if "sessionId" not in line else _SUB_AGENT if line.get("agentId") else _MAIN)
        agents.update(filter(None, [word(line.get("agentId"))]))
        origins.update(filter(None, [origin_of(line)]))
        times += filter(to_seconds, [moment(line.get("timestamp"))])
        if ids := _call_ids(line) if line["type"] == "assistant" else [] if names else [""]:
            names[f"line {line.get('uuid')} {ids[0]} {_stamp(line)}"] = None
    path = PurePosixPath(name.replace("\\", "/"))
    owner = re.search(r"([^/]+)/(?:subagents/(?:workflows/[^/]+/)?|workflows/)[^/]+\Z", str(path))
    workflow = next((part.partition(".")[0] for part in path.parts[-2:] if part.startswith("wf_")), None)
    own = next(reversed(sessions), owner[1] if owner else name)
    tied = [f"agent {each}" for each in sorted(agents) or filter(None, [agent_of_file(name)])]
    tied += [f"workflow {workflow}"] if workflow else []
    file = SessionFile(own, (*sessions, *sorted(origins), *tied, *names), min(times, key=_seconds, default=None))
    file.name, file.agents, file.workflow, file.origins = name, frozenset(agents), workflow, frozenset(origins)
    file.kind, file.latest = min(kinds, default=_STREAM), max(map(_seconds, times), default=0)
    return file


def place_in(family: Sequence[SessionFile], name: str) -> int:
    """Of the files that hold a line, the one with the lowest place has the original.

    Where no file says that it is a copy, the one that stopped first is taken to have been resumed in the other.
    """
    origins: dict[str, set[str]] = {}
    for file in family:
        origins.setdefault(file.session, set()).update(file.origins)

    def ancestors(file: SessionFile) -> int:
        found, waiting = set[str](), set(file.origins)
        while waiting:
            found.add(session := waiting.pop())
            waiting |= origins.get(session, set()) - found
        return len(found)

    order = sorted(family, key=lambda file: (file.kind, ancestors(file), file.latest, file.session, file.name))
    return next((place for place, file in enumerate(order) if file.name == name), 0)


class LinesRead:
    """Resuming, forking and compacting write earlier lines again, in the same file or in a new one."""

    def __init__(self) -> None:
        self._keys: set[int] = set()

    def has(self, line: dict[str, Any], session: str) -> bool:
        return not self._keys.isdisjoint(_keys(line, session))

    def add(self, line: dict[str, Any], session: str) -> bool:
        """Whether it is new."""
        keys = _keys(line, session)
        is_new = self._keys.isdisjoint(keys)
        self._keys.update(keys)
        return is_new


def session_of(line: dict[str, Any]) -> str | None:
    return identifier(line.get("sessionId")) or identifier(line.get("session_id"))


def origin_of(line: dict[str, Any]) -> str | None:
    """The other session that a line says it was first written in."""
    origin = identifier(mapping(line.get("forkedFrom")).get("sessionId")) or word(line.get("requestSessionId"))
    return None if origin == session_of(line) else origin


def agent_of_file(name: str) -> str | None:
    found = re.search(r"agent-([^/\\.]+)\.[^/\\]+\Z", name)
    return found[1] if found else None


def _keys(line: dict[str, Any], session: str) -> list[int]:
    uuids = list(filter(None, (word(line.get("uuid")), word(mapping(line.get("forkedFrom")).get("messageUuid")))))
    if not uuids:
        return []
    said = hash((line["type"], json.dumps(line["message"]["content"], sort_keys=True, default=str)))
    stamp, origin = _stamp(line), origin_of(line)
    keys: list[tuple[Any, ...]] = [(uuid, each, said) for uuid in uuids for each in (session, origin) if each]
    keys += [(uuid, stamp, said) for uuid in uuids if stamp is not None]
    if _call_ids(line):
        # A fork may give its copy new uuids, so only the calls' ids are left to go by.
        keys.append((origin or session, said) if origin or stamp == "" else (uuids[0], session, said))
    return list(map(hash, keys))


def _stamp(line: dict[str, Any]) -> str | float | None:
    """What else must match for lines of two sessions to be one: nothing if an id is random, and otherwise the time."""
    ids = [word(line.get("uuid")) or "", *_call_ids(line)]
    return "" if max(map(len, ids)) >= _RANDOM_ID_LENGTH else moment(line.get("timestamp"))


def _call_ids(line: dict[str, Any]) -> list[str]:
    content = mapping(line.get("message")).get("content")
    blocks = map(mapping, content if isinstance(content, list) else ())
    return list(filter(None, (word(block.get("tool_use_id", block.get("id"))) for block in blocks)))


def _seconds(time: Any) -> float:
    return to_seconds(time) or 0
