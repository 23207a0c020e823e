from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

from gatekeeper.plugin import Answer, ArgumentGate, ArgumentPaths, Context, Gate, Place, Probe, ToolCall
from gatekeeper_gates._hiding import HidingGate
from gatekeeper_gates._masking import Hit, Masking
from gatekeeper_gates._secrets.finder import SecretFinder
from gatekeeper_gates._secrets.samples import samples_of_kinds
from gatekeeper_gates._strictness import by_argument, each_value, sees_as_much


@dataclass(kw_only=True)
class _SecretsGate(HidingGate):
    # Mail addresses and phone numbers are what many tools are for, so they have to be asked for.
    kinds: Annotated[list[str], "what to look for: credentials, personal, or single kinds such as aws_key or email"] = (
        field(default_factory=lambda: ["credentials", "credit_card", "iban", "us_ssn"])
    )

    def prepare(self) -> None:
        super().prepare()
        self._find = SecretFinder(self.kinds)

    def _finds_as_much(self, other: Gate) -> bool:
        return isinstance(other, _SecretsGate) and self._find.kinds >= other._find.kinds


@dataclass(kw_only=True)
class Secrets(_SecretsGate, ArgumentGate):
    """Objects to credentials and personal data in the arguments, or with action = "redact" masks them."""

    type = "secrets"
    arg_is_optional = True

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        return self.search(call, self.paths, self._find, _reason)

    def at_least_as_strict(self, other: Gate) -> bool:
        return sees_as_much(self, other, "kinds") and self._finds_as_much(other)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        return each_value(self, [*samples_of_kinds(self._find.kinds), "plain"])

    @cached_property
    def _find_eagerly(self) -> SecretFinder:
        return SecretFinder(self.kinds, eager=True)

    def hide(self, value: Any) -> tuple[Any, list[Sequence[str | int]]]:
        """For redacting captures: `value` masked, and the keys that lead to each text or object that was changed."""
        masking = Masking(self._find_eagerly, hides_unread=True)
        return masking.hide(Place("", ()), value), [hit.place.keys for hit in masking.hits]


@dataclass(kw_only=True)
class ResultSecrets(_SecretsGate):
    """Withholds a result that has credentials or personal data, or with action = "redact" masks them."""

    type = "secrets"
    stage = "result"

    def prepare(self) -> None:
        super().prepare()
        self._result = ArgumentPaths("result")

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        return self.search(call, self._result, self._find, _reason)

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.same_but_for(other, "kinds") and self._finds_as_much(other)

    def probes(self) -> Iterable[Probe]:
        return [Probe({"result": text}) for text in (*samples_of_kinds(self._find.kinds), "plain")]


def _reason(hit: Hit) -> str:
    return f"a secret of the kind {hit.span.kind} is in {hit.label}"
