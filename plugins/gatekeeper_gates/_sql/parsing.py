"""One plain statement as a sqlglot tree, of which every node is of a kind that is understood."""

import logging
from bisect import bisect_left
from contextlib import suppress
from contextvars import ContextVar
from typing import NamedTuple

from sqlglot import Dialect, Parser, exp
from sqlglot.tokenizer_core import Token, TokenType

from gatekeeper_gates._sql.findings import UnreadableSql

# sqlglot backtracks, on some nestings exponentially. Counts bound that, since a clock would vary between runs.
_SPARE_STEPS = 5000
_STEPS_PER_TOKEN = 8

_STATEMENTS = (
    exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Insert, exp.Update, exp.Delete, exp.Merge,
    exp.TruncateTable, exp.Create, exp.Alter, exp.Drop, exp.Pivot,
)  # fmt: skip
_VALUES = (
    exp.Condition, exp.Func, exp.Identifier, exp.Star, exp.Alias, exp.Var, exp.Tuple, exp.DataType, exp.DataTypeParam,
    exp.Interval, exp.IntervalSpan, exp.AtTimeZone, exp.National, exp.Lambda, exp.Slice, exp.JSONPathPart,
    exp.JSONKeyValue, exp.JSON, exp.JSONSchema, exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.Filter, exp.WithinGroup,
    exp.IgnoreNulls, exp.RespectNulls, exp.WindowSpec, exp.Distinct, exp.CharacterSet, exp.Introducer,
    exp.ObjectIdentifier, exp.PositionalColumn, exp.JSONPath, exp.JSONValue, exp.JSONExtractQuote, exp.FormatJson,
    exp.OnCondition, exp.XMLNamespace, exp.XMLKeyValueOption, exp.Variadic, exp.Comprehension, exp.HavingMax, exp.Prior,
    exp.FromTimeZone, exp.AtIndex, exp.OverflowTruncateBehavior, exp.TableColumn,
)  # fmt: skip
_CLAUSES = (
    exp.With, exp.CTE, exp.RecursiveWithSearch, exp.From, exp.Join, exp.Table, exp.TableAlias, exp.Lateral,
    exp.TableFromRows, exp.TableSample, exp.IndexTableHint, exp.WithTableHint, exp.PivotAlias, exp.Partition,
    exp.Where, exp.Group, exp.Cube, exp.Rollup, exp.GroupingSets, exp.Having, exp.Qualify, exp.Order, exp.Ordered,
    exp.Limit, exp.LimitOptions, exp.Offset, exp.Fetch, exp.Into, exp.Lock, exp.Schema, exp.Returning, exp.OnConflict,
    exp.Whens, exp.When, exp.PivotAny, exp.UnpivotColumns, exp.ForClause, exp.QueryOption, exp.Version,
    exp.HistoricalData, exp.Connect, exp.MatchRecognize, exp.MatchRecognizeMeasure,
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
# In DuckDB, `(SUMMARIZE t)` is a subquery.
_BEFORE_A_TABLE_IN_BRACKETS = ("show", "summarize", "describe", "pivot_wider", "pivot_longer")

_is_parsing = ContextVar("is_parsing", default=False)
# Its warnings quote the query. Those for the host program's own use of sqlglot still pass.
logging.getLogger("sqlglot").addFilter(lambda record: not _is_parsing.get())


class ParsedSql(NamedTuple):
    tokens: list[Token]
    tree: exp.Expr


def understood(statement: str, dialect: str | None) -> ParsedSql:
    """Raises `UnreadableSql`."""
    readings = (_parse(statement, grammar) for grammar in ((dialect,) if dialect else ("postgres", "mysql")))
    parsed = next(filter(None, readings), None)
    if parsed is None:
        raise UnreadableSql("has a statement that cannot be parsed")
    tree = parsed.tree
    if not isinstance(tree, _STATEMENTS):
        raise UnreadableSql("has a kind of statement that is not understood")
    for node in tree.walk():
        if not isinstance(node, _UNDERSTOOD) or _is_misread_keyword(node, statement, dialect):
            raise UnreadableSql("has a clause that is not understood")
    if _drops_a_subquery(parsed):
        raise UnreadableSql("has a subquery in a place that is not understood")
    return parsed


def _drops_a_subquery(parsed: ParsedSql) -> bool:
    """sqlglot leaves out the arguments that it does not expect of a function, and with them any tables."""
    kept = sorted(node.meta["start"] for node in parsed.tree.walk() if "start" in node.meta)
    # For each open bracket, the tokens that are directly in it.
    levels: list[list[Token]] = [[]]
    for token in parsed.tokens:
        if token.token_type == TokenType.L_PAREN:
            levels.append([])
        elif token.token_type != TokenType.R_PAREN:
            levels[-1].append(token)
        elif len(levels) > 1:
            inside = levels.pop()
            if _takes_rows(inside) and bisect_left(kept, inside[0].start) == bisect_left(kept, token.start):
                return True
    return False


def _takes_rows(tokens: list[Token]) -> bool:
    kinds = [token.token_type for token in tokens]
    return kinds[:1] in ([TokenType.FROM], [TokenType.TABLE]) or {TokenType.SELECT, TokenType.FROM} <= set(kinds)


def _parse(statement: str, grammar: str) -> ParsedSql | None:
    reader = Dialect.get_or_raise(grammar)
    before = _is_parsing.set(True)
    try:
        tokens = reader.tokenize(statement)
        trees = _bounded_parser(reader, _SPARE_STEPS + _STEPS_PER_TOKEN * len(tokens)).parse(tokens, statement)
    except Exception:  # Odd input raises more than its own errors: RecursionError, IndexError and others.
        return None
    finally:
        _is_parsing.reset(before)
    if len(trees) != 1 or trees[0] is None or any(token.comments for token in tokens):
        return None
    return ParsedSql(tokens, trees[0])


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
    if isinstance(parent, exp.Table) and word in _BEFORE_A_TABLE_IN_BRACKETS and dialect in (None, "duckdb"):
        return isinstance(parent.parent, exp.Subquery)
    if word not in STARTS_A_STATEMENT:
        return False
    before = statement[: node.meta.get("start", 0)].rstrip().lower()
    if before.endswith((".", " as", ")as")):
        return False
    is_alias = node.arg_key == "alias" or isinstance(parent, exp.TableAlias)
    return dialect == "tsql" or word in ("table", "select", "into") or (dialect is None and is_alias)
