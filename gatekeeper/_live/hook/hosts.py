"""How each coding agent names its events, and the answers that it understands."""

import json
from typing import Any, ClassVar, TypeAlias

Output: TypeAlias = dict[str, Any]

# Values that select a variant of a built-in tool's output, which Claude Code validates before it accepts a replacement.
_VARIANT_KEYS = ("type", "mode", "status")


class Host:
    """The answers that only some hosts have are refused by `can_ask` and `can_rewrite`."""

    events: ClassVar[dict[str, str]]
    """The kind of each event that is judged: before, after, failure or prompt."""
    can_ask = False

    def deny(self, reason: str) -> Output:
        return _before(permissionDecision="deny", permissionDecisionReason=reason)

    def ask(self, reason: str, rewritten: Any) -> Output:
        raise NotImplementedError

    def can_rewrite(self, sent: Any, rewritten: Any) -> bool:
        return True

    def rewrite(self, arguments: Any) -> Output:
        raise NotImplementedError

    def withhold(self, event: dict[str, Any], reason: str) -> Output:
        raise NotImplementedError

    def replace(self, event: dict[str, Any], result: Any) -> Output:
        """Where only a refusal can stand in for a result, the rewritten result is given as its text."""
        return self.withhold(event, _text(result))

    def has_failed(self, response: Any) -> bool:
        return isinstance(response, dict) and response.get("isError") is True


class ClaudeCode(Host):
    events: ClassVar = {
        "PreToolUse": "before",
        "PostToolUse": "after",
        "PostToolUseFailure": "failure",
        "UserPromptSubmit": "prompt",
    }
    can_ask = True

    def ask(self, reason: str, rewritten: Any) -> Output:
        update = {} if rewritten is None else {"updatedInput": rewritten}
        return _before(permissionDecision="ask", permissionDecisionReason=reason, **update)

    def rewrite(self, arguments: Any) -> Output:
        # With "allow", the user's own permission prompt would be skipped.
        return _before(updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str) -> Output:
        if event["hook_event_name"] == "PostToolUseFailure":
            return _stop(reason)
        response = event.get("tool_response")
        if _is_mcp(event):
            shown = [{"type": "text", "text": reason}] if isinstance(response, list) else reason
        else:
            shown = _blanked(response, reason)
        return {"decision": "block", "reason": reason} | _after(shown)

    def replace(self, event: dict[str, Any], result: Any) -> Output:
        if event["hook_event_name"] == "PostToolUseFailure":
            return _stop("The policy would have rewritten this tool's error.")
        if _is_mcp(event) or _has_shape_of(result, event.get("tool_response")):
            return _after(result)
        # Claude Code would drop a replacement of another shape, and show the original.
        return _after(_blanked(event.get("tool_response"), _text(result)))


class Codex(Host):
    events: ClassVar = {"PreToolUse": "before", "PostToolUse": "after", "UserPromptSubmit": "prompt"}

    def rewrite(self, arguments: Any) -> Output:
        return _before(permissionDecision="allow", updatedInput=arguments)

    def withhold(self, event: dict[str, Any], reason: str) -> Output:
        return {"decision": "block", "reason": reason}


class Gemini(Host):
    events: ClassVar = {"BeforeTool": "before", "AfterTool": "after", "BeforeAgent": "prompt"}

    def deny(self, reason: str) -> Output:
        return {"decision": "deny", "reason": reason}

    def can_rewrite(self, sent: Any, rewritten: Any) -> bool:
        # The rewrite is merged into the input, one level deep.
        return isinstance(sent, dict) and sent.keys() <= rewritten.keys()

    def rewrite(self, arguments: Any) -> Output:
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}}

    def withhold(self, event: dict[str, Any], reason: str) -> Output:
        return self.deny(reason)

    def replace(self, event: dict[str, Any], result: Any) -> Output:
        return super().replace(event, result.get("llmContent", result) if isinstance(result, dict) else result)

    def has_failed(self, response: Any) -> bool:
        return isinstance(response, dict) and bool(response.get("error"))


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


def _blanked(value: Any, text: str) -> Any:
    """A value of the same shape that is empty but for `text`, which stands where most of its own text stood."""
    if isinstance(value, dict):
        others = [key for key, item in value.items() if not _is_variant(key, item)]
        fullest = max(others, key=lambda key: _text_length(value[key]), default=None)
        return value | {key: _blanked(value[key], text if key == fullest else "") for key in others}
    if isinstance(value, list):
        return [_blanked(max(value, key=_text_length), text)] if text and value else []
    if isinstance(value, str):
        return text
    return 0 if type(value) in (int, float) else value


def _text_length(value: Any) -> int:
    if isinstance(value, (dict, list)):
        return sum(map(_text_length, value.values() if isinstance(value, dict) else value))
    return len(value) + 1 if isinstance(value, str) else 0


def _is_variant(key: str, value: Any) -> bool:
    return key in _VARIANT_KEYS and isinstance(value, str) and len(value) <= 24 and value.replace("_", "").isalpha()


def _has_shape_of(value: Any, original: Any) -> bool:
    if isinstance(value, dict) and isinstance(original, dict):
        return value.keys() == original.keys() and all(
            value[key] == item if _is_variant(key, item) else _has_shape_of(value[key], item)
            for key, item in original.items()
        )
    if isinstance(value, list) and isinstance(original, list):
        return all(map(_has_shape_of, value, original))
    return type(value) is type(original) or {type(value), type(original)} == {int, float}
