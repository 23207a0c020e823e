"""Masking the credentials and personal data in events, so that a capture can be shared."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from gatekeeper._gate.paths import write_path
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import NOT_RECORDED, Approval, Event, Message, ToolCall, ToolResult
from gatekeeper._model.values import parse_arguments

_Keys = Sequence[str | int]

_EVERY_ARGUMENT = "*"
# Each masked path is compared with each value that a gate reads, so past this many their parents stand for them.
_MOST_PATHS = 64
_IDENTIFIERS = ("session", "id", "parent", "turn")
_SURROUNDINGS = ("cwd", "resolved", "agent")
_UNJUDGED = ("caller", "verdict", "labels", "file", "cause", "kind")


def redaction_spec() -> dict[str, Any]:
    """Plain JSON from which a `Redactor` is built without validation or a plugin scan."""
    from gatekeeper._policy.gate_types import installed_gates

    found = installed_gates().get("gate.secrets")
    if found is None:
        raise GatekeeperError("redaction needs the 'secrets' gate, which is not installed", hint="reinstall Gatekeeper")
    kind = found.provides
    return {"module": kind.__module__, "class": kind.__name__, "settings": {"kinds": ["credentials", "personal"]}}


class Redactor:
    """Gives a masked copy of each event. It imports the module that `spec` names, so that must be trusted."""

    def __init__(self, spec: dict[str, Any] | None = None) -> None:
        spec = spec or redaction_spec()
        gate = getattr(import_module(spec["module"]), spec["class"])(**spec["settings"])
        gate.prepare()
        self._hide: Callable[[Any], tuple[Any, list[_Keys]]] = gate.hide

    def __call__(self, event: Event) -> Event:
        changes = self._changed(event, _UNJUDGED)
        for name, masked in self._changed(event, _IDENTIFIERS).items():
            changes[name] = f"{masked}{_digest(getattr(event, name))}"
        if isinstance(event, (ToolCall, Approval)):
            changes |= self._of_arguments(event)
        elif isinstance(event, (ToolResult, Message)) and (content := self._changed(event, ("result", "text"))):
            changes |= content | {"masked": True}
        return replace(event, **changes) if changes else event

    def _changed(self, event: Event, names: Iterable[str]) -> dict[str, Any]:
        changes = {}
        for name in names:
            value = getattr(event, name, None)
            if value is not None and value is not NOT_RECORDED:
                masked, places = self._hide(value)
                if places:
                    changes[name] = masked
        return changes

    def _of_arguments(self, event: ToolCall | Approval) -> dict[str, Any]:
        arguments, places = self._hide(parse_arguments(event.arguments))
        changes = self._changed(event, _SURROUNDINGS)
        if changes or self._hide(event.masked)[1]:
            # Any argument may be read against the folder or the agent, which have no mark of their own.
            changes["masked"] = (_EVERY_ARGUMENT,)
        elif places:
            changes["masked"] = tuple(dict.fromkeys((*event.masked, *_paths(places))))
        return changes | {"arguments": arguments} if places else changes


def redact(events: Iterable[Event]) -> Iterator[Event]:
    """The events with credentials and personal data masked. A gate that needs a masked value answers `unknown`."""
    yield from map(Redactor(), events)


def _paths(places: list[_Keys]) -> list[str]:
    """Only the outermost. An object with a masked key is one of the places, so no path spells out such a key."""
    marked = dict.fromkeys(map(tuple, places))
    while len(marked) > _MOST_PATHS:
        depth = max(map(len, marked)) - 1
        marked = dict.fromkeys(keys[:depth] for keys in marked)
    outermost = (keys for keys in marked if not any(keys[:depth] in marked for depth in range(len(keys))))
    return [write_path(keys) or _EVERY_ARGUMENT for keys in outermost]


def _digest(identifier: object) -> str:
    """Keeps masked identifiers apart, and the same in every process that records."""
    from hashlib import sha256

    return sha256(str(identifier).encode(errors="surrogatepass")).hexdigest()[:12]
