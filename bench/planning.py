"""Measure the planner of a running server.

Prints the time to parse and plan each query of SUITE, how that time grows with the size of
generated queries, and what reversing and shuffling each FROM list does to the time to run.
"""

import argparse
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg

Connection = psycopg.Connection[Any]
Reorder = Callable[[list[str]], list[str]]

TOKEN = re.compile(r"--[^\n]*|'[^']*'|\"[^\"]*\"|\w+|\s+|.")
AFTER_FROM = {"where", "group", "having", "window", "order", "limit", "union", "intersect", "except", ";"}


def milliseconds(connection: Connection, statements: list[str], runs: int) -> list[float]:
    """The median time of each. They take turns, after one round that fills the caches."""
    times: list[list[float]] = [[] for _ in statements]
    for _ in range(runs + 1):
        for sql, own in zip(statements, times, strict=True):
            started = time.perf_counter()
            connection.execute(sql.encode())
            own.append((time.perf_counter() - started) * 1000)
    return [statistics.median(own[1:]) for own in times]


def planning(connection: Connection, queries: dict[str, str], runs: int) -> None:
    times = milliseconds(connection, [f"EXPLAIN {sql}" for sql in queries.values()], runs)
    slowest, name = max(zip(times, queries, strict=True))
    print(f"EXPLAIN: median {statistics.median(times):.2f} ms, slowest {slowest:.2f} ms ({name})")


def growth(connection: Connection, table: str, runs: int) -> None:
    description = connection.execute(f"SELECT * FROM {table} LIMIT 0".encode()).description or []
    a, b = [c.name for c in description if c.type_display in ("int4", "int8")][:2]
    start = f"SELECT {a} FROM {table} WHERE "
    shapes = [
        ("OR of equalities", 5000, f"{start}{{}}", " OR ", f"{a} = {{0}}"),
        ("OR of ANDs", 5000, f"{start}{{}}", " OR ", f"({a} = {{0}} AND {b} > {{0}})"),
        ("IN list", 20000, f"{start}{a} IN ({{}})", ", ", "{0}"),
        ("UNION ALL", 500, "{}", " UNION ALL ", f"{start}{b} = {{0}}"),
    ]
    for name, size, whole, separator, part in shapes:
        sizes = [size, size * 2]
        texts = [whole.format(separator.join(map(part.format, range(n)))) for n in sizes]
        times = milliseconds(connection, [f"EXPLAIN {sql}" for sql in texts], runs)
        print(f"{name}:", ", ".join(f"{n} in {ms:.1f} ms" for n, ms in zip(sizes, times, strict=True)))


def reordered(tokens: Iterator[str], reorder: Reorder) -> str:
    """The text up to the next unmatched parenthesis, with `reorder` applied to each FROM list."""
    text = ""
    items: list[str] = []
    for token in tokens:
        if token == "(":
            token += reordered(tokens, reorder) + ")"
        elif token == ")":
            break
        if items and token.lower() in AFTER_FROM:
            text, items = text + ", ".join(reorder(items)) + " " + token, []
        elif items and token == ",":
            items.append("")
        elif items:
            items[-1] += token
        else:
            text += token
            items = [""] if token.lower() == "from" else []
    return text + ", ".join(reorder(items))


def join_order(connection: Connection, queries: dict[str, str], runs: int) -> None:
    shuffler = random.Random(0)
    orders: list[Reorder] = [lambda items: items[::-1], lambda items: shuffler.sample(items, len(items))]
    rows = {}
    for name, sql in queries.items():
        variants = [reordered(iter(TOKEN.findall(sql)), order) for order in orders]
        rows[name] = milliseconds(connection, [sql, *variants], runs)
    rows["total"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    print("query   written ms  reversed  shuffled")
    for name, (written, *others) in rows.items():
        print(f"{name:8}{written:10.1f}" + "".join(f"{other / written:10.2f}" for other in others))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="a folder of *.sql files")
    parser.add_argument("url", help="of a server with the suite's tables")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--growth", metavar="TABLE", help="also plan large queries over this table's integers")
    parser.add_argument("--join-order", action="store_true", help="also run with each FROM list reordered")
    args = parser.parse_args()
    queries = {path.stem: path.read_text() for path in sorted(args.suite.glob("*.sql"))}
    with psycopg.connect(args.url, autocommit=True, prepare_threshold=None) as connection:
        planning(connection, queries, args.runs)
        if args.growth:
            growth(connection, args.growth, args.runs)
        if args.join_order:
            join_order(connection, queries, args.runs)


if __name__ == "__main__":
    main()
