"""What every row of a report has: the call that it is about."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.events import ToolCall
from gatekeeper._replay.walk import JudgedCall

MOST_SESSIONS_OFFERED = 1000


@dataclass(slots=True)
class Row:
    """A point in a session: a call, its result, or its arguments as an approver edited them."""

    session: str
    index: int
    """Counts the session's calls from 1."""
    call: ToolCall
    stage: Literal["call", "result"]
    edited: bool

    @property
    def ref(self) -> str:
        return f"{self.session}#{self.index}"

    @property
    def id(self) -> str | None:
        return self.call.id

    @property
    def tool(self) -> str:
        return self.call.tool

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """The row as it appears in JSON reports."""
        data: dict[str, Any] = {"ref": self.ref, "session": self.session, "index": self.index}
        data |= {"id": self.call.id, "tool": self.call.tool, "stage": self.stage}
        if self.edited:
            data["edited"] = True
        if show_values:
            data["arguments"] = self.call.arguments
        return data


def place_of(judged: JudgedCall) -> tuple[str, int, ToolCall, Literal["call", "result"], bool]:
    """The fields of the `Row` for a judged call."""
    track, index, call, _, kind = judged
    return track.id, index, call, "result" if kind == "result" else "call", kind == "edit"


def parse_ref(ref: str) -> tuple[str, int]:
    """The session and the index in `SESSION#INDEX`."""
    session, mark, index = ref.rpartition("#")
    if not (mark and index.isascii() and index.isdigit() and len(index) < 20 and int(index) > 0):
        raise GatekeeperError(f"'{ref}' does not name a call", hint="write SESSION#INDEX, counting from 1, in quotes")
    return session, int(index)


def no_such_call(session: str, index: int, last: int, sessions: Iterable[str]) -> GatekeeperError:
    if last:
        return GatekeeperError(f"the session '{session}' has no call {index}: its last is {last}")
    hint = suggest(session, islice(sessions, MOST_SESSIONS_OFFERED))
    if not hint.startswith("did"):
        hint = "replay and check print each call's ref; name the capture as you did there"
    return GatekeeperError(f"the capture has no calls in a session '{session}'", hint=hint)
