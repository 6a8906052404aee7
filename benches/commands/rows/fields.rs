//! `freq` and `stats` on each format, and on inputs that nothing was tuned to.

use std::io::Write;

use forseti::lab::generate::{Rng, sample_zipf};

use super::csv_peers;
use crate::benchmark::Benchmark;
use crate::candidate::FILE;
use crate::dataset::Dataset;
use crate::output_check::OutputCheck;

const M413: Dataset = Dataset::Generated("m413.txt", &["measurements"]);
const M10K: Dataset = Dataset::Generated("m10k.txt", &["measurements", "--stations=10000"]);
const M1M: Dataset = Dataset::Generated("m1m.txt", &["measurements", "--stations=1000000"]);
pub const LOG: Dataset = Dataset::Generated("access.log", &["log"]);
pub const MOVIES: Dataset = Dataset::Records("movies.csv", append_movie);
const STATUS: Dataset = Dataset::Records("status.jsonl", append_status);
const EVENTS: Dataset = Dataset::Records("events.jsonl", append_event);
const WIDE: Dataset = Dataset::Records("wide.csv", append_wide_row);
const QUOTED: Dataset = Dataset::Records("quoted.csv", append_quoted_row);
const VISITS: Dataset = Dataset::Records("visits.csv", append_visit);
const REQUESTS: Dataset = Dataset::Records("requests.logfmt", append_request);
pub const GROUPS: Dataset = Dataset::Table("groups.csv", GROUPS_HEADER, append_group_row::<100_000>);
const GROUPS_1M: Dataset = Dataset::Table("groups-1m.csv", GROUPS_HEADER, append_group_row::<1_000_000>);

const GROUPS_HEADER: &str = "id1,id2,id3,id4,id5,id6,v1,v2,v3";
const STATIONS: &str = "stats -d ; -g 1 -f 2";

pub fn list_benchmarks() -> Vec<Benchmark> {
    let rows = [
        ("stats 413 groups", M413, STATIONS, "stations"),
        ("stats 10,000 groups", M10K, STATIONS, "stations"),
        ("freq log", LOG, "freq -f 1", "addresses"),
        ("freq csv", MOVIES, "freq --header -f 3", "csv-3"),
        ("freq jsonl", STATUS, "freq -f .connections.active", "connections"),
        ("stats million groups", M1M, STATIONS, "stations"),
        ("stats quantiles", M413, "stats -d ; -g 1 -f 2 -a median,p99", "quantiles"),
        ("stats 17-digit floats", VISITS, "stats --header -g 3 -f 4", "floats"),
        ("freq wide csv", WIDE, "freq --header -f 70", "csv-70"),
        ("freq all-quotes csv", QUOTED, "freq --header -f 3", "csv-3"),
        ("freq uuids", VISITS, "freq --header -f 1", "csv-1"),
        ("freq urls", VISITS, "freq --header -f 2", "csv-2"),
        ("freq short jsonl", EVENTS, "freq -f .user.country", "countries"),
        ("freq jsonl array", EVENTS, "freq -f .tags[]", "tags"),
        ("freq --logfmt", REQUESTS, "freq --logfmt -f route", "routes"),
        ("freq --log", LOG, "freq --log -f status", "statuses"),
        ("freq two fields", LOG, "freq -f 1,9", "pairs"),
        ("freq -e", LOG, r"freq -e Chrome/(\d+)", "versions"),
        ("freq --match", LOG, "freq -f 1 --match Firefox", "matching"),
        ("freq -i", MOVIES, "freq --header -f 3 -i", "csv-3-lowercase"),
        ("freq lines", M413, "freq", "lines"),
        ("stats groups sum", GROUPS, "stats -g id1 -f v1 -a sum", "groups-1"),
        ("stats groups two keys", GROUPS, "stats -g id1,id2 -f v1 -a sum", "groups-2"),
        ("stats groups sum and mean", GROUPS, "stats -g id3 -f v1,v3 -a sum,mean", "groups-3"),
        ("stats groups three means", GROUPS, "stats -g id4 -f v1,v2,v3 -a mean", "groups-4"),
        ("stats groups three sums", GROUPS, "stats -g id6 -f v1,v2,v3 -a sum", "groups-5"),
        ("stats groups median", GROUPS, "stats -g id4,id5 -f v3 -a median", "groups-6"),
        ("stats groups min and max", GROUPS, "stats -g id3 -f v1,v2 -a min,max", "groups-7"),
        ("stats groups stddev", GROUPS, "stats -g id4,id5 -f v3 -a stddev", "groups-8"),
        ("stats groups distinct", GROUPS, "stats -g id1 -f id6 -a distinct", "groups-9"),
        ("stats groups-1m sum and mean", GROUPS_1M, "stats -g id3 -f v1,v3 -a sum,mean", "groups-3"),
        ("stats groups-1m three sums", GROUPS_1M, "stats -g id6 -f v1,v2,v3 -a sum", "groups-5"),
    ];
    let build_benchmark = |(name, dataset, command, query): (&str, Dataset, &str, &str)| {
        let args: Vec<&str> = command.split(' ').chain([FILE]).collect();
        let benchmark = Benchmark::new(name, dataset, &args)
            .with_engines(query, if args[0] == "freq" { OutputCheck::Exact } else { OutputCheck::RoundedTable });
        match (args[0], query.strip_prefix("csv-").and_then(|column| column.parse().ok()), query) {
            ("freq", Some(column), _) => csv_peers::add_freq_peers(benchmark, column),
            ("stats", _, "stations") => csv_peers::add_stats_peers(benchmark, ";", false, 1, 2),
            ("stats", _, "floats") => csv_peers::add_stats_peers(benchmark, ",", true, 3, 4),
            ("stats", ..) if query.starts_with("groups-") => {
                csv_peers::add_group_peers(benchmark, args[2], args[4], args[6])
            }
            _ => benchmark,
        }
    };
    rows.map(build_benchmark).into()
}

