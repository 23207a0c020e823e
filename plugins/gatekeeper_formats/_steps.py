"""What conversation formats are first turned into: events that have no session yet, and the parts that were broken."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from gatekeeper.plugin import (
    NOT_RECORDED,
    Accounted,
    Gap,
    Message,
    RecordError,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    Unsupported,
    parse_arguments,
)

MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a value of the wrong shape raises."""
MEDIA = frozenset(
    ("image", "image_url", "input_image", "audio", "input_audio", "output_audio", "video_url", "file", "input_file")
)

_LONGEST_KIND = 60
_FINISH_REASONS = {
    "stop": ("endturn", "stopsequence", "complete", "completed"),
    "tool_calls": ("toolcalls", "toolcall", "tooluse", "functioncall"),
    "length": ("maxtokens", "maxoutputtokens", "modelcontextwindowexceeded"),
    "content_filter": ("contentfilter", "contentfiltered", "safety", "refusal", "recitation", "blocklist", "spii",
                       "prohibitedcontent", "guardrailintervened"),
}  # fmt: skip
_OPENAI_NAMES = {other: name for name, others in _FINISH_REASONS.items() for other in others}

OPENING_RECORDS = 500
"""How far into a log to look for what ties it to others."""


class Broken(NamedTuple):
    """A part of a record that could not be read, and may have held calls."""

    cause: str


Step: TypeAlias = ToolCall | ToolResult | Message | Turn | SessionInfo | Gap | Unsupported | Accounted | Broken
_Part = TypeVar("_Part")


def each(parts: Iterable[_Part], read: Callable[[_Part], Iterable[Step]], what: str) -> Iterator[Step]:
    """The steps of all parts. One that cannot be read is `Broken`, and costs nothing else."""
    for part in parts:
        try:
            yield from read(part)
        except RecordError as failure:
            yield Broken(str(failure))
        except MISSHAPEN:
            yield Broken(f"{what} has the wrong shape")


def listed(value: Any, key: str) -> list[Any]:
    """A list that may be absent."""
    if value is not None and not isinstance(value, list):
        raise RecordError(f"'{key}' must be a list")
    return value or []


def mapping(value: Any) -> dict[str, Any]:
    """Details that nothing depends on are taken as absent if they are not an object."""
    return value if isinstance(value, dict) else {}


def word(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def identifier(value: Any) -> str | None:
    return str(value) if type(value) is int else word(value)


def moment(value: Any) -> str | float | None:
    return value if type(value) in (int, float) else word(value)


def tokens(usage: Any, *keys: str) -> int | None:
    """The sum of those of these counts that are there."""
    counts = [count for key in keys if type(count := mapping(usage).get(key)) is int]
    return sum(counts) if counts else None


def finish_reason(value: Any) -> str | None:
    """OpenAI's name for any provider's reason."""
    reason = word(value)
    if reason is None:
        return None
    reason = reason.rpartition(".")[2].lower()
    return _OPENAI_NAMES.get(reason.replace("_", "").replace("-", ""), reason)


def turn_of(reason: Any, usage: Any) -> Turn:
    """From either provider's words. Input includes cached tokens, which Anthropic counts apart."""
    read = tokens(usage, "prompt_tokens")
    if read is None:
        read = tokens(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    written = tokens(usage, "completion_tokens")
    return Turn(
        finish_reason=finish_reason(reason),
        input_tokens=read,
        output_tokens=tokens(usage, "output_tokens") if written is None else written,
    )


def call_of(name: Any, sent: Any, call_id: Any) -> ToolCall:
    if not word(name):
        raise RecordError("a tool call has no name")
    # Clients take empty text for a call with no arguments.
    return ToolCall(name, {} if sent == "" else parse_arguments(sent), identifier(call_id))


def free_text(text: Any) -> Any:
    """The arguments of a tool that takes text, not JSON."""
    return {"input": text} if isinstance(text, str) else text


def text_of(content: Any) -> str | None:
    """The text of a `content` that is text, a part or a list of parts."""
    if not isinstance(content, (list, dict)):
        return content if isinstance(content, str) else None
    texts = [_part_text(part) for part in (content if isinstance(content, list) else [content])]
    found = [text for text in texts if text is not None]
    return "\n".join(found) if found else None


def result_of(holder: dict[str, Any], key: str) -> Any:
    """A tool's output. Parts of text and media become their text; anything else stays as it is."""
    content = holder.get(key, NOT_RECORDED)
    parts = content if isinstance(content, list) else [content]
    if parts and all(map(_is_content_part, parts)) and (text := text_of(parts)) is not None:
        return text
    return content


def unknown(what: str, kind: Any) -> Unsupported:
    return Unsupported(f"{what} '{kind[:_LONGEST_KIND]}'" if isinstance(kind, str) else f"{what} (none)")


def _part_text(part: Any) -> str | None:
    if isinstance(part, dict):
        part = None if part.get("thought") else part.get("text", part.get("refusal"))
    return part if isinstance(part, str) else None


def _is_content_part(part: Any) -> bool:
    kind = word(mapping(part).get("type"))
    return kind in MEDIA or (kind in ("text", "input_text", "output_text") and isinstance(part.get("text"), str))
