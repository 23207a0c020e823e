"""Cutting a command line into simple commands and the grammar between them.

tree-sitter-bash gets the grammar right but not the words. With no error, it reads a line that starts with a
backslash as part of the line before, two backtick substitutions as one, and substitutions in an indented heredoc or
in `${x#...}` as text. So words and heredocs are read here, and it is given an outline in which a command is one letter.
"""

import re
from typing import TypeAlias

from gatekeeper_gates._shell.quoting import Effort, WordReader
from gatekeeper_gates._shell.words import names

_BLANK = re.compile(r"(?:[ \t]+|\\\n|\r(?=\n))*+(?:#[^\n]*)?")
_OPERATOR = re.compile(
    r"(?![<>]\()(?:(\d*+|\{\w++\})(<<<|<<-|<<|<>|<&|>&|>>|>\||<|>)|(&>>?))|;;&|;;|;&|&&|\|[|&]?|[;&()\n]"
)
# Arguments of printable ASCII in which nothing is special to the shell, each with the blanks before it.
_PLAIN_ARGUMENTS = re.compile(r"(?: ++[!%*-:=?-\[\]-_a-z}~]++(?![^ \n;&|]))+")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+(?:\[[^\] \n]{0,200}\])?\+?=")
_KEYWORDS = names("if then elif else fi while until do done { } esac")
_CLOSERS = names("fi done } esac )")
_OPENERS = names("case for select function [[ ! time coproc")
_COMPOUND = r"(?=[ \t]*(?:\(|(?:[{!]|if|for|while|until|case|time|\[\[)\s))"


class Redirect:
    __slots__ = ("descriptor", "operator", "target")

    def __init__(self, descriptor: str, operator: str, target: str) -> None:
        self.descriptor = descriptor
        self.operator = operator
        self.target = target
        """A file, or the text of a heredoc or here-string."""


class Simple:
    """A simple command. One that is not `is_run` holds the words of a `for`, a `case` or a test."""

    __slots__ = ("assignments", "is_run", "redirects", "start", "substitutions", "words")

    def __init__(self, *, is_run: bool = True) -> None:
        self.is_run = is_run
        self.start = 0
        self.assignments: list[str] = []
        self.words: list[str] = []
        self.redirects: list[Redirect] = []
        self.substitutions: list[tuple[list[Token], bool]] = []
        """Each with whether it reads this command's output, as `>(...)` does."""


Token: TypeAlias = str | Simple


def scan(text: str, effort: Effort) -> list[Token]:
    return _Scanner(text, effort).tokens()


