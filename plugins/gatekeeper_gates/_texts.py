"""Earlier texts in which phrases are looked for. Few are ever searched, so only older ones are worth an index."""

from collections.abc import Callable, Collection, Sequence

from gatekeeper.plugin import State
from gatekeeper_gates._phrases import Phrases
from gatekeeper_gates._words import lines_possibly_with, possibly_in

_MOST_TEXTS = 64


class EarlierTexts:
    """The latest `characters` are kept as they came, and `split` into words only if they may hold what is sought."""

    def __init__(
        self, state: State, name: str, split: Callable[[str], Sequence[str]], *, depth: int, characters: int
    ) -> None:
        self._state, self._name, self._split, self._most = state, f"{name} latest", split, characters
        self._older = Phrases(state, name, depth)

    def add(self, text: str, call: int, *, is_split: bool = False) -> None:
        """If it `is_split`, the text is words with a space between each two."""
        if not text:
            return
        first, sizes = self._state.get(self._name, (0, []))
        self._state[f"{self._name} {first + len(sizes)}"] = [call, text, is_split]
        sizes = [*sizes, len(text)]
        while len(sizes) > _MOST_TEXTS or sum(sizes) > self._most:
            call, text, is_split = self._state.pop(f"{self._name} {first}")
            self._older.add(text.split(" ") if is_split else self._split(text), call)
            first, sizes = first + 1, sizes[1:]
        self._state[self._name] = [first, sizes]

    def find(self, phrases: Collection[str]) -> dict[str, int]:
        """For each phrase that was found, the call given with the first text that has it."""
        found = self._older.find(phrases)
        first, sizes = self._state.get(self._name, (0, []))
        for position in range(first, first + len(sizes)):
            if not (sought := [phrase for phrase in phrases if phrase not in found]):
                break
            call, text, is_split = self._state[f"{self._name} {position}"]
            if sought := sought if is_split else possibly_in(text, sought):
                spaced = f" {text if is_split else ' '.join(self._split(_narrowed(text, sought)))} "
                found |= {phrase: call for phrase in sought if f" {phrase} " in spaced}
        return found


def _narrowed(text: str, sought: Sequence[str]) -> str:
    """No word runs over a line's end, so one that is sought alone needs only the lines that may hold it."""
    if len(sought) > 1 or " " in sought[0]:
        return text
    return "\n".join(lines_possibly_with(text, sought[0]))
