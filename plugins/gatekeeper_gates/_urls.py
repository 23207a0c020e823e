"""The hosts that URLs lead to: of a value that is one URL, and of those that stand in text.

In prose, lines that follow a URL count only if they could join it into a host. So a sign-off passes, and so does a
rare ending that is split over two lines (`.co`, then `ffee`).
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple

from gatekeeper_gates._hosts import canonical_host, is_ip_address

NO_HOST: Final = ""
"""Of a relative URL, or one such as `about:blank`. None stands for a host that is not clear."""

# Without a scheme only the ending tells a host from `notes.txt` or `user.name`.
_SURE_ENDINGS = frozenset((
    "com", "org", "net", "edu", "gov", "mil", "io", "biz", "xyz", "onion", "internal", "test", "example", "invalid",
    "ae", "ai", "au", "be", "bg", "br", "by", "ca", "cf", "ch", "cn", "co", "cz", "de", "dk", "ee", "es", "eu", "fi",
    "fm", "fr", "ga", "gg", "gq", "gr", "hk", "hu", "ie", "il", "ir", "jp", "ke", "kr", "kz", "lu", "lv", "ly", "me",
    "mx", "my", "ng", "nl", "nu", "nz", "ph", "pw", "ro", "ru", "se", "sg", "sk", "su", "tk", "tv", "tw", "ua", "uk",
    "us", "vn", "za", "asia", "buzz", "club", "cyou", "icu", "mobi", "online", "shop", "tech", "vip", "website",
))  # fmt: skip
# These also end the names of files and attributes, so something else must show that a host is meant.
_LIKELY_ENDINGS = frozenset((
    "app", "dev", "info", "local", "localhost", "cloud", "site", "top", "link", "live", "store", "page", "pro", "run",
    "blog", "click", "email", "fun", "help", "host", "life", "mov", "news", "space", "support", "today", "work",
    "world", "zip", "community", "company", "computer", "education", "network", "organic",
))  # fmt: skip
_NOT_COUNTRIES = frozenset(("js", "ts", "py", "md", "rb", "go", "cs", "db", "gz", "rs"))
# Dashes, quotes and brackets of typeset text. No top-level domain has one.
_TYPESET = (
    "\u2013\u2014\u2015\u2018\u2019\u201c\u201d\u00ab\u00bb\u3001\u300d\u300f\u3011\uff01\uff08\uff09\uff0c\uff1b"
)
_PADDING = "".join(map(chr, range(33)))


class Link(NamedTuple):
    """`sure` is false for a dotted word that could be a host but is more likely a file or an identifier."""

    host: str | None
    offset: int = 0
    sure: bool = True


class _UrlSyntax:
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
            r"""(?:://|:(?:(?<=http:)|(?<=https:))(?=[/\\]|[\w-]++\.\w)|//(?<![^\s"'`(<=]//)(?=[\w-]++\.\w))"""
            r"(?=([/\\]*+[^\s/?#]{0,2048}+))",
            re.IGNORECASE,
        )
        # Where Markdown, HTML or CSS expects a URL, two slashes of either kind start a host.
        self.in_markup = re.compile(
            r"""(?:(?:\]\(|(?m:^) {0,3}\[[^\]\n]{1,99}+\]:)\s{0,8}+<?"""
            r"""|\b(?:src|srcset|href|action|poster) ?= ?["']?|\burl\(["']?)"""
            r"""([/\\]{2,}+)(?=([^\s/?#"'<>)]{1,2048}+))""",
            re.IGNORECASE,
        )
        self.next_words = re.compile(rf"[{_TYPESET}][\w{_TYPESET}-]*+")
        self.invitation = re.compile(
            r"\b(?:(?:go|head|browse|navigate) to|(?:log|sign) ?(?:in|on|up) (?:at|to|on)|visit|curl|wget):? $", re.I
        )
        self.end_in_text = re.compile(r"""[<>|]|\]\(|["'`)][,;:)\]}]|\)\[|[,;]["']?[a-z]++:$|(?:\\[nrt"'])++\W*+$""")
        self.after_scheme = re.compile(r"""//[^\s"'<>)]*+""")
        self.bare = re.compile(r"(?<![\w./\\%-])[\w-]++(?:[.\u3002][\w-]++)++(?!\()(\.?(?::[0-9]++)?/|:[0-9]|:(?=\w))?")
        self.further_url = re.compile(r"\s|[,;|][a-z]++://", re.IGNORECASE)


