//! Extracts the literals that every match of a regex contains, so that it can be indexed with other patterns.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::case_folding::get_case_variants;

/// No character has more case variants than this.
const MAX_CASE_VARIANTS: usize = 4;

/// Literals of which every match contains at least one.
pub(super) type LiteralAlternatives = Vec<Vec<u8>>;

/// Lists the requirements that `hir` imposes independently of each other: `ab.*(cd|ef)` gives `[ab]` and `[cd, ef]`. A
/// [case class](parse_case_class) counts as one of its members, so text must be case-folded if `hir` has one.
pub(super) fn extract_required_literals(hir: &Hir) -> Vec<LiteralAlternatives> {
    let parts = if let HirKind::Concat(parts) = hir.kind() { parts } else { std::slice::from_ref(hir) };
    let (mut requirements, mut literal) = (Vec::new(), Vec::new());
    for part in parts {
        if let HirKind::Literal(bytes) = part.kind() {
            literal.extend_from_slice(&bytes.0);
        } else if let Some(character) = parse_case_class(part.kind()) {
            literal.extend(character.encode_utf8(&mut [0; 4]).bytes());
        } else {
            requirements.push(vec![std::mem::take(&mut literal)]);
            match part.kind() {
                HirKind::Repetition(repetition) if repetition.min > 0 => {
                    requirements.extend(extract_required_literals(&repetition.sub));
                }
                HirKind::Alternation(branches) => {
                    let choose_longest = |branch| extract_required_literals(branch).into_iter().max_by_key(get_min_len);
                    let alternatives: Option<Vec<_>> = branches.iter().map(choose_longest).collect();
                    requirements.extend(alternatives.map(|alternatives| alternatives.concat()));
                }
                _ => {}
            }
        }
    }
    requirements.push(vec![literal]);
    requirements.retain(|alternatives| get_min_len(alternatives) > 0);
    requirements
}

pub(super) fn get_min_len(alternatives: &LiteralAlternatives) -> usize {
    alternatives.iter().map(Vec::len).min().unwrap_or(0)
}

/// If `node` is a class of case variants of one character, such as `[Aa]`, returns one of them.
pub(super) fn parse_case_class(node: &HirKind) -> Option<char> {
    let HirKind::Class(Class::Unicode(class)) = node else { return None };
    if class.iter().map(|range| range.len()).sum::<usize>() > MAX_CASE_VARIANTS {
        return None;
    }
    let character = class.ranges().first()?.start();
    let mut others = class.clone();
    others.difference(&get_case_variants(character));
    others.ranges().is_empty().then_some(character)
}
