"""The Python drivers, and the libraries on top of them."""

import asyncio
import datetime as dt
import io
import uuid
from decimal import Decimal

import adbc_driver_postgresql.dbapi as adbc
import asyncpg
import connectorx
import ibis
import pandas as pd
import pg8000.dbapi
import psycopg
import psycopg2
import pytest
import sqlalchemy as sa
from conftest import EMP_COLUMNS, LARGE, SLOW, TABLES, cancelled_by, need

NAMES = ["Ada", "Bruno", "Chen", "Dara", "Emil", "Fay", "Gus"]
VALUES = {
    "bool": True,
    "int2": -7,
    "int8": 2**40,
    "float8": 0.1,
    "numeric": Decimal("-12345.678900"),
    "text": 'tab\t, quote" and \\ é\n',
    "bytea": b"\x00\xff",
    "date": dt.date(1999, 12, 31),
    "time": dt.time(1, 2, 3, 400),
    "timestamp": dt.datetime.fromisoformat("2024-02-29 01:02:03.000004"),
    "timestamptz": dt.datetime(2024, 2, 29, tzinfo=dt.UTC),
    "interval": dt.timedelta(days=2, seconds=3),
    "uuid": uuid.UUID(int=77),
    "int4[]": [1, None, 3],
    "text[]": ["a b", "", None],
}


def odbc(server, options=""):
    try:
        import pyodbc
    except ImportError:
        pyodbc = None
    need(pyodbc and "PostgreSQL Unicode" in pyodbc.drivers(), "psqlODBC")
    place = "Server={host};Port={port};Uid={user};Pwd={password};Database=lake".format(**server.keywords)
    return pyodbc.connect(f"Driver={{PostgreSQL Unicode}};{place};{options}")


