"""Splitting text into words so that an address, a number, a host or a path is always one word."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache

# Scripts written without spaces: each character stands alone, so that an address next to one is still found.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTERS = rf"(?:[^\W{_UNSPACED}]++|[\u00ad\u0300-\u036f\u200b-\u200d\u2060])++"
_JOINER = r"""(?:(?!\.\.\.)[-.@+/\\%&~]{1,4}|['\u2019](?!s\b)|(?<=\d)[,:](?=\d))"""
_SCHEME = r"[a-z][a-z0-9+]{0,15}://"
_REST_OF_URL = r"""(?:[^\s<>"`\]\u3001\u3002\uff0c]*[^\s<>"`\]\u3001\u3002\uff0c.,;:!?)'*\u2019\u201d])"""
_WORD = (
    rf"{_SCHEME}\[?(?:[0-9a-f:]{{2,45}}\])?{_REST_OF_URL}"
    rf"|(?:[\w-]{{1,63}}+\.){{1,8}}+[a-z0-9-]{{1,63}}+(?::\d|/|[?#](?=\w)){_REST_OF_URL}?"
    rf"|(?:(?<![\w.])(?:[.~]{{0,2}}/\.?|\.|[-+](?=\d)))?{_LETTERS}(?:{_JOINER}{_LETTERS})*+"
    r"|\S"
)
_AMOUNT = r"-?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?"
_HOST = r"(?:(?:[^\W_][\w-]*+\.)++([^\W\d_]{2,}|xn--[\w-]+)|\d{1,3}(?:\.\d{1,3}){3})(?![\w-])"
# A display name goes unchecked, so it must not be able to hold a URL.
_MAILBOX = r"\s*+(?:(?:[^<>@/:.]|\.(?!\w))*+<([^<>\s@]++@[^<>\s@]++)>|([^<>\s@]++@[^<>\s@]++))\s*+"
# None of these is a top-level domain, so a word that ends in one is a file.
_FILE_ENDINGS = frozenset(
    {"csv", "doc", "docx", "gif", "htm", "html", "jpeg", "jpg", "js", "json", "log", "pdf", "png", "ppt", "pptx"}
    | {"svg", "toml", "ts", "txt", "xls", "xlsx", "xml", "yaml", "yml"}
)

_WORDS_LOOKED_FOR = 4
_compiled = cache(re.compile)


def words(text: str) -> list[str]:
    """Words and single marks, without letter case, URL schemes or a number's formatting."""
    return [word if word.isalpha() else _plain(word) for word in _split(text)]


def phrase(text: str) -> str:
    """The form in which two values are compared."""
    return " ".join(words(text))


def extracted(text: str, kinds: Collection[str]) -> Iterator[str]:
    """The `urls` and the `emails` in a text, as words."""
    for word in dict.fromkeys(_split(text)):
        if not word.isalpha() and _kind(word) in kinds:
            yield _plain(word)


def mailboxes(text: str) -> list[str]:
    """The addresses in a text that is nothing but addresses, with or without display names."""
    if "@" not in text:
        return []
    parts = re.split("[,;]", re.sub(r'"[\w ,;\'()-]*+"(?=\s*+<)', "", text))
    found = [_compiled(_MAILBOX).fullmatch(part) for part in parts if part.strip()]
    addresses = [match[1] or match[2] for match in found if match]
    return addresses if len(addresses) == len(found) else []


def possibly_in(text: str, phrases: Collection[str]) -> list[str]:
    """All of the phrases that are among the text's words, and maybe others. It is far quicker than splitting it."""
    # A word is a part of the text, but for the commas in a number.
    plain = _lowered(text).replace(",", "")
    starts = ((each, each.replace(",", "").split(" ", _WORDS_LOOKED_FOR)[:_WORDS_LOOKED_FOR]) for each in phrases)
    return [each for each, first_words in starts if all(word in plain for word in first_words)]


def lines_possibly_with(text: str, word: str) -> Iterator[str]:
    lines = zip(text.split("\n"), _lowered(text).replace(",", "").split("\n"), strict=True)
    bare = word.replace(",", "")
    return (line for line, plain in lines if bare in plain)


def _lowered(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _split(text: str) -> list[str]:
    return _compiled(_WORD).findall(_lowered(text).replace("mailto:", " "))


def _plain(word: str) -> str:
    if "/" in word:
        scheme = _compiled(_SCHEME).match(word)
        bare = word[scheme.end() :] if scheme else word
        return bare.removesuffix("/") or bare
    if word[-1].isdigit() and not word.isdigit() and _compiled(_AMOUNT).fullmatch(word):
        return (word.rstrip("0").rstrip(".") if "." in word else word).replace(",", "")
    return word


def _kind(word: str) -> str | None:
    if _compiled(_SCHEME).match(word):
        return "urls"
    if "@" in word and "/" not in word:
        return "emails"
    # Markdown's underscores and a user name may stand around a host.
    authority = word.strip("_./").partition("/")[0].rpartition("@")[2]
    host = _compiled(_HOST).match(authority)
    if host and host[1] not in _FILE_ENDINGS:
        return "urls"
    return "emails" if "@" in word else None
