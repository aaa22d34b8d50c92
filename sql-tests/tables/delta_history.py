"""Random histories of a Delta table, written by delta-rs."""

import random
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, WriterProperties, write_deltalake
from history_model import KINDS, History, Model
from row_deletes import delete_in_delta

PARTITION_KINDS = [KINDS[name] for name in ["int", "long", "text", "flag", "date", "local", "instant"]]
CHOICES = {
    "delta.checkpointInterval": ["2", "3", "100"],
    "delta.dataSkippingNumIndexedCols": ["1", "32", "32"],
    "delta.checkpoint.writeStatsAsStruct": ["true", "false"],
    "delta.checkpoint.writeStatsAsJson": ["true", "true", "false"],
}


def listed(ids: list[int]) -> str:
    return f"id IN ({', '.join(map(str, [0, *ids]))})"


class DeltaHistory(History):
    def __init__(self, rng: random.Random, folder: Path) -> None:
        super().__init__(rng)
        self.folder, self.partitions = folder, self.some_partitions()
        self.earlier: dict[int, tuple[Model, list[str]]] = {}
        settings = {name: rng.choice(values) for name, values in CHOICES.items()}
        self.is_mapped = rng.random() < 0.25
        if self.is_mapped:
            settings["delta.columnMapping.mode"] = rng.choice(["name", "id"])
        self.write(self.model.new_rows(rng, self.new_ids()), configuration=settings)

    def some_partitions(self) -> list[str]:
        names = [name for name, kind in self.model.columns.items() if kind in PARTITION_KINDS and name != "id"]
        return self.rng.sample(names, self.rng.randint(0, min(2, len(names))))

    def write(self, rows: pa.Table, **options: object) -> None:
        properties = WriterProperties(max_row_group_size=self.rng.choice([2, 1000]))
        write_deltalake(self.folder, rows, partition_by=self.partitions, writer_properties=properties, **options)

    def version(self) -> int:
        version = int(DeltaTable(self.folder).version())
        self.earlier[version] = self.model.copy(), self.partitions
        return version

    def steps(self) -> list[Callable[[], None]]:
        steps = [self.append, self.append, self.delete, self.update, self.merge, self.checkpoint]
        steps += [self.compact_log, self.delete_by_vector]
        # delta-rs does none of these to a mapped table.
        steps += [] if self.is_mapped else [self.add_column, self.repartition, self.compact]
        # The model's hidden rows are those of the latest version.
        return steps + ([] if self.hidden else [self.restore])

    def append(self) -> None:
        self.write(self.model.new_rows(self.rng, self.new_ids()), mode="append")

    def delete(self) -> None:
        self.model.remove(ids := self.model.some_ids(self.rng))
        DeltaTable(self.folder).delete(listed(ids))

    def update(self) -> None:
        """Gives some rows new ids."""
        ids, offset = self.model.some_ids(self.rng), self.last_id
        for key in ids:
            self.model.rows[key + offset] = self.model.rows.pop(key) | {"id": key + offset}
        self.last_id += offset
        DeltaTable(self.folder).update({"id": f"id + {offset}"}, predicate=listed(ids))

    def merge(self) -> None:
        rows = self.model.new_rows(self.rng, self.model.some_ids(self.rng) + self.new_ids())
        merge = DeltaTable(self.folder).merge(rows, "t.id = s.id", source_alias="s", target_alias="t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def compact(self) -> None:
        DeltaTable(self.folder).optimize.compact()

    def checkpoint(self) -> None:
        DeltaTable(self.folder).create_checkpoint()

    def compact_log(self) -> None:
        table = DeltaTable(self.folder)
        if table.version() > 0:
            table.compact_logs(self.rng.randrange(table.version()), table.version())

    def delete_by_vector(self) -> None:
        delete_in_delta(self.folder, self.hide_some(), self.rng.choice("uip"))

    def add_column(self) -> None:
        self.model.add_column(*self.new_column())
        self.write(self.model.new_rows(self.rng, self.new_ids()), mode="append", schema_mode="merge")

    def repartition(self) -> None:
        self.model.new_rows(self.rng, self.new_ids())
        self.partitions = self.some_partitions()
        self.write(self.model.table(list(self.model.rows)), mode="overwrite", schema_mode="overwrite")

    def restore(self) -> None:
        table = DeltaTable(self.folder)
        if table.version() > 0:
            version = self.rng.randrange(table.version())
            model, self.partitions = self.earlier[version]
            self.model = model.copy()
            table.restore(version)
