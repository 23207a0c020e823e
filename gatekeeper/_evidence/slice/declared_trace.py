"""Traces whose steps declare the facts that they produce and use."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, Literal

from gatekeeper._evidence.slice.steps import RunStep
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import TOO_DEEP, parse_arguments, too_deep

MAX_TRACE_BYTES = 64 * 2**20

_STEP_KEYS = tuple(each.name for each in fields(RunStep) if each.name not in ("call", "observed_null"))
_SHAPE = 'a trace is {"steps": [{"title": ..., "produces": [...], "uses": [...]}, ...], "blame": N}'
_OPENS_AN_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
_OPENS_WITH_STEPS = re.compile(r'\s*\{[^{\[]*"steps"\s*:')
_NEARLY_A_TRACE = re.compile(rb'"(?:steps?|title|produces|uses|expected|observed|failed)"\s*:', re.IGNORECASE)
# Some captures have "steps" too.
_FOREIGN_KEYS = {"type", "tool", "messages", "schema_version"}
_LARGEST_COUNT = 2**53


@dataclass
class DeclaredTrace:
    """A valid trace."""

    steps: list[RunStep]
    blame: int | None

    @property
    def mismatch(self) -> int | None:
        """The first step that records both what it expected and what it observed, and they differ."""
        for number, step in enumerate(self.steps, 1):
            if step.expected is not None and step.has_observation and not same_value(step.expected, step.observed):
                return number
        return None

    @property
    def divergence(self) -> tuple[int | None, Literal["failed", "mismatch", "blamed"] | None]:
        """The step, and why it is that one."""
        if failed := next((number for number, step in enumerate(self.steps, 1) if step.failed), None):
            return failed, "failed"
        if mismatch := self.mismatch:
            return mismatch, "mismatch"
        return self.blame, "blamed" if self.blame else None

    def to_dict(self) -> dict[str, Any]:
        blank = RunStep()
        steps = [
            {key: getattr(step, key) for key in _STEP_KEYS if getattr(step, key) != getattr(blank, key)}
            | ({"observed": None} if step.observed_null else {})
            for step in self.steps
        ]
        return {"steps": steps} | ({"blame": self.blame} if self.blame else {})


def decode_trace(content: bytes, name: str) -> dict[str, Any] | None:
    """The trace in a file's first `MAX_TRACE_BYTES + 1` bytes, or None if the file is something else."""
    if not _OPENS_AN_OBJECT.match(content) or b'"steps"' not in content:
        return None
    try:
        return _decode(content, name)
    except GatekeeperError:
        opening = _OPENS_WITH_STEPS.match(content[:4096].decode("utf-8-sig", "replace"))
        if opening and not any(f'"{key}"' in opening[0] for key in _FOREIGN_KEYS):
            raise
        return None


def shape_hint(content: bytes) -> str | None:
    """How to write a trace, for a file that is no capture and looks like a try at one."""
    return _SHAPE if _NEARLY_A_TRACE.search(content[:4096]) else None


def _decode(content: bytes, name: str) -> dict[str, Any] | None:
    if len(content) > MAX_TRACE_BYTES:
        raise GatekeeperError("the trace is larger than the limit of 64 MiB", name)
    try:
        document: dict[str, Any] = json.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as failure:
        line = content.count(b"\n", 0, failure.start) + 1
        raise GatekeeperError("the file is not UTF-8 text", name, line, "save it as UTF-8") from None
    except json.JSONDecodeError as failure:
        raise GatekeeperError(f"not valid JSON: {failure.msg} (column {failure.colno})", name, failure.lineno) from None
    except RecursionError:
        raise GatekeeperError(f"the trace is {TOO_DEEP}", name) from None
    except ValueError:
        raise GatekeeperError("a number has too many digits", name) from None
    return document if "steps" in document and _FOREIGN_KEYS.isdisjoint(document) else None


def parse_trace(document: Mapping[str, Any]) -> DeclaredTrace:
    """Raises `GatekeeperError`, naming the step and the key."""
    if str(document.get("schema")).startswith("gatekeeper."):
        raise GatekeeperError("this is a report, not a trace", hint=_SHAPE)
    _refuse_misspellings(document, ("steps", "blame"), "")
    listed, blame = document.get("steps"), document.get("blame")
    if not isinstance(listed, list):
        raise GatekeeperError("'steps' must be a list", hint=_SHAPE)
    if too_deep(listed):
        raise GatekeeperError(f"the trace is {TOO_DEEP}")
    if blame is not None and not (type(blame) is int and 1 <= blame <= len(listed)):
        raise GatekeeperError(f"'blame' cannot be {blame!r:.40}", hint=f"steps count from 1 to {len(listed)}")
    return DeclaredTrace([_step(record, f"step {number}: ") for number, record in enumerate(listed, 1)], blame)


def _step(record: Any, place: str) -> RunStep:
    if not isinstance(record, dict):
        raise GatekeeperError(f"{place}it must be an object", hint=_SHAPE)
    _refuse_misspellings(record, _STEP_KEYS, place)
    given = {key: record[key] for key in _STEP_KEYS if record.get(key) is not None}
    for key, value in given.items():
        if wanted := _wanted(key, value):
            raise GatekeeperError(f"{place}'{key}' must be {wanted}")
    step = RunStep(**given)
    step.observed_null = "observed" in record and record["observed"] is None
    step.title = step.title or step.tool or step.kind
    step.tokens = None if step.tokens is None else int(step.tokens)
    step.arguments = parse_arguments(step.arguments)
    return step


def _wanted(key: str, value: Any) -> str | None:
    """What the key takes, if the value is not that."""
    is_count = type(value) in (int, float) and 0 <= value < _LARGEST_COUNT
    if key in ("title", "kind", "tool") and not isinstance(value, str):
        return "text"
    if key == "tokens" and not (is_count and value == int(value)):
        return "a whole number, 0 or more"
    if key == "ms" and not is_count:
        return "a number, 0 or more"
    if key == "failed" and not isinstance(value, bool):
        return "true or false"
    if key in ("produces", "uses") and not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        return 'a list of fact names, such as ["total"]'
    return None


def _refuse_misspellings(record: Mapping[str, Any], known: tuple[str, ...], place: str) -> None:
    """Other keys are ignored, but a misspelt `uses` would silently cut the path short."""
    for key in record:
        if key not in known and (meant := _nearest(str(key)[:40], known)) and meant not in record:
            raise GatekeeperError(f"{place}unknown key '{key}'", hint=f"did you mean '{meant}'?")


@lru_cache(maxsize=256)
def _nearest(key: str, known: tuple[str, ...]) -> str | None:
    return next(iter(get_close_matches(key.lower(), known, n=1, cutoff=0.8)), None)
