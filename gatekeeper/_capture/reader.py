"""The base class of capture-format plugins."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from gatekeeper._model.errors import RecordError
from gatekeeper._model.events import Event, Timestamp


class BadItem(RecordError):
    """A part of a record that cannot be read, and whose session is known."""

    def __init__(self, cause: str, session: str | None) -> None:
        super().__init__(cause)
        self.session = session


class Accounted(NamedTuple):
    """A list or object of a record that may look like calls but holds none left to judge, such as an answer key."""

    value: Any


class Lineage(NamedTuple):
    """How a file is tied to others. Files that share a name, in either field, are a family."""

    session: str
    related: tuple[str, ...] = ()
    """Whatever else names its history, such as the session that it was started or copied from."""
    started: Timestamp = None
    is_fragment: bool = False
    """The family's records are then all given to one reader, as if its files had been joined."""


class Reader:
    """Turns the records of one file into events. The first line of a subclass's docstring describes its format.

    A record is one JSON value: a line, an item of a top-level array, or the whole document. The engine deals with
    files, compression, damage and limits. A reader that raises loses only the record it was given.
    Whatever is shaped like a call must be given as one or as `Accounted`, or else the engine reports it as unreadable.
    """

    format: ClassVar[str]
    """The name that `--input-format` takes."""
    priority: ClassVar[int] = 0
    """Where several formats recognise a file, the highest wins, and then the one that recognises most records."""
    calls_per_record: ClassVar[int | None] = None
    """The most calls that one lost record can have held, if there is a limit."""
    lines_stand_alone: ClassVar[bool] = False
    """Each line can be read with no knowledge of the others, so that workers can share one file."""
    bookkeeping: ClassVar[str | None] = None
    """A pattern for the end of the path of a file that the recorder keeps beside its logs, and that lists no calls."""

    def __init__(self, name: str) -> None:
        self.name = name
        """The file's name as given."""
        self.memory: dict[str, Any] = {}
        """From the first `read` on, shared with the readers of the capture's other files in this format.

        Keep it by session, or by family. It is for spotting what a resumed session's file repeats.
        """
        self.family: Sequence[Lineage] = ()
        """From the first `read` on: the lineage of each file that is read together with this one, its own included."""
        self._episodes = 0

    @classmethod
    def recognises(cls, record: Any) -> bool:
        """Whether this record, one of a file's first, shows that the file is in this format."""
        raise NotImplementedError

    @classmethod
    def lineage(cls, name: str, records: Iterator[Any]) -> Lineage | None:
        """For a format whose sessions span files. A family is read by one worker, interleaved by its events' times."""
        return None

    def read(self, record: Any) -> Iterable[Event | RecordError | Accounted]:
        """The events of the next record, each with its `session`. Raise `RecordError` if it cannot be read.

        To report one bad item of a larger record and go on, yield a `RecordError`, or better `bad_item(...)`.
        """
        raise NotImplementedError

    def finish(self) -> Iterable[Event | RecordError | Accounted]:
        """Events that had to wait for the end of the file."""
        return ()

    def read_line(self, line: bytes) -> Event | None:
        """An optional short cut: the one event of a raw line, or None to have it decoded and given to `read`."""
        return None

    def owner_of(self, damaged: str) -> str | None:
        """The one session that a lost record with this text can have belonged to; None if it may be any in the file."""
        return None

    @staticmethod
    def bad_item(cause: str, session: str | None) -> RecordError:
        """An error to yield, which leaves a gap in this session only; with None, in every session of the file."""
        return BadItem(cause, session)

    def new_session(self) -> str:
        """A name for the file's next episode, where the format records none."""
        self._episodes += 1
        return f"{self.name}:{self._episodes}"
