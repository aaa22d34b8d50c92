"""Run a TPC suite through Veer on a Spark with two executor processes, on loopback.

answers: each query must give the local engine's rows, digit for digit. Where the two break ties
differently, DuckDB says which rows the ORDER BY allows.
times: after a warm-up, Veer and PySpark's client take turns at the same Spark Connect server.
memory: a new Veer streams lineitem twice over, 12 million rows at scale factor 1.
"""

import argparse
import contextlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import compare
import psycopg
import pyspark
import run_suite
from pyspark.sql import SparkSession
from serving import Served, serve, started

STREAMED = "SELECT l_orderkey, l_extendedprice, l_shipdate, l_comment FROM lineitem"
Queries = dict[str, str]


@contextlib.contextmanager
def spark_server() -> Iterator[str]:
    home, cores = Path(pyspark.__file__).parent, max(1, (os.cpu_count() or 2) // 2)
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": "0",
        "spark.ui.enabled": "false",
        "spark.driver.memory": "4g",
        "spark.driver.maxResultSize": "3g",
        "spark.executor.memory": "3g",
        "spark.sql.shuffle.partitions": str(4 * cores),
    }
    command = [str(home / "bin" / "spark-submit"), "--master", f"local-cluster[2,{cores},3072]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [part for name, value in settings.items() for part in ("--conf", f"{name}={value}")]
    environment = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}
    with started([*command, "spark-internal"], "server started at: ", os.environ | environment) as server:
        yield f"sc://{server.address}"


def check_answers(queries: Queries, url: str, data: Path) -> bool:
    remote, local = compare.Server(url, []), compare.Server(url, [("veer.engine", "local")])
    verdicts = []
    for name, sql in queries.items():
        try:
            rows = remote.rows(sql)
        except psycopg.Error as error:
            verdict = "refused" if error.sqlstate == "0A000" else "WRONG"
            note = str(error).splitlines()[0]
        else:
            verdict, note = "same", f"{len(rows)} rows"
            if repr(rows) != repr(local.rows(sql)):
                wrong = compare.difference(rows, compare.allowed_rows(compare.DuckDB(data, 2), sql))
                verdict, note = ("WRONG", wrong) if wrong else ("same but for ties", note)
        verdicts.append(verdict)
        print(f"{name}  {verdict}: {note}", flush=True)
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts))))
    return "WRONG" not in verdicts


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare_times(queries: Queries, url: str, spark: str, data: Path, runs: int) -> None:
    veer, direct = compare.Server(url, []), SparkSession.builder.remote(spark).getOrCreate()
    for table, path in compare.tables(data).items():
        direct.read.parquet(str(path)).createOrReplaceTempView(table)

    def straight(sql: str) -> object:
        return direct.sql(sql).toArrow()

    print("query    Veer s  direct s  ratio")
    pairs = []
    for name, sql in queries.items():
        engines: list[Callable[[], object]] = [partial(veer.run, sql), partial(straight, sql)]
        rounds = [[seconds(engine) for engine in engines] for _ in range(1 + runs)][1:]
        ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
        pairs.append((ours, theirs))
        print(f"{name:<6} {ours:8.2f}  {theirs:8.2f}  {ours / theirs:5.2f}", flush=True)
    ours, theirs = (sum(times) for times in zip(*pairs, strict=True))
    print(f"total  {ours:8.2f}  {theirs:8.2f}  {ours / theirs:5.2f}")
    print(f"geometric mean of the ratios: {statistics.geometric_mean(a / b for a, b in pairs):.2f}")
    direct.stop()


def measure_memory(server: Served) -> None:
    sql = f"COPY ({STREAMED} UNION ALL {STREAMED}) TO STDOUT"
    with psycopg.connect(server.url) as connection, connection.cursor().copy(sql) as copy:
        rows = sum(1 for _ in copy)
    print(f"{rows} rows streamed; Veer's peak resident memory was {server.peak_bytes() >> 20} MiB")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="bench/spark", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", choices=["tpch", "tpcds"])
    parser.add_argument("--steps", help="of answers,times,memory (default: all for tpch, answers for tpcds)")
    parser.add_argument("--scale", default="1", help="scale factor (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each query (default: %(default)s)")
    parser.add_argument("--queries", help="such as q01,q09 (default: all)")
    parser.add_argument("--veer", type=Path, help="the binary, if a release is not to be built")
    parser.add_argument("--spark", help="sc://host:port of a Spark that sees the same paths, if none is to be started")
    args = parser.parse_args()
    steps = (args.steps or ("answers,times,memory" if args.suite == "tpch" else "answers")).split(",")
    if not set(steps) <= {"answers", "times", "memory"}:
        parser.error(f"unknown steps: {args.steps}")
    data = run_suite.tables(args.suite, args.scale)
    paths = sorted(run_suite.queries(args.suite).glob("*.sql"))
    queries = {
        path.stem: path.read_text() for path in paths if not args.queries or path.stem in args.queries.split(",")
    }
    binary = args.veer or run_suite.release_binary()

    is_right = True
    with contextlib.nullcontext(args.spark) if args.spark else spark_server() as spark:
        veer_on_spark = partial(serve, binary, "--data", data, "--spark", spark, "--set", "veer.engine=spark")
        with veer_on_spark() as server:
            if "answers" in steps:
                is_right = check_answers(queries, server.url, data)
            if "times" in steps:
                compare_times(queries, server.url, spark, data, args.runs)
        if "memory" in steps:
            with veer_on_spark() as server:
                measure_memory(server)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
