"""What `wordcount` and `merge` compute, in each engine's language."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from field_queries import CLICKHOUSE_LINES, DUCKDB_LINES, Query, freq

DUCKDB_SPLIT: str = "string_split(replace(replace(replace(LINE, chr(9), ' '), chr(11), ' '), chr(12), ' '), ' ')"
DUCKDB_WORDS: str = DUCKDB_SPLIT.replace("LINE", "line")


def words(clickhouse: str, duckdb: str, polars: Callable[[ModuleType, Any], Any]) -> Query:
    """Counts the items of three expressions that each make a list of a line."""

    def keys(pl: ModuleType, file: str) -> Any:
        return pl.scan_lines(file).select(k=polars(pl, pl.col("line"))).explode("k").filter(pl.col("k") != "")

    return freq(
        f"SELECT arrayJoin({clickhouse}) AS k FROM {CLICKHOUSE_LINES}",
        f"SELECT k FROM (SELECT unnest({duckdb}) AS k FROM {DUCKDB_LINES}) WHERE k <> ''",
        keys,
    )


def split(_pl: ModuleType, line: Any) -> Any:
    return line.str.replace_many(["\t", "\v", "\f", "\r"], [" "] * 4).str.split(" ")


def word_pairs(pl: ModuleType, line: Any) -> Any:
    word: Any = pl.element()
    return split(pl, line).list.filter(word != "").list.eval(word + " " + word.shift(-1))


def merge(pl: ModuleType, file: str) -> Any:
    schema: dict[str, Any] = {"n": pl.UInt64, "k": pl.String}
    sums: Any = pl.scan_csv(file, separator="\t", has_header=False, schema=schema, quote_char=None).group_by("k").sum()
    return sums.select("n", "k").sort(["n", "k"], descending=[True, False])


PLAIN: Query = words("splitByWhitespace(line)", DUCKDB_WORDS, split)

QUERIES: dict[str, Query] = {
    "wordcount": PLAIN,
    "top": Query(f"{PLAIN.clickhouse} LIMIT 10", f"{PLAIN.duckdb} LIMIT 10", lambda pl, file: PLAIN.polars(pl, file).head(10)),
    "lowercase": words(
        "splitByWhitespace(lowerUTF8(line))",
        DUCKDB_SPLIT.replace("LINE", "lower(line)"),
        lambda pl, line: split(pl, line.str.to_lowercase()),
    ),
    # These know only ASCII's letters, which is faster, and enough for English.
    "letters": words(
        "alphaTokens(line)", "regexp_extract_all(line, '[A-Za-z]+')", lambda _pl, line: line.str.extract_all("[A-Za-z]+")
    ),
    "word-pairs": words(
        "arrayMap((a, b) -> concat(a, ' ', b), arrayPopBack(splitByWhitespace(line) AS w), arrayPopFront(w))",
        f"flatten([[w[i] || ' ' || w[i + 1] FOR i IN range(1, len(w))] FOR w IN [list_filter({DUCKDB_WORDS}, lambda x: x <> '')]])",
        word_pairs,
    ),
    "merge": Query(
        "SELECT sum(c) AS n, k FROM file({file}, TSVRaw, 'c UInt64, k String') GROUP BY k ORDER BY n DESC, k",
        """SELECT sum(c) AS n, k FROM read_csv({file}, delim = chr(9), quote = '', header = false, auto_detect = false,
            columns = struct_pack(c := 'UBIGINT', k := 'VARCHAR')) GROUP BY k ORDER BY n DESC, k""",
        merge,
    ),
}
