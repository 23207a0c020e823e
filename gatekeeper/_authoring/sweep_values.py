"""The values of a sweep, and the policy with each of them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from itertools import count, islice
from math import isfinite
from typing import Any, TypeAlias, get_args

from gatekeeper._engine.assembly import assemble
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.policy import Policy, policy_of
from gatekeeper._model.errors import GatekeeperError, PolicyError, suggest
from gatekeeper._model.settings import SettingError, settings_of
from gatekeeper._policy.loading import WrittenGate

Number: TypeAlias = int | float

MOST_VALUES = 250
"""Each is a whole policy, with its own state for each open session."""

_MOST_CHOSEN_STEPS = 20

# No leading zeros, so that "1,000" is refused and not taken for 1 and 0.
_NUMBER = re.compile(r"[-+]?((0|[1-9](_?[0-9]){0,30})(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


def parse_number(text: str) -> Number:
    if not (_NUMBER.fullmatch(text.strip()) and isfinite(float(text))):
        raise GatekeeperError(f"'{text}' is not a usable number", hint="write numbers like 1000, 0.25 or -3")
    return int(text) if text.strip().lstrip("+-").replace("_", "").isdigit() else _plain(Fraction(repr(float(text))))


def steps(start: Number, stop: Number, step: Number) -> list[Number]:
    """From `start` up to and including `stop`, counted in decimals, so that three steps of 0.1 make 0.3."""
    if step <= 0:
        raise GatekeeperError(f"the step cannot be {step}", hint="give a number above 0")
    if start > stop:
        raise GatekeeperError(f"the range starts at {start}, above its end at {stop}", hint="swap --from and --to")
    first, last, stride = (Fraction(repr(number)) for number in (start, stop, step))
    return distinct(_plain(first + position * stride) for position in range((last - first) // stride + 1))


def round_step(start: Number, stop: Number) -> Number:
    """The least of 1, 2, 5, 10 and so on that gives a short table. Between whole numbers it is whole."""
    span = Fraction(repr(stop)) - Fraction(repr(start))
    powers = count(0 if type(start) is type(stop) is int else -12)
    sizes = (digit * Fraction(10) ** power for power in powers for digit in (1, 2, 5))
    return _plain(next(size for size in sizes if size * _MOST_CHOSEN_STEPS >= span))


def distinct(values: Iterable[Number]) -> list[Number]:
    """In rising order. It stops reading at the limit."""
    given = list(islice(values, MOST_VALUES + 1))
    if len(given) > MOST_VALUES:
        raise GatekeeperError(
            f"a sweep takes at most {MOST_VALUES} values", hint="use a larger step or a smaller range"
        )
    if not given:
        raise GatekeeperError("there are no values to try")
    for value in given:
        if not is_number(value):
            raise GatekeeperError(f"{value!r:.60} is not a usable number")
    return sorted(set(given))


def is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and isfinite(value))


def find_setting(policy: CompiledPolicy, gate_id: str, setting: str) -> CompiledGate:
    """The gate with this id, provided that the setting is one of its numbers."""
    gates = {gate.id: gate for gate in policy.gates}
    if gate_id not in gates:
        hint = suggest(gate_id, gates) if gates else "it has no gates"
        raise GatekeeperError(f"the policy has no gate '{gate_id}'", policy.spec.file, hint=hint)
    numeric = _numeric_settings(gates[gate_id])
    if setting not in numeric:
        others = [each.id for each in policy.gates if _numeric_settings(each)]
        hint = f"gates that have one: {', '.join(others)}" if others else "no gate has one"
        hint = suggest(setting, numeric) if numeric else f"{hint}; a number inside a condition is not a setting"
        raise GatekeeperError(f"'{gate_id}' has no numeric setting '{setting}'", policy.spec.file, hint=hint)
    return gates[gate_id]


def with_value(policy: CompiledPolicy, gate: CompiledGate, setting: str, value: Number) -> Policy:
    """The policy with one setting changed and that gate enforced. The gate is validated as it would be in a file."""

    def blame(failure: SettingError) -> PolicyError:
        return PolicyError(f"'{gate.id}' cannot have {setting} = {value}: {failure.problem}", hint=failure.hint)

    spec = replace(policy.spec, mode="enforce")
    changed = replace(gate.spec, settings=gate.spec.settings | {setting: value, "mode": "enforce"})
    (compiled,) = assemble(spec, [WrittenGate(changed, blame)]).gates
    gates = [compiled if each is gate else each for each in policy.gates]
    return policy_of(CompiledPolicy(replace(spec, gates=[each.spec for each in gates]), gates))


def _numeric_settings(gate: CompiledGate) -> list[str]:
    kind: Any = gate.spec.kind
    return [
        name
        for name, setting in settings_of(kind).items()
        if is_number(gate.spec.settings[name]) or _takes_a_number(setting.kind)
    ]


def _takes_a_number(kind: Any) -> bool:
    return kind in (int, float) or (type(None) in get_args(kind) and any(map(_takes_a_number, get_args(kind))))


def _plain(number: Fraction) -> Number:
    return int(number) if number.denominator == 1 else float(number)
