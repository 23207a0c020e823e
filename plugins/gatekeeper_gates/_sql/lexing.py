"""Splitting SQL into statements that have no comments or escapes left, so that sqlglot and a database read them alike.

Where databases, or the modes of one, disagree on where a quote or a comment ends, the text is refused.
"""

import re

from gatekeeper_gates._sql.findings import ESCAPED, UnreadableSql

MAX_DEPTH = 20

_PIECE = re.compile(
    r"""(?P<number>0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<word>\w[\w$]*)
    |(?P<dollars>\$(?:[^\W0-9]\w*)?\$)
    |(?P<placeholder>%s\b|%\(\w+\)s\b|\?[0-9]+|\$\w+)
    |(?P<mark>[ \t\r\n]+|--|/\*|//|\{\#|.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = {mark: re.compile(f"{mark}(?:[^{mark}]|{mark}{mark})*+{mark}") for mark in "'\"`"}
_WITH_ESCAPES = {mark: re.compile(rf"{mark}(?:[^{mark}\\]|\\.|{mark}{mark})*+{mark}", re.DOTALL) for mark in "'\""}
_BRACKETED = {"sqlite": re.compile(r"\[[^\]]*\](?!\])"), "tsql": re.compile(r"\[(?:[^\]]|\]\])*+\]")}
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_LINE = re.compile(r"[^\n]*")
_DOUBTFUL_LINE_END = re.compile("[\r\v\f\x85\u2028\u2029]")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_EXECUTABLE = re.compile(r"/\*(?:[A-Za-z]?!|\+)")
_RUNS_ON = re.compile(r"""[\w$'"]""")
# To SQLite, `$name(` starts a variable that takes in quotes and comment marks, up to a blank or `)`.
_TCL_VARIABLE = re.compile(r"[$@:#][\w$]++(?:::[\w$]*+){0,8}+(?:::|\((?![\w,]*+[\s)]))")
_MARKS = frozenset("()[]{},.+-*/%<>=!~^&|?:@#")

_DISPUTED = "which databases read differently"


class _UnclosedQuote(UnreadableSql):
    pass


def plain_statements(text: str, dialect: str | None) -> list[str]:
    """Raises `UnreadableSql`."""
    if "\0" in text:
        raise UnreadableSql("has a null character")
    usual = _SqlLexer(text, dialect, escapes=dialect in ("mysql", "bigquery", "snowflake"))
    usual.run()
    if "\\" in text and dialect in (None, "postgres", "mysql"):
        # A server's settings can turn backslash escapes on or off.
        other = _SqlLexer(text, dialect, escapes=not usual.escapes)
        try:
            other.run()
            is_clear = other.quote_ends == usual.quote_ends
        except UnreadableSql as failure:
            # A first statement with an open quote does not run.
            is_clear = isinstance(failure, _UnclosedQuote) and dialect is not None and not other.statements
        if not is_clear:
            raise UnreadableSql(f"has a backslash before a quote, {_DISPUTED}")
    return usual.statements


class _SqlLexer:
    def __init__(self, text: str, dialect: str | None, *, escapes: bool) -> None:
        self.statements: list[str] = []
        self.quote_ends: list[int] = []
        self.escapes = escapes
        self._text, self._dialect = text, dialect
        self._pieces: list[str] = []
        self._start = self._end = self._depth = 0
        self._in_brackets = self._after_escape_string = False

    def run(self) -> None:
        while match := _PIECE.match(self._text, self._end):
            self._start, self._end = match.span()
            self._add(self._plain(match.lastgroup, match[0]))
        self._end_statement()

    def _add(self, piece: str) -> None:
        if self._in_brackets and "]" in self._text[self._start : self._end]:
            if piece != "]":
                raise UnreadableSql(f"has a quote or comment that crosses a square bracket, {_DISPUTED}")
            self._in_brackets = self._text.startswith("]", self._end) or self._pieces[-1] == "]"
        self._in_brackets |= piece == "[" and self._dialect is None
        self._depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if self._depth > MAX_DEPTH:
            raise UnreadableSql(f"nests brackets more than {MAX_DEPTH} deep")
        if piece == ";":
            self._end_statement()
            return
        self._pieces.append(piece)
        if piece != " " and not piece.startswith("'"):
            self._after_escape_string = False

    def _end_statement(self) -> None:
        if statement := "".join(self._pieces).strip(" "):
            self.statements.append(statement)
        self._pieces, self._depth, self._after_escape_string = [], 0, False

    def _plain(self, kind: str | None, piece: str) -> str:
        dialect = self._dialect
        if dialect in (None, "sqlite") and _TCL_VARIABLE.match(self._text, self._start):
            raise UnreadableSql(f"has a variable followed by a bracket, {_DISPUTED}")
        if kind == "word":
            return self._word(piece)
        if kind == "dollars":
            return self._dollar_string(piece)
        if kind == "mark":
            return self._mark(piece)
        if _RUNS_ON.match(self._text, self._end):
            raise UnreadableSql(f"has a number or placeholder that runs into a word, {_DISPUTED}")
        return piece if kind == "number" else " ? "

    def _word(self, word: str) -> str:
        upper = word.upper()
        if upper.isascii() and not word.isascii():
            raise UnreadableSql("has a word that only looks like ASCII")
        if (upper == "U" and self._next_is("&'", '&"')) or (upper in ("Q", "NQ") and self._next_is("'")):
            raise UnreadableSql("has a kind of quote that is not understood")
        if upper == "E" and self._next_is("'") and self._dialect in (None, "postgres", "duckdb"):
            self._string("'", self._end, escapes=self.escapes or self._dialect is not None)
            self._after_escape_string = True
            return f"'{ESCAPED}'"
        return word

    def _mark(self, mark: str) -> str:
        dialect = self._dialect
        if mark[0] in " \t\r\n":
            return " "
        if mark == "'" or (mark == '"' and dialect in ("mysql", "bigquery")):
            return self._string(mark, self._start, escapes=self.escapes)
        if mark in ('"', "`"):
            return self._name(mark)
        if mark == "[" and dialect in _BRACKETED:
            return self._take(_BRACKETED[dialect], self._start)
        if mark == "/*":
            return self._block_comment()
        if mark in ("--", "#", "//"):
            return self._line_comment(mark)
        if mark not in _MARKS and mark != ";":
            raise UnreadableSql("has a character that is not understood outside quotes")
        return mark

    def _string(self, mark: str, start: int, *, escapes: bool) -> str:
        if self._after_escape_string or (self._dialect in (None, "bigquery") and self._next_is(mark * 2)):
            raise UnreadableSql(f"has a continued or triple-quoted string, {_DISPUTED}")
        string = self._take((_WITH_ESCAPES if escapes else _QUOTED)[mark], start)
        return _ESCAPE.sub(ESCAPED, string) if escapes else string.replace("\\", ESCAPED)

    def _name(self, mark: str) -> str:
        name = self._take(_QUOTED[mark], self._start)
        if "\\" in name or (self._dialect is None and name.startswith('"""')):
            raise UnreadableSql(f"has an escape in a quoted name, {_DISPUTED}")
        if mark == '"' or self._dialect in ("mysql", "sqlite", "bigquery"):
            return name
        if self._dialect is None and name[1:-1].isidentifier():
            return f' "{name[1:-1]}" '
        raise UnreadableSql(f"has backticks, {_DISPUTED}")

    def _dollar_string(self, tag: str) -> str:
        if not (self._dialect in ("postgres", "duckdb") or (self._dialect, tag) == ("snowflake", "$$")):
            raise UnreadableSql(f"has dollar quotes, {_DISPUTED}")
        close = self._text.find(tag, self._end)
        if close < 0:
            raise _UnclosedQuote("has a quote that is not closed")
        self._end = close + len(tag)
        return f" '{ESCAPED}' "

    def _line_comment(self, mark: str) -> str:
        if mark == "--":
            is_spaced = self._text[self._end : self._end + 1] <= " " or self._next_is("\x7f")
            if self._dialect == "mysql" and not is_spaced:
                self._end -= 1
                return "- "
            is_doubtful = self._dialect is None and not is_spaced
        elif self._dialect in (("mysql", "bigquery") if mark == "#" else ("snowflake",)):
            is_doubtful = False
        elif self._dialect in (("postgres", "tsql") if mark == "#" else ("duckdb",)) and not self._next_is("*"):
            return mark
        else:
            is_doubtful = True
        if is_doubtful:
            raise UnreadableSql(f"has a {mark} that starts a comment only in some databases")
        line = _LINE.match(self._text, self._end)
        assert line is not None
        if _DOUBTFUL_LINE_END.search(line[0].removesuffix("\r")):
            raise UnreadableSql(f"has a line break in a comment, {_DISPUTED}")
        self._end = line.end()
        return " "

    def _block_comment(self) -> str:
        if self._dialect in (None, "mysql") and _EXECUTABLE.match(self._text, self._start):
            raise UnreadableSql("has a comment that MySQL would run")
        depth = 1
        for mark in _COMMENT_MARK.finditer(self._text, self._end):
            depth += 1 if mark[0] == "/*" else -1
            if depth > 1 and self._dialect not in ("postgres", "duckdb", "tsql"):
                raise UnreadableSql(f"has a comment inside a comment, {_DISPUTED}")
            if not depth:
                self._end = mark.end()
                return " "
        raise UnreadableSql("has a comment that is not closed")

    def _take(self, quoted: re.Pattern[str], start: int) -> str:
        match = quoted.match(self._text, start)
        if match is None:
            raise _UnclosedQuote("has a quote that is not closed")
        self._end = match.end()
        self.quote_ends.append(self._end)
        return match[0]

    def _next_is(self, *starts: str) -> bool:
        return self._text.startswith(starts, self._end)
