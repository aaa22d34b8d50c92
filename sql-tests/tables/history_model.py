"""What a table should hold after each step of a random history, and the queries that hold Veer to it."""

import copy
import datetime as dt
import math
import operator
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import sql

Row = dict[str, Any]

WORDS = [
    "a",
    "A",
    "ab",
    "b",
    "a b",
    "a/b",
    "a=b",
    "50%",
    "a+b",
    "it's",
    "é",
    "日本",
    "😀",
    "null",
    "x" * 40,
    "x" * 40 + "y",
]
TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def moment(rng: random.Random) -> dt.datetime:
    """Near the start of a year, a month, a day or an hour, on either side of 1970."""
    start = dt.datetime(rng.choice([1969, 1970, 2024]), rng.choice([1, 3]), rng.choice([1, 2]), tzinfo=dt.UTC)
    return start + dt.timedelta(microseconds=rng.choice([-1001, -1, 0, 1, 999, 1500, 3_600_000_000]))


def integer(rng: random.Random, bits: int) -> int:
    return rng.choice([-(2 ** (bits - 2)), 2 ** (bits - 2)]) if rng.random() < 0.05 else rng.randint(-12, 12)


def decimal(rng: random.Random, digits: int, scale: int) -> Decimal:
    units = rng.choice(
        [rng.randint(-300, 300), 10**digits - 1 - rng.randint(0, 2), rng.randint(0, 2) + 200 - 10**digits]
    )
    return Decimal(f"{units}e-{scale}")


@dataclass(frozen=True)
class Kind:
    arrow: pa.DataType
    # Absent for one that is not compared.
    sql_name: str | None
    value: Callable[[random.Random], Any]


STRUCT = pa.struct([("n", pa.int64()), ("s", pa.string())])
KINDS = {
    "int": Kind(pa.int32(), "int4", lambda rng: integer(rng, 32)),
    "long": Kind(pa.int64(), "int8", lambda rng: integer(rng, 64)),
    "float": Kind(pa.float32(), "float4", lambda rng: rng.choice([math.nan, -1.5, 0.0, 0.25, 7.0, 1024.5])),
    "double": Kind(
        pa.float64(), "float8", lambda rng: rng.choice([math.nan, math.inf, -math.inf, 0.7, 1.1, -0.1, 1e300])
    ),
    "money": Kind(pa.decimal128(9, 2), "numeric", lambda rng: decimal(rng, 9, 2)),
    "fine": Kind(pa.decimal128(18, 4), "numeric", lambda rng: decimal(rng, 18, 4)),
    "huge": Kind(pa.decimal128(26, 0), "numeric", lambda rng: decimal(rng, 26, 0)),
    "text": Kind(pa.string(), "text", lambda rng: rng.choice(WORDS)),
    "flag": Kind(pa.bool_(), "bool", lambda rng: rng.random() < 0.5),
    "date": Kind(pa.date32(), "date", lambda rng: moment(rng).date()),
    "local": Kind(pa.timestamp("us"), "timestamp", lambda rng: moment(rng).replace(tzinfo=None)),
    "instant": Kind(pa.timestamp("us", "UTC"), "timestamptz", moment),
    "bytes": Kind(pa.binary(), "bytea", lambda rng: rng.choice([b"\0", b"\xff" * 20, b"ab", b"\xff" * 21])),
    "list": Kind(pa.list_(pa.int64()), None, lambda rng: [rng.choice([1, 2, None]) for _ in range(rng.randint(0, 2))]),
    "map": Kind(
        pa.map_(pa.string(), pa.int64()), None, lambda rng: dict.fromkeys(rng.sample(WORDS, rng.randint(0, 2)), 1)
    ),
    "struct": Kind(STRUCT, None, lambda rng: {"n": rng.choice([1, None]), "s": rng.choice(WORDS)}),
}


