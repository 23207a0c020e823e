"""Gemini's content parts, and what Gemini CLI's own messages say."""

import re
from hashlib import sha256
from typing import Any

from gatekeeper.plugin import HOSTS, Message
from gatekeeper_formats._recorded import as_list
from gatekeeper_formats._steps import mapping, text_of

_LISTED_FOLDER = re.compile(r"^(?:  - |I'm currently working in the directory: )(.+)$", re.MULTILINE)


def parts_with(content: Any, key: str) -> list[Any]:
    return [part[key] for part in as_list(content) if key in mapping(part)]


def user_messages(content: Any, *, from_agent: bool) -> list[Message]:
    text = text_of(content) or ""
    if not text and parts_with(content, "functionResponse"):
        return []
    (author, typed), *added = HOSTS["gemini"].split_prompt(text, from_agent=from_agent)
    first = Message("user", typed.rstrip("\n") or None, source=author)
    return [first, *(Message("user", part, source=source) for source, part in added)]


def folders_listed(content: Any) -> list[str]:
    """Those that the host's opening message may name as the workspace."""
    return _LISTED_FOLDER.findall(text_of(content) or "")


def working_folder(folders: list[Any], project_hash: Any) -> str | None:
    """A log states only the hash of the folder that the session runs in."""
    named = (each for each in folders if isinstance(each, str))
    return next((each for each in named if sha256(each.encode(errors="replace")).hexdigest() == project_hash), None)
