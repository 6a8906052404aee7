//! Compares each engine of `MatchFinder` with the `regex` crate, and checks which engine a line ends up with.

use std::ops::Range;

use fastrand::Rng;
use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input, MatchKind};

use super::finder::SearchEngine;
use super::{MatchFinder, MatchSemantics, parse_regex};
use crate::fuzz::{choose_one, concat_random_tokens};

const ENGINES: [SearchEngine; 3] = [SearchEngine::Meta, SearchEngine::LazyDfa, SearchEngine::PikeVm];

fn generate_pattern(rng: &mut Rng, repetitions: &[&str]) -> String {
    let atoms =
        ["a", "b", "é", ".", "[^a]", "(a|ab|abb)", "(b|)", "(|a)", "(a*)", "(.*z)", "(^)", "($)", r"(\b)", r"(\<)"];
    let generate_term =
        |_| [choose_one(rng, &atoms), choose_one(rng, repetitions), choose_one(rng, &["", "", "|"])].concat();
    (0..4).map(generate_term).collect()
}

fn generate_line(rng: &mut Rng) -> String {
    let tokens = ["a", "a", "b", "b", " ", "z", "é"];
    let token_count = rng.usize(5..=7);
    concat_random_tokens(rng, &tokens[..token_count], 30)
}

fn build_finder(pattern: &str, semantics: MatchSemantics) -> MatchFinder {
    MatchFinder::new(&parse_regex(pattern, false).unwrap(), semantics).unwrap()
}

#[test]
fn every_engine_finds_the_same_groups_as_the_regex_crate() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..150 {
        let pattern = generate_pattern(&mut rng, &["", "", "", "*", "+", "?", "*?", "+?", "??"]);
        let regex = regex::Regex::new(&pattern).unwrap();
        let mut finder = build_finder(&pattern, MatchSemantics::LeftmostFirst);
        for engine in ENGINES.repeat(3) {
            let line = generate_line(&mut rng);
            let expected: Vec<Vec<_>> = regex
                .captures_iter(&line)
                .map(|groups| groups.iter().map(|group| Some(group?.range())).collect())
                .collect();
            let mut matches = finder.find_iter(line.as_bytes());
            matches.switch_engine(engine);
            let mut actual: Vec<Vec<_>> = Vec::new();
            while let Some(groups) = matches.next_captures() {
                actual.push(groups.iter().map(|group| Some(group?.range())).collect());
            }
            assert_eq!(actual, expected, "{engine:?}: {pattern} on {line:?}");
        }
    }
}

#[test]
fn every_engine_finds_the_longest_match_at_the_leftmost_start() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..150 {
        let pattern = generate_pattern(&mut rng, &["", "", "*", "+", "?"]);
        let config = Regex::config().match_kind(MatchKind::All).utf8_empty(false);
        let regex = Regex::builder().configure(config).build(&pattern).unwrap();
        let mut finder = build_finder(&pattern, MatchSemantics::LeftmostLongest);
        for engine in ENGINES.repeat(3) {
            let line = generate_line(&mut rng);
            let mut expected: Vec<Range<usize>> = Vec::new();
            for start in 0..line.len() {
                if expected.last().is_none_or(|previous| previous.end <= start) {
                    let end = regex.search_half(&Input::new(&line).range(start..).anchored(Anchored::Yes));
                    expected.extend(end.map(|end| start..end.offset()).filter(|range| !range.is_empty()));
                }
            }
            let mut matches = finder.find_iter(line.as_bytes());
            matches.switch_engine(engine);
            let actual: Vec<_> = matches.filter(|range| !range.is_empty()).collect();
            assert_eq!(actual, expected, "{engine:?}: {pattern} on {line:?}");
        }
    }
}

/// A quadratic search would read 2.5 * 10^9 bytes of this line.
#[test]
fn only_patterns_that_read_far_ahead_switch_to_the_pike_vm() {
    let line = "a ".repeat(50_000);
    for (pattern, semantics, expected_engine) in [
        ("a", MatchSemantics::LeftmostFirst, SearchEngine::Meta),
        ("[a-z]+", MatchSemantics::LeftmostFirst, SearchEngine::LazyDfa),
        ("a.*QQQ|a", MatchSemantics::LeftmostFirst, SearchEngine::PikeVm),
        ("a(.*?QQQ)?", MatchSemantics::LeftmostFirst, SearchEngine::PikeVm),
        ("a|a.*QQQ", MatchSemantics::LeftmostLongest, SearchEngine::PikeVm),
        (" .*QQQ|a", MatchSemantics::LeftmostLongest, SearchEngine::PikeVm),
    ] {
        let mut finder = build_finder(pattern, semantics);
        let mut matches = finder.find_iter(line.as_bytes());
        assert!(matches.by_ref().eq((0..50_000).map(|index| 2 * index..2 * index + 1)), "{pattern}");
        assert_eq!(matches.engine, expected_engine, "{pattern}");
    }
}

#[test]
fn compile_error_includes_its_cause() {
    let hir = parse_regex(r"\w{1000}{1000}", false).unwrap();
    let message = MatchFinder::new(&hir, MatchSemantics::LeftmostFirst).unwrap_err().to_string();
    assert!(message.contains("exceeded limit of 104857600"), "{message}");
}
