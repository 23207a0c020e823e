"""What differs between two policies."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from os.path import commonprefix
from typing import Any, Literal, NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.sameness import same_value
from gatekeeper._policy.lines import FileLine, SettingLines
from gatekeeper._policy.spec import digest
from gatekeeper._review.gate_pairs import COSMETIC, changed_settings, pair_gates

_LONGEST_VALUE = 100


@dataclass(frozen=True, eq=False)
class Edit:
    """One difference. For a move, `before` and `after` are positions, counted from 1."""

    kind: Literal["added", "removed", "moved", "changed"]
    subject: Literal["gate", "fact", "definition", "policy"]
    name: str | None
    source: str | None
    """FILE:LINE in the candidate, or for what was removed, in the baseline."""
    setting: str | None = None
    before: Any = None
    after: Any = None

    def describe(self, quote: Callable[[str], str] = str, *, as_json: bool = False) -> str:
        """A clause. The policy's own words go through `quote`. Without `as_json`, a pattern reads as it was typed."""
        subject = "the policy" if self.name is None else f"{self.subject} {quote(self.name)}"
        if self.kind == "changed":
            what = f"{subject}: {quote(self.setting)}" if self.setting else subject
            clause = f"{what} {_difference(self.before, self.after, quote, _json if as_json else _written)}"
        elif self.kind == "moved":
            clause = f"{subject} moved from position {self.before} to {self.after}"
        else:
            clause = f"{subject} was {self.kind}"
        was = "was at " if self.kind == "removed" else ""
        return f"{clause} ({was}{quote(self.source)})" if self.source else clause

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def _difference(before: Any, after: Any, quote: Callable[[str], str], written: Callable[[Any], str]) -> str:
    old, new = written(before), written(after)
    if max(len(old), len(new)) > _LONGEST_VALUE and isinstance(before, list) and isinstance(after, list):
        was, now = (dict.fromkeys(map(written, items)) for items in (before, after))
        parts = {"gained": [item for item in now if item not in was], "lost": [item for item in was if item not in now]}
        said = [f"{verb} {quote(_cut(', '.join(items)))}" for verb, items in parts.items() if items]
        return " and ".join(said) or "was reordered"
    # Long values are shown from just before the place where they part.
    start = len(commonprefix([old, new]))  # noqa: RUF071 - these are not paths
    if max(len(old), len(new)) > _LONGEST_VALUE and start > _LONGEST_VALUE // 2:
        old, new = (f"...{text[start - 30 :]}" for text in (old, new))
    return f"changed from {quote(_cut(old))} to {quote(_cut(new))}"


