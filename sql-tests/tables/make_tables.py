#!/usr/bin/env python3
"""Writes the tables of `lakes/delta.slt` and `lakes/iceberg.slt` into `lakes/data/`. Usage: make_tables.py [TABLE...]

Some Delta logs are written here, since they need features or faults that delta-rs does not produce.
"""

import datetime as dt
import gzip
import json
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import Table
from pyroaring import BitMap
from row_deletes import IcebergDeletes, Record, commit_to_delta, delete_in_delta, write_hint, z85

DATA = Path(__file__).resolve().parents[1] / "lakes/data"
OLD_LAKE = "s3://old-lake/"
Maker = Callable[[Path], None]
TABLES: dict[str, Maker] = {}


def table(make: Maker) -> Maker:
    TABLES[make.__name__] = make
    return make


def where(column: str, *values: object) -> Callable[[pq.ParquetFile], list[int]]:
    return lambda file: [at for at, value in enumerate(file.read()[column].to_pylist()) if value in values]


def struct_of(**types: object) -> Record:
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in types.items()]
    return {"type": "struct", "fields": fields}


def start(schema: Record, *features: str, partitions: str = "", **settings: str) -> list[Record]:
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    metadata = {"id": "1", "format": {"provider": "parquet", "options": {}}, "schemaString": json.dumps(schema)}
    configuration = {f"delta.{name}": value for name, value in settings.items()}
    return [
        {"protocol": protocol},
        {"metaData": metadata | {"partitionColumns": partitions.split(), "configuration": configuration}},
    ]


def add(folder: Path, name: str, columns: dict[str, Any], stats: Record | None = None, **more: object) -> Record:
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), folder / name, store_schema=False)
    file = {"path": name, "size": (folder / name).stat().st_size, "partitionValues": {}, "modificationTime": 1}
    return {"add": file | {"dataChange": True, "stats": stats and json.dumps(stats)} | more}


def three_commits(folder: Path, **settings: str) -> None:
    """On the first three days of 2024."""
    for day in (1, 2, 3):
        time = int(dt.datetime(2024, 1, day, tzinfo=dt.UTC).timestamp()) * 1000
        actions = [{"commitInfo": {"inCommitTimestamp": time, "operation": "WRITE"}}]
        first = start(struct_of(id="long"), **settings) if day == 1 else []
        commit_to_delta(folder, [*actions, *first, add(folder, f"{day}.parquet", {"id": [day]})])


@table
def delta_orders(folder: Path) -> None:
    write_deltalake(
        folder, pa.table({"id": [1, 2, 3], "qty": [5, 0, 2], "region": ["eu", "eu", "us"]}), partition_by="region"
    )
    later = pa.table({"id": [4, 5], "qty": [1, 4], "region": ["a/b", None], "note": ["new", None]})
    write_deltalake(folder, later, mode="append", schema_mode="merge")
    DeltaTable(folder).delete("id = 3")
    DeltaTable(folder).create_checkpoint()
    delete_in_delta(folder, where("qty", 0))


@table
def delta_stamped(folder: Path) -> None:
    three_commits(folder, enableInCommitTimestamps="true")


@table
def delta_one_folder(folder: Path) -> None:
    files = [add(folder, f"{n}.parquet", {"id": [n]}, partitionValues={"p": p}) for n, p in enumerate(["7", "8", ""])]
    commit_to_delta(folder, [*start(struct_of(p="integer", id="long"), partitions="p"), *files])


@table
def delta_inline(folder: Path) -> None:
    positions = BitMap([1, 3]).serialize()
    native = struct.pack(">III", 1681511376, 1, len(positions)) + positions
    vector = {"storageType": "i", "pathOrInlineDv": z85(native), "sizeInBytes": len(native), "cardinality": 2}
    file = add(folder, "a.parquet", {"id": range(5)}, deletionVector=vector)
    commit_to_delta(folder, [*start(struct_of(id="long"), "deletionVectors"), file])


