"""Built-in functions that do more than compute a value. Names count under every dialect, and in any schema."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from gatekeeper_gates._sql.findings import SqlEffects, UnreadableSql


def _names(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# The text may be computed, or meant for another server, so it is not parsed.
_RUNS_TEXT = _names(
    # PostgreSQL and its extensions. Those that take a table or a condition paste it into a query.
    r"query_to_xml\w*|ts_stat|ts_rewrite|dblink\w*|crosstab[234]?|connectby|xpath_table",
    r"pg_background_launch\w*|run_command_on_\w+|schedule_in_database|query_export_to_s3|pgr_\w+|st_findextent",
    r"openquery|openrowset|opendatasource",  # SQL Server
    r"json_execute_serialized_sql|(?:postgres|mysql|sqlite|mssql|odbc)_(?:query|execute)",  # DuckDB
    r"external_query|to_query|execute_immediate",  # BigQuery, Snowflake
    r"eval|sys_eval|sys_exec|load_extension",  # SQLite, MySQL
    r"dbms_(?:xmlgen|xmlquery|xmlstore|sql)",  # Oracle's packages
)
_READS_BY_NAME = _names(
    r"(?:table|schema|database|cursor)_to_xml\w*|get_raw_page|bt_page_items|pgrowlocks|st_estimated_?extent",
    r"pg_logical_slot_peek_\w+|pg_get_wal_\w+_info\w*|pg_read_(?:binary_)?file\w*|lo_get|loread",
    r"load_file|readfile|fn_(?:dump_)?dblog|get_ddl|json_serialize_plan|dictget\w*|joinget\w*",
)
_CHANGES = _names(
    r"nextval|setval|set_config|lo_(?:creat|create|import|export|from_bytea|put|truncate\w*|unlink)|lowrite",
    r"pg_(?:terminate|cancel)_backend|pg_reload_conf|pg_promote|pg_notify|pg_stat_(?:statements_)?reset\w*",
    r"pg_(?:create|copy|drop)_\w*replication_slot|pg_file_(?:write|rename|unlink)|writefile",
)
# These write to, or take rows from, a table that they are given as text.
_CHANGES_BY_NAME = _names(
    r"heap_force_\w+|pg_truncate_visibility_map|pg_logical_slot_get_\w+|(?:add|drop)geometry(?:column|table)",
    r"updategeometrysrid|drop_chunks|table_import_from_s3",
    # Snowflake has hundreds, and some run SQL or hand out access to a table.
    r"system\$(?!typeof\Z)\w+",
)
# To PostgreSQL, `x.f` can mean `f(x)`, and Snowflake has `s.nextval`. These are not called so, and may be columns.
_ONLY_WITH_BRACKETS = _names(r"eval|readfile|load_file|to_query|external_query|(?:postgres|mysql|sqlite)_query|pgr_\w+")

# Table functions that make rows from their arguments alone.
_GENERATORS = (exp.Unnest, exp.Explode, exp.GenerateSeries, exp.Generator, exp.JSONTable, exp.OpenJSON, exp.XMLTable)
_GENERATOR_NAMES = _names(
    r"generate_series|generate_subscripts|range|regexp_matches|string_split",
    r"(?:string|split|regexp_split|strtok_split)_to_table|jsonb_path_query(?:_tz)?",
    r"jsonb?_(?:tree|object_keys|(?:each|array_elements)(?:_text)?|(?:to|populate)_record(?:set)?)",
)
# Table functions that only read, though what they read is not named as a table.
_READERS = _names(
    r"read_(?:csv|json|ndjson|parquet|text|blob|xlsx)(?:_objects)?(?:_auto)?|(?:parquet|delta|iceberg)_scan",
    r"parquet_(?:schema|metadata)|sniff_csv|glob|query_table|result_scan|containstable|freetexttable",
    r"duckdb_(?:columns|constraints|databases|functions|indexes|schemas|tables|types|views)",
    r"pragma_(?:table_x?info|table_list|index_list|index_x?info|foreign_key_list)",
)


def find_functions(tokens: Sequence[Token], tree: exp.Expr, effects: SqlEffects) -> None:
    """Sets `unnamed` and `write`. Raises `UnreadableSql`."""
    for name in _called(tokens):
        if _RUNS_TEXT.fullmatch(name):
            raise UnreadableSql("has a function that runs SQL or code given as text")
        if _READS_BY_NAME.fullmatch(name) or _CHANGES_BY_NAME.fullmatch(name):
            effects.unnamed = "a function that is given a table or a file as a value"
        if _CHANGES.fullmatch(name) or _CHANGES_BY_NAME.fullmatch(name):
            effects.write = effects.write or "a function that may write"
    # Snowflake's IDENTIFIER('f')(1).
    if any(each.args.get("expressions") is not None for each in tree.find_all(exp.DynamicIdentifier)):
        raise UnreadableSql("has a function whose name is computed")


def is_generator(parts: Sequence[object]) -> bool:
    name = _built_in_name(parts)
    return name is not None and (isinstance(parts[-1], _GENERATORS) or bool(_GENERATOR_NAMES.fullmatch(name)))


def may_write(parts: Sequence[object]) -> bool:
    """Whether a source of rows calls a function that is not known only to read."""
    if not any(isinstance(part, exp.Func) and not isinstance(part, exp.DynamicIdentifier) for part in parts):
        return False
    return not (is_generator(parts) or _READERS.fullmatch(_built_in_name(parts) or ""))


def _built_in_name(parts: Sequence[object]) -> str | None:
    """None unless it is a function, in no schema where a user could have put their own."""
    if not parts or not isinstance(function := parts[-1], exp.Func):
        return None
    schema = [part.name.lower() if isinstance(part, exp.Identifier) else None for part in parts[:-1]]
    if schema not in ([], ["pg_catalog"]):
        return None
    return function.name if isinstance(function, exp.Anonymous) else function.sql_name()


def _called(tokens: Sequence[Token]) -> Iterator[str]:
    """From the tokens, since sqlglot renames some functions and drops arguments of others."""
    for first, second in pairwise(tokens):
        is_package = second.token_type == TokenType.DOT and first.text.lower().startswith("dbms_")
        if is_package or (second.token_type == TokenType.L_PAREN and first.token_type != TokenType.STRING):
            yield first.text
        elif first.token_type == TokenType.DOT and not _ONLY_WITH_BRACKETS.fullmatch(second.text):
            yield second.text
