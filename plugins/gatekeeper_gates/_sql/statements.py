"""What each statement in a text does. Those that sqlglot leaves unparsed are understood only in the forms here."""

import re
from functools import lru_cache, partial

from gatekeeper_gates._sql.changes import find_changes
from gatekeeper_gates._sql.findings import SqlEffects, UnreadableSql
from gatekeeper_gates._sql.functions import find_functions
from gatekeeper_gates._sql.lexing import plain_statements
from gatekeeper_gates._sql.parsing import STARTS_A_STATEMENT, understood
from gatekeeper_gates._sql.tables import find_tables

_form = partial(re.compile, flags=re.IGNORECASE | re.ASCII)
_PART = r"""(?:\w+|"[^"]+"|`[^`]+`|'[^']+'|\[[^\]]+\])"""
_MODE = r"ISOLATION +LEVEL +(?:SERIALIZABLE|REPEATABLE +READ|READ +(?:UN)?COMMITTED)|READ +(?:ONLY|WRITE)"
_TRANSACTION = _form(
    rf"(?:BEGIN(?: +(?:DEFERRED|IMMEDIATE|EXCLUSIVE))?|START +TRANSACTION|COMMIT|END|ROLLBACK)"
    rf"(?: +(?:TRANSACTION|TRAN|WORK))?(?:[ ,]+(?:{_MODE}))*"
    r"|(?:SAVEPOINT|RELEASE(?: +SAVEPOINT)?|ROLLBACK +TO(?: +SAVEPOINT)?) +(?P<name>\w+)"
)
_LISTING = _form(r"SHOW +(?:(?:FULL +)?TABLES|DATABASES|SCHEMAS)|PRAGMA +(?:table_list|database_list)")
_DESCRIPTIONS = (
    _form(
        r"(?:DESC|DESCRIBE|SHOW +(?:CREATE +TABLE|(?:FULL +)?(?:COLUMNS|INDEX|INDEXES) +FROM))"
        rf" +(?P<name>{_PART}(?:\.{_PART}){{0,2}})"
    ),
    _form(rf"PRAGMA +(?:table_info|table_xinfo|index_list|foreign_key_list) *\( *(?P<name>{_PART}) *\)"),
)
_DUCKDB_SUMMARY = _form(r"(?:DESCRIBE|SUMMARIZE) +(?=(?:SELECT|FROM|WITH)\b)|(?P<of_table>SUMMARIZE +)")
_PLAN_OPTION = r"VERBOSE|COSTS|SETTINGS|BUFFERS|WAL|TIMING|SUMMARY|FORMAT"
_OPTION = rf" *(?:ANALY[SZ]E|{_PLAN_OPTION})(?: +\w+)? *"
_EXPLAIN = _form(
    rf"EXPLAIN\b(?: *\({_OPTION}(?:,{_OPTION})*\)|(?: +(?:ANALY[SZ]E|VERBOSE|QUERY +PLAN|FORMAT *= *\w+)\b)*) *"
)
_ANALYZE = _form(r"ANALY[SZ]E")
_REPLACE = _form(r"\AREPLACE(?= +INTO\b)")
# SQL Server would take EXPLAIN for a procedure, and go on to run the statement.
_ONLY_PLANS = ("postgres", "mysql", "sqlite", "duckdb", "snowflake")


@lru_cache(maxsize=64)
def effects_of(text: str, dialect: str | None) -> tuple[SqlEffects, ...] | str:
    """For each statement, or else why the text cannot be read. Gates share the result, and must not change it."""
    try:
        return tuple(_effects(each, dialect) for each in plain_statements(text, dialect)) or "has no statement"
    except UnreadableSql as failure:
        return str(failure)
    except RecursionError:
        return "is nested too deeply"


def _effects(statement: str, dialect: str | None) -> SqlEffects:
    if _is_form(_TRANSACTION.fullmatch(statement)):
        # COMMIT would end a read-only transaction that the tool has opened.
        return SqlEffects(write="transaction control")
    if _LISTING.fullmatch(statement):
        return SqlEffects()
    if dialect == "duckdb" and (summary := _DUCKDB_SUMMARY.match(statement)):
        return _parsed_effects(("FROM " if summary["of_table"] else "") + statement[summary.end() :], dialect)
    for description in _DESCRIPTIONS:
        if (described := description.fullmatch(statement)) and _is_form(described):
            return _parsed_effects(f"SELECT * FROM {described['name']}", dialect)
    explain = _EXPLAIN.match(statement)
    effects = _parsed_effects(statement[explain.end() :] if explain else statement, dialect)
    if explain and dialect in _ONLY_PLANS and not _ANALYZE.search(explain[0]):
        effects.write = effects.unbounded = None
    return effects


def _is_form(match: re.Match[str] | None) -> bool:
    return match is not None and (match["name"] or "").lower() not in STARTS_A_STATEMENT


def _parsed_effects(statement: str, dialect: str | None) -> SqlEffects:
    tokens, tree = understood(_REPLACE.sub("INSERT", statement), dialect)
    effects = SqlEffects()
    find_changes(tree, dialect, effects)
    find_functions(tokens, tree, effects)
    find_tables(tree, dialect, effects)
    return effects