@table
def delta_types(folder: Path) -> None:
    narrow = pa.struct([("f", pa.float32()), ("day", pa.date32()), ("gone", pa.int32())])
    columns = {
        "N": pa.array([7], pa.int32()),
        "ratio": pa.array([0.7], pa.float32()),
        "inner": pa.array([{"f": 0.5, "day": dt.date(2024, 1, 2), "gone": 1}], narrow),
        "prices": pa.array([[Decimal("1.5")]], pa.list_(pa.decimal128(3, 1))),
        # The variant {"a": 42}.
        "v": [{"value": bytes([2, 1, 0, 0, 2, 12, 42]), "metadata": bytes([1, 1, 0, 1]) + b"a"}],
        "word": [b"plain"],
        "odd": [1],
    }
    schema = struct_of(
        n="decimal(12,2)",
        ratio="double",
        inner=struct_of(f="double", day="timestamp_ntz", new="string"),
        prices={"type": "array", "elementType": "decimal(6,3)"},
        v="variant",
        word="string",
        odd="hologram",
    )
    file = add(
        folder, "a.parquet", columns, {"numRecords": 1, "minValues": {"ratio": 0.7}, "maxValues": {"ratio": 0.7}}
    )
    commit_to_delta(folder, [*start(schema, "typeWidening", "variantType", "timestampNtz"), file])


@table
def delta_cut_bounds(folder: Path) -> None:
    at = dt.datetime(2024, 1, 1, 0, 0, 0, 1999, tzinfo=dt.UTC)
    cut = {"word": "abc", "at": "2024-01-01T00:00:00.001Z", "x": 1.0}
    stats = {"numRecords": 2, "minValues": cut, "maxValues": cut, "nullCount": dict.fromkeys(cut, 0)}
    file = add(folder, "a.parquet", {"word": ["abcd", "abcz"], "at": [at, at], "x": [1.0, float("nan")]}, stats)
    commit_to_delta(folder, [*start(struct_of(word="string", at="timestamp", x="double")), file])


@table
def delta_compacted(folder: Path) -> None:
    three_commits(folder)
    DeltaTable(folder).compact_logs(0, 1)
    for version in (0, 1):
        (folder / f"_delta_log/{version:020}.json").unlink()


@table
def delta_expired(folder: Path) -> None:
    three_commits(folder)
    DeltaTable(folder, version=1).create_checkpoint()
    (folder / f"_delta_log/{0:020}.json").unlink()


@table
def delta_gap(folder: Path) -> None:
    three_commits(folder)
    (folder / f"_delta_log/{1:020}.json").unlink()


@table
def delta_missing_file(folder: Path) -> None:
    three_commits(folder)
    (folder / "2.parquet").unlink()


@table
def delta_new_feature(folder: Path) -> None:
    commit_to_delta(folder, start(struct_of(id="long"), "teleportation"))


@table
def delta_escape(folder: Path) -> None:
    file = add(folder, "a.parquet", {"id": [1]}, path="../../../a.parquet")
    commit_to_delta(folder, [*start(struct_of(id="long")), file])


class MovedLake(PyArrowFileIO):  # type: ignore[misc]
    """Tables that are written through it record a place where they do not lie."""

    def new_input(self, location: str) -> Any:
        return self.moved(super().new_input(location.replace(OLD_LAKE, f"{DATA}/")), location)

    def new_output(self, location: str) -> Any:
        return self.moved(super().new_output(location.replace(OLD_LAKE, f"{DATA}/")), location)

    @staticmethod
    def moved(file: Any, location: str) -> Any:
        file._location = location
        return file


def iceberg(folder: Path, rows: pa.Table, **properties: str) -> Table:
    catalog = InMemoryCatalog("lake", warehouse=tempfile.gettempdir(), **{"py-io-impl": f"{__name__}.MovedLake"})
    catalog.create_namespace("lake")
    return catalog.create_table("lake.t", rows.schema, OLD_LAKE + folder.name, properties=properties)


def finish(made: Table, folder: Path) -> Path:
    """Keeps only the last metadata file."""
    write_hint(made, folder)
    *older, last = sorted(folder.glob("metadata/*.metadata.json"))
    for path in older:
        path.unlink()
    return last


def keys(made: Table, **columns: Any) -> pa.Table:
    return pa.table(columns, pa.schema(made.schema().as_arrow().field(name) for name in columns))


