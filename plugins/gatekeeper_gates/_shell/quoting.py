"""Reading one word as bash does: quotes, escapes, expansions and the substitutions inside them."""

import re

from gatekeeper_gates._escapes import unescape
from gatekeeper_gates._files.wildcards import alternatives
from gatekeeper_gates._shell.words import HOLE, QUOTED_END, SOMETHING, SPLIT_END, TooMuch

MOST_NESTING = 50
MOST_STEPS = 1_500_000

_PLAIN = re.compile(r"""[^ \t\n;&|<>()'"\\$`]+""")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
# Quoted braces and commas are swapped out while the unquoted ones are expanded.
_HIDE = str.maketrans("{},", "\3\4\5")
_SHOW = str.maketrans("\3\4\5", "{},")
_FOLDERS = {"HOME": "~", "PWD": "./."}


class Effort:
    """The work done on one call, and what could not be resolved in it."""

    def __init__(self) -> None:
        self.steps = 0
        self.depth = 0
        self.doubts: list[str] = []

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise TooMuch("has too many parts to check")

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise TooMuch(f"is nested more than {MOST_NESTING} deep")

    def __exit__(self, *failure: object) -> None:
        self.depth -= 1


class WordReader:
    def __init__(self, text: str, effort: Effort) -> None:
        self.text = text
        self.at = 0
        self.effort = effort
        effort.spend(1 + len(text) // 200)

    def substitution(self, text: str | None = None, *, is_fed: bool = False) -> None:
        """Read the commands in `text`, or those from here to the closing parenthesis."""
        raise NotImplementedError

    def broken(self) -> None:
        self.effort.doubts.append("a syntax error")

    def word(self) -> str | None:
        """The word that starts here, if one does, with its braces not yet expanded."""
        text, pieces, start = self.text, [], self.at
        while self.at < len(text):
            self.effort.spend(1)
            character = text[self.at]
            if plain := _PLAIN.match(text, self.at):
                pieces.append(plain[0])
                self.at = plain.end()
            elif character in "'\"\\$`":
                pieces.append(self._special(character).translate(_HIDE))
            elif character in "<>" and text.startswith("(", self.at + 1):
                self.at += 2
                self.substitution(is_fed=character == ">")
                pieces.append("/dev/fd/" + SOMETHING)
            elif character == "(" and self.at > start and text[self.at - 1] in "=?*+@!":
                # An array's items, or an extended glob.
                self.at += 1
                self.skip_to("(", ")")
                pieces.append(SOMETHING)
            else:
                break
        return "".join(pieces) if self.at > start else None

    def expanded(self, word: str) -> list[str]:
        """The words that brace expansion makes of one."""
        if "{" not in word:
            return [self.whole(word)]
        try:
            words = alternatives(re.sub(r"\{(\w+)\.\.(\w+)(?:\.\.-?\d+)?\}", _range_as_list, word))
        except OverflowError:
            self.effort.doubts.append("a very large brace expansion")
            words = [word]
        self.effort.spend(len(words) * (1 + len(word) // 10))
        return [self.whole(each) for each in words if each]

    @staticmethod
    def whole(word: str) -> str:
        return word if word.isprintable() else word.translate(_SHOW)

    def quoted(self, *, to_end: bool = False) -> str:
        """The text up to the closing double quote, or all of an unquoted heredoc."""
        text, pieces = self.text, []
        while self.at < len(text):
            self.effort.spend(1)
            character = text[self.at]
            if plain := _IN_QUOTES.match(text, self.at):
                pieces.append(plain[0])
                self.at = plain.end()
            elif character == '"':
                self.at += 1
                if not to_end:
                    return "".join(pieces)
                pieces.append(character)
            elif character == "\\":
                following = text[self.at + 1 : self.at + 2]
                is_escape = following in "$`\\" or (following == '"' and not to_end)
                pieces.append("" if following == "\n" else following if is_escape else character + following)
                self.at += 2
            else:
                pieces.append(self._backticks(QUOTED_END) if character == "`" else self._dollar(QUOTED_END))
        if not to_end:
            self.broken()
        return "".join(pieces)

    def skip_to(self, opener: str, closer: str, *, in_quotes: bool = False) -> None:
        """Pass over text whose value is not needed, finding the substitutions in it."""
        depth, in_single_quotes = 1, False
        with self.effort:
            while self.at < len(self.text):
                self.effort.spend(1)
                character = self.text[self.at]
                if character == "'" and in_quotes:
                    # Here single quotes hide the closer, but substitutions in them still run.
                    in_single_quotes = not in_single_quotes
                    self.at += 1
                elif character == "$" and in_quotes:
                    self._dollar(QUOTED_END)
                elif character in "'\"\\$`" and not (in_single_quotes and character == '"'):
                    self._special(character)
                elif not in_quotes and self.text.startswith(("<(", ">("), self.at):
                    self.at += 2
                    self.substitution()
                else:
                    self.at += 1
                    depth += 0 if in_single_quotes else (character == opener) - (character == closer)
                    if depth == 0:
                        return
        self.broken()

    def arithmetic(self) -> bool:
        """Pass over `((...))` if that is what starts here, and not two subshells."""
        if not self.text.startswith("((", self.at):
            return False
        depth = 0
        for mark in re.compile(r"[()]").finditer(self.text, self.at + 1):
            self.effort.spend(1)
            depth += 1 if mark[0] == "(" else -1
            if depth == 0:
                if not self.text.startswith(")", mark.end()):
                    return False
                self.at += 1
                self.skip_to("(", ")", in_quotes=True)
                if self.at != mark.end() + 1:
                    self.broken()
                return True
        return False

    def _special(self, character: str) -> str:
        if character == "$":
            return self._dollar(SPLIT_END)
        if character == "`":
            return self._backticks(SPLIT_END)
        self.at += 1
        if character == '"':
            return self.quoted()
        if character == "'":
            return self._until(r"([^']*+)('?)")
        self.at += 1
        return self.text[self.at - 1 : self.at].replace("\n", "")

    def _until(self, pattern: str) -> str:
        match = re.compile(pattern, re.DOTALL).match(self.text, self.at)
        assert match is not None
        self.at = match.end()
        if not match[2]:
            self.broken()
        return match[1]

    def _backticks(self, end: str) -> str:
        self.at += 1
        escapes = r'\\([$`\\"])' if end == QUOTED_END else r"\\([$`\\])"
        self.substitution(re.sub(escapes, r"\1", self._until(r"((?:[^`\\]++|\\.)*+)(`?)")))
        return HOLE + end

    def _dollar(self, end: str) -> str:
        self.at += 1
        while self.text.startswith("\\\n", self.at):
            self.at += 2
        following = self.text[self.at : self.at + 1]
        if plain := re.compile(r"\{(\w+|[@*])\}|([A-Za-z_]\w*|[\d@*#?$!-])", re.ASCII).match(self.text, self.at):
            self.at = plain.end()
            name = plain[1] or plain[2]
            return _FOLDERS.get(name) or HOLE + name + end
        if self.arithmetic():
            return SOMETHING
        if following not in ("(", "{", "[") and (following not in ("'", '"') or end == QUOTED_END):
            return "$"
        self.at += 1
        if following == "'":
            return unescape(self._until(r"((?:[^'\\]++|\\.)*+)('?)"))
        if following == '"':
            return self.quoted()
        if following == "(":
            self.substitution()
        elif following == "[":
            self.skip_to("[", "]", in_quotes=True)
        else:
            start = self.at
            self.skip_to("", "}", in_quotes=end == QUOTED_END)
            if self.text[start : start + 1] in (" ", "\t", "\n", "|", "(") or self.text.endswith("@P}", 0, self.at):
                self.effort.doubts.append("an expansion that can run commands")
            if self.text.endswith(("[@]}", "[*]}"), 0, self.at):
                return HOLE + "@" + end
        return HOLE + end


def _range_as_list(match: re.Match[str]) -> str:
    first, last = match.groups()
    if first.isdigit() and last.isdigit():
        items = [first, last]  # The numbers between add nothing to what a rule can see.
    elif len(first) == len(last) == 1 and (first + last).isascii():
        low, high = sorted((ord(first), ord(last)))
        items = [chr(code) for code in range(low, high + 1)]
    else:
        return match[0]
    return items[0] if len(items) == 1 else "{" + ",".join(items) + "}"
