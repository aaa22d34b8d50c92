"""What Veer writes, as delta-rs reads it; and Veer's writes to the tables of others."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from conftest import VEER, answer, copy_table
from deltalake import DeltaTable, QueryBuilder, write_deltalake

sys.path.append(str(servers.ROOT / "sql-tests/writes"))
import sequences


@pytest.fixture
def veer(tmp_path):
    with servers.session(VEER, "--data", tmp_path, "--writable") as connection:
        yield connection


def read(location, version=None, query="SELECT * FROM t", **options):
    table = DeltaTable(location, version=version, **options)
    return pa.table(QueryBuilder().register("t", table).execute(query).read_all()).to_pylist()


def check_every_version(veer, **options):
    """A type that Delta lacks is text there."""
    tables = veer.execute("SELECT table_name, location, version FROM veer.tables").fetchall()
    for name, location, last in tables:
        for version in range(last + 1):
            source = f"{name} VERSION AS OF {version}"
            fields = DeltaTable(location, version=version, **options).schema().fields
            columns = [it.name + "::text" * ("veer.type" in it.metadata) for it in fields]
            wanted = [repr(row) for row in veer.execute(f"SELECT {', '.join(columns)} FROM {source}")]
            found = [repr(tuple(row.values())) for row in read(location, version, **options)]
            assert sorted(found) == sorted(wanted), source
    return len(tables)


def run_sequences(veer, seeds, **options):
    checked = 0
    for seed in seeds:
        for sql in sequences.Generator(seed).sequence():
            sequences.answer(veer, sql.replace("sequences.", ""))
        veer.execute("DISCARD TEMP")
        checked += check_every_version(veer, **options)
        veer.execute("DROP TABLE IF EXISTS a, b, c, totals CASCADE")
    assert checked > len(seeds)


def test_every_version_of_random_tables(veer):
    run_sequences(veer, range(40))


def test_every_version_in_a_bucket(bucket):
    options = bucket.keys | {"AWS_ENDPOINT_URL": bucket.endpoint, "AWS_ALLOW_HTTP": "true", "AWS_REGION": "us-east-1"}
    with servers.session(VEER, "--data", "s3://lake/written", "--writable", env=bucket.env) as veer:
        run_sequences(veer, range(40, 46), storage_options=options)


def test_checkpoints_statistics_and_indexes(veer):
    veer.execute("CREATE TABLE t (k serial, price numeric(6, 2), label text, at timestamptz)")
    for number in range(102):
        veer.execute(
            f"INSERT INTO t VALUES (DEFAULT, {number}.5, 'n{number}', '2024-01-01'::timestamptz + '{number} us')"
        )
    location = Path(answer(veer, "SELECT location FROM veer.tables"))
    for commit in sorted(location.glob("_delta_log/*.json"))[:100]:
        commit.unlink()
    assert len(read(location)) == 102
    for condition in ["k = 8", "price = 7.5", "label = 'n7'", "at = '2024-01-01T00:00:00.000007Z'"]:
        assert read(location, query=f"SELECT k FROM t WHERE {condition}") == [{"k": 8}]
    with servers.session(VEER, "--data", location.parents[1], "--writable") as other:
        assert answer(other, "INSERT INTO t DEFAULT VALUES RETURNING k") == "103"
    assert answer(veer, "OPTIMIZE t") == answer(veer, "VACUUM t RETAIN 0 HOURS") == ""
    [file] = location.glob("*.parquet")
    chunk = pq.read_metadata(file).row_group(0).column(0)
    assert (chunk.has_column_index, chunk.has_offset_index, chunk.statistics.max) == (True, True, 103)
    assert pq.read_table(file, page_checksum_verification=True).num_rows == 103


def test_a_table_of_delta_rs(veer, tmp_path):
    rows = pa.table({"K": [1, 2, 3], "part": ["a b", "c", None], "nested": [{"x": [1.5]}, None, {"x": []}]})
    write_deltalake(tmp_path / "t", rows, partition_by=["part"])
    veer.execute(
        """UPDATE t SET k = k * 10 WHERE part IS DISTINCT FROM 'c'; INSERT INTO t VALUES (4, 'c', '{"x": [2]}')"""
    )
    assert answer(veer, """INSERT INTO t VALUES (5, 'c', '{"other": 1}')""").startswith("22")
    DeltaTable(tmp_path / "t").delete('"K" = 2')
    assert sorted(map(tuple, map(dict.values, read(tmp_path / "t"))), key=lambda row: row[0]) == [
        (4, "c", {"x": [2.0]}),
        (10, "a b", {"x": [1.5]}),
        (30, None, {"x": []}),
    ]
    DeltaTable(tmp_path / "t").alter.add_constraint({"positive": '"K" > 0'})
    assert answer(veer, "INSERT INTO t VALUES (-1)").startswith(
        '0A000 writing a Delta table with the feature "checkConstraints"'
    )


def test_a_stored_nul_is_never_written_as_another_character(veer, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"k": [1, 2], "label": ["a\0b", "c"]}))
    for statement in ["DELETE FROM t WHERE k = 2", "UPDATE t SET k = k + 1"]:
        assert answer(veer, statement).startswith("0A000 writing another engine's U+FFFD")
    veer.execute("DELETE FROM t WHERE k = 1")
    assert read(tmp_path / "t") == [{"k": 2, "label": "c"}]


def test_vacuum_keeps_a_file_that_is_named_through_the_parent_folder(veer, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"k": [1]}))
    [commit] = tmp_path.glob("t/_delta_log/*.json")
    commit.write_text(commit.read_text().replace('"path":"', '"path":"../t/'))
    assert answer(veer, "VACUUM t RETAIN 0 HOURS") == ""
    assert answer(veer, "TABLE t") == "1" and len(list(tmp_path.glob("t/*.parquet"))) == 1


def test_each_delta_table_is_changed_rightly_or_refused(veer, tmp_path):
    changed = 0
    for log in sorted(servers.ROOT.glob("sql-tests/lakes/data/*/_delta_log")):
        name = copy_table(log.parent.name, tmp_path).name
        rows = f"SELECT t::text FROM {name} t ORDER BY 1"
        before = answer(veer, rows)
        first = f"(SELECT min(t::text) FROM {name} t)"
        outcome = answer(
            veer,
            f"CREATE TEMP TABLE taken ON COMMIT DROP AS SELECT * FROM {name} t WHERE t::text = {first}; DELETE FROM {name} t WHERE t::text = {first}; INSERT INTO {name} TABLE taken",
        )
        assert not outcome.startswith("XX000") and answer(veer, rows) == before, name
        changed += not outcome
    assert changed >= 7


def test_dropping_frees_only_veers_own_files(veer, tmp_path):
    write_deltalake(tmp_path / "outer" / "inner", pa.table({"k": [1]}))
    veer.execute(
        "CREATE EXTERNAL TABLE linked STORED AS DELTA LOCATION 'outer/inner'; CREATE TABLE own AS TABLE linked"
    )
    assert answer(veer, "CREATE TABLE failed AS SELECT 1 / (k - 1) FROM own").startswith("22012")
    veer.execute("DROP TABLE linked, own")
    assert answer(veer, "VACUUM") == "" and len(list(tmp_path.glob("_veer_tables/*"))) == 1
    assert answer(veer, "VACUUM RETAIN 0 HOURS") == "" and not list(tmp_path.glob("_veer_tables/*"))
    assert read(tmp_path / "outer" / "inner") == [{"k": 1}]


def test_nothing_changes_without_the_flag(veer, tmp_path):
    veer.execute("CREATE TABLE t AS SELECT 1 AS k; CREATE MATERIALIZED VIEW m AS TABLE t")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    statements = [
        "INSERT INTO t VALUES (1)",
        "DELETE FROM t",
        "TRUNCATE t",
        "DROP TABLE t CASCADE",
        "CREATE TABLE u (k int)",
    ]
    statements += [
        "REFRESH MATERIALIZED VIEW m",
        "OPTIMIZE t",
        "VACUUM",
        "ALTER TABLE t ADD x int",
        "COPY t TO 'u.parquet'",
    ]
    with servers.session(VEER, "--data", tmp_path) as reader:
        for sql in statements:
            with pytest.raises(servers.psycopg.errors.ReadOnlySqlTransaction, match="--writable"):
                reader.execute(sql)
        assert answer(reader, "TABLE m") == "1"
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
