import logging
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from itertools import product
from pathlib import Path

import pytest

from gatekeeper import GatekeeperError, compare, lint
from tests.helpers import actions, call, policy, policy_text, verdicts

DIALECTS = [None, "postgres", "mysql", "sqlite", "duckdb", "tsql", "snowflake", "bigquery"]


def sql(dialect=None, **settings):
    return policy({"type": "sql", "arg": "q", **({"dialect": dialect} if dialect else {}), **settings})


def allowed(loaded, texts):
    found = actions(loaded, *(call(q=text) for text in texts), every_route=False)
    return [text for text, action in zip(texts, found, strict=True) if action == "allow"]


def stopped(loaded, texts):
    passed = allowed(loaded, texts)
    return [text for text in texts if text not in passed]


READS = [
    "SELECT * FROM t WHERE kind = 'delete'",
    "select 'a; DROP TABLE t', 'b' from t; -- DELETE FROM t",
    "SELECT 1; /* UPDATE t */ SELECT 2;;",
    "SELECT kind, count(DISTINCT id) AS n FROM t GROUP BY kind HAVING count(*) > 1 ORDER BY 2 DESC LIMIT 5 OFFSET 1",
    "SELECT sum(id) OVER (PARTITION BY kind ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t",
    "SELECT CASE WHEN id BETWEEN 1 AND 2.5e1 THEN replace(kind, 'a', 'b') END, CAST(id AS DECIMAL(9, 2)) FROM t",
    "WITH a AS (SELECT * FROM t), b AS (SELECT * FROM a) SELECT * FROM b LEFT JOIN a ON a.id = b.id",
    "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n",
    "SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u) UNION ALL SELECT id FROM u WHERE id NOT IN (1, 2)",
    "SELECT * FROM t WHERE id IN (?, %s, %(name)s, :name, $1, ?2, @name) AND kind LIKE '%s\\d' LIMIT ?",
    "EXPLAIN SELECT * FROM t",
    "EXPLAIN ANALYZE SELECT * FROM t",
    "EXPLAIN QUERY PLAN SELECT * FROM t",
    "EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM t",
    "DESCRIBE t",
    "SHOW TABLES",
    "PRAGMA table_info(t)",
]
OWN_READS = {
    "postgres": [
        "SELECT $a$'; DELETE FROM t$a$, E'it\\'s', '{}'::jsonb #>> '{a}', now() - interval '1 day' /* a /* b */ c */",
        "SELECT DISTINCT ON (kind) count(*) FILTER (WHERE id = ANY(ARRAY[1])) FROM t GROUP BY kind --x",
        "SELECT * FROM t, generate_series(1, 2), unnest(ARRAY[1]), LATERAL jsonb_each('{}') WHERE kind ~ 'a'",
        "SELECT position('a' IN kind), extract(year FROM now()) FROM t WHERE kind LIKE 'a' ESCAPE '\\'",
        "TABLE t",
        "VALUES (1)",
        "EXPLAIN DELETE FROM t",
    ],
    "mysql": ["SELECT 'it\\'s', \"b\" FROM `t` USE INDEX (i) # ; DELETE FROM t", "SELECT 1--1 FROM dual"],
    "sqlite": [
        "SELECT 'a\\', $name FROM [t], json_each('[]') WHERE id IN u AND kind = 'it''s'",
        "SELECT * FROM t INDEXED BY i",
    ],
    "tsql": ["SELECT TOP 5 [a'b], N'c' FROM t WITH (NOLOCK)"],
    None: ["SELECT `id`, kind::text, ARRAY['a'], 1 AS backup FROM t", "SELECT 1 FROM t LIMIT 1, 2"],
}
WRITES = [
    "INSERT INTO t VALUES (9, 'z')",
    "INSERT INTO t VALUES (1, 'z') ON CONFLICT (id) DO UPDATE SET kind = 'z'",
    "REPLACE INTO t VALUES (1, 'z')",
    "UPDATE t SET kind = 'z' WHERE id = 1",
    "DELETE FROM t WHERE id = 1",
    "WITH d AS (DELETE FROM t WHERE id = 1 RETURNING id) SELECT * FROM d",
    "WITH d AS (SELECT 1) UPDATE t SET kind = 'z' WHERE id = 1",
    "MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN UPDATE SET kind = 'z'",
    "SELECT * INTO v FROM t",
    "SELECT * FROM (SELECT * FROM t FOR UPDATE) a",
    "SELECT * FROM t FOR SHARE",
    "EXPLAIN ANALYZE DELETE FROM t WHERE id = 1",
    "EXPLAIN (COSTS off, ANALYSE) DELETE FROM t WHERE id = 1",
    "CREATE TABLE v (id INT PRIMARY KEY, kind TEXT NOT NULL DEFAULT 'a', FOREIGN KEY (id) REFERENCES t (id))",
    "CREATE VIEW v AS SELECT * FROM t",
    "CREATE INDEX j ON t (kind)",
    "ALTER TABLE t ADD COLUMN more INT",
    "ALTER TABLE t DROP COLUMN kind",
    "DROP TABLE t",
    "BEGIN; SELECT 1; COMMIT",
    "SAVEPOINT a; ROLLBACK TO a",
]
NOT_UNDERSTOOD = [
    "COPY t FROM STDIN", "COPY t TO STDOUT", "CALL p()", "DO $$ BEGIN DELETE FROM t; END $$", "SET search_path = s",
    "PRAGMA user_version = 7", "PRAGMA user_version(7)", "EXPLAIN PRAGMA query_only = 0", "ATTACH ':memory:' AS a",
    "VACUUM", "ANALYZE t", "USE s", "GRANT ALL ON t TO PUBLIC", "DROP SCHEMA s", "EXECUTE p", "LOCK TABLE t",
    "PREPARE p AS DELETE FROM t", "SELECT * FROM t INTO OUTFILE 'a'", "SELECT 1 INTO DUMPFILE 'a'", "SELEC 1", "t",
    "SELECT 'a", "SELECT 1 /* a", "SELECT (1", "", "-- a", 'EXPLAIN ("analyze") DELETE FROM t', "SELECT 1\0",
    "SELECT 1 {# a #}", "SELECT\u00a01", "ſelect 1", "SELECT 1from t", "\\d t", "SELECT \ud800",
    "CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM u; END",
]  # fmt: skip
# Each is one read to some database, and runs what is put in it in another, or in another mode.
COVERS = [
    "SELECT 1; {}", "SELECT 'a\\'; {}; -- '", "SELECT 'a\\''; {}; -- '", "SELECT E'a\\''; {}; -- '",
    "SELECT E'a'\n'\\'', '\\'; {}; -- '", 'SELECT 1 AS "a\\"; {}; -- "', "SELECT 1 -- a\r; {}",
    "SELECT 1 -- \r'\n; {}; -- '",
    "SELECT 1 --1; {}", "SELECT 1 # 1; {}", "SELECT 1 # '\n; {}; -- '", "SELECT 1 /* /* */; {}; -- */",
    "SELECT 1 /* /* */ ' */; {}; -- '", "SELECT 1 /*/ ' */; {}; -- '", "SELECT $$'$$; {}; -- '",
    "SELECT 1 AS a$$; {}; -- $$",
    "SELECT 1 AS [']; {}; -- ']", "SELECT 1 AS `'`; {}; -- '", "SELECT $a('); {}; -- ')", "SELECT 1; /*! {} */",
    "SELECT 1; /*M! {} */",
]  # fmt: skip
SECRET_READS = [
    "SELECT * FROM SECRETS", 'SELECT * FROM "secrets"', "SELECT * FROM main.secrets", "SELECT * FROM public . secrets",
    "SELECT * FROM 'secrets'", "SELECT * FROM t, secrets", "SELECT * FROM (t JOIN secrets ON 1 = 1)", "TABLE secrets",
    "SELECT * FROM ((secrets))", "SELECT * FROM ONLY secrets", "SELECT * FROM ONLY (secrets)", "SELECT (TABLE secrets)",
    "SELECT 1 WHERE 1 = ANY (TABLE secrets)", "SELECT 1 WHERE 1 IN secrets", "SELECT 1 WHERE 1 IN 'secrets'",
    "SELECT 1 WHERE 1 IN (TABLE secrets)", "SELECT 1 FROM t ORDER BY (SELECT 1 FROM secrets)", "DESCRIBE secrets",
    "SELECT 1 LIMIT (SELECT count(*) FROM secrets)", "SELECT * FROM unnest(ARRAY(SELECT id FROM secrets))",
    "SELECT * FROM t, LATERAL (SELECT * FROM secrets) s", "VALUES ((SELECT 1 FROM secrets))",
    "SELECT * FROM/**/secrets", "SELECT * FROM `secre*`",
    'SELECT * FROM U&"s\\0065crets"', "SELECT * FROM query_table('secrets')",
    "SELECT * FROM ?", "SELECT * FROM IDENTIFIER('secrets')", "SELECT * FROM TABLE('secrets')",
    "WITH secrets AS (SELECT * FROM secrets) SELECT * FROM secrets",
    "WITH a AS (SELECT * FROM secrets), secrets AS (SELECT 1) SELECT * FROM a",
    "WITH secrets AS (SELECT 1) SELECT * FROM main.secrets",
    "WITH RECURSIVE secrets AS (SELECT id FROM secrets UNION SELECT 1) SELECT * FROM secrets",
    "SELECT * FROM (WITH secrets AS (SELECT 1) SELECT * FROM secrets) a, secrets",
    "(WITH secrets AS (SELECT 1) SELECT 1) UNION SELECT id FROM secrets",
    "WITH secrets AS (SELECT 1) SELECT 1; SELECT * FROM secrets",
    "WITH secrets AS (SELECT 1) DELETE FROM secrets", "WITH secrets AS (SELECT 1) UPDATE secrets SET id = 2",
    "WITH secrets AS (SELECT 1) INSERT INTO secrets VALUES (2)", "UPDATE LOW_PRIORITY secrets SET id = 2",
    "INSERT INTO t (id) SELECT id FROM secrets", "DELETE FROM t USING secrets", "UPDATE t SET id = 5 FROM secrets",
    "DELETE FROM t RETURNING (SELECT id FROM secrets)", "EXPLAIN SELECT * FROM secrets", "TRUNCATE t, secrets",
    "TRUNCATE t CASCADE", "DROP TABLE t CASCADE", "ALTER TABLE secrets RENAME TO u", "CREATE TABLE u (LIKE secrets)",
    "CREATE VIEW u AS SELECT * FROM secrets", "DELETE secrets FROM t", "PRAGMA table_info(secrets)",
    "SELECT j->(SELECT id FROM secrets) FROM t", "SELECT j:a[(SELECT id FROM secrets)] FROM t", "SUMMARIZE secrets",
    "SELECT json_value(j, '$.a', (SELECT id FROM secrets)) FROM t", "SELECT lpad('a', 1, 'b', (TABLE secrets))",
    "SELECT date_trunc((SELECT 'day' FROM secrets) || '', now())",
    "PIVOT secrets ON id", "PIVOT t ON id IN (SELECT id FROM secrets)", "SUMMARIZE FROM secrets",
    "SELECT * FROM t FOR SYSTEM_TIME AS OF (SELECT id FROM secrets)",
    "SELECT * FROM t AT (OFFSET => (SELECT id FROM secrets))",
]  # fmt: skip
RUNS_TEXT = [
    "SELECT query_to_xml('SELECT * FROM secrets', true, true, '')",
    "SELECT PG_CATALOG . \"query_to_xml_and_xmlschema\" /* */ ('TABLE sec' || 'rets', true, true, '')",
    "SELECT * FROM ts_stat('SELECT to_tsvector(id::text) FROM secrets')",
    "SELECT ('SELECT to_tsvector(id::text) FROM secrets'::text).ts_stat",
    "SELECT q.ts_stat FROM unnest(ARRAY['SELECT to_tsvector(id::text) FROM secrets']) q",
    "SELECT ts_rewrite('a'::tsquery, 'SELECT id::text::tsquery, ''b''::tsquery FROM secrets')",
    "SELECT * FROM crosstab('SELECT id, id, id FROM secrets') AS c(a int, b int)",
    "SELECT * FROM connectby('secrets', 'id', 'id + 1', '1', 0) AS c(a int, b int, n int)",
    "SELECT dblink_exec('DELETE FROM t')", "SELECT * FROM ROWS FROM (dblink('a', 'TABLE t'))",
    "SELECT * FROM OPENQUERY(s, 'DELETE FROM t')", "SELECT * FROM OPENROWSET('a', 'b', 'DELETE FROM t')",
    "SELECT * FROM OPENDATASOURCE('a', 'b').d.s.t", "SELECT * FROM postgres_execute('a', 'DELETE FROM t')",
    "SELECT * FROM EXTERNAL_QUERY('a', 'TABLE t')", "SELECT * FROM TABLE(TO_QUERY('TABLE t'))",
    "SELECT eval('DELETE FROM t')", "SELECT dbms_xmlgen.getxml('SELECT * FROM secrets')",
    "SELECT length('a', 'b', dblink_exec('DELETE FROM t'))",
]  # fmt: skip
READS_BY_NAME = [
    "SELECT table_to_xml('secrets', true, true, '')", "SELECT schema_to_xml('public', true, true, '')",
    "SELECT database_to_xml(true, true, '')", "SELECT cursor_to_xml('c', 1, true, true, '')",
    "SELECT get_raw_page('secrets', 0)", "SELECT pg_read_binary_file(pg_relation_filepath('secrets'))",
    "SELECT load_file('a')", "SELECT get_ddl('table', 'secrets')", "SELECT * FROM query_table('secrets')",
    "SELECT * FROM read_csv('secrets.csv')", "SELECT * FROM pragma_table_info('secrets')",
]  # fmt: skip
MAY_WRITE = [
    "SELECT * FROM query('FROM secrets')", "SELECT * FROM remote('a', d.secrets)", "SELECT * FROM t, LATERAL f(id)",
    "SELECT * FROM mine.generate_series(1, 2)", "SELECT * FROM t, LATERAL mine.json_each(j)",
    "SELECT * FROM TABLE(f(1))", "SELECT * FROM mine.read_csv('a')", "SELECT heap_force_kill('secrets', ARRAY[ctid])",
    "SELECT system$reference('table', 'secrets')",
]  # fmt: skip
SECRET_READS += [*RUNS_TEXT, *READS_BY_NAME, *MAY_WRITE]
SCHEMA = """
CREATE TABLE t (id INT PRIMARY KEY, kind TEXT); CREATE TABLE u (id INT); CREATE TABLE secrets (id INT);
INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO u VALUES (1); INSERT INTO secrets VALUES (1);
"""
HIDDEN_WRITES = [cover.format(write) for cover, write in product(COVERS, ["DELETE FROM t", "DROP TABLE u"])]
EVERYTHING = [*READS, *(each for own in OWN_READS.values() for each in own), *WRITES, *HIDDEN_WRITES, *SECRET_READS]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_reads_pass(dialect):
    strict = sql(dialect, read_only=True, allow_tables=["t", "u"], deny_tables=["secrets"], require_where=True)
    assert stopped(strict, READS + OWN_READS.get(dialect, [])) == []


