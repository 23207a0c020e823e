"""What LangChain's messages say of a reply or a result. LangSmith's runs hold the same messages."""

from typing import Any

from gatekeeper_formats._recorded import as_count, first
from gatekeeper_formats._steps import finish_reason, mapping


def reply_usage(message: dict[str, Any]) -> tuple[int | None, int | None]:
    metadata = mapping(message.get("response_metadata"))
    usage = mapping(first(message, "usage_metadata", "usage") or first(metadata, "token_usage", "tokenUsage", "usage"))
    return (
        as_count(first(usage, "input_tokens", "prompt_tokens", "promptTokens")),
        as_count(first(usage, "output_tokens", "completion_tokens", "completionTokens")),
    )


def reply_reason(message: dict[str, Any]) -> str | None:
    fields = {**message, **mapping(message.get("response_metadata"))}
    incomplete = mapping(fields.get("incomplete_details")).get("reason")
    return finish_reason(incomplete or first(fields, "finish_reason", "stop_reason", "stopReason", "done_reason"))


def tool_failed(message: dict[str, Any]) -> bool | None:
    status = message.get("status")
    return status == "error" if status in ("success", "error") else None
