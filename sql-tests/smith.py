#!/usr/bin/env python3
"""Send SQLsmith's random queries to Veer, and fail on an internal error, a panic, a hang or a lost connection.

Needs Debian's sqlsmith, and psycopg. Prints each failing query, and then how often each SQLSTATE came.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import psycopg

SUITES = Path(__file__).resolve().parent
sys.path.insert(0, str(SUITES.parent / "bench"))
from serving import serve

TIMEOUT = "500ms"
HANG_SECONDS = 20


def statements(lines: Iterable[str]) -> Iterator[str]:
    statement = ""
    for line in lines:
        statement += line
        if line.endswith(";\n"):
            yield statement
            statement = ""


def outcome(connection: psycopg.Connection[tuple[object, ...]], sql: str) -> tuple[str, str]:
    """The SQLSTATE or a word in its place, and the message."""
    start, state, message = time.monotonic(), "rows", ""
    try:
        connection.execute(f"SET statement_timeout = '{TIMEOUT}'; {sql}".encode())
    except psycopg.Error as error:
        state, message = error.sqlstate or "lost", str(error)
    return "hang" if time.monotonic() - start > HANG_SECONDS else state, message


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="the binary")
    parser.add_argument("queries", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--exclude-catalog", action="store_true", help="read only the lake's tables")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    flags = ["--memory-limit", "1GiB", "--log", "info,query=off"]
    with serve(args.veer, "--data", SUITES / "queries/data", *flags) as server:
        url = server.url
        options = [f"--target={url}", "--dry-run", f"--max-queries={args.queries}", f"--seed={args.seed}"]
        options += ["--exclude-catalog"] * args.exclude_catalog
        with subprocess.Popen(["sqlsmith", *options], stdout=subprocess.PIPE, text=True) as smith:
            connection = psycopg.connect(url, autocommit=True, prepare_threshold=None)
            for sql in statements(smith.stdout or []):
                state, message = outcome(connection, sql)
                counts[state] += 1
                if state in {"XX000", "hang", "lost"}:
                    print(f"-- {state}: {message}\n{sql}", flush=True)
                if connection.closed:
                    connection = psycopg.connect(url, autocommit=True, prepare_threshold=None)
    print(f"{counts.total()} queries:", dict(counts.most_common()))
    return int(bool(counts["XX000"] + counts["hang"] + counts["lost"]) or counts.total() < args.queries)


if __name__ == "__main__":
    sys.exit(main())
