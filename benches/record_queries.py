"""The engines' equivalents of the queries that use steps, `select`, `dedup` and `wordcount -f`."""

from pathlib import Path
from types import ModuleType
from typing import Any

from field_queries import CLICKHOUSE_LINES, DUCKDB_LINES, Query, address, freq, of_lines, status
from word_queries import DUCKDB_WORDS, split

GROUPS_STRUCTURE: str = "id1 String, id2 String, id3 String, id4 Int32, id5 Int32, id6 Int32, v1 Int32, v2 Int32, v3 String"
WHITESPACE_WORD: str = r"[^ \t\n\x0b\x0c\r]+"
STOP_WORDS: tuple[str, ...] = tuple(Path(__file__).with_name("stop_words.txt").read_text().split())


def scan_content_words(pl: ModuleType, file: str) -> Any:
    words = pl.scan_lines(file).select(k=split(pl, pl.col("line"))).explode("k")
    return words.filter(~pl.col("k").is_in(["", *STOP_WORDS]))


def scan_not_found_paths(pl: ModuleType, file: str) -> Any:
    line = pl.col("line")
    return pl.scan_lines(file).filter(status(line) == "404").select(k=line.str.split_exact(" ", 7).struct[6])


def scan_hourly_visitors(pl: ModuleType, file: str) -> Any:
    line = pl.col("line")
    time = line.str.splitn("[", 2).struct[1].str.head(26).str.to_datetime("%d/%b/%Y:%H:%M:%S %z")
    visits = pl.scan_lines(file).select(hour=time.dt.truncate("1h"), ip=address(line))
    return visits.group_by("hour").agg(pl.len(), pl.col("ip").n_unique()).sort("hour")


def scan_document_words(pl: ModuleType, file: str) -> Any:
    texts = pl.scan_ndjson(file, schema={"text": pl.String})
    return texts.select(k=pl.col("text").str.extract_all(WHITESPACE_WORD)).explode("k").drop_nulls()


def scan_distinct_document_words(pl: ModuleType, file: str) -> Any:
    texts = pl.scan_ndjson(file, schema={"text": pl.String})
    return texts.select(k=pl.col("text").str.extract_all(WHITESPACE_WORD).list.unique()).explode("k").drop_nulls()


def scan_tags(pl: ModuleType, file: str) -> Any:
    return pl.scan_ndjson(file, schema={"tags": pl.List(pl.String)}).explode("tags")


def scan_sorted_rows(pl: ModuleType, file: str) -> Any:
    rows = pl.scan_csv(file, schema_overrides={"v3": pl.String}).filter(pl.col("v1") == 5).select("id3", "v3")
    return rows.sort(pl.col("v3").cast(pl.Float64), descending=True)


def scan_first_rows(pl: ModuleType, file: str) -> Any:
    return pl.scan_csv(file, infer_schema=False).unique("id3", keep="first", maintain_order=True)


def scan_selected_rows(pl: ModuleType, file: str) -> Any:
    return pl.scan_csv(file, schema_overrides={"v3": pl.String}).filter(pl.col("v1") >= 4).select("id3", "v3")


def scan_largest_rows(pl: ModuleType, file: str) -> Any:
    return pl.scan_csv(file).select("id3", "v3").top_k(10, by="v3").sort("v3", descending=True)


def scan_genres(pl: ModuleType, file: str) -> Any:
    return pl.scan_csv(file, infer_schema=False).select(k=pl.nth(2).str.split("|")).explode("k")


def scan_pages(pl: ModuleType, file: str) -> Any:
    return pl.scan_lines(file).select(k=pl.col("line").str.split_exact(" ", 7).struct[6].str.replace(r"\?.*", ""))


def scan_first_lines(pl: ModuleType, file: str) -> Any:
    return pl.scan_lines(file).unique(keep="first", maintain_order=True)


