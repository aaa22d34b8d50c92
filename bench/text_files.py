"""Time aggregates over a CSV file of a gigabyte against DuckDB. Each first query starts with no knowledge of the file."""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import duckdb
import psycopg
import run_suite
from serving import serve

QUERIES = {
    "few groups": """SELECT l_returnflag, l_linestatus, count(*), sum(l_quantity), avg(l_extendedprice * (1 - l_discount))
        FROM '{}' WHERE l_shipdate <= date '1998-09-02' GROUP BY ALL ORDER BY ALL""",
    "many groups": "SELECT l_partkey, sum(l_quantity) AS n FROM '{}' GROUP BY ALL ORDER BY n DESC, l_partkey LIMIT 10",
    "text": "SELECT l_shipmode, count(*), max(l_comment) FROM '{}' GROUP BY ALL ORDER BY ALL",
}
Rows = Sequence[Sequence[Any]]


def make_file() -> Path:
    tables = run_suite.tables("tpch", "10")
    path = tables.parent / "csv/lineitem.csv"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        files = [str(file) for file in tables.rglob("*.parquet") if "lineitem" in str(file.relative_to(tables))]
        duckdb.read_parquet(files).limit(8_000_000).write_csv(str(path))
    return path


def timed(run: Callable[[str], Rows], sql: str) -> tuple[float, Rows]:
    start = time.perf_counter()
    rows = run(sql)
    return time.perf_counter() - start, rows


def agree(found: Rows, wanted: Rows) -> bool:
    pairs = [pair for rows in zip(found, wanted, strict=True) for pair in zip(*rows, strict=True)]
    return all(a == b or isinstance(b, float) and math.isclose(a, b) for a, b in pairs)


def one_run(veer: Path, path: Path, sql: str, limit: str) -> list[float]:
    """The first query's ratio, the second's, the cores that the first used, and the peak in MiB."""
    with duckdb.connect() as peer:
        theirs, wanted = timed(lambda text: peer.execute(text).fetchall(), sql.format(path))
    flags = ["--data", str(path.parent), "--memory-limit", limit, "--set", "veer.cache=off"]
    with serve(veer, *flags) as server, psycopg.connect(server.url, autocommit=True) as connection:
        first, found = timed(lambda text: connection.execute(text.encode()).fetchall(), sql.format(path.name))
        cores = server.cpu_seconds() / first
        second, _ = timed(lambda text: connection.execute(text.encode()).fetchall(), sql.format(path.name))
        if not agree(found, wanted):
            raise SystemExit(f"wrong answer: {found}")
        return [first / theirs, second / theirs, cores, server.peak_bytes() >> 20]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", type=Path)
    parser.add_argument("--memory-limit", default="128MiB")
    parser.add_argument("--runs", type=int, default=3)
    options, path = parser.parse_args(), make_file()
    print(f"{path.stat().st_size / 1e9:.2f} GB; Veer's time as a share of DuckDB's")
    for name, sql in QUERIES.items():
        runs = [one_run(options.veer, path, sql, options.memory_limit) for _ in range(options.runs)]
        first, second, cores, peak = map(statistics.median, zip(*runs, strict=True))
        print(f"{name}: first {first:.2f}, second {second:.2f}, on {cores:.1f} cores, at most {peak:.0f} MiB")


if __name__ == "__main__":
    main()