def _written(value: Any) -> str:
    """Text with a backslash is in TOML's single quotes, which do not double it."""
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_written(key)}: {_written(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str) or "\\" not in value:
        return _json(value)
    quotes = "'''" if "'" in value or "\n" in value else "'"
    return f"{quotes}{value}{quotes}"


def _json(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _text(place: FileLine | None) -> str | None:
    return None if place is None else str(place)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


class EditKey(NamedTuple):
    """What an accepted edit is known by. The digest covers what the words leave out."""

    edit: str
    digest: str


def diff_of(baseline: Policy, candidate: Policy, texts: Mapping[str, Mapping[str, str]] | None = None) -> "PolicyDiff":
    """`texts` has, for each side, the files that its policy was loaded from."""
    old, new, texts = compiled_of(baseline), compiled_of(candidate), texts or {}
    places = SettingLines(old.spec, texts.get("baseline")), SettingLines(new.spec, texts.get("candidate"))
    return PolicyDiff(old, new, places)


class PolicyDiff:
    """The edits that turn `old` into `new`."""

    def __init__(self, old: CompiledPolicy, new: CompiledPolicy, places: tuple[SettingLines, SettingLines]) -> None:
        self.old, self.new = old, new
        self._old_places, self._new_places = places
        self._new_gates = set(new.gates)
        paired = pair_gates(old.gates, new.gates)
        self.twin = paired | {after: before for before, after in paired.items()}
        """For a gate of either policy, the same gate in the other."""
        self.position = {gate: at for policy in (old, new) for at, gate in enumerate(policy.gates, 1)}
        self.of_gate: dict[CompiledGate, list[Edit]] = {}
        """Twins share one list."""
        self.shared = [*self._top_level(), *self._facts(), *self._definitions()]
        """The edits outside any gate."""
        self.edits = list(self.shared)
        moved = _moved([paired[gate] for gate in old.gates if gate in paired], self.position)
        for gate in (*(gate for gate in old.gates if gate not in paired), *new.gates):
            edits = self.of_gate[gate] = list(self._gate_edits(gate, gate in moved))
            self.of_gate[self.twin.get(gate, gate)] = edits
            self.edits += edits

    def key_of(self, edit: Edit) -> EditKey:
        """Whoever accepts an edit has seen the other gates on its tools, which may be what makes it acceptable."""
        touched = [gate for gate in (*self.old.gates, *self.new.gates) if self._bears_on(edit, gate)]
        around = (gate for gate in self.new.gates if any(gate.tools.may_overlap(each.tools) for each in touched))
        content = [[_telling_settings(gate), gate.depends_on] for gate in around]
        # Accepted files hold these words.
        words = replace(edit, source=None).describe(as_json=True)
        pinned = [words, edit.before, edit.after, content, self.new.spec.mode, self.new.spec.after_mutate]
        return EditKey(words.encode(errors="backslashreplace").decode(), digest(pinned)[:12])

    def _bears_on(self, edit: Edit, gate: CompiledGate) -> bool:
        is_general = edit.subject == "policy"
        return is_general or edit in self.of_gate[gate] or (edit.subject, edit.name) in used_by(gate)

    def can_matter(self, edit: Edit) -> bool:
        """False for an edit that changes no enforced action, whatever the call."""
        gates = [*self.old.enforced.gates, *self.new.enforced.gates]
        if edit.subject == "gate":
            return edit.setting not in COSMETIC and any(edit in self.of_gate[gate] for gate in gates)
        return edit.kind == "changed"

    def _gate_edits(self, gate: CompiledGate, moved: bool) -> Iterator[Edit]:
        before = self.twin.get(gate)
        if before is None:
            yield Edit("added" if gate in self._new_gates else "removed", "gate", gate.id, gate.spec.source)
            return
        if moved:
            yield Edit("moved", "gate", gate.id, gate.spec.source, None, self.position[before], self.position[gate])
        for name in changed_settings(before, gate):
            place = _text(self._new_places.of_gate(gate.spec, name))
            yield Edit("changed", "gate", gate.id, place, name, before.spec.settings[name], gate.spec.settings[name])

    def _top_level(self) -> Iterator[Edit]:
        for name in ("mode", "after_mutate", "now"):
            before, after = getattr(self.old.spec, name), getattr(self.new.spec, name)
            if before != after:
                yield Edit(
                    "changed", "policy", None, _text(self._new_places.of_top_level(name, after)), name, before, after
                )

    def _facts(self) -> Iterator[Edit]:
        old, new = self.old.spec.facts, self.new.spec.facts
        yield from (
            Edit("removed", "fact", name, _text(self._old_places.of_fact(name, "name")))
            for name in old
            if name not in new
        )
        for name, fact in new.items():
            if name not in old:
                yield Edit("added", "fact", name, _text(self._new_places.of_fact(name, "name")))
                continue
            for key in (key for key in fact if not same_value(old[name][key], fact[key])):
                yield Edit(
                    "changed", "fact", name, _text(self._new_places.of_fact(name, key)), key, old[name][key], fact[key]
                )

    def _definitions(self) -> Iterator[Edit]:
        old, new = self.old.spec.definitions, self.new.spec.definitions
        for name in (name for name in old | new if old.get(name) != new.get(name)):
            place = (self._new_places if name in new else self._old_places).of_definition(name)
            kind: Any = "removed" if name not in new else "changed" if name in old else "added"
            yield Edit(kind, "definition", name, _text(place), None, old.get(name), new.get(name))


def _telling_settings(gate: CompiledGate) -> dict[str, Any]:
    """Without those at their defaults, so that a release which adds a setting changes no digest."""
    defaults = {each.name: each.default for each in fields(gate.spec.kind)}
    settings = gate.spec.settings.items()
    return {name: value for name, value in settings if name not in COSMETIC and value not in (defaults[name], [])}


def _moved(in_old_order: list[CompiledGate], position: dict[CompiledGate, int]) -> set[CompiledGate]:
    """Few gates whose moves account for the new order."""
    in_new_order = sorted(in_old_order, key=position.__getitem__)
    if in_old_order == in_new_order:
        return set()
    from difflib import SequenceMatcher

    runs = SequenceMatcher(None, in_old_order, in_new_order, autojunk=False).get_matching_blocks()
    return set(in_old_order) - {gate for run in runs for gate in in_old_order[run.a : run.a + run.size]}


def used_by(gate: CompiledGate) -> set[tuple[str, str | None]]:
    """What a gate's conditions take from outside it, each as an edit's subject and name."""
    used: set[tuple[str, str | None]] = set()
    for now, facts, definitions in gate.depends_on:
        used |= {("fact", fact["name"]) for fact in facts.values()} | {("definition", name) for name in definitions}
        used |= set() if now is None else {("policy", "now")}
    return used
