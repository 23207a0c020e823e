"""Captured text as it may safely appear in a terminal, a command or XML."""

import re
import shlex
from collections.abc import Iterable

# Control codes, marks that reorder or hide text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff]")
# What a CI runner obeys in a job's log: "::" that opens a line, where wrapping can put any text, and "##[" anywhere.
_CI_COMMAND = (
    r"(?i)^\s*::|##(?:vso)?\[|::(?=(?:error|warning|notice|debug|echo|(?:end)?group|stop-commands|save-state"
    r"|(?:add|remove|set|internal)-[a-z-]{1,20})(?:::|\s|$))"
)


def escape(text: str) -> str:
    """One line that shows, and does not obey, whatever control codes and commands to a CI runner `text` has."""
    text = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    if "::" in text or "##" in text:
        return re.sub(_CI_COMMAND, lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):02x}", text)
    return text


def xml_text(text: str) -> str:
    """Text that XML 1.0 can hold, with its line breaks kept. The XML library still has to escape `<` and `&`."""
    shown = "\n".join(map(escape, text.split("\n")))
    return shown.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def shell_words(words: Iterable[str]) -> str:
    """A command line that passes each word as it is."""
    return " ".join(map(_quote, words))


def _quote(word: str) -> str:
    if escape(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogatepass")) + "'"
