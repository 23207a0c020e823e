"""The answers that every coding agent understands."""

import json
from typing import Any, TypeAlias

from gatekeeper._hosts.hook.shapes import Objects
from gatekeeper._model.hosts import HOSTS

Output: TypeAlias = dict[str, Any]


def objects_to_nothing(word: str) -> bool:
    return False


class HookDialect:
    """The answers that only some hosts have are refused by `host.can_ask` and `can_rewrite`."""

    def __init__(self, name: str) -> None:
        self.host = HOSTS[name]
        self.coding_agent = name if self.host.spellings else None

    def deny(self, reason: str) -> Output:
        return before_output(permissionDecision="deny", permissionDecisionReason=reason)

    def ask(self, reason: str, rewritten: Any) -> Output:
        raise NotImplementedError

    def can_rewrite(self, sent: Any, rewritten: Any) -> bool:
        return True

    def rewrite(self, arguments: Any) -> Output:
        raise NotImplementedError

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = objects_to_nothing) -> Output:
        raise NotImplementedError

    def replace(self, event: dict[str, Any], result: Any, objects: Objects = objects_to_nothing) -> Output:
        """Where only a refusal can stand in for a result, the rewritten result is given as its text."""
        return self.withhold(event, reason_text(result))

    def has_failed(self, tool: str, response: Any) -> bool:
        return isinstance(response, dict) and response.get("isError") is True

    def on_failure(self, event: dict[str, Any], reason: str) -> Output | None:
        """What to print besides exit code 2, where that alone is not enough."""
        return None


def before_output(**fields: Any) -> Output:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def reason_text(result: Any) -> str:
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    # An empty reason makes the answer invalid, and the original is shown.
    return text if text.strip() else "(empty)"
