"""The public face of a policy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cached_property, partial
from os import PathLike, fspath
from typing import Any, Literal

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.session import Session
from gatekeeper._engine.store import MemoryStore, SharedMemory
from gatekeeper._gate.base import Gate
from gatekeeper._model.caller import checked_caller
from gatekeeper._model.errors import PolicyError
from gatekeeper._model.settings import SettingError
from gatekeeper._policy.spec import GateSpec, PolicySpec

_LIVE = SessionMode()


class Policy:
    """Gates in order, compiled once. Load one from a file, or build one from gate objects.

    Each of `facts` has the keys of a `[[fact]]` table, and `define` is the `[define]` table.
    """

    def __init__(
        self,
        gates: Iterable[Gate] = (),
        *,
        name: str | None = None,
        after_mutate: Literal["stop", "recheck"] = "stop",
        mode: Literal["enforce", "observe"] = "enforce",
        now: str | None = None,
        facts: Iterable[Mapping[str, Any]] = (),
        define: Mapping[str, str] | None = None,
    ) -> None:
        from gatekeeper._conditions.declarations import validate_definition, validated_facts
        from gatekeeper._engine.assembly import assemble
        from gatekeeper._policy.loading import WrittenGate, validate_top_level

        settings: dict[str, Any] = {"name": name, "after_mutate": after_mutate, "mode": mode, "now": now}
        tables, definitions = _lists(list(facts)), dict(define or {})
        try:
            validate_top_level(settings | {"fact": tables, "define": definitions})
            spec = PolicySpec(**settings, facts=validated_facts(tables), definitions=definitions)
            for defined in definitions:
                validate_definition(defined, spec.scope())
        except SettingError as failure:
            raise PolicyError(failure.problem, hint=failure.hint) from None
        written = [WrittenGate(_spec_of(gate), partial(_blame, number)) for number, gate in enumerate(gates, 1)]
        self._compiled = assemble(spec, written)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Policy":
        """Read a policy file. Raises `PolicyError` with the file, the line and a hint."""
        return load_policy(fspath(path))

    @property
    def name(self) -> str:
        spec = self._compiled.spec
        if spec.name or not spec.file:
            return spec.name or "policy"
        from pathlib import PurePath  # It is slow to import, and the hook has no other use for it.

        return PurePath(spec.file).stem

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any setting or plugin version, and not with comments or layout."""
        return self._compiled.spec.fingerprint()

    def session(self, id: str = "", caller: Mapping[str, Any] | None = None) -> Session:
        """Start a session with fresh state. Keep it for as long as the agent's run lasts.

        `caller` is what conditions read under that name. The sessions of one policy object share its shared budgets.
        """
        if caller is None and not self._compiled.shares:
            return Session(self._compiled, id, _LIVE)
        store = MemoryStore(self._shared) if self._compiled.shares else None
        return Session(self._compiled, id, _LIVE, store, checked_caller(caller))

    @property
    def _shared(self) -> SharedMemory:
        # `setdefault` is one step under threads, which a cached property is not.
        shared: SharedMemory = vars(self).setdefault("_shared_memory", SharedMemory())
        return shared

    def __repr__(self) -> str:
        return f"<Policy {self.name!r}, {len(self._compiled.gates)} gates>"

    def __reduce__(self) -> tuple[Any, ...]:
        return policy_from_spec, (self._compiled.spec,)


def load_policy(path: str, read: Callable[[str], str] | None = None) -> Policy:
    """`Policy.load`, where `read` gives the text of each file."""
    from gatekeeper._engine.assembly import assemble
    from gatekeeper._policy.loading import read_policy

    return policy_of(assemble(*read_policy(path, read)))


def compiled_of(policy: Policy) -> CompiledPolicy:
    """The engine's own view of a policy."""
    if not isinstance(policy, Policy):
        raise PolicyError(f"expected a policy, not {type(policy).__name__}", hint="use Policy.load(path)")
    return policy._compiled


def policy_of(compiled: CompiledPolicy) -> Policy:
    policy = Policy.__new__(Policy)
    policy._compiled = compiled
    return policy


def policy_from_spec(spec: PolicySpec) -> Policy:
    """Build a policy that was validated before. This needs neither pydantic nor the plugin scan."""
    return policy_of(CompiledPolicy(spec))


def _spec_of(gate: Gate) -> GateSpec:
    from gatekeeper._policy.gate_types import installed_gates

    if not isinstance(gate, Gate):
        raise PolicyError(f"a policy is made of gates, and {gate!r:.60} is not one", hint="for a file, use Policy.load")
    versions = [each.version for each in installed_gates().values() if each.provides is type(gate)]
    settings = {field.name: _lists(getattr(gate, field.name)) for field in fields(gate) if field.init}
    return GateSpec(type(gate), settings, versions[0] if versions else "not installed")


def _lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _lists(item) for key, item in value.items()}
    return [_lists(item) for item in value] if isinstance(value, (list, tuple)) else value


def _blame(number: int, failure: SettingError) -> PolicyError:
    return PolicyError(f"gate {number}: {failure.problem}", hint=failure.hint)
