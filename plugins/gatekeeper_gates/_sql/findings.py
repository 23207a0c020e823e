"""What reading a text of SQL gives. Every description is fixed wording, since reasons hold no captured text."""

from dataclasses import dataclass, field
from typing import TypeAlias

# A table's catalog, schema and name, as far as they are written, without their quotes.
TableName: TypeAlias = tuple[str, ...]

# Stands for each escape in a string. A name that holds it is not known.
ESCAPED = "\ufffd"


class UnreadableSql(Exception):
    """The message completes a sentence that starts with the argument's name."""


@dataclass
class SqlEffects:
    """What one statement does."""

    tables: list[TableName] = field(default_factory=list)
    unnamed: str | None = None
    """What may reach tables that it does not name."""
    write: str | None = None
    """What makes it more than a read."""
    unbounded: str | None = None
    """What may change every row of a table."""
