"""psql 15 and 18, and the other programs that come with PostgreSQL."""

import os
import subprocess
from pathlib import Path

import pexpect
import psycopg
import pytest
from conftest import EMP_COLUMNS, LARGE, PASSWORD, POSTGRES_BIN, SLOW, TOOLS, cancelled_by, need, run

PSQL = {15: Path("/usr/lib/postgresql/15/bin/psql"), 18: POSTGRES_BIN / "psql"}
# Each command, and something that its output holds.
DESCRIPTIONS = {
    r"\dn": "public",
    r"\dn+": "standard public schema",
    r"\dt": "public|emp|table",
    r"\dt+ e*": "public|emp|table",
    r"\d": "public|dept|table",
    r"\d emp": "salary|numeric(10,2)",
    r"\d+ orders": "shipped|timestamp with time zone",
    r"\d pg_class": "relname|name",
    r"\d+ pg_tables": "tablename|name",
    r"\dvS": "pg_catalog|pg_tables|view",
    r"\df upper": "pg_catalog|upper|text|text|func",
    r"\df+ md5": "pg_catalog|md5|text|bytea|func",
    r"\da count": "pg_catalog|count|bigint",
    r"\du": "ana|Superuser",
    r"\dT int4": "pg_catalog|integer",
    r"\dp emp": "public|emp|table",
    r"\db": "pg_default",
    r"\dconfig TimeZone": "TimeZone|UTC",
    r"\conninfo": "ana",
}
OTHER_LISTS = "dv df di ds dm dE dx dD dy dRp dRs des deu dew det dP dX ddp dd dL dA dC dc do dF dl drds dg+ z"


@pytest.fixture(params=PSQL)
def psql(request, server):
    need(PSQL[request.param].exists(), f"psql {request.param}")
    return [str(PSQL[request.param]), "-XAt", "-P", "pager=off", server.url]


def script(psql, text):
    return run(*psql, "-v", "ON_ERROR_STOP=1", input=text)


def test_descriptions(psql):
    for command, expected in DESCRIPTIONS.items():
        assert expected in script(psql, command), command
    assert [line.split("|")[0] for line in script(psql, r"\d emp").splitlines()] == EMP_COLUMNS
    assert script(psql, "\n".join(f"\\{name}" for name in OTHER_LISTS.split()) + "\n\\echo end").endswith("end\n")


def test_databases(server):
    """psql 15 asks for a column that PostgreSQL 18 has renamed."""
    need(PSQL[18].exists(), "psql 18")
    assert run(PSQL[18], "-XAt", server.url, "-c", r"\l", "-c", r"\l+").count("lake|") == 2


def test_copy_and_gdesc(psql, tmp_path):
    file = tmp_path / "emp.csv"
    output = script(
        psql,
        f"""\\copy (SELECT id, name, hired FROM emp ORDER BY id) TO {file} CSV HEADER
        CREATE TEMP TABLE t (id int, name text, hired date);
        \\copy t FROM {file} CSV HEADER
        SELECT count(*), count(hired) FROM t;
        SELECT id, salary, hired + 1 AS next FROM emp \\gdesc""",
    )
    assert file.read_text().startswith("id,name,hired\n1,Ada,2015-01-31\n")
    assert output.endswith("12|11\nid|integer\nsalary|numeric(10,2)\nnext|date\n")


def test_streams_and_recovers(psql):
    assert len(script(psql, f"\\set FETCH_COUNT 5000\n{LARGE};").splitlines()) == 200_000
    assert run(*psql, "-q", input="\\set ON_ERROR_ROLLBACK on\nBEGIN;\nSELECT 1 / 0;\nSELECT 2;\nCOMMIT;") == "2\n"


