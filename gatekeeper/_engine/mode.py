"""How a session is run."""

from typing import NamedTuple


class SessionMode(NamedTuple):
    live: bool = True
    """Live, `unknown` is a block, and a result that has not come is still on its way."""
    asks_approved: bool = True
    """Whether an ask is charged before any approval comes."""
    follow_results: bool = False
    """Whether to pair every result with its call, even where no gate needs that."""
    shadow: bool = False
    """Its verdicts are not enforced, so a call that it blocks still gets a result."""
    defers: bool = False
    """The session stays in this process, so readers that defer need hear of an event only when they are read."""