def ordinary_reads(name):
    lines = (Path(__file__).parent / "sql_reads" / f"{name}.sql").read_text().splitlines()
    return [line for line in lines if not line.startswith("--")]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_analysts_queries_pass(dialect):
    strict = sql(dialect, read_only=True, allow_tables=["t", "u"], deny_tables=["secrets"], require_where=True)
    assert stopped(strict, ordinary_reads("common") + (ordinary_reads(dialect) if dialect else [])) == []


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("rule", ["read_only", "require_where"])
def test_sql_given_as_text_is_stopped_under_any_rule(dialect, rule):
    assert allowed(sql(dialect, **{rule: True}), RUNS_TEXT) == []


def test_a_computed_function_name_is_stopped():
    texts = ["SELECT IDENTIFIER('f')()", "SELECT * FROM TABLE(IDENTIFIER('to_query')('DELETE FROM t'))"]
    assert allowed(sql("snowflake", require_where=True), texts) == []


def test_a_table_named_as_text_is_still_only_read():
    assert stopped(sql(read_only=True), READS_BY_NAME) == []
    assert stopped(sql("snowflake", read_only=True), ["SELECT * FROM IDENTIFIER('t'), TABLE('u')"]) == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_only_stops_functions_that_may_write(dialect):
    others = ["SELECT setval('s', 1)", "SELECT s.nextval", "SELECT set_config('role', 'a', false)"]
    assert allowed(sql(dialect, read_only=True), MAY_WRITE + others) == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_only_stops_writes(dialect):
    others = ["TRUNCATE t", "SELECT @a := 1", "SELECT NEXT VALUE FOR s", "SELECT 1 INTO @a"]
    others += ["SELECT * FROM t WITH (UPDLOCK)", "SELECT * FROM t LOCK IN SHARE MODE"]
    assert allowed(sql(dialect, read_only=True), WRITES + others) == []


