"""Facts: the earlier results that conditions can read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Literal

from gatekeeper._conditions.failures import objection
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.context import State
from gatekeeper._gate.history import HistoryReader, Outcome, PastCall
from gatekeeper._gate.paths import ArgumentPaths, arguments_of
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.decoding import decode_result
from gatekeeper._model.events import NOT_RECORDED, Gap, ToolCall
from gatekeeper._model.sameness import value_key
from gatekeeper._model.settings import SettingError

Entry = dict[str, Any]
"""From one call: `call`, `order`, and `value` or a `problem`. While in `doubt`, `before` is the entry it displaced."""

# Keys of the state. A fact's own keys follow _KEY, so that none can be taken for another of these.
_KEY, _ANY_KEY, _ORDER = "=", "any", "order"
_PROBLEMS = {
    "lost": "may have been fetched in a record that was lost",
    "uncertain": "may have been fetched by a call whose outcome is unknown",
    "not_recorded": "was fetched, but not recorded",
    "masked": "was fetched, but is masked",
    "withheld": "was fetched, but the result was withheld",
    "undecodable": "was fetched, but the result could not be decoded",
}
_OBJECTIONS = ("withheld", "undecodable")


@dataclass(kw_only=True)
class Fact(HistoryReader):
    """The latest or the first successful result of some tools, for each key."""

    defers = True

    name: Annotated[str, "what conditions call it, after `facts.`"]
    tools: Annotated[str | list[str], "globs for the tools whose results it holds"]
    key: Annotated[str | list[str] | None, "the argument path, or several, that it is looked up by"] = None
    result_key: Annotated[str | list[str] | None, "like `key`, but a path in the result"] = None
    each: Annotated[str | None, "a path to several records in the result, each with its `result_key`"] = None
    decode: Annotated[Literal["json", "yaml", "python", "text"], "how a result that is text is read"] = "json"
    holds: Annotated[Literal["result", "arguments"], "what is kept of a successful call"] = "result"
    keep: Annotated[Literal["latest", "first"], "with first, later results change nothing"] = "latest"

    def __post_init__(self) -> None:
        if self.key is not None and self.result_key is not None:
            raise SettingError("result_key", "a fact has 'key' or 'result_key', not both", "remove one of them")
        if self.each is not None and self.result_key is None:
            raise SettingError("each", "'each' needs 'result_key'", "name the field that tells the records apart")
        setting, key = ("key", self.key) if self.result_key is None else ("result_key", self.result_key)
        written = () if key is None else ArgumentPaths(key, setting).written
        self.keyed = bool(written)
        self.key_parts = len(written)
        self._keys = [ArgumentPaths(path if setting == "key" else _in_result(path)) for path in written]
        self._each = self.each and ArgumentPaths(_in_result(ArgumentPaths(self.each, "each").written[0]))
        # State kept under other settings would mean something else.
        self.owner = f"fact/{self.name}/{json.dumps([self.key, self.result_key, self.each, self.decode, self.holds])}"
        self.owner += "/first" if self.keep == "first" else ""

    @property
    def watches(self) -> Sequence[str]:
        return ToolPatterns(self.tools).written

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        doubted_at = _withdraw(state, _ANY_KEY, past.number)
        found = self._read(past, outcome)
        try:
            entries = list(self._by_key(past.call, found))
        except MissingEvidence:
            entries = [(_ANY_KEY, {"problem": "uncertain", "doubt": True})]
        for key, entry in entries:
            place = _withdraw(state, key, past.number) or doubted_at
            if outcome.status != "failed":
                self._put(state, key, {**entry, "call": past.number}, place)

    def on_gap(self, gap: Gap, state: State) -> None:
        self._put(state, _ANY_KEY, {"problem": "lost", "call": None}, None)

    def _put(self, state: State, key: str, entry: Entry, place: int | None) -> None:
        if self.keep == "latest":
            _put_latest(state, key, entry)
        else:
            _put_first(state, key, entry, place)

    def entry(self, state: State, key: Any) -> Entry | None:
        """What is known for one key, which is None for a fact without one. Its cost does not grow with the session."""
        entry, any_key = state.get(_KEY + (value_key(key, "key") if self.keyed else "")), state.get(_ANY_KEY)
        if any_key is None or (entry is not None and (entry["order"] > any_key["order"]) == (self.keep == "latest")):
            return entry
        return {**any_key, "doubt": entry is None or entry.get("doubt", False)}

    def keys(self, state: State) -> list[str]:
        if _ANY_KEY in state:
            raise MissingEvidence(f"facts.{self.name} {_PROBLEMS[state[_ANY_KEY]['problem']]}")
        return sorted(key[1:] for key in state if key.startswith(_KEY))

    def _read(self, past: PastCall, outcome: Outcome) -> Entry:
        if outcome.status != "executed" or not past.certain:
            return {"problem": "uncertain", "doubt": True}
        try:
            if self.holds == "arguments":
                return {"value": decode_result(arguments_of(past.call))}
            if outcome.withheld or outcome.masked:
                return {"problem": "withheld" if outcome.withheld else "masked"}
            if outcome.result is NOT_RECORDED:
                return {"problem": "not_recorded"}
            return {"value": decode_result(outcome.result, self.decode)}
        except MissingEvidence:
            return {"problem": "masked" if past.call.masked else "not_recorded"}
        except ValueError:
            return {"problem": "undecodable"}

    def _by_key(self, call: ToolCall, found: Entry) -> Iterator[tuple[str, Entry]]:
        """Raises `MissingEvidence` if there is no telling which keys the call was about."""
        if self.result_key is None:
            yield from ((key, found) for key in self._keys_in(call))
            return
        if "value" not in found:
            raise MissingEvidence
        records = [record for _, record in self._each.items(_wrap(found["value"]))] if self._each else [found["value"]]
        for record in records:
            yield from ((key, {"value": record}) for key in self._keys_in(_wrap(record)))

    def _keys_in(self, call: ToolCall) -> Iterator[str]:
        if not self.keyed:
            yield _KEY
            return
        if self.key_parts == 1 and (key := _plain_key(call, self._keys[0])) is not None:
            yield _KEY + value_key(key, "key")
            return
        for parts in product(*([value for _, value in path.values(call) if value is not None] for path in self._keys)):
            yield _KEY + value_key(parts if self.key_parts > 1 else parts[0], "key")


def value_of(entry: Entry | None, written: str) -> Any:
    """Raises `NoValue` where the agent is at fault, and `MissingEvidence` where the capture is."""
    if entry is None:
        raise objection("never_fetched", f"{written} was never fetched")
    if "value" in entry:
        return entry["value"]
    reason = f"{written} {_PROBLEMS[entry['problem']]}"
    raise objection(entry["problem"], reason) if entry["problem"] in _OBJECTIONS else MissingEvidence(reason)


def was_fetched(entry: Entry | None, written: str) -> bool:
    """This can be sure even where the value is not known."""
    if entry is not None and (entry.get("doubt") or entry.get("problem") in _OBJECTIONS):
        value_of(entry, written)
    return entry is not None


def _put_latest(state: State, key: str, entry: Entry) -> None:
    order = state[_ORDER] = state.get(_ORDER, 0) + 1
    if entry.get("doubt") and (before := state.get(key)):
        # One step back is enough, and keeps the state flat: further back, the doubt simply stays.
        entry = {**entry, "before": before | {"before": None, "call": None} if before.get("doubt") else before}
    state[key] = {**entry, "order": order}


def _put_first(state: State, key: str, entry: Entry, place: int | None) -> None:
    """`place` is the order of a doubt about the same call. A doubt keeps in `before` what comes first without it."""
    state[_ORDER] = state.get(_ORDER, 0) + 1
    entry, first = {**entry, "order": place or state[_ORDER]}, state.get(key)
    if first is not None:
        entry, later = sorted((entry, first), key=lambda each: each["order"])
        if entry.get("doubt") and not entry.get("before"):
            entry = entry | {"before": later | {"before": None, "call": None} if later.get("doubt") else later}
    state[key] = entry


def _withdraw(state: State, key: str, call: int) -> int | None:
    """Take back a doubt about a call whose real outcome has now come, and give its order."""
    entry = state.get(key)
    if entry is None or not entry.get("doubt") or entry["call"] != call:
        return None
    if entry.get("before"):
        state[key] = entry["before"]
    else:
        del state[key]
    return int(entry["order"])


def _plain_key(call: ToolCall, path: ArgumentPaths) -> str | None:
    """The commonest key, text under a field of plain objects, which needs no walk."""
    value: Any = None if call.masked else call.arguments
    for step in path.steps[0]:
        value = value.get(step) if type(value) is dict and type(step) is str else None
    return value if type(value) is str else None


def _in_result(path: str) -> str:
    return f"result{path}" if path.startswith("[") else f"result.{path}"


def _wrap(value: Any) -> ToolCall:
    return ToolCall("", {"result": value})
