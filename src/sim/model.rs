//! The simulator's input.

use std::ops::Range;

use crate::schedule::Seconds;

/// Maps a worker index, a start time and a range of the input (as fractions of it) to the finish time.
type FinishTimeFn<'a> = dyn Fn(usize, Seconds, Range<f64>) -> Seconds + 'a;

/// The costs of one job on one machine.
pub(crate) struct JobModel<'a> {
    pub(crate) arrival_time: Seconds,
    pub(crate) input_bytes: u64,
    /// The input consists of this many files of equal size.
    pub(crate) file_count: u64,
    /// The time to start a task.
    pub(crate) startup_cost: Seconds,
    /// The time to start a segment that is not adjacent to the worker's previous one.
    pub(crate) handover_cost: Seconds,
    pub(crate) merge_time: Seconds,
    /// The lower bound of the map phase, which determines the duration of a claim.
    pub(crate) ideal_time: Seconds,
    pub(crate) compute_finish_time: Box<FinishTimeFn<'a>>,
}

/// How concurrent jobs share a core.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum CoreSharing {
    /// Fair time slicing by claim, as for threads.
    TimeSliced,
    /// A job occupies a core until it has no work for it, and the other jobs queue in order of arrival, as for the
    /// nodes of a Hadoop cluster.
    Exclusive,
}
