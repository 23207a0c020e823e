"""A row of a replay as an example that expects the baseline's verdict, with the history that the gates go by."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import takewhile
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._authoring.example_runs import play_example, problem_with
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.policy import compiled_of
from gatekeeper._evidence.slice.example_records import ExampleRecord, ExampleSource, without_values
from gatekeeper._evidence.slice.heard_steps import HeardSteps, Hearing
from gatekeeper._evidence.slice.reproduction import fewest_steps, likeliest_first, verdict_identity
from gatekeeper._evidence.slice.session_steps import SessionSteps, cited_calls
from gatekeeper._model.settings import SettingError
from gatekeeper._model.toml import fits_toml
from gatekeeper._model.values import to_seconds
from gatekeeper._model.verdict import Verdict
from gatekeeper._policy.examples import parse_examples
from gatekeeper._replay.comparison import Divergence
from gatekeeper._replay.diverging import ReplayQuestion

# Checking an example costs a replay of it, and a report may have very many rows.
_MOST_RECORDS_PLAYED = 100_000
_RECORDS_PER_START = 25
_CHARACTERS_PER_RECORD = 2000
_STEPS_SCANNED_PER_RECORD = 20
_MOST_STEPS_TRIED = 500
_MOST_CHARACTERS = 80_000

_Kept: TypeAlias = dict[str, HeardSteps]
"""By session."""


class RowExample(NamedTuple):
    records: list[ExampleRecord]
    state: Literal["checked", "bare", "shortened", "unchecked", "differs", "unfilled"]
    """`checked`: it passes under the baseline, and the candidate fails it with the row's own verdict.

    So does a `bare` one, which has no values, and a `shortened` one, which has only what those verdicts need.
    """


class RowExamples:
    """Rows are checked in the order asked for, until the allowance for that is spent."""

    def __init__(self, question: ReplayQuestion, sessions: SessionSteps, *, show_values: bool) -> None:
        self._sessions, self._show_values = sessions, show_values
        self._baseline = compiled_of(question.baseline) if question.baseline else None
        self._candidate = compiled_of(question.candidate)
        policies = list(filter(None, (self._baseline, self._candidate)))
        caller = dict(question.caller or {}) if any(policy.reads_caller for policy in policies) else None
        self._sources = {name: ExampleSource(history, caller) for name, history in sessions.histories.items()}
        gates = [gate for policy in policies for gate in policy.gates]
        self._gates_reading_text = {
            gate.id
            for gate in gates
            for reader in gate.readers.values()
            if "messages" in reader.history or ("results" in reader.history and reader.reads_results)
        }
        self._hearing = Hearing(gates)
        self._shared_windows: dict[str | None, float] = {
            gate.id: gate.parts.shares for gate in sorted(gates, key=lambda gate: gate.parts.shares)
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
        if example.state in ("checked", "shortened") and self._reproduces(row, bare):
            return RowExample(bare, "bare" if example.state == "checked" else "shortened")
        return RowExample(bare, "differs" if example.state == "differs" else "unfilled")

    def _with_values(self, row: Divergence) -> RowExample:
        step, cited = self._sources[row.session].run.step_of_call[row.index], self._steps_of(cited_calls(row))
        reads_text = bool({row.baseline.gate, row.candidate.gate} & self._gates_reading_text)
        cited.setdefault(row.session, set()).update((step, *(self._sources_of(row, step) if reads_text else ())))
        least = {name: HeardSteps(steps, steps if reads_text else set()) for name, steps in cited.items()}
        if self._allowance > 0 and (heard := self._all_that_is_heard(row, least)):
            records = self._records(row, heard)
            if len(repr(records)) > _MOST_CHARACTERS:
                self._allowance -= len(records)
            elif found := self._reproducing(row, heard, records):
                return RowExample(found, "checked")
        records = self._records(row, least)
        if found := self._reproducing(row, least, records):
            return RowExample(found, "shortened")
        return RowExample(records, "differs" if self._allowance > 0 else "unchecked")

    def _all_that_is_heard(self, row: Divergence, least: _Kept) -> _Kept | None:
        """A call that is blocked now counts once the gate is corrected, and a gate that was not reached has its say."""
        wanted = self._steps_of(self._earlier_rows_sharing_with(row))
        for name, each in least.items():
            wanted.setdefault(name, set()).update(each.steps)
        self._allowance -= sum(map(max, wanted.values())) // _STEPS_SCANNED_PER_RECORD
        heard = {name: self._hearing.before(self._sessions.histories[name], steps) for name, steps in wanted.items()}
        for name, each in least.items():
            heard[name].with_results.update(each.with_results)
        return heard if sum(len(each.steps) for each in heard.values()) <= _MOST_STEPS_TRIED else None

    def _earlier_rows_sharing_with(self, row: Divergence) -> Iterator[tuple[str, int]]:
        window, now = self._shared_windows.get(row.cause.gate, 0), to_seconds(row.call.timestamp)
        for other in takewhile(lambda each: each is not row, self._sessions.rows if window else ()):
            then = to_seconds(other.call.timestamp)
            if other.cause.gate == row.cause.gate and (now is None or then is None or now - then <= window):
                yield other.session, other.index

    def _reproducing(self, row: Divergence, kept: _Kept, likeliest: list[ExampleRecord]) -> list[ExampleRecord] | None:
        """`likeliest`, the records of `kept`, with whatever other steps of the row's session it takes."""
        run, own = self._sources[row.session].run, kept[row.session].steps
        step = run.step_of_call[row.index]

        def records(added: Iterable[int]) -> list[ExampleRecord]:
            steps = own.union(added)
            return self._records(row, kept | {row.session: HeardSteps(steps, steps)})

        def suffices(added: Iterable[int]) -> bool:
            return self._reproduces(row, records(added))

        if self._allowance <= 0:
            return None
        if self._reproduces(row, likeliest):
            return likeliest
        others = likeliest_first(run.steps[:step], own, step)[:_MOST_STEPS_TRIED]
        return records(fewest_steps(others, suffices)) if suffices(others) else None

    def _records(self, row: Divergence, kept: _Kept) -> list[ExampleRecord]:
        others = [
            [
                record | {"session": name.encode(errors="backslashreplace").decode()}
                for record in self._sources[name].records(steps, results=results)
            ]
            for name, (steps, results) in kept.items()
            if name != row.session
        ]
        source, (steps, results) = self._sources[row.session], kept[row.session]
        *earlier, judged = source.records(steps, last=source.place_of(row), results=results)
        in_time = merge(*others, earlier, key=lambda record: to_seconds(record.get("timestamp")) or 0)
        return [*in_time, judged | _expectation(row)]

    def _steps_of(self, calls: Iterable[tuple[str, int]]) -> dict[str, set[int]]:
        steps: dict[str, set[int]] = {}
        for session, index in calls:
            if step := self._sources[session].run.step_of_call.get(index):
                steps.setdefault(session, set()).add(step)
        return steps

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
