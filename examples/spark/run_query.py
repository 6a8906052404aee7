"""Runs a forseti wordcount, freq or stats command line on a Spark cluster.

    spark-submit examples/spark/run_query.py --output p99.tsv -- stats -g route -f ms -a p99 /shared/requests

Each task runs the query on one shard and yields its partial state, and a tree of `forseti merge` tasks combines the
states. Spark keeps the output of exactly one attempt of a task, so a retried or speculative task is counted once.
The executors need forseti. They and the driver must see the input at the same path.
"""

import argparse
import math
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pyspark import RDD, SparkContext

MIB: int = 1 << 20
# A smaller shard takes less time than Spark needs to schedule its task.
MIN_SHARD_SIZE: int = 32 * MIB
# Limits the work that a failed task loses and that a slow executor holds.
MAX_SHARD_SIZE: int = 1024 * MIB
# Files pass through Spark's shuffle in chunks, so that neither Python nor the JVM holds a whole one.
CHUNK_SIZE: int = MIB
DEFAULT_FAN_IN: int = 16

JOBS: tuple[str, ...] = ("wordcount", "freq", "stats")
# The options that rank and format the result, and so belong to the last merge, with the number of values of each.
RESULT_OPTIONS: dict[str, int] = {
    "--top": 1,
    "--min-count": 1,
    "--sort": 1,
    "--reverse": 0,
    "--round": 1,
    "--format": 1,
}

# The index of a file among the outputs of one stage, an offset in that file, and the bytes at that offset.
Chunk = tuple[int, tuple[int, bytes]]


@dataclass(frozen=True)
class Query:
    """A forseti command line, divided between the shards and the last merge."""

    job: str
    shard_args: list[str]
    result_args: list[str]


@dataclass(frozen=True)
class TaskSettings:
    """How a task runs forseti."""

    binary: str
    working_directory: str
    cpu_count: int
    # The memory that an executor has outside its JVM heap, in bytes.
    executor_memory: int
    # None if an executor uses every core of its machine.
    executor_cores: int | None


def parse_query(command_line: Sequence[str]) -> Query:
    """Splits `command_line`, which starts with the job's name. Raises ValueError if it cannot run on a cluster."""
    if not command_line or command_line[0] not in JOBS:
        raise ValueError(f"the command must start with one of {', '.join(JOBS)}")
    query = Query(command_line[0], [], [])
    args = iter(command_line[1:])
    for arg in args:
        name, separator, _ = arg.partition("=")
        if arg == "--":
            query.shard_args.extend([arg, *args])
        elif name in ("--shard", "--output"):
            raise ValueError(f"{name} cannot be part of the command; use --shards or --output before the job's name")
        elif name in RESULT_OPTIONS:
            query.result_args.append(arg)
            if RESULT_OPTIONS[name] and not separator:
                query.result_args.append(next(args, ""))
        else:
            query.shard_args.append(arg)
    return query


def list_input_paths(query: Query) -> list[Path]:
    """Returns the arguments that name a file or directory."""
    return [Path(arg) for arg in query.shard_args if os.path.exists(arg)]


def measure_input_size(query: Query) -> int:
    files = (file for path in list_input_paths(query) for file in (path, *path.rglob("*")))
    return sum(file.stat().st_size for file in files if file.is_file())


