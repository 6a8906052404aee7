//! Chooses a rare byte pattern that every match contains, so that most lines never reach the regex engine.
//!
//! Classes count as well as literals. The only literal of `[A-Z]{4}_[A-Z]+` is a common `_`, but an underscore between
//! uppercase letters is rare. A *rate* is an estimate of the candidates per byte of text.

use forseti::scan::motif::{Motif, Probe};
use regex_syntax::hir::Hir;
use regex_syntax::hir::literal::{self, Extractor};

use super::positions::{MAX_RUN_LEN, PositionClass, extract_position_classes};

/// At a higher rate, verifying the candidates costs more than the prefilter saves.
const MAX_USEFUL_RATE: f64 = 0.004;
/// The rate that is added by treating every non-ASCII byte as a candidate.
const NON_ASCII_RATE: f64 = 0.000_2;

/// What every matching line contains.
#[derive(Clone, Debug)]
pub(super) struct BytePrefilter {
    pub(super) motif: Motif,
    /// A byte from another part of the pattern.
    pub(super) required_byte: Option<u8>,
    /// Whether `motif` is equivalent to the pattern.
    pub(super) is_exact: bool,
    /// Whether `motif` is much more selective than the regex engine's own prefilter.
    pub(super) is_more_selective: bool,
}

impl BytePrefilter {
    /// Returns the best prefilter for `hir`, or `None` if the regex engine is as fast without one.
    pub(super) fn new(hir: &Hir) -> Option<BytePrefilter> {
        let positions = extract_position_classes(hir);
        let (rate, motif, run) = (positions.split(|class| class.as_ref().is_none_or(|class| class.allows_multibyte)))
            .chain(positions.split(Option::is_none))
            .flat_map(|run| run.chunks(MAX_RUN_LEN))
            .map(|run| {
                let (rate, motif) = build_motif(run);
                (rate, motif, run)
            })
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        let required_byte = (positions.iter().filter(|class| !run.contains(class)).flatten())
            .filter_map(PositionClass::get_single_byte)
            .min_by_key(|&byte| literal::rank(byte));
        let is_every_position =
            |predicate: fn(&PositionClass) -> bool| positions.iter().all(|class| class.as_ref().is_some_and(predicate));
        let is_exact = positions.len() <= Motif::MAX_PROBES
            && hir.properties().look_set().is_empty()
            && is_every_position(|class| !class.allows_multibyte && !class.is_superset);
        let is_literal = is_every_position(PositionClass::is_caseless_byte);
        let is_more_selective = rate < MAX_USEFUL_RATE && rate < estimate_prefix_rate(hir) / 2.0;
        (is_exact || is_literal || is_more_selective).then_some(BytePrefilter {
            motif,
            required_byte,
            is_exact,
            is_more_selective,
        })
    }
}

/// Builds the motif of the rarest positions in `run`, and estimates its rate.
fn build_motif(run: &[Option<PositionClass>]) -> (f64, Motif) {
    let classes = run.iter().flatten();
    let mut probes: Vec<_> =
        classes.clone().enumerate().map(|(offset, class)| Probe { offset, ranges: class.ranges.clone() }).collect();
    probes.sort_by(|a, b| estimate_probe_rate(a).total_cmp(&estimate_probe_rate(b)));
    probes.truncate(Motif::MAX_PROBES);
    let rate = probes.iter().map(estimate_probe_rate).product();
    if classes.clone().any(|class| class.allows_multibyte) {
        (rate + NON_ASCII_RATE, Motif::new(probes).or_non_ascii())
    } else {
        (rate, Motif::new(probes))
    }
}

/// Estimates the rate of the regex engine's own search for the prefixes of `hir`.
fn estimate_prefix_rate(hir: &Hir) -> f64 {
    let mut prefixes = Extractor::new().extract(hir);
    prefixes.optimize_for_prefix_by_preference();
    prefixes
        .literals()
        .map_or(1.0, |prefixes| prefixes.iter().map(|prefix| estimate_literal_rate(prefix.as_bytes())).sum())
}

pub(super) fn estimate_literal_rate(literal: &[u8]) -> f64 {
    literal.iter().copied().map(estimate_byte_rate).product()
}

fn estimate_probe_rate(probe: &Probe) -> f64 {
    let [first, second] = probe.ranges.clone();
    let second = (second != first).then_some(second);
    first.chain(second.into_iter().flatten()).map(estimate_byte_rate).sum::<f64>().min(1.0)
}

/// Assumes that the frequency of a byte halves with every 16 ranks in `regex-syntax`'s frequency table.
fn estimate_byte_rate(byte: u8) -> f64 {
    0.05 * ((f64::from(literal::rank(byte)) - 255.0) / 16.0).exp2()
}
