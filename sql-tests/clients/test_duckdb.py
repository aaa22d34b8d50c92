"""DuckDB is the oracle for the syntax and the functions that PostgreSQL lacks."""

import math
import re

import duckdb
import pytest
from conftest import SUITES

QUERIES = SUITES / "queries"


def cases():
    for path in sorted(QUERIES.glob("veer_own_*.slt")):
        for number, record in enumerate(path.read_text().strip().split("\n\n")):
            lines = [line for line in record.split("\n") if not line.startswith("#")]
            if lines and lines[0] != "skipif duckdb":
                sql, _, rows = "\n".join(lines[1:]).partition("\n----")
                yield pytest.param(lines[0], sql, rows.strip("\n").splitlines(), id=f"{path.stem}-{number}")


@pytest.fixture(scope="module")
def duck():
    conn = duckdb.connect(config={"autoinstall_known_extensions": False})
    conn.execute("SET TimeZone = 'UTC'")
    for path in (QUERIES / "data").glob("*.parquet"):
        conn.read_parquet(str(path)).create(path.stem)
    return conn


def comparable(text):
    """Numbers by their values, and the rest as PostgreSQL prints it."""
    if text is not None and re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", text) and text.count(".") < 2:
        return f"{float(text) + 0.0:.12g}" if math.isfinite(float(text)) else text
    return {None: "NULL", "": "(empty)", "true": "t", "false": "f"}.get(text, text)


@pytest.mark.parametrize(("header", "sql", "rows"), list(cases()))
def test_duckdb_gives_the_same(duck, header, sql, rows):
    if " error " in header:
        with pytest.raises(duckdb.Error):
            duck.execute(sql).fetchall()
        return
    found = [[comparable(text) for text in row] for row in duck.sql(sql).project("COLUMNS(*)::text").fetchall()]
    wanted = [[comparable(text) for text in row.split("\t")] for row in rows]
    order = sorted if "rowsort" in header else list
    assert order(found) == order(wanted)
