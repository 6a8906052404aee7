"""Times run_query.py against Spark's own DataFrame queries, on a warm local cluster of two executors.

python3 examples/spark/benchmark.py target/release/forseti TEXT_FILE CSV_FILE KEY_COLUMN VALUE_COLUMN
"""

import argparse
import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import run_query
from check import ENVIRONMENT, MASTER, SETTINGS
from pyspark import SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession, functions

RUN_COUNT: int = 3


@dataclass(frozen=True)
class Benchmark:
    """Two queries with the same result. The rows of `build_frame` have the columns that `command` prints."""

    name: str
    command: list[str]
    build_frame: Callable[[SparkSession], DataFrame]
    number_index: int
    has_header: bool


def create_word_count(path: str) -> Benchmark:
    def build_frame(session: SparkSession) -> DataFrame:
        words = session.read.text(path).select(functions.explode(functions.split("value", r"\s+")).alias("word"))
        return words.where("word != ''").groupBy("word").count().select("count", "word")

    return Benchmark("word count", ["wordcount", path], build_frame, number_index=0, has_header=False)


def create_grouped_p99(path: str, key: str, value: str) -> Benchmark:
    def build_frame(session: SparkSession) -> DataFrame:
        rows = session.read.csv(path, header=True)
        return rows.groupBy(key).agg(functions.percentile(functions.col(value).cast("double"), 0.99))

    command = ["stats", "-g", key, "-f", value, "-a", "p99", path]
    return Benchmark("grouped p99", command, build_frame, number_index=1, has_header=True)


def time_pair(spark: SparkContext, binary: str, benchmark: Benchmark) -> tuple[float, float]:
    """Returns the seconds that forseti and the DataFrame query take to bring the result to the driver."""
    start = time.perf_counter()
    output = run_query.run_query(spark, run_query.parse_query(benchmark.command), binary)
    middle = time.perf_counter()
    rows = benchmark.build_frame(SparkSession(spark)).collect()
    end = time.perf_counter()

    lines = output.split(b"\n")[benchmark.has_header : -1]
    actual = len(lines), math.fsum(float(line.split(b"\t")[benchmark.number_index]) for line in lines)
    expected = len(rows), math.fsum(row[benchmark.number_index] for row in rows)
    if not all(map(math.isclose, actual, expected)):
        raise AssertionError(f"{benchmark.name}: row count and sum are {actual}, expected {expected}")
    return middle - start, end - middle


def start_cluster() -> SparkContext:
    os.environ.update(ENVIRONMENT)
    # The default of 200 shuffle partitions would slow the DataFrame queries down on two cores.
    settings = {**SETTINGS, "spark.executor.cores": "1", "spark.sql.shuffle.partitions": "2"}
    spark = SparkContext(MASTER, "forseti benchmark", conf=SparkConf().setAll(list(settings.items())))
    spark.addPyFile(run_query.__file__)
    return spark


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("forseti", "text_file", "csv_file"):
        parser.add_argument(name, type=os.path.abspath)
    parser.add_argument("key_column")
    parser.add_argument("value_column")
    args = parser.parse_args()
    word_count = create_word_count(args.text_file)
    grouped_p99 = create_grouped_p99(args.csv_file, args.key_column, args.value_column)
    with start_cluster() as spark:
        for benchmark in (word_count, grouped_p99):
            # The first pair warms up the JVMs and the page cache.
            pairs = [time_pair(spark, args.forseti, benchmark) for _ in range(RUN_COUNT + 1)][1:]
            forseti_time, spark_time = (statistics.median(times) for times in zip(*pairs, strict=True))
            ratio = spark_time / forseti_time
            print(f"{benchmark.name}: forseti {forseti_time:.2f} s, DataFrame {spark_time:.2f} s, {ratio:.1f}x")


if __name__ == "__main__":
    main()
