"""Counts words across a Spark cluster, with forseti doing the counting.

Each task runs `forseti wordcount --shard I/N` on an executor, and Spark's shuffle adds the tables up. Every executor
needs forseti, and must see the input at the same path, as on a shared file system.

    spark-submit examples/spark/wordcount.py --shards 64 --output counts.tsv /shared/books
"""

import argparse
import operator
import subprocess
from collections.abc import Iterator

from pyspark import RDD, SparkContext, TaskContext


def count_shard(forseti: str, paths: list[str], shard: int, shards: int) -> Iterator[tuple[bytes, int]]:
    """The counts of one shard. If forseti fails, so does the task, and Spark discards what it yielded."""
    cpus: int = TaskContext.get().cpus()
    command: list[str] = [forseti, "wordcount", "--shard", f"{shard}/{shards}", "-j", str(cpus), "--", *paths]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
        for row in child.stdout:
            count, _, word = row[:-1].partition(b"\t")
            yield word, int(count)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)


def word_counts(spark: SparkContext, forseti: str, paths: list[str], shards: int) -> RDD[tuple[bytes, int]]:
    """Each word with its count, in no order."""

    def count(shard: int) -> Iterator[tuple[bytes, int]]:
        return count_shard(forseti, paths, shard, shards)

    return spark.parallelize(range(1, shards + 1), shards).flatMap(count).reduceByKey(operator.add)


def print_order(row: tuple[bytes, int]) -> tuple[int, bytes]:
    """The order of forseti's own tables: largest count first, then by bytes."""
    return -row[1], row[0]


def main() -> None:
    parser: argparse.ArgumentParser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", metavar="FILE", help="a file or folder, by its absolute path")
    # spark-submit mixes the driver's messages into its stdout, so the table goes to a file.
    parser.add_argument("--output", required=True, metavar="FILE", help="where to write the table, on the driver")
    parser.add_argument("--shards", type=int, help="how many tasks to run (default: one for each core of the cluster)")
    parser.add_argument("--forseti", default="forseti", help="the command on the executors")
    args: argparse.Namespace = parser.parse_args()
    with SparkContext(appName="forseti wordcount") as spark:
        counts: RDD[tuple[bytes, int]] = word_counts(
            spark, args.forseti, args.paths, args.shards or spark.defaultParallelism
        )
        rows: Iterator[tuple[bytes, int]] = counts.sortBy(print_order).toLocalIterator()
        with open(args.output, "wb") as table:
            table.writelines(b"%d\t%s\n" % (count, word) for word, count in rows)


if __name__ == "__main__":
    main()
