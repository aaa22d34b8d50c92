#!/usr/bin/env python3
"""Run random statements and transactions on a writable Veer and on PostgreSQL 18, and compare each answer and the tables left.

It makes and drops the schema `sequences` on both.
"""

import argparse
import random
import re
import sys
from collections.abc import Iterator
from typing import Any

import psycopg

TABLES = ["a", "b", "c"]
# Each with its type, some literals, and expressions over the row `r`.
COLUMNS = {
    "k": ("int", ["1", "2", "3", "4", "5", "6", "7", "-2147483648"], ["r.k + 1", "r.k % 3", "r.k * 2"]),
    "n": (
        "numeric(8,2)",
        ["1.005", "-2.5", "0", "999999.99", "'12.30'"],
        ["r.n * 1.5", "r.n + r.k", "nullif(r.m, 'NaN')"],
    ),
    "m": ("numeric", ["1.50", "1e25", "-0.000000001", "'NaN'", "3"], ["r.m / 3", "r.n / 7", "coalesce(r.n, 0)"]),
    "t": ("varchar(6)", ["'x'", "'a/b=c'", "'é %'", "'NULL'", "' '", "'Z'"], ["r.t || 'y'", "upper(r.t)", "r.k"]),
    "d": ("date", ["'2024-02-29'", "'1969-12-31'", "'1500-01-01'"], ["r.d + 1", "r.s"]),
    "s": ("timestamp", ["'2024-01-01 12:00:00.000001'", "'1900-01-01'"], ["r.s + r.i", "r.d"]),
    "f": ("float8", ["0.1", "'-0'", "'NaN'", "'Infinity'", "1e300"], ["r.f + 1", "-r.f", "r.n"]),
    "b": ("boolean", ["true", "false"], ["NOT r.b", "r.k > 2"]),
    "i": ("interval", ["'1 mon -2 days'", "'01:02:03.5'"], ["-r.i"]),
    "l": ("int[]", ["'{1,NULL}'", "'{}'", "ARRAY[3]"], ["r.l || r.k", "ARRAY[r.k]"]),
    "j": ("jsonb", ["""'{"a": [1.50]}'""", "'null'", "'2'"], ["to_jsonb(r.t)", "r.j -> 'a'"]),
}
CONDITIONS = [
    "r.k = {k}",
    "r.k > {k}",
    "r.k % 2 = 0",
    "r.t = 'x'",
    "r.b",
    "r.n IS NULL",
    "r.m > 1",
    "r.f > 0",
    "r.d < '2000-01-01'",
]
CONDITIONS += [
    "r.k IN (SELECT k FROM {table})",
    "NOT EXISTS (SELECT FROM {table} o WHERE o.k = r.k + 1)",
    "r.t < 'y'",
    "true",
]
ONLY_VEER = re.compile(r" PARTITIONED BY \([^)]*\)|^OPTIMIZE.*")
# Of several faulty rows, or a missing table and a taken name, either engine may meet any first.
FAULTS = re.compile("ERROR 2[123]...ERROR 2[123]...|ERROR 42P07ERROR (42P01|55000)")

