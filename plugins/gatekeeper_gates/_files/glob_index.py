"""Ruling out globs by one name in each, so that a path is walked through only the few that it could match."""

from collections.abc import Iterable, Sequence

from gatekeeper_gates._files.wildcards import could_expand, fixed_start, has_wildcard


class GlobIndex:
    """Takes for each glob a name, perhaps with wildcards, that one of a path's names must fit. `*` rules out none."""

    def __init__(self, required: Iterable[str]) -> None:
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(required):
            self._positions.setdefault(name, []).append(position)
        self._by_piece = [(_longest_piece(name), at) for name, at in self._positions.items() if has_wildcard(name)]

    def candidates(self, path: Sequence[str], *, expands: bool) -> list[int]:
        """The positions of the globs that are left, in order.

        If it `expands`, the path's own wildcards count too, as they do for a name that follows `**`.
        """
        found: list[int] = []
        for name in self._positions.keys() & path:
            found += self._positions[name]
        text = "/".join(path)
        for piece, positions in self._by_piece:
            if piece in text:
                found += positions
        for pattern in set(filter(has_wildcard, path)) if expands else ():
            start = fixed_start(pattern)
            for name, positions in self._positions.items():
                if (name.startswith(start) or "*" in name) and could_expand(pattern, name, after_any_depth=True):
                    found += positions
        return sorted(set(found)) if found else found


def _longest_piece(pattern: str) -> str:
    """A text that is in whatever fits the pattern."""
    return max(pattern.partition("[")[0].replace("?", "*").split("*"), key=len)
