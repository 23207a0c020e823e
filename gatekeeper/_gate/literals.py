"""Finding text that every match of a regular expression must hold, since `in` costs a tenth of entering RE2."""

import re

# Whatever is not understood here, such as flags, \Q, \p or a counted repeat, means no short cut at all.
_TOKEN = re.compile(
    r"""
      (?P<literal> [^\\.^$|?*+()\[\]{}] | \\[!-/:-@\[-`{-~] )
    | (?P<other> [.^$] | \\[dDsSwWbBAz] | \[\^?(?: [^\\\[\]] | \\[!-/:-@\[-`{-~dDsSwWnrt] )+\] )
    | (?P<optional> [*?]\?? | \{[0-9]{1,3}(?:,[0-9]{0,3})?\}\?? )
    | (?P<repeated> \+\?? )
    | (?P<choice> \((?:\?:)? (?P<words> [\w /-]+ (?:\|[\w /-]+){0,7} ) \) (?![*?+{]) )
    | (?P<open> \((?:\?:)?(?!\?) )
    | (?P<close> \) )
    | (?P<branch> \| )
    """,
    re.VERBOSE,
)
_MOST_LITERALS = 16


def required_literals(expression: str) -> tuple[str, ...]:
    """Texts of which any match holds at least one; none if they cannot be named. `expression` is valid RE2."""
    # A branch is a row of stretches that must all match, and a stretch is the list of its possible texts.
    branches: list[list[list[str]]] = [[[""]]]
    depth = position = 0
    while position < len(expression):
        token = _TOKEN.match(expression, position)
        if token is None:
            return ()
        position, kind, stretches = token.end(), token.lastgroup, branches[-1]
        depth += (kind == "open") - (kind == "close")
        if depth == 0 and kind in ("literal", "choice"):
            endings = token["words"].split("|") if kind == "choice" else [token[0][-1]]
            if len(stretches[-1]) * len(endings) > _MOST_LITERALS:
                stretches.append([""])
            stretches[-1] = [text + ending for text in stretches[-1] for ending in endings]
        elif depth == 0 and kind == "branch":
            branches.append([[""]])
        else:
            if depth == 0 and kind == "optional":
                stretches[-1] = [text[:-1] for text in stretches[-1]]
            stretches.append([""])
    best = [max(stretches, key=lambda texts: min(map(len, texts))) for stretches in branches]
    literals = tuple(dict.fromkeys(text for texts in best for text in texts))
    return literals if all(literals) else ()
