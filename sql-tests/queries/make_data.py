#!/usr/bin/env python3
"""Write the fixture tables to data/*.parquet; with a URL, also load them into PostgreSQL."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq

Row = list[str | None]

ARROW_TYPES = {
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "numeric(10,2)": pa.decimal128(10, 2),
    "numeric(30,6)": pa.decimal128(30, 6),
    "bool": pa.bool_(),
    "text": pa.string(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "int4[]": pa.list_(pa.int32()),
}
# How each `jsonb` column is stored.
NESTED_TYPES = {
    "buyer": pa.struct({"id": pa.int32(), "address": pa.struct({"city": pa.string(), "lat": pa.float64()})}),
    "items": pa.list_(pa.struct({"sku": pa.string(), "count": pa.int64(), "sizes": pa.list_(pa.int16())})),
    "labels": pa.map_(pa.string(), pa.string()),
}

# Table name -> (columns, rows). Values are PostgreSQL text, split by "|"; "~" is NULL.
TABLES = {
    "dept": (
        "id int4, name text, region text, budget int8",
        """
10|Engineering|west|5000000000
20|Sales|east|750000
30|Support|east|~
40|Legal|~|120000
50|Research|west|0""",
    ),
    "emp": (
        (
            "id int4, name text, dept_id int4, manager_id int4, salary numeric(10,2), "
            "bonus int4, hired date, active bool"
        ),
        """
1|Ada|10|~|9000.00|500|2015-01-31|true
2|Bruno|10|1|6500.50|~|2016-02-29|true
3|Chen|10|1|6500.50|0|2018-07-01|false
4|Dara|20|1|5200.00|300|2019-12-30|true
5|Emil|20|4|3100.25|300|2021-01-03|~
6|Fay|20|4|~|~|2021-01-03|true
7|Gus|30|2|2800.00|~|2022-10-15|false
8|Hana|30|7|2800.00|~|~|true
9|Ivo|~|2|4100.75|-50|2023-03-31|true
10|jo|~|~|1999.99|100|2024-02-29|~
11|Ada|60|9|7250.00|700|2020-06-15|false
12|Lena|10|3|4800.00|200|2024-12-31|true""",
    ),
    "orders": (
        (
            "id int8, emp_id int4, customer text, status text, qty int2, price numeric(10,2), "
            "discount float8, placed timestamp, shipped timestamptz"
        ),
        """
101|4|acme|paid|3|19.99|0|2023-12-31 23:59:59|2024-01-02 08:00:00+00
102|4|acme|paid|1|250.00|0.1|2024-01-01 00:00:00|2024-01-01 04:30:00+00
103|5|birch|open|10|4.50|~|2024-01-15 12:30:45.5|~
104|5|birch|void|0|4.50|0|2024-01-31 09:00:00|~
105|4|Cobalt|paid|2|99.95|0.25|2024-02-01 18:45:00|2024-02-05 23:59:59.999999+00
106|6|acme|open|~|15.00|~|2024-02-29 07:05:09|~
107|~|delta|paid|7|12.25|0.05|2024-03-09 22:00:00|2024-03-10 06:59:59+00
108|9|delta|paid|7|12.25|0.05|2024-03-09 22:00:00|2024-03-10 07:00:00+00
109|4|~|refund|-2|99.95|0.25|2024-03-31 01:30:00|2024-03-31 01:30:00+00
110|5|acme|paid|5|~|0|2024-04-01 00:00:01|2024-04-03 12:00:00+00
111|1|Cobalt|~|1|1200.00|0.5|2024-06-30 16:20:00|~
112|4|birch|paid|12|0.99|0|2024-07-04 11:11:11|2024-07-05 00:00:00+00
113|5|acme|open|4|19.99|~|~|~
114|99|éclair|paid|6|33.33|0.125|2024-11-02 20:00:00|2024-11-03 05:30:00+00
115|4|éclair|paid|6|33.33|0.125|2024-11-02 21:00:00|2024-11-03 06:30:00+00
116|6|birch|paid|20|2.05|0.2|2024-12-30 10:00:00|2025-01-01 00:00:00+00""",
    ),
    "ta": ("k int4, v int4", "\n1|10\n2|20\n2|20\n2|~\n3|0\n~|40\n~|~\n5|50"),
    "tb": ("k int4, w int4", "\n2|20\n2|25\n3|~\n4|40\n~|40\n5|0"),
    "tc": ("k int8, x text", "\n1|one\n3|three\n4|~\n6|six"),
    "empty_t": ("k int4, v int4, s text", ""),
    "edge": (
        (
            "id int4, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, n numeric(30,6), "
            "d date, ts timestamp, tm time, b bytea"
        ),
        r"""