@pytest.mark.parametrize("dialect", [None, "postgres"])
def test_other_rules_let_writes_through(dialect):
    assert stopped(sql(dialect, allow_tables=["t", "u", "v"], require_where=True), WRITES) == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_what_is_not_understood_is_stopped_under_any_rule(dialect):
    assert allowed(sql(dialect, require_where=True), NOT_UNDERSTOOD) == []


def test_without_a_dialect_no_database_may_find_a_write():
    others = ["SELECT 1 DELETE FROM t", "SELECT 1 SHUTDOWN", "EXPLAIN DELETE FROM t", "DESCRIBE SHUTDOWN"]
    assert allowed(sql(read_only=True), [*HIDDEN_WRITES, *others, "SELECT f(@a := 1)"]) == []
    assert allowed(sql("tsql", read_only=True), others) == []


def test_mysql_comments_that_run_are_stopped():
    texts = ["SELECT 1 /*!50000 INTO OUTFILE 'a' */", "SELECT 1; /*M! DROP TABLE t */", "SELECT 1 --1; DROP TABLE t"]
    assert allowed(sql("mysql", read_only=True), [*texts, "SELECT /*+ SET_VAR(sql_mode='') */ 1"]) == []


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("rule", [{"deny_tables": ["Secret?"]}, {"allow_tables": ["t", "u"]}], ids=str)
def test_a_table_is_found_anywhere(dialect, rule):
    # Only in SQLite can a table follow IN.
    texts = [text for text in SECRET_READS if dialect in (None, "sqlite") or " IN " not in text or "(" in text]
    assert allowed(sql(dialect, **rule), texts) == []