@table
def iceberg_events(folder: Path) -> None:
    days = [dt.datetime(2024, 1, day, 12, tzinfo=dt.UTC) for day in (1, 1, 2, 2)]
    rows = pa.table({"id": [1, 2, 3, 4], "at": days, "kind": ["a", "b", None, "a"]})
    made = iceberg(folder, rows, **{"write.metadata.metrics.default": "none"})
    with made.update_spec() as update:
        update.add_field("at", "day", "day").add_field("id", "bucket[4]", "bucket")
    made.append(rows)
    first = made.current_snapshot().snapshot_id
    made.manage_snapshots().create_tag(first, "first").create_branch(first, "trial").commit()
    made.append(rows.slice(0, 1).set_column(0, "id", [[9]]), branch="trial")
    IcebergDeletes(made).by_position(where("id", 2))
    with made.update_schema() as update:
        update.rename_column("kind", "sort")
    finish(made, folder)


@table
def iceberg_like_partitions(folder: Path) -> None:
    prices = pa.array([Decimal("1.50"), Decimal("-2.25")], pa.decimal128(9, 2))
    rows = pa.table({"id": [1, 2], "net": prices, "gross": prices[::-1]})
    made = iceberg(folder, rows)
    with made.update_spec() as update:
        update.add_identity("net").add_identity("gross")
    made.append(rows)
    finish(made, folder)


@table
def iceberg_equality(folder: Path) -> None:
    rows = pa.table({"id": [1, 2, 3, 4], "code": ["a", None, "c", "d"], "who": [{"n": 1}, {"n": 2}, {"n": 3}, None]})
    made = iceberg(folder, rows)
    made.append(rows)
    IcebergDeletes(made).by_equality(keys(made, code=[None]))
    deletes = IcebergDeletes(made)
    deletes.add_rows(
        0, {}, keys(made, who=[{"n": 3}]), content=2, equality_ids=[made.schema().find_field("who.n").field_id]
    )
    deletes.commit()
    made.append(rows.slice(1, 1).set_column(0, "id", [[5]]))
    with made.update_schema() as update:
        update.delete_column("code")
    finish(made, folder)


@table
def iceberg_third_version(folder: Path) -> None:
    """With a deletion vector, defaults and compressed metadata."""
    rows = pa.table({"id": [1, 2, 3]})
    made = iceberg(folder, rows)
    made.append(rows)
    IcebergDeletes(made).by_vector(where("id", 2))
    path = finish(made, folder)
    metadata = json.loads(path.read_text()) | {"format-version": 3, "next-row-id": 0}
    inner = {"type": "struct", "fields": [{"id": 9, "name": "n", "type": "int", "initial-default": 4}]}
    defaults = [
        ("price", "decimal(4, 2)", "1.50"),
        ("at", "timestamp_ns", "2024-01-01T00:00:00.000001999"),
        ("s", inner, {}),
    ]
    for number, (name, kind, default) in enumerate(defaults, 2):
        metadata["schemas"][0]["fields"].append({"id": number, "name": name, "type": kind, "initial-default": default})
    path.unlink()
    (folder / "metadata/v2.gz.metadata.json").write_bytes(gzip.compress(json.dumps(metadata).encode()))
    # Hadoop's catalog writes the hint after the commit.
    (folder / "metadata/version-hint.text").write_text("1")


@table
def iceberg_unhinted(folder: Path) -> None:
    finish(iceberg(folder, pa.table({"id": [1]})), folder)
    (folder / "metadata/version-hint.text").unlink()


@table
def iceberg_escape(folder: Path) -> None:
    path = finish(iceberg(folder, pa.table({"id": [1]})), folder)
    snapshot = {"snapshot-id": 1, "timestamp-ms": 1, "manifest-list": "s3://elsewhere/snap-1.avro"}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"snapshots": [snapshot], "current-snapshot-id": 1}))


def main() -> None:
    for name in sys.argv[1:] or TABLES:
        shutil.rmtree(DATA / name, ignore_errors=True)
        TABLES[name](DATA / name)


if __name__ == "__main__":
    main()
