//! The paper's jobs, against naive versions written from their definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crate::support::{TestDirectory, assert_error_all_configs, assert_stdout_all_configs};

type Movie = (u64, BTreeMap<u64, i64>);

/// Few users and few ratings, so that ties and movies with no shared rater are common.
fn generate_movies(seed: u64, count: u64, scale: i64) -> Vec<Movie> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut ratings =
        || (0..rng.usize(1..9)).map(|_| (10_u64.pow(rng.u32(..11)) + rng.u64(..9), rng.i64(-1..6) * scale)).collect();
    (0..count).map(|index| (index * 7919 % 1009, ratings())).collect()
}

fn format_ratings(movie: &Movie) -> String {
    movie.1.iter().map(|(user, rating)| format!("{user}_{rating}")).collect::<Vec<_>>().join(",")
}

fn format_ratings_file(movies: &[Movie]) -> String {
    movies.iter().map(|movie| format!("{}:{}\r\n\n", movie.0, format_ratings(movie))).collect()
}

/// The dot product, and the product of the two sums of squares.
fn compute_cosine(a: &Movie, b: &Movie) -> (i64, i64) {
    let shared = || a.1.iter().filter_map(|(user, a)| Some((a, b.1.get(user)?)));
    let norms = shared().map(|(a, _)| a * a).sum::<i64>() * shared().map(|(_, b)| b * b).sum::<i64>();
    (shared().map(|(a, b)| a * b).sum(), norms.max(1))
}

fn find_nearest(movie: &Movie, centroids: &[Movie]) -> usize {
    let is_greater = |(a, a_norms): (i64, i64), (b, b_norms): (i64, i64)| a * a.abs() * b_norms > b * b.abs() * a_norms;
    let select_nearer = |best: usize, next| {
        if is_greater(compute_cosine(movie, &centroids[next]), compute_cosine(movie, &centroids[best])) {
            next
        } else {
            best
        }
    };
    (0..centroids.len()).fold(0, select_nearer)
}

/// Writes the centroids, and returns the file's path with the centroids in the order of their clusters.
fn write_centroids_file(directory: &TestDirectory, mut centroids: Vec<Movie>) -> (String, Vec<Movie>) {
    let rows: String = centroids
        .iter()
        .map(|centroid| format!("0\t0 {} {} {}\r\n", centroid.0, centroid.1.len(), format_ratings(centroid)))
        .collect();
    centroids.sort_by_key(|centroid| std::cmp::Reverse(centroid.0));
    (directory.write_file("centroids", format!("\u{feff}{rows}")).to_str().unwrap().to_owned(), centroids)
}

#[test]
fn wordmean_counts_characters_and_invalid_bytes() {
    let text = ["a\x0bbb\r\ncafé 日本語 ".repeat(30).as_bytes(), b"\xe6\x97x \x80\xff"].concat();
    assert_stdout_all_configs("count\t122\nlength\t305\nmean\t2.5\n", &["wordmean"], "in.txt", text);
    TestDirectory::new().run_with_stdin(&["wordmean"], " \n").assert_stdout("count\t0\nlength\t0\n");
}

#[test]
fn termvector_counts_each_file_separately_with_and_without_spilling() {
    let (directory, mut rng) = (TestDirectory::new(), fastrand::Rng::with_seed(1));
    let mut rows = BTreeSet::new();
    for name in ["a", "b", "c"] {
        let words: Vec<String> = (0..20_000).map(|_| format!("w{}", rng.u32(..20_000) >> rng.u32(..3))).collect();
        directory.write_file(name, words.join(" "));
        let mut counts = BTreeMap::<String, i64>::new();
        words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
        rows.extend(counts.into_iter().filter(|(_, count)| *count >= 2).map(|(word, count)| (name, -count, word)));
    }
    let expected: String = rows.iter().map(|(name, count, word)| format!("{name}\t{word}\t{}\n", -count)).collect();
    for options in ["--policy=chunks:size=1K", "--memory=1M"] {
        directory.run(&["termvector", "--min-count=2", "-j3", options, "c", "a", "b"]).assert_stdout(&expected);
    }
}

#[test]
fn histogram_accepts_any_integer_rating() {
    let movies = [generate_movies(1, 100, 1), generate_movies(2, 20, 100)].concat();
    let mut counts = BTreeMap::<i64, u64>::new();
    movies.iter().flat_map(|movie| movie.1.values()).for_each(|rating| *counts.entry(*rating).or_default() += 1);
    let expected: String = counts.iter().map(|(rating, count)| format!("{rating}\t{count}\n")).collect();
    assert_stdout_all_configs(expected, &["histogram-ratings"], "in.txt", format_ratings_file(&movies));
    assert_error_all_configs(
        &["in.txt:3", "11_4.5"],
        &["histogram-ratings"],
        "in.txt",
        "1:10_5\n\n2:10_1,11_4.5\nbad\n",
    );
}

#[test]
fn classification_is_exact_on_any_scale_and_with_many_centroids() {
    let directory = TestDirectory::new();
    let (path, centroids) = write_centroids_file(&directory, generate_movies(3, 20, 1));
    let small = [generate_movies(4, 200, 1), generate_movies(4, 5, 1)].concat();
    let mut rows: Vec<_> = small.iter().map(|movie| (find_nearest(movie, &centroids), movie.0)).collect();
    rows.sort_unstable();
    let expected: String = rows.iter().map(|(cluster, movie)| format!("{cluster}\t{movie}\n")).collect();
    assert_stdout_all_configs(
        &expected,
        &["classification", "--centroids", &path],
        "in.txt",
        format_ratings_file(&small),
    );

    // A cosine does not change with the scale.
    let (path, _) = write_centroids_file(&directory, generate_movies(3, 20, 400_000_001));
    let large = format_ratings_file(&[generate_movies(4, 200, 300_000_007), generate_movies(4, 5, 1)].concat());
    let output = directory.run_with_stdin(&["classification", "--centroids", &path], large);
    output.assert_stdout(&expected);
    let unmatched_count = small
        .iter()
        .filter(|movie| centroids.iter().all(|centroid| movie.1.keys().all(|user| !centroid.1.contains_key(user))))
        .count();
    assert!(output.stderr.contains(&format!("{unmatched_count} movies")), "{unmatched_count}: {}", output.stderr);
}

