"""Values as recorders write them, turned into the types that events declare."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar
from zlib import crc32

from gatekeeper.plugin import Accounted, Event, Lineage, RecordError, parse_container, to_number
from gatekeeper_formats._steps import mapping

Item: TypeAlias = Event | RecordError | Accounted
Arguments: TypeAlias = dict[str, Any] | str | None
Role: TypeAlias = Literal["system", "user", "assistant"]
_Entry = TypeVar("_Entry", bound=Hashable)

ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant", "agent": "assistant",
}  # fmt: skip

# Python's parser takes far more memory than the text, and arguments of this size are rare.
_LONGEST_REPR = 2**20


def as_list(value: Any) -> list[Any]:
    """A list as it is, nothing for None, and anything else as the only item, so that it is reported and not lost."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_count(value: Any) -> int | None:
    number = to_number(value)
    return None if number is None or number < 0 else int(number)


def first(record: dict[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def decoded(value: Any) -> Any:
    """JSON text of a list or an object as that value; anything else as it is."""
    parsed = parse_container(value) if isinstance(value, str) else None
    return value if parsed is None else parsed


def totals(input_tokens: Any, output_tokens: Any) -> dict[str, int] | None:
    counts = {"input": as_count(input_tokens), "output": as_count(output_tokens)}
    return {side: count for side, count in counts.items() if count is not None} or None


def plain_text(content: Any) -> str | None:
    """The text of content that is text or a list of parts; None if it has none."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    texts = [text for text in map(_text_of_part, content) if text is not None]
    return "\n".join(texts) if texts else None


def result_of(content: Any) -> Any:
    """Parts that are all text as one text. Anything else stays whole, so that gates see all of it."""
    if isinstance(content, list) and content and all(mapping(part).get("type") == "text" for part in content):
        return plain_text(content) or content
    return content


def masked_paths(arguments: Any, is_masked: Callable[[str], bool]) -> tuple[str, ...]:
    """The paths of the texts that a recorder hid or shortened."""
    return tuple(_masked(arguments, "", is_masked)) if isinstance(arguments, dict) else ()


def unseen(history: Iterable[_Entry], seen: Counter[_Entry]) -> Iterator[_Entry]:
    """What a repeated history adds to those before it. A second "yes" is new, though its text is not."""
    counts: Counter[_Entry] = Counter()
    for entry in history:
        counts[entry] += 1
        if counts[entry] > seen[entry]:
            seen[entry] += 1
            yield entry


def turn_name(number: int, opening: Any) -> str:
    """A turn of a session that may go on in another file, where turns are counted from 1 again."""
    return f"{number}-{crc32(json.dumps(opening, sort_keys=True).encode()):08x}"


def _text_of_part(part: Any) -> str | None:
    if isinstance(part, dict) and part.get("type", "text") in ("text", "input_text", "output_text"):
        part = first(part, "text", "content")
    return part if isinstance(part, str) else None


def python_literal(text: str) -> Any:
    from ast import literal_eval
    from warnings import catch_warnings

    if len(text) > _LONGEST_REPR:
        return None
    try:
        with catch_warnings(action="ignore"):
            return parse_container(json.dumps(literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _masked(value: Any, path: str, is_masked: Callable[[str], bool]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            step = f"[{json.dumps(key)}]" if not key.isidentifier() else f".{key}" if path else key
            yield from _masked(item, path + step, is_masked)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _masked(item, f"{path}[{position}]", is_masked)
    elif isinstance(value, str) and is_masked(value):
        yield path


def is_hidden(text: str) -> bool:
    return "__REDACTED__" in text or "[REDACTED]" in text or "[Scrubbed due to " in text


def fragment_of(ties: Iterable[str | None]) -> Lineage | None:
    """For a file with steps of these traces, sessions and calls. Another file may have more, or the same again."""
    named = [tie for tie in dict.fromkeys(ties) if tie]
    return Lineage(named[0], tuple(named[1:]), is_fragment=True) if named else None
