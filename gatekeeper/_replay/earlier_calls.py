"""The calls that a chain may turn out to rely on, kept while a capture is walked for an explanation."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence

from gatekeeper._capture.pairing import CallPairer
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._model.events import SessionEvent, ToolCall
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.explanation import EarlierCall, ExplainedCall

_MOST_SHARING_CALLS = 50_000


class EarlierCalls:
    """Give it each event of the sessions that are replayed."""

    def __init__(self, policy: CompiledPolicy) -> None:
        self._keeps_history = policy.keeps_history
        self._sharing = [gate for gate in policy.gates if gate.parts.shares]
        self._pairer = CallPairer[EarlierCall]()
        self._by_session: defaultdict[str, dict[int, EarlierCall]] = defaultdict(dict)
        self._shared: OrderedDict[str | None, EarlierCall] = OrderedDict()
        """The latest calls, of any session, that a shared budget may name."""

    def add(self, call: ToolCall, index: int, *, may_be_explained: bool) -> None:
        if not self._keeps_history:
            return
        row = EarlierCall(call.session, index, call, "call", False)
        if may_be_explained:
            self._by_session[call.session][index] = row
        if any(call.tool in gate.tools for gate in self._sharing):
            self._shared[row.ref] = row
            if len(self._shared) > _MOST_SHARING_CALLS:
                self._shared.popitem(last=False)
        if self._pairer.add(call, row).fate == "denied":
            row.status = "denied"

    def follow(self, event: SessionEvent) -> None:
        if (paired := self._pairer.follow(event)) and paired.fate != "proposed":
            paired.note.status = paired.fate

    def forget(self, session: str) -> None:
        self._by_session.pop(session, None)

    def behind(self, rows: Sequence[ExplainedCall]) -> list[EarlierCall]:
        """Those that the verdicts on one call rely on: its own session's, then the others."""
        links = [link for row in rows for link in _earlier(row.verdict.provenance)]
        own = self._by_session[rows[0].session]
        indexes = sorted({link.call for link in links if link.call in own and link.call is not None})
        refs = dict.fromkeys(link.ref for link in links if link.ref in self._shared)
        return [*map(own.__getitem__, indexes), *map(self._shared.__getitem__, refs)]


def _earlier(link: Provenance) -> Iterator[Provenance]:
    if link.call is not None or link.ref is not None:
        yield link
    for inner in link.contributing:
        yield from _earlier(inner)
