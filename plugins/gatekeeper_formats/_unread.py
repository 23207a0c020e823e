"""Calls in what a reader passes over. The engine would report them too, but only the reader knows their place."""

from itertools import islice
from typing import Any

from gatekeeper.plugin import Accounted, Reader, RecordError, SessionInfo, Unsupported, calls_in
from gatekeeper_formats._recorded import decoded
from gatekeeper_formats._steps import Broken


def holds_call(value: Any) -> bool:
    return any(calls_in(value))


def quotes_call(value: Any) -> bool:
    """Whether a text in the value is JSON that holds a call."""
    if isinstance(value, (dict, list)):
        return any(map(quotes_call, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and holds_call(decoded(value))


def passed_over(notice: Unsupported, record: Any) -> list[Unsupported | Broken]:
    """The notice, or if the record holds a call, a loss."""
    return [lost(notice) if holds_call(record) else notice]


def lost(notice: Unsupported) -> Broken:
    return Broken(f"{notice.kind} holds a tool call that was not read")


def passed_over_in(session: str, notice: Unsupported, record: Any) -> list[Unsupported | RecordError]:
    """`passed_over`, for a reader that has no transcript."""
    steps = passed_over(notice, record)
    return [Reader.bad_item(step.cause, session) if isinstance(step, Broken) else step for step in steps]


def accounted(value: Any, calls: int = 1) -> list[Accounted]:
    """For a value known to show so many calls. If it holds more, it is left for the engine to report."""
    return [] if any(islice(calls_in(value), calls, None)) else [Accounted(value)]


def provider_call(kind: str, tool: str | None, record: Any) -> list[Unsupported | SessionInfo | Accounted]:
    """The provider's own tools count as no call, but are named for contracts."""
    notice = Unsupported(f"{kind}, which ran at the provider")
    return [notice, SessionInfo(labels={"provider_tool": tool or kind}), *accounted(record)]


def inner_call(call_id: str | None, session: str = "") -> SessionInfo:
    """A call made inside one that was read, by a script or a sub-agent.

    It is no gap, since gates saw the outer call and its result, and another file may yet hold the inner one.
    """
    return SessionInfo(labels={"inner_call": call_id or "(no id)"}, session=session)