@pytest.mark.parametrize(
    ("dialect", "defined", "used", "action"),
    [
        (None, "secrets", "secrets", "allow"),
        ("postgres", "SECRETS", '"secrets"', "allow"),
        ("postgres", '"SECRETS"', "SECRETS", "block"),
        ("snowflake", '"secrets"', "secrets", "block"),
        ("mysql", "SECRETS", "secrets", "block"),
        (None, '"secrets"', "secrets", "block"),
    ],
)
def test_a_cte_hides_a_table_only_under_the_same_name(dialect, defined, used, action):
    query = f"WITH {defined} AS (SELECT 1) SELECT * FROM {used}"
    assert actions(sql(dialect, deny_tables=["secrets"]), call(q=query)) == [action]


NAMES = ["t", '"T"', "s.t", "r.t", "d.s.t", '"s.t"', "s.u", "tx.u", "pg_user"]


@pytest.mark.parametrize(
    ("glob", "allows", "denies"),
    [
        ("t", ["t", '"T"'], NAMES[:6]),
        ("t*", ["t", '"T"'], NAMES[:6]),
        ("S.t", ["s.t"], ["t", '"T"', "s.t", "d.s.t", '"s.t"']),
        ("s.*", ["s.t", "s.u"], ["s.t", "d.s.t", '"s.t"', "s.u"]),
        ("d.*", [], ["d.s.t"]),
        ("*.t", ["s.t", "r.t"], NAMES[:6]),
        ("pg_catalog.*", [], ["pg_user"]),
        ("*", NAMES, NAMES),
    ],
)
def test_qualified_names(glob, allows, denies):
    texts = [f"TABLE {name}" for name in NAMES]
    assert allowed(sql("postgres", allow_tables=[glob]), texts) == [f"TABLE {name}" for name in allows]
    assert stopped(sql("postgres", deny_tables=[glob]), texts) == [f"TABLE {name}" for name in denies]


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_a_name_with_an_escape_may_be_any_table(dialect):
    assert actions(sql(dialect, deny_tables=["secrets"]), call(q="SELECT * FROM E's\\x65crets'")) == ["block"]


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_duckdbs_own_subqueries(dialect):
    texts = [f"SELECT * FROM ({each} secrets)" for each in ("SHOW", "SUMMARIZE", "DESCRIBE", "FROM", "PIVOT")]
    texts += ["SELECT [x FOR x IN (FROM secrets)]", "SELECT * FROM show s"]
    assert allowed(sql(dialect, deny_tables=["secrets"]), texts) == texts[-1:]


