"""Make a suite's data and queries, serve the data with Veer, and run compare.py.

Arguments that are not listed here go to compare.py, such as --queries q01,q09, --runs 5,
--peers duckdb or --set veer.cache=off. Data and queries are kept in bench/data.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import tpc_queries
from serving import serve
from writers import WRITERS, rewrite

BENCH = Path(__file__).resolve().parent
DATA = BENCH / "data"
OWN_SUITES = ["adaptive", "dashboards", "field"]


def made_once(folder: Path, make: Callable[[Path], object]) -> Path:
    """The folder, which appears only when `make` has filled it."""
    if not folder.exists():
        unfinished = folder.with_name(folder.name + ".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def tables(suite: str, scale: str) -> Path:
    command: list[str | Path]
    if suite in OWN_SUITES:
        command = [sys.executable, BENCH / suite / "generate.py", "--scale", scale]
    else:
        command = [Path(sys.executable).with_name("tpcgen-cli"), suite, "parquet", "-s", scale, "-o"]
    return made_once(DATA / f"{suite}-sf{scale}", lambda folder: subprocess.run([*command, folder], check=True))


def queries(suite: str) -> Path:
    if suite in OWN_SUITES:
        return BENCH / suite
    write = tpc_queries.write_tpch if suite == "tpch" else tpc_queries.write_tpcds
    return made_once(DATA / f"{suite}-queries", write)


def release_binary() -> Path:
    subprocess.run(["cargo", "build", "--release"], cwd=BENCH.parent, check=True)
    return BENCH.parent / os.environ.get("CARGO_TARGET_DIR", "target") / "release/veer"


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__, allow_abbrev=False)
    parser.add_argument("suite", choices=["tpch", "tpcds", *OWN_SUITES])
    parser.add_argument("--scale", default="1", help="scale factor (default: %(default)s)")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="per engine (default: all cores)")
    parser.add_argument("--writer", choices=WRITERS, help="rewrite the files with another writer first")
    parser.add_argument("--planning", action="store_true", help="run planning.py in place of compare.py")
    parser.add_argument("--concurrency", action="store_true", help="run concurrency.py in place of compare.py")
    args, rest = parser.parse_known_args()
    data, suite = tables(args.suite, args.scale), queries(args.suite)
    if args.writer:
        source = data
        data = made_once(DATA / f"{source.name}-{args.writer}", lambda folder: rewrite(source, folder, args.writer))
    with serve(release_binary(), "--data", data, "--threads", str(args.threads)) as server:
        if args.planning or args.concurrency:
            script = BENCH / ("planning.py" if args.planning else "concurrency.py")
            return subprocess.call([sys.executable, str(script), str(suite), server.url, *rest])
        compare = [sys.executable, BENCH / "compare.py", suite, data, server.url]
        return subprocess.call([*map(str, compare), "--threads", str(args.threads), *rest])


if __name__ == "__main__":
    sys.exit(main())
