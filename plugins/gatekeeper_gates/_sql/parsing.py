"""One plain statement as a sqlglot tree, of which every node is of a kind that is understood."""

import logging
from contextlib import suppress
from contextvars import ContextVar

from sqlglot import Dialect, Parser, exp

from gatekeeper_gates._sql.findings import UnreadableSql

# sqlglot backtracks, on some nestings exponentially. Counts bound that, since a clock would vary between runs.
_SPARE_STEPS = 5000
_STEPS_PER_TOKEN = 8

_STATEMENTS = (
    exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Insert, exp.Update, exp.Delete, exp.Merge,
    exp.TruncateTable, exp.Create, exp.Alter, exp.Drop,
)  # fmt: skip
_VALUES = (
    exp.Condition, exp.Func, exp.Identifier, exp.Star, exp.Alias, exp.Var, exp.Tuple, exp.DataType, exp.DataTypeParam,
    exp.Interval, exp.IntervalSpan, exp.AtTimeZone, exp.National, exp.Lambda, exp.Slice, exp.JSONPathPart,
    exp.JSONKeyValue, exp.JSON, exp.JSONSchema, exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.Filter, exp.WithinGroup,
    exp.IgnoreNulls, exp.RespectNulls, exp.WindowSpec, exp.Distinct, exp.CharacterSet, exp.Introducer,
    exp.ObjectIdentifier, exp.PositionalColumn,
)  # fmt: skip
_CLAUSES = (
    exp.With, exp.CTE, exp.RecursiveWithSearch, exp.From, exp.Join, exp.Table, exp.TableAlias, exp.Lateral,
    exp.TableFromRows, exp.TableSample, exp.IndexTableHint, exp.WithTableHint, exp.Pivot, exp.PivotAlias, exp.Partition,
    exp.Where, exp.Group, exp.Cube, exp.Rollup, exp.GroupingSets, exp.Having, exp.Qualify, exp.Order, exp.Ordered,
    exp.Limit, exp.LimitOptions, exp.Offset, exp.Fetch, exp.Into, exp.Lock, exp.Schema, exp.Returning, exp.OnConflict,
    exp.Whens, exp.When,
)  # fmt: skip
_DEFINITIONS = (
    exp.ColumnDef, exp.ColumnPosition, exp.ColumnConstraint, exp.ColumnConstraintKind, exp.Constraint, exp.PrimaryKey,
    exp.ForeignKey, exp.Reference, exp.Index, exp.IndexParameters, exp.AddConstraint, exp.AlterColumn, exp.AlterRename,
    exp.RenameColumn, exp.ModifyColumn, exp.Properties, exp.TemporaryProperty, exp.MaterializedProperty,
    exp.UnloggedProperty, exp.LikeProperty, exp.InheritsProperty, exp.EngineProperty, exp.CharacterSetProperty,
    exp.CollateProperty, exp.AutoIncrementProperty, exp.SchemaCommentProperty,
)  # fmt: skip
_UNDERSTOOD = (*_STATEMENTS, *_VALUES, *_CLAUSES, *_DEFINITIONS)

# SQL Server needs no semicolons, so `SELECT 1 DELETE FROM t` is two statements. sqlglot sees an alias there.
STARTS_A_STATEMENT = frozenset((
    "alter", "backup", "begin", "checkpoint", "commit", "create", "dbcc", "declare", "delete", "deny", "drop", "exec",
    "execute", "grant", "insert", "into", "kill", "merge", "reconfigure", "restore", "revert", "revoke", "rollback",
    "save", "select", "set", "setuser", "shutdown", "table", "truncate", "update", "updatetext", "use", "waitfor",
    "writetext",
))  # fmt: skip
# Taken for a table, each would turn the real one into its alias.
_BEFORE_A_TABLE = ("only", "table", "lateral", "ignore", "low_priority", "high_priority", "delayed", "quick", "top")

_is_parsing = ContextVar("is_parsing", default=False)
# Its warnings quote the query. Those for the host program's own use of sqlglot still pass.
logging.getLogger("sqlglot").addFilter(lambda record: not _is_parsing.get())


def understood_tree(statement: str, dialect: str | None) -> exp.Expr:
    """Raises `UnreadableSql`."""
    trees = (_parse(statement, grammar) for grammar in ((dialect,) if dialect else ("postgres", "mysql")))
    tree = next((tree for tree in trees if tree is not None), None)
    if tree is None:
        raise UnreadableSql("has a statement that cannot be parsed")
    if not isinstance(tree, _STATEMENTS):
        raise UnreadableSql("has a kind of statement that is not understood")
    for node in tree.walk():
        if not isinstance(node, _UNDERSTOOD) or _is_misread_keyword(node, statement, dialect):
            raise UnreadableSql("has a clause that is not understood")
    return tree


def _parse(statement: str, grammar: str) -> exp.Expr | None:
    reader = Dialect.get_or_raise(grammar)
    before = _is_parsing.set(True)
    try:
        tokens = reader.tokenize(statement)
        trees = _bounded_parser(reader, _SPARE_STEPS + _STEPS_PER_TOKEN * len(tokens)).parse(tokens, statement)
    except Exception:  # Odd input raises more than its own errors: RecursionError, IndexError and others.
        return None
    finally:
        _is_parsing.reset(before)
    return trees[0] if len(trees) == 1 and not any(token.comments for token in tokens) else None


def _bounded_parser(reader: Dialect, steps: int) -> Parser:
    parser = reader.parser(max_nodes=steps)
    advance = parser._advance

    def counted_advance(times: int = 1) -> None:
        nonlocal steps
        steps -= 1
        if steps < 0:
            raise UnreadableSql("takes too many steps to parse")
        advance(times)

    # `max_nodes` misses attempts that build no node, but is all that a parser with no `__dict__` permits.
    with suppress(TypeError):
        vars(parser)["_advance"] = counted_advance
    return parser


def _is_misread_keyword(node: exp.Expr, statement: str, dialect: str | None) -> bool:
    if not isinstance(node, exp.Identifier) or node.quoted:
        return False
    word, parent = node.name.lower(), node.parent
    if isinstance(parent, exp.Table) and word in _BEFORE_A_TABLE and (parent.alias or node.arg_key != "this"):
        return True
    if word not in STARTS_A_STATEMENT:
        return False
    before = statement[: node.meta.get("start", 0)].rstrip().lower()
    if before.endswith((".", " as", ")as")):
        return False
    is_alias = node.arg_key == "alias" or isinstance(parent, exp.TableAlias)
    return dialect == "tsql" or word in ("table", "select", "into") or (dialect is None and is_alias)
