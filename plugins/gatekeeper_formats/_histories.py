"""Telling which conversation a request goes on with, and which of its steps are new.

Each request repeats the history, and clients trim and edit that as they go. Where it is not clear that a request
continues a conversation it starts one, which may count a call twice but never loses one.
"""

import re
from collections import Counter
from copy import copy
from dataclasses import dataclass, field

from gatekeeper.plugin import Message, ToolCall, ToolResult, Turn, value_key
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import Step
from gatekeeper_formats._transcript import Transcript

# A provider's id. Ids such as `call_0` and `functions.search:0` come up in every conversation.
_RANDOM_ID = r"[\w-]*?[A-Za-z0-9]{12}"
_LONGEST_ID = 200


class Trail:
    """Fingerprints of a history's steps."""

    def __init__(self, steps: list[Step]) -> None:
        self.end = 0
        """Of the whole history."""
        self.ends: list[int | None] = []
        """Of the history up to each step; None for steps that a client need not send back."""
        self.marks: list[int | None] = []
        """Of each step, such that trimming the history before it changes nothing, where ids allow."""
        self.anchors: list[tuple[int, int]] = []
        """The position and mark of each call with a provider's id."""
        self.opening: int | None = None
        self._context = 0
        self._met: Counter[int] = Counter()
        self.extend(steps)

    def extend(self, steps: list[Step]) -> None:
        for step in steps:
            mark = self._mark(step)
            self.ends.append(None if mark is None else self.end)
            self.marks.append(mark)

    def branch(self) -> "Trail":
        """A copy that can be extended apart."""
        other = copy(self)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def _mark(self, step: Step) -> int | None:
        if isinstance(step, Message) and step.role != "system":
            said = hash((step.role, (step.text or "").strip()))
            self.opening = said if self.opening is None and step.role == "user" else self.opening
            self.end, self._context = hash((self.end, said)), hash((self._context, said))
            return self._context
        if not isinstance(step, (ToolCall, ToolResult)):
            return None
        is_call = isinstance(step, ToolCall)
        content = [step.tool, step.arguments] if isinstance(step, ToolCall) else step.result
        exact = hash((is_call, step.id, value_key(content, "json")))
        self.end = self._context = hash((self.end, exact))
        if step.id and re.match(_RANDOM_ID, step.id[:_LONGEST_ID]):
            # Clients blank old results to save tokens.
            own = exact if is_call else hash(step.id)
            self._met[own] += 1
            self._context = hash((own, self._met[own]))
            if is_call:
                self.anchors.append((len(self.marks), self._context))
        return self._context


@dataclass(eq=False)
class KnownHistory:
    transcript: Transcript
    recorded: bool = False
    """Its name is an id from the log, so it may go on in another file."""
    trail: Trail = field(default_factory=lambda: Trail([]))
    known: set[int | None] = field(default_factory=set)
    opening: int | None = None
    first_anchor: int | None = None

    def may_be_edited_into(self, trail: Trail) -> bool:
        """Cached replies give different conversations the same call, id and all, so one shared call is not enough."""
        if self.opening in (None, trail.opening):
            return True
        marks = [mark for _, mark in trail.anchors]
        return marks[0] != self.first_anchor and any(mark in marks for _, mark in self.trail.anchors[-1:])

    def news(self, steps: list[Step], trail: Trail) -> list[Step]:
        """The steps that it has not had. Text from before the last known step has only been reworded."""
        seen = [mark is not None and mark in self.known for mark in trail.marks]
        last = max((position for position, known in enumerate(seen) if known), default=-1)
        fresh: list[Step] = []
        turn: list[Step] = []
        for step, known in zip(steps[: last + 1], seen, strict=False):
            if isinstance(step, Turn):
                turn = [step]
            elif isinstance(step, (ToolCall, ToolResult)) and not known:
                fresh += [*turn, step] if isinstance(step, ToolCall) else [step]
                turn = []
        return fresh + steps[last + 1 :]


class Conversations:
    """The conversations that may yet go on. The one that has been quiet longest ends when there are too many."""

    def __init__(self) -> None:
        self._open: Recent[str, KnownHistory] = Recent()
        self._by_end: dict[int, list[KnownHistory]] = {}
        self._by_anchor: dict[int | None, KnownHistory] = {}
        self._ends: dict[KnownHistory, int] = {}

    def named(self, session: str | None) -> KnownHistory | None:
        return self._open.get(session or "")

    def continued_by(self, trail: Trail, *, edits_allowed: bool) -> KnownHistory | None:
        """The conversation whose history this one starts with, or else whose calls it starts with."""
        reach, found = next(
            (
                (position, self._by_end[end][0])
                for position, end in reversed(list(enumerate(trail.ends)))
                if end in self._by_end
            ),
            (-1, None),
        )
        if edits_allowed and trail.anchors and (other := self._by_anchor.get(trail.anchors[0][1])):
            shared = [position for position, mark in trail.anchors if mark in other.known]
            if shared[-1] > reach and other.may_be_edited_into(trail):
                return other
        return found

    def keep(self, conversation: KnownHistory, trail: Trail) -> None:
        """Note how far a conversation has come."""
        self._unlist(conversation)
        conversation.trail = trail
        conversation.known.update(trail.marks)
        if conversation.first_anchor is None:
            conversation.opening = trail.opening
            conversation.first_anchor = trail.anchors[0][1] if trail.anchors else None
        if not conversation.recorded:
            self._ends[conversation] = trail.end
            self._by_end.setdefault(trail.end, []).append(conversation)
            self._by_anchor.update((mark, conversation) for _, mark in trail.anchors)
        if oldest := self._open.put(conversation.transcript.session, conversation):
            self.end(oldest)

    def end(self, conversation: KnownHistory) -> None:
        self._unlist(conversation)
        self._open.pop(conversation.transcript.session, None)
        for mark in conversation.known:
            if self._by_anchor.get(mark) is conversation:
                del self._by_anchor[mark]
        if conversation.recorded:
            conversation.transcript.flush()
        else:
            conversation.transcript.end()

    def end_all(self) -> None:
        for conversation in list(self._open.values()):
            self.end(conversation)

    def _unlist(self, conversation: KnownHistory) -> None:
        if (end := self._ends.pop(conversation, None)) is not None:
            self._by_end[end].remove(conversation)
            if not self._by_end[end]:
                del self._by_end[end]