def choose_shard_count(input_size: int, task_slot_count: int) -> int:
    """Returns a shard per task slot, or as many more or fewer as the limits on a shard's size require."""
    return max(1, min(task_slot_count, input_size // MIN_SHARD_SIZE), math.ceil(input_size / MAX_SHARD_SIZE))


def parse_spark_memory(text: str) -> int:
    """Parses one of Spark's memory settings as bytes. A number without a unit is MiB."""
    number = text.lower().rstrip("bkmgt")
    return int(number) << 10 * "bkmgt".index(text.lower()[len(number) :][:1] or "m")


def read_task_settings(spark: SparkContext, binary: str) -> TaskSettings:
    settings = dict(spark.getConf().getAll())
    heap_size = parse_spark_memory(settings.get("spark.executor.memory", "1g"))
    default_overhead = max(384 * MIB, int(heap_size * float(settings.get("spark.executor.memoryOverheadFactor", 0.1))))
    memory = settings.get("spark.executor.pyspark.memory") or settings.get("spark.executor.memoryOverhead")
    cores = settings.get("spark.executor.cores")
    return TaskSettings(
        binary=binary,
        working_directory=os.getcwd(),
        cpu_count=int(settings.get("spark.task.cpus", 1)),
        executor_memory=parse_spark_memory(memory) if memory else default_overhead,
        executor_cores=int(cores) if cores else None,
    )


def get_temp_directory() -> str:
    """Returns the executor's scratch directory, which Spark removes when the application ends."""
    return os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")[0]


def run_forseti(settings: TaskSettings, job: str, args: list[str], output_index: int) -> Iterator[Chunk]:
    """Yields the output of one forseti job. If the job fails, so does the task, and Spark discards its chunks."""
    task_memory = settings.executor_memory * settings.cpu_count // (settings.executor_cores or os.cpu_count() or 1)
    # As in forseti's own default, tables get half of the memory. Tasks share a machine, so none may pin its workers.
    resources = [f"--jobs={settings.cpu_count}", f"--memory={task_memory // 2}", "--pin=off"]
    command = [settings.binary, job, *resources, f"--temp-dir={get_temp_directory()}", *args]
    directory = settings.working_directory if os.path.isdir(settings.working_directory) else None
    # Reading a write-only stdin fails, so a command without files is an error instead of an empty result.
    with open(os.devnull, "wb") as stdin, tempfile.TemporaryFile(dir=get_temp_directory()) as stderr:
        with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, cwd=directory) as child:
            assert child.stdout is not None
            offset = 0
            while data := child.stdout.read(CHUNK_SIZE):
                yield output_index, (offset, data)
                offset += len(data)
        stderr.seek(0)
        messages = stderr.read().decode(errors="replace")
    if child.returncode != 0:
        raise RuntimeError(f"{shlex.join(command)} exited with status {child.returncode}: {messages}")
    sys.stderr.write(messages)


def run_shard(settings: TaskSettings, query: Query, shard_count: int, index: int) -> Iterator[Chunk]:
    args = [f"--shard={index + 1}/{shard_count}", "--format=partial", *query.shard_args]
    return run_forseti(settings, query.job, args, index)


def merge_states(settings: TaskSettings, args: list[str], index: int, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Reassembles the partial states in `chunks`, which arrive in any order, and yields their merge."""
    with tempfile.TemporaryDirectory(dir=get_temp_directory()) as directory:
        for state_index, (offset, data) in chunks:
            path = Path(directory, f"state-{state_index}")
            path.touch()
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(data)
        yield from run_forseti(settings, "merge", [*args, *map(str, Path(directory).iterdir())], index)


def run_query(
    spark: SparkContext, query: Query, binary: str, shard_count: int | None = None, fan_in: int = DEFAULT_FAN_IN
) -> bytes:
    """Returns the bytes that the query would print on one machine."""
    settings = read_task_settings(spark, binary)
    state_count = shard_count or choose_shard_count(measure_input_size(query), spark.defaultParallelism)
    shards = spark.parallelize(range(state_count), state_count)
    chunks: RDD[Chunk] = shards.flatMap(partial(run_shard, settings, query, state_count))
    while True:
        state_count = math.ceil(state_count / fan_in)
        args = query.result_args if state_count == 1 else ["--format=partial"]
        groups = chunks.partitionBy(state_count, lambda state_index: state_index // fan_in)
        chunks = groups.mapPartitionsWithIndex(partial(merge_states, settings, args))
        if state_count == 1:
            return b"".join(data for _, (_, data) in chunks.collect())


def check_paths(input_paths: list[Path], output_path: Path) -> None:
    """Raises ValueError for an error in the paths, so that it is reported before the cluster starts."""
    if not input_paths:
        raise ValueError("the command names no file or directory that exists on the driver")
    if output_path.is_dir() or not os.access(output_path if output_path.exists() else output_path.parent, os.W_OK):
        raise ValueError(f"cannot write {output_path}")
    if output_path.exists() and any(output_path.resolve().is_relative_to(path.resolve()) for path in input_paths):
        raise ValueError(f"{output_path} is also an input")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    # spark-submit mixes the driver's messages into its stdout, so the result goes to a file.
    parser.add_argument("--output", required=True, type=Path, metavar="FILE", help="the result file, on the driver")
    parser.add_argument("--shards", type=int, metavar="N", help="the number of shards (default: from the input's size)")
    parser.add_argument("--forseti", default="forseti", metavar="PATH", help="the forseti binary on the executors")
    parser.add_argument("command", nargs="+", metavar="ARG", help="after --, the job, its options and its files")
    args = parser.parse_args()
    try:
        query = parse_query(args.command)
        check_paths(list_input_paths(query), args.output)
        if args.shards is not None and args.shards < 1:
            raise ValueError(f"--shards must be at least 1, got {args.shards}")
    except ValueError as error:
        parser.error(str(error))
    with SparkContext(appName=f"forseti {query.job}") as spark:
        result = run_query(spark, query, args.forseti, args.shards)
    args.output.write_bytes(result)


if __name__ == "__main__":
    main()