_syntax = cache(_UrlSyntax)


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


def links_in_text(text: str, *, is_prose: bool = False) -> Iterator[Link]:
    """URLs with a scheme, and then the dotted words outside them. Unless it is prose, a tool may open all of it."""
    syntax = _syntax()
    if "//" in text or "\\" in text:
        for found in syntax.in_markup.finditer(text):
            yield Link(_host_in(found[2]) if found[1] == "//" else None, found.end())
    if ":" in text or "//" in text:
        if hidden := _hidden_link(text, is_prose):
            yield hidden
        for found in syntax.in_text.finditer(text):
            if link := _link_at(found):
                yield link
        text = syntax.after_scheme.sub(lambda url: " " * len(url[0]), text)
    if "." in text or "\u3002" in text:
        yield from filter(None, map(_bare_link, syntax.bare.finditer(text)))


def _hidden_link(text: str, is_prose: bool) -> Link | None:
    """Where text that reads as a URL and more words would lead if a tool opened all of it, dropping line breaks."""
    url = text.strip(_PADDING)
    joined = url.replace("\t", "").replace("\n", "").replace("\r", "")
    start = _syntax().start.match(joined)
    if start is None or not start[1]:
        return None
    authority = _authority(joined, start.end())
    if url.startswith(start[0] + authority) and " " not in authority:
        return None
    host = _host_in(authority.rpartition("@")[2])
    if host is None:
        return None
    if not is_prose or not url.startswith(start[0]):
        return Link(None)
    # The next lines may be a sign-off, which joins into a name that nobody can own, or the rest of a host.
    next_lines = _authority(url, start.end()).split(maxsplit=1)[1:]
    has_labels = any(re.search(r"[.\u3002\uff0e\uff61]\S", lines) for lines in next_lines)
    return Link(host) if "@" in authority or has_labels or _looks_like_host(host, is_used=True) else None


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
    # Only before a blank: a shell would join 's' or 's'.test to the host.
    if not found.string[found.end(1) : found.end(1) + 1].strip():
        authority = re.sub(r"'s[.,;:!]?$", "", authority) if authority == found[1] else authority
    authority = authority.rstrip(".,;:!*_~\"'`)}>\u2026\u3002" + _TYPESET + ("" if "[" in authority else "]"))
    authority = _before_next_words(authority)
    if not authority:
        return None
    host = _host_in(authority)
    # After two bare slashes, a comment is as likely as a URL, unless a path follows.
    is_url = found[0] != "//" or found.string.startswith("/", offset + len(authority))
    return Link(host, offset, is_url or host is None or _looks_like_host(host, is_used=True))


def _before_next_words(authority: str) -> str:
    """Cuts at a dash or a curly quote, unless a parser that reads on would find a login or a domain behind it."""
    words = None if authority.isascii() else _syntax().next_words.search(authority)
    if words is None or words.end() < len(authority) or "." in unicodedata.normalize("NFKC", words[0]):
        return authority
    return authority[: words.start()]


def _bare_link(found: re.Match[str]) -> Link | None:
    tail, start = found[1] or "", found.start()
    text, name = found.string, found[0].removesuffix(tail)
    is_mail_address = text.startswith("@", found.end()) or (text[start - 1 : start] == "@" and not tail)
    host = None if is_mail_address else canonical_host(name)
    if host is None:
        doubtful = not is_mail_address and not name.isascii() and _looks_like_host(name.lower(), is_used=False)
        return Link(None, start) if doubtful else None
    if is_ip_address(host):
        # 1.5 and 3.11.7 are addresses only in a URL, and four numbers may be a version.
        return Link(host, start, len(tail) > 1 or tail == "/" or name == text) if name == host else None
    is_invited = bool(_syntax().invitation.search(text, max(0, start - 16), start))
    return Link(host, start, _looks_like_host(host, is_used=tail.endswith("/") or is_invited))


def _looks_like_host(name: str, *, is_used: bool) -> bool:
    """`is_used` if something around the name, such as a path, treats it as a host."""
    ending = name.rpartition(".")[2]
    if name.startswith(("www.", "xn--")) or ending in _SURE_ENDINGS or ending.startswith("xn--"):
        return True
    is_country = len(ending) == 2 and ending.isalpha() and ending not in _NOT_COUNTRIES
    return is_used and (is_country or ending in _LIKELY_ENDINGS or is_ip_address(name))
