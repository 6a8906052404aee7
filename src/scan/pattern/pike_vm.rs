//! A Pike VM that finds all the matches of a line in linear time, and in memory proportional to the pattern.
//!
//! To report the `a` of `a.*z|a`, a search must first read to the end of the line, to rule out `a.*z`. Repeating that
//! for each match is quadratic. But once a search has ended, the threads that were running at the end of its match are
//! known to fail. The next search inherits them as *failing* threads. They take precedence in their NFA states, so a
//! new thread that reaches one of those states is dropped at once, and the search stops when only failing threads remain.
//!
//! A search that reads an offset beyond its match thus adds at least one state to those known to fail at that offset,
//! so no offset is read more often than the NFA has states. This is the memoization of Reps's "maximal-munch"
//! tokenizer, with the table recomputed on the fly instead of stored.

use std::ops::Range;

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

use super::syntax::MatchSemantics;

#[derive(Clone, Copy, Debug)]
struct NfaThread {
    state: StateID,
    /// The offset at which the thread started, or `None` if it is known to fail.
    start: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct PikeVm {
    nfa: NFA,
    semantics: MatchSemantics,
    /// The end of the previous match, where the next search resumes.
    previous_end: usize,
    /// The states from which no match can be reached at offset `previous_end + 1`.
    failing_states: Vec<StateID>,
    /// The threads at the current offset, highest priority first, before their epsilon transitions are followed.
    threads: Vec<NfaThread>,
    next_threads: Vec<NfaThread>,
    stack: Vec<StateID>,
    /// For each state, the last `step_count` at which a thread entered it.
    visited_steps: Vec<u64>,
    step_count: u64,
}

impl PikeVm {
    pub(super) fn new(nfa: NFA, semantics: MatchSemantics) -> PikeVm {
        PikeVm {
            visited_steps: vec![0; nfa.states().len()],
            nfa,
            semantics,
            previous_end: 0,
            failing_states: Vec::new(),
            threads: Vec::new(),
            next_threads: Vec::new(),
            stack: Vec::new(),
            step_count: 0,
        }
    }

    /// Prepares for a new line, whose first search starts at `offset`.
    pub(super) fn reset(&mut self, offset: usize) {
        self.failing_states.clear();
        self.previous_end = offset;
    }

    /// Returns the first match that starts at or after `min_start`, which must not precede the previous match's end.
    pub(super) fn find_match(&mut self, line: &[u8], min_start: usize) -> Option<Range<usize>> {
        let mut best_match = None;
        self.threads.clear();
        for offset in self.previous_end..=line.len() {
            if best_match.is_none() && offset >= min_start {
                self.threads.push(NfaThread { state: self.nfa.start_anchored(), start: Some(offset) });
            }
            self.next_threads.clear();
            if offset == self.previous_end {
                self.next_threads.extend(self.failing_states.iter().map(|&state| NfaThread { state, start: None }));
            }
            let match_start = self.step_threads(line, offset);
            std::mem::swap(&mut self.threads, &mut self.next_threads);
            if let Some(start) = match_start {
                best_match = Some(start..offset);
                // If this match turns out to be the result, every thread that outlives it fails.
                self.failing_states.clear();
                self.failing_states.extend(self.threads.iter().map(|thread| thread.state));
            }
            if best_match.is_some() && self.threads.last().is_none_or(|thread| thread.start.is_none()) {
                break;
            }
        }
        best_match.inspect(|found| self.previous_end = found.end)
    }

    /// Advances `threads` over the byte at `offset`, into `next_threads`. If a match ends at `offset`, drops the
    /// threads that cannot improve on it and returns its start.
    fn step_threads(&mut self, line: &[u8], offset: usize) -> Option<usize> {
        self.step_count += 1;
        self.stack.clear();
        let byte = line.get(offset).copied();
        let mut match_start = None;
        for &NfaThread { state, start } in &self.threads {
            if match_start.is_some() && start > match_start {
                break;
            }
            self.stack.push(state);
            while let Some(state) = self.stack.pop() {
                if std::mem::replace(&mut self.visited_steps[state], self.step_count) == self.step_count {
                    continue;
                }
                let mut advance =
                    |next: Option<StateID>| self.next_threads.extend(next.map(|state| NfaThread { state, start }));
                match (self.nfa.state(state), byte) {
                    (State::ByteRange { trans }, Some(byte)) => advance(trans.matches_byte(byte).then_some(trans.next)),
                    (State::Sparse(transitions), Some(byte)) => advance(transitions.matches_byte(byte)),
                    (State::Dense(transitions), Some(byte)) => advance(transitions.matches_byte(byte)),
                    (State::Look { look, next }, _) if self.nfa.look_matcher().matches(*look, line, offset) => {
                        self.stack.push(*next);
                    }
                    (State::Union { alternates }, _) => self.stack.extend(alternates.iter().rev()),
                    (State::BinaryUnion { alt1, alt2 }, _) => self.stack.extend([alt2, alt1]),
                    (State::Match { .. }, _) if self.semantics == MatchSemantics::LeftmostFirst => return start,
                    (State::Match { .. }, _) => match_start = start,
                    _ => {}
                }
            }
        }
        match_start
    }
}
