from collections import abc
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from gatekeeper.plugin import (
    Answer,
    ArgumentPaths,
    Context,
    Gap,
    Gate,
    MissingEvidence,
    Outcome,
    PastCall,
    Probe,
    SettingError,
    State,
    ToolCall,
    ToolPatterns,
)
from gatekeeper_gates._occurrences import Occurrences, first_outcome, had_gap, identity, lost_calls, note_gap
from gatekeeper_gates._sources import tool_patterns

_EVERY_CALL = "all"
# Calls whose value was not recorded, and so may be any.
_ANY_VALUE = "any"
# A doubt about two ids must not let a call through: "007" does not meet a requirement for "7", but does rule it out.
_IDENTITY = {"requires": partial(identity, mode="surely"), "not_after": partial(identity, mode="possibly")}
_STRICTNESS = ("allow", "unknown", "object")


@dataclass(kw_only=True)
class Sequence(Gate):
    """Objects unless a required tool succeeded earlier, or when a tool that rules the call out has run."""

    type = "sequence"
    direct = True
    reads_results = False

    requires: Annotated[str | list[str] | None, "tools of which one must have succeeded"] = None
    not_after: Annotated[str | list[str] | None, "tools of which none may have run"] = None
    same: Annotated[str | None, "an argument path: only earlier calls with the same value count"] = None
    same_as: Annotated[str | None, "the path of that value in the earlier calls, if it differs"] = None
    required: Annotated[bool, "object when the value of same is absent or null"] = False

    def prepare(self) -> None:
        if self.requires is None and self.not_after is None:
            raise SettingError((), "the sequence names no earlier tool", "give 'requires' or 'not_after'")
        for name in ("same_as", "required"):
            if getattr(self, name) and self.same is None:
                raise SettingError(name, f"'{name}' needs 'same'")
        self._requires = ToolPatterns(()) if self.requires is None else tool_patterns(self.requires, "requires")
        self._not_after = ToolPatterns(()) if self.not_after is None else tool_patterns(self.not_after, "not_after")
        self._same = None if self.same is None else ArgumentPaths(self.same, "same")
        self._earlier = self._same if self.same_as is None else ArgumentPaths(self.same_as, "same_as")

    @property
    def reads(self) -> abc.Sequence[str]:
        return () if self.same is None else (self.same,)

    @property
    def watches(self) -> abc.Sequence[str]:
        return (*self._requires.written, *self._not_after.written)

    @property
    def history(self) -> frozenset[str]:
        return frozenset(kind for kind, tools in (("results", self.requires), ("calls", self.not_after)) if tools)

    def check(self, call: ToolCall, context: Context) -> Answer:
        state = context.state
        answers: list[Answer] = []
        try:
            if self.required and self._same and (absent := self._same.absent(call)):
                return Answer("object", "required", f"{absent} is required", (absent,))
            for place, value in self._same.items(call) if self._same else ():
                answers += self._judge(state, value, place.label)
        except MissingEvidence:
            # Whatever the value is, it makes no difference where no such tool has run at all.
            answers += self._judge(state)[: 1 if self.requires else 0]
            ran = Occurrences(state, f"not_after {_EVERY_CALL}")
            matters = self.requires or self.required or ran.sure or ran.possible or lost_calls(state)
            if isinstance(call.arguments, str) or (matters and all(each.action != "object" for each in answers)):
                raise
        if not answers:
            answers = self._judge(state)
        strictest = max(answers, key=lambda answer: _STRICTNESS.index(answer.action))
        if strictest.action == "allow":
            strictest.relied_on = sorted({number for answer in answers for number in answer.relied_on})
        return strictest

    def on_call(self, past: PastCall, state: State) -> None:
        if past.call.tool in self._not_after:
            for name, seen in self._names(past.call, "not_after"):
                Occurrences(state, f"not_after {name}").add(past.number, certain=past.certain and seen)

    def on_denial(self, past: PastCall, state: State) -> None:
        if past.call.tool in self._not_after:
            for name, seen in self._names(past.call, "not_after"):
                Occurrences(state, f"not_after {name}").remove(past.number, certain=past.certain and seen)
        self.on_result(past, Outcome("failed"), state)

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        if past.call.tool not in self._requires:
            return
        first = first_outcome(state, past.number, final=outcome.status != "unknown")
        for name, seen in self._names(past.call, "requires"):
            successes = Occurrences(state, f"requires {name}")
            if not first:
                successes.remove(past.number, certain=False)
            if outcome.status != "failed":
                successes.add(past.number, certain=past.certain and seen and outcome.status == "executed")

    def on_gap(self, gap: Gap, state: State) -> None:
        note_gap(gap, state)

    @property
    def named_tools(self) -> abc.Mapping[str, abc.Sequence[str]]:
        return {"requires": self._requires.written, "not_after": self._not_after.written}

    @property
    def earlier_paths(self) -> abc.Mapping[str, abc.Sequence[str]]:
        return {} if self.same_as is None else {"same_as": [self.same_as]}

    @property
    def must_succeed(self) -> abc.Sequence[str]:
        return self._requires.written

    def carries_over(self, earlier: Gate) -> bool:
        if not isinstance(earlier, Sequence):
            return False
        return self.same is None or (self.same_as or self.same) == (earlier.same_as or earlier.same)

    def at_least_as_strict(self, other: Gate) -> bool:
        if not isinstance(other, Sequence):
            return False
        # To require the same value is to require more, but to rule out only the same value is to rule out less.
        may_add = ("same", "same_as", "required") if other.same is None and other.not_after is None else ()
        return (
            self.same_but_for(other, "requires", "not_after", *may_add)
            and (other.requires is None or (self.requires is not None and other._requires.covers(self._requires)))
            and self._not_after.covers(other._not_after)
        )

    def parts(self) -> abc.Iterable[abc.Mapping[str, Any]]:
        return [{"requires": None}, {"not_after": None}] if self.requires and self.not_after and self.blocks else []

    def probes(self) -> abc.Iterable[Probe]:
        values = {} if self.same is None else {self.same: "a1"}
        for value in ("a1", "b2") if self.same else ("",):
            arguments = {self.same_as or self.same: value} if self.same else {}
            yield from (Probe(values, [{"tool": tool, "arguments": arguments}]) for tool in self.watches)
        yield from (Probe({path: value}) for path in values for value in ("b2", None))

    def _names(self, call: ToolCall, rule: str) -> list[tuple[str, bool]]:
        """What an earlier call counts under, and whether that was seen."""
        names = {_EVERY_CALL: True}
        try:
            for _, value in self._earlier.items(call) if self._earlier else ():
                names[_IDENTITY[rule](value)] = True
        except MissingEvidence:
            if not isinstance(call.arguments, str):
                names[_ANY_VALUE] = False
        return list(names.items())

    def _judge(self, state: State, value: object = None, label: str | None = None) -> list[Answer]:
        """An answer for each rule that is set, `requires` first. With no `label`, every earlier call counts."""
        scope, evidence = ("", ()) if label is None else (f" for this {label}", (label,))
        answers = []
        for rule, tools in (("requires", self._requires), ("not_after", self._not_after)):
            if not tools.written:
                continue
            needed, named = rule == "requires", " or ".join(tools.written)
            name = _EVERY_CALL if label is None else _IDENTITY[rule](value)
            found, stray = Occurrences(state, f"{rule} {name}"), Occurrences(state, f"{rule} {_ANY_VALUE}")
            answer = Answer("allow", rule, "", evidence, relied_on=found.sure_calls[-1:])
            if found.sure:
                if not needed:
                    answer.action, answer.reason = "object", f"{named} has already run{scope}"
            elif found.possible or stray.possible or (had_gap(state) if needed else lost_calls(state)):
                answer.action = "unknown"
                answer.reason = f"whether {named} {'succeeded' if needed else 'ran'}{scope} was not recorded"
                answer.relied_on = sorted({*found.possible_calls, *stray.possible_calls})
            elif needed:
                answer.action, answer.reason = "object", f"{named} must succeed first{scope}"
            answers.append(answer)
        return answers
