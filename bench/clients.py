#!/usr/bin/env python3
"""Time what clients wait for: a catalog of 2,000 tables, SELECT 1, and fetching a large result beside PostgreSQL 18.

The PostgreSQL database must hold the same lineitem as the lake. Needs psql, pgbench, Java and pgJDBC.
"""

import argparse
import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psycopg
from serving import serve

TABLES = 2000
COLUMNS = """
public class Columns {
    public static void main(String[] args) throws Exception {
        var meta = java.sql.DriverManager.getConnection(args[0]).getMetaData();
        for (String table : new String[] {"t1000", "%", "%"}) {
            long start = System.nanoTime(), count = 0;
            for (var rows = meta.getColumns(null, "public", table, "%"); rows.next();) count++;
            System.out.printf("getColumns %s: %d columns, %.3f s%n", table, count, (System.nanoTime() - start) / 1e9);
        }
    }
}
"""


def run(*command: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.perf_counter() - start, output


def catalog(veer: str, table: Path, folder: Path) -> None:
    (lake := folder / "lake").mkdir()
    for number in range(TABLES):
        shutil.copy(table, lake / f"t{number}.parquet")
    start = time.perf_counter()
    with serve(veer, "--data", lake) as server:
        url = server.url
        psql = ["psql", "-X", url, "-c"]
        run(*psql, "SELECT 1")
        print(f"start to first answer: {time.perf_counter() - start:.3f} s")
        for command in [r"\dt", r"\d t1000", r"\dt+"]:
            print(f"{command}: " + ", then ".join(f"{run(*psql, command)[0]:.3f} s" for _ in range(2)))
        (source := folder / "Columns.java").write_text(COLUMNS)
        jdbc = f"jdbc:{url.replace('veer@', '')}?user=veer"
        print(run("java", "-cp", "/usr/share/java/postgresql.jar", str(source), jdbc)[1], end="")


def pgbench(url: str, sql: str, folder: Path, *options: str) -> float:
    """Transactions per second."""
    (script := folder / "script.sql").write_text(sql)
    return float(re.findall(r"tps = ([\d.]+)", run("pgbench", "-n", "-f", str(script), *options, url)[1])[0])


def drain(url: str, sql: bytes) -> float:
    """Seconds for a client that reads the rows and throws them away, and so is never the slower side."""
    with psycopg.connect(url, sslmode="disable") as conn, socket.socket(fileno=os.dup(conn.fileno())) as wire:
        wire.setblocking(True)
        start, tail = time.perf_counter(), b""
        wire.sendall(b"Q" + (len(sql) + 5).to_bytes(4) + sql + b"\0")
        while not tail.endswith(b"Z\0\0\0\5I"):
            if not (data := wire.recv(1 << 18)):
                raise ConnectionError("the server closed the connection")
            tail = tail[-6:] + data[-6:]
        return time.perf_counter() - start


def side_by_side(urls: dict[str, str], folder: Path) -> None:
    for mode in ["simple", "prepared"]:
        rates: dict[str, list[float]] = {name: [] for name in urls}
        for name, url in [*urls.items()] * 3:
            rates[name].append(pgbench(url, "SELECT 1", folder, "-T1", "-M", mode))
        print(f"SELECT 1, {mode}, per second:", {name: round(statistics.median(each)) for name, each in rates.items()})
    fetches: dict[str, Callable[[str], float]] = {
        "COPY through psql": lambda url: run("psql", "-Xq", url, "-o", "/dev/null", "-c", "COPY lineitem TO STDOUT")[0],
        "SELECT, rows discarded": lambda url: drain(url, b"SELECT * FROM lineitem"),
    }
    for label, fetch in fetches.items():
        print(f"{label}, seconds:", {name: [round(fetch(url), 2) for _ in range(2)] for name, url in urls.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="an optimized binary")
    parser.add_argument("lake", type=Path, help="TPC-H at scale factor 1")
    parser.add_argument("postgres", help="a URL")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        catalog(arguments.veer, Path(__file__).parents[1] / "sql-tests/queries/data/orders.parquet", Path(name))
        with serve(arguments.veer, "--data", arguments.lake) as server:
            side_by_side({"Veer": server.url, "PostgreSQL": arguments.postgres}, Path(name))


if __name__ == "__main__":
    main()
