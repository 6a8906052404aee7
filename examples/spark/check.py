"""Tests wordcount.py on a real Spark cluster of two executors on 127.0.0.1. Needs Java and `pip install pyspark`.

    python3 examples/spark/check.py target/release/forseti [--time FILE]
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession, functions

import wordcount

MASTER: str = "local-cluster[2,1,1024]"
ENVIRONMENT: dict[str, str] = {
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
    "SPARK_SCALA_VERSION": "2.13",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
}
SETTINGS: dict[str, str] = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def submit(forseti: str, *args: str) -> subprocess.CompletedProcess[bytes]:
    """Runs the example as a user would."""
    command: list[str] = [f"{ENVIRONMENT['SPARK_HOME']}/bin/spark-submit", "--master", MASTER]
    command += [f"--conf={key}={value}" for key, value in SETTINGS.items()]
    return subprocess.run([*command, wordcount.__file__, "--forseti", forseti, *args], capture_output=True)


def check(forseti: str) -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as results:
        table: Path = Path(results, "counts.tsv")
        text: bytes = subprocess.check_output([forseti, "generate", "text", "--size", "4M"])
        Path(folder, "plain.txt").write_bytes(text + b"not\xffUTF-8 back\\slash")
        Path(folder, "packed.gz").write_bytes(gzip.compress(text, 1))
        done: subprocess.CompletedProcess[bytes] = submit(forseti, "--shards", "5", "--output", str(table), folder)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
        assert table.read_bytes() == subprocess.check_output([forseti, "wordcount", folder]), "the tables differ"
        print("ok: five shards add up to a single run")

        table.unlink()
        Path(folder, "packed.gz").write_bytes(gzip.compress(text, 1)[:-1000])
        done = submit(forseti, "--shards", "5", "--output", str(table), folder)
        assert done.returncode != 0 and not table.exists() and b"CalledProcessError" in done.stdout + done.stderr, done
        print("ok: a failed shard fails the job")


def time_both(forseti: str, path: str) -> None:
    """Times the example against Spark's own word count, in its faster DataFrame form, on a warm cluster."""
    with SparkContext(MASTER, "forseti timing", conf=SparkConf().setAll(list(SETTINGS.items()))) as spark:
        spark.addPyFile(wordcount.__file__)

        def with_forseti(file: str) -> int:
            return len(wordcount.word_counts(spark, forseti, [file], 2).collect())

        def spark_alone(file: str) -> int:
            lines: DataFrame = SparkSession(spark).read.text(file)
            words: DataFrame = lines.select(functions.explode(functions.split("value", r"\s+")).alias("word"))
            return len(words.where("word != ''").groupBy("word").count().collect())

        for count in (with_forseti, spark_alone):
            count(__file__)
            began: float = time.perf_counter()
            distinct: int = count(path)
            print(f"{count.__name__}: {time.perf_counter() - began:.2f} s, {distinct} distinct words", flush=True)


def main() -> None:
    parser: argparse.ArgumentParser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("forseti", type=os.path.abspath, help="the binary")
    parser.add_argument("--time", type=os.path.abspath, metavar="FILE", help="time a word count of FILE instead")
    args: argparse.Namespace = parser.parse_args()
    os.environ.update(ENVIRONMENT)
    if args.time:
        time_both(args.forseti, args.time)
    else:
        check(args.forseti)


if __name__ == "__main__":
    main()
