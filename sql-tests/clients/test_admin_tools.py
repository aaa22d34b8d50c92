"""pg_dump and DuckDB's extension, which read the catalog more closely than a driver does."""

import psycopg
import pytest
from conftest import DATABASE, POSTGRES_BIN, TOOLS, need, run
from transcripts import connect, rows

DEFINITIONS = """
CREATE SCHEMA shop;
CREATE TABLE shop.items (k int PRIMARY KEY, "Label" varchar(9) COLLATE "fr-x-icu" NOT NULL DEFAULT 'none', price numeric(6, 2), tags text[], UNIQUE ("Label"));
CREATE UNIQUE INDEX by_price ON shop.items (price);
INSERT INTO shop.items VALUES (1, E'a\\tb', 1.5, '{x,NULL}'), (2, DEFAULT, NULL, NULL);
CREATE FUNCTION shop.twice(n int, factor int DEFAULT 2) RETURNS int LANGUAGE sql RETURN n * factor;
SET search_path = shop;
CREATE VIEW first_name AS SELECT 'é' AS label, twice(k) AS k FROM items;
CREATE VIEW public.a_total AS WITH items AS (SELECT 1) SELECT sum(first_name.k) FROM first_name, items;
ALTER VIEW first_name RENAME TO doubled;
CREATE VIEW by_key AS SELECT k, price, (NULL::items).tags FROM items GROUP BY k;
GRANT SELECT ON items TO PUBLIC;
CREATE MATERIALIZED VIEW shop.counted AS SELECT count(*) FROM shop.items;
COMMENT ON TABLE shop.items IS 'it''s all';
CREATE TABLE log (n int DEFAULT coalesce(NULL, 1), at timestamptz(0) DEFAULT current_timestamp, day date DEFAULT current_date);
INSERT INTO log (n, at, day) VALUES (1, '2024-01-01', '2024-01-01');
CREATE VIEW renamed (a, b) AS SELECT 1, 2;
CREATE VIEW starred AS SELECT*FROM log JOIN (SELECT log.* FROM log) other USING (n, at, day);
CREATE VIEW joined AS WITH whole AS (TABLE log) SELECT ROW(log.*)::text, k FROM ONLY log NATURAL JOIN whole, items;
ALTER TABLE log ADD COLUMN k int;
CREATE FUNCTION quadruple(n int) RETURNS int LANGUAGE sql RETURN twice(twice(n));
CREATE MATERIALIZED VIEW computed (total) AS SELECT quadruple(b) FROM renamed;
"""
CHECKS = """
SELECT * FROM shop.items ORDER BY k; TABLE a_total; TABLE shop.counted; SELECT total FROM shop.computed; TABLE shop.starred; SELECT * FROM shop.joined ORDER BY k;
SELECT obj_description('shop.items'::regclass);
SELECT privilege_type FROM information_schema.table_privileges WHERE table_name = 'items' AND grantee = 'PUBLIC';
SELECT indexdef FROM pg_indexes WHERE schemaname = 'shop' ORDER BY indexname COLLATE "C";
SELECT column_name, data_type, is_nullable, column_default, collation_name FROM information_schema.columns WHERE table_name = 'items' ORDER BY ordinal_position
"""
ATTACH = """
import importlib.resources, pathlib, sys, duckdb
duck = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
package = pathlib.Path(str(importlib.resources.files("duckdb_extension_postgres_scanner")))
duck.load_extension(str(next(package.rglob("*.duckdb_extension"))))
duck.execute(f"ATTACH '{sys.argv[1]}' AS lake (TYPE postgres, READ_ONLY)")
print(duck.execute("SELECT count(*), max(d.name) FROM lake.emp e JOIN lake.dept d ON d.id = e.dept_id WHERE e.id > 1").fetchall())
"""


def url(server):
    return server.url.replace("/lake", f"/{DATABASE}")


@pytest.mark.parametrize("options", [[], ["--inserts"]], ids=["copy", "inserts"])
def test_a_dump_restores_into_postgres(empty_veer, empty_postgres, options):
    connect(empty_veer).execute(DEFINITIONS)
    dump = run(POSTGRES_BIN / "pg_dump", "--no-owner", *options, url(empty_veer))
    run(POSTGRES_BIN / "psql", "-XvON_ERROR_STOP=1", url(empty_postgres), input=dump)
    with connect(empty_postgres) as restored:
        assert rows(restored, CHECKS) == rows(connect(empty_veer), CHECKS)


def test_several_jobs_dump_one_snapshot(empty_veer, empty_postgres, tmp_path):
    connect(empty_veer).execute(DEFINITIONS)
    run(POSTGRES_BIN / "pg_dump", "--format=directory", "--jobs=2", f"--file={tmp_path / 'dump'}", url(empty_veer))
    run(
        POSTGRES_BIN / "pg_restore",
        "--no-owner",
        "--exit-on-error",
        f"--dbname={url(empty_postgres)}",
        tmp_path / "dump",
    )
    with connect(empty_postgres) as restored:
        assert rows(restored, CHECKS) == rows(connect(empty_veer), CHECKS)


def test_an_exported_snapshot_hides_later_commits(empty_veer):
    writer, exporter, importer = (connect(empty_veer) for _ in range(3))
    writer.execute("CREATE TABLE t AS SELECT 1 AS n")
    exporter.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    [(name,)] = exporter.execute("SELECT pg_export_snapshot() FROM t").fetchall()
    writer.execute("INSERT INTO t VALUES (2)")
    importer.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{name}'")
    assert importer.execute("TABLE t").fetchall() == [(1,)]
    for session in exporter, importer:
        session.execute("COMMIT")
    with pytest.raises(psycopg.errors.UndefinedObject):
        importer.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{name}'")


def test_duckdb_attaches(server, postgres):
    python = TOOLS / "duckdb/bin/python"
    need(python.exists(), "DuckDB's extension")
    assert run(python, "-c", ATTACH, server.url) == run(python, "-c", ATTACH, postgres.url)