Connection = psycopg.Connection[Any]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def table(self) -> str:
        return self.random.choices(TABLES, [5, 3, 1])[0]

    def some_columns(self, most: int, but: str = "") -> list[str]:
        return self.random.sample([name for name in COLUMNS if name != but], self.random.randint(1, most))

    def literal(self, column: str) -> str:
        return self.pick(["NULL", "DEFAULT"]) if self.chance(0.12) else self.pick(COLUMNS[column][1])

    def value(self, column: str, row: str = "r") -> str:
        return self.pick(COLUMNS[column][2]).replace("r.", f"{row}.") if self.chance(0.6) else self.literal(column)

    def condition(self, row: str = "r") -> str:
        terms = [self.pick(CONDITIONS).format(k=self.random.randint(1, 7), table=self.table()) for _ in range(2)]
        return self.pick([terms[0], " AND ".join(terms), f"({' OR '.join(terms)})"]).replace("r.", f"{row}.")

    def assignments(self, rows: str) -> str:
        """PostgreSQL checks a key row by row, so that an update of one may fail by the order of the rows."""
        return ", ".join(f"{name} = {self.value(name, self.pick(rows))}" for name in self.some_columns(3, but="k"))

    def returning(self) -> str:
        return self.pick(["", "", "", " RETURNING r.*", " RETURNING old.m, new.m, r.k"])

    def partitioning(self) -> str:
        return f" PARTITIONED BY ({self.pick(['k', 't', 'd, b', 'n', 's'])})" if self.chance(0.3) else ""

    def create(self, table: str) -> str:
        def column(name: str) -> str:
            default = f" DEFAULT {self.pick(COLUMNS[name][1])}" * self.chance(0.2)
            return f"{name} {COLUMNS[name][0]}{default}{' NOT NULL' * self.chance(0.01)}"

        items = ", ".join([*map(column, COLUMNS), *self.pick([[]] * 6 + [["PRIMARY KEY (k)"], ["UNIQUE (k)"]])])
        if self.chance(0.25):
            return f"CREATE TEMP TABLE {table} ({items})"
        return f"CREATE TABLE {self.pick(['', 'IF NOT EXISTS '])}{table} ({items}){self.partitioning()}"

    def insert(self, table: str) -> str:
        columns = ["k", *self.some_columns(len(COLUMNS) - 1, but="k")]
        rows = [f"({', '.join(map(self.literal, columns))})" for _ in range(self.random.randint(1, 5))]
        return f"INSERT INTO {table} AS r ({', '.join(columns)}) VALUES {', '.join(rows)}{self.returning()}"

    def merge(self, table: str, source: str) -> str:
        def changed(rows: str) -> str:
            return self.pick([f"UPDATE SET {self.assignments(rows)}"] * 3 + ["DELETE", "DO NOTHING"])

        inserted = self.pick(
            ["INSERT (k, n, t) VALUES (s.k, s.n, DEFAULT)", "INSERT (k, m, j) VALUES (s.k, s.m / 3, s.j)"]
        )
        clauses = [f"WHEN MATCHED AND {self.condition('s')} THEN {changed('rs')}", f"WHEN MATCHED THEN {changed('rs')}"]
        clauses += [f"WHEN NOT MATCHED AND {self.condition('s')} THEN {inserted}", f"WHEN NOT MATCHED THEN {inserted}"]
        clauses += [f"WHEN NOT MATCHED BY SOURCE AND {self.condition()} THEN {changed('r')}"]
        chosen = [clause for clause in clauses if self.chance(0.5)] or clauses[1:2]
        return f"MERGE INTO {table} r USING {source} s ON r.k = s.k {' '.join(chosen)}"

    def statement(self) -> str:
        table, other, names = self.table(), self.table(), ", ".join(COLUMNS)
        distinct = f"(SELECT DISTINCT ON (k) * FROM {other} x ORDER BY k, x::text)"
        totals = f"SELECT k, count(*) AS rows, sum(n) AS n, avg(m) AS m, max(t) AS t FROM {table} GROUP BY k"
        copied = f"SELECT {names.replace('k', self.pick(['k', 'k + 1 AS k']))} FROM {other} r WHERE {self.condition()}"
        choices = {
            self.create(table): 2,
            self.insert(table): 10,
            f"CREATE TABLE {table}{self.partitioning()} AS {copied}": 2,
            f"CREATE TABLE totals AS {totals}": 1,
            "INSERT INTO totals (n, m) VALUES (0.12345, 1e30)": 1,
            f"INSERT INTO {table} ({names}) {copied}": 4,
            f"UPDATE {table} r SET {self.assignments('r')} WHERE {self.condition()}{self.returning()}": 7,
            f"UPDATE {table} r SET {self.assignments('rs')} FROM {distinct} s WHERE s.k = r.k{self.returning()}": 3,
            f"DELETE FROM {table} r WHERE {self.condition()}{self.returning()}": 4,
            f"DELETE FROM {table} r USING {other} s WHERE s.k = r.k + 1 AND {self.condition('s')}": 2,
            self.merge(table, self.pick([distinct, distinct, other])): 6,
            f"SELECT * FROM {table} r WHERE {self.condition()}": 3,
            f"TRUNCATE {table}": 1,
            f"ALTER TABLE {table} ADD COLUMN extra int{self.pick(['', ' DEFAULT 7', ' NOT NULL', ' NOT NULL DEFAULT 1'])}": 1,
            f"ALTER TABLE {table} RENAME TO {self.pick(TABLES[1:])}": 1,
            f"DROP TABLE {self.pick(['', 'IF EXISTS '])}{table}{self.pick(['', ' CASCADE'])}": 1,
            f"CREATE VIEW v AS SELECT k, m FROM sequences.{table}": 1,
            f"CREATE MATERIALIZED VIEW kept AS {totals.replace(f'FROM {table}', f'FROM sequences.{table}')}": 2,
        }
        return self.random.choices(list(choices), list(choices.values()))[0]

    def transaction(self) -> Iterator[str]:
        yield self.pick(
            ["BEGIN", "BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN ISOLATION LEVEL SERIALIZABLE"]
        )
        for _ in range(self.random.randint(1, 4)):
            is_guarded = self.chance(0.5)
            yield from ["SAVEPOINT p"] * is_guarded + [self.statement()]
            yield from [self.pick(["ROLLBACK TO p", "RELEASE p"])] * is_guarded
        yield self.pick(["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"])

    def sequence(self) -> Iterator[str]:
        for table in TABLES[:2]:
            yield from [self.create(table), self.insert(table)]
        has_kept = False
        for _ in range(self.random.randint(2, 8)):
            statements = list(self.transaction()) if self.chance(0.3) else [self.statement()]
            has_kept |= any("MATERIALIZED" in statement for statement in statements)
            yield from statements + ["REFRESH MATERIALIZED VIEW kept"] * (has_kept and self.chance(0.5))
            yield from [f"OPTIMIZE {self.table()}"] * self.chance(0.05)


