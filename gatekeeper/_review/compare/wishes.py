"""Changing a draft so that the values which a condition reads are as wished, with made-up look-ups where needed."""

from collections.abc import Sequence
from typing import Any

from gatekeeper._conditions.aims import Aim, ValuePath, Wish
from gatekeeper._conditions.scope import ASSISTANT_ROOTS, Scope
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.values import to_number, to_seconds
from gatekeeper._review.compare.drafts import (
    Draft,
    Keys,
    call_record,
    changed,
    keys_of,
    name_matching,
    value_at,
    with_earlier,
)

_ANY_TEXT = "a1"
_FIELDS = {
    "args": "arguments",
    "result": "result",
    "agent": "agent",
    "tool": "tool",
    "now": "timestamp",
    "caller": "caller",
}


def granted(draft: Draft, aim: Aim, scope: Scope, known: Sequence[str]) -> Draft:
    granter = _Granter(draft, scope, known)
    for wish in aim:
        granter.grant(wish)
    return granter.draft


class _Granter:
    def __init__(self, draft: Draft, scope: Scope, known: Sequence[str]) -> None:
        self.draft, self._scope, self._known = draft, scope, known

    def grant(self, wish: Wish) -> None:
        path, relation, operand = wish
        if isinstance(operand, ValuePath):
            operand = self._value(operand, _ANY_TEXT if relation in ("==", "!=") else 100)
        position, keys = self._place(path)
        there = value_at(self.draft[position], keys)
        if relation == "absent" and len(keys) == 1 and position != -1:
            self.draft = (*self.draft[:position], *self.draft[position + 1 :])
            return
        if path.root == "now":
            there, operand = to_seconds(there), to_seconds(operand)
        new = _value_for(relation, operand, there)
        if new is not None or keys != ("tool",):
            self.draft = changed(self.draft, position, keys, new)

    def _value(self, path: ValuePath, default: Any) -> Any:
        position, keys = self._place(path)
        if (there := value_at(self.draft[position], keys)) in (None, {}):
            self.draft = changed(self.draft, position, keys, there := default)
        return there

    def _place(self, path: ValuePath) -> tuple[int, Keys]:
        """The record, which is -1 for the last, and the keys within it."""
        computed = (self._value(key, _ANY_TEXT) if isinstance(key, ValuePath) else key for key in path.keys)
        keys = tuple(key if isinstance(key, (str, int)) else str(key) for key in computed)
        if path.root in _FIELDS:
            return -1, (_FIELDS[path.root], *keys)
        if path.root == "last_user_message":
            said = [at for at, record in enumerate(self.draft) if record.get("role") == "user"]
            return said[-1] if said else self._add({"type": "message", "role": "user", "text": "Hello"}), ("text",)
        if path.root in ASSISTANT_ROOTS:
            said = [at for at, record in enumerate(self.draft) if record.get("role") == "assistant"]
            if not said:
                self.draft = ({"type": "message", "role": "assistant", "text": "Shall I?"}, *self.draft)
            self._place(ValuePath("last_user_message", ()))
            return said[-1] if said else 0, ("text",)
        if path.root == "calls_since_user_message":
            # Repeating the call, which every search tries, is what changes it. A key of the message stands in for it.
            return self._place(ValuePath("last_user_message", ()))[0], ("unused", *keys)
        return self._place_in_fact(self._scope.facts[path.root.removeprefix("facts.")], keys)

    def _place_in_fact(self, fact: dict[str, Any], keys: Keys) -> tuple[int, Keys]:
        holder: Keys = (fact["holds"], *(keys_of(fact["each"]) if fact["each"] else ()))
        written = fact["key"] or fact["result_key"]
        key_paths = [written] if isinstance(written, str) else written or []
        at_key = [(*(("arguments",) if fact["key"] else holder), *keys_of(path)) for path in key_paths]
        key, inner = (keys[0] if keys else _ANY_TEXT, keys[1:]) if at_key else (None, keys)
        tools = ToolPatterns(fact["tools"])
        for position, record in reversed(list(enumerate(self.draft[:-1]))):
            if record.get("tool", "") in tools and (not at_key or value_at(record, at_key[0]) == key):
                return position, (*holder, *inner)
        tool = name_matching(fact["tools"][0], self._known)
        position = self._add(call_record(tool, result="ok" if fact["decode"] == "text" else {}))
        for each in at_key:
            self.draft = changed(self.draft, position, each, key)
        return position, (*holder, *inner)

    def _add(self, record: dict[str, Any]) -> int:
        self.draft = with_earlier(self.draft, record)
        return len(self.draft) - 2


def _value_for(relation: str, operand: Any, there: Any) -> Any:
    if relation in ("present", "absent"):
        return None if relation == "absent" else _ANY_TEXT if there is None else there
    if relation == "size":
        items = there if isinstance(there, list) and there else [_ANY_TEXT]
        return (items * operand)[:operand]
    if isinstance(operand, bool):
        return operand if relation != "!=" else not operand
    if relation == "!=":
        return (
            there
            if there not in (None, {}, operand)
            else "other"
            if to_number(operand) is None
            else 1 + (to_number(operand) or 0)
        )
    if relation in ("<", ">") and (number := to_number(operand)) is not None:
        return number + (1 if relation == ">" else -1)
    return {">": f"{operand}z", "<": ""}.get(relation, operand)