1|-32768|-2147483648|-9223372036854775808|-Infinity|-Infinity|-999999999999999999999999.999999|0001-01-01|0001-01-01 00:00:00|00:00:00|\x
2|-1|-1|-1|-1.5|-2.5|-0.500000|1969-12-31|1969-12-31 23:59:59.999999|00:00:00.000001|\x00
3|0|0|0|0|-0|0.000000|1970-01-01|1970-01-01 00:00:00|12:00:00|\x00ff
4|1|1|9007199254740993|0.1|0|0.000001|2000-02-29|2000-02-29 12:00:00.25|13:14:15.5|\x616263
5|32767|2147483647|9223372036854775807|Infinity|1.7976931348623157e308|999999999999999999999999.999999|9999-12-31|9999-12-31 23:59:59|23:59:59.999999|\xff
6|7|7|7|NaN|NaN|2.500000|1900-03-01|2262-04-12 00:00:00|06:30:00|\x616263
7|~|~|~|~|~|~|~|~|~|~
8|7|7|9007199254740992|2.5|NaN|2.500000|2038-01-19|2038-01-19 03:14:08|06:30:00|\x41""",
    ),
    "words": (
        "id int4, s text",
        (
            "\n1|apple\n2|Apple\n3|\n4|~\n5| pad \n6|naïve café\n7|日本語\n8|a😀b"
            "\n9|50%_off\n10|a,b,,c\n11|it's\n12|back\\slash\n13|apple\n14|Zebra 42\n15|e\u0301\n16|123"
        ),
    ),
    "docs": (
        "id int4, tags int4[], body text",
        """
1|{1,2,3}|{"kind":"click","n":3,"user":{"id":7,"name":"Ada"},"items":[1,2,3]}
2|{3,3,NULL}|{"kind":"view","n":null,"user":{"id":8},"items":[]}
3|{}|{"n":10,"kind":"click","ok":true,"items":[{"sku":"a","q":2},{"sku":"b","q":5}]}
4|~|~
5|{5}|{}
6|{2,1}|{"kind":"büy","n":-4,"user":null,"ok":false,"items":[null,"x"]}""",
    ),
    "purchases": (
        "id int4, buyer jsonb, items jsonb, labels jsonb",
        """
1|{"id":7,"address":{"city":"Oslo","lat":59.9}}|[{"sku":"a","count":2,"sizes":[1,2]}]|{"via":"web","ab":"1"}
2|{"id":8,"address":null}|[]|{}
3|~|~|~
4|{"id":null,"address":{"city":null,"lat":-0.5}}|[null,{"sku":null,"count":9000000000,"sizes":[]}]|{"via":null}
5|{"id":7,"address":{"city":"12","lat":1e20}}|[{"sku":"b","count":1,"sizes":null},{"sku":"a","count":5,"sizes":[null]}]|{"0":"x"}""",
    ),
    "big": (
        "n int4, g int4, h int4, s text",
        "".join(f"\n{n}|{n % 7}|{'~' if n % 11 == 0 else n * 7919 % 1009}|w{n * 31 % 257}" for n in range(1, 20001)),
    ),
}


def parse_columns(spec: str) -> list[tuple[str, str]]:
    return [(name, kind) for name, kind in map(str.split, spec.split(", "))]


def parse_rows(text: str) -> list[Row]:
    return [[None if v == "~" else v for v in line.split("|")] for line in text.split("\n")[1:]]


def to_arrow(kind: str, values: Row) -> pa.Array:
    target = ARROW_TYPES[kind]
    if kind == "bytea":
        return pa.array([v and bytes.fromhex(v[2:]) for v in values], target)
    if kind == "int4[]":
        lists = [v and [None if x == "NULL" else int(x) for x in v[1:-1].split(",") if x] for v in values]
        return pa.array(lists, target)
    if kind == "time":
        return to_arrow("timestamp", [v and f"1970-01-01 {v}" for v in values]).cast(target)
    return pa.array(values, pa.string()).cast(target)


def write_parquet(path: Path, spec: str, rows: list[Row]) -> None:
    def column(name: str, kind: str, values: Row) -> pa.Array:
        if kind == "jsonb":
            return pa.array([v and json.loads(v) for v in values], NESTED_TYPES[name])
        return to_arrow(kind, values)

    table = pa.table(
        {name: column(name, kind, [row[i] for row in rows]) for i, (name, kind) in enumerate(parse_columns(spec))}
    )
    # Several row groups per file, so that pruning and merging take part in every query.
    pq.write_table(table, path, row_group_size=max(3, len(rows) // 4), compression="zstd")


def load(conn: psycopg.Connection, name: str, spec: str, rows: list[Row]) -> None:
    conn.execute(f"CREATE TABLE {name} ({spec})")
    with conn.cursor().copy(f"COPY {name} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    conn.execute(f"ANALYZE {name}")


def main() -> None:
    data = Path(__file__).parent / "data"
    data.mkdir(exist_ok=True)
    for name, (spec, text) in TABLES.items():
        write_parquet(data / f"{name}.parquet", spec, parse_rows(text))
    if len(sys.argv) > 1:
        with psycopg.connect(sys.argv[1]) as conn:
            for name, (spec, text) in TABLES.items():
                load(conn, name, spec, parse_rows(text))


if __name__ == "__main__":
    main()
