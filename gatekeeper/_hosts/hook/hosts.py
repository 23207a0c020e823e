"""How each coding agent names its events, and the answers that it understands."""

import json
import re
from typing import Any, ClassVar, TypeAlias

from gatekeeper._hosts.hook import prompts
from gatekeeper._hosts.hook.shapes import Objects, blanked, has_shape_of, reopened

Output: TypeAlias = dict[str, Any]

# Gemini CLI's own last lines, after whatever the command printed.
_EXIT_CODE = r"(?:\A|\n)Exit Code: (-?\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*(?:</\w+>\s*)?\Z"
_TRAILER_LENGTH = 1000


def _to_nothing(word: str) -> bool:
    return False


class Host:
    """The answers that only some hosts have are refused by `can_ask` and `can_rewrite`."""

    events: ClassVar[dict[str, str]]
    """The kind of each event that is judged: before, after, failure or prompt."""
    marks: ClassVar[prompts.Marks]
    can_ask = False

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


class ClaudeCode(Host):
    events: ClassVar = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "PostToolUseFailure": "failure",
        "UserPromptSubmit": "prompt",
    }
    marks = prompts.CLAUDE_CODE
    can_ask = True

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


class Codex(Host):
    events: ClassVar = {"PreToolUse": "before", "PostToolUse": "after", "UserPromptSubmit": "prompt"}
    marks = prompts.CODEX

    def rewrite(self, arguments: Any) -> Output:
        return _before(permissionDecision="allow", updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = _to_nothing) -> Output:
        return {"decision": "block", "reason": reason}


class Gemini(Host):
    events: ClassVar = {"BeforeTool": "before", "AfterTool": "after", "BeforeAgent": "prompt"}
    marks = prompts.GEMINI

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
        content = response.get("llmContent") if tool == "run_shell_command" else None
        last = content[-1] if isinstance(content, list) and content else content
        text = last.get("text") if isinstance(last, dict) else last
        code = re.search(_EXIT_CODE, text[-_TRAILER_LENGTH:]) if isinstance(text, str) else None
        return bool(response.get("error")) or (code is not None and code[1] != "0")


HOSTS: dict[str, Host] = {"claude-code": ClaudeCode(), "codex": Codex(), "gemini": Gemini()}


def output_on_failure(host_name: str, sent: bytes, reason: str) -> Output | None:
    """What to print besides exit code 2, which in Claude Code alone does not keep a result from the model."""
    event, host = json.loads(sent), HOSTS[host_name]
    is_result = host.events.get(event["hook_event_name"]) in ("after", "failure")
    return host.withhold(event, reason) if is_result and isinstance(host, ClaudeCode) else None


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
