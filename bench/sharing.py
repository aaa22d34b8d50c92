"""Measure what one user costs another: a join beside a reader who runs all that they can, and a definition after many."""

import argparse
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import run_suite
from serving import Served, serve

JOIN = b"SELECT count(*) FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE o_totalprice > l_extendedprice"
LARGE = b"SELECT count(*) FROM (SELECT rank() OVER (ORDER BY l_comment) AS r, * FROM lineitem) w WHERE r % 2 = 0"


def join_times(server: Served, runs: int) -> list[float]:
    times = []
    with psycopg.connect(server.url, autocommit=True) as connection:
        for _ in range(runs + 1):
            start = time.perf_counter()
            connection.execute(JOIN)
            times.append(time.perf_counter() - start)
    return times[1:]


def keep_busy(server: Served, done: threading.Event) -> None:
    with psycopg.connect(server.url, user="reader", autocommit=True) as connection:
        while not done.is_set():
            connection.execute(LARGE)


def fairness(veer: Path, threads: int, sessions: int) -> None:
    flags = ["--threads", str(threads), "--memory-limit", "1GiB", "--set", "veer.cache=off"]
    done = threading.Event()
    with ThreadPoolExecutor(sessions) as pool, serve(veer, "--data", run_suite.tables("tpch", "1"), *flags) as server:
        alone = statistics.median(join_times(server, 10))
        busy = [pool.submit(keep_busy, server, done) for _ in range(sessions)]
        time.sleep(2)
        beside = [seconds / alone for seconds in join_times(server, 30)]
        assert not any(session.done() for session in busy), "a large query has failed"
        done.set()
    print(
        f"{threads} threads: the join takes {alone * 1000:.0f} ms alone. Beside {sessions} sessions of large queries,",
        f"{statistics.median(beside):.1f} times that at the median, and {max(beside):.1f} at most",
    )


def definitions(veer: Path, thousands: int) -> None:
    costs = []
    with (
        tempfile.TemporaryDirectory() as lake,
        serve(veer, "--data", lake, "--log", "info,query=off") as server,
        psycopg.connect(server.url, autocommit=True) as connection,
    ):
        for thousand in range(thousands):
            before = server.cpu_seconds()
            for number in range(thousand * 1000, thousand * 1000 + 1000):
                connection.execute(f"CREATE VIEW v{number} AS SELECT {number} AS n".encode())
            costs.append(server.cpu_seconds() - before)
    print("CPU seconds for each further 1,000 views:", *(f"{cost:.2f}" for cost in costs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", type=Path, help="the binary")
    parser.add_argument("--sessions", type=int, default=32, help="of the reader")
    args = parser.parse_args()
    for threads in (2, 16):
        fairness(args.veer, threads, args.sessions)
    definitions(args.veer, 10)


if __name__ == "__main__":
    main()
