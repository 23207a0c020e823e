from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gatekeeper.plugin import Answer, ArgumentGate, Context, Gate, Probe, SettingError, ToolCall
from gatekeeper_gates._sql.findings import SqlEffects
from gatekeeper_gates._sql.names import table_globs
from gatekeeper_gates._strictness import each_value, sees_as_much

MAX_CHARACTERS = 50_000

_NO_RULES: dict[str, Any] = {"read_only": False, "allow_tables": None, "deny_tables": [], "require_where": False}


@dataclass(kw_only=True)
class Sql(ArgumentGate):
    """Objects when SQL writes, uses a table that is denied or not allowed, or changes rows with no WHERE."""

    type = "sql"
    direct = True

    dialect: Annotated[
        Literal["postgres", "mysql", "sqlite", "duckdb", "tsql", "snowflake", "bigquery"] | None,
        "the database; left out, what databases read differently is not allowed",
    ] = None
    read_only: Annotated[bool, "allow only statements that read"] = False
    allow_tables: Annotated[list[str] | None, "globs for the only tables allowed: orders, sales.*"] = None
    deny_tables: Annotated[list[str], "globs for tables that are never allowed"] = field(default_factory=list)
    require_where: Annotated[bool, "each UPDATE and DELETE needs a WHERE that depends on a column"] = False

    def prepare(self) -> None:
        super().prepare()
        if not self._rules():
            hint = "give 'read_only', 'allow_tables', 'deny_tables' or 'require_where'"
            raise SettingError((), "the gate has no rule", hint)
        self._allowed = None if self.allow_tables is None else table_globs(self.allow_tables, "allow_tables")
        self._denied = table_globs(self.deny_tables, "deny_tables")
        # Here, so that only a policy with this gate waits for sqlglot.
        from gatekeeper_gates._sql.statements import effects_of

        self._effects_of = effects_of

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        size = 0
        for place, text in self.paths.items(call):
            label = place.label
            if not isinstance(text, str):
                return Answer("object", "unreadable", f"{label} is not text", (label,))
            size += len(text)
            if size > MAX_CHARACTERS:
                reason = f"{label} takes the call past {MAX_CHARACTERS:,} characters of SQL"
                return Answer("object", "too_large", reason, (label,), MAX_CHARACTERS, size)
            statements = self._effects_of(text, self.dialect)
            if isinstance(statements, str):
                return Answer("object", "unreadable", f"{label} {statements}", (label,))
            for number, effects in enumerate(statements, 1):
                if objection := self._objection(effects):
                    rule, finding = objection
                    return Answer("object", rule, f"{label} {finding}", (label, f"statement {number}"))
        return None

    def dead_entries(self) -> Iterable[tuple[str, str, str]]:
        for allowed in self._allowed or ():
            if winner := next((denied for denied in self._denied if denied.overrides(allowed)), None):
                yield "allow_tables", allowed.written, winner.written

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, Sql) and sees_as_much(self, other, *_NO_RULES)):
            return False
        allows_less = other._allowed is None or (
            self._allowed is not None
            and all(any(theirs.allows_all_of(mine) for theirs in other._allowed) for mine in self._allowed)
        )
        denies_more = all(any(mine.denies_all_of(theirs) for mine in self._denied) for theirs in other._denied)
        writes_less = self.read_only or (not other.read_only and self.require_where >= other.require_where)
        return allows_less and denies_more and writes_less

    def parts(self) -> Iterable[Mapping[str, Any]]:
        # Not by argument, since the limit on size is for all of them together.
        rules = self._rules()
        return [{other: _NO_RULES[other] for other in rules if other != rule} for rule in rules if len(rules) > 1]

    def probes(self) -> Iterable[Probe]:
        names = [name for glob in (*(self._allowed or ()), *self._denied) for name in glob.samples()]
        tables = dict.fromkeys(".".join(map(self._as_written, name)) for name in (*names, ("unlisted",)))
        forms = ("SELECT * FROM {}", "DELETE FROM {} WHERE id = 1", "DELETE FROM {}")
        texts = [form.format(table) for form in forms for table in tables]
        # The last ones tell dialects apart.
        others = ["SELECT * FROM f()", "SELECT $$a$$", "SELECT 1 # a", "SELECT 1 --a", "SELECT `a b`", "SELECT TOP 1 1"]
        return each_value(self, ["SELECT 1", *texts, *others])

    def _as_written(self, part: str) -> str:
        quote = "`" if self.dialect in ("mysql", "bigquery") else '"'
        return part if part.isidentifier() else f"{quote}{part}{quote}"

    def _rules(self) -> list[str]:
        return [name for name, off in _NO_RULES.items() if getattr(self, name) != off]

    def _objection(self, effects: SqlEffects) -> tuple[str, str] | None:
        if self.read_only and effects.write:
            return "read_only", f"has {effects.write}, and only reads are allowed"
        for name in dict.fromkeys(effects.tables):
            if denied := next((glob for glob in self._denied if glob.denies(name)), None):
                return "deny_tables", f"uses a table that matches {denied.written}"
            if self._allowed is not None and not any(glob.allows(name) for glob in self._allowed):
                return "allow_tables", "uses a table that is not allowed"
        if effects.unnamed and (self._denied or self._allowed is not None):
            rule = "deny_tables" if self._denied else "allow_tables"
            return rule, f"has {effects.unnamed}, which may reach any table"
        if self.require_where and effects.unbounded:
            return "require_where", f"has {effects.unbounded}"
        return None
