"""The mail addresses in a recipient field, where every mailer would find the same ones."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gatekeeper_gates._hosts import canonical_host

# The longest line of a mail header. It also bounds the standard parser, whose time is quadratic.
_LONGEST_MAILBOX = 998


class Address(NamedTuple):
    """In lower case, with a canonical domain."""

    local: str
    domain: str


class _AddressSyntax:
    def __init__(self) -> None:
        self.line_break_or_control = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
        # An unclosed quote or comment runs to the end, so that no part of the text is scanned twice.
        self.mailbox = re.compile(r"""(?:[^,;"(]++|"(?:[^"\\]++|\\.)*+"?|\([^)]*+\)?)++""")
        self.group_name = re.compile(r"[\w .'-]++:")
        address = r"([\w'+-]++(?:\.[\w'+-]++)*+)@([\w.-]++)"
        self.usual = re.compile(rf"""{address}|(?:[\w .'-]*+|"[\w .,'-]*+" *+)<{address}>""")
        # Mail clients fill in a missing name with the address itself, for which a lone @ stands here.
        self.echo = re.compile(r"""(?:@|'@'|"'@'"|[\w .'-]*+\(@\)|"[\w .,'-]*+\(@\)") *+<@>|@ *+\(@\)""")
        self.last_address = re.compile(rf"[<(]({address})[>)]$")
        # Some mail servers forward `ann%other.test@example.com`, and its like, to the inner address.
        self.routed = re.compile(r"[@%!,;<>]|=\?")


_syntax = cache(_AddressSyntax)


def addresses_in(text: str) -> Iterator[Address | None]:
    """Each address in text that commas or semicolons divide, and None for a part that is not clearly one."""
    syntax = _syntax()
    if syntax.line_break_or_control.search(text):
        yield None
        return
    for part in syntax.mailbox.finditer(text):
        mailbox = part[0].strip(" \t")
        if group := syntax.group_name.match(mailbox):
            mailbox = mailbox[group.end() :].lstrip(" \t")
        if mailbox:
            yield _address(mailbox) if len(mailbox) <= _LONGEST_MAILBOX else None


def _address(mailbox: str) -> Address | None:
    usual = _syntax().usual.fullmatch(mailbox) or _syntax().usual.fullmatch(_without_echo(mailbox))
    parts = (usual[1] or usual[3], usual[2] or usual[4]) if usual else _parse(mailbox)
    if parts is None or (domain := canonical_host(parts[1])) is None:
        return None
    # Only ASCII letters: the Kelvin sign's lower case is k, but it names another mailbox.
    return Address(parts[0].encode().lower().decode(), domain)


def _without_echo(mailbox: str) -> str:
    """The address alone, if the name or the comment only repeats it: parsers that disagree still find no other."""
    last = _syntax().last_address.search(mailbox)
    if last is None or mailbox.count("@") != 2:
        return mailbox
    pieces = mailbox.encode().lower().split(last[1].encode().lower())
    return last[1] if len(pieces) == 3 and _syntax().echo.fullmatch(b"@".join(pieces).decode()) else mailbox


def _parse(mailbox: str) -> tuple[str, str] | None:
    from email.errors import NonASCIILocalPartDefect
    from email.policy import default

    try:
        header = default.header_factory("to", mailbox)
        (address,) = header.addresses
    except Exception:  # Malformed input makes the parser raise errors of many types.
        return None
    if any(not isinstance(defect, NonASCIILocalPartDefect) for defect in header.defects):
        return None
    name, local = address.display_name, address.username
    if not local or _syntax().routed.search(local) or f"@{address.domain}" not in mailbox:
        return None
    # A tool that splits at commas, or looks for angle brackets, would find an address in such a name or comment.
    if ("@" in name or mailbox.count("@") > 1) and (
        any(mark in mailbox + name for mark in ",;(") or mailbox.count("<") > 1 or "<" in name
    ):
        return None
    return local, address.domain
