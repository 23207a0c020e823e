"""Links of a chain that are built only if someone reads them. Most chains are never read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from gatekeeper._model.verdict import Provenance


class LazyLinks(Sequence[Provenance]):
    """Stands for the tuple of `build(*given)`, and pickles as that. Nothing that is `given` may change afterwards."""

    __slots__ = ("_build", "_given", "_links")

    def __init__(self, build: Callable[..., Iterable[Provenance]], *given: Any) -> None:
        self._build, self._given = build, given
        self._links: tuple[Provenance, ...] | None = None

    def _built(self) -> tuple[Provenance, ...]:
        if self._links is None:
            self._links = tuple(self._build(*self._given))
        return self._links

    def __iter__(self) -> Iterator[Provenance]:
        return iter(self._built())

    def __len__(self) -> int:
        return len(self._built())

    def __getitem__(self, position: Any) -> Any:
        return self._built()[position]

    def __add__(self, other: Iterable[Provenance]) -> tuple[Provenance, ...]:
        return (*self, *other)

    def __radd__(self, other: Iterable[Provenance]) -> tuple[Provenance, ...]:
        return (*other, *self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (LazyLinks, tuple, list)) and self._built() == tuple(other)

    def __hash__(self) -> int:
        return hash(self._built())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._built(),)

    def __repr__(self) -> str:
        return repr(self._built())
