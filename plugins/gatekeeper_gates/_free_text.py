"""Telling from a field's name that it holds what somebody wrote, and not an address or an id."""

import re
from functools import lru_cache

# fmt: off
# Whatever stands under such a name is prose, even if it is an object.
_PROSE = frozenset((
    "abstract", "bio", "biography", "blurb", "body", "caption", "comment", "content", "desc", "description", "excerpt",
    "explanation", "feedback", "headline", "html", "instruction", "markdown", "memo", "message", "msg", "narration",
    "narrative", "note", "preview", "prompt", "purpose", "reason", "reference", "remark", "remittance", "review",
    "signature", "snippet", "subject", "summary", "tagline", "text", "title", "transcript", "unstructured",
))
# Prose if the value is text. As often, such a name holds records, whose own fields are judged in turn.
_PROSE_OR_RECORDS = frozenset((
    "about", "agenda", "alt", "annotation", "answer", "contents", "descriptor", "detail", "error", "footer", "greeting",
    "heading", "info", "information", "messages", "msgs", "paragraph", "plain", "post", "question", "quote",
    "raw", "reply", "topic", "tweet",
))
# As the last word, these name something about the prose: message_id, html_url, comment_author, reply_to.
_ABOUT_PROSE = frozenset((
    "account", "address", "at", "author", "bcc", "cc", "channel", "code", "count", "date", "email", "from", "guid",
    "header", "iban", "id", "key", "list", "name", "number", "owner", "path", "phone", "recipient", "sender", "time",
    "timestamp", "to", "ts", "type", "uid", "uri", "url", "user", "uuid",
))
# fmt: on
# Words that are often run together with another, as in plaintext or bodyhtml.
_STEMS = ("body", "comment", "description", "html", "message", "note", "remittance", "subject", "text", "title")


def is_free_text(name: str, *, holds_records: bool = False) -> bool:
    """By the words of `name`, in any casing: `body_text`, `bodyPreview`, `HTMLBody`, `Message-Body`."""
    # No field has a longer name, and the cache must not keep a text that stands as a key.
    return _is_free_text(name[-200:], holds_records)


@lru_cache(maxsize=4096)
def _is_free_text(name: str, holds_records: bool) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    if words[-1:] == ["list"] and not holds_records:
        words.pop()
    if not words or _among(words[-1], _ABOUT_PROSE):
        return False
    if holds_records:
        return any(word not in _PROSE_OR_RECORDS and word != "context" and _is_prose(word) for word in words)
    return any(_is_prose(word) or _among(word, _PROSE_OR_RECORDS) for word in words)


def _is_prose(word: str) -> bool:
    if _among(word, _PROSE) or word.removesuffix("s").endswith(_STEMS):
        return True
    return any(word.startswith(stem) and _among(word.removeprefix(stem), _PROSE | _PROSE_OR_RECORDS) for stem in _STEMS)


def _among(word: str, singulars: frozenset[str]) -> bool:
    return not singulars.isdisjoint((word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)))
