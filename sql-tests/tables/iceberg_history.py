"""Random histories of an Iceberg table, written by PyIceberg."""

import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from history_model import KINDS, History, Kind
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.expressions import In
from pyiceberg.types import DecimalType, DoubleType, LongType
from row_deletes import IcebergDeletes, write_hint

TIMES = ["identity", "year", "month", "day", "hour", "bucket[3]"]
TRANSFORMS = {
    "int4": ["identity", "bucket[4]", "truncate[5]"],
    "int8": ["identity", "bucket[3]", "truncate[10]"],
    "numeric": ["bucket[2]", "truncate[100]"],
    "text": ["identity", "bucket[5]", "truncate[1]", "truncate[3]"],
    "bool": ["identity"],
    "bytea": ["bucket[2]", "truncate[2]"],
    "date": [name for name in TIMES if name != "hour"],
    "timestamp": TIMES,
    "timestamptz": TIMES,
}
WIDER = {
    KINDS["int"]: (LongType(), KINDS["long"]),
    KINDS["float"]: (DoubleType(), KINDS["double"]),
    KINDS["money"]: (DecimalType(20, 2), replace(KINDS["money"], arrow=pa.decimal128(20, 2))),
}
RESHAPED = Kind(pa.struct([("m", pa.int64()), ("s", pa.int64())]), None, lambda rng: {"m": 2, "s": rng.randint(0, 9)})


class IcebergHistory(History):
    def __init__(self, rng: random.Random, folder: Path) -> None:
        super().__init__(rng)
        self.folder = folder
        self.has_delete_files = self.has_equality_deletes = self.has_vectors = False
        catalog = InMemoryCatalog("test", warehouse=folder.as_uri())
        catalog.create_namespace("test")
        properties = {
            "format-version": rng.choice("122"),
            "commit.manifest-merge.enabled": rng.choice(["true", "false"]),
            "commit.manifest.min-count-to-merge": "2",
            "write.parquet.row-group-limit": rng.choice(["2", "1000"]),
            "write.metadata.metrics.default": rng.choice(["none", "counts", "truncate(2)", "truncate(16)", "full"]),
        }
        self.table = catalog.create_table("test.t", self.model.table([]).schema, folder.as_uri(), properties=properties)
        for _ in range(rng.randint(0, 2)):
            self.add_partition()
        self.append()

    def version(self) -> int:
        write_hint(self.table, self.folder)
        return int(self.table.current_snapshot().snapshot_id)

    def steps(self) -> list[Callable[[], None]]:
        steps = [self.append, self.append, self.add_partition, self.remove_partition]
        steps += [self.add_column, self.rename_column, self.drop_column, self.widen_column, self.reshape_struct]
        # PyIceberg's own rewrites do not heed all delete files.
        steps += [] if self.has_delete_files else [self.delete, self.delete, self.update, self.update, self.compact]
        if self.table.format_version > 1:
            steps += [self.delete_by_equality] + ([] if self.has_vectors else [self.delete_by_position])
            steps += [] if self.has_equality_deletes else [self.delete_by_vector]
        return steps

    def append(self) -> None:
        self.table.append(self.model.new_rows(self.rng, self.new_ids()))

    def delete(self) -> None:
        self.model.remove(ids := self.model.some_ids(self.rng))
        self.table.delete(In("id", [0, *ids]))

    def update(self) -> None:
        """Merges changed rows and new ones."""
        ids = self.model.some_ids(self.rng) + self.new_ids()
        self.table.overwrite(self.model.new_rows(self.rng, ids), In("id", ids))

    def compact(self) -> None:
        self.table.overwrite(self.model.table(list(self.model.rows)))

    def delete_by_position(self) -> None:
        self.has_delete_files = True
        IcebergDeletes(self.table).by_position(self.hide_some())

    def delete_by_vector(self) -> None:
        self.has_delete_files = self.has_vectors = True
        IcebergDeletes(self.table).by_vector(self.hide_some())

    def delete_by_equality(self) -> None:
        self.has_delete_files = self.has_equality_deletes = True
        comparable = [name for name, kind in self.model.columns.items() if kind.sql_name in TRANSFORMS]
        names = self.rng.sample(comparable, self.rng.randint(1, min(2, len(comparable))))
        keys = self.model.table(self.model.some_ids(self.rng)[:2]).select(names)
        deleted = keys.to_pylist()
        self.model.remove([key for key, row in self.model.rows.items() if {it: row[it] for it in names} in deleted])
        schema = pa.schema(self.table.schema().as_arrow().field(name) for name in names)
        IcebergDeletes(self.table).by_equality(keys.cast(schema))

    def partition_sources(self) -> list[str]:
        """Of all specs so far."""
        ids = {field.source_id for spec in self.table.specs().values() for field in spec.fields}
        return [field.name for field in self.table.schema().fields if field.field_id in ids]

    def add_partition(self) -> None:
        name, kind = self.rng.choice(list(self.model.columns.items()))
        if kind.sql_name in TRANSFORMS and name not in self.partition_sources():
            with self.table.update_spec() as update:
                update.add_field(name, self.rng.choice(TRANSFORMS[kind.sql_name]), f"by_{name}")

    def remove_partition(self) -> None:
        if fields := [field for field in self.table.spec().fields if str(field.transform) != "void"]:
            with self.table.update_spec() as update:
                update.remove_field(self.rng.choice(fields).name)

    def add_column(self) -> None:
        self.model.add_column(*self.new_column())
        with self.table.update_schema() as update:
            update.union_by_name(self.model.table([]).schema)

    def other_column(self) -> str | None:
        names = [name for name in self.model.columns if name != "id"]
        return self.rng.choice(names) if names else None

    def rename_column(self) -> None:
        if old := self.other_column():
            new = f"{old}_Renamed"
            for values in [self.model.columns, *self.model.rows.values()]:
                values[new] = values.pop(old)
            with self.table.update_schema() as update:
                update.rename_column(old, new)

    def drop_column(self) -> None:
        """And may add another with its name, which must not get its values."""
        name = self.other_column()
        if name and name not in self.partition_sources():
            kind = self.model.columns.pop(name)
            with self.table.update_schema() as update:
                update.delete_column(name)
            if self.rng.random() < 0.5:
                self.model.add_column(name, kind)
                with self.table.update_schema() as update:
                    update.union_by_name(self.model.table([]).schema)

    def widen_column(self) -> None:
        for name, kind in self.model.columns.items():
            if kind in WIDER:
                declared, self.model.columns[name] = WIDER[kind]
                with self.table.update_schema() as update:
                    update.update_column(name, declared)

    def reshape_struct(self) -> None:
        for name in [name for name, kind in self.model.columns.items() if kind is KINDS["struct"]]:
            self.model.columns[name] = RESHAPED
            for row in self.model.rows.values():
                row[name] = row[name] and {"m": row[name]["n"], "s": None}
            with self.table.update_schema() as update:
                update.rename_column((name, "n"), "m").delete_column((name, "s"))
            with self.table.update_schema() as update:
                update.add_column((name, "s"), LongType())
