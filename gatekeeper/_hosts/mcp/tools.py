"""What the server's tool list and the policy say about each tool."""

from collections.abc import Sequence
from typing import Any, NoReturn

from gatekeeper._engine.plan import Plans
from gatekeeper._engine.sessionless import judge_by
from gatekeeper._hosts.mcp.wire import Json, folded, mapping, misspelt
from gatekeeper._model.events import ToolCall


class Tools:
    """With `hide_blocked`, tools that no call could get past the policy are left out of lists."""

    def __init__(self, plans: Plans, *, hide_blocked: bool) -> None:
        self._plans = plans
        self._hide_blocked = hide_blocked
        self._listed: dict[str, Json] = {}

    def listed(self, page: Json) -> Json:
        """Take note of a `tools/list` result. Returns the very same object unless it hides a tool."""
        tools = page.get("tools")
        if not isinstance(tools, list):
            return page
        named = {tool["name"]: tool for tool in tools if isinstance(mapping(tool).get("name"), str)}
        self._listed |= named
        hidden = [name for name in named if self._hide_blocked and self._is_always_blocked(name)]
        return page | {"tools": [tool for tool in tools if mapping(tool).get("name") not in hidden]} if hidden else page

    def input_schema(self, tool: str) -> Json:
        return mapping(self._listed.get(tool, {}).get("inputSchema"))

    def objection(self, tool: str, arguments: Any) -> str | None:
        """Why the server might not read these arguments as the gates do. Go, for one, takes `Amount` for `amount`."""
        if not isinstance(arguments, dict):
            return "the arguments are not an object"
        if _has_twins(arguments):
            return "two keys in the arguments differ only in letter case"
        properties = mapping(self.input_schema(tool).get("properties"))
        paths: list[Sequence[object]] = [(name,) for name in properties]
        paths += [steps for gate in self._plans[tool].calls.gates if gate.paths for steps in gate.paths.steps]
        name = _misspelt_on(paths, arguments)
        return None if name is None else f"an argument differs from {name!r} only in letter case"

    def accepts(self, tool: str, before: Any, after: Any) -> bool:
        """Whether a client that checks structured content will take `after` in place of `before`."""
        if tool not in self._listed:
            return _same_shape(before, after)
        if (schema := self._listed[tool].get("outputSchema")) is None:
            return isinstance(after, dict) or type(after) is type(before)
        import jsonschema_rs

        try:
            return jsonschema_rs.validator_for(schema, validate_formats=True, retriever=_offline).is_valid(after)
        except ValueError:
            return False

    def promises_structure(self, tool: str) -> bool:
        """Whether a client may insist on structured content."""
        return tool not in self._listed or self._listed[tool].get("outputSchema") is not None

    def _is_always_blocked(self, tool: str) -> bool:
        pipeline, by_name = self._plans[tool].calls, []
        for gate in pipeline.gates:
            if gate.can_rewrite and not pipeline.recheck:
                break  # Its rewrite would win over any later block.
            reads_nothing = gate.gate.reads is not None and not gate.gate.reads
            if reads_nothing and not (gate.readers or gate.has_conditions or gate.can_rewrite):
                by_name.append(gate)
        verdict = judge_by(by_name, ToolCall(tool, {}))
        return verdict.action == "block" and not verdict.error


def _has_twins(value: Any) -> bool:
    if isinstance(value, dict):
        return len(set(map(folded, value))) < len(value) or any(map(_has_twins, value.values()))
    return isinstance(value, list) and any(map(_has_twins, value))


def _misspelt_on(paths: list[Sequence[object]], value: Any) -> str | None:
    if not (paths := [path for path in paths if path]):
        return None
    if isinstance(value, list):
        inside = [path if isinstance(path[0], str) else path[1:] for path in paths]
        return next(filter(None, (_misspelt_on(inside, item) for item in value)), None)
    if not isinstance(value, dict):
        return None
    deeper = (
        _misspelt_on([path[1:] for path in paths if path[0] == key or not isinstance(path[0], str)], item)
        for key, item in value.items()
    )
    return misspelt(value, {path[0] for path in paths if isinstance(path[0], str)}) or next(filter(None, deeper), None)


def _same_shape(before: Any, after: Any) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return before.keys() == after.keys() and all(_same_shape(item, after[key]) for key, item in before.items())
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(_same_shape, before, after))
    return type(before) is type(after)


def _offline(address: str) -> NoReturn:
    raise ValueError("schemas are never fetched")