def test_parameters_and_pipelines(server):
    need(PSQL[18].exists(), "psql 18")
    binds = "".join(f"\\bind_named s {n} \\sendpipeline\n" for n in range(1, 8))
    text = f"SELECT name FROM emp WHERE id = $1 \\parse s\n\\startpipeline\n{binds}\\endpipeline\n\\close_prepared s"
    output = script(
        [PSQL[18], "-XAt", server.url + "?max_protocol_version=3.2&sslnegotiation=direct&sslmode=require"], text
    )
    assert output.split() == ["Ada", "Bruno", "Chen", "Dara", "Emil", "Fay", "Gus"]


def test_completion_and_cancel(psql, tmp_path):
    env = os.environ | {"TERM": "dumb", "PSQL_HISTORY": str(tmp_path / "history")}
    with pexpect.spawn(psql[0], psql[1:], env=env, timeout=20, encoding="utf-8") as terminal:
        terminal.expect("lake=")
        terminal.send("SELECT count(*) + 100 FROM orde\t")
        terminal.expect("orders")
        terminal.send("WHERE custo\t")
        terminal.expect("customer")
        terminal.sendline("= 'birch' AND qty = 10;")
        terminal.expect("101")
        terminal.sendline(f"{SLOW};")
        with cancelled_by(terminal.sendintr):
            terminal.expect("canceling statement due to user request")


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_pgbench(server, mode, tmp_path):
    need((POSTGRES_BIN / "pgbench").exists(), "pgbench")
    run(POSTGRES_BIN / "pg_isready", "-d", server.url)
    (tmp_path / "q.sql").write_text("\\set id random(1, 12)\nSELECT name FROM emp WHERE id = :id \\gset\n")
    assert "processed: 20/20" in run(
        POSTGRES_BIN / "pgbench", "-n", "-M", mode, "-c2", "-f", tmp_path / "q.sql", server.url
    )


def test_pgcli(server, tmp_path):
    from pgcli.pgexecute import PGExecute

    executor = PGExecute("lake", "ana", PASSWORD, "127.0.0.1", server.port)
    assert "public" in executor.schemata() and executor.search_path() == ["pg_catalog", "public"]
    assert ("public", "emp") in executor.tables() and ("pg_catalog", "pg_tables") in executor.views()
    assert [column[2] for column in executor.table_columns() if column[1] == "emp"] == EMP_COLUMNS
    assert "upper" in {function.func_name for function in executor.functions()}
    assert not [key for key in executor.foreignkeys() if key.childschema == "public"]
    assert ("public", "emp") not in list(executor.datatypes()) and "lake" in executor.databases()
    assert executor.view_columns() and executor.get_timezone() == "UTC"
    command = [TOOLS / "clients/bin/pgcli", server.url, "--ping"]
    assert "PONG" in run(*command, env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path)}, stdin=subprocess.DEVNULL)


def test_postgres_fdw(server, postgres):
    with psycopg.connect(postgres.url, dbname="postgres") as conn, conn.transaction(force_rollback=True):
        conn.execute(f"""
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '{server.port}', dbname 'lake');
            CREATE USER MAPPING FOR ana SERVER s OPTIONS (user 'ana', password '{PASSWORD}');
            CREATE SCHEMA remote;
            IMPORT FOREIGN SCHEMA public LIMIT TO (emp, dept, orders) FROM SERVER s INTO remote;
            SET search_path = remote;
            ANALYZE emp;
            ALTER SERVER s OPTIONS (ADD use_remote_estimate 'true', ADD fetch_size '5')""")
        assert [column.name for column in conn.execute("TABLE emp").description] == EMP_COLUMNS
        joined = "SELECT d.name, count(*) FROM emp e JOIN dept d ON d.id = dept_id WHERE e.name LIKE '%a%' GROUP BY 1"
        assert sorted(conn.execute(joined)) == [("Engineering", 2), ("Sales", 2), ("Support", 1)]
        correlated = (
            "SELECT (SELECT name FROM emp WHERE id = n AND dept_id = ANY ('{10}')) FROM generate_series(1, 7) n"
        )
        assert [name for (name,) in conn.execute(correlated)] == ["Ada", "Bruno", "Chen", None, None, None, None]
