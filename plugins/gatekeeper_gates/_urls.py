"""The hosts that URLs lead to: of a value that is one URL, and of those that stand in text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple

from gatekeeper_gates._hosts import canonical_host, is_ip_address

NO_HOST: Final = ""
"""Of a relative URL, or one such as `about:blank`. None stands for a host that is not clear."""

# Without a scheme only the ending tells a host from `notes.txt` or `user.name`.
_SURE_ENDINGS = frozenset((
    "com", "org", "net", "edu", "gov", "mil", "io", "biz", "xyz", "onion", "internal", "test", "example", "invalid",
    "au", "br", "ca", "ch", "cn", "de", "es", "eu", "fr", "jp", "kr", "nl", "ru", "se", "tk", "uk",
))  # fmt: skip
_ENDINGS_BEFORE_A_PATH = frozenset((
    "app", "dev", "info", "local", "localhost", "cloud", "site", "online", "top", "tech", "link", "live", "shop",
    "store", "page", "club", "pro", "run",
))  # fmt: skip
_NOT_COUNTRIES = frozenset(("js", "ts", "py", "md", "rb", "go", "cs", "db", "gz", "rs"))
_PADDING = "".join(map(chr, range(33)))


class Link(NamedTuple):
    """`sure` is false for a dotted word that could be a host but is more likely a file or an identifier."""

    host: str | None
    offset: int = 0
    sure: bool = True


class _Syntax:
    def __init__(self) -> None:
        self.start = re.compile(r"(?:([a-z][a-z0-9+.-]*+):)?//", re.IGNORECASE | re.ASCII)
        self.hostless = re.compile(
            r"(?:about|data|mailto|tel):|file:/(?:[^/\\]|//(?![/\\]))|[?#]|\.{0,2}/(?![/\\\s])", re.I
        )
        self.authority = re.compile(r"[^/?#]*+")
        self.parts = re.compile(r"(?:([\w.~%!$&*+=:-]*+)@)?(\[[^\]]*+\]|[^:@]++)(?::[0-9]*+)?")
        self.odd_web_scheme = re.compile(r"(?:https?|wss?|ftp):", re.IGNORECASE)
        # The lookahead leaves the authority unread, since another URL may start in it.
        self.in_text = re.compile(
            r"""(?:://|:(?:(?<=http:)|(?<=https:))(?=[/\\]|[\w-]++\.\w)|//(?<![^\s"'(=]//)(?=[\w-]++\.\w))"""
            r"(?=([/\\]*+[^\s/?#]{0,2048}+))",
            re.IGNORECASE,
        )
        self.end_in_text = re.compile(r"""[<>|]|\]\(|["'`)][,;:)\]}]|\)\[|[,;]["']?[a-z]++:$|(?:\\[nrt"'])++\W*+$""")
        self.after_scheme = re.compile(r"""//[^\s"'<>)]*+""")
        self.bare = re.compile(r"(?<![\w./\\%-])[\w-]++(?:[.\u3002][\w-]++)++(?!\()(\.?(?::[0-9]++)?/|:[0-9]|:(?=\w))?")
        self.further_url = re.compile(r"\s|[,;|][a-z]++://", re.IGNORECASE)


_syntax = cache(_Syntax)


def links_of_url(value: str) -> Iterator[Link]:
    """For a value that a tool opens. More URLs after the first count too, in case the tool splits the value."""
    url = value.strip(_PADDING)
    if url:
        yield Link(_host_of(url))
        if further := _syntax().further_url.search(url):
            for link in links_in_text(url[further.start() :]):
                yield link._replace(offset=link.offset + further.start())


def _host_of(url: str) -> str | None:
    syntax = _syntax()
    if start := syntax.start.match(url):
        scheme = (start[1] or "").lower()
        if scheme not in ("file", "javascript", "data"):
            return _host_in(_authority(url, start.end()))
    if syntax.hostless.match(url):
        return NO_HOST
    authority = _authority(url, 0)
    # `a:b@c` is a scheme and a path to a browser and a login to curl, and `https:/c` has a host only to some.
    if start or authority.endswith(":") or syntax.odd_web_scheme.match(url) or ":" in authority.rpartition("@")[0]:
        return None
    return _host_in(authority)