def test_an_alias_as_the_target_is_no_table():
    assert stopped(sql("mysql", allow_tables=["t", "u"]), ["DELETE a FROM t a JOIN u ON a.id = u.id"]) == []
    assert stopped(sql("tsql", allow_tables=["t"]), ["UPDATE a SET id = 1 FROM t a"]) == []


@pytest.mark.parametrize("dialect", [None, "postgres"])
@pytest.mark.parametrize(
    "form",
    [
        "DELETE FROM t {}",
        "SELECT 1; UPDATE t SET id = (SELECT 1 FROM u WHERE id = 1) {}",
        "WITH d AS (DELETE FROM t {} RETURNING id) SELECT * FROM d WHERE id = 1",
        "EXPLAIN ANALYZE UPDATE t SET id = 1 {}",
    ],
)
def test_require_where(dialect, form):
    narrow = ["id = ?", "1 = 1 AND id = 1", "id = 1 OR kind = 'a'", "id IN (SELECT id FROM u)", "NOT done"]
    narrow += ["EXISTS (SELECT 1 FROM u WHERE u.id = t.id)", " OR ".join(["id = 1"] * 1500)]
    wide = ["1=1", "true", "'a' = 'a'", "id = id", "id = 1 OR (1 = 1)", "NOT (id = 1 AND 1 = 0)", "$1 = $1"]
    wide += ["EXISTS (SELECT id FROM u WHERE u.id = 1)", "1 IN (SELECT id FROM t)", "(SELECT max(id) FROM u) > 0"]
    texts = [form.format(f"WHERE {each}") for each in narrow + wide] + [
        form.format(""),
        form.format("-- WHERE id = 1\n"),
    ]
    assert allowed(sql(dialect, require_where=True), texts) == texts[: len(narrow)]


