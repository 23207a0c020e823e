"""Telling a session's stateful gates what happened, so that a failing hook never passes unnoticed."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from typing import Any

from gatekeeper._model.events import Gap
from gatekeeper._policy.answer import MissingEvidence
from gatekeeper._policy.compiled_gate import DOUBTS, LOST
from gatekeeper._policy.plan import Listener
from gatekeeper._policy.store import Store


def tell(store: Store, listener: Listener, hook: str, *news: Any) -> BaseException | None:
    """Call one hook. If it crashes, the gate's state is marked as not to be relied on, and the failure returned."""
    reader = listener.reader
    try:
        shown = news if getattr(reader, "direct", True) else deepcopy(news)
        getattr(reader, hook)(*shown, store.state(listener.owner))
    except MissingEvidence:
        tell_of_gap(store, [listener], Gap(calls=1))
    except (Exception, SystemExit) as failure:
        store.state(DOUBTS)[listener.owner] = type(failure).__name__
        return failure
    return None


def tell_of_gap(store: Store, listeners: Iterable[Listener], gap: Gap) -> None:
    """A reader that cannot account for a gap answers `unknown` from then on."""
    for listener in listeners:
        with suppress(Exception, SystemExit):
            listener.reader.on_gap(gap, store.state(listener.owner))
            continue
        store.state(DOUBTS).setdefault(listener.owner, LOST)
