#!/usr/bin/env python3
"""Time CREATE TABLE AS of a Parquet table against DuckDB's COPY TO Parquet, both with Snappy and made durable."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import psycopg
from serving import serve


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="the binary")
    parser.add_argument("data", type=Path, help="a lake")
    parser.add_argument("--table", default="lineitem")
    parser.add_argument("--partition-by", metavar="COLUMN")
    parser.add_argument("--memory-limit", default="4GiB")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="without DuckDB")
    arguments = parser.parse_args()
    column, times = arguments.partition_by, dict[str, list[float]]()
    source = next(arguments.data.resolve().glob(f"{arguments.table}*"))
    with tempfile.TemporaryDirectory() as folder:
        lake, config, copy = Path(folder, "lake"), Path(folder, "veer.toml"), Path(folder, "copy")
        lake.mkdir()
        config.write_text(f'[mounts.source]\ndata = "{source.parent}"\n')
        flags = ["--data", str(lake), "--config", str(config), "--writable", "--memory-limit", arguments.memory_limit]
        duck = duckdb.connect(config={"memory_limit": arguments.memory_limit, "enable_external_file_cache": False})

        def copy_with_duckdb() -> None:
            options = f", PARTITION_BY ({column}), OVERWRITE" if column else ""
            duck.execute(
                f"COPY (FROM read_parquet('{source}')) TO '{copy}' (FORMAT parquet, COMPRESSION snappy{options})"
            )
            os.sync()

        with serve(arguments.veer, *flags) as server, psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute("SET veer.cache = off")
            create = (
                f"CREATE TABLE copy {f'PARTITIONED BY ({column})' * bool(column)} AS TABLE source.{arguments.table}"
            )
            for _ in range(arguments.runs):
                times.setdefault("Veer", []).append(seconds(lambda: connection.execute(create.encode())))
                [(files, rows, size)] = connection.execute(
                    "SELECT files, rows, bytes FROM veer.tables WHERE table_name = 'copy'"
                )
                connection.execute("DROP TABLE copy")
                connection.execute("VACUUM RETAIN 0 HOURS")
                if not arguments.alone:
                    times.setdefault("DuckDB", []).append(seconds(copy_with_duckdb))
            print(
                f"Veer wrote {rows} rows as {files} files of {size >> 20} MiB, with a peak of {server.peak_bytes() >> 20} MiB"
            )
        if copy.is_file():
            print(f"DuckDB wrote {copy.stat().st_size >> 20} MiB")
    for engine, own in times.items():
        print(f"{engine}: median {statistics.median(own):.2f} s")


if __name__ == "__main__":
    main()
