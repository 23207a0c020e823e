"""Wildcards and braces within one word."""

from fnmatch import fnmatchcase
from itertools import accumulate

MOST_ALTERNATIVES = 1024


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text or ("[" in text and "]" in text)


def fits(pattern: str, text: str) -> bool:
    """Whether `text` matches, in time linear in its length."""
    if "?" in pattern or "[" in pattern:
        # Compiling takes far longer than matching, and a command's own words are each new.
        return (
            text.startswith(fixed_start(pattern)) and text.endswith(_fixed_end(pattern)) and fnmatchcase(text, pattern)
        )
    if "*" not in pattern:
        return text == pattern
    # Stars alone need no regular expression, whose compilation a short-lived hook would pay for on every call.
    first, *rest = pattern.split("*")
    position, end = len(first), len(text) - len(rest[-1])
    if position > end or not (text.startswith(first) and text.endswith(rest[-1])):
        return False
    for piece in rest[:-1]:
        position = text.find(piece, position, end)
        if position < 0:
            return False
        position += len(piece)
    return True


def fixed_start(pattern: str) -> str:
    """What every text that fits the pattern starts with."""
    return pattern.partition("*")[0].partition("?")[0].partition("[")[0]


def _fixed_end(pattern: str) -> str:
    return pattern.rpartition("*")[2].rpartition("?")[2].rpartition("]")[2]


def could_expand(pattern: str, step: str, *, after_any_depth: bool) -> bool:
    """Whether a name with wildcards, in a path, could stand for a glob's `step`."""
    # A leading wildcard skips dot files. Nor does `src/*` count as naming a file that could be in any folder.
    if pattern[0] in "*?[" and (step.startswith(".") or (after_any_depth and pattern[0] == "*")):
        return False
    if len(pattern) >= 256:
        return False
    # `prod.e*` is meant for `*.env`, though `setup.*` is not.
    _, dot, ending = pattern.rpartition(".")
    spells_ending = step.startswith("*.") and bool(dot and ending.strip("*?")) and fits(ending, step[2:])
    return spells_ending or fits(pattern, step.replace("*", ""))


def alternatives(text: str, most: int = MOST_ALTERNATIVES) -> list[str]:
    """`a{b,c}` as `ab` and `ac`. Raises `OverflowError` if there are too many."""
    if "{" not in text:
        return [text]
    done: list[str] = []
    waiting = [text]
    for _ in range(2 * most):
        if not waiting:
            return done
        word = waiting.pop()
        if cuts := _first_choice(word):
            if len(cuts) > most or len(word) > 4096:
                break
            head, tail = word[: cuts[0]], word[cuts[-1] + 1 :]
            waiting += [head + word[cuts[at - 1] + 1 : cuts[at]] + tail for at in range(len(cuts) - 1, 0, -1)]
        else:
            done.append(word)
    raise OverflowError


def choices(glob: str, most: int = MOST_ALTERNATIVES) -> list[str]:
    """A search tool's glob as written, and with its braces expanded. Too many alternatives stand for any name."""
    try:
        return list(dict.fromkeys((glob, *alternatives(glob, most))))
    except OverflowError:
        head = glob.partition("{")[0]
        return [glob, head + "*", head + ".*"]


def _first_choice(word: str) -> list[int] | None:
    """The positions of the braces and commas of the leftmost list."""
    if "{" not in word or "," not in word:
        return None
    start, end = word.index("{"), word.find("}")
    if start < end and "{" not in (inside := word[start + 1 : end]) and "," in inside:
        return list(accumulate((len(each) + 1 for each in inside.split(",")), initial=start))
    opened: list[list[int]] = []
    first = None
    for position in range(start, word.rfind("}") + 1):
        character = word[position]
        if character not in "{,}":
            continue
        if character == "{":
            opened.append([position])
        elif opened and character == ",":
            opened[-1].append(position)
        elif opened and character == "}":
            cuts = [*opened.pop(), position]
            if len(cuts) > 2 and (first is None or cuts[0] < first[0]):
                first = cuts
    return first
