"""The answers that each coding agent understands."""

import json
from typing import Any, TypeAlias

from gatekeeper._hosts.hook.shapes import Objects, blanked, has_shape_of, reopened
from gatekeeper._model.hosts import HOSTS
from gatekeeper._model.hosts.table import Host

Output: TypeAlias = dict[str, Any]


def _to_nothing(word: str) -> bool:
    return False


class HookDialect:
    """The answers that only some hosts have are refused by `host.can_ask` and `can_rewrite`."""

    def __init__(self, host: Host) -> None:
        self.host = host

    def deny(self, reason: str) -> Output:
        return _before(permissionDecision="deny", permissionDecisionReason=reason)

    def ask(self, reason: str, rewritten: Any) -> Output:
        raise NotImplementedError

    def can_rewrite(self, sent: Any, rewritten: Any) -> bool:
        return True

    def rewrite(self, arguments: Any) -> Output:
        raise NotImplementedError

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = _to_nothing) -> Output:
        raise NotImplementedError

    def replace(self, event: dict[str, Any], result: Any, objects: Objects = _to_nothing) -> Output:
        """Where only a refusal can stand in for a result, the rewritten result is given as its text."""
        return self.withhold(event, _text(result))

    def has_failed(self, tool: str, response: Any) -> bool:
        return isinstance(response, dict) and response.get("isError") is True


class ClaudeCodeDialect(HookDialect):
    def ask(self, reason: str, rewritten: Any) -> Output:
        update = {} if rewritten is None else {"updatedInput": rewritten}
        return _before(permissionDecision="ask", permissionDecisionReason=reason, **update)

    def rewrite(self, arguments: Any) -> Output:
        # With "allow", the user's own permission prompt would be skipped.
        return _before(updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = _to_nothing) -> Output:
        if event["hook_event_name"] == "PostToolUseFailure":
            return _stop(reason)
        response = event.get("tool_response")
        if _is_mcp(event):
            shown = [{"type": "text", "text": reason}] if isinstance(response, list) else reason
        else:
            shown = blanked(response, reason, objects)
        return {"decision": "block", "reason": reason} | _after(shown)

    def replace(self, event: dict[str, Any], result: Any, objects: Objects = _to_nothing) -> Output:
        if event["hook_event_name"] == "PostToolUseFailure":
            return _stop("The policy would have rewritten this tool's error.")
        if _is_mcp(event) or has_shape_of(result, event.get("tool_response")):
            return _after(result)
        # Claude Code would drop a replacement of another shape, and show the original.
        kept, text = reopened(result) if isinstance(result, str) else (None, _text(result))
        return _after(blanked(event.get("tool_response"), _text(text) if kept is None else text, objects, kept))


class CodexDialect(HookDialect):
    def rewrite(self, arguments: Any) -> Output:
        return _before(permissionDecision="allow", updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = _to_nothing) -> Output:
        return {"decision": "block", "reason": reason}


class GeminiDialect(HookDialect):
    def deny(self, reason: str) -> Output:
        return {"decision": "deny", "reason": reason}

    def can_rewrite(self, sent: Any, rewritten: Any) -> bool:
        # The rewrite is merged into the input, one level deep.
        return isinstance(sent, dict) and sent.keys() <= rewritten.keys()

    def rewrite(self, arguments: Any) -> Output:
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}}

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = _to_nothing) -> Output:
        return self.deny(reason)

    def replace(self, event: dict[str, Any], result: Any, objects: Objects = _to_nothing) -> Output:
        if isinstance(result, str):
            kept, notice = reopened(result)
            if isinstance(kept, dict) and isinstance(kept.get("llmContent"), str):
                result = kept["llmContent"] + notice
        return super().replace(event, result.get("llmContent", result) if isinstance(result, dict) else result)

    def has_failed(self, tool: str, response: Any) -> bool:
        if not isinstance(response, dict):
            return False
        content = response.get("llmContent")
        last = content[-1] if isinstance(content, list) and content else content
        text = last.get("text") if isinstance(last, dict) else last
        return bool(response.get("error")) or self.host.command_failed(tool, text)


_KINDS = {"claude-code": ClaudeCodeDialect, "codex": CodexDialect, "gemini": GeminiDialect}
DIALECTS = {name: _KINDS[name](host) for name, host in HOSTS.items()}


def output_on_failure(host_name: str, sent: bytes, reason: str) -> Output | None:
    """What to print besides exit code 2, which in Claude Code alone does not keep a result from the model."""
    event, dialect = json.loads(sent), DIALECTS[host_name]
    is_result = dialect.host.events.get(event["hook_event_name"]) in ("after", "failure")
    return dialect.withhold(event, reason) if is_result and dialect.host.replaces_results else None


def _before(**fields: Any) -> Output:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def _after(shown: Any) -> Output:
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": shown}}


def _stop(reason: str) -> Output:
    advice = (
        "Claude Code cannot hide a failed tool's output, so the agent was stopped. Rewind or clear before going on."
    )
    return {"continue": False, "stopReason": f"{reason} {advice}"}


def _is_mcp(event: dict[str, Any]) -> bool:
    return str(event.get("tool_name")).startswith("mcp__")


def _text(result: Any) -> str:
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    # An empty reason makes the answer invalid, and the original is shown.
    return text if text.strip() else "(empty)"
