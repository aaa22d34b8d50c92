"""Time a suite with one client and with eight, and a small query beside four clients that run the suite."""

import argparse
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

CLIENTS = 8
HEAVY_CLIENTS = 4
SMALL_QUERIES = 400
PAUSE_SECONDS = 0.02


class Load:
    def __init__(self, url: str, queries: list[str], settings: list[str]) -> None:
        self.url, self.queries, self.settings = url, queries, settings

    def connect(self) -> psycopg.Connection[tuple[object, ...]]:
        connection = psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
        for setting in self.settings:
            connection.execute("SELECT set_config(%s, %s, false)", setting.split("=", 1))
        return connection

    def run_suite(self, client: int, stop: threading.Event | None = None) -> None:
        """Each client starts at another query."""
        first = client * len(self.queries) // CLIENTS
        with self.connect() as connection:
            for sql in self.queries[first:] + self.queries[:first]:
                if not (stop and stop.is_set()):
                    connection.execute(sql.encode())

    def queries_per_second(self, clients: int, rounds: int) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(self.run_suite, range(rounds)))
        return rounds * len(self.queries) / (time.perf_counter() - start)

    def latencies_beside_heavy(self, sql: str) -> list[float]:
        stop, seconds = threading.Event(), []

        def keep_busy(client: int) -> None:
            while not stop.is_set():
                self.run_suite(client * CLIENTS // HEAVY_CLIENTS, stop)

        with ThreadPoolExecutor(HEAVY_CLIENTS) as pool, self.connect() as connection:
            heavy = pool.map(keep_busy, range(HEAVY_CLIENTS))
            try:
                for _ in range(SMALL_QUERIES):
                    time.sleep(PAUSE_SECONDS)
                    start = time.perf_counter()
                    connection.execute(sql.encode())
                    seconds.append(time.perf_counter() - start)
            finally:
                stop.set()
            list(heavy)
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="a folder of *.sql files")
    parser.add_argument("url")
    parser.add_argument("--small", required=True, metavar="SQL", help="the small query")
    parser.add_argument("--set", metavar="NAME=VALUE", action="append", default=[], help="a session setting")
    parser.add_argument("--latency-only", action="store_true", help="leave out the throughput")
    args = parser.parse_args()
    load = Load(args.url, [path.read_text() for path in sorted(args.suite.glob("*.sql"))], args.set)
    if not args.latency_only:
        load.queries_per_second(1, 2)
        one, many = load.queries_per_second(1, 3), load.queries_per_second(CLIENTS, CLIENTS)
        print(f"queries per second: {one:.1f} with one client, {many:.1f} with {CLIENTS}; ratio {many / one:.2f}")
    percentiles = statistics.quantiles(load.latencies_beside_heavy(args.small), n=100)
    figures = ", ".join(f"p{rank} {percentiles[rank - 1] * 1000:.1f} ms" for rank in [50, 95, 99])
    print(f"the small query beside {HEAVY_CLIENTS} heavy clients: {figures}")


if __name__ == "__main__":
    main()