def _authority(url: str, start: int) -> str:
    found = _syntax().authority.match(url, start)
    return found[0] if found else ""


def _host_in(authority: str) -> str | None:
    """Only the form that all parsers split alike: no backslash, blank or second @, and no escape in the host."""
    parts = _syntax().parts.fullmatch(authority)
    return canonical_host(parts[2]) if parts else None


def links_in_text(text: str) -> Iterator[Link]:
    """URLs with a scheme, and then the dotted words outside them."""
    syntax = _syntax()
    if ":" in text or "//" in text:
        if _hides_its_host(text):
            yield Link(None)
        for found in syntax.in_text.finditer(text):
            if link := _link_at(found):
                yield link
        text = syntax.after_scheme.sub(lambda url: " " * len(url[0]), text)
    if "." in text or "\u3002" in text:
        yield from filter(None, map(_bare_link, syntax.bare.finditer(text)))


def _hides_its_host(text: str) -> bool:
    """Whether text that reads as a URL and more words would lead elsewhere if a tool opened all of it."""
    url = text.strip(_PADDING)
    joined = url.replace("\t", "").replace("\n", "").replace("\r", "")
    start = _syntax().start.match(joined)
    if start is None or not start[1]:
        return False
    authority = _authority(joined, start.end())
    if " " in authority:
        return "@" in authority and _host_in(authority.rpartition("@")[2]) is not None
    return not url.startswith(start[0] + authority) and _host_in(authority) is not None


def _link_at(found: re.Match[str]) -> Link | None:
    authority, offset = found[1], found.end()
    before = found.string[max(0, found.start() - 5) : found.start()].lower()
    if authority.startswith(("/", "\\")) or found[0] == ":":
        # Browsers take any number of slashes after a web scheme. After another, as in file:///, a path follows.
        return Link(None, offset) if before.endswith(("http", "https", "ws", "wss", "ftp")) else None
    if len(authority) >= 2048:
        return Link(None, offset)
    if "@" not in authority and (end := _syntax().end_in_text.search(authority)):
        authority = authority[: end.start()]
    authority = authority.rstrip(".,;:!*_~\"'`)}>\u201d\u2019\u3002" + ("" if "[" in authority else "]"))
    if not authority:
        return None
    host = _host_in(authority)
    # After two bare slashes, a comment is as likely as a URL.
    return Link(host, offset, found[0] != "//" or host is None or _looks_like_host(host, has_path=True))


def _bare_link(found: re.Match[str]) -> Link | None:
    tail, start = found[1] or "", found.start()
    text, name = found.string, found[0].removesuffix(tail)
    is_mail_address = text.startswith("@", found.end()) or (text[start - 1 : start] == "@" and not tail)
    host = None if is_mail_address else canonical_host(name)
    if host is None:
        doubtful = not is_mail_address and not name.isascii() and _looks_like_host(name.lower(), has_path=False)
        return Link(None, start) if doubtful else None
    if is_ip_address(host):
        # 1.5 and 3.11.7 are addresses only in a URL, and four numbers may be a version.
        return Link(host, start, len(tail) > 1 or tail == "/" or name == text) if name == host else None
    return Link(host, start, _looks_like_host(host, has_path=tail.endswith("/")))


def _looks_like_host(name: str, *, has_path: bool) -> bool:
    ending = name.rpartition(".")[2]
    if name.startswith(("www.", "xn--")) or ending in _SURE_ENDINGS or ending.startswith("xn--"):
        return True
    is_country = len(ending) == 2 and ending.isalpha() and ending not in _NOT_COUNTRIES
    return has_path and (is_country or ending in _ENDINGS_BEFORE_A_PATH or is_ip_address(name))