fn append_line(out: &mut Vec<u8>, text: std::fmt::Arguments<'_>) {
    writeln!(out, "{text}").expect("a vector takes any bytes");
}

/// A row of db-benchmark's group-by table: four keys with 100 values, two with `GROUP_COUNT`, two integers and a float.
fn append_group_row<const GROUP_COUNT: u32>(rng: &mut Rng, out: &mut Vec<u8>) {
    let [id1, id2, id3, id4, id5, id6, v1, v2] =
        [100, 100, GROUP_COUNT, 100, 100, GROUP_COUNT, 5, 15].map(|max| rng.u32(1..=max));
    let v3 = f64::from(rng.u32(..100_000_000)) / 1e6;
    append_line(out, format_args!("id{id1:03},id{id2:03},id{id3:010},{id4},{id5},{id6},{v1},{v2},{v3}"));
}

/// A title, quoted one time in five, and a few genres.
fn append_movie(rng: &mut Rng, out: &mut Vec<u8>) {
    const GENRES: [&str; 8] = ["Action", "Adventure", "Children", "Comedy", "Crime", "Drama", "Romance", "Thriller"];
    let (id, year) = (rng.u32(..200_000), rng.u32(1920..2020));
    let title = if rng.u8(..5) == 0 { format!("\"Long Night, The ({year})\"") } else { format!("Night {id} ({year})") };
    let genres: Vec<&str> = GENRES.into_iter().filter(|_| rng.u8(..5) == 0).chain(["War"]).collect();
    append_line(out, format_args!("{id},{title},{}", genres.join("|")));
}

/// Some kilobytes of nested counters.
fn append_status(rng: &mut Rng, out: &mut Vec<u8>) {
    let peer = |id: u32| format!(r#"{{"id":{id},"state":"up","backup":false,"responses":{{"2xx":{}}}}}"#, rng.u32(..));
    let peers = (0..50).map(peer).collect::<Vec<String>>().join(",");
    append_line(
        out,
        format_args!(r#"{{"version":6,"connections":{{"idle":7,"active":{}}},"peers":[{peers}]}}"#, rng.u8(..20)),
    );
}

fn append_event(rng: &mut Rng, out: &mut Vec<u8>) {
    let (id, country, score) = (rng.u32(..), sample_zipf(rng, 200), rng.f32());
    let user = format!(r#"{{"name": "Zo\u00eb {id}", "country": "c{country}"}}"#);
    let tags: Vec<_> = (0..rng.u8(1..4)).map(|_| format!(r#""t{}""#, sample_zipf(rng, 500))).collect();
    let (is_paid, tags) = (rng.bool(), tags.join(", "));
    append_line(
        out,
        format_args!(r#"{{"id": {id}, "user": {user}, "score": {score}, "paid": {is_paid}, "tags": [{tags}]}}"#),
    );
}

fn append_request(rng: &mut Rng, out: &mut Vec<u8>) {
    let (id, route, milliseconds) = (rng.u64(..), sample_zipf(rng, 2000), sample_zipf(rng, 5000));
    append_line(out, format_args!(r#"level=info msg="request served" id={id:x} route=/api/{route} ms={milliseconds}"#));
}

/// A hundred columns of small numbers.
fn append_wide_row(rng: &mut Rng, out: &mut Vec<u8>) {
    let cells: Vec<String> = (0..100).map(|_| sample_zipf(rng, 1_000_000).to_string()).collect();
    append_line(out, format_args!("{}", cells.join(",")));
}

/// Every cell quoted, with quotes, commas and line breaks inside.
fn append_quoted_row(rng: &mut Rng, out: &mut Vec<u8>) {
    let note = ["plain", "one, two", "two\nlines", "a \"\"word\"\""][rng.usize(..4)];
    let size = sample_zipf(rng, 5000);
    let unit = if size.is_multiple_of(4) { "\"\" nail" } else { " mm, steel" };
    append_line(out, format_args!(r#""{}","{note}","{size}{unit}","{}""#, rng.u32(..), rng.u16(..)));
}

/// One of a million UUIDs, a URL, a region, and a float with all its digits.
fn append_visit(rng: &mut Rng, out: &mut Vec<u8>) {
    let id = format!("{:032x}", Rng::with_seed(rng.u64(..1_000_000)).u128(..));
    let id = [&id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..]].join("-");
    let (page, region, seconds) = (sample_zipf(rng, 2_000_000), rng.u8(..50), 100.0 * rng.f64());
    append_line(
        out,
        format_args!("{id},https://shop.example/shelf/{}/item?id={page},r{region},{seconds}", page % 1000),
    );
}
