"""The group-by queries of db-benchmark, in each engine's language."""

from types import ModuleType
from typing import Any

from field_queries import Query

# Each column's type in ClickHouse, DuckDB and Polars.
TEXT: tuple[str, str, str] = ("String", "VARCHAR", "String")
INTEGER: tuple[str, str, str] = ("Int32", "INTEGER", "Int32")
FLOAT: tuple[str, str, str] = ("Float64", "DOUBLE", "Float64")
COLUMN_TYPES: dict[str, tuple[str, str, str]] = {
    **dict.fromkeys(["id1", "id2", "id3"], TEXT),
    **dict.fromkeys(["id4", "id5", "id6", "v1", "v2"], INTEGER),
    "v3": FLOAT,
}

# The aggregates that an engine spells differently. In SQL, `{}` is the field.
CLICKHOUSE_CALLS: dict[str, str] = {
    "mean": "avg({})",
    "median": "quantileExactInclusive(0.5)({})",
    "stddev": "stddevSamp({})",
    "distinct": "uniqExact({})",
}
DUCKDB_CALLS: dict[str, str] = {"distinct": "count(DISTINCT {})"}
POLARS_METHODS: dict[str, str] = {"stddev": "std", "distinct": "n_unique"}


def build_group_query(keys: str, fields: str, aggregates: str) -> Query:
    """Builds the equivalent of `stats -g KEYS -f FIELDS -a AGGREGATES`, whose arguments are comma-separated lists."""
    calls = [(name, field) for field in fields.split(",") for name in aggregates.split(",")]

    def build_plan(pl: ModuleType, file: str) -> Any:
        schema = {name: getattr(pl, types[2]) for name, types in COLUMN_TYPES.items()}
        columns = [getattr(pl.col(field), POLARS_METHODS.get(name, name))().alias(f"{field}_{name}") for name, field in calls]
        return pl.scan_csv(file, schema=schema).group_by(keys.split(",")).agg(columns).sort(keys.split(","))

    clickhouse_calls = ", ".join(CLICKHOUSE_CALLS.get(name, name + "({})").format(field) for name, field in calls)
    clickhouse_columns = ", ".join(f"{name} {types[0]}" for name, types in COLUMN_TYPES.items())
    duckdb_calls = ", ".join(DUCKDB_CALLS.get(name, name + "({})").format(field) for name, field in calls)
    duckdb_columns = ", ".join(f"{name} := '{types[1]}'" for name, types in COLUMN_TYPES.items())
    grouping = f"GROUP BY {keys} ORDER BY {keys}"
    return Query(
        f"SELECT {keys}, {clickhouse_calls} FROM file({{file}}, CSVWithNames, '{clickhouse_columns}') {grouping}",
        f"""SELECT {keys}, {duckdb_calls} FROM read_csv({{file}}, header = true, auto_detect = false,
            columns = struct_pack({duckdb_columns})) {grouping}""",
        build_plan,
    )


GROUP_ARGUMENTS: list[tuple[str, str, str]] = [
    ("id1", "v1", "sum"),
    ("id1,id2", "v1", "sum"),
    ("id3", "v1,v3", "sum,mean"),
    ("id4", "v1,v2,v3", "mean"),
    ("id6", "v1,v2,v3", "sum"),
    ("id4,id5", "v3", "median"),
    ("id3", "v1,v2", "min,max"),
    ("id4,id5", "v3", "stddev"),
    ("id1", "id6", "distinct"),
]

QUERIES: dict[str, Query] = {
    f"groups-{number}": build_group_query(*arguments) for number, arguments in enumerate(GROUP_ARGUMENTS, 1)
}
