"""Deletes rows without rewriting their files, which neither delta-rs nor PyIceberg does. Written from the specifications."""

import base64
import json
import random
import struct
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Snapshot
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyroaring import BitMap64

# Takes a data file, and gives the positions of the rows to delete.
Choose = Callable[[pq.ParquetFile], Sequence[int]]
Record = dict[str, Any]

MAGIC = struct.pack("<I", 1681511377)
Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)
POSITION_COLUMNS = pa.schema(
    pa.field(name, kind, nullable=False, metadata={"PARQUET:field_id": str(field_id)})
    for name, kind, field_id in [("file_path", pa.string(), 2147483546), ("pos", pa.int64(), 2147483545)]
)
VECTOR_FIELDS = [
    {"name": name, "type": ["null", kind], "default": None, "field-id": field_id}
    for name, kind, field_id in [
        ("referenced_data_file", "string", 143),
        ("content_offset", "long", 144),
        ("content_size_in_bytes", "long", 145),
    ]
]


def z85(content: bytes) -> str:
    return base64.b85encode(content, pad=True).translate(Z85).decode()


def bitmap(positions: Sequence[int]) -> bytes:
    return MAGIC + bytes(BitMap64(positions).serialize())


def framed(content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + content + struct.pack(">I", zlib.crc32(content))


def commit_to_delta(folder: Path, actions: Sequence[Record]) -> None:
    log = folder / "_delta_log"
    log.mkdir(parents=True, exist_ok=True)
    version = max((int(path.name[:20]) for path in log.glob("[0-9]" * 20 + ".json")), default=-1) + 1
    (log / f"{version:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def delta_actions(folder: Path) -> Iterator[Record]:
    for commit in sorted((folder / "_delta_log").glob("[0-9]" * 20 + ".json")):
        yield from map(json.loads, commit.read_text().splitlines())


def delete_in_delta(folder: Path, choose: Choose, storage: str = "u") -> None:
    """`choose` must name the rows that are deleted already, too. `storage` is Delta's letter for where vectors lie."""
    table, now = DeltaTable(folder), int(time.time() * 1000)
    live = {unquote(path) for path in table.get_add_actions()["path"].to_pylist()}
    adds = {unquote(action["add"]["path"]): action["add"] for action in delta_actions(folder) if "add" in action}
    actions: list[Record] = [{"commitInfo": {"timestamp": now, "operation": "DELETE"}}]
    if "deletionVectors" not in (table.protocol().reader_features or []):
        actions.append({"protocol": with_deletion_vectors(table)})
    name, stored = uuid.uuid4(), b"\x01"
    file = folder / f"dv/deletion_vector_{name}.bin"
    for path, add in adds.items():
        if path not in live or not (positions := choose(pq.ParquetFile(folder / path))):
            continue
        content = bitmap(positions)
        place = {"i": z85(content), "u": "dv" + z85(name.bytes), "p": file.as_uri()}[storage]
        vector = {"storageType": storage, "pathOrInlineDv": place, "sizeInBytes": len(content)}
        vector |= {"cardinality": len(positions)} | ({} if storage == "i" else {"offset": len(stored)})
        # The protocol forbids a commit to remove and add one file with the same vector.
        if vector == add.get("deletionVector"):
            continue
        stored += framed(content)
        removed = {"path": add["path"], "deletionVector": add.get("deletionVector"), "deletionTimestamp": now}
        actions += [{"remove": removed | {"dataChange": True}}, {"add": add | {"deletionVector": vector}}]
    if storage != "i":
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(stored)
    commit_to_delta(folder, actions)


def with_deletion_vectors(table: DeltaTable) -> Record:
    protocol = table.protocol()
    shared = ["deletionVectors", *(["columnMapping"] if protocol.min_reader_version == 2 else [])]
    return {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": [*(protocol.reader_features or []), *shared],
        "writerFeatures": [*(protocol.writer_features or []), *shared],
    }


class IcebergDeletes:
    """One commit of delete files."""

    def __init__(self, table: Table) -> None:
        self.table, self.parent = table, table.current_snapshot()
        self.list_schema, self.manifests = self.read_avro(self.parent.manifest_list)
        self.snapshot_id = random.SystemRandom().getrandbits(62)
        # For each partition spec, the schema of its manifests and the new files.
        self.schemas: dict[int, Record] = {}
        self.new: dict[int, list[Record]] = {}
        self.data_files: list[tuple[int, Record]] = []
        for manifest in self.manifests:
            schema, entries = self.read_avro(manifest["manifest_path"])
            if manifest["content"] == 0:
                self.schemas[manifest["partition_spec_id"]] = schema
                live = (entry["data_file"] for entry in entries if entry["status"] != 2)
                self.data_files += [(manifest["partition_spec_id"], file) for file in live]

    def read_avro(self, path: str) -> tuple[Record, list[Any]]:
        with self.table.io.new_input(path).open() as stream:
            reader = fastavro.reader(stream)
            return json.loads(reader.metadata["avro.schema"]), list(reader)

    def write(self, name: str, write: Callable[[pa.BufferOutputStream], object]) -> tuple[str, int]:
        write(buffer := pa.BufferOutputStream())
        path, content = f"{self.table.location()}/{name.format(uuid.uuid4())}", buffer.getvalue()
        with self.table.io.new_output(path).create() as stream:
            stream.write(content)
        return path, len(content)

    def chosen(self, choose: Choose) -> Iterator[tuple[int, Record, Sequence[int]]]:
        for spec, file in self.data_files:
            with self.table.io.new_input(file["file_path"]).open() as stream:
                if positions := choose(pq.ParquetFile(stream)):
                    yield spec, file, positions

    def add(self, spec: int, partition: Record, place: tuple[str, int], rows: int, **more: object) -> None:
        file = {"file_path": place[0], "file_size_in_bytes": place[1], "partition": partition, "record_count": rows}
        self.new.setdefault(spec, []).append({"content": 1, "file_format": "PARQUET"} | file | more)

    def add_rows(self, spec: int, partition: Record, rows: pa.Table, **more: object) -> None:
        place = self.write("data/{}-deletes.parquet", lambda stream: pq.write_table(rows, stream))
        self.add(spec, partition, place, len(rows), **more)

    def by_position(self, choose: Choose) -> None:
        for spec, file, positions in self.chosen(choose):
            rows = pa.table([[file["file_path"]] * len(positions), positions], schema=POSITION_COLUMNS)
            self.add_rows(spec, file["partition"], rows)
        self.commit()

    def by_equality(self, rows: pa.Table) -> None:
        """The columns have field ids. Each partition gets a copy."""
        ids = [int(field.metadata[b"PARQUET:field_id"]) for field in rows.schema]
        for spec, partition in {
            repr((spec, it["partition"])): (spec, it["partition"]) for spec, it in self.data_files
        }.values():
            self.add_rows(spec, partition, rows, content=2, equality_ids=ids)
        self.commit()

    def by_vector(self, choose: Choose) -> None:
        """`choose` must name the rows that are deleted already, too, since this drops all earlier delete files."""
        self.manifests = [manifest for manifest in self.manifests if manifest["content"] == 0]
        chosen, content, blobs = list(self.chosen(choose)), b"PFA1", []
        for _, file, positions in chosen:
            blob = framed(bitmap(positions))
            properties = {"referenced-data-file": file["file_path"], "cardinality": str(len(positions))}
            common = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
            blobs.append(common | {"offset": len(content), "length": len(blob), "properties": properties})
            content += blob
        footer = json.dumps({"blobs": blobs}).encode()
        content += b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
        place = self.write("data/{}.puffin", lambda stream: stream.write(content))
        for (spec, file, positions), described in zip(chosen, blobs, strict=True):
            where = {"content_offset": described["offset"], "content_size_in_bytes": described["length"]}
            where |= {"file_format": "PUFFIN", "referenced_data_file": file["file_path"]}
            self.add(spec, file["partition"], place, len(positions), **where)
        self.commit()

    def write_manifest(self, spec: int, files: list[Record], sequence_number: int) -> Record:
        schema = self.schemas[spec]
        fields = next(field for field in schema["fields"] if field["name"] == "data_file")["type"]["fields"]
        fields += [field for field in VECTOR_FIELDS if all(own["name"] != field["name"] for own in fields)]
        entries = [{"status": 1, "snapshot_id": self.snapshot_id, "data_file": file} for file in files]
        notes = {"format-version": "2", "content": "deletes", "partition-spec-id": str(spec)}
        notes["schema"] = self.table.schema().model_dump_json()
        notes["partition-spec"] = json.dumps(self.table.specs()[spec].model_dump(mode="json")["fields"])
        path, size = self.write("metadata/{}-m0.avro", lambda it: fastavro.writer(it, schema, entries, metadata=notes))
        counts = {f"{kind}_{unit}_count": 0 for kind in ("existing", "deleted") for unit in ("files", "rows")}
        counts |= {"added_files_count": len(files), "added_rows_count": sum(file["record_count"] for file in files)}
        numbers = {"sequence_number": sequence_number, "min_sequence_number": sequence_number}
        own = {"manifest_path": path, "manifest_length": size, "partition_spec_id": spec, "content": 1}
        return own | counts | numbers | {"added_snapshot_id": self.snapshot_id}

    def commit(self) -> None:
        number = self.table.metadata.last_sequence_number + 1
        manifests = [self.write_manifest(spec, files, number) for spec, files in self.new.items()] + self.manifests
        path, _ = self.write("metadata/snap-{}.avro", lambda it: fastavro.writer(it, self.list_schema, manifests))
        snapshot = {
            "snapshot-id": self.snapshot_id,
            "parent-snapshot-id": self.parent.snapshot_id,
            "sequence-number": number,
            "manifest-list": path,
            "schema-id": self.table.schema().schema_id,
            "summary": self.parent.summary.additional_properties | {"operation": "delete"},
        }
        updates = (
            AddSnapshotUpdate(snapshot=Snapshot.model_validate(snapshot)),
            SetSnapshotRefUpdate(snapshot_id=self.snapshot_id, ref_name="main", type="branch"),
        )
        self.table.catalog.commit_table(self.table, (), updates)
        self.table.refresh()


def write_hint(table: Table, folder: Path) -> None:
    """Makes the table's folder a table by itself."""
    name = table.metadata_location.rsplit("/", 1)[1]
    (folder / "metadata/version-hint.text").write_text(name.removesuffix(".metadata.json"))
