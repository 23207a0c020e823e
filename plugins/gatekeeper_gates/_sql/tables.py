"""The tables that a statement names, apart from its own CTEs, and the places where it may reach others."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from gatekeeper_gates._sql.findings import ESCAPED, SqlEffects
from gatekeeper_gates._sql.functions import is_generator, may_write

_SOURCES = (exp.Table, exp.Subquery, exp.Values, exp.Unnest, exp.Lateral, exp.TableFromRows)
_UNKNOWN_SOURCE = "a table function or a computed table name"


def find_tables(tree: exp.Expr, dialect: str | None, effects: SqlEffects) -> None:
    """Sets `tables` and `unnamed`, and `write` for a table function that is not known."""
    # With each node, the CTEs that are surely in scope there. Any other name counts as a table.
    pending: list[tuple[exp.Expr, frozenset[str]]] = [(tree, frozenset())]
    while pending:
        node, ctes = pending.pop()
        if isinstance(clause := node.args.get("with_"), exp.With):
            for cte in clause.expressions:
                with_own = ctes | {_cte_key(cte.args["alias"].this, dialect)}
                # Without a UNION, or in its first half, DuckDB takes the name for the real table.
                if isinstance(cte.this, exp.Union) and (clause.recursive or dialect in ("sqlite", "tsql")):
                    halves = [] if cte.this.args.get("with_") else list(cte.this.iter_expressions())
                    pending += [(half, with_own if half.arg_key == "expression" else ctes) for half in halves]
                    pending += [] if halves else [(cte, ctes)]
                else:
                    pending.append((cte, ctes))
                ctes = with_own
        for parts, may_be_cte in _references(node, dialect):
            if is_generator(parts):
                continue
            if may_write(parts):
                effects.write = effects.write or "a table function that may write"
            if not parts or not all(map(_is_known_name, parts)):
                effects.unnamed = _UNKNOWN_SOURCE
            elif not (may_be_cte and len(parts) == 1 and _cte_key(parts[0], dialect) in ctes):
                effects.tables.append(tuple(map(_written, parts)))
        pending += [(child, ctes) for child in node.iter_expressions() if child is not clause]


def _references(node: exp.Expr, dialect: str | None) -> Iterator[tuple[Sequence[object], bool]]:
    """The parts of each name that the node itself takes rows from or changes, and whether a CTE could be meant."""
    if isinstance(node, exp.Table):
        if not _names_no_table(node, dialect):
            parts = [part for key in ("catalog", "db", "this") for part in _undotted(node.args.get(key))]
            is_read = isinstance(node.parent, (exp.From, exp.Join, exp.Subquery, exp.Pivot)) or node.arg_key == "using"
            yield parts, is_read
    elif isinstance(node, (exp.From, exp.Join, exp.Lateral, exp.TableFromRows)):
        if not isinstance(node.this, _SOURCES):
            parts = _undotted(node.this)
            yield parts if any(isinstance(part, exp.Func) for part in parts) else [], False
    elif isinstance(node, exp.In) and dialect in (None, "sqlite"):
        # SQLite's `x IN table`.
        field = node.args.get("field")
        if field is not None and not isinstance(field, (exp.Placeholder, exp.Parameter)):
            yield field.parts if isinstance(field, exp.Column) else [field], True


def _undotted(part: object) -> list[object]:
    """The parts of a function's dotted name. Any other name stays whole."""
    if isinstance(part, exp.Dot) and part.find(exp.Func):
        return list(part.flatten())
    return [] if part is None else [part]


def _names_no_table(table: exp.Table, dialect: str | None) -> bool:
    """Whether it stands for an index, a constraint, an alias or a list of functions."""
    parent = table.parent
    if isinstance(parent, exp.Lock) or table.arg_key == "indexed" or table.args.get("rows_from"):
        return True
    if isinstance(parent, exp.Drop):
        return parent.kind not in ("TABLE", "VIEW")
    if table.args.get("db") is not None or not isinstance(table.this, exp.Identifier):
        return False
    if isinstance(parent, exp.Delete) and table.arg_key == "tables":
        return table.name in _aliases(parent.this)
    if isinstance(parent, exp.Update) and dialect == "tsql" and (clause := parent.args.get("from_")):
        return table.name in _aliases(clause.this)
    return dialect == "mysql" and not table.this.quoted and table.name.lower() == "dual"


def _aliases(source: exp.Expr | None) -> set[str]:
    sources = [source, *(join.this for join in source.args.get("joins") or ())] if source else []
    return {each.alias for each in sources if each.alias}


def _is_known_name(part: object) -> bool:
    # In BigQuery, `*` stands for many tables. `a..b` has an empty schema.
    return part == "" or (isinstance(part, exp.Identifier) and ESCAPED not in part.name and "*" not in part.name)


def _written(part: object) -> str:
    if not isinstance(part, exp.Identifier):
        return ""
    return ("##" if part.args.get("global_") else "#" if part.args.get("temporary") else "") + part.name


def _cte_key(part: object, dialect: str | None) -> str:
    """Equal only for names that the database is sure to take as the same."""
    name, is_quoted = _written(part), isinstance(part, exp.Identifier) and part.quoted
    if dialect is None:
        return f"{is_quoted} {name}"
    if dialect in ("sqlite", "duckdb") or (dialect == "postgres" and not is_quoted):
        return name.lower() if name.isascii() else name
    return name.upper() if dialect == "snowflake" and not is_quoted and name.isascii() else name
