"""What `freq` and `stats` compute, in each engine's language: a ClickHouse query, a DuckDB query and a Polars plan."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

Plan = Callable[[ModuleType, str], Any]


class Query(NamedTuple):
    """One question in each engine's language. In SQL, `{file}` is the input as a string literal."""

    clickhouse: str
    duckdb: str
    polars: Plan


CLICKHOUSE_LINES: str = "file({file}, LineAsString)"
DUCKDB_LINES: str = """read_csv({file}, columns = struct_pack(line := 'VARCHAR'), delim = chr(1) || chr(2),
    quote = '', escape = '', header = false, auto_detect = false, strict_mode = false)"""


def freq(clickhouse: str, duckdb: str, keys: Plan) -> Query:
    """Counts the rows of three queries that give keys."""

    def polars(pl: ModuleType, file: str) -> Any:
        rows: Any = keys(pl, file)
        names: list[str] = rows.collect_schema().names()
        counts: Any = rows.group_by(names).len().select("len", *names)
        return counts.sort(["len", *names], descending=[True] + [False] * len(names))

    count: str = "SELECT count(*) AS n, k FROM (KEYS) GROUP BY k ORDER BY n DESC, k"
    return Query(count.replace("KEYS", clickhouse), count.replace("KEYS", duckdb), polars)


def of_lines(clickhouse: str, duckdb: str, key: Callable[[Any], Any]) -> Query:
    def keys(pl: ModuleType, file: str) -> Any:
        return pl.scan_lines(file).select(k=key(pl.col("line"))).drop_nulls()

    return freq(f"SELECT {clickhouse} AS k FROM {CLICKHOUSE_LINES}", f"SELECT {duckdb} AS k FROM {DUCKDB_LINES}", keys)


def csv_column(number: int, lowercase: bool = False) -> Query:
    def keys(pl: ModuleType, file: str) -> Any:
        key: Any = pl.nth(number - 1).str.to_lowercase() if lowercase else pl.nth(number - 1)
        return pl.scan_csv(file, has_header=False, skip_rows=1, infer_schema=False).select(key)

    columns: str = ", ".join(f"c{n} String" for n in range(1, number + 1))
    return freq(
        f"""SELECT {"lowerUTF8" * lowercase}(c{number}) AS k FROM file({{file}}, CSV, '{columns}')
            SETTINGS input_format_csv_detect_header = 0,
            input_format_csv_skip_first_lines = 1, input_format_csv_allow_variable_number_of_columns = 1""",
        f"SELECT {'lower' * lowercase}(#{number}) AS k FROM read_csv({{file}}, header = true, all_varchar = true)",
        keys,
    )


def json_member(outer: str, inner: str, number: bool) -> Query:
    def keys(pl: ModuleType, file: str) -> Any:
        schema: dict[str, Any] = {outer: pl.Struct({inner: pl.Int64 if number else pl.String})}
        return pl.scan_ndjson(file, schema=schema).select(pl.col(outer).struct.field(inner).cast(pl.String))

    return freq(
        f"SELECT {outer}.{inner} AS k FROM file({{file}}, JSONEachRow, '{outer} Tuple({inner} String)')",
        f"""SELECT "{outer}".{inner} AS k FROM read_ndjson({{file}},
            columns = struct_pack("{outer}" := 'STRUCT({inner} VARCHAR)'))""",
        keys,
    )


def stats(separator: str, header: bool, names: list[str], quantiles: bool) -> Query:
    """Summarises column `v` by column `k`."""

    def polars(pl: ModuleType, file: str) -> Any:
        schema: dict[str, Any] = {name: pl.Float64 if name == "v" else pl.String for name in names}
        rows: Any = pl.scan_csv(file, separator=separator, has_header=False, skip_rows=int(header), schema=schema, quote_char=None)
        v: Any = pl.col("v")
        wanted: list[Any] = [v.median(), v.quantile(0.99, "linear")] if quantiles else [v.count(), v.min(), v.mean(), v.max()]
        return rows.group_by("k").agg(each.alias(f"a{n}") for n, each in enumerate(wanted)).sort("k")

    plain: str = "count(v), min(v), avg(v), max(v)"
    structure: str = ", ".join(f"{name} {'Float64' if name == 'v' else 'String'}" for name in names)
    columns: str = ", ".join(f"{name} := '{'DOUBLE' if name == 'v' else 'VARCHAR'}'" for name in names)
    return Query(
        f"""SELECT k, {"quantilesExactInclusive(0.5, 0.99)(v)" if quantiles else plain}
            FROM file({{file}}, CSV, '{structure}') GROUP BY k ORDER BY k
            SETTINGS format_csv_delimiter = '{separator}', input_format_csv_skip_first_lines = {int(header)}""",
        f"""SELECT k, {"quantile_cont(v, [0.5, 0.99])" if quantiles else plain}
            FROM read_csv({{file}}, delim = '{separator}', header = {header}, quote = '', auto_detect = false,
                columns = struct_pack({columns})) GROUP BY k ORDER BY k""",
        polars,
    )


def address(line: Any) -> Any:
    return line.str.splitn(" ", 2).struct[0]


def status(line: Any) -> Any:
    return line.str.splitn('" ', 2).struct[1].str.head(3)


def pair(line: Any) -> Any:
    return address(line) + "\t" + line.str.split_exact(" ", 9).struct[8]


def versions(pl: ModuleType, file: str) -> Any:
    return pl.scan_lines(file).select(k=pl.col("line").str.extract(r"Chrome/(\d+)")).drop_nulls()


def firefox_addresses(pl: ModuleType, file: str) -> Any:
    return pl.scan_lines(file).filter(pl.col("line").str.contains("Firefox", literal=True)).select(k=address(pl.col("line")))


QUERIES: dict[str, Query] = {
    "stations": stats(";", False, ["k", "v"], quantiles=False),
    "quantiles": stats(";", False, ["k", "v"], quantiles=True),
    "floats": stats(",", True, ["id", "url", "k", "v"], quantiles=False),
    "connections": json_member("connections", "active", number=True),
    "countries": json_member("user", "country", number=False),
    "lines": of_lines("line", "line", lambda line: line),
    "addresses": of_lines("substring(line, 1, position(line, ' ') - 1)", "split_part(line, ' ', 1)", address),
    "statuses": of_lines("substring(line, position(line, '\" ') + 2, 3)", "split_part(line, '\" ', 2)[:3]", status),
    "pairs": of_lines(
        "concat((splitByChar(' ', line, 9) AS words)[1], '\\t', words[9])",
        "split_part(line, ' ', 1) || chr(9) || split_part(line, ' ', 9)",
        pair,
    ),
    "versions": freq(
        f"SELECT extract(line, 'Chrome/([0-9]+)') AS k FROM {CLICKHOUSE_LINES} WHERE k != ''",
        f"SELECT regexp_extract(line, 'Chrome/([0-9]+)', 1) AS k FROM {DUCKDB_LINES} WHERE k <> ''",
        versions,
    ),
    "matching": freq(
        f"SELECT substring(line, 1, position(line, ' ') - 1) AS k FROM {CLICKHOUSE_LINES} WHERE line LIKE '%Firefox%'",
        f"SELECT split_part(line, ' ', 1) AS k FROM {DUCKDB_LINES} WHERE contains(line, 'Firefox')",
        firefox_addresses,
    ),
    "csv-3-lowercase": csv_column(3, lowercase=True),
    **{f"csv-{number}": csv_column(number) for number in (1, 2, 3, 70)},
}
