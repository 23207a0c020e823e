"""What makes a statement more than a read, and whether a condition limits the rows that it changes."""

from sqlglot import exp

from gatekeeper_gates._sql.findings import SqlEffects, UnreadableSql

_WRITES: dict[type[exp.Expr], str] = {
    exp.Insert: "an INSERT", exp.Update: "an UPDATE", exp.Delete: "a DELETE", exp.Merge: "a MERGE",
    exp.TruncateTable: "a TRUNCATE", exp.Create: "a CREATE", exp.Alter: "an ALTER", exp.Drop: "a DROP",
    exp.Into: "a SELECT INTO", exp.Lock: "a row lock", exp.NextValueFor: "a step of a sequence",
}  # fmt: skip
_NO_LOCKS = ("NOLOCK", "READUNCOMMITTED")


def find_changes(tree: exp.Expr, dialect: str | None, effects: SqlEffects) -> None:
    """Sets `write` and `unbounded`, and `unnamed` for a change that spreads. Raises `UnreadableSql`."""
    if isinstance(tree, (exp.Create, exp.Alter, exp.Drop)):
        kind = str(tree.args.get("kind")).upper()
        if kind not in ("TABLE", "VIEW", "INDEX"):
            raise UnreadableSql("has a kind of statement that is not understood")
        if kind == "INDEX" and not isinstance(tree, exp.Create):
            effects.unnamed = "a change to an index"
    for node in tree.walk():
        effects.write = effects.write or _write(node, dialect)
        effects.unbounded = effects.unbounded or _unbounded(node)
        if node.args.get("cascade") or node.args.get("is_database") or _truncates_others(node):
            effects.unnamed = "a cascade"


def _truncates_others(node: exp.Expr) -> bool:
    return isinstance(node, exp.TruncateTable) and str(node.args.get("option")).upper() == "CASCADE"


def _write(node: exp.Expr, dialect: str | None) -> str | None:
    if isinstance(node, exp.WithTableHint) and any(hint.name.upper() not in _NO_LOCKS for hint in node.expressions):
        return "a table hint that may lock"
    # In a function, `:=` names an argument, but in MySQL it sets a variable there too.
    if isinstance(node, exp.PropertyEQ) and (dialect in (None, "mysql") or not isinstance(node.parent, exp.Func)):
        return "an assignment"
    return _WRITES.get(type(node))


def _unbounded(node: exp.Expr) -> str | None:
    if isinstance(node, exp.TruncateTable) or (isinstance(node, exp.Insert) and node.args.get("overwrite")):
        return "a statement that empties a table"
    if isinstance(node, (exp.Update, exp.Delete)) and not isinstance(node.parent, exp.When):
        where = node.args.get("where")
        if where is None:
            return f"{_WRITES[type(node)]} with no WHERE"
        if not _narrows(where.this):
            return f"{_WRITES[type(node)]} whose WHERE depends on no column"
    if isinstance(node, exp.When) and (node.args.get("matched") or node.args.get("source")):
        merge = node.find_ancestor(exp.Merge)
        # ON does not limit the rows that are NOT MATCHED BY SOURCE.
        limits = (node.args.get("condition"), merge.args.get("on") if merge and node.args.get("matched") else None)
        if not any(each and _narrows(each) for each in limits):
            return "a MERGE whose condition depends on no column"
    return None


def _narrows(condition: exp.Expr, *, negated: bool = False) -> bool:
    """Whether each way to satisfy it depends on a column: `id = 1 AND 1 = 1` does, and `id = 1 OR 1 = 1` does not."""
    while isinstance(condition, (exp.Paren, exp.Not)):
        negated ^= isinstance(condition, exp.Not)
        condition = condition.this
    if isinstance(condition, (exp.And, exp.Or)):
        terms = (_narrows(term, negated=negated) for term in condition.flatten())
        return any(terms) if isinstance(condition, exp.And) != negated else all(terms)
    if isinstance(condition, exp.Binary) and condition.this.unnest() == condition.expression.unnest():
        return False
    # A subquery's own columns say nothing about the row.
    inner = {each.alias_or_name.lower() for each in condition.find_all(exp.Table, exp.Subquery, exp.Values)}
    outer = condition.walk(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.Column) for node in outer) or any(
        column.table and column.table.lower() not in inner for column in condition.find_all(exp.Column)
    )
