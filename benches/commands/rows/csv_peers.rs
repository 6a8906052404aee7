//! xan and Miller, the peers that read only delimited text.

use crate::benchmark::Benchmark;
use crate::candidate::{CSV_FILE, FILE};
use crate::output_check::OutputCheck;

/// Adds xan, in its parallel mode, and Miller to a row that counts the values of a CSV file with a header.
///
/// `column` counts from 1. Both peers skip the header line, because a generated file's column names are arbitrary.
pub fn add_freq_peers(benchmark: Benchmark, column: usize) -> Benchmark {
    let xan_script = format!(
        r#"xan parallel freq -A -s {} "$0" | xan select count,value | xan behead | xan fmt --tabs --quote-never"#,
        column - 1
    );
    let miller_command = format!(
        "mlr --icsv --otsv --implicit-csv-header --headerless-tsv-output --infer-none filter NR>1 \
         then count-distinct -f {column} then reorder -f count then sort -nr count"
    );
    let benchmark = benchmark.with_peer("xan", OutputCheck::UnorderedLines, &["sh", "-c", &xan_script, CSV_FILE]);
    add_miller(benchmark, OutputCheck::UnorderedLines, &miller_command)
}

/// Adds xan and Miller to a row that computes the count, minimum, mean and maximum of a column for each group.
///
/// The columns count from 1.
pub fn add_stats_peers(
    benchmark: Benchmark,
    delimiter: &str,
    has_header: bool,
    group_column: usize,
    value_column: usize,
) -> Benchmark {
    let (xan_group, xan_value) = ((group_column - 1).to_string(), format!("col({})", value_column - 1));
    let aggregates = format!("count() as n, min({xan_value}) as a, mean({xan_value}) as b, max({xan_value}) as c");
    let mut xan_command = vec!["xan", "parallel", "groupby", "-d", delimiter, &xan_group, &aggregates, CSV_FILE];
    xan_command.extend((!has_header).then_some("-n"));
    let miller_command = format!(
        "mlr --icsv --otsv --ifs {delimiter} --implicit-csv-header {}stats1 -a count,min,mean,max -f {value_column} \
         -g {group_column} then sort -f {group_column}",
        if has_header { "filter NR>1 then " } else { "" }
    );
    let benchmark = benchmark.with_peer("xan", OutputCheck::RoundedTable, &xan_command);
    add_miller(benchmark, OutputCheck::RoundedTable, &miller_command)
}

/// Adds xan and Miller to `stats -g KEYS -f FIELDS -a AGGREGATES` on a CSV file with a header.
pub fn add_group_peers(benchmark: Benchmark, keys: &str, fields: &str, aggregates: &str) -> Benchmark {
    let xan_aggregates = aggregates.replace("distinct", "cardinality").replace("stddev", "stddev_sample");
    let calls =
        fields.split(',').flat_map(|field| xan_aggregates.split(',').map(move |name| format!("{name}({field})")));
    let xan_command = ["xan", "parallel", "groupby", keys, &calls.collect::<Vec<_>>().join(", "), CSV_FILE];
    let miller_aggregates = aggregates.replace("distinct", "distinct_count");
    let miller_command = format!("mlr --icsv --otsv stats1 -i -a {miller_aggregates} -f {fields} -g {keys}");
    let benchmark = benchmark.with_peer("xan", OutputCheck::RoundedTable, &xan_command);
    add_miller(benchmark, OutputCheck::RoundedTable, &miller_command)
}

/// Adds Miller, whose `command` has a space between arguments and lacks only the input.
pub fn add_miller(benchmark: Benchmark, check: OutputCheck, command: &str) -> Benchmark {
    benchmark.with_peer("Miller", check, &Vec::from_iter(command.split(' ').chain([FILE])))
}
