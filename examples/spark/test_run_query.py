"""Tests run_query.py on a local Spark cluster of two executors. Needs Linux, Java and pyspark.

FORSETI=target/release/forseti python3 examples/spark/test_run_query.py
"""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import run_query
from check import ENVIRONMENT, MASTER, SETTINGS
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext

BINARY: str = os.path.abspath(os.environ["FORSETI"])

# Wraps forseti. The first attempt of shard 5 prints its state, then kills the executor that runs it.
KILLING_WRAPPER: str = """#!/bin/sh
echo "$*" >> {directory}/attempts
{binary} "$@" || exit
case "$*" in *--shard=5/*) mkdir {directory}/killed 2> /dev/null || exit 0 ;; *) exit 0 ;; esac
pid=$PPID
until grep -qa CoarseGrainedExecutorBackend /proc/$pid/cmdline; do
    pid=$(awk '/^PPid/ {{ print $2 }}' /proc/$pid/status)
    [ "$pid" -gt 1 ] || exit 1
done
kill -KILL "$pid"
"""


def run_locally(*args: str) -> bytes:
    return subprocess.check_output([BINARY, *args])


def setUpModule() -> None:
    os.environ.update(ENVIRONMENT)
    os.chdir(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    Path("text.txt").write_bytes(run_locally("generate", "text", "--size", "4M") + b"not\xffUTF-8 back\\slash")
    Path("access.log").write_bytes(run_locally("generate", "log", "--size", "4M"))


class PlanningTest(unittest.TestCase):
    def test_result_options_go_to_last_merge(self) -> None:
        query = run_query.parse_query(["freq", "--top", "3", "-f", "1", "--sort=key", "--reverse", "--", "--top"])
        self.assertEqual(query.shard_args, ["-f", "1", "--", "--top"])
        self.assertEqual(query.result_args, ["--top", "3", "--sort=key", "--reverse"])

    def test_unsupported_command_is_rejected(self) -> None:
        for command in (["grep", "a"], ["freq", "--shard", "1/2"], ["freq", "--output=x"]):
            self.assertRaises(ValueError, run_query.parse_query, command)

    def test_shard_count_follows_input_size(self) -> None:
        for size, slot_count, expected in [(0, 8, 1), (100 << 20, 8, 3), (1 << 30, 8, 8), (100 << 30, 2, 100)]:
            self.assertEqual(run_query.choose_shard_count(size, slot_count), expected)

    def test_memory_units(self) -> None:
        self.assertEqual([run_query.parse_spark_memory(text) for text in ("2g", "2GB", "2048")], [2 << 30] * 3)


class ClusterTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        conf = SparkConf().setAll([*SETTINGS.items(), ("spark.executor.cores", "1")])
        cls.spark = cls.enterClassContext(SparkContext(MASTER, "forseti test", conf=conf))
        cls.spark.setLogLevel("OFF")
        cls.spark.addPyFile(run_query.__file__)

    def run_on_cluster(self, command: list[str], binary: str = BINARY) -> bytes:
        return run_query.run_query(self.spark, run_query.parse_query(command), binary, shard_count=7, fan_in=3)

    def test_result_equals_unsharded_output(self) -> None:
        for command in [
            "wordcount text.txt",
            "freq --log -f status,method --top 5 --format csv access.log",
            "stats --log -g status -f bytes -a mean,p99,stddev,distinct:ip --sort bytes_p99 --round 2 access.log",
        ]:
            with self.subTest(command):
                self.assertEqual(self.run_on_cluster(command.split()), run_locally(*command.split()))

    def test_killed_executor_does_not_change_result(self) -> None:
        wrapper = Path("wrapper").absolute()
        wrapper.write_text(KILLING_WRAPPER.format(directory=os.getcwd(), binary=BINARY))
        wrapper.chmod(0o755)
        command = ["wordcount", "text.txt"]
        self.assertEqual(self.run_on_cluster(command, str(wrapper)), run_locally(*command))
        self.assertGreater(Path("attempts").read_text().count("--shard=5/"), 1)

    def test_failed_shard_fails_query_with_its_message(self) -> None:
        with self.assertRaisesRegex(Py4JJavaError, "is not a number"):
            self.run_on_cluster(["stats", "-f", "1", "text.txt"])


class SubmitTest(unittest.TestCase):
    def test_spark_submit_writes_output_file(self) -> None:
        submit = [f"{ENVIRONMENT['SPARK_HOME']}/bin/spark-submit", "--master", MASTER]
        submit += [f"--conf={key}={value}" for key, value in SETTINGS.items()]
        command = ["wordcount", "--top", "10", "text.txt"]
        script = [run_query.__file__, "--forseti", BINARY, "--output", "result.tsv", "--", *command]
        result = subprocess.run([*submit, *script], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertEqual(Path("result.tsv").read_bytes(), run_locally(*command))


if __name__ == "__main__":
    unittest.main()
