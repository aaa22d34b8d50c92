#!/usr/bin/env python3
"""Makes random histories of Delta and Iceberg tables, and holds each of their versions to a model.

Usage: histories.py VEER FIRST..END. An even seed is a Delta table, and an odd one an Iceberg table. A history ends early
if its writer refuses a step.
"""

import collections
import random
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import psycopg
from delta_history import DeltaHistory
from history_model import Model
from iceberg_history import IcebergHistory
from servers import session

STEPS = 7
FILTERS = 6


def run(seed: int, lake: Path, connection: psycopg.Connection[Any], counts: collections.Counter[str]) -> None:
    rng, name = random.Random(seed), f"t{seed}"
    history = (IcebergHistory if seed % 2 else DeltaHistory)(rng, lake / name)
    versions: dict[int | None, Model] = {}
    taken = []
    try:
        for _ in range(STEPS):
            # An Iceberg snapshot keeps the columns that it was made with.
            versions.setdefault(history.version(), history.model.copy())
            history.model.check(connection, name, rng, FILTERS)
            step = rng.choice(history.steps())
            taken.append(step.__name__)
            try:
                step()
            except BaseException as error:  # noqa: BLE001  (a writer in Rust may panic)
                counts[f"ended by {type(history).__name__}.{step.__name__}: {str(error)[:60]}"] += 1
                break
        else:
            versions.setdefault(history.version(), history.model.copy())
            history.model.check(connection, name, rng, FILTERS)
        for version, model in versions.items():
            model.check(connection, f"{name} VERSION AS OF {version}", rng, FILTERS)
    except (AssertionError, psycopg.Error) as error:
        raise AssertionError(f"seed {seed}, after {', '.join(taken)}: {error}") from None
    counts["versions"] += len(versions)
    shutil.rmtree(lake / name)


def search(veer: str | Path, seeds: range) -> tuple[list[str], collections.Counter[str]]:
    """The differences, and what was done."""
    warnings.filterwarnings("ignore", module="pyiceberg")
    faults: list[str] = []
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as lake, session(veer, "--data", lake) as connection:
        for seed in seeds:
            try:
                run(seed, Path(lake), connection, counts)
            except AssertionError as error:
                faults.append(str(error))
            counts["histories"] += 1
    return faults, counts


def main(veer: str, seeds: str) -> int:
    faults, counts = search(veer, range(*map(int, seeds.split(".."))))
    print(*faults, *(f"{count} {what}" for what, count in counts.most_common()), f"{len(faults)} differences", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
