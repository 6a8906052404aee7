//! Reads lines that have the same shape as earlier ones, without parsing their structure again.
//!
//! A line is a sequence of scalars with *gaps* between them: keys, punctuation and whitespace. The path of a scalar
//! determines the open containers, so a gap that was valid after that path is valid there again, and leads to the same
//! next path. Paths are thus the states of an automaton whose transitions are gaps, and it is learned from validated
//! lines. Matching a line costs one comparison per gap and one scan per scalar, and proves that the line is valid.
//!
//! The paths may pass through one list. A gap then also determines whether an element of that list starts in it.

use std::collections::HashMap;
use std::ops::Range;

use super::path::{JsonPath, PathStep};
use super::scalar::{find_scalar_end, find_string_end};
use crate::format::bits::mask_low_bits;
use crate::format::unescape::unescape_to_vec;
use crate::scan::Span;
use crate::scan::simd::{Portable, Simd};

/// Each requested path has a bit in a mask. The last bit belongs to the scalars that are not requested.
const SLOT_COUNT: usize = 64;
const UNREQUESTED_SLOT: usize = SLOT_COUNT - 1;

/// Limits for data whose keys are themselves data.
const MAX_STATE_COUNT: usize = 4096;
const MAX_TRANSITION_COUNT: usize = 8;
const MAX_GAP_LEN: usize = 1024;

/// A line does not match if its list has more values than this, since they are held until the line has ended.
const MAX_LIST_VALUE_COUNT: usize = 1 << 16;

/// A matched line adds 1 to the budget, and any other subtracts `MISS_COST`. Below 0 the automaton is abandoned.
const INITIAL_MISS_BUDGET: i64 = 1024;
const MISS_COST: i64 = 8;

/// This many bytes of a gap are compared without a branch.
const PREFIX_LEN: usize = 32;

/// What a gap does to the values that have been found.
#[derive(Clone, Copy, Debug, Default)]
struct GapEffect {
    /// The slots whose values a repeated key or a new element replaces.
    cleared_slots: u64,
    /// Whether a key in the gap replaces the list.
    clears_list: bool,
    /// Whether the scalar after the gap is the first of an element of the list.
    starts_element: bool,
}

#[derive(Clone, Debug)]
struct Transition {
    /// The start of `gap`, and a mask of its bytes.
    prefix: [u64; PREFIX_LEN / 8],
    prefix_mask: [u64; PREFIX_LEN / 8],
    gap: Box<[u8]>,
    /// The state of the scalar after the gap, or `None` if the gap ends the line.
    target: Option<usize>,
    /// The slot of that scalar.
    slot: usize,
    effect: GapEffect,
}

impl Transition {
    fn new(gap: &[u8], target: Option<usize>, slot: usize, effect: GapEffect) -> Transition {
        let prefix = convert_to_words(&pad_prefix(gap));
        let prefix_mask = convert_to_words(&pad_prefix(&[u8::MAX; PREFIX_LEN][..gap.len().min(PREFIX_LEN)]));
        Transition { prefix, prefix_mask, gap: gap.into(), target, slot, effect }
    }

    /// Whether `text`, whose first bytes are `words`, starts with the gap.
    #[inline(always)]
    fn matches(&self, words: [u64; PREFIX_LEN / 8], text: &[u8]) -> bool {
        let differences = (0..words.len())
            .fold(0, |bits, index| bits | (words[index] ^ self.prefix[index]) & self.prefix_mask[index]);
        differences == 0 && (self.gap.len() <= PREFIX_LEN || text.starts_with(&self.gap))
    }
}

/// Returns the first bytes of `text`, padded with NUL, which no gap contains.
#[cold]
fn pad_prefix(text: &[u8]) -> [u8; PREFIX_LEN] {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}

#[inline(always)]
fn convert_to_words(bytes: &[u8; PREFIX_LEN]) -> [u64; PREFIX_LEN / 8] {
    std::array::from_fn(|index| u64::from_ne_bytes(bytes.as_chunks().0[index]))
}

/// What a matched line contains. The values themselves are in the automaton's slots.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShapeMatch {
    filled_slots: u64,
    pub(super) element_count: usize,
    pub(super) has_escapes: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ShapeAutomaton {
    /// The requested paths, by slot.
    paths: Vec<JsonPath>,
    /// The slots of the paths through the list. If there are any, the next slot has the list's own path.
    element_slots: Range<usize>,
    /// The transitions of each state. State 0 is the start of a line.
    states: Vec<Vec<Transition>>,
    state_indices: HashMap<Vec<PathStep>, usize>,
    values: Box<[Span; SLOT_COUNT]>,
    /// The values of `element_slots`, for each element in turn.
    element_values: Vec<Option<Span>>,
    miss_budget: i64,
}

