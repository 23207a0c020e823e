"""Whether values that a function takes as `*args` could be the ones that a gate looks for by name.

A call that puts values in `*a` is blocked, and not recorded, if no gate names `a` and the tool has a condition, a
schema or a gate whose `arg` the call lacks. With no named parameter beside `*a` and `**k`, any call gate is enough.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._gate.paths import ArgumentPaths
from gatekeeper._live.binding import Binding
from gatekeeper._live.plain import attributes_of

_DEEPEST = 4


class UnnamedValues:
    """A gate lets a call pass that lacks its argument, which is wrong if the value came without its name."""

    def __init__(self, policy: Policy, tool: str, binding: Binding) -> None:
        self._name = name = binding.variadic
        gates = [each.gate for each in compiled_of(policy).gates if tool in each.tools] if name else []
        gates = [gate for gate in gates if gate.stage != "result" or gate.when]
        paths = (path for gate in gates if gate.stage != "result" for path in _paths_in(gate, 0))
        self._wanted = {re.split(r"[.\[]", path)[0] for path in paths} - {"*", "**"}
        # These read arguments without listing them, and so can a plugin, so a bare wrapper is not taken on trust.
        unlisted = [gate for gate in gates if gate.when or gate.type in ("cel", "schema")]
        self._is_doubtful = bool(unlisted or (gates and binding.only_forwards))
        written = repr([[gate.when, getattr(gate, "expression", "")] for gate in unlisted])
        self._is_known = name in self._wanted or re.search(rf"\bargs\.{name}\b", written) is not None

    def problem(self, judged: Mapping[str, Any]) -> str | None:
        if self._name is None or self._is_known or not judged.get(self._name):
            return None
        if self._is_doubtful or self._wanted - judged.keys():
            return (
                f"the values in *{self._name} have no names for the gates to check; "
                "pass them by keyword, or give the wrapper its function's signature with functools.wraps"
            )
        return None


def _paths_in(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, ArgumentPaths):
        yield from value.written
    elif depth < _DEEPEST:
        members = value if isinstance(value, dict) else attributes_of(value)
        for part in value if isinstance(value, (list, tuple)) else members.values():
            yield from _paths_in(part, depth + 1)
