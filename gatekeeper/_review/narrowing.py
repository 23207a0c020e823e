"""Filters that select nothing. A slip in one must not pass for a clean report."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._replay.comparison import Comparison
from gatekeeper._replay.labels import BY_SESSION
from gatekeeper._replay.selection import Selection, label_text
from gatekeeper._replay.track import Track

NO_CALLS = "there are no tool calls"
_MOST_CHOICES = 30


def refuse_unknown_gates(selection: Selection, ids: Collection[str]) -> None:
    for name in selection.gates:
        if not any(map(Selection(gates=name).has_gate, ids)):
            raise GatekeeperError(f"neither policy has a gate '{name}'", hint=_nearest(name, ids))


def refuse_unknown_label(name: str, tracks: Collection[Track]) -> None:
    if name != BY_SESSION and name not in (names := _label_names(tracks)):
        raise GatekeeperError(f"no session has the label '{name}'", hint=_nearest(name, names))


def idle_filters(selection: Selection, tracks: Collection[Track], tools: Collection[str]) -> Iterator[str]:
    """A sentence for each tool glob, session glob and label value that the capture lacks."""
    for glob in selection.tools:
        if not any(map(ToolPatterns([glob]).__contains__, tools)):
            yield _with_hint(f"no tool matches '{glob}'", glob, tools)
    for glob in selection.sessions:
        if not any(map(Selection(sessions=glob).has_session, tracks)):
            yield f"no session matches '{glob}'"
    for name, wanted in selection.labels.items():
        values = {label_text(track.labels[name]) for track in tracks if track.labels and name in track.labels}
        if not values:
            yield _with_hint(f"no session has the label '{name}'", name, _label_names(tracks))
        for value in (value for value in map(label_text, wanted) if values and value not in values):
            yield _with_hint(f"no session has {name}={value}", value, values)


def why_empty(selection: Selection, comparison: Comparison, gates: list[tuple[str, str]]) -> str | None:
    """Why there was nothing to evaluate, if so. `gates` has the side and the id of every gate."""
    if not comparison.summary.calls:
        return "the filters match no call" if replace(selection, gates=()).to_dict() else NO_CALLS
    if comparison.summary.untimed == comparison.summary.calls:
        return "the filter by time matches no call that has a recorded time"
    if selection.gates and not (comparison.groups or comparison.summary.observed):
        untested = {(each.side, each.gate) for each in comparison.unmatched if not each.partial}
        if all(gate in untested for gate in gates if selection.has_gate(gate[1])):
            return "the selected gates match no call"
    return None


def _label_names(tracks: Collection[Track]) -> set[str]:
    return {name for track in tracks for name in track.labels or ()}


def _with_hint(problem: str, word: str, choices: Collection[str]) -> str:
    hint = _nearest(word, choices)
    return f"{problem} ({hint})" if hint else problem


def _nearest(word: str, choices: Collection[str]) -> str | None:
    hint = suggest(word, choices) if choices else None
    return None if hint and hint.startswith("choose") and len(choices) > _MOST_CHOICES else hint
