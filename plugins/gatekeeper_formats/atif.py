from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import (
    NOT_RECORDED,
    Accounted,
    Message,
    Reader,
    RecordError,
    SessionEnd,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    Unsupported,
    parse_arguments,
)
from gatekeeper_formats._recorded import Item, as_count, as_list, first, plain_text, result_of, totals, turn_name
from gatekeeper_formats._steps import finish_reason, identifier, mapping, moment, word


class Atif(Reader):
    """Trajectories in Harbor's Agent Trajectory Interchange Format, with their embedded sub-agents."""

    format = "atif"
    priority = 1

    @classmethod
    def recognises(cls, record: Any) -> bool:
        if str(record.get("schema_version")).upper().startswith("ATIF"):
            return "steps" in record
        return "agent" in record and any("step_id" in step and "source" in step for step in record["steps"])

    def read(self, record: Any) -> Iterator[Item]:
        if not isinstance(mapping(record).get("steps"), list):
            raise RecordError("a trajectory has no list of steps")
        recorded = identifier(record.get("session_id") or record.get("trajectory_id"))
        session, final = recorded or self.new_session(), mapping(record.get("final_metrics"))
        reward = first({**mapping(record.get("extra")), **mapping(final.get("extra"))}, "reward")
        yield SessionInfo(
            session=session,
            labels={} if reward is None else {"reward": reward},
            usage=totals(final.get("total_prompt_tokens"), final.get("total_completion_tokens")),
        )
        yield from _Trajectory(record, session, delegated=False).events()
        if recorded is None:
            yield SessionEnd(session=session)


class _Trajectory:
    def __init__(self, record: dict[str, Any], session: str, *, delegated: bool, parent: str | None = None) -> None:
        self._record, self._session, self._delegated, self._parent = record, session, delegated, parent
        self._agent = word(mapping(record.get("agent")).get("name"))
        self._children: dict[str | None, list[dict[str, Any]]] = {}
        for child in map(mapping, as_list(record.get("subagent_trajectories"))):
            self._children.setdefault(_trajectory_id(child), []).append(child)

    def events(self) -> Iterator[Item]:
        for number, step in enumerate(map(mapping, as_list(self._record.get("steps"))), 1):
            if not step:
                yield Reader.bad_item("a step is empty or not an object", self._session)
            elif step.get("is_copied_context") is not True:
                yield from self._step(number, step)
            else:
                yield Accounted(step.get("tool_calls"))
        for child_id in list(self._children):
            yield from self._child(child_id, None)

    def _step(self, number: int, step: dict[str, Any]) -> Iterator[Item]:
        place: dict[str, Any] = {"session": self._session, "timestamp": moment(step.get("timestamp"))}
        source, text, extra = step.get("source"), plain_text(step.get("message")), mapping(step.get("extra"))
        if source == "user":
            by_agent = self._delegated or extra.get("is_sidechain") is True
            yield Message("user", text, source="agent" if by_agent else "human", **place)
        elif source == "system":
            yield Message("system", text, **place)
        elif source != "agent":
            yield Unsupported("a step from an unknown source")
        elif step.get("llm_call_count") != 0:
            metrics = mapping(step.get("metrics"))
            yield Turn(
                finish_reason=finish_reason(first(extra, "finish_reason", "stop_reason")),
                input_tokens=as_count(metrics.get("prompt_tokens")),
                output_tokens=as_count(metrics.get("completion_tokens")),
                **place,
            )
        if source == "agent" and text:
            yield Message("assistant", text, **place)
        calls = [mapping(call) for call in as_list(step.get("tool_calls"))]
        turn = turn_name(number, (place["timestamp"], calls[:1]))
        fields = {**place, "agent": self._agent, "turn": turn, "parent": self._parent, "cwd": word(extra.get("cwd"))}
        for call in calls:
            if name := word(call.get("function_name")):
                yield ToolCall(
                    name, parse_arguments(call.get("arguments")), identifier(call.get("tool_call_id")), **fields
                )
            else:
                yield Reader.bad_item("a tool call has no name", self._session)
        yield from self._observation(step, calls, place)

    def _observation(self, step: dict[str, Any], calls: list[dict[str, Any]], place: dict[str, Any]) -> Iterator[Item]:
        """A lone result that names no call answers the step's only call. A sub-agent runs inside its call."""
        results = [mapping(result) for result in as_list(mapping(step.get("observation")).get("results"))]
        by_id = {identifier(call.get("tool_call_id")): call for call in calls}
        for result in results:
            call_id, alone = identifier(result.get("source_call_id")), len(calls) == len(results) == 1
            call_id = next(iter(by_id)) if call_id is None and alone else call_id
            for reference in map(mapping, as_list(result.get("subagent_trajectory_ref"))):
                yield from self._child(_trajectory_id(reference), call_id)
            if call_id is None and not alone:
                if result.get("content") is not None:
                    yield Unsupported("an observation that names no call")
                continue
            content = NOT_RECORDED if result.get("content") is None else result_of(result["content"])
            error = _failed(result, by_id.get(call_id, {}), step if len(calls) == 1 else {})
            yield ToolResult(content, id=call_id, error=error, **place)

    def _child(self, child_id: str | None, parent: str | None) -> Iterator[Item]:
        for child in self._children.pop(child_id, ()):
            yield from _Trajectory(child, self._session, delegated=True, parent=parent).events()


def _trajectory_id(record: dict[str, Any]) -> str | None:
    return identifier(first(record, "trajectory_id", "session_id"))


def _failed(*holders: dict[str, Any]) -> bool | None:
    """The format has no field for failure, but some recorders put one under `extra`."""
    for extra in (mapping(holder.get("extra")) for holder in holders):
        if isinstance(flag := first(extra, "is_error", "tool_result_is_error"), bool):
            return flag
        if mapping(extra.get("invocation")).get("status") in ("error", "failed"):
            return True
    return None
