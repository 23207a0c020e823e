"""Finding text that every match of a regular expression must hold, since `in` costs a tenth of entering RE2."""

import re

# Whatever is not understood here, such as flags, \Q, \p or a counted repeat, means no short cut at all.
_TOKEN = re.compile(
    r"""
      (?P<literal> [^\\.^$|?*+()\[\]{}] | \\[!-/:-@\[-`{-~] )
    | (?P<other> [.^$] | \\[dDsSwWbBAz] | \[\^?(?: [^\\\[\]] | \\[!-/:-@\[-`{-~dDsSwWnrt] )+\] )
    | (?P<optional> [*?]\?? | \{[0-9]{1,3}(?:,[0-9]{0,3})?\}\?? )
    | (?P<repeated> \+\?? )
    | (?P<open> \((?:\?:)?(?!\?) )
    | (?P<close> \) )
    | (?P<branch> \| )
    """,
    re.VERBOSE,
)


def required_literals(expression: str) -> tuple[str, ...] | None:
    """Texts of which any match holds at least one, or None if none can be named. `expression` is valid RE2."""
    branches: list[list[str]] = [[""]]
    depth = position = 0
    while position < len(expression):
        token = _TOKEN.match(expression, position)
        if token is None:
            return None
        position, kind, runs = token.end(), token.lastgroup, branches[-1]
        depth += (kind == "open") - (kind == "close")
        if depth == 0 and kind == "literal":
            runs[-1] += token[0][-1]
        elif depth == 0 and kind == "branch":
            branches.append([""])
        else:
            if depth == 0 and kind == "optional":
                runs[-1] = runs[-1][:-1]
            runs.append("")
    longest = tuple(max(runs, key=len) for runs in branches)
    return longest if all(longest) else None
