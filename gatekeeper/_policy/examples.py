"""The `examples` of a gate: small sessions, each call with the action that it should get."""

from typing import Any, NamedTuple

from gatekeeper._model.errors import RecordError, suggest
from gatekeeper._model.events import Event, ToolCall, ToolResult
from gatekeeper._model.native import native_events
from gatekeeper._model.settings import KeyPath, SettingError

_ACTIONS = ("allow", "mutate", "ask", "block", "unknown")
# A capture may have other keys, but in an example one is a slip that would make the test say something else.
_KEYS = (
    *("expect", "expect_arguments", "expect_result", "name", "type", "timestamp", "tool", "arguments", "id", "turn"),
    *(
        "parent",
        "agent",
        "coding_agent",
        "cwd",
        "masked",
        "resolved",
        "result",
        "error",
        "status",
        "approved",
        "role",
        "text",
        "source",
        "session",
        "caller",
    ),
)


class ExampleStep(NamedTuple):
    """One event. If it gets a verdict, `expect` has the acceptable actions, and `arguments` the rewrite expected."""

    event: Event
    expect: tuple[str, ...] = ()
    arguments: dict[str, Any] | None = None


def parse_examples(examples: list[dict[str, Any]]) -> list[list[ExampleStep]]:
    """Each example as a session. Raises `SettingError`."""
    return [_session(example, ("examples", position)) for position, example in enumerate(examples)]


def _session(example: dict[str, Any], path: KeyPath) -> list[ExampleStep]:
    if "calls" not in example:
        steps = _steps(example, path)
    else:
        _refuse_other_keys(example, ("calls", "name", "caller"), path)
        records = example["calls"]
        if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
            raise SettingError((*path, "calls"), "'calls' must be a list of tables")
        if "caller" in example:
            records = [{"caller": example["caller"]} | each if "tool" in each else each for each in records]
        steps = [step for at, record in enumerate(records) for step in _steps(record, (*path, "calls", at))]
    if not any(step.expect for step in steps):
        raise SettingError(path, "the example expects nothing", 'add expect = "block", or another action')
    return steps


def _steps(record: dict[str, Any], path: KeyPath) -> list[ExampleStep]:
    _refuse_other_keys(record, _KEYS, path)
    try:
        first, *rest = native_events(record, "example")
    except (RecordError, ValueError) as failure:
        raise SettingError(path, f"in this example, {failure}") from None
    steps = [ExampleStep(first, _actions(record, "expect", path), record.get("expect_arguments"))]
    steps += [ExampleStep(result, _actions(record, "expect_result", path)) for result in rest]
    if "expect_result" in record and not rest:
        raise SettingError((*path, "expect_result"), "'expect_result' needs a call with a 'result'")
    if "expect_arguments" in record and not (steps[0].expect and isinstance(first, (ToolCall, ToolResult))):
        raise SettingError((*path, "expect_arguments"), "'expect_arguments' needs a call with 'expect'")
    return steps


def _actions(record: dict[str, Any], key: str, path: KeyPath) -> tuple[str, ...]:
    actions = tuple(action.strip() for action in str(record[key]).split("|")) if key in record else ()
    for action in actions:
        if action not in _ACTIONS:
            raise SettingError((*path, key), f"unknown value '{action}' for '{key}'", suggest(action, _ACTIONS))
    return actions


def _refuse_other_keys(table: dict[str, Any], keys: tuple[str, ...], path: KeyPath) -> None:
    for key in table:
        if key not in keys:
            raise SettingError((*path, key), f"unknown key '{key}' in an example", suggest(key, keys))
