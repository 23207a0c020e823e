"""Following the policy's files, and those of its shadow, as they change."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from gatekeeper._conditions.facts import Fact
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.policy import Policy, compiled_of, load_policy
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.errors import GatekeeperError, PolicyError
from gatekeeper._model.files import read_text

_Texts = dict[str, str | None]


class Policies(NamedTuple):
    enforced: Policy
    shadow: Policy | None


class PolicyFiles:
    """Raises `PolicyError` if they cannot be loaded to begin with."""

    def __init__(self, policy: str, shadow: str | None) -> None:
        self._names = policy, shadow
        self._loaded_from: _Texts = {}
        self._last_seen: _Texts = {}
        self.policies = self._load()

    def has_changed(self) -> bool:
        """Only once two looks in a row agree, since a file that is half written may be a policy too."""
        before, self._last_seen = self._last_seen, {path: _text_of(path) for path in self._loaded_from}
        return self._last_seen == before != self._loaded_from

    def reload(self) -> Policies:
        """Raises `PolicyError`, and then `policies` are as they were."""
        loaded = self._load()
        if any(self._last_seen.get(path, text) != text for path, text in self._loaded_from.items()):
            self._loaded_from = dict.fromkeys(self._loaded_from)
            raise PolicyError("it is still being written", self._names[0])
        _refuse_what_would_refill(self.policies.enforced, loaded.enforced, self._names[0])
        self.policies = loaded
        return loaded

    def _load(self) -> Policies:
        texts: _Texts = {}

        def read(path: str) -> str:
            texts[path] = None
            text = texts[path] = read_text(path, PolicyError)
            return text

        policy, shadow = self._names
        try:
            return Policies(load_policy(policy, read), None if shadow is None else load_policy(shadow, read))
        except BaseException:
            # Those that it did not get to still count.
            texts |= {path: _text_of(path) for path in self._loaded_from.keys() - texts.keys()}
            raise
        finally:
            self._loaded_from = texts


def _text_of(path: str) -> str | None:
    try:
        return read_text(path)
    except GatekeeperError:
        return None


def _refuse_what_would_refill(old: Policy, new: Policy, file: str) -> None:
    before, after = compiled_of(old).gates, compiled_of(new).gates
    if before and not after:
        raise PolicyError("it has no gates, as when a file is emptied by mistake", file, hint="restart to use it")
    for lost, added in product(_facts_only_in(before, after), _facts_only_in(after, before)):
        if ToolPatterns(lost.tools).may_overlap(ToolPatterns(added.tools)):
            problem = f"the fact '{lost.name}' would be renamed or read otherwise, and forget what it holds"
            raise PolicyError(problem, file, hint="restart to start it afresh")
    for gate in (gate for gate in before if gate.gate.history):
        heir = _heir_of(gate, before, after)
        if heir is not None and heir.owner != gate.owner:
            problem = f"the gate '{gate.id}' would become '{heir.id}', and forget what it has seen"
            raise PolicyError(problem, file, hint=f'give it id = "{gate.id}", or restart to start it afresh')
        if heir is not None and not heir.gate.carries_over(gate.gate):
            problem = f"with its new settings, the gate '{gate.id}' would forget what it has seen"
            raise PolicyError(problem, file, hint="add them as a second gate beside it, or restart to start it afresh")


def _facts_only_in(gates: Sequence[CompiledGate], others: Sequence[CompiledGate]) -> list[Fact]:
    known = {owner for gate in others for owner in gate.readers}
    readers = {owner: each for gate in gates for owner, each in gate.readers.items() if owner not in known}
    return [each for each in readers.values() if isinstance(each, Fact)]


def _heir_of(gate: CompiledGate, before: Sequence[CompiledGate], after: Sequence[CompiledGate]) -> CompiledGate | None:
    """What seems to have become of a gate, whose id may have been changed, or made up from its place."""
    known = {(each.owner, each.behaviour) for each in before}
    kin = [each for each in after if each.spec.kind is gate.spec.kind]
    changed = [each for each in kin if (each.owner, each.behaviour) not in known]
    alike = [each for each in changed if each.tools.may_overlap(gate.tools)]
    spoken_for = {
        each.owner for each in alike for old in before if old.owner == each.owner and each.tools.may_overlap(old.tools)
    }
    likeliest_first = (
        *(each for each in kin if (each.owner, each.behaviour) == (gate.owner, gate.behaviour)),
        *(each for each in changed if each.behaviour == gate.behaviour),
        *(each for each in alike if each.owner == gate.owner),
        *(each for each in alike if each.owner not in spoken_for),
        *(each for each in changed if each.owner == gate.owner),
    )
    return next(iter(likeliest_first), None)
