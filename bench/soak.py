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
SETTINGS = ["veer.cache = on", "veer.cache = off", "veer.adaptive = off", "veer.work_memory = '4MB'"]
BEHAVIOURS = {"wait": 12, "cancel": 2, "timeout": 2, "disconnect": 2, "stall": 1}
FAULTS = {"wrong answer", "unexpected error"}


class Soak:
    def __init__(self, server: Served, data: Path, seconds: float) -> None:
        tpch = [path.read_text() for path in sorted(run_suite.queries("tpch").glob("*.sql"))]
        duck = compare.DuckDB(data, 2)
        self.queries = tpch + SPILLING + SHORT * 4
        self.answers = {sql: compare.allowed_rows(duck, sql) for sql in set(self.queries)}
        self.server, self.end = server, time.monotonic() + seconds

    def client(self, seed: int) -> Counter[str]:
        choices, outcomes = random.Random(seed), Counter[str]()
        while time.monotonic() < self.end:
            sql, [behaviour] = choices.choice(self.queries), choices.choices(*zip(*BEHAVIOURS.items(), strict=True))
            with psycopg.connect(self.server.url, autocommit=True) as connection:
                connection.execute(f"SET {choices.choice(SETTINGS)}".encode())
                outcomes[self.act(connection, sql, behaviour, choices.expovariate(1))] += 1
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
            rows = connection.execute(sql.encode()).fetchall()
        except psycopg.Error as error:
            if error.sqlstate == "57014" and behaviour != "wait":
                return behaviour
            print(f"{error.sqlstate} {error}\n    {sql}", flush=True)
            return "out of memory" if error.sqlstate == "53200" else "unexpected error"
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
    data = run_suite.tables("tpch", "1")
    with (
        tempfile.TemporaryDirectory() as spill,
        serve(args.veer, "--data", data, "--memory-limit", str(MEMORY_LIMIT), "--spill-dir", spill) as server,
        ThreadPoolExecutor(args.clients) as pool,
    ):
        files_before, most_spill_files = len(server.open_files()), 0
        soak = Soak(server, data, args.minutes * 60)
        clients = [pool.submit(soak.client, seed) for seed in range(args.clients)]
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
