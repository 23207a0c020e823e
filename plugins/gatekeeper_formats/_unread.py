"""Calls in what a reader passes over. The engine would report them too, but only the reader knows their place."""

from typing import Any

from gatekeeper.plugin import Gap, Reader, RecordError, SessionInfo, Unsupported, calls_in
from gatekeeper_formats._steps import Broken


def holds_call(value: Any) -> bool:
    return any(calls_in(value))


def passed_over(notice: Unsupported, record: Any) -> list[Unsupported | Broken]:
    """The notice, or if the record holds a call, a loss."""
    return [Broken(f"{notice.kind} holds a tool call that was not read") if holds_call(record) else notice]


def passed_over_in(session: str, notice: Unsupported, record: Any) -> list[Unsupported | RecordError]:
    """`passed_over`, for a reader that has no transcript."""
    steps = passed_over(notice, record)
    return [Reader.bad_item(step.cause, session) if isinstance(step, Broken) else step for step in steps]


def provider_call(kind: str, tool: str | None) -> list[Unsupported | Gap | SessionInfo]:
    """The provider's own tools count as no call, but are named for contracts. An MCP server's may do anything."""
    notice = Unsupported(f"{kind}, which ran at the provider")
    if kind.startswith("mcp_"):
        return [notice, Gap(calls=1)]
    return [notice, SessionInfo(labels={"provider_tool": tool or kind})]


def inner_call(call_id: str | None, session: str = "") -> SessionInfo:
    """A call made inside one that was read, by a script or a sub-agent.

    It is no gap, since gates saw the outer call and its result, and another file may yet hold the inner one.
    """
    return SessionInfo(labels={"inner_call": call_id or "(no id)"}, session=session)
