"""Time how long the queries of sql-tests/slow_queries.txt take to stop.

Each is stopped at several moments, by a cancel request, a timeout and a disconnect in turn. It has stopped when
the client has its error and the server uses no more CPU. Needs an idle machine.
"""

import argparse
import re
import time
from itertools import cycle
from pathlib import Path

import psycopg
from serving import Served, serve

SUITES = Path(__file__).resolve().parents[1] / "sql-tests"
MOMENTS = [0.15, 0.4, 0.9]
LOOK_SECONDS = 0.005
IDLE_LOOKS = 10


def slow_queries() -> dict[str, str]:
    def written_out(found: re.Match[str]) -> str:
        return "".join(found[2].replace("#", str(number)) for number in range(int(found[1])))

    lines = (line for line in (SUITES / "slow_queries.txt").read_text().splitlines() if not line.startswith("#"))
    return dict(re.sub(r"\{(\d+):(.*?)\}", written_out, line).split(": ", 1) for line in lines)


def last_busy(server: Served) -> float:
    """Waits until the server is idle, and gives the time of the last look at which it was not."""
    moment, used, idle_looks = time.perf_counter(), server.cpu_seconds(), 0
    while idle_looks < IDLE_LOOKS:
        time.sleep(LOOK_SECONDS)
        before, used = used, server.cpu_seconds()
        moment, idle_looks = (time.perf_counter(), 0) if used - before > LOOK_SECONDS / 4 else (moment, idle_looks + 1)
    return moment


def seconds_to_stop(server: Served, sql: str, after: float, way: str) -> float | None:
    """`None` if the query had ended by itself."""
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"SET statement_timeout = {int(after * 1000) if way == 'timeout' else 0}".encode())
        raw = connection.pgconn
        raw.nonblocking = 0
        raw.send_query(sql.encode())
        time.sleep(after)
        start = time.perf_counter()
        if way == "disconnect":
            connection.close()
        else:
            if way == "cancel":
                connection.cancel_safe()
            results = list(iter(raw.get_result, None))
            if results[-1].error_field(psycopg.pq.DiagnosticField.SQLSTATE) != b"57014":
                return None
        return last_busy(server) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="the binary")
    parser.add_argument("names", nargs="*", help="of the queries (default: all)")
    args = parser.parse_args()
    ways = cycle(["cancel", "timeout", "disconnect"])
    with serve(args.veer, "--data", SUITES / "queries/data") as server:
        for name, sql in slow_queries().items():
            if name in args.names or not args.names:
                times = [
                    (way, seconds_to_stop(server, sql, after, way)) for after, way in zip(MOMENTS, ways, strict=False)
                ]
                cells = (f"{way} {'had ended' if took is None else f'{took * 1000:.0f} ms'}" for way, took in times)
                print(f"{name:<24}", *(f"{cell:<22}" for cell in cells), flush=True)
                next(ways)


if __name__ == "__main__":
    main()
