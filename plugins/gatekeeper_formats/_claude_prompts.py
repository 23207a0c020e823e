"""Who wrote a line of Claude Code's that has the user's role, and what its hook was told."""

import re
from typing import Any, Literal

from gatekeeper.plugin import HOSTS, Message
from gatekeeper_formats._steps import mapping, text_of

_HOST = HOSTS["claude-code"]
_HOST_FLAGS = ("isMeta", "isCompactSummary", "isSynthetic", "isVisibleInTranscriptOnly")
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below")
_COMMAND = re.compile(
    r"(?:<command-message>[^<]*</command-message>\s*)?<command-name>([^<]*)</command-name>\s*"
    r"(?:<command-message>[^<]*</command-message>\s*)?(?:<command-args>(.*)</command-args>\s*)?",
    re.DOTALL,
)


def user_messages(line: dict[str, Any], *, from_agent: bool, after_caveat: bool) -> list[Message]:
    """One for each author. A command that follows a caveat ran in the host alone, and was no prompt."""
    content = line["message"]["content"]
    by_source: dict[Literal["human", "agent", "host"], list[str]] = {}
    origin = mapping(line.get("origin")).get("kind", "human")
    from_agent = from_agent or origin in ("coordinator", "peer")
    texts = list(filter(None, map(text_of, content if isinstance(content, list) else [content])))
    for text in texts or [""]:
        command = _COMMAND.fullmatch(text)
        by_host = any(map(line.get, _HOST_FLAGS)) or (command is not None and after_caveat)
        typed = " ".join(filter(None, command.groups())) if command else text
        for author, part in [("host", text)] if by_host else _HOST.split_prompt(typed, from_agent=from_agent):
            source: Any = "host" if author == "human" and origin != "human" else author
            by_source.setdefault(source, []).append(part)
    return [Message("user", "\n".join(parts) or None, source=source) for source, parts in by_source.items()]


def is_caveat(line: dict[str, Any]) -> bool:
    return (text_of(line["message"]["content"]) or "").startswith(_CAVEATS)