impl ShapeAutomaton {
    /// Creates an automaton that is enabled if `paths` are few and consist of keys, apart from one `[]`. The paths with
    /// `[]` must come last, and name the same list.
    pub(super) fn new(mut paths: Vec<JsonPath>) -> ShapeAutomaton {
        let element_slots = paths.partition_point(|path| path.get_list_prefix().is_empty())..paths.len();
        let list_steps = paths.last().and_then(|path| path.get_list_prefix().split_last());
        paths.extend(list_steps.map(|(_, steps)| JsonPath { steps: steps.to_vec() }));
        let is_supported_path = |path: &JsonPath| {
            let mut other_steps = path.steps.iter().filter(|step| !matches!(step, PathStep::Key(_)));
            matches!((other_steps.next(), other_steps.next()), (None | Some(PathStep::EachElement), None))
        };
        let is_supported = paths.len() < SLOT_COUNT && paths.iter().all(is_supported_path);
        ShapeAutomaton {
            paths,
            element_slots,
            states: vec![Vec::new()],
            state_indices: HashMap::new(),
            values: Box::new([Span::default(); SLOT_COUNT]),
            element_values: Vec::new(),
            miss_budget: if is_supported { INITIAL_MISS_BUDGET } else { -1 },
        }
    }

    #[inline(always)]
    pub(super) fn is_enabled(&self) -> bool {
        self.miss_budget >= 0
    }

    /// Returns the value of the path with index `slot` in the line that was `matched` last, as written.
    #[inline(always)]
    pub(super) fn get_value(&self, matched: ShapeMatch, slot: usize) -> Option<Span> {
        (matched.filled_slots >> slot & 1 != 0).then_some(self.values[slot])
    }

    /// Returns the values of the paths through the list, in one element of the line that was matched last. They are
    /// `None` if there is no such element.
    #[inline(always)]
    pub(super) fn get_element_values(&self, element_index: usize) -> impl Iterator<Item = Option<Span>> {
        let start = element_index * self.element_slots.len();
        (start..start + self.element_slots.len()).map(|index| self.element_values.get(index).copied().flatten())
    }