def answer(connection: Connection, sql: str) -> list[str]:
    try:
        cursor = connection.execute(sql.encode())
    except psycopg.Error as error:
        if error.sqlstate in (None, "XX000"):
            raise
        is_two_tables = "two existing tables" in str(error)
        return ["REFUSED" if is_two_tables else f"ERROR {error.sqlstate}"]
    result = cursor.pgresult
    assert result is not None
    fields = range(result.nfields)
    rows = sorted(repr([result.get_value(row, field) for field in fields]) for row in range(result.ntuples))
    return [str(cursor.statusmessage), *rows]


def difference(veer: Connection, postgres: Connection, seed: int) -> str | None:
    """It leaves the tables, until the next call."""
    for connection in (veer, postgres):
        connection.execute("ROLLBACK; DISCARD TEMP; DROP SCHEMA IF EXISTS sequences CASCADE; CREATE SCHEMA sequences")
        connection.execute("SET search_path = sequences")
    types = "SELECT relname, relkind, attname, format_type(atttypid, atttypmod), attnotnull FROM pg_class c JOIN pg_attribute"
    types += (
        " ON attrelid = c.oid WHERE relnamespace = 'sequences'::regnamespace AND relkind IN ('r', 'm') AND attnum > 0"
    )
    left = [f"TABLE {name}" for name in [*TABLES, *(f"sequences.{it}" for it in TABLES), "totals", "v", "kept"]]
    statements = [*Generator(seed).sequence(), *left, types]
    for number, sql in enumerate(statements):
        found, plain = answer(veer, sql), ONLY_VEER.sub("", sql)
        if found == ["REFUSED"] or not plain:
            answer(postgres, "SELECT 1 / 0")
        elif found != (wanted := answer(postgres, plain)) and not FAULTS.fullmatch(found[0] + wanted[0]):
            return "\n".join([f"-- seed {seed}", *(f"{it};" for it in statements[: number + 1]), f"{found}\n{wanted}"])
    return None


def connect(url: str) -> Connection:
    return psycopg.connect(url, autocommit=True, prepare_threshold=None, options="-c client_min_messages=error")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="the URL of a server that runs with --writable")
    parser.add_argument("postgres", help="a URL")
    parser.add_argument("seeds", help="FIRST..END")
    arguments = parser.parse_args()
    seeds, failures = range(*map(int, arguments.seeds.split(".."))), 0
    with connect(arguments.veer) as veer, connect(arguments.postgres) as postgres:
        for seed in seeds:
            if report := difference(veer, postgres, seed):
                failures += 1
                print(report, end="\n\n", flush=True)
            if seed % 100 == 0:
                veer.execute("ROLLBACK")
                veer.execute("VACUUM RETAIN 0 HOURS")
    print(f"{failures} of {len(seeds)} sequences differ")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