DRIVERS = {
    "psycopg": (lambda server: psycopg.connect(server.url), "%s"),
    "psycopg2": (lambda server: psycopg2.connect(server.url), "%s"),
    "pg8000": (lambda server: pg8000.dbapi.connect(database="lake", **server.keywords), "%s"),
    "adbc": (lambda server: adbc.connect(server.url), "$1"),
    "odbc": (odbc, "?"),
    "odbc_cursors": (lambda server: odbc(server, "UseDeclareFetch=1;Fetch=10000"), "?"),
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_everyday_use(server, driver):
    connect, marker = DRIVERS[driver]
    conn = connect(server)
    cursor = conn.cursor()

    def column(sql, *parameters):
        cursor.execute(sql, *([parameters] if parameters else []))
        return [row[0] for row in cursor.fetchall()]

    assert "public" in column("SELECT schema_name::text FROM information_schema.schemata")
    assert TABLES <= set(
        column(f"SELECT table_name::text FROM information_schema.tables WHERE table_schema = {marker}", "public")
    )
    assert [column(f"SELECT name FROM emp WHERE id = {marker}", n)[0] for n in range(1, 8)] == NAMES
    assert sum(column(LARGE)) == 200_000 * 200_001 // 2
    with pytest.raises(Exception, match="division by zero"):
        column("SELECT 1 / (id - 5) FROM emp")
    conn.rollback()
    pid = column("SELECT pg_backend_pid()")[0]
    with psycopg.connect(server.url, autocommit=True) as other:
        own = getattr(conn, "cancel", None) or getattr(cursor, "cancel", None)
        cancel = own or (lambda: other.execute("SELECT pg_cancel_backend(%s)", [pid]))
        with cancelled_by(cancel), pytest.raises(Exception, match="canceling statement"):
            column(SLOW)
    conn.rollback()
    assert column("SELECT count(*) FROM emp") == [12]
    cursor.close()
    conn.close()


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(server, binary):
    with psycopg.connect(server.url) as conn:
        for ty, value in VALUES.items():
            assert conn.execute(f"SELECT %{'b' if binary else 't'}::{ty}", [value], binary=binary).fetchone() == (
                value,
            )
        with conn.pipeline():
            cursors = [conn.execute("SELECT name FROM emp WHERE id = %s", [n]) for n in range(1, 8)]
        assert [cursor.fetchone()[0] for cursor in cursors] == NAMES
        with conn.cursor("c", binary=binary, scrollable=True, withhold=True) as cursor:
            cursor.execute("SELECT n FROM generate_series(1, %s::int) n", [10_000])
            conn.commit()
            cursor.scroll(4094)
            assert cursor.fetchmany(3) == [(4095,), (4096,), (4097,)]
            cursor.scroll(-4000)
            assert cursor.fetchone() == (98,) and len(cursor.fetchall()) == 9902
        assert psycopg.types.TypeInfo.fetch(conn, "numeric").array_oid == 1231

        conn.execute(f"CREATE TEMP TABLE t ({', '.join(f'c{n} {ty}' for n, ty in enumerate(VALUES))})")
        options = "(FORMAT binary)" if binary else ""
        rows = [tuple(VALUES.values()), (None,) * len(VALUES)] * 3000
        with conn.cursor().copy(f"COPY t FROM STDIN {options}") as copy:
            copy.set_types(VALUES)
            for row in rows:
                copy.write_row(row)
        with conn.cursor().copy(f"COPY (SELECT * FROM t ORDER BY c0) TO STDOUT {options}") as copy:
            copy.set_types(VALUES)
            assert list(copy.rows()) == rows[::2] + rows[1::2]
        with (
            pytest.raises(psycopg.errors.BadCopyFileFormat),
            conn.cursor().copy(f"COPY t FROM STDIN {options}") as copy,
        ):
            copy.write(b"t\n" * 20)


@pytest.mark.parametrize(
    "options", ["", "CSV HEADER", "DELIMITER '|' NULL 'nil'", "CSV ESCAPE '\\' QUOTE ''''", "BINARY"]
)
def test_psycopg2_copies_in_any_pieces(server, options):
    texts = ["", None, "a,b|c", "'\"\\", "line\nbreak\r\t", "\\.", "\\N", "é"]
    cursor = psycopg2.connect(server.url).cursor()
    cursor.execute("CREATE TEMP TABLE a AS SELECT * FROM unnest(%s) WITH ORDINALITY u (v, n)", [texts])
    cursor.execute("CREATE TEMP TABLE b AS TABLE a WITH NO DATA")
    data = io.BytesIO()
    cursor.copy_expert(f"COPY a (n, v) TO STDOUT {options}", data)
    cursor.copy_expert(f"COPY b (n, v) FROM STDIN {options}", io.BytesIO(data.getvalue()), size=1)
    cursor.execute("SELECT v FROM b ORDER BY n")
    assert [v for (v,) in cursor] == texts


def test_psycopg2_cursors(server):
    conn = psycopg2.connect(server.url)
    with conn.cursor("large") as cursor:
        cursor.execute(LARGE)
        assert sum(1 for _ in cursor) == 200_000
    file = io.StringIO()
    conn.cursor().copy_to(file, "dept", columns=["id", "region"])
    assert "40\t\\N\n" in file.getvalue()
    conn.cursor().execute("SET TimeZone = 'Asia/Tokyo'; COMMIT")
    assert conn.get_parameter_status("TimeZone") == "Asia/Tokyo"
    conn.reset()
    assert conn.get_parameter_status("TimeZone") == "UTC"


def test_asyncpg(server):
    async def use():
        async with asyncpg.create_pool(server.url, min_size=1, max_size=1) as pool:
            for ty, value in VALUES.items():
                assert await pool.fetchval(f"SELECT $1::{ty}", value) == value
            assert [
                await pool.fetchval("SELECT name FROM emp WHERE id = $1 LIMIT $2", n, 1) for n in range(1, 8)
            ] == NAMES
            assert await pool.fetchval("SELECT count(*) FROM emp WHERE hired = ANY ($1)", [dt.date(2021, 1, 3)]) == 2
            assert TABLES <= {row["relname"] for row in await pool.fetch("SELECT * FROM pg_class")}
            with pytest.raises(asyncpg.UndefinedColumnError):
                await pool.fetch("SELECT nothing FROM emp")
            with pytest.raises(TimeoutError):
                await pool.fetch(SLOW, timeout=0.3)
            async with pool.acquire() as conn, conn.transaction():
                cursor = await conn.cursor(LARGE)
                assert await cursor.forward(150_000) == 150_000
                assert [row["n"] for row in await cursor.fetch(2)] == [150_001, 150_002]
                await conn.execute("CREATE TEMP TABLE t (n int, d date) ON COMMIT DROP")
                await conn.executemany("INSERT INTO t VALUES ($1, $2)", [(n, VALUES["date"]) for n in range(100)])
                await conn.copy_records_to_table("t", records=[(1000, None)])
                assert await conn.fetchval("SELECT sum(n) FROM t") == 5950

    asyncio.run(use())


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "pg8000"])
def test_sqlalchemy_and_pandas(server, driver):
    engine = sa.create_engine(server.url.replace("postgresql", f"postgresql+{driver}"))
    inspector = sa.inspect(engine)
    assert "public" in inspector.get_schema_names() and TABLES <= set(inspector.get_table_names())
    lists = "view_names materialized_view_names foreign_table_names temp_table_names sequence_names enums"
    assert not any(getattr(inspector, f"get_{name}")() for name in lists.split())
    assert not any(
        getattr(inspector, f"get_{name}")("emp") for name in ["indexes", "foreign_keys", "check_constraints"]
    )
    metadata = sa.MetaData()
    metadata.reflect(engine)
    emp = metadata.tables["emp"]
    assert emp.columns.keys() == EMP_COLUMNS and str(emp.c.salary.type) == "NUMERIC(10, 2)"
    assert list(pd.read_sql(sa.select(emp).where(emp.c.id.in_(range(8))).order_by("id"), engine).name) == NAMES
    assert len(pd.read_sql_table("dept", engine)) == 5
    with engine.connect().execution_options(stream_results=True) as conn:
        assert sum(len(frame) for frame in pd.read_sql(LARGE, conn, chunksize=50_000)) == 200_000
    engine.dispose()


