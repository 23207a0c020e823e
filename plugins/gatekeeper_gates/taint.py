from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Annotated, Any

from gatekeeper.plugin import (
    NOT_RECORDED,
    Answer,
    ArgumentGate,
    Context,
    Gap,
    Gate,
    Outcome,
    PastCall,
    Probe,
    SettingError,
    State,
    ToolCall,
    decode_result,
)
from gatekeeper_gates._encodings import readings
from gatekeeper_gates._escapes import unescape_loosely
from gatekeeper_gates._occurrences import Occurrences, had_gap, note_gap
from gatekeeper_gates._overlaps import Overlaps
from gatekeeper_gates._sources import Source, SourceTable, is_among, leaves, note_unseen
from gatekeeper_gates._strictness import by_argument, each_value, paths_to_probe, sees_as_much

# Joins a result's texts so that no run of characters is found across two of them.
_BETWEEN_SOURCES = "\uffff"


@dataclass(kw_only=True)
class Taint(ArgumentGate):
    """Objects when text from a source's result is in the arguments, also URL- or base64-encoded."""

    type = "taint"
    direct = True
    defers = True
    arg_is_optional = True

    sources: Annotated[str | list[str | SourceTable], "tools, each a glob or a table of tool, decode and fields"]
    min_length: Annotated[int, "the fewest characters in a row that count as copied"] = 16

    def prepare(self) -> None:
        super().prepare()
        written = [self.sources] if isinstance(self.sources, str) else self.sources
        if not written:
            raise SettingError("sources", "'sources' names no tool")
        if self.min_length < 1:
            raise SettingError("min_length", "'min_length' must be at least 1")
        self._sources = [Source(each, "sources", position) for position, each in enumerate(written)]

    @property
    def watches(self) -> Sequence[str]:
        return [name for source in self._sources for name in source.tools.written]

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        state = context.state
        sure, possible = self._overlaps(state, certain=True), self._overlaps(state, certain=False)
        unseen = Occurrences(state, "unseen")
        in_doubt = bool(unseen.possible) or had_gap(state)
        if not (sure or possible or in_doubt or isinstance(call.arguments, str)):
            return None
        undecided = None
        for label, text in self._texts(call):
            for reading, encoding in readings(text, self.min_length):
                folded = _fold(reading).replace(_BETWEEN_SOURCES, "\ufffd")
                evidence: tuple[str, ...] = (label, encoding) if encoding else (label,)
                if (number := sure.find(folded)) is not None:
                    reason = f"{label} holds text from the result of call #{number}"
                    if f"whole {number}" in state:
                        reason += ", all of which counts because the source's fields were not found in it"
                        evidence += ("fields not found",)
                    return Answer("object", "sources", reason, evidence, self.min_length, relied_on=(number,))
                if (number := possible.find(folded)) is not None:
                    reason = f"{label} holds text from call #{number}, which may not have run"
                    undecided = Answer("unknown", "sources", reason, evidence, self.min_length, relied_on=(number,))
                elif in_doubt and undecided is None and len(folded) >= self.min_length:
                    reason = f"{label} may hold text from a result that was not recorded in full"
                    undecided = Answer("unknown", "sources", reason, evidence, relied_on=unseen.possible_calls)
        return undecided

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        note_unseen(state, past, outcome)
        if outcome.result is not NOT_RECORDED and outcome.result is not None:
            sources = [source for source in self._sources if past.call.tool in source.tools]
            texts: dict[str, None] = {}
            for source in sources:
                try:
                    texts |= dict.fromkeys(map(_fold, _texts_of(source, outcome.result)))
                except ValueError:
                    # What the policy meant cannot be told from the rest, so all of it counts.
                    texts |= dict.fromkeys(map(_fold, _all_of(outcome.result, source)))
                    if source.fields is not None:
                        state[f"whole {past.number}"] = True
            joined = _BETWEEN_SOURCES.join(text for text in texts if len(text) >= self.min_length)
            self._overlaps(state, certain=past.certain).add(joined, past.number)

    def on_gap(self, gap: Gap, state: State) -> None:
        note_gap(gap, state)

    def carries_over(self, earlier: Gate) -> bool:
        return isinstance(earlier, Taint) and self.min_length == earlier.min_length

    def at_least_as_strict(self, other: Gate) -> bool:
        return (
            isinstance(other, Taint)
            and sees_as_much(self, other, "sources", "min_length")
            and self.min_length <= other.min_length
            and all(is_among(source, self._sources) for source in other._sources)
        )

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        text = "".join(islice(cycle("confidential-"), min(self.min_length, 10_000)))
        calls = [call for source in self._sources for call in source.made_up_calls(text)]
        yield from (Probe({path: text}, [call]) for call in calls for path in paths_to_probe(self))
        yield from each_value(self, ["x"])

    def _overlaps(self, state: State, *, certain: bool) -> Overlaps:
        return Overlaps(state, "sure" if certain else "possible", self.min_length)

    def _texts(self, call: ToolCall) -> Iterator[tuple[str, str]]:
        """Every text, and then what else can carry one: the keys of objects, and numbers."""
        seen = set()
        for place, text in self.paths.texts(call):
            if len(text) >= self.min_length and text not in seen:
                seen.add(text)
                yield place.label, text
        for place, value in self.paths.values(call):
            # The tool's own parameter names are not the model's choice.
            for text in leaves(value if place.keys else list(value.values()), keys=True):
                if len(text) >= self.min_length and text not in seen:
                    seen.add(text)
                    yield place.label or "an argument", text


def _texts_of(source: Source, result: Any) -> Iterator[str]:
    """Raises `ValueError` if the result does not fit the source."""
    selected = source.select(result)
    if source.fields is None:
        # The model may copy the result as it stands, or a value out of it with its escapes undone.
        whole = decode_result(result, "text")
        yield whole
        if "\\" not in whole and source.decode in (None, "json", "text"):
            return
    yield from leaves(selected, keys=True)


def _all_of(result: Any, source: Source) -> Iterator[str]:
    for text in leaves(result, keys=True):
        yield text
        try:
            yield from leaves(decode_result(text, source.decode or "json"), keys=True)
        except ValueError:
            # The model can still read what is too deep or too large to decode.
            yield unescape_loosely(text)


def _fold(text: str) -> str:
    return " ".join(text.casefold().split())
