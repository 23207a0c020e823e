"""Finding a row of words in earlier texts, without reading them all again."""

from collections.abc import Collection, Sequence

from gatekeeper.plugin import State
from gatekeeper_gates._index import Index, fingerprint


class Phrases:
    """Each place in a text is indexed under the shortest row of words from there that no earlier place has taken.

    So a phrase is either a key itself, or stands in the text that one of its beginnings points at. Rows stop at
    `depth` words: a longer phrase is missed if its first `depth` words had come up that often before. What is found
    is always there.
    """

    def __init__(self, state: State, name: str, depth: int) -> None:
        self._state = state
        self._name = name
        self._depth = depth
        self._index = Index(state, name)

    def add(self, words: Sequence[str], call: int) -> None:
        number = self._state.get(f"{self._name} texts", 0) + 1
        entries: dict[str, str] = {}
        places: Sequence[int] = range(len(words))
        for size in range(1, self._depth + 1):
            rows = {at: " ".join(words[at : at + size]) for at in places if at + size <= len(words)}
            keys = {row: fingerprint(row) for row in dict.fromkeys(rows.values())}
            known = self._index.find(keys.values())
            taken = []
            for at, row in rows.items():
                if keys[row] in known or keys[row] in entries:
                    taken.append(at)
                else:
                    entries[keys[row]] = str(number)
            if not (places := taken):
                break
        if entries:
            self._state[f"{self._name} texts"] = number
            self._state[f"{self._name} text {number}"] = [call, f" {' '.join(words)} "]
            self._index.add(entries)

    def find(self, phrases: Collection[str]) -> dict[str, int]:
        """For each phrase that was found, the call given with the first text that has it."""
        found: dict[str, int] = {}
        if not self._index:
            return found
        beginnings = {phrase: self._beginnings(phrase) for phrase in phrases}
        known = self._index.find({key for keys in beginnings.values() for key in keys})

        texts = {number: self._state[f"{self._name} text {number}"] for number in set(known.values())}
        for phrase, keys in beginnings.items():
            numbers = [known[key] for key in keys if key in known]
            # A text is searched only if it may be earlier than the one that the whole phrase points at.
            certain = numbers[-1] if len(numbers) == phrase.count(" ") + 1 else None
            for number in dict.fromkeys(numbers):
                call, text = texts[number]
                if number == certain or f" {phrase} " in text:
                    found[phrase] = call
                    break
        return found

    def _beginnings(self, phrase: str) -> list[str]:
        words = phrase.split(" ", self._depth)[: self._depth]
        return [fingerprint(" ".join(words[:size])) for size in range(1, len(words) + 1)]
