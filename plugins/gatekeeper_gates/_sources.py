"""Settings that name earlier tools, and reading the parts of their results that a policy points at."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from gatekeeper.plugin import (
    NOT_RECORDED,
    ArgumentPaths,
    MissingEvidence,
    Outcome,
    PastCall,
    Place,
    SettingError,
    State,
    ToolCall,
    ToolPatterns,
    decode_result,
)
from gatekeeper_gates._occurrences import Occurrences, first_outcome

_LONGEST_AT_HAND = 2**16
_AT_HAND: deque[tuple[str, str, Any]] = deque(maxlen=8)


class SourceTable(TypedDict):
    tool: str | list[str]
    decode: NotRequired[Literal["json", "yaml", "python", "text"]]
    fields: NotRequired[str | list[str]]


def tool_patterns(names: str | Sequence[str], *setting: str | int) -> ToolPatterns:
    """Raises `SettingError` for what could match no tool, since the gate would then never hear of one."""
    patterns = ToolPatterns(names)
    if not patterns.written:
        raise SettingError(setting, f"'{setting[0]}' names no tool")
    for name in patterns.written:
        if not name or name != name.strip() or "," in name or "|" in name or name.startswith(".*"):
            hint = 'give a list of names or globs, such as ["read_file", "get_*"]'
            raise SettingError(setting, f"'{name}' is not a tool name or a glob", hint)
    return patterns


class Source:
    """One item of `trusted` or `sources`."""

    def __init__(self, written: str | SourceTable, *setting: str | int) -> None:
        table: SourceTable = {"tool": written} if isinstance(written, str) else written
        self.tools = tool_patterns(table["tool"], *setting)
        self.decode = table.get("decode")
        self.fields: ArgumentPaths | None = None
        if "fields" in table:
            if self.decode == "text":
                raise SettingError((*setting, "fields"), "text has no fields", "decode it as json, yaml or python")
            try:
                paths = ArgumentPaths(table["fields"], "fields").written
            except SettingError:
                hint = "name paths in the result, such as sender or items[*].id"
                raise SettingError((*setting, "fields"), "'fields' must be one or more paths", hint) from None
            self.fields = ArgumentPaths([f"result{'' if path[0] == '[' else '.'}{path}" for path in paths])

    def reads_like(self, other: "Source") -> bool:
        """Whether it takes the same from a result."""
        fields, other_fields = (each.fields and set(each.fields.steps) for each in (self, other))
        return self.decode == other.decode and fields == other_fields

    def made_up_calls(self, text: str) -> Iterator[dict[str, Any]]:
        """For a probe: calls whose results hold `text` where this source looks."""
        places = [steps[1:] for steps in self.fields.steps] if self.fields else [("value",)]
        results: list[Any] = [_nested(steps, text) for steps in places]
        results.append(text)
        yield from ({"tool": tool, "result": result} for result in results for tool in self.tools.written)

    def select(self, result: Any) -> list[Any]:
        """The named fields, or else the whole result. Raises `ValueError` if it lacks the form or every field."""
        if self.decode is None and self.fields is None:
            return [_structure(part) for part in _parts(result)]
        decoded = [_decoded(part, self.decode or "json") for part in _parts(result)]
        if self.fields is None:
            return decoded
        found = [value for part in decoded for _, value in self.fields.values(ToolCall("", {"result": part}))]
        selected = [value for value in found if value is not None]
        if not selected and not any(_has(part, steps[1:]) for part in decoded for steps in self.fields.steps):
            raise ValueError("the result has none of the fields")
        return selected


def _decoded(part: Any, how: Any) -> Any:
    """Several gates, of two policies, read each result in turn. Equal text in another result is decoded anew."""
    if not (isinstance(part, str) and len(part) <= _LONGEST_AT_HAND):
        return decode_result(part, how)
    for text, earlier_how, value in tuple(_AT_HAND):
        if text is part and earlier_how == how:
            return value
    _AT_HAND.append((part, how, value := decode_result(part, how)))
    return value


def is_among(source: Source, others: Sequence[Source]) -> bool:
    """Whether whatever `source` takes from a call, one of the `others` takes too."""
    alike = [name for other in others if other.reads_like(source) for name in other.tools.written]
    return ToolPatterns(alike).covers(source.tools)


def _nested(steps: Sequence[object], value: Any) -> Any:
    for step in reversed(steps):
        value = {step: value} if isinstance(step, str) else [value] * (step + 1 if isinstance(step, int) else 1)
    return value


def _has(value: Any, steps: Sequence[object]) -> bool:
    """Whether a path fits a value. A null or an empty list on the way does, and a key that is not there does not."""
    value = _structure(value)
    if not steps or value is None or value in ([], {}):
        return True
    step, rest = steps[0], steps[1:]
    if isinstance(value, list):
        return any(_has(item, steps if isinstance(step, str) else rest) for item in value)
    if not isinstance(value, dict):
        return False
    if isinstance(step, str):
        return step in value and _has(value[step], rest)
    return _has(value, rest) or any(_has(item, rest) for item in value.values() if item)


def leaves(value: Any, *, keys: bool = False) -> Iterator[str]:
    """Each text and number in a value, as text."""
    if isinstance(value, dict):
        for key, item in value.items():
            if keys:
                yield str(key)
            yield from leaves(item, keys=keys)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from leaves(item, keys=keys)
    elif value is not None:
        yield str(value)


def note_unseen(state: State, past: PastCall, outcome: Outcome, *, matters: bool = True) -> None:
    """Keep count of the results that the model saw more of than the capture holds."""
    unseen = Occurrences(state, "unseen")
    if not first_outcome(state, past.number, final=outcome.status != "unknown"):
        unseen.remove(past.number, certain=False)
    if matters and (outcome.result is NOT_RECORDED or outcome.masked):
        unseen.add(past.number, certain=False)


def _structure(part: Any) -> Any:
    try:
        parsed = Place("result", ()).container(part) if isinstance(part, str) else None
    except MissingEvidence as failure:
        raise ValueError(str(failure)) from None
    return part if parsed is None else parsed


def _blocks(result: Any) -> Any:
    return result.get("content") if isinstance(result, dict) else result


def _is_blocks(result: Any) -> bool:
    blocks = _blocks(result)
    return (
        isinstance(blocks, list)
        and bool(blocks)
        and all(isinstance(block, dict) and block.keys() == {"type", "text"} for block in blocks)
        and all(block["type"] == "text" for block in blocks)
        and (blocks is result or result.keys() <= {"content", "isError"})
    )


def _parts(result: Any) -> list[Any]:
    """MCP servers and model APIs wrap a tool's own output in text blocks."""
    return [block["text"] for block in _blocks(result)] if _is_blocks(result) else [result]
