"""PowerShell's plain commands as a bash line, with common cmdlets as the programs that do the same."""

import re
import shlex

from gatekeeper_gates._shell.quoting import MOST_NESTING, MOST_STEPS
from gatekeeper_gates._shell.words import TooMuch, program_name

_TOKEN = re.compile(
    r"""(?P<blank> [ \t\r,]+ | `\r?\n | <\#.*?(?:\#>|\Z) | \#[^\n]* )
      | (?P<open> [$@]?\( | @?\{ ) | (?P<close> [)}] ) | (?P<end> && | \|\| | [;\n] | \|\s* )
      | (?P<call> & ) | (?P<copy> [\d*]?>&\d ) | (?P<redirect> [\d*]?>>? )
      | (?P<here> @'\r?\n.*?(?:\n'@|\Z) | @"\r?\n.*?(?:\n"@|\Z) )
      | (?P<word> (?: '[^']*+' | "(?:[^"`]|`.)*+" | \$\{[\w:]*+\} | `. | [^ \t\r\n,;|&(){}>'"`] )++ )
      | (?P<broken> . )""",
    re.VERBOSE | re.DOTALL,
)
_HOME = re.compile(r"^\$\{?(?:env:userprofile|env:home|home)\b\}?", re.IGNORECASE)
_TWINS = {
    name: twin
    for twin, cmdlets in {
        "rm": "remove-item ri rm del erase rd rmdir",
        "cat": "get-content gc type import-csv format-hex",
        "grep": "select-string sls",
        "tee": "set-content add-content ac clear-content clc out-file tee-object new-item ni",
        "cp": "copy-item cpi copy",
        "mv": "move-item mi move rename-item ren rni",
        "ls": "get-childitem gci dir get-item gi test-path resolve-path join-path split-path",
        "cd": "set-location sl chdir push-location",
        "echo": "write-output write-host write",
        "curl": "invoke-webrequest iwr invoke-restmethod irm",
        "eval": "invoke-expression iex",
    }.items()
    for name in cmdlets.split()
}
_NOT_PATHS = ("-value", "-encoding", "-itemtype", "-erroraction", "-ea", "-exclude", "-totalcount", "-tail")


class _Statements:
    """The statements within one pair of brackets."""

    def __init__(self, twins: bool) -> None:
        self._twins = twins
        self._done: list[str] = []
        self._is_piped = False
        self.words: list[str] = []
        """The current command's words, as bash text."""
        self.redirects: list[str] = []
        self.is_call = False

    def end(self, operator: str = ";") -> None:
        words = self.words
        if words[1:2] in (["="], ["+="], ["in"]) and words[0].startswith('"$'):
            words = words[2:]
        if any(".download" in word.lower() and word[0] != '"' for word in words[1:]) and words[0][0] == '"':
            words = ["curl", *words]
        elif words and words[0][0] in "\"'" and not self.is_call:
            words = ["echo", *words]  # An expression, whose value is printed.
        elif words and self._twins:
            words = _as_twin(words, self._is_piped)
        if words or self.redirects:
            # The empty quotes keep a word such as `if` from being one of bash's keywords.
            self._done += ["''" + " ".join([*(words or ["echo"]), *self.redirects]), operator]
        self.words, self.redirects, self.is_call, self._is_piped = [], [], False, operator == "|"

    def text(self) -> str:
        self.end()
        return " ".join(self._done[:-1])


def as_bash(text: str, *, twins: bool = True) -> str:
    """Without `twins`, cmdlets keep their names. Raises `TooMuch`."""
    lines, redirect, is_broken = [_Statements(twins)], "", False
    for count, token in enumerate(_TOKEN.finditer(text)):
        if count > MOST_STEPS // 4 or len(lines) > MOST_NESTING:
            raise TooMuch("has too many parts to check")
        kind, line = token.lastgroup, lines[-1]
        if kind == "open":
            lines.append(_Statements(twins))
        elif kind == "close" and len(lines) > 1:
            lines.pop()
            lines[-1].words.append(f'"$( {line.text()} )"')
        elif kind == "end":
            line.end(token[0].strip() or ";")
        elif kind == "call":
            line.is_call = True
        elif kind == "redirect":
            redirect = ">"
        elif kind == "here":
            line.words.append(shlex.quote(token[0][2:-2]))
        elif kind == "word":
            if token[0].lower() != "$null":
                (line.redirects if redirect else line.words).append(redirect + _word(token[0]))
            redirect = ""
        is_broken = is_broken or kind == "broken"
    # A stray bracket has the gate report a syntax error.
    return " ; ".join(filter(None, (line.text() for line in lines))) + (" )" if is_broken or len(lines) > 1 else "")


def _word(typed: str) -> str:
    value = re.sub(r"""'([^']*)'|"((?:[^"`]|`.)*+)"|`(.)""", lambda part: part[part.lastindex or 0], typed, flags=re.S)
    value = value.replace("\\", "/")
    if typed.startswith("'"):
        return "''" + shlex.quote(value)
    value = re.sub(r"(?i)^\$pwd\b", ".", _HOME.sub("~", value))
    parts = re.split(r"\$\{?(?:\w+:)?\w+\}?", value)
    if len(parts) > 1:
        return '"$value"'.join(shlex.quote(part) if part else "" for part in parts)
    return ("''" if typed.startswith('"') else "") + shlex.quote(value)


def _as_twin(words: list[str], is_piped: bool) -> list[str]:
    twin = _TWINS.get(program_name(words[0]))
    if twin is None:
        return words
    if twin == "eval":
        return ["eval", *words[1:]] if words[1:] else ["sh"]
    flags, operands, last = [], [], []
    rest = iter(words[1:])
    for word in rest:
        option, _, value = word.partition(":") if word.startswith("-") else ("", "", word)
        option = option.lower()
        if option in _NOT_PATHS:
            _ = value or next(rest, None)
        elif option in ("-destination", "-newname"):
            last.append(value or next(rest, ""))
        elif option in ("-outfile", "-pattern"):
            flags += ["-o" if twin == "curl" else "-e", value or next(rest, "")]
        elif twin == "rm" and len(option) > 1 and ("-recurse".startswith(option) or "-force".startswith(option)):
            flags.append(option[:2])
        elif twin == "rm" and (word == "/s" or option in ("-rf", "-fr")):
            flags.append("-rf")
        elif value:
            operands.append(value)
    if twin == "rm" and is_piped and not operands:
        return ["xargs", "rm", *flags, '"$value"']
    return [twin, *flags, *(operands[:1] if twin == "tee" else operands), *last]
