from typing import Any

from gatekeeper._hosts.hook.dialects.base import HookDialect, Output, objects_to_nothing
from gatekeeper._hosts.hook.shapes import Objects, reopened


class GeminiDialect(HookDialect):
    def deny(self, reason: str) -> Output:
        return {"decision": "deny", "reason": reason}

    def can_rewrite(self, sent: Any, rewritten: Any) -> bool:
        # Older versions merge the rewrite into the input, one level deep.
        return isinstance(sent, dict) and sent.keys() <= rewritten.keys()

    def rewrite(self, arguments: Any) -> Output:
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}}

    def withhold(self, event: dict[str, Any], reason: str, objects: Objects = objects_to_nothing) -> Output:
        return self.deny(reason)

    def replace(self, event: dict[str, Any], result: Any, objects: Objects = objects_to_nothing) -> Output:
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