class _Scanner(WordReader):
    def __init__(self, text: str, effort: Effort) -> None:
        super().__init__(text, effort)
        self._command = Simple()
        self._heredocs: list[tuple[Simple, Redirect, bool]] = []

    def substitution(self, text: str | None = None, *, is_fed: bool = False) -> None:
        command, waiting = self._command, self._heredocs
        self._heredocs = []
        with self.effort:
            tokens = self.tokens(nested=True) if text is None else scan(text, self.effort)
        self._command, self._heredocs = command, waiting + self._heredocs if self._heredocs else waiting
        command.substitutions.append((tokens, is_fed))

    def tokens(self, *, nested: bool = False) -> list[Token]:
        tokens: list[Token] = []
        parentheses = cases = 0
        while self._skip_blanks():
            self._command = Simple()
            if self.arithmetic():
                self._command.is_run = False
                tokens.append(self._command)
                continue
            operator = _OPERATOR.match(self.text, self.at)
            if operator is None or operator.lastindex:
                found = self._statement(nested)
            else:
                self.at, found = operator.end(), [operator[0]]
                if operator[0] == "\n":
                    self._read_heredocs(nested)
                    found = [";"] if tokens and (isinstance(tokens[-1], Simple) or tokens[-1] in _CLOSERS) else []
                elif operator[0] == ")" and nested and parentheses == 0:
                    return tokens
                elif operator[0] in (";;", ";&", ";;&") and cases:
                    if tokens[-1] == ";":
                        tokens.pop()  # It was a line break.
                    found = [";;", *self._pattern(nested)]
                parentheses += (operator[0] == "(") - (operator[0] == ")")
            cases += found.count("case") - found.count("esac")
            tokens += found
        if nested:
            self.broken()
        else:
            self._read_heredocs(nested)
        return tokens

    def _skip_blanks(self) -> bool:
        self.effort.spend(1)
        blank = _BLANK.match(self.text, self.at)
        self.at = blank.end() if blank else self.at
        return self.at < len(self.text)

    def _take(self, pattern: str) -> bool:
        self._skip_blanks()
        match = re.compile(pattern).match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match is not None

    def _skip_lines(self, nested: bool) -> None:
        while self._take(r"\n"):
            self._read_heredocs(nested)

    def _statement(self, nested: bool) -> list[Token]:
        command = self._command
        start = command.start = self.at
        while self._skip_blanks():
            if operator := _OPERATOR.match(self.text, self.at):
                if not operator.lastindex:
                    break
                self._redirect(operator)
                continue
            begin = self.at
            word = self.word() or ""
            if word.endswith("\r") and self.text.startswith("\n", self.at):
                word = word[:-1]
            if begin == start and (word in _KEYWORDS or word in _OPENERS):
                is_bare = self.text[begin : self.at].replace("\\\n", "").rstrip("\r") == word
                if is_bare and (tokens := self._keyword(word, nested)) is not None:
                    return tokens
            if not command.words and _ASSIGNMENT.match(self.text, begin):
                command.assignments.append(self.whole(word))
            else:
                command.words += self.expanded(word)
                if command.words:
                    self._plain_arguments()
        if len(command.words) == 1 and self.text.startswith("(", self.at) and self._take(r"\([ \t]*\)"):
            return [command, "()"]
        return [command]

    def _plain_arguments(self) -> None:
        """Take them all at once, for the effort that they would cost one by one."""
        if plain := _PLAIN_ARGUMENTS.match(self.text, self.at):
            words, self.at = plain[0].split(), plain.end()
            self.effort.spend(3 * len(words) - (self.at == len(self.text)))
            self._command.words += words

    def _keyword(self, word: str, nested: bool) -> list[Token] | None:
        """The tokens for a reserved word and its header. None if it is an ordinary program here."""
        command = self._command
        if word in _KEYWORDS:
            return [word]
        if word == "time":
            return [] if self._take(rf"(?:-p\b)?{_COMPOUND}") else None
        if word in ("!", "coproc"):
            if word == "coproc":
                self._take(rf"\w++{_COMPOUND}")
            return []
        command.is_run = False
        if word == "[[":
            command.words.append(word)
            self._words_until(r"\]\](?![^\s;&|)<>])", r"(?![<>]\()[&|()<>\n]")
            return [command, "]]"]
        self._skip_blanks()
        if word != "function" and self.arithmetic():
            return ["for x in", command, *self._before_do()]
        name = self.whole(self.word() or "")
        if word == "function":
            self._take(r"\([ \t]*\)")
            command.words.append(name)
            return [command, "()"]
        self._skip_lines(nested)
        has_list = self._take(r"in(?=[\s;])")
        if word == "case":
            return ["case", command, "in", *self._pattern(nested)]
        if has_list:
            self._words_until(r"(?=[;\n])", r"(?!)")
        command.assignments += [f"{name}={each}" for each in command.words[:1]]
        return ["for x in", command, *self._before_do()]

    def _before_do(self) -> list[Token]:
        self._take(";")
        return [";"]

    def _pattern(self, nested: bool) -> list[Token]:
        """The head of a `case` branch, or the end of the `case`."""
        self._skip_lines(nested)
        if self._take(r"esac(?![^\s;&|)<>])"):
            return ["esac"]
        self._command = command = Simple(is_run=False)
        self._words_until(r"\)", r"[(|]")
        command.words.clear()
        return [command, "x)"]

    def _words_until(self, end: str, between: str) -> None:
        while not self._take(end):
            if not self._take(between):
                if (word := self.word()) is None:
                    return self.broken()
                self._command.words += self.expanded(word)
        return None

    def _redirect(self, operator: re.Match[str]) -> None:
        self.at = operator.end()
        self._skip_blanks()
        start, kind = self.at, operator[2] or operator[3]
        word = self.word()
        if word is None:
            return self.broken()
        if kind not in ("<<", "<<-"):
            targets = [self.whole(word)] if kind == "<<<" else self.expanded(word)
            self._command.redirects += [Redirect(operator[1] or "", kind, target) for target in targets]
            return None
        typed = self.text[start : self.at].replace("\\\n", "")
        if "$" in typed or "`" in typed:
            self.effort.doubts.append("a heredoc with an unusual delimiter")
        redirect = Redirect(operator[1], kind, self.whole(word))
        self._command.redirects.append(redirect)
        self._heredocs.append((self._command, redirect, any(mark in typed for mark in "'\"\\")))
        return None

    def _read_heredocs(self, nested: bool) -> None:
        waiting, self._heredocs = self._heredocs, []
        for command, redirect, is_quoted in waiting:
            text = self._verbatim_body(redirect) if is_quoted and not nested else None
            redirect.target = self._heredoc_body(command, redirect, is_quoted, nested) if text is None else text
            if not is_quoted:
                body = _Scanner(redirect.target, self.effort)
                body._command = command
                redirect.target = body.quoted(to_end=True)

    def _verbatim_body(self, redirect: Redirect) -> str | None:
        """A quoted heredoc's body, if it can be cut out whole. That costs the same effort as reading its lines."""
        if redirect.operator != "<<" or "\n" in redirect.target or self.text[self.at - 1] != "\n":
            return None
        last_line = "\n" + redirect.target
        end = self.text.find(last_line + "\n", self.at - 1)
        if end < 0 and self.text.endswith(last_line, self.at - 1):
            end = len(self.text) - len(last_line)
        if end < 0:
            return None
        body, self.at = self.text[self.at : end + 1], min(end + len(last_line) + 1, len(self.text))
        self.effort.spend(body.count("\n") + 1)
        return body

    def _heredoc_body(self, command: Simple, redirect: Redirect, is_quoted: bool, nested: bool) -> str:
        pattern = re.compile(r"([^\n]*+)\n?" if is_quoted else r"((?:[^\n\\]++|\\[\s\S]?)*+)\n?")
        lines: list[str] = []
        for match in pattern.finditer(self.text, self.at):
            self.effort.spend(1)
            line = match[1] if is_quoted else match[1].replace("\\\n", "")
            line = line.lstrip("\t") if redirect.operator == "<<-" else line
            if line == redirect.target:
                self.at = match.end()
                return "".join(lines)
            if nested and line.startswith(redirect.target) and ")" in line:
                # Inside a substitution, bash lets the rest of the command follow the delimiter on its line.
                self.at = match.end(1) - len(line) + len(redirect.target)
                return "".join(lines)
            lines.append(match[0].lstrip("\t") if redirect.operator == "<<-" else match[0])
        self.at = len(self.text)
        # The end of the input ends it too. But in `a[1<<2]=x` bash sees a shift, and runs the lines that follow.
        if any("[" in word for word in (*command.words[:1], *command.assignments)):
            self.broken()
        return "".join(lines)