#[test]
fn kmeans_follows_its_definition() {
    let directory = TestDirectory::new();
    let (path, mut centroids) = write_centroids_file(&directory, generate_movies(5, 5, 1));
    let movies = generate_movies(6, 150, 1);
    let mut similarities = [0.0; 5];
    for _ in 0..20 {
        let (old, mut change) = (centroids.clone(), 0.0);
        for cluster in 0..5 {
            let value = |(dot, norms): (i64, i64)| dot as f64 / (norms as f64).sqrt();
            let members: Vec<_> = movies
                .iter()
                .filter(|movie| find_nearest(movie, &old) == cluster)
                .map(|movie| (value(compute_cosine(movie, &old[cluster])), movie))
                .collect();
            let mean = members.iter().map(|member| member.0).sum::<f64>() / members.len() as f64;
            if let Some(&(similarity, movie)) =
                members.iter().min_by_key(|(s, movie)| (((s - mean).abs() * 1e12).round() as u64, movie.0))
            {
                change += f64::abs(similarity - similarities[cluster]);
                (similarities[cluster], centroids[cluster]) = (similarity, movie.clone());
            }
        }
        if change / 5.0 < 0.01 {
            break;
        }
    }
    let mut expected = String::new();
    for (cluster, centroid) in centroids.iter().enumerate() {
        writeln!(
            expected,
            "{cluster}\t{}\t{}\t{}\t{}",
            similarities[cluster],
            centroid.0,
            centroid.1.len(),
            format_ratings(centroid)
        )
        .unwrap();
    }
    assert_stdout_all_configs(&expected, &["kmeans", "--centroids", &path], "in.txt", format_ratings_file(&movies));
    assert_error_all_configs(&["in.txt:2"], &["kmeans", "--centroids", &path], "in.txt", "1:1_1\n2\n");
}

#[test]
fn invalid_centroid_file_is_reported_with_its_line() {
    let directory = TestDirectory::new();
    for (text, expected_message) in
        [("0 0 1 1 1_1\n\n0 0 2 2 1_1\n", "c:3"), ("1:1_1\n", "c:1"), ("\n", "no centroids")]
    {
        directory.write_file("c", text);
        directory.run_with_stdin(&["classification", "--centroids=c"], "1:1_1\n").assert_error(&[expected_message]);
    }
}

fn format_adjacency_lists(edges: &[(String, String)]) -> String {
    let mut lists = BTreeMap::<&str, [BTreeSet<&str>; 2]>::new();
    for (source, target) in edges {
        lists.entry(target).or_default()[0].insert(source);
        lists.entry(source).or_default()[1].insert(target);
    }
    let join = |names: &BTreeSet<&str>| Vec::from_iter(names.iter().copied()).join(",");
    lists.iter().map(|(vertex, [from, to])| format!("{vertex}\tfrom{{{}}}:to{{{}}}\n", join(from), join(to))).collect()
}

#[test]
fn adjacency_lists_are_sorted_sets() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut name = || {
        "a-long-shared-prefix"[..rng.usize(..5) * rng.usize(..5)].to_owned()
            + rng.choice(["1", "10", "1\0", "é"]).unwrap()
    };
    let edges: Vec<_> = (0..300).map(|_| (name(), name())).collect();
    let lines = edges
        .iter()
        .zip([",", "\t", "  ", " , "].iter().cycle())
        .map(|((a, b), separator)| format!("{a}{separator}{b}\r\n"));
    let text = format!("# from, to and more\n\n{}", lines.collect::<String>());
    assert_stdout_all_configs(format_adjacency_lists(&edges), &["adjacency-list"], "in.txt", text);
    for invalid_line in ["3", "1 2 3", "1,2,3", "1,", "1\t2,3"] {
        TestDirectory::new()
            .run_with_stdin(&["adjacency-list"], format!("1,2\n{invalid_line}\n"))
            .assert_error(&[":2:", "edge"]);
    }
}

#[test]
fn generated_edges_give_the_same_lists_when_they_spill() {
    let directory = TestDirectory::new();
    let text = directory.run(&["generate", "edges", "--size=300K", "--skew=0.2"]).stdout.to_string();
    let edges: Vec<_> =
        text.lines().map(|line| line.split_once(',').map(|(a, b)| (a.into(), b.into())).unwrap()).collect();
    directory.run_with_stdin(&["adjacency-list", "--memory=1M"], text).assert_stdout(format_adjacency_lists(&edges));
}

#[test]
fn generated_ratings_are_valid_and_skew_puts_short_lines_first() {
    let directory = TestDirectory::new();
    let text = directory.run(&["generate", "ratings", "--size=100K", "--skew=0.25"]).stdout.to_string();
    assert!(!text[..25_000].contains(',') && text[26_000..].matches(',').count() > 8000);
    let expected: String =
        (1..=5).map(|rating| format!("{rating}\t{}\n", text.matches(&format!("_{rating}")).count())).collect();
    directory.run_with_stdin(&["histogram-ratings"], text).assert_stdout(expected);
}
