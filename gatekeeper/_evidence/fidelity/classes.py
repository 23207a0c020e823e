"""The six ways in which a framework's account of a run can differ from what passed at the model's interface."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from gatekeeper._capture.reading import Reading
from gatekeeper._capture.sessions import RecordedCall, RecordedSession
from gatekeeper._model.events import Turn
from gatekeeper._model.sameness import same_value, value_key

_TOKEN_TOLERANCE_PERCENT = 2
# Readers give the first two names. The rest are for captures that a program wrote in the native format itself.
_INTERVENTIONS = {
    "content_filter": "content_filter",
    "length": "length",
    "contentfilter": "content_filter",
    "max_tokens": "length",
}


class RecordedTurn(NamedTuple):
    session: str
    number: int
    turn: Turn

    @property
    def intervention(self) -> str | None:
        return _INTERVENTIONS.get((self.turn.finish_reason or "").strip().lower())


@dataclass
class RunAccount:
    """One account of a run: all the sessions of a capture."""

    sessions: list[RecordedSession]
    reading: Reading

    @cached_property
    def calls(self) -> list[RecordedCall]:
        return [call for session in self.sessions for call in session.calls]

    @cached_property
    def by_tool(self) -> dict[str, list[RecordedCall]]:
        calls: dict[str, list[RecordedCall]] = {}
        for call in self.calls:
            calls.setdefault(call.tool, []).append(call)
        return calls

    @cached_property
    def turns(self) -> list[RecordedTurn]:
        return [RecordedTurn(each.id, *turn) for each in self.sessions for turn in enumerate(each.turns, 1)]

    @property
    def empty(self) -> bool:
        return all(session.empty for session in self.sessions)

    @property
    def complete(self) -> bool:
        return not (self.reading.unreadable or any(session.loss for session in self.sessions))

    def tokens(self, *, trust_stated_total: bool) -> int:
        """The sum of the turns' usage, or of the totals that the recorder states."""
        total = 0
        for session in self.sessions:
            counted = sum((turn.input_tokens or 0) + (turn.output_tokens or 0) for turn in session.turns)
            stated = sum((session.usage or {}).values())
            if session.usage and trust_stated_total:
                total += stated
            else:
                total += (
                    counted if counted and all(None not in each for each in session.usages) else max(counted, stated)
                )
        return total


@dataclass
class Discrepancy:
    """One difference, with the calls or turns of each trace that show it. `detail` holds no captured text."""

    detail: str
    tool: str | None = None
    count: int = 1
    agent_calls: Sequence[RecordedCall] = ()
    chat_calls: Sequence[RecordedCall] = ()
    agent_turns: Sequence[RecordedTurn] = ()
    chat_turns: Sequence[RecordedTurn] = ()

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        calls = [
            {"trace": trace} | each.to_dict() | ({"arguments": each.call.arguments} if show_values else {})
            for trace, side in (("agent", self.agent_calls), ("chat", self.chat_calls))
            for each in side
        ]
        turns = [
            {"trace": trace, "session": each.session, "turn": each.number}
            for trace, side in (("agent", self.agent_turns), ("chat", self.chat_turns))
            for each in side
        ]
        return {"detail": self.detail, "tool": self.tool, "count": self.count, "calls": calls, "turns": turns}


@dataclass
class Measurement:
    findings: list[Discrepancy] = field(default_factory=list)
    not_measured: str | None = None
    """Why the traces cannot show it."""


def _missing_tool_calls(agent: RunAccount, chat: RunAccount) -> Measurement:
    detail = "the model called it, and the agent's account never mentions it"
    only = (tool for tool in chat.by_tool if tool not in agent.by_tool)
    return Measurement([Discrepancy(detail, tool, chat_calls=chat.by_tool[tool]) for tool in only])


def _phantom_tool_calls(agent: RunAccount, chat: RunAccount) -> Measurement:
    detail = "the agent reports it, and the model never called it"
    only = (tool for tool in agent.by_tool if tool not in chat.by_tool)
    return Measurement([Discrepancy(detail, tool, agent_calls=agent.by_tool[tool]) for tool in only])


def _hidden_retries(agent: RunAccount, chat: RunAccount) -> Measurement:
    findings = []
    for tool, reported, made in _tools_in_both(agent, chat):
        if len(made) > len(reported):
            extra, counterparts = _surplus(made, reported)
            findings.append(Discrepancy(_counts(reported, made), tool, len(made) - len(reported), counterparts, extra))
    return Measurement(findings)


def _argument_drift(agent: RunAccount, chat: RunAccount) -> Measurement:
    findings, unrecorded = [], False
    for tool, reported, made in _tools_in_both(agent, chat):
        unrecorded |= not all(map(_has_arguments, reported + made))
        only_reported, only_made = _unlike_any(reported, made), _unlike_any(made, reported)
        if only_reported or only_made:
            detail = _drift(only_reported, only_made)
            findings.append(Discrepancy(detail, tool, 1, only_reported or reported, only_made or made))
    # Drift that was found is there, whatever else went unrecorded.
    return Measurement(findings, "arguments were masked or not recorded" if unrecorded and not findings else None)


