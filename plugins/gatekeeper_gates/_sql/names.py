"""Globs for tables. A name is allowed only as it is written, and denied if it could mean a denied table."""

from collections.abc import Iterator, Sequence
from unicodedata import normalize

from gatekeeper.plugin import SettingError, ToolPatterns
from gatekeeper_gates._sql.findings import TableName

_POSTGRES_NAME_BYTES = 63


class TableGlob:
    """A glob for each part of a name, so that `*` never crosses a dot. Alone, `*` is every table."""

    def __init__(self, written: str, setting: str, position: int) -> None:
        parts = written.split(".")
        if any(not part or part != part.strip() for part in parts) or any(mark in written for mark in ",|\"'`"):
            hint = 'write one in each entry, with no quotes: ["orders", "sales.*", "*.log_*"]'
            raise SettingError((setting, position), f"'{written}' is not a table name or a glob", hint)
        self.written = written
        self._parts = [ToolPatterns(part) for part in parts]
        self._is_any = [not part.strip("*") for part in parts]
        self._is_everything = self._is_any == [True]

    def allows(self, name: TableName) -> bool:
        return self._is_everything or (len(name) == len(self._parts) and self._ends_like(name))

    def denies(self, name: TableName) -> bool:
        return any(map(self._could_be, _readings(name)))

    def allows_all_of(self, other: "TableGlob") -> bool:
        return self._is_everything or (len(self._parts) == len(other._parts) and self.overrides(other))

    def denies_all_of(self, other: "TableGlob") -> bool:
        # `a.b` denies a bare `b`, which `a.*` does not.
        is_alike = self._is_any == other._is_any or (len(self._parts) == 1 and not other._is_any[-1])
        return self._is_everything or (is_alike and self.overrides(other))

    def overrides(self, allowed: "TableGlob") -> bool:
        """Whether it denies every name that the other allows."""
        pairs = zip(reversed(self._parts), reversed(allowed._parts), strict=False)
        return len(self._parts) <= len(allowed._parts) and all(mine.covers(theirs) for mine, theirs in pairs)

    def samples(self) -> Iterator[TableName]:
        for filler in ("x", "other"):
            name = tuple(self.written.replace("*", filler).replace("?", filler[0]).split("."))
            yield from (name, name[-1:], ("other", name[-1]))

    def _ends_like(self, name: TableName) -> bool:
        return all(part in glob for part, glob in zip(reversed(name), reversed(self._parts), strict=False))

    def _could_be(self, name: TableName) -> bool:
        size = len(self._parts)
        if len(name) < size:
            # Otherwise `audit.*` would deny every name that has no schema.
            return not all(self._is_any[-len(name) :]) and self._ends_like(name)
        # `prod.*` also denies what is in the schemas of a database `prod`.
        ends = range(size, len(name) + 1) if self._is_any[-1] else (len(name),)
        return any(self._ends_like(name[:end]) for end in ends)


def table_globs(entries: Sequence[str], setting: str) -> list[TableGlob]:
    return [TableGlob(entry, setting, position) for position, entry in enumerate(entries)]


def _readings(name: TableName) -> set[TableName]:
    """The name, and what some database makes of it."""
    # SQL Server ignores width and trailing blanks, and BigQuery splits a quoted name.
    loose = tuple(piece.strip() for part in name for piece in normalize("NFKC", part).split("."))
    readings = {name, loose, loose[-1:] if "" in loose else loose}
    readings.add(tuple(part.encode(errors="replace")[:_POSTGRES_NAME_BYTES].decode(errors="ignore") for part in name))
    if len(name) == 1 and name[0].lower().startswith("pg_"):
        readings.add(("pg_catalog", *name))
    return readings
