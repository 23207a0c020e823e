"""Each rule of a contract, judged on one session. Reasons hold counts and the contract's words, never captured text."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

from gatekeeper._capture.sessions import RecordedCall, RecordedSession
from gatekeeper._evidence.contract.terms import ArgumentExpectation, Contract, tools
from gatekeeper._gate.answer import BrokenArguments, MissingEvidence
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import to_seconds

Outcome: TypeAlias = Literal["pass", "fail", "not_evaluable", "evaluator_error"]

_NO_RESULTS = "the session records no results, so it cannot show that {} ran"


class RuleFinding(NamedTuple):
    outcome: Outcome
    reason: str
    calls: Sequence[RecordedCall] = ()
    by_absence: bool = False
    """It fails for want of something, which a lost record may have held."""


def judge_rule(rule: str, contract: Contract, session: RecordedSession) -> RuleFinding:
    """A session that is empty or not whole never passes, and fails only by what it shows."""
    try:
        judged = _RULES[rule](contract, session)
    except Exception as failure:
        return RuleFinding("evaluator_error", f"the rule raised {type(failure).__name__}")
    lack = session.loss or ("the session is empty" if session.empty else None)
    if lack and (judged.outcome != "fail" or judged.by_absence):
        return RuleFinding("not_evaluable", lack, session.calls[-1:])
    return judged


def _required_tools(contract: Contract, session: RecordedSession) -> RuleFinding:
    parts = [_ran(tool, _calls_of(session, tool), session) for tool in contract.rules["required_tools"]]
    return _all_of(parts, "every required tool ran")


def _forbidden_tools(contract: Contract, session: RecordedSession) -> RuleFinding:
    forbidden = contract.rules["forbidden_tools"]
    if calls := _calls_of(session, *forbidden):
        called = [pattern for pattern in forbidden if any(call.tool in tools(pattern) for call in calls)]
        return RuleFinding("fail", f"{_calls(len(calls))} of {', '.join(called)}", calls)
    if any(tool in tools(*forbidden) for tool in session.provider_tools):
        return RuleFinding("fail", "a forbidden tool ran at the provider")
    return RuleFinding("pass", "no forbidden tool was called")


def _allowed_tools(contract: Contract, session: RecordedSession) -> RuleFinding:
    allowed = tools(*contract.rules["allowed_tools"])
    if others := [call for call in session.calls if call.tool not in allowed]:
        return RuleFinding("fail", f"{_calls(len(others))} outside the allowed tools", others)
    if any(tool not in allowed for tool in session.provider_tools):
        return RuleFinding("fail", "a tool outside the allowed ones ran at the provider")
    return RuleFinding("pass", "only allowed tools were called")


def _required_order(contract: Contract, session: RecordedSession) -> RuleFinding:
    order = contract.rules["required_order"]
    possible = _in_order(order, [call for call in session.calls if _may_have_run(call, session)])
    if len(possible) < len(order):
        tool = order[len(possible)]
        calls = _calls_of(session, tool)
        alone = _ran(tool, calls, session)
        if alone.outcome == "fail":
            return alone
        others = [call for call in calls if call is not possible[-1]]
        reason = f"{tool} did not run after {order[len(possible) - 1]}"
        return RuleFinding("fail", reason, [*others, possible[-1]], by_absence=True)
    if order and not session.has_results:
        return RuleFinding("not_evaluable", _NO_RESULTS.format("the tools"), possible)
    return RuleFinding("pass", "the tools ran in order", possible)


def _max_calls(contract: Contract, session: RecordedSession) -> RuleFinding:
    most, made = contract.rules["max_calls"], session.earlier_calls + len(session.calls)
    beyond = [call for call in session.calls if call.index > most]
    return RuleFinding("fail" if beyond else "pass", f"{_calls(made)}, and the limit is {most:,}", beyond)


def _max_tokens(contract: Contract, session: RecordedSession) -> RuleFinding:
    most, stated = contract.rules["max_tokens"], session.usage or {}
    usages = session.usages
    counts = [count for usage in usages for count in usage if count is not None]
    if any(count < 0 for count in (*counts, *stated.values())):
        return RuleFinding("not_evaluable", "a token count is negative")
    used, uncounted = max(sum(counts), sum(stated.values())), sum(None in usage for usage in usages)
    if used <= most and not stated.keys() >= {"input", "output"}:
        if not counts:
            return RuleFinding("not_evaluable", "the session records no token usage")
        if uncounted:
            return RuleFinding("not_evaluable", f"the usage of {uncounted:,} of {len(usages):,} turns is not recorded")
    return RuleFinding("fail" if used > most else "pass", f"{used:,} tokens, and the limit is {most:,}")


def _expected_arguments(contract: Contract, session: RecordedSession) -> RuleFinding:
    return _all_of([_meets(each, session) for each in contract.expectations], "the arguments are as expected")


def _ordered_times(contract: Contract, session: RecordedSession) -> RuleFinding:
    times = [(call, to_seconds(call.call.timestamp)) for call in session.calls]
    known = [(call, time) for call, time in times if time is not None]
    for (earlier, before), (later, after) in pairwise(known):
        if after < before:
            return RuleFinding("fail", "a call is dated before the one that precedes it", [earlier, later])
    if undated := [call for call, time in times if time is None]:
        return RuleFinding("not_evaluable", f"{_calls(len(undated))} without a readable time", undated)
    return RuleFinding("pass", "the calls' times are in order")


def _required_parent(contract: Contract, session: RecordedSession) -> RuleFinding:
    calls = _calls_of(session, *contract.rules["required_parent"])
    orphans = [call for call in calls if not call.call.parent]
    if not orphans:
        return RuleFinding("pass", "every call that needs a parent has one", calls)
    if not any(call.call.parent for call in session.calls):
        return RuleFinding("not_evaluable", "the session records no parents", orphans)
    return RuleFinding("fail", f"{_calls(len(orphans))} without a parent", orphans)


def _meets(expectation: ArgumentExpectation, session: RecordedSession) -> RuleFinding:
    (tool,) = expectation.tool.written
    calls = _calls_of(session, tool)
    matching, unknown, wrong = [], [], []
    paths: dict[str, None] = {}
    for call in calls:
        try:
            differing = differing_paths(expectation, call)
        except MissingEvidence:
            unknown.append(call)
            continue
        if not differing:
            matching.append(call)
        elif call.status != "denied":
            wrong.append(call)
            paths |= dict.fromkeys(differing)
    mismatch = RuleFinding("fail", f"{tool} was called with another {', '.join(paths)}", wrong, not expectation.every)
    if expectation.every and wrong:
        return mismatch
    ran = _ran(tool, matching, session)
    if not expectation.every and ran.outcome == "pass":
        return ran
    if ran.outcome != "pass":
        # With no match that ran, only a call that may have run could still meet the expectation.
        unknown = [call for call in unknown if _may_have_run(call, session)]
    if unknown:
        return RuleFinding("not_evaluable", f"the arguments of {tool} were masked or not recorded", unknown)
    if matching:
        return ran
    return mismatch if wrong else _ran(tool, calls, session)


def differing_paths(expectation: ArgumentExpectation, recorded: RecordedCall) -> list[str]:
    """The paths that have another value. Raises `MissingEvidence` only if those that can be seen all match."""
    differing: list[str] = []
    missing = None
    for path, expected in expectation.values:
        try:
            found = [value for _, value in path.values(recorded.final)]
        except BrokenArguments:
            found = []
        except MissingEvidence as failure:
            missing = failure
            continue
        if not found or not all(same_value(value, expected) for value in found):
            differing += path.written
    if missing and not differing:
        raise missing
    return differing


def _ran(tool: str, calls: list[RecordedCall], session: RecordedSession) -> RuleFinding:
    """Whether one of these calls was executed."""
    if executed := [call for call in calls if call.status == "executed"]:
        return RuleFinding("pass", f"{tool} ran", executed[:1])
    if any(_may_have_run(call, session) for call in calls):
        return RuleFinding("not_evaluable", _NO_RESULTS.format(tool), calls)
    fates = {"proposed": "was only proposed", "failed": "failed", "denied": "was denied"}
    fate = " or ".join(dict.fromkeys(fates[call.status] for call in calls)) or "was never called"
    return RuleFinding("fail", f"{tool} {fate}", calls, by_absence=True)


def _may_have_run(call: RecordedCall, session: RecordedSession) -> bool:
    return call.status == "executed" or (call.status == "proposed" and not session.has_results)


def _all_of(parts: list[RuleFinding], reason_if_passed: str) -> RuleFinding:
    for outcome in ("fail", "not_evaluable"):
        if worst := [part for part in parts if part.outcome == outcome]:
            reason = "; ".join(dict.fromkeys(part.reason for part in worst))
            calls = [call for part in worst for call in part.calls]
            return RuleFinding(worst[0].outcome, reason, calls, all(part.by_absence for part in worst))
    return RuleFinding("pass", reason_if_passed, [call for part in parts for call in part.calls])


def _in_order(order: list[str], calls: list[RecordedCall]) -> list[RecordedCall]:
    """The earliest calls that match the longest start of `order`."""
    matched: list[RecordedCall] = []
    for call in calls:
        if len(matched) < len(order) and call.tool in tools(order[len(matched)]):
            matched.append(call)
    return matched


def _calls_of(session: RecordedSession, *patterns: str) -> list[RecordedCall]:
    wanted = tools(*patterns)
    return [call for call in session.calls if call.tool in wanted]


def _calls(number: int) -> str:
    return f"{number:,} call{'s' * (number != 1)}"


_RULES: dict[str, Callable[[Contract, RecordedSession], RuleFinding]] = {
    "required_tools": _required_tools,
    "forbidden_tools": _forbidden_tools,
    "required_order": _required_order,
    "allowed_tools": _allowed_tools,
    "max_calls": _max_calls,
    "max_tokens": _max_tokens,
    "expected_arguments": _expected_arguments,
    "ordered_times": _ordered_times,
    "required_parent": _required_parent,
}
