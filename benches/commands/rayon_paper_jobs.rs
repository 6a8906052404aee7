//! The baselines for the paper's jobs: idiomatic Rust with rayon and hashbrown, on a mapped file.

#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use hashbrown::HashMap;
use memmap2::Mmap;
use rayon::prelude::*;

use crate::error::Result;

type ClusterRatings = Vec<(u32, i64)>;
type AdjacencyLists<'a> = HashMap<&'a str, [Vec<&'a str>; 2]>;

/// Runs `JOB FILE [CENTROIDS]`.
pub fn run(args: &[String]) -> Result<()> {
    // SAFETY: nothing changes a benchmark's input while it runs.
    let map = unsafe { Mmap::map(&File::open(&args[1])?)? };
    let chunks: Vec<&str> =
        split_chunks(&map).into_par_iter().map(str::from_utf8).collect::<std::result::Result<_, _>>()?;
    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    match args[0].as_str() {
        "wordmean" => run_word_mean(&chunks, &mut out)?,
        "termvector" => run_term_vector(&chunks, &args[1], &mut out)?,
        "histogram-ratings" => run_histogram(&chunks, &mut out)?,
        "classification" => run_classification(&chunks, &read_centroids(&args[2])?, &mut out)?,
        "kmeans" => run_kmeans_iteration(&chunks, &read_centroids(&args[2])?, &mut out)?,
        "adjacency-list" => run_adjacency_list(&chunks, &mut out)?,
        other => return Err(format!("unsupported job {other}").into()),
    }
    Ok(out.flush()?)
}

/// Splits `text` into chunks of whole lines, about 1 MiB each.
fn split_chunks(mut text: &[u8]) -> Vec<&[u8]> {
    let next = || -> Option<&[u8]> {
        let min_len = text.len().checked_sub(1)?.min(1 << 20);
        text.split_off(..memchr::memchr(b'\n', &text[min_len..]).map_or(text.len(), |lf| min_len + lf + 1))
    };
    std::iter::from_fn(next).collect()
}

/// Folds `chunks` into one state per thread.
fn fold_chunks<'a, S: Default + Send>(chunks: &[&'a str], add: impl Fn(&mut S, &'a str) + Sync) -> Vec<S> {
    let step = |mut state: S, chunk: &&'a str| -> S {
        add(&mut state, chunk);
        state
    };
    chunks.iter().par_bridge().fold(S::default, step).collect()
}

fn run_word_mean(chunks: &[&str], out: &mut impl Write) -> io::Result<()> {
    let sums = fold_chunks(chunks, |(count, length), chunk| {
        for word in chunk.split_ascii_whitespace() {
            *count += 1;
            *length += word.chars().count();
        }
    });
    let (count, length) = sums.iter().fold((0, 0), |a, b: &(usize, usize)| (a.0 + b.0, a.1 + b.1));
    writeln!(out, "count\t{count}\nlength\t{length}\nmean\t{}", length as f64 / count as f64)
}

fn run_term_vector<'a>(chunks: &[&'a str], path: &str, out: &mut impl Write) -> io::Result<()> {
    let mut tables: Vec<HashMap<&str, u64>> = fold_chunks(chunks, |counts: &mut HashMap<&'a str, u64>, chunk| {
        chunk.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
    });
    let mut counts = tables.pop().unwrap_or_default();
    for (word, count) in tables.into_iter().flatten() {
        *counts.entry(word).or_default() += count;
    }
    let mut rows: Vec<(&str, u64)> = counts.into_iter().filter(|row| row.1 >= 10).collect();
    rows.par_sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(b.0)));
    rows.iter().try_for_each(|(word, count)| writeln!(out, "{path}\t{word}\t{count}"))
}

fn parse_ratings(list: &str) -> impl Iterator<Item = (u32, i64)> {
    list.as_bytes().split(|byte| *byte == b',').scan(0, |start, entry| {
        let separator = entry.iter().position(|byte| *byte == b'_').expect("user_rating");
        let entry = &list[*start..*start + entry.len()];
        *start += entry.len() + 1;
        Some((entry[..separator].parse().expect("a user"), entry[separator + 1..].parse().expect("a rating")))
    })
}

fn parse_movies(chunk: &str) -> impl Iterator<Item = (u64, &str)> {
    chunk.lines().map(|line| {
        let (movie, list) = line.split_once(':').expect("movie:ratings");
        (movie.parse().expect("a movie"), list)
    })
}

fn run_histogram(chunks: &[&str], out: &mut impl Write) -> io::Result<()> {
    let tables = fold_chunks(chunks, |counts: &mut HashMap<i64, u64>, chunk| {
        for (_, rating) in parse_movies(chunk).flat_map(|(_, list)| parse_ratings(list)) {
            *counts.entry(rating).or_default() += 1;
        }
    });
    let mut counts = BTreeMap::new();
    tables.into_iter().flatten().for_each(|(rating, count)| *counts.entry(rating).or_default() += count);
    counts.iter().try_for_each(|(rating, count): (&i64, &u64)| writeln!(out, "{rating}\t{count}"))
}

