"""What was sent in one argument of one tool, in bounded memory."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gatekeeper._authoring.suggest.words import is_choice, is_known_field, is_parameter
from gatekeeper._model.values import parse_container, to_number

ENOUGH_SESSIONS = 3
_MOST_MEMBERS = 24
_MOST_STEPS = 8
_MOST_SPELLINGS = 4
_LONGEST_DESTINATION = 8192
# Leaves room for headroom and sums.
_LARGEST_NUMBER = 1e200

# Narrower than what the gates read, so that whatever is learnt from is sure to pass them.
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_HOST = rf"(?:{_LABEL}\.){{1,6}}[a-z]{{2,24}}"
_URL = re.compile(
    r"(?ai)(?!.*[,;|][a-z]++://)(?:(?:https?|wss?)://(?:[\w.:~-]{1,256}@)?|(?=www\.))"
    rf"({_HOST}|localhost|127\.0\.0\.1)(?::[0-9]{{1,4}})?(?:[/?#][!-~]*)?"
)
_ADDRESS = rf"([\w'+-]{{1,64}}(?:\.[\w'+-]{{1,64}}){{0,4}})@({_HOST})"
_MAILBOX = re.compile(rf"(?ai){_ADDRESS}|[\w .'-]{{0,80}}<{_ADDRESS}>")

FieldKey = tuple[str, str | None]
"""The top-level key, and for a nested value its own key. A path that starts and ends so reaches no other value."""


class Sent(NamedTuple):
    key: FieldKey
    path: str | None
    """With `*` for the keys in between, which may be data. None if it is too long to write."""
    value: Any


@dataclass(slots=True)
class Member:
    """One value or host."""

    values: int = 0
    sessions: set[int] = field(default_factory=set)
    """Up to `ENOUGH_SESSIONS`."""
    mailboxes: tuple[str, ...] = ()
    """For a mail domain, the first two."""


class Members(dict[str | bool, Member]):
    """Once it is full it takes no new member, so the counts that it has are complete."""

    def note(self, member: str | bool, session: int, mailbox: str | None = None) -> None:
        if member in self or len(self) < _MOST_MEMBERS:
            seen = self.setdefault(member, Member())
            seen.values += 1
            if len(seen.sessions) < ENOUGH_SESSIONS:
                seen.sessions.add(session)
            if mailbox and len(seen.mailboxes) < 2 and mailbox not in seen.mailboxes:
                seen.mailboxes += (mailbox,)


@dataclass(slots=True, eq=False)
class Field:
    """`values` counts everything that a gate would be shown; whatever the other counts lack, it would object to."""

    key: FieldKey
    paths: list[str] = field(default_factory=list)
    calls: int = 0
    sessions: int = 0
    values: int = 0
    numbers: int = 0
    only_digit_text: bool = True
    """Every number was a whole one sent as text, as ids are."""
    lowest: float = float("inf")
    highest: float = float("-inf")
    highest_total: float = 0
    """In one session."""
    choices: Members = field(default_factory=Members)
    hosts: Members = field(default_factory=Members)
    mail_domains: Members = field(default_factory=Members)
    addresses: int = 0
    """As `values`, with each address of a divided text counted, and empty text not."""

    @property
    def name(self) -> str:
        return self.key[1] or self.key[0]

    def note(self, sent: Sent, session: int) -> float:
        """Returns what the value would be charged to a budget."""
        value = sent.value
        self.values += 1
        if sent.path and sent.path not in self.paths and len(self.paths) < _MOST_SPELLINGS:
            self.paths.append(sent.path)
        self.addresses += 1
        if isinstance(value, bool):
            self.choices.note(value, session)
        elif isinstance(value, str) and len(value) <= _LONGEST_DESTINATION:
            self._note_text(value, session)
        number = to_number(value)
        if number is None or abs(number) > _LARGEST_NUMBER:
            return 0
        self.numbers += 1
        self.only_digit_text &= isinstance(value, str) and isinstance(number, int)
        self.lowest, self.highest = min(self.lowest, number), max(self.highest, number)
        return max(number, 0)

    def _note_text(self, text: str, session: int) -> None:
        if not text:
            self.addresses -= 1
        elif is_choice(text):
            self.choices.note(text, session)
        elif url := _URL.fullmatch(text):
            self.hosts.note(url[1].lower(), session)
        elif "@" in text:
            mailboxes = [_MAILBOX.fullmatch(part.strip(" ")) for part in re.split("[,;]", text)]
            self.addresses += len(mailboxes) - 1
            for found in filter(None, mailboxes):
                user, domain = (found[1] or found[3]).lower(), (found[2] or found[4]).lower()
                if not _is_named_after(domain, user):
                    self.mail_domains.note(domain, session, user.partition("+")[0])


def _is_named_after(domain: str, user: str) -> bool:
    """As `ann.lee@annlee.example` is."""
    name = re.sub("[^a-z]", "", user)
    return len(name) > 3 and name in domain.replace("-", "").split(".")[:-1]


def values_in(arguments: dict[str, Any]) -> Iterator[Sent]:
    """Each value that a gate could be pointed at, as it would find it: lists item by item, and JSON text opened."""
    for top, whole in arguments.items():
        if not is_parameter(top):
            continue
        # Each entry: the key if it can be written, the path, the way down to its members, its length, and the value.
        stack: list[tuple[FieldKey | None, str, str, int, Any]] = [((top, None), top, top, 1, whole)]
        while stack:
            key, path, below, steps, value = stack.pop()
            if isinstance(value, str) and (container := parse_container(value)) is not None:
                value = container
            short = steps < _MOST_STEPS
            if isinstance(value, (list, tuple)):
                below = f"{below}[*]" if short else ""
                stack += ((key, path, below, steps + 1, item) for item in value)
                continue
            if key is not None and value is not None:
                yield Sent(key, path or None, value)
            if isinstance(value, dict):
                for name, item in value.items():
                    known = (top, name) if is_known_field(name) else None
                    inner = (f"{below}.{name}", f"{below}.*") if short else ("", "")
                    stack.append((known, *inner, steps + 1, item))
