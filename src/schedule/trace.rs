//! The record of a run's schedule.

use std::ops::Range;

use super::time::Seconds;

/// The schedule that one run followed. Times are measured from its start.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Trace {
    /// The policy, with its settings.
    pub policy: String,
    /// The number of bytes in a grain, or 1 if a grain is an item.
    pub grain: u64,
    /// What each worker processed.
    pub workers: Vec<WorkerTrace>,
    /// The number of rounds of the map phase that cut at least one worker.
    pub rounds: u64,
    /// Every cut of the map phase.
    pub cuts: Vec<Cut>,
    /// The time at which the last worker finished the map phase.
    pub map_time: Seconds,
    /// The duration of the merge that followed.
    pub merge_time: Seconds,
    /// The CPU time of the coordinator thread, if the system reports it.
    pub coordinator_time: Option<Seconds>,
}

/// What one worker processed.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WorkerTrace {
    /// The CPU that the worker was pinned to, if any.
    pub cpu: Option<usize>,
    /// Its segments of the map phase, in order of time. It was idle between them.
    pub segments: Vec<ProcessedSegment>,
    /// Its segments of the merge, in order of time. Their grains are the indexes of [`map_parts`](crate::map_parts).
    pub merge_segments: Vec<ProcessedSegment>,
}

/// Consecutive grains that one worker processed without a pause.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessedSegment {
    /// The grains.
    pub grains: Range<u64>,
    /// The start and end times.
    pub time: Range<Seconds>,
}

/// Grains that a round took from a worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Cut {
    /// The time of the round.
    pub time: Seconds,
    /// The index of the worker.
    pub worker: usize,
    /// The number of grains.
    pub grains: u64,
}

impl ProcessedSegment {
    pub(crate) fn len(&self) -> u64 {
        self.grains.end - self.grains.start
    }
}

impl WorkerTrace {
    /// Returns the number of grains that the worker processed in the map phase.
    pub fn count_grains(&self) -> u64 {
        self.segments.iter().map(ProcessedSegment::len).sum()
    }

    /// Returns the time at which the worker finished its last segment of the map phase.
    pub fn get_finish_time(&self) -> Seconds {
        self.segments.last().map_or(0.0, |segment| segment.time.end)
    }
}
