"""Tables of very many small files. The partition `day=N` has some files, each of whose columns holds 0 to 99."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.conversions import to_bytes
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType
from row_deletes import commit_to_delta, write_hint

ROWS = 100
COLUMNS = "abcde"
SCHEMA = pa.schema((name, pa.int64()) for name in [*COLUMNS, "day"])
Partitions = list[list[Path]]


def write_files(folder: Path, days: int, files_per_day: int) -> Partitions:
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table({name: range(ROWS) for name in COLUMNS}), buffer)
    content = bytes(buffer.getvalue())
    partitions = [[folder / f"day={day}/{number}.parquet" for number in range(files_per_day)] for day in range(days)]
    for files in partitions:
        files[0].parent.mkdir(parents=True)
        for file in files:
            file.write_bytes(content)
    return partitions


def as_delta(folder: Path, partitions: Partitions) -> None:
    """With a checkpoint."""
    DeltaTable.create(folder, SCHEMA, partition_by="day")
    bounds = {"minValues": 0, "maxValues": ROWS - 1, "nullCount": 0}
    stats = json.dumps({"numRecords": ROWS} | {key: dict.fromkeys(COLUMNS, value) for key, value in bounds.items()})
    common = {"size": partitions[0][0].stat().st_size, "modificationTime": 1, "dataChange": True, "stats": stats}
    own = (
        {"path": str(file.relative_to(folder)), "partitionValues": {"day": str(day)}}
        for day, files in enumerate(partitions)
        for file in files
    )
    commit_to_delta(folder, [{"add": common | file} for file in own])
    DeltaTable(folder).create_checkpoint()


def as_iceberg(folder: Path, partitions: Partitions, days_per_commit: int) -> None:
    """With a manifest for each commit, and a name mapping."""
    catalog = InMemoryCatalog("test", warehouse=folder.as_uri())
    catalog.create_namespace("test")
    table = catalog.create_table("test.t", SCHEMA, folder.as_uri())
    with table.update_spec() as update:
        update.add_identity("day")
    ids = range(1, len(COLUMNS) + 1)
    common = {
        "content": DataFileContent.DATA,
        "file_format": FileFormat.PARQUET,
        "record_count": ROWS,
        "file_size_in_bytes": partitions[0][0].stat().st_size,
        "column_sizes": dict.fromkeys(ids, 1),
        "value_counts": dict.fromkeys(ids, ROWS),
        "null_value_counts": dict.fromkeys(ids, 0),
        "lower_bounds": dict.fromkeys(ids, to_bytes(LongType(), 0)),
        "upper_bounds": dict.fromkeys(ids, to_bytes(LongType(), ROWS - 1)),
    }
    with table.transaction() as transaction:
        transaction.set_properties({"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()})
        for first in range(0, len(partitions), days_per_commit):
            with transaction.update_snapshot().fast_append() as append:
                for day, files in enumerate(partitions[first : first + days_per_commit], first):
                    for file in files:
                        listed = DataFile.from_args(file_path=f"file://{file}", partition=Record(day), **common)
                        listed.spec_id = table.spec().spec_id
                        append.append_data_file(listed)
    write_hint(table, folder)