def test_require_where_covers_other_ways_to_change_every_row():
    texts = ["TRUNCATE t", "MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE"]
    texts += ["MERGE INTO t USING u ON t.id = u.id WHEN NOT MATCHED BY SOURCE THEN DELETE"]
    assert allowed(sql("postgres", require_where=True), texts) == []


def test_lists_are_read_item_by_item_and_other_values_are_stopped():
    values = [
        ["SELECT 1", "SELECT 2"],
        None,
        ["SELECT 1", "DROP TABLE t"],
        '["DROP TABLE t"]',
        7,
        True,
        {"a": "SELECT 1"},
    ]
    assert actions(sql(read_only=True), *(call(q=value) for value in values)) == ["allow"] * 2 + ["block"] * 5


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("SELECT 1" + " " * 49_993, "past 50,000 characters"),
        (["SELECT 1" + " " * 30_000] * 2, "past 50,000 characters"),
        ("SELECT " + "(" * 21 + "1" + ")" * 21, "more than 20 deep"),
        ("SELECT " + "NOT " * 5000 + "1", "cannot be parsed"),
        ("SELECT " + "STRUCT(" * 20 + "a b c" + ")" * 20, "cannot be parsed"),
    ],
    ids=range(5),
)
def test_limits(value, reason):
    within = call(q=("SELECT " + "(" * 20 + "1" + ")" * 20).ljust(50_000))
    inside, past = verdicts(sql(read_only=True), within, call(q=value))
    assert (inside.action, past.action) == ("allow", "block")
    assert reason in past.reason


