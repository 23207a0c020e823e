"""A row of a replay as an example that expects the baseline's verdict, with the history that both verdicts need."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from gatekeeper._authoring.example_runs import play_example, problem_with
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.policy import compiled_of
from gatekeeper._evidence.slice.example_records import ExampleRecord, ExampleSource, without_values
from gatekeeper._evidence.slice.reproduction import fewest_steps, likeliest_first, verdict_identity
from gatekeeper._evidence.slice.session_steps import SessionSteps, cited_calls
from gatekeeper._model.settings import SettingError
from gatekeeper._model.toml import fits_toml
from gatekeeper._model.verdict import Verdict
from gatekeeper._policy.examples import parse_examples
from gatekeeper._replay.comparison import Divergence
from gatekeeper._replay.diverging import ReplayQuestion

# Checking an example costs a replay of it, and a report may have very many rows.
_MOST_RECORDS_PLAYED = 100_000
_RECORDS_PER_START = 25
_CHARACTERS_PER_RECORD = 2000
_MOST_STEPS_TRIED = 500


class RowExample(NamedTuple):
    records: list[ExampleRecord]
    state: Literal["checked", "unchecked", "differs", "unfilled"]
    """`checked`: it passes under the baseline, and the candidate fails it with the row's own verdict."""


class RowExamples:
    """Rows are checked in the order asked for, until the allowance for that is spent."""

    def __init__(self, question: ReplayQuestion, sessions: SessionSteps, *, show_values: bool) -> None:
        self._sessions, self._show_values = sessions, show_values
        self._baseline = compiled_of(question.baseline) if question.baseline else None
        self._candidate = compiled_of(question.candidate)
        policies = list(filter(None, (self._baseline, self._candidate)))
        caller = dict(question.caller or {}) if any(policy.reads_caller for policy in policies) else None
        self._sources = {name: ExampleSource(history, caller) for name, history in sessions.histories.items()}
        self._gates_reading_text = {
            gate.id
            for policy in policies
            for gate in policy.gates
            for reader in gate.readers.values()
            if "messages" in reader.history or ("results" in reader.history and reader.reads_results)
        }
        self._allowance = _MOST_RECORDS_PLAYED

    def of(self, row: Divergence) -> RowExample | None:
        """None if the row's session could not be read again."""
        if row.session not in self._sessions.stepped:
            return None
        example = self._with_values(row)
        if self._show_values:
            return example
        bare = list(map(without_values, example.records))
        is_enough = example.state == "checked" and self._reproduces(row, bare)
        return RowExample(bare, "checked" if is_enough else "differs" if example.state == "differs" else "unfilled")

    def _with_values(self, row: Divergence) -> RowExample:
        source, cited = self._sources[row.session], self._cited_steps(row)
        step, last = source.run.step_of_call[row.index], source.place_of(row)
        reads_text = bool({row.baseline.gate, row.candidate.gate} & self._gates_reading_text)
        needed = {step, *cited.pop(row.session, ()), *(self._sources_of(row, step) if reads_text else ())}

        def records(added: Iterable[int] = (), *, results: bool = True) -> list[ExampleRecord]:
            others = [
                record | {"session": name.encode(errors="backslashreplace").decode()}
                for name, steps in cited.items()
                for record in self._sources[name].records(steps, results=results)
            ]
            *earlier, judged = source.records(needed.union(added), last=last, results=results)
            return [*others, *earlier, judged | _expectation(row)]

        def suffices(added: Iterable[int]) -> bool:
            return self._reproduces(row, records(added))

        likeliest = records(results=reads_text)
        if self._reproduces(row, likeliest):
            return RowExample(likeliest, "checked")
        if self._allowance > 0:
            others = likeliest_first(source.run.steps[:step], needed, step)[:_MOST_STEPS_TRIED]
            if suffices(others):
                return RowExample(records(fewest_steps(others, suffices)), "checked")
        return RowExample(likeliest, "differs" if self._allowance > 0 else "unchecked")

    def _cited_steps(self, row: Divergence) -> dict[str, set[int]]:
        cited: dict[str, set[int]] = {}
        for session, index in cited_calls(row):
            if step := self._sources[session].run.step_of_call.get(index):
                cited.setdefault(session, set()).add(step)
        return cited

    def _sources_of(self, row: Divergence, step: int) -> list[int]:
        """What the user last said, and where the arguments came from. A gate that wrongly objects overlooked these."""
        session = self._sessions.stepped[row.session]
        said = bisect_left(session.user_steps, step)
        origins = [use.origin for use in session.cut.uses[step - 1] if use.origin]
        return [*session.user_steps[max(said - 1, 0) : said], *origins]

    def _reproduces(self, row: Divergence, records: list[ExampleRecord]) -> bool:
        if self._allowance <= 0:
            return False
        self._allowance -= _RECORDS_PER_START + len(records) + len(repr(records)) // _CHARACTERS_PER_RECORD
        outcome = _outcome(self._candidate, records)
        if outcome != (_grounds(row.candidate), False):
            return False
        return self._baseline is None or _outcome(self._baseline, records) == (_grounds(row.baseline), True)


def _expectation(row: Divergence) -> ExampleRecord:
    wanted = row.baseline
    pins_arguments = (wanted.changed or row.change == "rewritten") and not row.edited and fits_toml(wanted.arguments)
    return {"expect": wanted.action} | ({"expect_arguments": wanted.arguments} if pins_arguments else {})


def _outcome(policy: CompiledPolicy, records: list[ExampleRecord]) -> tuple[Any, bool] | None:
    """The grounds of the last record's verdict, and whether the example passes."""
    try:
        (steps,) = parse_examples([{"calls": records}])
    except SettingError:
        return None
    ((step, verdict),) = play_example(policy, steps)
    return None if verdict is None else (_grounds(verdict), problem_with(step, verdict) is None)


def _grounds(verdict: Verdict) -> tuple[Any, ...]:
    return *verdict_identity(verdict), verdict.reason
