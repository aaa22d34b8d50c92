"""The same tables as other Parquet writers lay them out."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet as pq


def with_duckdb(source: Path, target: Path) -> None:
    db = duckdb.connect()
    db.execute("set enable_progress_bar = false")
    db.read_parquet(str(source), hive_partitioning=False).write_parquet(str(target))


def with_pyarrow(group_rows: int, source: Path, target: Path) -> None:
    file = pq.ParquetFile(source)
    with pq.ParquetWriter(target, file.schema_arrow, compression="zstd") as writer:
        for batch in file.iter_batches(group_rows):
            writer.write_batch(batch, group_rows)


WRITERS: dict[str, Callable[[Path, Path], None]] = {
    "duckdb": with_duckdb,
    "pyarrow-small": partial(with_pyarrow, 10_000),
    "pyarrow-large": partial(with_pyarrow, 1 << 20),
}


def rewrite(source: Path, target: Path, writer: str) -> None:
    for file in source.rglob("*.parquet"):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        WRITERS[writer](file, copy)