def test_adbc_metadata(server):
    with adbc.connect(server.url) as conn:
        assert conn.adbc_get_table_schema("emp").names == EMP_COLUMNS
        objects = conn.adbc_get_objects(catalog_filter="lake", db_schema_filter="public", table_name_filter="emp")
        table = objects.read_all().to_pylist()[0]["catalog_db_schemas"][0]["db_schema_tables"][0]
        assert [column["column_name"] for column in table["table_columns"]] == EMP_COLUMNS


def test_odbc_metadata(server):
    cursor = odbc(server).cursor()
    assert TABLES <= {row.table_name for row in cursor.tables(schema="public")}
    columns = cursor.columns("emp").fetchall()
    assert [row.column_name for row in columns] == EMP_COLUMNS and (
        columns[4].column_size,
        columns[4].decimal_digits,
    ) == (10, 2)
    assert not any(ask("emp").fetchall() for ask in [cursor.primaryKeys, cursor.foreignKeys, cursor.statistics])
    assert cursor.getTypeInfo().fetchall() and cursor.procedures("upper", schema="pg_catalog").fetchall()


@pytest.mark.parametrize("protocol", ["binary", "csv", "cursor"])
def test_connectorx(server, protocol):
    sql = "SELECT id, name, salary, hired FROM emp"
    frame = connectorx.read_sql(server.url, sql, protocol=protocol, partition_on="id", partition_num=3)
    assert list(frame.sort_values("id").name[:7]) == NAMES
    assert connectorx.read_sql(server.url, LARGE, protocol=protocol, return_type="arrow").num_rows == 200_000


def test_ibis(server):
    conn = ibis.connect(server.url)
    assert "public" in conn.list_databases() and TABLES <= set(conn.list_tables())
    emp = conn.table("emp")
    assert list(emp.columns) == EMP_COLUMNS
    assert list(
        emp.filter(emp.dept_id < 40).group_by("dept_id").agg(n=ibis._.count()).order_by("dept_id").execute().n
    ) == [4, 3, 2]
    assert conn.table("big").to_pyarrow().num_rows == conn.table("big").count().execute()
