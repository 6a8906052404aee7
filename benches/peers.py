#!/usr/bin/env python3
"""Runs one job on an embedded engine: peers.py ENGINE JOB FILE OUT

The table goes to OUT, as forseti would print it. The last line on stderr is the seconds that the query took, without
starting Python or loading the engine. The engines come from `pip install chdb duckdb polars`; a missing one is status 127.

`peers.py ENGINE` runs one job for each line of stdin, which is the JSON array [JOB, FILE, OUT]. On stdout it prints an
empty line when a query starts, and its seconds when it ends.
"""

import functools
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import field_queries
import group_queries
import record_queries
import word_queries
from field_queries import Query

QUERIES: dict[str, Query] = word_queries.QUERIES | field_queries.QUERIES | group_queries.QUERIES | record_queries.QUERIES


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@functools.cache
def connect_clickhouse(chdb: ModuleType) -> Any:
    cursor = chdb.connect(":memory:")
    cursor.query("SELECT 1")
    return cursor


def clickhouse(chdb: ModuleType, job: Query, file: str, out: str) -> Callable[[], object]:
    cursor: Any = connect_clickhouse(chdb)
    query: str = job.clickhouse.replace("{file}", literal(file))
    return lambda: cursor.query(f"{query} INTO OUTFILE {literal(out)} TRUNCATE FORMAT TSVRaw")


def duckdb(module: ModuleType, job: Query, file: str, out: str) -> Callable[[], object]:
    cursor: Any = module.connect()
    cursor.execute("SET enable_progress_bar = false")
    query: str = job.duckdb.replace("{file}", literal(file))
    options: str = "FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false"
    return lambda: cursor.execute(f"COPY ({query}) TO {literal(out)} ({options})")


def polars(pl: ModuleType, job: Query, file: str, out: str) -> Callable[[], object]:
    return lambda: job.polars(pl, file).sink_csv(out, separator="\t", include_header=False, quote_style="never")


ENGINES: dict[str, tuple[str, Callable[[ModuleType, Query, str, str], Callable[[], object]]]] = {
    "ClickHouse": ("chdb", clickhouse),
    "DuckDB": ("duckdb", duckdb),
    "Polars": ("polars", polars),
}


def prepare_query(engine: str, job: str, file: str, out: str) -> Callable[[], object]:
    try:
        module: ModuleType = importlib.import_module(ENGINES[engine][0])
    except ModuleNotFoundError:
        sys.exit(127)
    files: str = f"{file}/*" if os.path.isdir(file) else file
    return ENGINES[engine][1](module, QUERIES[job], files, out)


def time_query(query: Callable[[], object]) -> float:
    start = time.perf_counter()
    query()
    return time.perf_counter() - start


def serve_requests(engine: str) -> None:
    for request in sys.stdin:
        query = prepare_query(engine, *json.loads(request))
        print(flush=True)
        seconds = time_query(query)
        # The connection is closed before the reply, so that this does not overlap the next candidate's run.
        del query
        print(seconds, flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        serve_requests(sys.argv[1])
    elif len(sys.argv) == 5:
        print(time_query(prepare_query(*sys.argv[1:])), file=sys.stderr)
    else:
        sys.exit(__doc__)
