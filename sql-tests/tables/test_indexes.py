"""Bloom filters and page indexes save work, and a damaged one never changes an answer."""

import hashlib
import random
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import servers
from conftest import VEER, answer

ROWS = 120_000
TOKENS = [hashlib.md5(str(row).encode()).hexdigest() for row in range(ROWS)]
SOUGHT = [0, 1_999, 2_000, 61_234, ROWS - 1]


def write(path):
    rows = pa.table({"id": range(ROWS), "token": TOKENS})
    filters = {"token": {"ndv": ROWS // 3, "fpp": 0.001}}
    options = {"row_group_size": ROWS // 3, "max_rows_per_page": 2_000, "use_dictionary": False}
    pq.write_table(rows, path, write_page_index=True, bloom_filter_options=filters, **options)


def plan(veer, sql):
    return answer(veer, f"EXPLAIN ANALYZE {sql}")


def test_indexes_rule_out_rows(veer, tmp_path):
    write(tmp_path / "t.parquet")
    answer(veer, "REFRESH; SET veer.cache = off")
    assert "Bloom filters: 2 " in plan(veer, f"SELECT id FROM t WHERE token = '{TOKENS[5]}'")
    assert "Page indexes: 38000 " in plan(veer, "SELECT token FROM t WHERE id = 61234")
    keys = f"(VALUES ('{TOKENS[5]}'), ('{TOKENS[6]}')) keys(token)"
    assert "Bloom filters: 2 " in plan(veer, f"SELECT id FROM t JOIN {keys} USING (token)")
    assert answer(veer, f"SELECT id FROM t JOIN {keys} USING (token) ORDER BY id") == "5|6"


def test_only_the_pages_that_are_left_are_fetched(bucket, tmp_path):
    write(tmp_path / "t.parquet")
    bucket.upload(tmp_path, "lake/indexed")
    with servers.session(VEER, "--data", "s3://lake/indexed", env=bucket.env) as veer:
        assert answer(veer, "SELECT token FROM t WHERE id = 61234") == TOKENS[61234]
        bytes_read = answer(veer, "SELECT bytes_read FROM veer.queries WHERE query LIKE 'SELECT token%%'")
        assert 0 < int(bytes_read) < (tmp_path / "t.parquet").stat().st_size / 12
        assert answer(veer, f"SELECT id FROM t WHERE token = '{TOKENS[-1]}'") == str(ROWS - 1)


def index_bytes(path):
    """Where the Bloom filters lie, and then the page indexes, which end at the footer."""
    data, metadata = path.read_bytes(), pq.read_metadata(path)
    chunks = [metadata.row_group(group).column(1) for group in range(metadata.num_row_groups)]
    filters = range(chunks[0].bloom_filter_offset, chunks[-1].bloom_filter_offset + chunks[-1].bloom_filter_length)
    return filters, range(filters.stop, len(data) - 8 - int.from_bytes(data[-8:-4], "little"))


def overwritten(data, part, new):
    return data[: part.start] + new + data[part.stop :]


DAMAGE = {
    "zeroed filters": lambda data, filters, _: overwritten(data, filters, bytes(len(filters))),
    "zeroed bits": lambda data, filters, _: overwritten(data, filters[64:], bytes(len(filters) - 64)),
    "random filters": lambda data, filters, _: overwritten(data, filters, random.Random(1).randbytes(len(filters))),
    "zeroed page indexes": lambda data, _, pages: overwritten(data, pages, bytes(len(pages))),
    "random page indexes": lambda data, _, pages: overwritten(data, pages, random.Random(1).randbytes(len(pages))),
    "a false last bound": lambda data, _, pages: overwritten(
        data, pages, data[pages.start : pages.stop].replace(struct.pack("<q", ROWS - 1), struct.pack("<q", ROWS - 9))
    ),
    "a false inner bound": lambda data, _, pages: overwritten(
        data, pages, data[pages.start : pages.stop].replace(struct.pack("<q", 1_999), struct.pack("<q", -5))
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_ignored_or_an_error(veer, tmp_path, damage):
    write(path := tmp_path / "t.parquet")
    sound = path.read_bytes()
    path.write_bytes(DAMAGE[damage](sound, *index_bytes(path)))
    assert path.read_bytes() != sound
    answer(veer, "REFRESH; SET veer.cache = off")
    for row in SOUGHT:
        for test in (f"id = {row}", f"token = '{TOKENS[row]}'"):
            found = answer(veer, f"SELECT id, token FROM t WHERE {test}")
            assert found == f"{row},{TOKENS[row]}" or found.startswith("XX001")
