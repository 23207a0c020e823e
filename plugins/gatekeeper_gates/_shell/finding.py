"""Paths that stand for what `find` finds."""

from collections.abc import Sequence

_NOT = ("!", "-not")
_OR = ("-o", "-or", ",")


def found_by(words: Sequence[str]) -> list[str]:
    at = next((at for at, word in enumerate(words) if word not in ("-H", "-L", "-P", "-E", "-x", "--")), len(words))
    end = next((end for end in range(at, len(words)) if words[end].startswith(("-", "(", "!"))), len(words))
    starts, wanted = words[at:end] or ["."], _names(words[end:])
    return [f"{start}/{name}" for start in starts for name in (wanted if len(wanted) * len(starts) <= 16 else ["*"])]


def _names(tests: Sequence[str]) -> list[str]:
    """The name that each alternative asks for, or `*` if one of them takes any name."""
    acts = next((at for at, word in enumerate(tests) if word.startswith(("-delete", "-exec", "-ok"))), len(tests))
    if any(word in _OR for word in tests[acts:]):
        return ["*"]
    wanted: list[str | None] = [None]
    for at, word in enumerate(tests[:acts]):
        is_negated = at > 0 and tests[at - 1] in _NOT
        if word == "(" and is_negated:
            return ["*"]
        if word == "-prune" and at + 1 < acts and tests[at + 1] in _OR:
            wanted.pop()
        elif word in _OR:
            wanted.append(None)
        elif word in ("-name", "-iname") and not is_negated and at + 1 < acts:
            wanted[-1] = wanted[-1] or tests[at + 1]
    return ["*"] if None in wanted else [name for name in wanted if name]
