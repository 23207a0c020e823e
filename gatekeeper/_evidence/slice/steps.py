"""A run as numbered steps, and the part of it that leads to one of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(slots=True)
class RunStep:
    """One step of a run. Steps count from 1. A value of None was not recorded."""

    title: str = ""
    kind: str = ""
    tokens: int | None = None
    ms: float | None = None
    produces: list[str] = field(default_factory=list)
    uses: list[str] = field(default_factory=list)
    expected: Any = None
    observed: Any = None
    """In a capture: a call's result, or a message's text."""
    failed: bool = False
    tool: str | None = None
    arguments: Any = None
    call: int | None = None
    """In a capture: the index in the call's ref."""
    observed_null: bool = False
    """A declared trace gives `observed` as null, which is an observation and not the lack of one."""

    @property
    def has_observation(self) -> bool:
        return self.observed is not None or self.observed_null


class FactUse(NamedTuple):
    """A fact that a step uses."""

    fact: str
    origin: int | None
    """The earlier step that introduced it, if any did."""
    context: bool


@dataclass
class Cut:
    """The steps that lead to a divergence."""

    divergence: int | None
    path: list[int]
    """Ascending, without the divergence."""
    context: list[str]
    uses: list[list[FactUse]]
    """For each step of the run."""
    relied_on: list[int]
    """The steps that the verdict on the divergence rests on. They are on the path."""

    @property
    def last_input(self) -> int | None:
        return self.path[-1] if self.path else None

    @property
    def window(self) -> tuple[int, int] | None:
        return None if self.divergence is None else (min(self.path, default=self.divergence), self.divergence)

    @property
    def bystanders(self) -> list[int]:
        return sorted(set(range(*self.window)) - set(self.path)) if self.window else []


def cut(
    steps: Sequence[RunStep], divergence: int | None, relied_on: Iterable[int] = (), disputed: Collection[str] = ()
) -> Cut:
    """Walk back from `divergence`. The `disputed` facts are followed however often they are used."""
    users = Counter(fact for step in steps for fact in set(step.uses))
    context = {fact for fact, count in users.items() if count >= 3 and 3 * count > len(steps) and fact not in disputed}
    context.update(steps[0].produces if steps else ())
    origins: dict[str, int] = {}
    uses = []
    for number, step in enumerate(steps, 1):
        uses.append([FactUse(fact, origins.get(fact), fact in context) for fact in dict.fromkeys(step.uses)])
        for fact in step.produces:
            origins.setdefault(fact, number)
    earlier = sorted({number for number in relied_on if number < (divergence or 0)})
    path = set(earlier)
    waiting = [divergence, *earlier] if divergence else []
    while waiting:
        for use in uses[waiting.pop() - 1]:
            if use.origin is not None and not use.context and use.origin not in path:
                path.add(use.origin)
                waiting.append(use.origin)
    return Cut(divergence, sorted(path), sorted(context), uses, earlier)
