from typing import Any

from gatekeeper._hosts.hook.dialects.base import HookDialect, Output, before_output, objects_to_nothing, reason_text
from gatekeeper._hosts.hook.shapes import Objects, blanked, has_shape_of, reopened


class ClaudeCodeDialect(HookDialect):
    def ask(self, reason: str, rewritten: Any) -> Output:
        update = {} if rewritten is None else {"updatedInput": rewritten}
        return before_output(permissionDecision="ask", permissionDecisionReason=reason, **update)

    def rewrite(self, arguments: Any) -> Output:
        # With "allow", the user's own permission prompt would be skipped.
        return before_output(updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = objects_to_nothing) -> Output:
        if event["hook_event_name"] == "PostToolUseFailure":
            return stop(reason)
        response = event.get("tool_response")
        if _is_mcp(event):
            shown = [{"type": "text", "text": reason}] if isinstance(response, list) else reason
        else:
            shown = blanked(response, reason, objects)
        return {"decision": "block", "reason": reason} | _after(shown)

    def replace(self, event: dict[str, Any], result: Any, objects: Objects = objects_to_nothing) -> Output:
        if event["hook_event_name"] == "PostToolUseFailure":
            return stop("The policy would have rewritten this tool's error.")
        if _is_mcp(event) or has_shape_of(result, event.get("tool_response")):
            return _after(result)
        # Claude Code would drop a replacement of another shape, and show the original.
        kept, text = reopened(result) if isinstance(result, str) else (None, reason_text(result))
        return _after(blanked(event.get("tool_response"), reason_text(text) if kept is None else text, objects, kept))

    def on_failure(self, event: dict[str, Any], reason: str) -> Output | None:
        # Exit code 2 does not keep a result from the model.
        kind = self.host.events.get(event["hook_event_name"])
        if kind == "batch":
            return {"continue": False, "stopReason": reason}
        return self.withhold(event, reason) if kind in ("after", "failure") else None


def _after(shown: Any) -> Output:
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": shown}}


def stop(reason: str) -> Output:
    """Current versions obey this only at the end of a batch of calls."""
    advice = "Claude Code cannot hide a failed tool's output, so the agent was stopped. Start a new conversation."
    return {"continue": False, "stopReason": f"{reason} {advice}"}


def _is_mcp(event: dict[str, Any]) -> bool:
    return str(event.get("tool_name")).startswith("mcp__")