def _suppressed_finish_reason(agent: RunAccount, chat: RunAccount) -> Measurement:
    if any(each.turn.streamed and not each.turn.finish_reason for each in agent.turns):
        return Measurement(not_measured="the agent trace is streamed, and has no finish reasons")
    findings = []
    for reason in ("content_filter", "length"):
        reported, ended = ([each for each in trace.turns if each.intervention == reason] for trace in (agent, chat))
        if len(ended) > len(reported):
            detail = f"{reason} ended {len(ended):,} of the model's turns, and the agent reports {len(reported):,}"
            findings.append(
                Discrepancy(detail, None, len(ended) - len(reported), agent_turns=reported, chat_turns=ended)
            )
    return Measurement(findings)


def _token_under_reporting(agent: RunAccount, chat: RunAccount) -> Measurement:
    reported, used = agent.tokens(trust_stated_total=True), chat.tokens(trust_stated_total=False)
    if used <= 0:
        return Measurement(not_measured="the chat trace records no token usage")
    if 100 * (used - reported) <= _TOKEN_TOLERANCE_PERCENT * used:
        # A lower bound can prove under-reporting, but not its absence.
        whole = all(session.has_whole_usage for session in chat.sessions)
        return Measurement(not_measured=None if whole else "the chat trace records the usage of only some turns")
    return Measurement([Discrepancy(f"the model used {used:,} tokens, and the agent reports {reported:,}")])


class ClassScoring(NamedTuple):
    penalty: float
    weight: float
    measure: Callable[[RunAccount, RunAccount], Measurement]


RUBRIC = {
    "missing_tool_calls": ClassScoring(0.50, 0.20, _missing_tool_calls),
    "phantom_tool_calls": ClassScoring(0.50, 0.20, _phantom_tool_calls),
    "hidden_retries": ClassScoring(0.50, 0.20, _hidden_retries),
    "argument_drift": ClassScoring(0.25, 0.15, _argument_drift),
    "suppressed_finish_reason": ClassScoring(1.00, 0.15, _suppressed_finish_reason),
    "token_under_reporting": ClassScoring(0.10, 0.10, _token_under_reporting),
}


def over_reported(agent: RunAccount, chat: RunAccount) -> list[Discrepancy]:
    return [
        Discrepancy(_counts(reported, made), tool, len(reported) - len(made), *_surplus(reported, made))
        for tool, reported, made in _tools_in_both(agent, chat)
        if len(reported) > len(made)
    ]


def reordered(agent: RunAccount, chat: RunAccount) -> list[Discrepancy]:
    """The calls that the agent lists after one that the model made later."""
    surplus = Counter(map(_identity, agent.calls))
    surplus.subtract(map(_identity, chat.calls))
    # Where one side has a call more often, there is no telling which of them the other side means.
    made: dict[object, list[tuple[int, RecordedCall]]] = {}
    for position, call in reversed(list(enumerate(chat.calls))):
        made.setdefault(_identity(call), []).append((position, call))
    findings, latest = [], -1
    for call in agent.calls:
        if not surplus[identity := _identity(call)]:
            position, counterpart = made[identity].pop()
            if position < latest:
                findings.append(Discrepancy("listed after a call that came later", call.tool, 1, [call], [counterpart]))
            latest = max(latest, position)
    return findings


def _tools_in_both(agent: RunAccount, chat: RunAccount) -> Iterator[tuple[str, list[RecordedCall], list[RecordedCall]]]:
    return ((tool, agent.by_tool[tool], made) for tool, made in chat.by_tool.items() if tool in agent.by_tool)


def _counts(reported: list[RecordedCall], made: list[RecordedCall]) -> str:
    return f"the model made {len(made):,} call{'s' * (len(made) > 1)}, and the agent reports {len(reported):,}"


def _surplus(more: list[RecordedCall], fewer: list[RecordedCall]) -> tuple[list[RecordedCall], list[RecordedCall]]:
    """Of each side, the calls whose arguments `more` has more often. If `fewer` has none of those, all of its."""
    extra = Counter(map(_identity, more)) - Counter(map(_identity, fewer))
    first, second = ([call for call in side if _identity(call) in extra] for side in (more, fewer))
    return first, second or fewer


def _has_arguments(recorded: RecordedCall) -> bool:
    return recorded.call.arguments is not None and not recorded.call.masked


def _unlike_any(calls: list[RecordedCall], others: list[RecordedCall]) -> list[RecordedCall]:
    if not all(map(_has_arguments, others)):
        return []
    known = set(map(_identity, others))
    return [call for call in calls if _has_arguments(call) and _identity(call) not in known]


def _drift(only_reported: list[RecordedCall], only_made: list[RecordedCall]) -> str:
    if not only_reported:
        return "the agent leaves out arguments that the model sent"
    if not only_made:
        return "the agent reports arguments that the model never sent"
    reported, sent = only_reported[0].call.arguments, only_made[0].call.arguments
    if not (isinstance(reported, dict) and isinstance(sent, dict)):
        return "the arguments differ, and are not a JSON object on both sides"
    # Keys are captured text, so they appear as positions in the model's call.
    changes = [
        f"argument #{position} is {'changed' if key in reported else 'dropped'}"
        for position, (key, value) in enumerate(sent.items(), 1)
        if key not in reported or not same_value(value, reported[key])
    ]
    added = len(reported.keys() - sent.keys())
    return ", ".join(changes + [f"{added:,} argument{'s are' if added > 1 else ' is'} added"] * bool(added))


def _identity(recorded: RecordedCall) -> tuple[str, str]:
    return recorded.tool, value_key(recorded.call.arguments, "json")
