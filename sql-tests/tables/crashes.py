#!/usr/bin/env python3
"""Kill two servers at random moments while they and delta-rs write one table, and check that no write is lost or torn."""

import argparse
import contextlib
import itertools
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import psycopg
import pyarrow as pa
import servers
import serving
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import CommitFailedError

# Each write makes, changes or deletes a group of this many rows, which lie in two partitions.
ROWS = 4
GONE = -1
CREATE = "CREATE TABLE ledger (id text, part int, revision int) PARTITIONED BY (part)"
GROUPS = "SELECT id, count(*), min(revision), max(revision) FROM ledger GROUP BY id"

Connection = psycopg.Connection[Any]


@dataclass
class Run:
    veer: str
    data: str
    env: dict[str, str]
    # The revisions that each group may have. A write whose outcome was not heard leaves two.
    allowed: dict[str, set[int]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    is_over: threading.Event = field(default_factory=threading.Event)

    def serve(self) -> contextlib.AbstractContextManager[Any]:
        env = {"VEER_LOG": "info,query=off", **self.env}
        return serving.serve(self.veer, "--data", self.data, "--writable", "--threads", "2", env=env)

    def attempt(self, connection: Connection, sql: str, group: str, after: set[int]) -> None:
        before = self.allowed.get(group, {GONE})
        self.allowed[group] = before | after
        try:
            connection.execute(sql.encode())
            self.allowed[group] = after
            self.counts["acknowledged"] += 1
        except psycopg.errors.SerializationFailure:
            self.allowed[group] = before
            self.counts["conflicts"] += 1

    def write(self, connection: Connection, rng: random.Random, names: Iterator[str], own: list[str]) -> None:
        kind = rng.choices(["insert", "define", "update", "delete", "optimize", "read"], [5, 2, 3, 2, 1, 1])[0]
        if kind in ("insert", "define"):
            group = f"{next(names)}_{kind}"
            sql = f"INSERT INTO ledger SELECT '{group}', k % 2, 0 FROM generate_series(1, {ROWS}) k"
            self.attempt(
                connection, sql + f"; CREATE TABLE {group} AS SELECT 1 AS one" * (kind == "define"), group, {0}
            )
            own.extend([group] * (kind == "insert"))
        elif kind == "update" and own:
            before = self.allowed[group := rng.choice(own)]
            after = {it if it == GONE else it + 1 for it in before}
            self.attempt(connection, f"UPDATE ledger SET revision = revision + 1 WHERE id = '{group}'", group, after)
        elif kind == "delete" and own:
            group = own.pop(rng.randrange(len(own)))
            self.attempt(connection, f"DELETE FROM ledger WHERE id = '{group}'", group, {GONE})
        elif kind == "optimize":
            connection.execute("OPTIMIZE ledger")
        else:
            revisions(connection.execute(GROUPS).fetchall())

    def kill_repeatedly(self, name: str, kills: int) -> None:
        rng, names, own = random.Random(name), (f"{name}{number}" for number in itertools.count()), list[str]()

        def work(url: str) -> None:
            try:
                with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
                    while True:
                        self.write(connection, rng, names, own)
            except psycopg.OperationalError as error:
                if error.sqlstate:
                    raise

        with ThreadPoolExecutor(1) as pool:
            for _ in range(kills):
                with self.serve() as server:
                    worker = pool.submit(work, server.url)
                    time.sleep(rng.uniform(0.02, 0.6))
                worker.result()
                self.counts["kills"] += 1

    def append_with_delta_rs(self, table: Callable[[], DeltaTable]) -> None:
        for group in (f"outside{number}" for number in itertools.count()):
            parts, zeros = (pa.array(values, pa.int32()) for values in ([0, 1] * (ROWS // 2), [0] * ROWS))
            with contextlib.suppress(CommitFailedError):
                write_deltalake(
                    table(), pa.table({"id": [group] * ROWS, "part": parts, "revision": zeros}), mode="append"
                )
                self.allowed[group] = {0}
                self.counts["by delta-rs"] += 1
            if self.is_over.wait(0.4):
                return


def revisions(groups: list[Any]) -> dict[str, int]:
    torn = [group for group in groups if group[1] != ROWS or group[2] != group[3]]
    assert not torn, f"torn writes: {torn}"
    return {group[0]: group[2] for group in groups}


def check(veer: str, data: str, env: dict[str, str], kills: int) -> Counter[str]:
    run = Run(veer, data, env)
    with run.serve() as server, psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(CREATE)
        [(location,)] = connection.execute("SELECT location FROM veer.tables")

    def table() -> DeltaTable:
        return DeltaTable(location, storage_options=env | {"AWS_ALLOW_HTTP": "true"} if env else None)

    with ThreadPoolExecutor(3) as pool:
        outside = pool.submit(run.append_with_delta_rs, table)
        try:
            list(pool.map(run.kill_repeatedly, "ab", [kills // 2] * 2))
        finally:
            run.is_over.set()
        outside.result()

    with run.serve() as server, psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute("VACUUM RETAIN 0 HOURS")
        found = revisions(connection.execute(GROUPS).fetchall())
        made = {name for (name,) in connection.execute("SELECT table_name FROM veer.tables WHERE rows = 1")}
    wrong = {it for it in {*found, *run.allowed} if found.get(it, GONE) not in run.allowed.get(it, {GONE})}
    assert not wrong, f"lost or invented writes: {[(it, found.get(it), run.allowed.get(it)) for it in wrong]}"
    assert made == {group for group in found if group.endswith("define")}, "a transaction was made in part"
    rows = pa.table(QueryBuilder().register("t", table()).execute("SELECT * FROM t").read_all()).to_pylist()
    assert Counter((row["id"], row["revision"]) for row in rows) == dict.fromkeys(found.items(), ROWS)
    return run.counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("veer", help="the binary")
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--store", choices=["disk", "minio"], default="disk")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() if arguments.store == "disk" else servers.minio() as place:
        keys = {"AWS_ACCESS_KEY_ID": servers.KEY, "AWS_SECRET_ACCESS_KEY": servers.SECRET, "AWS_REGION": "us-east-1"}
        data, env = (place, {}) if arguments.store == "disk" else ("s3://lake/l", keys | {"AWS_ENDPOINT_URL": place})
        print(dict(check(arguments.veer, data, env, arguments.kills)))


if __name__ == "__main__":
    main()
