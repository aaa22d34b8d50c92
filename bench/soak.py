"""Put a mixed load on one server with little memory, and check every answer against DuckDB's.

The clients run TPC-H, queries that spill, queries of nested and wide tables, and short ones, under varied settings. Some
read through cursors, and some cancel, time out, stall or disconnect. Beside them, one user keeps asking for more than
there is. It fails on a wrong answer, any error of the others, too much memory, or a file that stays open.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import compare
import psycopg
import run_suite
from serving import Served, serve

MEMORY_LIMIT = 1 << 30
MOST_MEMORY = 1.25 * MEMORY_LIMIT
SPILLING = [
    "SELECT l_comment, l_orderkey FROM lineitem ORDER BY 1, 2 LIMIT 5 OFFSET 5000000",
    "SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM lineitem GROUP BY l_comment, l_partkey) g",
    "SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY l_partkey ORDER BY l_comment) AS r FROM lineitem) w",
    """SELECT count(*), max(a.l_comment || b.l_shipinstruct) FROM lineitem a
       JOIN lineitem b ON a.l_orderkey = b.l_orderkey + 1 AND a.l_linenumber = b.l_linenumber""",
]
SHORT = [
    "SELECT 1",
    "SELECT o_totalprice FROM orders WHERE o_orderkey = 4711",
    "SELECT n_name, count(*) FROM supplier JOIN nation ON s_nationkey = n_nationkey GROUP BY 1 ORDER BY 1",
]
NESTED_AND_WIDE = ["n01", "n03", "n05", "n06", "n08", "n09", "w01", "w02"]
GREEDY_CLIENTS = 4
GREEDY = [
    "SELECT cardinality(array_agg(repeat(l_comment, 10))) FROM lineitem",
    "SELECT length(string_agg(e::text, '')), length(string_agg(payload, '')) FROM events e",
    "SELECT * FROM wide ORDER BY c7, c9 OFFSET 100000000",
    "SELECT * FROM events ORDER BY payload OFFSET 100000000",
    "CREATE TEMPORARY TABLE kept AS SELECT * FROM lineitem",
    "BEGIN;" + "".join(f"DECLARE c{n} CURSOR FOR SELECT * FROM lineitem; FETCH c{n};" for n in range(100)),
]
SETTINGS = ["veer.cache = on", "veer.cache = off", "veer.adaptive = off", "veer.work_memory = '4MB'"]
BEHAVIOURS = {"wait": 9, "cursor": 3, "cancel": 2, "timeout": 2, "disconnect": 2, "stall": 1}
FAULTS = {"wrong answer", "unexpected error"}


def fetched(connection: psycopg.Connection[compare.Row], sql: str, pause: float) -> list[compare.Row]:
    with connection.transaction(), connection.cursor("rows") as cursor:
        first = cursor.execute(sql.strip().removesuffix(";").encode()).fetchmany(1)
        time.sleep(pause)
        return first + cursor.fetchall()


def link_tables(lake: Path) -> None:
    field = run_suite.tables("field", "1")
    for table in [*run_suite.tables("tpch", "1").glob("*.parquet"), field / "events.parquet", field / "wide.parquet"]:
        (lake / table.name).symlink_to(table.resolve())


class Soak:
    def __init__(self, server: Served, data: Path, seconds: float) -> None:
        tpch = [path.read_text() for path in sorted(run_suite.queries("tpch").glob("*.sql"))]
        field = [(run_suite.queries("field") / f"{name}.sql").read_text() for name in NESTED_AND_WIDE]
        duck, texts = compare.DuckDB(data, 2), tpch + field + SPILLING + SHORT * 4
        self.queries = [compare.spelling(text, for_server=True) for text in texts]
        self.answers = {
            sql: compare.allowed_rows(duck, compare.spelling(text, for_server=False))
            for sql, text in dict(zip(self.queries, texts, strict=True)).items()
        }
        self.server, self.end = server, time.monotonic() + seconds

    def client(self, seed: int) -> Counter[str]:
        choices, outcomes = random.Random(seed), Counter[str]()
        while time.monotonic() < self.end:
            sql, [behaviour] = choices.choice(self.queries), choices.choices(*zip(*BEHAVIOURS.items(), strict=True))
            with psycopg.connect(self.server.url, user=f"user{seed % 4}", autocommit=True) as connection:
                connection.execute(f"SET {choices.choice(SETTINGS)}".encode())
                outcomes[self.act(connection, sql, behaviour, choices.expovariate(1))] += 1
        return outcomes

    def greedy_client(self, seed: int) -> Counter[str]:
        choices, outcomes = random.Random(seed), Counter[str]()
        while time.monotonic() < self.end:
            with psycopg.connect(self.server.url, user="greedy", autocommit=True) as connection:
                try:
                    connection.execute(b"SET statement_timeout = '1min'")
                    connection.execute(choices.choice(GREEDY).encode())
                    time.sleep(choices.expovariate(0.2))
                    outcomes["greedy: done"] += 1
                except psycopg.Error as error:
                    is_own_fault = error.sqlstate in {"53200", "54000", "57014"}
                    outcomes[f"greedy: {error.sqlstate}" if is_own_fault else "unexpected error"] += 1
        return outcomes

    def act(self, connection: psycopg.Connection[compare.Row], sql: str, behaviour: str, delay: float) -> str:
        if behaviour in {"disconnect", "stall"}:
            connection.pgconn.send_query(b"SELECT * FROM lineitem" if behaviour == "stall" else sql.encode())
            time.sleep(delay * (5 if behaviour == "stall" else 1))
            connection.close()
            return behaviour
        canceller = threading.Timer(delay, connection.cancel_safe)
        if behaviour == "cancel":
            canceller.start()
        elif behaviour == "timeout":
            connection.execute(f"SET statement_timeout = {1 + int(delay * 1000)}".encode())
        try:
            rows = (
                fetched(connection, sql, delay)
                if behaviour == "cursor"
                else connection.execute(sql.encode()).fetchall()
            )
        except psycopg.Error as error:
            if error.sqlstate == "57014" and behaviour in {"cancel", "timeout"}:
                return behaviour
            print(f"{error.sqlstate} {error}\n    {sql}", flush=True)
            return "unexpected error"
        finally:
            canceller.cancel()
            if canceller.is_alive():
                canceller.join()
        if difference := compare.difference(rows, self.answers[sql]):
            print(f"{difference}\n    {sql}", flush=True)
        return "wrong answer" if difference else "right answer"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="the binary")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--clients", type=int, default=32)
    args = parser.parse_args()
    flags = ["--memory-limit", str(MEMORY_LIMIT), "--threads", "16"]
    with (
        tempfile.TemporaryDirectory() as data,
        tempfile.TemporaryDirectory() as spill,
        serve(args.veer, "--data", data, "--spill-dir", spill, *flags) as server,
        ThreadPoolExecutor(args.clients + GREEDY_CLIENTS) as pool,
    ):
        link_tables(Path(data))
        files_before, most_spill_files = len(server.open_files()), 0
        soak = Soak(server, Path(data), args.minutes * 60)
        clients = [pool.submit(soak.client, seed) for seed in range(args.clients)]
        clients += [pool.submit(soak.greedy_client, seed) for seed in range(GREEDY_CLIENTS)]
        while not all(client.done() for client in clients):
            most_spill_files = max(most_spill_files, sum(file.startswith(spill) for file in server.open_files()))
            time.sleep(0.5)
        outcomes = sum((client.result() for client in clients), Counter[str]())
        time.sleep(1)
        files_after, peak = len(server.open_files()), server.peak_bytes()
    print(dict(outcomes.most_common()))
    print(f"peak memory: {peak >> 20} MiB, {peak / MEMORY_LIMIT:.2f} times the limit")
    print(f"open files: {files_before} before, {files_after} after; at most {most_spill_files} spill files at once")
    is_sound = not FAULTS & outcomes.keys() and peak <= MOST_MEMORY and files_after == files_before
    return 0 if is_sound and most_spill_files else 1


if __name__ == "__main__":
    sys.exit(main())