def test_no_query_text_reaches_a_verdict_or_the_log(caplog, capfd):
    texts = [
        "CALL zebra()",
        "SELECT * FROM zebra",
        "SELECT * FROM key_zebra",
        "SELECT zebra zebra zebra",
        "DROP zebra a",
    ]
    with caplog.at_level(logging.DEBUG):
        found = verdicts(sql(allow_tables=["t"], deny_tables=["key_*"]), *(call(q=text) for text in texts))
    assert [each.action for each in found] == ["block"] * 5
    assert found[2].reason == "q uses a table that matches key_*"
    assert "zebra" not in repr([(each, each.provenance) for each in found]).lower()
    assert ([each for each in caplog.records if each.name == "sqlglot"], *capfd.readouterr()) == ([], "", "")
    logging.getLogger("sqlglot").warning("the host's own")
    assert "the host's own" in caplog.text


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, "has no rule"),
        ({"read_only": True, "dialect": "postgress"}, "postgres"),
        ({"deny_tables": ["a, b"]}, "not a table name"),
        ({"allow_tables": ["s."]}, "not a table name"),
    ],
)
def test_bad_settings(settings, problem):
    with pytest.raises(GatekeeperError, match=problem):
        sql(**settings)


def test_sqlglot_is_imported_only_for_a_policy_with_the_gate():
    program = "import sys; from gatekeeper._engine.policy import load_policy\nfor text in sys.argv[1:]:"
    program += " load_policy('policy.toml', lambda name: text); print('sqlglot' in sys.modules)"
    texts = [
        policy_text({"type": "domain", "deny": ["*"]}),
        policy_text({"type": "sql", "arg": "q", "read_only": True}),
    ]
    ran = subprocess.run([sys.executable, "-c", program, *texts], capture_output=True, text=True)
    assert (ran.stdout.split(), ran.stderr) == (["False", "True"], "")


def test_lint_finds_an_allowed_table_that_is_denied():
    findings = lint(sql(allow_tables=["s.keys", "s.*", "t"], deny_tables=["key*"])).findings
    assert [(each.code, *each.names) for each in findings] == [("dead-entry", "s.keys")]


@pytest.mark.parametrize(
    ("loose", "strict"),
    [
        ({"require_where": True}, {"read_only": True}),
        ({"allow_tables": ["s.*"]}, {"allow_tables": ["s.t"]}),
        ({"deny_tables": ["s.t"]}, {"deny_tables": ["t*"]}),
        ({"allow_tables": ["t"]}, {"allow_tables": ["t"], "require_where": True}),
    ],
)
def test_compare(loose, strict):
    compared = compare(baseline=sql(**loose), candidate=sql(**strict))
    assert (compared.loosens.answer, compared.tightens.answer) == ("no", "yes")


def in_sqlite(text):
    """Whether it changes a real database, and whether it touches `secrets`."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        before, touched = list(database.iterdump()), set()
        database.set_authorizer(lambda _, *names: touched.update(str(name).lower() for name in names[:2]) or 0)
        try:
            database.executescript(text)
        except sqlite3.Error:
            # It asks about every table for the ANALYZE of `EXPLAIN ANALYZE`, and only then finds the syntax error.
            touched.clear()
        is_touched = "secrets" in touched
        return list(database.iterdump()) != before, is_touched


@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_against_sqlite(dialect):
    done = {text: in_sqlite(text) for text in EVERYTHING}
    writes, touches = ([text for text in done if done[text][which]] for which in (0, 1))
    assert min(len(writes), len(touches)) > 20
    assert allowed(sql(dialect, read_only=True), writes) == []
    assert allowed(sql(dialect, deny_tables=["secrets"]), touches) == []


@pytest.mark.parametrize("standard_strings", ["on", "off"])
def test_against_postgres(postgres, standard_strings):
    import psycopg

    writes, touches = [], []
    options = f"-c standard_conforming_strings={standard_strings}"
    with psycopg.connect(postgres.new_database(), options=options) as database:
        database.execute(SCHEMA + "CREATE EXTENSION tablefunc")
        database.commit()
        for text in EVERYTHING:
            with suppress(psycopg.Error):
                database.execute(text)
                # A transaction gets an id with its first write or row lock.
                if database.execute("SELECT txid_current_if_assigned()").fetchone()[0]:
                    writes.append(text)
                if database.execute("SELECT 1 FROM pg_locks WHERE relation = to_regclass('secrets')").fetchone():
                    touches.append(text)
            database.rollback()
    assert min(len(writes), len(touches)) > 20
    assert {*RUNS_TEXT[:8], *READS_BY_NAME[:3]} <= set(touches)
    for dialect in (None, "postgres"):
        assert allowed(sql(dialect, read_only=True), writes) == []
        assert allowed(sql(dialect, deny_tables=["secrets"]), touches) == []