QUERIES: dict[str, Query] = {
    "not-found-paths": freq(
        f"""SELECT splitByChar(' ', line, 7)[7] AS k FROM {CLICKHOUSE_LINES}
            WHERE substring(line, position(line, '" ') + 2, 3) = '404'""",
        f"""SELECT split_part(line, ' ', 7) AS k FROM {DUCKDB_LINES} WHERE split_part(line, '" ', 2)[:3] = '404'""",
        scan_not_found_paths,
    ),
    "hourly-visitors": Query(
        f"""SELECT toStartOfHour(parseDateTime(substring(line, position(line, '[') + 1, 26), '%d/%b/%Y:%H:%i:%s %z'))
            AS hour, count(), uniqExact(substring(line, 1, position(line, ' ') - 1))
            FROM {CLICKHOUSE_LINES} GROUP BY hour ORDER BY hour""",
        f"""SELECT date_trunc('hour', strptime(split_part(line, '[', 2)[:26], '%d/%b/%Y:%H:%M:%S %z')::TIMESTAMP) AS hour,
            count(*), count(DISTINCT split_part(line, ' ', 1)) FROM {DUCKDB_LINES} GROUP BY hour ORDER BY hour""",
        scan_hourly_visitors,
    ),
    "document-words": freq(
        "SELECT arrayJoin(splitByWhitespace(text)) AS k FROM file({file}, JSONEachRow, 'text String')",
        """SELECT k FROM (SELECT unnest(string_split(replace(text, chr(10), ' '), ' ')) AS k
            FROM read_ndjson({file}, columns = struct_pack(text := 'VARCHAR'))) WHERE k <> ''""",
        scan_document_words,
    ),
    "document-frequencies": freq(
        "SELECT arrayJoin(arrayDistinct(splitByWhitespace(text))) AS k FROM file({file}, JSONEachRow, 'text String')",
        """SELECT k FROM (SELECT unnest(list_distinct(string_split(replace(text, chr(10), ' '), ' '))) AS k
            FROM read_ndjson({file}, columns = struct_pack(text := 'VARCHAR'))) WHERE k <> ''""",
        scan_distinct_document_words,
    ),
    "stop-words": freq(
        f"SELECT arrayJoin(splitByWhitespace(line)) AS k FROM {CLICKHOUSE_LINES} WHERE k NOT IN {STOP_WORDS}",
        f"SELECT k FROM (SELECT unnest({DUCKDB_WORDS}) AS k FROM {DUCKDB_LINES}) WHERE k NOT IN {('', *STOP_WORDS)}",
        scan_content_words,
    ),
    "tags": freq(
        "SELECT arrayJoin(tags) AS k FROM file({file}, JSONEachRow, 'tags Array(String)')",
        "SELECT unnest(tags) AS k FROM read_ndjson({file}, columns = struct_pack(tags := 'VARCHAR[]'))",
        scan_tags,
    ),
    "routes": of_lines(
        "substring(line, (position(line, ' route=') + 7) AS start, position(line, ' ', start) - start)",
        "split_part(split_part(line, ' route=', 2), ' ', 1)",
        lambda line: address(line.str.splitn(" route=", 2).struct[1]),
    ),
    "path-lengths": of_lines(
        "toString(length(splitByChar(' ', line, 7)[7]))",
        "strlen(split_part(line, ' ', 7))::VARCHAR",
        lambda line: line.str.split_exact(" ", 7).struct[6].str.len_bytes().cast(str),
    ),
    "sorted-rows": Query(
        f"""SELECT id3, v3 FROM file({{file}}, CSVWithNames, '{GROUPS_STRUCTURE}') WHERE v1 = 5
            ORDER BY toFloat64(v3) DESC""",
        """SELECT id3, v3 FROM read_csv({file}, header = true, types = struct_pack(v3 := 'VARCHAR')) WHERE v1 = 5
            ORDER BY v3::DOUBLE DESC""",
        scan_sorted_rows,
    ),
    "first-rows": Query(
        f"SELECT * FROM file({{file}}, CSVWithNames, '{GROUPS_STRUCTURE}') LIMIT 1 BY id3",
        "SELECT DISTINCT ON (id3) * FROM read_csv({file}, header = true, all_varchar = true)",
        scan_first_rows,
    ),
    "selected-rows": Query(
        f"SELECT id3, v3 FROM file({{file}}, CSVWithNames, '{GROUPS_STRUCTURE}') WHERE v1 >= 4",
        "SELECT id3, v3 FROM read_csv({file}, header = true, types = struct_pack(v3 := 'VARCHAR')) WHERE v1 >= 4",
        scan_selected_rows,
    ),
    "largest-rows": Query(
        "SELECT id3, v3 FROM file({file}, CSVWithNames) ORDER BY v3 DESC LIMIT 10",
        "SELECT id3, v3 FROM read_csv({file}, header = true) ORDER BY v3 DESC LIMIT 10",
        scan_largest_rows,
    ),
    "genres": freq(
        """SELECT arrayJoin(splitByChar('|', c3)) AS k FROM file({file}, CSV, 'c1 String, c2 String, c3 String')
            SETTINGS input_format_csv_detect_header = 0, input_format_csv_skip_first_lines = 1""",
        "SELECT unnest(string_split(#3, '|')) AS k FROM read_csv({file}, header = true, all_varchar = true)",
        scan_genres,
    ),
    "pages": freq(
        f"SELECT replaceRegexpAll(splitByChar(' ', line, 7)[7], '[?].*', '') AS k FROM {CLICKHOUSE_LINES}",
        f"SELECT regexp_replace(split_part(line, ' ', 7), '[?].*', '') AS k FROM {DUCKDB_LINES}",
        scan_pages,
    ),
    # ClickHouse's and DuckDB's DISTINCT do less than `dedup`, since they need not keep the input's order.
    "first-lines": Query(
        f"SELECT DISTINCT line FROM {CLICKHOUSE_LINES}", f"SELECT DISTINCT line FROM {DUCKDB_LINES}", scan_first_lines
    ),
}
