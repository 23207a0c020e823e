import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gatekeeper.plugin import (
    NOT_RECORDED,
    Answer,
    ArgumentGate,
    Context,
    Gap,
    Gate,
    Message,
    MissingEvidence,
    Outcome,
    PastCall,
    Probe,
    State,
    ToolCall,
)
from gatekeeper_gates._hosts import UNLISTED_HOST
from gatekeeper_gates._index import Index, fingerprint
from gatekeeper_gates._occurrences import Occurrences, had_gap, note_gap
from gatekeeper_gates._sources import is_among, leaves, note_unseen
from gatekeeper_gates._strictness import by_argument, each_value, sees_as_much
from gatekeeper_gates._texts import EarlierTexts
from gatekeeper_gates._vouching import Trusted, TrustedTable
from gatekeeper_gates._words import extracted, mailboxes, phrase, words

Kind = Literal["urls", "emails"]

# Stands where a call's index would, for a value that a message gave.
_MESSAGE = 0
_MOST_NAMED = 10


@dataclass(kw_only=True)
class Origin(ArgumentGate):
    """Objects when a value came neither from a human's or the system's messages nor from a trusted result."""

    type = "origin"
    direct = True
    defers = True

    trusted: Annotated[
        str | list[str | TrustedTable], "tools, each a glob or a table of tool, decode, fields and confirms"
    ] = field(default_factory=list)
    extract: Annotated[Kind | list[Kind] | None, "check only the urls or emails inside the text"] = None
    allow: Annotated[list[str], "values that need no origin"] = field(default_factory=list)

    def prepare(self) -> None:
        super().prepare()
        written = [self.trusted] if isinstance(self.trusted, str) else self.trusted
        self._trusted = [Trusted(each, "trusted", position) for position, each in enumerate(written)]
        self._kinds = [self.extract] if isinstance(self.extract, str) else self.extract
        self._allowed = set(map(phrase, self.allow))

    @property
    def watches(self) -> Sequence[str]:
        # Any result may be where a value first appeared.
        return ("*",)

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        labels: dict[str, str] = {}
        missing = None
        try:
            for label, value in self._values(call):
                if value and value not in self._allowed:
                    labels.setdefault(value, label)
        except MissingEvidence as failure:
            missing = failure
        answer = self._judge(labels, context.state) if labels else None
        if missing and (answer is None or answer.action != "object"):
            raise missing
        return answer

    def on_message(self, message: Message, state: State) -> None:
        if message.role == "assistant" or message.source == "agent":
            return
        if message.source == "human" or message.role == "system":
            if message.text is None or message.masked:
                state["unseen message"] = True
            _Vouchers(state, certain=True).prose.add(message.text or "", _MESSAGE)

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        sources = [source for source in self._trusted if past.call.tool in source.tools]
        if sources:
            note_unseen(state, past, outcome, matters=outcome.status != "failed")
        if outcome.result is NOT_RECORDED or outcome.result is None:
            return
        self._sightings(state).add(_text_of(outcome.result), past.number)
        for source in sources if outcome.status == "executed" else ():
            # With the arguments unseen, any value may be an echo of them.
            no_hidden_echo = source.confirms or (past.call.arguments is not None and not past.call.masked)
            vouchers = _Vouchers(state, certain=past.certain and no_hidden_echo)
            values, prose, misfit = source.vouched(past.call, outcome.result)
            if misfit:
                state["misfit"] = past.number
            vouchers.values.add_missing(dict.fromkeys(map(fingerprint, sorted(values)), str(past.number)))
            vouchers.prose.add(" ".join(prose), past.number, is_split=True)

    def on_gap(self, gap: Gap, state: State) -> None:
        note_gap(gap, state)

    @property
    def named_tools(self) -> Mapping[str, Sequence[str]]:
        return {"trusted": [name for source in self._trusted for name in source.tools.written]}

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, Origin) and sees_as_much(self, other, "trusted", "allow")):
            return False
        # Prose is kept in one index of limited depth, where more text can make a phrase harder to find.
        keeps_prose = all(is_among(each, self._trusted) for each in other._trusted if each.decode == "text")
        trusts_less = all(
            is_among(source, [each for each in other._trusted if each.confirms >= source.confirms])
            for source in self._trusted
        )
        return keeps_prose and trusts_less and self._allowed <= other._allowed

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        strays = [f"https://{UNLISTED_HOST}/page", f"ann@{UNLISTED_HOST}"] if self._kinds else [f"ann@{UNLISTED_HOST}"]
        yield from each_value(self, [*strays, *self.allow])
        for probe in (each for each in each_value(self, strays) if None not in each.values.values()):
            (value,) = probe.values.values()
            yield probe._replace(before=[{"type": "message", "role": "user", "text": f"Use {value}"}])
            for call in (call for source in self._trusted for call in source.made_up_calls(value)):
                yield probe._replace(before=[call])
                yield probe._replace(before=[call | {"arguments": {"query": value}}])

    def _values(self, call: ToolCall) -> Iterator[tuple[str, str]]:
        if self._kinds:
            for place, text in self.paths.texts(call):
                if place.container(text) is None:
                    yield from ((place.label, value) for value in extracted(text, self._kinds))
            return
        for place, item in self.paths.items(call):
            container = place.container(item) if isinstance(item, str) else None
            for text in leaves(item if container is None else container):
                yield from ((place.label, phrase(value)) for value in mailboxes(text) or [text])

    def _sightings(self, state: State) -> EarlierTexts:
        """Every result, trusted or not. It only explains an objection, so it can be shallow."""
        return EarlierTexts(state, "seen", self._seen_in, depth=3, characters=2**18)

    def _seen_in(self, text: str) -> list[str]:
        # Results are often the text of JSON or YAML, in which a line break is an escape.
        text = re.sub(r"\\[nrt]", " ", text)
        return list(extracted(text, self._kinds)) if self._kinds else words(text)

    def _judge(self, labels: dict[str, str], state: State) -> Answer:
        found = _Vouchers(state, certain=True).find(labels)
        strays = [value for value in labels if value not in found]
        if not strays:
            calls = sorted(set(found.values()) - {_MESSAGE})
            evidence = [*dict.fromkeys(labels.values())][:_MOST_NAMED]
            evidence += ["given in a message"] if _MESSAGE in found.values() else []
            more = len(calls[_MOST_NAMED:])
            return Answer("allow", "trusted", "", evidence, relied_on=calls[:_MOST_NAMED], more_calls=more)
        possible = _Vouchers(state, certain=False).find(strays)
        unseen = Occurrences(state, "unseen")
        value = next((value for value in strays if value not in possible), strays[0])
        label = labels[value]
        what = f"an address in {label}" if self._kinds else label
        if value in possible or unseen.possible or had_gap(state) or "unseen message" in state:
            reason = f"where {what} came from depends on what was not recorded earlier"
            calls = [possible[value]] if value in possible else unseen.possible_calls
            return Answer("unknown", "trusted", reason, (label,), relied_on=calls)
        reason = f"{what} came neither from the user nor from a trusted result"
        calls = list(self._sightings(state).find([value]).values())
        reason += f"; it first appeared in the result of call #{calls[0]}" if calls else ""
        misfit = [f"the result of call #{state['misfit']} does not fit decode or fields"] if "misfit" in state else []
        return Answer("object", "trusted", reason, (label, *misfit), relied_on=calls)


class _Vouchers:
    """What was vouched for surely, or by a call that may not count."""

    def __init__(self, state: State, *, certain: bool) -> None:
        name = "sure" if certain else "possible"
        self.values = Index(state, f"{name} values")
        self.prose = EarlierTexts(state, f"{name} prose", words, depth=16, characters=2**14)

    def find(self, values: Collection[str]) -> dict[str, int]:
        """For each value that is vouched for, the first call that did so."""
        found = self.prose.find(values)
        keys = {fingerprint(value): value for value in values} if self.values else {}
        for key, number in self.values.find(keys).items():
            found[keys[key]] = min(int(number), found.get(keys[key], int(number)))
        return found


def _text_of(result: Any) -> str:
    """Text is kept as the very same object, which all gates then share."""
    return result if isinstance(result, str) else "\n".join(leaves(result, keys=True))