def sort_key(value: Any) -> tuple[bool, Any]:
    """NaN equals itself, and is the greatest."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return is_nan, 0 if is_nan else value


@dataclass
class Model:
    """A table whose first column, `id`, is unique."""

    columns: dict[str, Kind] = field(default_factory=lambda: {"id": KINDS["long"]})
    rows: dict[int, Row] = field(default_factory=dict)

    def copy(self) -> "Model":
        return Model(dict(self.columns), copy.deepcopy(self.rows))

    def add_column(self, name: str, kind: Kind) -> None:
        self.columns[name] = kind
        for row in self.rows.values():
            row[name] = None

    def new_rows(self, rng: random.Random, ids: list[int]) -> pa.Table:
        """Adds them, or replaces those with the same ids. A few values repeat, so that bounds prune."""
        pools = {name: [kind.value(rng) for _ in range(rng.randint(1, 3))] for name, kind in self.columns.items()}
        for pool in pools.values():
            pool += [None] * rng.choice([0, 0, 1, 20])
        for key in ids:
            self.rows[key] = {name: copy.deepcopy(rng.choice(pool)) for name, pool in pools.items()} | {"id": key}
        return self.table(ids)

    def table(self, ids: list[int]) -> pa.Table:
        schema = pa.schema((name, kind.arrow) for name, kind in self.columns.items())
        return pa.Table.from_pylist([self.rows[key] for key in ids], schema)

    def some_ids(self, rng: random.Random) -> list[int]:
        return rng.sample(sorted(self.rows), rng.randint(0, (len(self.rows) + 1) // 2))

    def remove(self, ids: list[int]) -> None:
        for key in ids:
            del self.rows[key]

    def check(self, session: psycopg.Connection[Any], source: str, rng: random.Random, filters: int) -> None:
        cursor = session.execute(f"SELECT * FROM {source} ORDER BY id".encode())
        names = [column.name for column in cursor.description or []]
        assert sorted(names) == sorted(self.columns), f"{source} has the columns {names}"
        found = [[sort_key(value) for value in row] for row in cursor]
        wanted = [[sort_key(row[name]) for name in names] for _, row in sorted(self.rows.items())]
        assert found == wanted, f"{source} has {found}, not {wanted}"
        count = session.execute(f"SELECT count(*) FROM {source}".encode()).fetchone()
        assert count == (len(wanted),), f"{source} counts {count} rows, not {len(wanted)}"
        for _ in range(filters):
            condition, passes = self.condition(rng)
            query = f"SELECT id FROM {source} WHERE {condition} ORDER BY id"
            ids = [key for (key,) in session.execute(query.encode())]
            assert ids == sorted(key for key, row in self.rows.items() if passes(row)), f"{query} gives {ids}"

    def condition(self, rng: random.Random) -> tuple[str, Callable[[Row], bool]]:
        name, kind = rng.choice(list(self.columns.items()))
        column = sql.Identifier(name).as_string()
        if not kind.sql_name or rng.random() < 0.15:
            is_null = rng.random() < 0.5
            return f"{column} IS {'' if is_null else 'NOT '}NULL", lambda row: (row[name] is None) == is_null
        stored = [row[name] for row in self.rows.values() if row[name] is not None]
        values = [rng.choice(stored) if stored and rng.random() < 0.8 else kind.value(rng) for _ in range(2)]
        first, second = (f"({sql.Literal(value).as_string()})::{kind.sql_name}" for value in values)
        keys = [sort_key(value) for value in values]
        if rng.random() < 0.3:
            among = rng.choice([f"{first}, {second}", f"SELECT unnest(ARRAY[{first}, {second}])"])
            return f"{column} IN ({among})", lambda row: row[name] is not None and sort_key(row[name]) in keys
        symbol, test = rng.choice(list(TESTS.items()))
        return f"{column} {symbol} {first}", lambda row: row[name] is not None and test(sort_key(row[name]), keys[0])


class History:
    """Random steps on one table. Each method in `steps` changes both the table and the model."""

    def __init__(self, rng: random.Random) -> None:
        self.rng, self.model = rng, Model()
        self.last_id = self.last_column = 0
        # The rows that are deleted but still in files.
        self.hidden: set[int] = set()
        for _ in range(rng.randint(2, 5)):
            self.model.add_column(*self.new_column())

    def new_column(self) -> tuple[str, Kind]:
        name = self.rng.choice(list(KINDS))
        self.last_column += 1
        return f"{name}_{self.last_column}", KINDS[name]

    def new_ids(self) -> list[int]:
        first, self.last_id = self.last_id + 1, self.last_id + self.rng.randint(1, 6)
        return list(range(first, self.last_id + 1))

    def hide_some(self) -> Callable[[Any], list[int]]:
        """Gives the positions of all hidden rows in a file."""
        self.model.remove(ids := self.model.some_ids(self.rng))
        self.hidden.update(ids)
        # The first column is `id`, whatever it is called in the file.
        return lambda file: [at for at, key in enumerate(file.read().column(0).to_pylist()) if key in self.hidden]

    def steps(self) -> list[Callable[[], None]]:
        raise NotImplementedError

    def version(self) -> int | None:
        raise NotImplementedError
