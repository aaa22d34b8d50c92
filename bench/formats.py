"""Times the same Parquet files as a plain folder, as Delta and as Iceberg, whole and with deletion vectors.

formats.py make DATA LAKES            DATA holds one Parquet file for each table. Needs sql-tests/tables/requirements.txt.
formats.py veer LAKES QUERIES VEER    Also holds each format's answers to the other's.
formats.py duckdb LAKES QUERIES       Needs DuckDB's extensions delta, iceberg and avro, as their packages from PyPI.

Per query, the formats take turns for a warm-up and five rounds. Each figure is a ratio of medians to the plain folder's.
"""

import contextlib
import functools
import importlib.resources
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg
import pyarrow.parquet as pq
from serving import serve

FORMATS = ["plain", "delta", "iceberg", "delta_deleted", "iceberg_deleted"]
ROUNDS = 5
DELETED_SHARE = 20
Engine = Callable[[str], list[Any]]


def one_in_twenty(file: pq.ParquetFile) -> list[int]:
    """Nations and regions stay, since queries name them."""
    rows = file.metadata.num_rows
    return random.Random(rows).sample(range(rows), rows // DELETED_SHARE) if rows > 100 else []


def make(data: str, lakes: str) -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "sql-tests/tables"))
    from deltalake import convert_to_deltalake
    from pyiceberg.catalog.memory import InMemoryCatalog
    from row_deletes import IcebergDeletes, delete_in_delta, write_hint

    catalog = InMemoryCatalog("bench", warehouse=lakes)
    for name in FORMATS:
        catalog.create_namespace(name)
        for source in Path(data).glob("*.parquet"):
            (folder := Path(lakes, name, source.stem).resolve()).mkdir(parents=True)
            os.link(source, file := folder / "part-0.parquet")
            if name.startswith("delta"):
                convert_to_deltalake(folder)
                # DuckDB reads NULLs from a table whose schema has field ids under this key.
                commit = next(folder.glob("_delta_log/*.json"))
                commit.write_text(commit.read_text().replace("parquet.field.id", "converted.field.id"))
            elif name.startswith("iceberg"):
                table = catalog.create_table((name, source.stem), pq.read_schema(file), str(folder))
                table.add_files([str(file)])
                write_hint(table, folder)
            if name == "delta_deleted":
                delete_in_delta(folder, one_in_twenty)
            elif name == "iceberg_deleted":
                IcebergDeletes(table).by_vector(one_in_twenty)
                write_hint(table, folder)
                path = Path(table.metadata_location)
                path.write_text(json.dumps(json.loads(path.read_text()) | {"format-version": 3, "next-row-id": 0}))


def measure(label: str, engines: dict[str, Engine], queries: str) -> None:
    medians: dict[str, list[float]] = {name: [] for name in engines}
    for query in sorted(Path(queries).glob("*.sql")):
        times: dict[str, list[float]] = {name: [] for name in engines}
        answers = {}
        for _ in range(1 + ROUNDS):
            for name, run in engines.items():
                start = time.perf_counter()
                answers[name] = run(query.read_text())
                times[name].append(time.perf_counter() - start)
        for a, b in [("plain", "delta"), ("plain", "iceberg"), ("delta_deleted", "iceberg_deleted")]:
            if answers[a] != answers[b]:
                print(f"{label}, {query.stem}: {a} and {b} differ")
        for name, seconds in times.items():
            medians[name].append(statistics.median(seconds[1:]))
    for name, seconds in medians.items():
        mean = statistics.geometric_mean(own / plain for own, plain in zip(seconds, medians["plain"], strict=True))
        total = sum(seconds) / sum(medians["plain"])
        print(f"{label}, {name}: {sum(seconds):.2f} s, geometric mean {mean:.2f}, total {total:.2f}", flush=True)


def fetch(connection: Any, query: str) -> list[Any]:
    return list(connection.execute(query).fetchall())


def veer(lakes: str, queries: str, binary: str) -> None:
    with contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(serve(binary, "--data", Path(lakes, name))) for name in FORMATS}
        sessions = {
            name: psycopg.connect(it.url, autocommit=True, prepare_threshold=None) for name, it in servers.items()
        }
        for cache in ("off", "on"):
            for session in sessions.values():
                session.execute(f"SET veer.cache = {cache}".encode())
            measure(f"cache {cache}", {name: functools.partial(fetch, it) for name, it in sessions.items()}, queries)


def duckdb(lakes: str, queries: str) -> None:
    import duckdb

    engines: dict[str, Engine] = {}
    for name in FORMATS:
        connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
        for extension in ("avro", "delta", "iceberg"):
            package = Path(str(importlib.resources.files(f"duckdb_extension_{extension}")))
            connection.load_extension(str(next(package.rglob("*.duckdb_extension"))))
        for folder in Path(lakes, name).resolve().iterdir():
            scan = f"read_parquet('{folder}/*')" if name == "plain" else f"{name.split('_')[0]}_scan('{folder}')"
            connection.execute(f"CREATE VIEW {folder.name} AS FROM {scan}")
        engines[name] = functools.partial(fetch, connection)
    measure("DuckDB", engines, queries)


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {"make": make, "veer": veer, "duckdb": duckdb}
    parts[sys.argv[1]](*sys.argv[2:])
