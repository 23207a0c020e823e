"""The values that a gate read. They are captured text, so they stand beside a chain and never in it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.paths import ArgumentPaths, Found, ResultAsCall, write_path
from gatekeeper._model.events import ToolCall
from gatekeeper._model.settings import SettingError

ABSENT = "absent"
LONGEST_INPUT = 2000


class GateInput(NamedTuple):
    """One value, or why there was none."""

    name: str
    """As a condition would write it, such as `args.amount` or `facts.order["A-1"].status`."""
    value: Any
    missing: str | None = None
    calls: tuple[int, ...] = ()
    """The indexes of the earlier calls that gave it."""

    def to_dict(self) -> dict[str, Any]:
        """A value that is too long becomes the start of its text, and `cut` counts the characters left off."""
        text = self.value if isinstance(self.value, str) else json.dumps(self.value, ensure_ascii=False, default=repr)
        cut = max(len(text) - LONGEST_INPUT, 0)
        shown = {"name": self.name[:LONGEST_INPUT], "value": text[:LONGEST_INPUT] if cut else self.value, "cut": cut}
        return shown | {"missing": self.missing, "calls": list(self.calls)}


def inputs_at(evidence: Sequence[str], reads: Sequence[str] | None, call: ToolCall) -> list[GateInput]:
    """The arguments that an answer's evidence names, or if it names none, those at the paths that the gate `reads`."""
    labelled = _by_label(ArgumentPaths(reads or None), call) if reads is None or reads else {}
    found: list[GateInput] = []
    for label in evidence:
        if label in labelled:
            found.append(_input(labelled[label], call))
        elif label in (reads or ()):
            found += _at_path(label, call)
        elif reads is None:
            # Evidence may also be a length or a word, which leads nowhere.
            with suppress(SettingError):
                found += (each for each in _at_path(label, call) if each.missing is None)
    return found or [each for path in reads or () for each in _at_path(path, call)]


def _by_label(paths: ArgumentPaths, call: ToolCall) -> dict[str, Found]:
    labelled: dict[str, Found] = {}
    for finder in (paths.values, paths.items, paths.texts):
        with suppress(MissingEvidence, RecursionError):
            for place, value in finder(call):
                if place.label:
                    labelled.setdefault(place.label, (place, value))
    return labelled


def _at_path(path: str, call: ToolCall) -> Iterator[GateInput]:
    try:
        found = list(ArgumentPaths(path).values(call))
    except MissingEvidence as failure:
        yield GateInput(_name(path, call), None, str(failure))
        return
    yield from [_input(each, call) for each in found] or [GateInput(_name(path, call), None, ABSENT)]


def _input(found: Found, call: ToolCall) -> GateInput:
    place, value = found
    return GateInput(_name(write_path(place.keys), call), value, ABSENT if value is None else None)


def _name(path: str, call: ToolCall) -> str:
    return path if type(call) is ResultAsCall else f"args{'' if path.startswith('[') else '.'}{path}"
