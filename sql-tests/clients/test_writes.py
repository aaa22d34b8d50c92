"""Statements that write. The cases of `sql-tests/writes` must give the same in Veer and in PostgreSQL, but for veer_*.txt."""

import datetime
import decimal
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import polars as pl
import psycopg
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from conftest import DATABASE, POSTGRES_BIN, SUITES, clean_environment, run, veer_command
from sqlalchemy import orm
from transcripts import check, connect, rows

sys.path.append(str(SUITES / "writes"))
import sequences

FILES = sorted((SUITES / "writes").glob("*.txt"))
EXPORTED = """SELECT k, k % 3 AS part, (k / 4.0)::numeric(10, 2) AS price, 'é' || k AS label, DATE '2024-01-01' + k % 9 AS day,
    ARRAY[k, NULL] AS list, nullif(k % 2, 0) = 1 AS odd FROM generate_series(1, 9000) k ORDER BY k"""
FIRST = {"k": 1, "part": 1, "price": decimal.Decimal("0.25"), "label": "é1", "day": datetime.date(2024, 1, 2)}
FIRST |= {"list": [1, None], "odd": True}


def url(server, scheme="postgresql"):
    return server.url.replace("postgresql", scheme).replace("/lake", f"/{DATABASE}")


@pytest.mark.parametrize("path", [it for it in FILES if not it.name.startswith("veer_")], ids=lambda path: path.stem)
def test_cases(empty, path):
    check(empty, path, with_counts=True)


@pytest.mark.parametrize("path", [it for it in FILES if it.name.startswith("veer_")], ids=lambda path: path.stem)
def test_own_cases(empty_veer, path):
    check(empty_veer, path, with_counts=True)


def test_random_sequences(empty_veer, empty_postgres):
    with sequences.connect(url(empty_veer)) as veer, sequences.connect(url(empty_postgres)) as postgres:
        for seed in range(100):
            assert not (report := sequences.difference(veer, postgres, seed)), report


def test_parameters_and_copy(empty):
    with connect(empty) as conn:
        conn.execute("CREATE TABLE t (id serial PRIMARY KEY, name text NOT NULL, price numeric(6, 2) DEFAULT 1)")
        assert conn.execute("INSERT INTO t (name) VALUES (%s) RETURNING id, price", ["a"]).fetchall() == [(1, 1)]
        conn.cursor().executemany("INSERT INTO t (name, price) VALUES (%s, %s)", [(f"n{n}", n) for n in range(40)])
        assert conn.execute("UPDATE t SET price = price + %s WHERE name > %s", [0.005, "n3"]).rowcount == 16
        with conn.cursor().copy("COPY t (name) FROM STDIN") as copy:
            copy.write("".join(f"c{n}\n" for n in range(10_000)))
        for bad in ["x\n\\N\n", "x\ty\n"]:
            with pytest.raises(psycopg.DatabaseError), conn.cursor().copy("COPY t (name) FROM STDIN") as copy:
                copy.write(bad)
        assert rows(conn, "SELECT count(DISTINCT id), max(id), sum(price) FROM t") == ["10041\t10041\t10781.16"]
        assert len(conn.execute("DELETE FROM t WHERE name LIKE %s RETURNING *", ["c%"]).fetchall()) == 10_000
        assert rows(conn, "SELECT count(*) FROM t") == ["41"]


def test_copy_rounds(empty):
    with connect(empty) as conn:
        conn.execute("CREATE TABLE t (a timestamp(0), b interval day, c numeric(3, -1))")
        with conn.cursor().copy("COPY t (c, b, a) FROM STDIN") as copy:
            copy.write("15\t2\t2024-01-01 00:00:00.5\n")
        assert rows(conn, "TABLE t") == ["2024-01-01 00:00:01\t2 days\t20"]


def test_binary_forms(empty_veer, empty_postgres):
    """Each server writes the same bytes, and reads them back."""
    query = """SELECT X'a5f'::bit(11) a, B''::varbit b, '1.2.3.4/9'::inet c, '1::/16'::cidr d, '10:00:01.5-03:30'::timetz e,
        int8range(NULL, 5) f, numrange(1.50, 2, '(]') g, 'empty'::daterange h, ARRAY[tsrange('2024-01-01', NULL)] i"""
    written = []
    for server in (empty_veer, empty_postgres):
        with connect(server) as conn:
            with conn.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT binary)") as copy:
                written.append(b"".join(copy))
            conn.execute(f"CREATE TABLE t AS {query} WITH NO DATA")
            with conn.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
                copy.write(written[-1])
            assert rows(conn, "TABLE t") == rows(conn, query)
    assert written[0] == written[1]


