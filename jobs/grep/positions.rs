//! Describes a pattern as the bytes that can occur at each position of a match.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind};

/// The maximum number of consecutive positions that a prefilter considers.
pub(super) const MAX_RUN_LEN: usize = 32;

/// The ASCII or raw bytes that can occur at one position of a match.
#[derive(Clone, PartialEq)]
pub(super) struct PositionClass {
    pub(super) ranges: [RangeInclusive<u8>; 2],
    /// Whether `ranges` also contain bytes that cannot occur.
    pub(super) is_superset: bool,
    /// Whether a multi-byte character can occur instead.
    pub(super) allows_multibyte: bool,
}

impl PositionClass {
    /// Covers the sorted `ranges` with two ranges, which exclude the widest gap.
    fn from_ranges(ranges: &[RangeInclusive<u8>], allows_multibyte: bool) -> Option<PositionClass> {
        let (min, max) = (*ranges.first()?.start(), *ranges.last()?.end());
        let gaps = ranges.windows(2).map(|pair| (*pair[0].end(), *pair[1].start()));
        let (end, start) = gaps.max_by_key(|(end, start)| start - end).unwrap_or((max, min));
        Some(PositionClass { ranges: [min..=end, start..=max], is_superset: ranges.len() > 2, allows_multibyte })
    }

    pub(super) fn get_single_byte(&self) -> Option<u8> {
        let byte = *self.ranges[0].start();
        (!self.allows_multibyte && byte == *self.ranges[1].end()).then_some(byte)
    }

    /// Whether the class is one byte, ignoring ASCII case.
    pub(super) fn is_caseless_byte(&self) -> bool {
        let first = self.ranges[0].start();
        !self.allows_multibyte && self.ranges.iter().cloned().flatten().all(|byte| byte.eq_ignore_ascii_case(first))
    }
}

/// Lists the positions that every match of `hir` contains. `None` stands for a gap of unknown length.
pub(super) fn extract_position_classes(hir: &Hir) -> Vec<Option<PositionClass>> {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Vec::new(),
        HirKind::Literal(literal) => {
            literal.0.iter().map(|&byte| PositionClass::from_ranges(&[byte..=byte], false)).collect()
        }
        HirKind::Class(Class::Bytes(class)) => {
            let ranges: Vec<_> = class.iter().map(|range| range.start()..=range.end()).collect();
            vec![PositionClass::from_ranges(&ranges, false)]
        }
        HirKind::Class(Class::Unicode(class)) => {
            let ascii_ranges: Vec<_> = (class.iter())
                .take_while(|range| range.start().is_ascii())
                .map(|range| range.start() as u8..=range.end().min('\x7f') as u8)
                .collect();
            vec![PositionClass::from_ranges(&ascii_ranges, !class.is_ascii())]
        }
        HirKind::Concat(subs) => subs.iter().flat_map(extract_position_classes).collect(),
        HirKind::Repetition(repetition) => {
            let positions = extract_position_classes(&repetition.sub);
            let copy_count = (repetition.min as usize).min(MAX_RUN_LEN / positions.len().max(1));
            let required: Vec<_> = std::iter::repeat_n(positions, copy_count).flatten().collect();
            // A match with more copies than the required ones both starts and ends with those.
            if repetition.max == Some(copy_count as u32) { required } else { [&required[..], &required].join(&None) }
        }
        HirKind::Alternation(_) if hir.properties().maximum_len() == Some(0) => Vec::new(),
        HirKind::Capture(_) | HirKind::Alternation(_) => vec![None],
    }
}
