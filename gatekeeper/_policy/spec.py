"""A policy as validated settings, from which it can be built again in another process."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from importlib import import_module
from typing import Any

from gatekeeper._conditions.scope import Scope
from gatekeeper._gate.base import Gate
from gatekeeper._model.values import to_seconds
from gatekeeper._model.version import VERSION

COMMON_SETTINGS = tuple(common.name for common in fields(Gate))


# Each method that a dataclass writes is compiled at every start of the hook.
@dataclass(frozen=True, eq=False, repr=False)
class GateSpec:
    """One gate. `settings` is plain JSON and has every key, defaults included."""

    kind: type[Gate]
    settings: dict[str, Any]
    version: str
    """Of the plugin that provides it."""
    source: str | None = None

    @property
    def import_path(self) -> str:
        return f"{self.kind.__module__}:{self.kind.__qualname__}"

    def identity(self) -> list[Any]:
        """Everything that makes this gate what it is, and nothing about where it was written."""
        return [self.kind.stage, self.kind.type, self.version, self.settings]


@dataclass(frozen=True, eq=False, repr=False)
class PolicySpec:
    """A whole policy, with whatever it extends merged in."""

    gates: list[GateSpec] = field(default_factory=list)
    name: str | None = None
    after_mutate: str = "stop"
    mode: str = "enforce"
    now: str | None = None
    file: str | None = None
    """The policy's own file, as it was named."""
    files: list[str] = field(default_factory=list)
    """Every file that was read to load it."""
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The settings of each fact, defaults included, by its name."""
    definitions: dict[str, str] = field(default_factory=dict)

    def scope(self) -> Scope:
        return Scope(to_seconds(self.now), self.facts, self.definitions)

    def fingerprint(self) -> str:
        settings = vars(replace(self, gates=[], file=None, files=[]))
        return digest([VERSION, settings, [gate.identity() for gate in self.gates]])

    def to_plain(self) -> dict[str, Any]:
        """JSON from which `from_plain` rebuilds it without validation or a plugin scan."""
        gates = [{**vars(gate), "kind": gate.import_path} for gate in self.gates]
        return asdict(replace(self, gates=[])) | {"gates": gates}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "PolicySpec":
        """This imports the modules that `plain` names, so it must come from `to_plain` by a trusted route."""
        gates = [GateSpec(**{**gate, "kind": _import(gate["kind"])}) for gate in plain["gates"]]
        return cls(**{**plain, "gates": gates})


def digest(plain: object) -> str:
    """A hash of plain JSON that ignores the order of keys."""
    from hashlib import sha256

    return sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _import(import_path: str) -> Any:
    module, _, name = import_path.partition(":")
    found: Any = import_module(module)
    for part in name.split("."):
        found = getattr(found, part)
    return found
