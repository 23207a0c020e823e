"""The changes that a search tries on a draft, the likeliest first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._gate.probe import Probe
from gatekeeper._model.values import to_number
from gatekeeper._review.compare.drafts import (
    Draft,
    changed,
    keys_of,
    later,
    places_in,
    probed,
    repeated,
    value_at,
    with_earlier,
)
from gatekeeper._review.compare.trials import Trial

_HOUR = 3600
_WAITS = (61, _HOUR + 1, 6 * _HOUR, 11 * _HOUR, 14 * _HOUR, 20 * _HOUR, 25 * _HOUR, 5 * 24 * _HOUR, 400 * 24 * _HOUR)
_MOST_PROBES_OF_A_BYSTANDER = 12


class Move(NamedTuple):
    """Two gates that give the same `label` suggest the same thing."""

    label: str
    apply: Callable[[Draft], Draft]


Gates: TypeAlias = Sequence[CompiledGate]


class Moves:
    """For one old gate. `twins` are what became of it, and `others` stand in the way of a proof.

    `blocked` gives a session whose last call both policies block, if one can be found.
    """

    def __init__(
        self, gate: CompiledGate, twins: Gates, others: Gates, known: Sequence[str], blocked: Callable[[], Draft]
    ) -> None:
        self._gate, self._twins, self._others, self._known = gate, twins, others, known
        self._blocked = blocked
        self._suggested = cache(self._suggested_by)
        own, theirs = self._suggested(gate, True), [move for each in twins for move in self._suggested(each, False)]
        shared = {move.label for move in own} & {move.label for each in twins for move in self._suggested(each, True)}
        self._aimed = sorted(_in_turn(own, theirs), key=lambda move: move.label in shared)

    def to_object(self, draft: Draft) -> Iterator[Draft]:
        """The draft, and then changes that should make the gate object to it."""
        yield draft
        yield from (move.apply(draft) for move in self._suggested(self._gate, True))

    def after(self, trial: Trial) -> Iterator[Draft]:
        draft, last = trial.draft, trial.verdicts[-1]
        objecting = [verdict.deciding[0] for pair in trial.verdicts for verdict in pair[::-1] if verdict.deciding]
        rewriters = [gate for verdict in last for gate in verdict.pipeline.gates if gate.can_rewrite]
        repairs = [self._suggested(gate, False) for gate in objecting if gate not in (self._gate, *self._twins)]
        set_ups = [self._suggested(gate, True) for gate in dict.fromkeys([*self._others, *rewriters])]
        nearby = [moves[:_MOST_PROBES_OF_A_BYSTANDER] for moves in (*repairs, *set_ups)]
        aimed = (move.apply(draft) for move in _in_turn(self._aimed, *nearby))
        gates = [self._gate, *self._twins, *objecting]
        general = chain(
            self._blended(draft), _reshaped(draft, self._gate, self._known), _with_other_values(draft, gates)
        )
        yield from _in_turn(aimed, aimed, aimed, general)

    def _suggested_by(self, gate: CompiledGate, objecting: bool) -> list[Move]:
        """Moves that should make a gate object, or else stop objecting."""
        moves = [
            Move(label, partial(self._probed, probe=probe, gate=gate, joining=joining))
            for joining in (False, True)
            for label, probe in probes_of(gate).items()
            if not joining or any(isinstance(value, str) for value in probe.values.values())
        ]
        if not gate.has_conditions:
            return moves
        from gatekeeper._conditions.aims import aims_for
        from gatekeeper._review.compare.wishes import granted

        when, expressions = gate.condition_trees
        applying = [wish for tree in when for aim in aims_for(tree, True)[:1] for wish in aim]
        tests = [expressions[name] for name in gate.gate.expressions]
        aims = [[*applying, *aim] for tree in tests for aim in aims_for(tree, objecting)]
        aims += [aim for tree in when for truth in (objecting, not objecting) for aim in aims_for(tree, truth)]
        wished = [Move(repr(aim), partial(granted, aim=aim, scope=gate.scope, known=self._known)) for aim in aims]
        return [*wished, *moves]

    def _probed(self, draft: Draft, probe: Probe, gate: CompiledGate, *, joining: bool) -> Draft:
        for name, value in probe.formulas.items():
            from gatekeeper._conditions.aims import aim_for_value
            from gatekeeper._review.compare.wishes import granted

            # The other policy's formula may read other values, and without them no earlier call is shared.
            # After earlier calls, it is a change to only one of them that makes the policies part.
            twins = (self._gate, *self._twins) if probe.repeats or len(draft) == 1 else ()
            for each in (*(twin for twin in twins if name in twin.gate.formulas), gate):
                draft = granted(draft, aim_for_value(each.condition_trees[1][name], value), each.scope, self._known)
        if probe.blocks and (blocked := self._blocked()):
            draft = (*repeated(blocked, probe.blocks - 1), *draft)
        return probed(draft, probe, gate.gate.stage, self._known, joining=joining)

    def _blended(self, draft: Draft) -> Iterator[Draft]:
        """Earlier results with something in them that a result gate acts on."""
        for gate in (gate for gate in self._others if gate.gate.stage == "result"):
            texts = [text for probe in probes_of(gate).values() if isinstance(text := probe.values.get("result"), str)]
            for position, record in enumerate(draft[:-1]):
                result = record.get("result")
                for text in texts if record.get("tool", "") in gate.tools else ():
                    blend = result | {"note": text} if isinstance(result, dict) else f"{result} {text}"
                    yield changed(draft, position, ["result"], blend)


@lru_cache(maxsize=16)
def probes_of(gate: CompiledGate) -> dict[str, Probe]:
    """By their text. A plugin whose probes fail only gives the search less to go on."""
    with suppress(Exception):
        probes = list(gate.gate.probes())
        if all(map(keys_of, {path for probe in probes for path in probe.values})):
            return {repr(probe): probe for probe in probes}
    return {}


def _reshaped(draft: Draft, gate: CompiledGate, known: Sequence[str]) -> Iterator[Draft]:
    call, stage = draft[-1], gate.gate.stage
    heard = [gate.tools if each.watches is None else ToolPatterns(each.watches) for each in gate.readers.values()]
    yield repeated(draft, 1)
    yield repeated(draft, 20)
    for keys, value in places_in(call.get("arguments"), ("arguments",)):
        yield changed(draft, -1, keys, None)
        if isinstance(value, list) and value:
            yield changed(draft, -1, keys, [{} if isinstance(value[0], dict) else None, *value])
    for path in gate.gate.reads or ():
        yield changed(draft, -1, ("arguments", *keys_of(path)), "text")
    for position, record in enumerate(draft[:-1][:20]):
        yield (*draft[:position], *draft[position + 1 :])
        if "tool" in record:
            yield changed(draft, position, ["error"], True)
            yield changed(draft, position, ["arguments"], call.get("arguments"))
    for name in (name for name in known if name != call["tool"] and any(name in each for each in heard)):
        yield with_earlier(draft, call | {"tool": name})
    for keys, _ in places_in(call.get("caller"), ("caller",)):
        yield from (changed(draft, -1, keys, value) for value in ("other", None))
    yield from (later(draft, seconds) for seconds in _WAITS)
    yield from (changed(draft, -1, [field], None) for field in ("cwd", "result" if stage == "result" else "agent"))
    yield changed(draft, -1, ["arguments"], "{")
    yield repeated(draft, 300)


def _with_other_values(draft: Draft, gates: Gates) -> Iterator[Draft]:
    """One value at a time, in the latest records first."""
    literals = list(dict.fromkeys(literal for gate in gates for literal in _literals(gate)))
    texts = [each for each in literals if isinstance(each, str)]
    numbers = [near for each in literals if not isinstance(each, str) for near in (each, each + 1, each - 1)]
    for position in range(len(draft) - 1, max(-1, len(draft) - 8), -1):
        for field in ("arguments", "result", "text"):
            whole = value_at(draft[position], [field])
            for keys, value in [((field,), whole), *places_in(whole, (field,))]:
                others: list[Any] = []
                if isinstance(value, list) and value:
                    others = [[*value, value[-1]], value[:-1]]
                elif not isinstance(value, str) and (number := to_number(value)) is not None:
                    others = [number + 1, number - 1, number // 2, number * 2, 0, *numbers]
                elif isinstance(value, (str, bool)):
                    others = [not value] if isinstance(value, bool) else ["other", value.swapcase(), *texts]
                yield from (changed(draft, position, keys, other) for other in others)


def _literals(gate: CompiledGate) -> list[Any]:
    if not gate.has_conditions:
        return []
    from gatekeeper._conditions.aims import literals_in

    when, expressions = gate.condition_trees
    return [literal for tree in (*expressions.values(), *when) for literal in literals_in(tree)]


def _in_turn(*sources: Any) -> Iterator[Any]:
    waiting = [iter(source) for source in sources]
    while waiting:
        for source in list(waiting):
            try:
                yield next(source)
            except StopIteration:
                waiting.remove(source)
