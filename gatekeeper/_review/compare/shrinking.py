"""Making a witness short, and free of captured values. The engine confirms each step."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from gatekeeper._model.values import parse_container
from gatekeeper._review.compare.drafts import START, Draft, changed, places_in
from gatekeeper._review.compare.trials import Trial, Trials

_MOST_COST = 6_000
_OWN_WORDS = ("type", "tool", "role", "source", "status", "coding_agent", "session")
_SHORTEST_KEPT_START = 4


def shrunk(witness: Trial, trials: Trials) -> Trial:
    """Without the records and values that make no difference."""
    wanted, end = _outcome(witness), trials.cost + _MOST_COST

    def attempt(draft: Draft) -> bool:
        nonlocal witness
        trial = trials.run(draft) if trials.cost < end else None
        if trial is None or _outcome(trial) != wanted:
            return False
        witness = trial
        return True

    for field in ("timestamp", "cwd", "agent", "resolved", "caller"):
        attempt(tuple({key: value for key, value in each.items() if key != field} for each in witness.draft))
    size = len(witness.draft) - 1
    while size:
        start = 0
        while start + size < len(witness.draft):
            start += 0 if attempt((*witness.draft[:start], *witness.draft[start + size :])) else size
        size //= 2
    _drop_values(lambda: witness.draft, attempt)
    if wanted[0] == "call":
        last = {key: value for key, value in witness.draft[-1].items() if key not in ("result", "status", "error")}
        witness = trials.run((*witness.draft[:-1], last)) or witness
    return witness


def _drop_values(current: Callable[[], Draft], attempt: Callable[[Draft], bool]) -> None:
    for position in reversed(range(len(current()))[-12:]):
        tried: set[Any] = set()
        while position < len(current()) and (keys := next(_untried(current()[position], tried), None)):
            if not attempt(changed(current(), position, keys, None)):
                tried.add(keys)


def _untried(record: dict[str, Any], tried: set[Any]) -> Iterator[tuple[str | int, ...]]:
    for field in ("arguments", "result"):
        yield from (keys for keys, _ in places_in(_decoded(record.get(field)), (field,)) if keys not in tried)


def _outcome(trial: Trial) -> tuple[Any, ...]:
    if (pair := trial.loosening) is None:
        return (None,)
    rule = pair.old.deciding and pair.old.deciding[1].rule
    return pair.old.stage, pair.old.gate, rule, pair.old.action, pair.new.action, trial.draft[-1]["tool"]


def scrubbed(witness: Trial, trials: Trials, policy_text: str) -> Trial | None:
    """With a stand-in for each value that is not one of the policies' own, if that is still a witness."""
    numbers = sorted(
        {value for record in witness.draft for _, value in places_in(_opened(record)) if _is_number(value)}
    )
    ways: list[dict[Any, Any]] = [dict.fromkeys(numbers, 1), {each: rank for rank, each in enumerate(numbers, 1)}]
    for stand_ins in ways:
        scrubber = _Scrubber(policy_text, stand_ins)
        trial = trials.run(tuple(map(scrubber.record, witness.draft)))
        if trial is not None and trial.loosening is not None:
            return trial
    return None


class _Scrubber:
    def __init__(self, policy_text: str, stand_ins: dict[Any, Any]) -> None:
        self._policy_text, self._stand_ins = policy_text, stand_ins

    def record(self, record: dict[str, Any]) -> dict[str, Any]:
        fixed = {"timestamp": START, "cwd": "/project"}
        kept = {key: value for key, value in _opened(record).items() if key != "resolved"}
        return {
            key: value if key in _OWN_WORDS else fixed.get(key) or self._value(value) for key, value in kept.items()
        }

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._value(str(key)): self._value(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._value, value))
        if _is_number(value):
            return self._stand_ins[value]
        if not isinstance(value, str) or self._is_own(value):
            return value
        start = next((value[:end] for end in range(min(len(value), 40), 0, -1) if self._is_quoted(value[:end])), "text")
        return self._stand_ins.setdefault(value, f"{start}_{len(self._stand_ins) + 1}")

    def _is_own(self, text: str) -> bool:
        return json.dumps(text)[1:-1] in self._policy_text

    def _is_quoted(self, text: str) -> bool:
        """A condition may test how a value starts."""
        return len(text) >= _SHORTEST_KEPT_START and any(
            json.dumps(f"{mark}{text}{mark}")[1:-1] in self._policy_text for mark in "'\""
        )


def _opened(record: dict[str, Any]) -> dict[str, Any]:
    return {key: _decoded(value) if key == "result" else value for key, value in record.items()}


def _decoded(value: Any) -> Any:
    parsed = parse_container(value) if isinstance(value, str) else None
    return value if parsed is None else parsed


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
