//! Analyzes and rewrites a pattern's syntax tree (`Hir`) for line-oriented search.

use forseti::scan::MatchSemantics;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange};
use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

/// Rewrites `hir` so that it cannot match a line feed, and so that its anchors match at the ends of each line.
pub(super) fn restrict_to_line(hir: &Hir) -> Hir {
    rewrite_leaves(hir, &|leaf| match leaf.kind() {
        HirKind::Literal(literal) if literal.0.contains(&b'\n') => Hir::fail(),
        HirKind::Class(Class::Unicode(class)) => {
            let mut class = class.clone();
            class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(Class::Bytes(class)) => {
            let mut class = class.clone();
            class.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
            Hir::class(Class::Bytes(class))
        }
        HirKind::Look(Look::Start | Look::StartCRLF) => Hir::look(Look::StartLF),
        HirKind::Look(Look::End | Look::EndCRLF) => Hir::look(Look::EndLF),
        _ => leaf.clone(),
    })
}

/// Rewrites `hir` for searching many lines at once. The result matches every line that `hir` matches, and possibly
/// others: its `$` also matches before a CRLF, and it has no Unicode word boundary, which a DFA cannot evaluate.
pub(super) fn relax_assertions(hir: &Hir) -> Hir {
    rewrite_leaves(hir, &|leaf| match leaf.kind() {
        HirKind::Look(Look::EndLF) => build_look_alternation(Look::EndLF, Look::EndCRLF),
        HirKind::Look(Look::WordStartUnicode | Look::WordStartHalfUnicode) => Hir::look(Look::WordStartHalfAscii),
        HirKind::Look(Look::WordEndUnicode | Look::WordEndHalfUnicode) => Hir::look(Look::WordEndHalfAscii),
        HirKind::Look(Look::WordUnicode) => build_look_alternation(Look::WordStartHalfAscii, Look::WordEndHalfAscii),
        HirKind::Look(Look::WordUnicodeNegate) => Hir::empty(),
        _ => leaf.clone(),
    })
}

pub(super) fn build_look_alternation(first: Look, second: Look) -> Hir {
    Hir::alternation(vec![Hir::look(first), Hir::look(second)])
}

/// Whether the pattern names a carriage return, as opposed to including it in `.`, `\s` or another wide class.
pub(super) fn has_explicit_cr(hir: &Hir) -> bool {
    has_node(hir, &|node| match node {
        HirKind::Literal(literal) => literal.0.contains(&b'\r'),
        HirKind::Class(Class::Unicode(class)) => class.ranges().contains(&ClassUnicodeRange::new('\r', '\r')),
        HirKind::Class(Class::Bytes(class)) => class.ranges().contains(&ClassBytesRange::new(b'\r', b'\r')),
        _ => false,
    })
}

/// Whether stripping the CR of a CRLF can change whether a line matches.
pub(super) fn is_cr_sensitive(hir: &Hir) -> bool {
    has_node(hir, &|node| match node {
        HirKind::Look(look) => *look != Look::StartLF,
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().any(|range| (range.start()..=range.end()).contains(&'\r'))
        }
        HirKind::Class(Class::Bytes(class)) => class.iter().any(|range| (range.start()..=range.end()).contains(&b'\r')),
        _ => false,
    })
}

/// Chooses the longest match, as POSIX requires, unless a lazy repetition requests short ones. Where both semantics
/// give the same matches, chooses the faster.
pub(super) fn choose_match_semantics(hir: &Hir) -> MatchSemantics {
    let is_lazy = has_node(hir, &|node| matches!(node, HirKind::Repetition(Repetition { greedy: false, .. })));
    if is_lazy || count_length_choices(hir) <= 1 {
        MatchSemantics::LeftmostFirst
    } else {
        MatchSemantics::LeftmostLongest
    }
}

/// Counts the choices that affect a match's length. A count of 1 means a single repetition of a fixed-length
/// expression, for which the greedy match is the longest.
fn count_length_choices(hir: &Hir) -> usize {
    let properties = hir.properties();
    match hir.kind() {
        _ if properties.minimum_len().is_some() && properties.minimum_len() == properties.maximum_len() => 0,
        HirKind::Alternation(_) => 2,
        HirKind::Repetition(repetition) if count_length_choices(&repetition.sub) > 0 => 2,
        HirKind::Repetition(repetition) => usize::from(repetition.max != Some(repetition.min)),
        other => other.subs().iter().map(count_length_choices).sum(),
    }
}

pub(super) fn has_node(hir: &Hir, predicate: &impl Fn(&HirKind) -> bool) -> bool {
    predicate(hir.kind()) || hir.kind().subs().iter().any(|sub| has_node(sub, predicate))
}

/// Replaces each leaf with the result of `rewrite`, and removes the capture groups, which grep does not use.
fn rewrite_leaves(hir: &Hir, rewrite: &impl Fn(&Hir) -> Hir) -> Hir {
    let rewrite_all = |subs: &[Hir]| subs.iter().map(|sub| rewrite_leaves(sub, rewrite)).collect();
    match hir.kind() {
        HirKind::Capture(group) => rewrite_leaves(&group.sub, rewrite),
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(rewrite_leaves(&repetition.sub, rewrite))),
        HirKind::Concat(subs) => Hir::concat(rewrite_all(subs)),
        HirKind::Alternation(subs) => Hir::alternation(rewrite_all(subs)),
        _ => rewrite(hir),
    }
}