/// Returns each centroid's movie ID and ratings, by descending movie ID.
fn read_centroids(path: &str) -> Result<Vec<(u64, String)>> {
    let mut combined = Vec::new();
    for line in std::fs::read_to_string(path)?.lines() {
        let cells: Vec<&str> = line.split_whitespace().collect();
        combined.push((cells[2].parse()?, cells[4].to_owned()));
    }
    combined.sort_by(|a, b| b.cmp(a));
    Ok(combined)
}

/// A movie in its cluster.
struct AssignedMovie<'a> {
    cluster: usize,
    movie: u64,
    similarity: f64,
    list: &'a str,
}

/// Returns every movie, sorted by cluster and ID. An index from user to centroids avoids a pass per centroid.
fn assign_clusters<'a>(chunks: &[&'a str], centroids: &[(u64, String)]) -> Vec<AssignedMovie<'a>> {
    let mut by_user: HashMap<u32, ClusterRatings> = HashMap::new();
    for (cluster, (_, list)) in (0..).zip(centroids) {
        parse_ratings(list)
            .for_each(|(user, rating): (u32, i64)| by_user.entry(user).or_default().push((cluster, rating)));
    }
    let find_nearest = |(movie, list): (u64, &'a str)| -> AssignedMovie<'a> {
        let mut sums = vec![[0; 3]; centroids.len()];
        for (user, a) in parse_ratings(list) {
            for &(cluster, b) in by_user.get(&user).into_iter().flatten() {
                let [dot, aa, bb] = &mut sums[cluster as usize];
                (*dot, *aa, *bb) = (*dot + a * b, *aa + a * a, *bb + b * b);
            }
        }
        let square = |[dot, aa, bb]: [i64; 3]| (i128::from(dot * dot), i128::from(aa * bb).max(1));
        let compare_descending = |a: &usize, b: &usize| -> Ordering {
            let (a, b) = (square(sums[*a]), square(sums[*b]));
            (b.0 * a.1).cmp(&(a.0 * b.1))
        };
        let cluster = (0..sums.len()).min_by(compare_descending).expect("a centroid");
        let [dot, aa, bb] = sums[cluster];
        AssignedMovie { cluster, movie, similarity: dot as f64 / ((aa * bb).max(1) as f64).sqrt(), list }
    };
    let mut members: Vec<AssignedMovie<'a>> =
        chunks.par_iter().flat_map_iter(|chunk| parse_movies(chunk).map(find_nearest)).collect();
    members.par_sort_unstable_by_key(|member| (member.cluster, member.movie));
    members
}

fn run_classification(chunks: &[&str], centroids: &[(u64, String)], out: &mut impl Write) -> io::Result<()> {
    assign_clusters(chunks, centroids)
        .iter()
        .try_for_each(|member| writeln!(out, "{}\t{}", member.cluster, member.movie))
}

/// Runs one iteration. An empty cluster keeps its centroid.
fn run_kmeans_iteration(chunks: &[&str], centroids: &[(u64, String)], out: &mut impl Write) -> io::Result<()> {
    let combined = assign_clusters(chunks, centroids);
    for (cluster, (movie, list)) in centroids.iter().enumerate() {
        let start = |cluster: usize| combined.partition_point(|member| member.cluster < cluster);
        let members = &combined[start(cluster)..start(cluster + 1)];
        let old = AssignedMovie { cluster, movie: *movie, similarity: 0.0, list };
        let mean = members.iter().map(|member| member.similarity).sum::<f64>() / members.len() as f64;
        // Rounded, so that equal cosines tie even where their floats differ in the last bit.
        let distance = |member: &AssignedMovie<'_>| ((member.similarity - mean).abs() * 1e12).round();
        let compare_distances = |a: &&AssignedMovie<'_>, b: &&AssignedMovie<'_>| distance(a).total_cmp(&distance(b));
        let AssignedMovie { cluster, movie, similarity, list } =
            members.iter().min_by(compare_distances).unwrap_or(&old);
        writeln!(out, "{cluster}\t{similarity}\t{movie}\t{}\t{list}", parse_ratings(list).count())?;
    }
    Ok(())
}

fn run_adjacency_list<'a>(chunks: &[&'a str], out: &mut impl Write) -> io::Result<()> {
    let mut tables: Vec<AdjacencyLists<'a>> = fold_chunks(chunks, |lists: &mut AdjacencyLists<'a>, chunk| {
        for line in chunk.lines() {
            let (source, target) = line.split_once(',').expect("source,target");
            lists.entry(target).or_default()[0].push(source);
            lists.entry(source).or_default()[1].push(target);
        }
    });
    let mut combined = tables.pop().unwrap_or_default();
    for (vertex, [from, to]) in tables.into_iter().flatten() {
        let lists = combined.entry(vertex).or_default();
        lists[0].extend(from);
        lists[1].extend(to);
    }
    let mut rows: Vec<(&str, [Vec<&str>; 2])> = combined.into_iter().collect();
    rows.par_sort_unstable_by_key(|row| row.0);
    let format = |(vertex, lists): (&str, [Vec<&str>; 2])| -> String {
        let [from, to] = lists.map(|mut names| {
            names.sort_unstable();
            names.dedup();
            names.join(",")
        });
        format!("{vertex}\tfrom{{{from}}}:to{{{to}}}\n")
    };
    let lines: Vec<String> = rows.into_par_iter().map(format).collect();
    lines.iter().try_for_each(|line| out.write_all(line.as_bytes()))
}
