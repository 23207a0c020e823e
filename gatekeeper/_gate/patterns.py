"""Patterns that policy authors write: globs for tool names, and regular expressions that run in linear time."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import translate

from gatekeeper._model.settings import KeyPath, SettingError

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class ToolPatterns:
    """Tool-name globs, in any letter case. Test a name with `in`."""

    def __init__(self, patterns: str | Sequence[str]) -> None:
        self.written: tuple[str, ...] = (patterns,) if isinstance(patterns, str) else tuple(patterns)
        self._names = {pattern.casefold() for pattern in self.written}
        globs = [translate(name) for name in sorted(self._names) if any(mark in name for mark in "*?[")]
        self._globs = re.compile("|".join(globs)) if globs else None

    def __contains__(self, tool: str) -> bool:
        name = tool.casefold()
        return name in self._names or (self._globs is not None and self._globs.match(name) is not None)

    def covers(self, other: "ToolPatterns") -> bool:
        """Whether every name in `other` is in these. False if the globs are too intricate to tell."""
        return other._names <= self._names or self._holds_for_each(other, lambda name: name in self)

    def may_overlap(self, other: "ToolPatterns") -> bool:
        """False only if no name is in both."""
        return not self._holds_for_each(other, lambda name: name not in self)

    def _holds_for_each(self, other: "ToolPatterns", test: Callable[[str], bool]) -> bool:
        from gatekeeper._gate.tool_names import TooManyKinds, kinds_of_name

        try:
            names = other._names if other._globs is None else kinds_of_name([self.written, other.written])
        except TooManyKinds:
            return False
        return all(test(name) for name in names if name in other)


def refuse_unusable_tools(patterns: Sequence[str], hint_if_empty: str) -> None:
    """Raises `SettingError` for a `tools` setting that no call could match."""
    if not patterns:
        raise SettingError("tools", "'tools' names no tool", hint_if_empty)
    for position, pattern in enumerate(patterns):
        refuse_joined_names(pattern, ("tools", position))


def refuse_joined_names(pattern: str, setting: KeyPath) -> None:
    """Raises `SettingError` for what is meant as several names, or as a regular expression, and would match no tool."""
    if pattern != pattern.strip() or not pattern or any(mark in pattern for mark in ",|") or pattern[:2] == ".*":
        hint = 'give a list of names or globs, such as ["Bash", "mcp__*"]'
        raise SettingError(setting, f"'{pattern}' is not a tool name or a glob", hint)


class Pattern:
    """An RE2 expression. A mistake in it raises `SettingError` for `setting`."""

    def __init__(self, expression: str, setting: str = "pattern", *, ignore_case: bool = False) -> None:
        import re2

        from gatekeeper._gate.literals import required_literals

        options = re2.Options()
        options.log_errors = False
        options.case_sensitive = not ignore_case
        try:
            self._compiled = re2.compile(_encode(expression), options)
        except re2.error as failure:
            cause = failure.args[0].decode(errors="replace")
            hint = "patterns use RE2 syntax, which has no look-around and no back-references"
            raise SettingError(setting, f"'{expression}' is not a valid pattern: {cause}", hint) from None
        self._expression, self._ignore_case = expression, ignore_case
        self.literals = () if ignore_case else required_literals(expression)
        """If there are any, a text that holds none of them has no match."""

    def find(self, text: str) -> tuple[int, int] | None:
        """The start and end of the first match, in characters."""
        for literal in self.literals or ("",):
            if literal in text:
                break
        else:
            return None
        encoded = _encode(text)
        match = self._compiled.search(encoded)
        if match is None:
            return None
        start, end = match.span()
        return (start, end) if text.isascii() else (_characters(encoded[:start]), _characters(encoded[:end]))

    def covers(self, other: "Pattern") -> bool:
        """Whether it matches wherever `other` does, by having each of its alternatives. False if unsure."""
        from gatekeeper._gate.alternatives import has_each_alternative, matches_more_in_any_case

        is_case_safe = self._ignore_case == other._ignore_case or (
            self._ignore_case and matches_more_in_any_case(other._expression)
        )
        return is_case_safe and has_each_alternative(self._expression, other._expression)

    def examples(self) -> list[str]:
        """A few short texts that it matches. There may be none, if it uses syntax that Python's `re` lacks."""
        from gatekeeper._gate.samples import samples_of

        return [text for text in samples_of(self._expression) if self.find(text)]

    def find_all(self, text: str, group: int = 0) -> Iterator[tuple[int, int]]:
        """The start and end of `group` in each match where it is not empty, in characters."""
        encoded = _encode(text)
        byte = character = 0
        for match in self._compiled.finditer(encoded):
            start, end = match.span(group)
            if start < end:
                first = character + _characters(encoded[byte:start])
                byte, character = end, first + _characters(encoded[start:end])
                yield first, character


def _encode(text: str) -> bytes:
    # re2 raises on a lone surrogate unless it is given bytes.
    return text.encode("utf-8", "surrogatepass")


def _characters(encoded: bytes) -> int:
    # Counted, not decoded: an empty match can fall inside a character.
    return len(encoded.translate(None, _CONTINUATION_BYTES))
