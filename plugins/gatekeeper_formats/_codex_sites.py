"""The places where a script's text calls a tool, and how often each can be reached."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from gatekeeper_formats._codex_javascript import COMPUTED, Literals, ScriptToken, flattened, split, tokens_of

_OTHER_ROUTES = frozenset(
    ("eval", "Function", "constructor", "globalThis", "import", "Reflect", "prototype", "__proto__")
)
_CATCHING = frozenset(("catch", "allSettled", "any", "race", "then", "finally"))
_GROWING = frozenset(("push", "unshift", "splice"))
_BRANCHING = ("if", "else", "switch", "catch", "finally", "?", "?.", "&&", "||", "??")
_REPEATING = ("while", "do", "function", "class")
_HEADED = ("if", "for", "while", "switch", "catch")
_CONTINUING = ("else", "catch", "finally", "while", "in", "of", "instanceof")
_LEAVING = ("exit", "throw", "break")
_NOTHING = ScriptToken("mark")


class CallSite(NamedTuple):
    tool: str
    argument: Any
    most: int | None
    """How often it can be called; None if there is no telling."""
    sure: bool
    """It is called once, unless the script has failed by then."""
    batch: int
    """Sites that are started together share one. They rise through the text."""
    halts: bool
    """If the call throws, the script fails there."""
    printed: int
    """The script has printed at least this many texts when it gets here."""


class _Reach(NamedTuple):
    most: int | None = 1
    sure: bool = True
    batch: int | None = None

    def times(self, count: int | None) -> "_Reach":
        return _Reach(None if count is None or self.most is None else self.most * count, False, self.batch)


def sites_in(script: str) -> list[CallSite] | None:
    """None if the text cannot be followed, or may get at a tool in some other way than `tools.name(...)`."""
    try:
        return _SiteFinder(script).sites
    except (ValueError, OverflowError, RecursionError):
        return None


class _SiteFinder:
    def __init__(self, script: str) -> None:
        tokens = tokens_of(script)
        self._uses = Counter(token.code for token in flattened(tokens))
        if not _OTHER_ROUTES.isdisjoint(self._uses):
            raise ValueError
        self.sites: list[CallSite] = []
        self._literals, self._lengths = Literals(script), dict[str, int]()
        self._printed, self._may_have_left = 0, False
        self._note_constants(tokens, Counter(_names_bound(tokens)))
        self._walk(tokens, _Reach())

    def _note_constants(self, tokens: Sequence[ScriptToken], declared: Counter[str]) -> None:
        starts = [at for at in range(len(tokens)) if not at or _starts_statement(tokens, at)]
        for start, end in pairwise([*starts, len(tokens)]):
            match split(tokens[start:end], ";"):
                case [[ScriptToken("word", "const"), ScriptToken("word", name), ScriptToken("mark", "="), *rest]] if (
                    declared[name] == 1
                ):
                    value = self._literals.value_of(rest)
                    if isinstance(value, list) and _GROWING.isdisjoint(self._uses):
                        self._lengths[name] = len(value)
                    # A list or an object that is mentioned again may have been changed.
                    if not isinstance(value, (list, dict)) or self._uses[name] <= 2:
                        self._literals.constants[name] = value

    def _walk(
        self, tokens: Sequence[ScriptToken], outer: _Reach, within: str = "{", callbacks: int | None = None
    ) -> None:
        """A keyword holds for the rest of its statement. `callbacks` is how often a function among these is called."""
        here = outer
        for at, token in enumerate(tokens):
            code, is_member = token.code, _code(tokens, at - 1) in (".", "?.")
            if at and (code == "," if within in ("(", "[") else _starts_statement(tokens, at)):
                # Whatever comes before it in a `try` may throw, and the script goes on.
                here = outer.times(1) if within == "try" else outer
            if token.inner:
                self._enter(tokens, at, here)
            elif is_member:
                continue
            elif code == "tools" and not (_code(tokens, at + 1) == ":" and _code(tokens, at - 1) in ("", ",")):
                self._note_site(tokens, at, here)
            elif code == "for":
                here = here.times(self._rounds(_at(tokens, at + 1).inner))
            elif code == "=>" or code in _REPEATING:
                here = here.times(callbacks if code == "=>" else None)
            elif code in _BRANCHING:
                here = here.times(1)
            elif code in _LEAVING:
                self._may_have_left = True

    def _enter(self, tokens: Sequence[ScriptToken], at: int, here: _Reach) -> None:
        group, before = tokens[at], [_code(tokens, at - back) for back in (3, 2, 1)]
        within, callbacks = "try" if before[2] == "try" else group.kind, None
        if _code(tokens, at + 1) == "=>" or _is_method(tokens, at) or _is_method(tokens, at - 1):
            here = here.times(None)
        elif before[:2] == ["Promise", "."] and here.batch is None:
            here = here._replace(batch=len(self.sites))
        elif before[1] == "." and before[2] in ("map", "flatMap", "forEach") and _code(tokens, at - 4) != ".":
            callbacks = self._length(_at(tokens, at - 3))
        self._walk(group.inner, here, within, callbacks)
        self._printed += before[2] == "text" and before[1] != "." and group.kind == "(" and here.sure

    def _note_site(self, tokens: Sequence[ScriptToken], at: int, here: _Reach) -> None:
        match tokens[at + 1 : at + 4]:
            case [ScriptToken("mark", "."), ScriptToken("word", tool), ScriptToken("(", _, inner)]:
                pass
            case [ScriptToken("[", _, [ScriptToken("text", tool)]), ScriptToken("(", _, inner), *_]:
                pass
            case _:
                raise ValueError
        # In a loop or a function, a name may be another than the constant's.
        literals = self._literals if here.sure else Literals("")
        argument = literals.value_of(split(inner, ",")[0]) if inner else {}
        # A call among its arguments comes first, so the order of the text says nothing.
        sure = here.sure and not self._may_have_left and all(each.code != "tools" for each in flattened(inner))
        halts = _code(tokens, at - 1) == "await" and _CATCHING.isdisjoint(self._uses)
        batch = len(self.sites) if here.batch is None else here.batch
        self.sites.append(CallSite(tool, argument, here.most, sure, batch, halts, self._printed))

    def _rounds(self, header: Sequence[ScriptToken]) -> int | None:
        match [each.code or each.source for each in header]:
            case ["const" | "let", _, "of", _]:
                return self._length(header[-1])
            case ["let", name, "=", "0", ";", tested, "<", *limit, ";", raised, "++"] if name == tested == raised:
                if limit[1:] == [".", "length"]:
                    return self._lengths.get(limit[0])
                return int(limit[0]) if len(limit) == 1 and limit[0].isdecimal() else None
        return None

    def _length(self, token: ScriptToken) -> int | None:
        value = self._literals.value_of([token]) if token.kind == "[" else COMPUTED
        return len(value) if isinstance(value, list) else self._lengths.get(token.code)


def _names_bound(tokens: Sequence[ScriptToken]) -> Iterator[str]:
    """Each name as often as it may be declared or assigned, alone or within a pattern."""
    for at, token in enumerate(tokens):
        if _code(tokens, at - 1) in ("const", "let", "var", "function", "class") or _code(tokens, at + 1) == "=":
            yield from (each.code for each in flattened([token]))
        else:
            yield from _names_bound(token.inner)


def _at(tokens: Sequence[ScriptToken], at: int) -> ScriptToken:
    return tokens[at] if 0 <= at < len(tokens) else _NOTHING


def _code(tokens: Sequence[ScriptToken], at: int) -> str:
    return _at(tokens, at).code


def _is_header(tokens: Sequence[ScriptToken], at: int) -> bool:
    """Whether these are the brackets of an `if`, a loop or the like."""
    keyword = at - 2 if _code(tokens, at - 1) == "await" else at - 1
    return _code(tokens, at) == "(" and _code(tokens, keyword) in _HEADED


def _is_method(tokens: Sequence[ScriptToken], at: int) -> bool:
    """Whether these are the parameters of a function whose body follows."""
    return _code(tokens, at) == "(" and _code(tokens, at + 1) == "{" and not _is_header(tokens, at)


def _starts_statement(tokens: Sequence[ScriptToken], at: int) -> bool:
    """It errs towards no, which only leaves more in doubt."""
    token, last = tokens[at], tokens[at - 1]
    if token.code in _CONTINUING:
        return False
    if last.code == ";" or token.code in ("const", "let"):
        return True
    follows_block = last.kind == "{" and (_is_header(tokens, at - 2) or _code(tokens, at - 2) in _CONTINUING)
    follows_line = token.starts_line and last.ends_value and not _is_header(tokens, at - 1)
    return token.kind == "word" and (follows_block or follows_line)