    /// Matches `line`, which is UTF-8 and has no outer whitespace. `None` means only that its shape is unknown.
    #[inline(always)]
    pub(super) fn match_line<S: Simd>(&mut self, simd: S, text: &[u8], line: Span) -> Option<ShapeMatch> {
        self.miss_budget -= MISS_COST;
        let (mut offset, mut state) = (line.start as usize, 0);
        let mut matched = ShapeMatch { filled_slots: 0, element_count: 0, has_escapes: false };
        'line: loop {
            let rest = text.get(offset..)?;
            let words = rest.first_chunk().map_or_else(|| convert_to_words(&pad_prefix(rest)), convert_to_words);
            for transition in &self.states[state] {
                if !transition.matches(words, rest) {
                    continue;
                }
                let (start, slot, effect) = (offset + transition.gap.len(), transition.slot, transition.effect);
                let Some(target) = transition.target else {
                    if start != line.end as usize {
                        continue;
                    }
                    matched.filled_slots &= !effect.cleared_slots;
                    if !self.element_slots.is_empty() {
                        self.finish_list(text, &mut matched, effect)?;
                    }
                    self.miss_budget += MISS_COST + 1;
                    return Some(matched);
                };
                // One gap can be a prefix of another, in which case no scalar follows it.
                let Some(end) = find_scalar_end(simd, text, start, &mut matched.has_escapes) else { continue };
                if effect.clears_list | effect.starts_element {
                    self.finish_element(&mut matched, effect)?;
                }
                self.values[slot % SLOT_COUNT] = Span { start: start as u32, end: end as u32 };
                matched.filled_slots = matched.filled_slots & !effect.cleared_slots | 1 << slot;
                (offset, state) = (end, target);
                continue 'line;
            }
            return None;
        }
    }

    /// Saves the values of the current element, if there is one and `effect` does not discard it. Returns `None` if the
    /// list is too long.
    #[inline(always)]
    fn finish_element(&mut self, matched: &mut ShapeMatch, effect: GapEffect) -> Option<()> {
        if effect.clears_list || matched.element_count == 0 {
            matched.element_count = 0;
            self.element_values.clear();
        } else {
            for slot in self.element_slots.clone() {
                self.element_values.push(self.get_value(*matched, slot));
            }
        }
        matched.element_count += usize::from(effect.starts_element);
        (self.element_values.len() <= MAX_LIST_VALUE_COUNT).then_some(())
    }

    /// Saves the last element. Returns `None` if a scalar other than `null` is in the list's position.
    #[inline(always)]
    fn finish_list(&mut self, text: &[u8], matched: &mut ShapeMatch, effect: GapEffect) -> Option<()> {
        self.finish_element(matched, effect)?;
        self.get_value(*matched, self.element_slots.end).is_none_or(|value| value.of(text) == b"null").then_some(())
    }

    /// Adds the gaps of the valid `line`, up to the first that is past a limit, opens a requested container, or has an
    /// effect that [`GapEffect`] cannot express.
    #[cold]
    pub(super) fn learn_line(&mut self, line: &[u8]) -> Option<()> {
        let list_steps = self.paths.get(self.element_slots.end).map(|path| path.steps.clone());
        let list_slot = list_steps.as_ref().map(|_| self.element_slots.end);
        let element_mask = mask_low_bits(self.element_slots.end) & !mask_low_bits(self.element_slots.start);
        let mut path = Vec::new();
        let (mut offset, mut gap_start, mut state) = (0, 0, 0);
        let (mut effect, mut expects_key) = (GapEffect::default(), false);
        while let Some(&byte) = line.get(offset) {
            let mut end = offset + 1;
            let is_in_list =
                matches!(&path[..], [steps @ .., PathStep::EachElement] if list_steps.as_deref() == Some(steps));
            match byte {
                b'[' if Some(self.find_slot(&path)) == list_slot => {
                    path.push(PathStep::EachElement);
                    effect.starts_element = !line[end..].trim_ascii_start().starts_with(b"]");
                }
                // An element has no scalar, or the gap replaces one of its values.
                b',' | b']' if is_in_list && (effect.starts_element || effect.cleared_slots & element_mask != 0) => {
                    return None;
                }
                b',' if is_in_list => effect.starts_element = true,
                b'{' | b'[' if self.find_slot(&path) != UNREQUESTED_SLOT => return None,
                b'{' => path.push(PathStep::Key(String::new())),
                b'[' => path.push(PathStep::EachElement),
                b'}' | b']' => _ = path.pop(),
                b',' | b':' | b' ' | b'\t' | b'\r' => {}
                b'"' if expects_key => {
                    end = find_string_end(Portable, line, offset + 1, &mut false)?;
                    *path.last_mut()? =
                        PathStep::Key(String::from_utf8_lossy(&unescape_to_vec(&line[offset + 1..end - 1])).into());
                    let inner_paths =
                        self.paths.iter().enumerate().filter(|(_, requested)| requested.steps.starts_with(&path));
                    let inner_slots = inner_paths.fold(0, |slots, (slot, _)| slots | 1 << slot);
                    let clears_list = list_steps.as_ref().is_some_and(|steps| steps.starts_with(&path));
                    effect.cleared_slots |= inner_slots & if clears_list { !element_mask } else { u64::MAX };
                    effect.clears_list |= clears_list;
                }
                _ => {
                    end = find_scalar_end(Portable, line, offset, &mut false)?;
                    // If the list's path is also requested, its value would be in that slot and not be checked.
                    let slot = self.find_slot(&path);
                    if list_steps.as_ref() == Some(&path) && Some(slot) != list_slot {
                        return None;
                    }
                    let target = self.find_or_add_state(&path)?;
                    effect.cleared_slots |= if effect.starts_element { element_mask } else { 0 };
                    self.add_transition(state, Transition::new(&line[gap_start..offset], Some(target), slot, effect))?;
                    (gap_start, state, effect) = (end, target, GapEffect::default());
                }
            }
            if !byte.is_ascii_whitespace() {
                expects_key = matches!(byte, b'{' | b',') && matches!(path.last(), Some(PathStep::Key(_)));
            }
            offset = end;
        }
        self.add_transition(state, Transition::new(&line[gap_start..], None, UNREQUESTED_SLOT, effect))
    }

    fn find_slot(&self, steps: &[PathStep]) -> usize {
        self.paths.iter().position(|path| path.steps == steps).unwrap_or(UNREQUESTED_SLOT)
    }

    fn find_or_add_state(&mut self, path: &[PathStep]) -> Option<usize> {
        if !self.state_indices.contains_key(path) && self.states.len() < MAX_STATE_COUNT {
            self.state_indices.insert(path.to_vec(), self.states.len());
            self.states.push(Vec::new());
        }
        self.state_indices.get(path).copied()
    }

    fn add_transition(&mut self, state: usize, transition: Transition) -> Option<()> {
        let transitions = &mut self.states[state];
        if transitions.iter().any(|known| (&known.gap, known.target) == (&transition.gap, transition.target)) {
            return Some(());
        }
        (transitions.len() < MAX_TRANSITION_COUNT && transition.gap.len() <= MAX_GAP_LEN)
            .then(|| transitions.push(transition))
    }
}