def test_no_increment_is_lost(empty):
    connect(empty).execute("CREATE TABLE counter AS SELECT 0 AS n; CREATE TABLE keyed (k int PRIMARY KEY)")

    def work(_):
        with connect(empty) as conn:
            for key in range(10):
                conn.execute("UPDATE counter SET n = n + %s", [1])
                try:
                    conn.execute(f"INSERT INTO keyed VALUES ({key})")
                except psycopg.errors.UniqueViolation:
                    continue

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert rows(connect(empty), "TABLE counter; SELECT count(*) FROM keyed") == ["40", "10"]


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_pandas(empty, driver):
    engine = sa.create_engine(url(empty, f"postgresql+{driver}"))
    frame = pd.DataFrame({"Name": ["a", None, "c"], "x": [1.5, None, 3], "flag": [True, False, True]})
    frame["at"] = pd.to_datetime(["2024-01-01 10:00", None, "2024-03-01 00:00"]).as_unit("us")
    frame["zoned"] = frame["at"].dt.tz_localize("UTC")
    frame.head(1).to_sql("frame", engine)
    frame.to_sql("frame", engine, if_exists="replace")
    frame.to_sql("frame", engine, if_exists="append", method="multi", chunksize=2)
    read = pd.read_sql_table("frame", engine).sort_values("index", kind="stable").set_index("index").rename_axis(None)
    pd.testing.assert_frame_equal(read, pd.concat([frame, frame]).sort_index(), check_dtype=False)
    frame.tail(1).to_sql("frame", engine, if_exists="delete_rows")
    assert pd.read_sql('SELECT "Name" FROM frame', engine)["Name"].tolist() == ["c"]


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy(empty, driver):
    class Base(orm.DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "item"
        id = sa.Column(sa.Integer, primary_key=True)
        name = sa.Column(sa.String(20), nullable=False, unique=True)
        price = sa.Column(sa.Numeric(8, 2), server_default="1.5", index=True)
        tags = sa.Column(sa.JSON)

    engine = sa.create_engine(url(empty, f"postgresql+{driver}"))
    for _ in range(2):
        Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add_all([Item(name=name, tags={"of": name}) for name in "abc"])
        session.commit()
        session.get(Item, 2).price = 7
        session.delete(session.get(Item, 1))
        session.commit()
        session.add(Item(name="c"))
        with pytest.raises(sa.exc.IntegrityError):
            session.commit()
        session.rollback()
        left = [(it.id, it.price, it.tags) for it in session.scalars(sa.select(Item).order_by(Item.id))]
    assert left == [(2, 7, {"of": "b"}), (3, 1.5, {"of": "c"})]
    reflected = sa.Table("item", sa.MetaData(), autoload_with=engine)
    assert [(it.name, it.nullable, it.primary_key) for it in reflected.c][:3] == [
        ("id", False, True),
        ("name", False, False),
        ("price", True, False),
    ]
    Base.metadata.drop_all(engine)
    assert not sa.inspect(engine).has_table("item")


def check_export(path):
    pattern = f"{path}/*/*.parquet" if path.is_dir() else str(path)
    by_duckdb = duckdb.sql(f"FROM '{pattern}'").to_arrow_table()
    by_pyarrow = pq.read_table(path, page_checksum_verification=True)
    for table in [by_pyarrow, by_duckdb, pl.read_parquet(path).to_arrow()]:
        read = sorted(table.to_pylist(), key=lambda row: row["k"])
        assert (len(read), read[0], read[-1]["odd"]) == (9000, FIRST, None)


def test_exports(empty_veer, tmp_path):
    lake, query = tmp_path / "lake", " ".join(EXPORTED.split())
    run(POSTGRES_BIN / "psql", "-XvON_ERROR_STOP=1", url(empty_veer), "-c", rf"\copy ({query}) TO '{tmp_path}/a.parquet' (FORMAT parquet)")
    run(*veer_command("query", "--output", tmp_path / "b.parquet", query), env=clean_environment())
    conn = connect(empty_veer)
    for codec in ["snappy", "zstd", "gzip", "none"]:
        conn.execute(f"COPY ({query}) TO '{codec}.parquet' (COMPRESSION {codec})")
    conn.execute(f"COPY ({query}) TO 'parts' (PARTITION_BY (part))")
    for path in [*tmp_path.glob("*.parquet"), *lake.glob("*.parquet"), lake / "parts"]:
        check_export(path)
    assert pq.read_table(tmp_path / "a.parquet")["k"].to_pylist() == list(range(1, 9001))

    with conn.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT json)") as copy:
        lines = b"".join(copy)
    assert json.loads(lines.splitlines()[0]) == FIRST | {"price": 0.25, "day": "2024-01-02"}
    assert pl.read_ndjson(io.BytesIO(lines)).height == 9000
