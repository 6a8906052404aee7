//! One run of a whole job, live or simulated: the traces of its passes, concatenated and converted to bytes.
//!
//! The serialized field names are keys of the JSON reports.

use std::ops::Range;

use serde::Serialize;

use crate::schedule::{Seconds, Speed, Trace};

/// The number of times that a timeline samples each artificial speed.
const SPEED_SAMPLE_COUNT: usize = 400;

/// The schedule of one run. Bytes are counted in whole grains, so each file is rounded up to a grain.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct RunReport {
    pub(super) policy: String,
    /// From the start of the job to its last output.
    pub(super) time: Seconds,
    pub(super) map_time: Seconds,
    /// The merge phase of each pass.
    pub(super) merges: Vec<Range<Seconds>>,
    /// The time from the first worker's finish to the last one's.
    #[serde(rename = "gap")]
    pub(super) finish_gap: Seconds,
    #[serde(rename = "rounds")]
    pub(super) round_count: u64,
    pub(super) coordinator_time: Option<Seconds>,
    pub(super) cpu_time: Option<Seconds>,
    /// Modelled joules.
    pub(super) energy: Option<f64>,
    pub(super) workers: Vec<WorkerReport>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct WorkerReport {
    pub(super) cpu: Option<usize>,
    /// The segments of the map phases.
    pub(super) segments: Vec<SegmentReport>,
    /// The intervals in which the worker processed a part of a merge.
    pub(super) merges: Vec<Range<Seconds>>,
    pub(super) cuts: Vec<CutReport>,
    /// The artificial speed at equal intervals of the run, if there is one.
    #[serde(skip)]
    pub(super) speed_samples: Vec<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct SegmentReport {
    pub(super) start: Seconds,
    pub(super) end: Seconds,
    /// The offset in the concatenated input.
    pub(super) offset: u64,
    pub(super) bytes: u64,
    /// Whether a speculative attempt at the same bytes finished first.
    #[serde(rename = "wasted")]
    pub(super) is_wasted: bool,
}

/// The bytes that a cut took from a worker.
#[derive(Clone, Debug, Serialize)]
pub(super) struct CutReport {
    pub(super) time: Seconds,
    pub(super) bytes: u64,
}

impl RunReport {
    /// Concatenates the traces of a job's passes.
    pub(super) fn from_traces(traces: &[Trace]) -> RunReport {
        let mut run = RunReport::default();
        traces.iter().for_each(|trace| run.append_trace(trace));
        run
    }

    /// Combines concurrent jobs into the first one's schedule with the mean of their times.
    pub(super) fn from_concurrent(mut runs: Vec<RunReport>) -> RunReport {
        let get_mean = |metric: fn(&RunReport) -> Seconds| runs.iter().map(metric).sum::<Seconds>() / runs.len() as f64;
        let (time, map_time) = (get_mean(|run| run.time), get_mean(|run| run.map_time));
        RunReport { time, map_time, ..runs.swap_remove(0) }
    }

    fn append_trace(&mut self, trace: &Trace) {
        let pass_start = self.time;
        let shift = |time: &Range<Seconds>| pass_start + time.start..pass_start + time.end;
        self.workers.resize_with(trace.workers.len().max(self.workers.len()), WorkerReport::default);
        let offsets = GrainOffsets::new(trace);
        let mut first_finish_time = trace.map_time;
        for (worker, traced) in self.workers.iter_mut().zip(&trace.workers) {
            first_finish_time = first_finish_time.min(traced.get_finish_time());
            worker.cpu = worker.cpu.or(traced.cpu);
            worker.segments.extend(traced.segments.iter().map(|segment| {
                let Range { start, end } = shift(&segment.time);
                let offset = offsets.get_offset(segment.grains.start) * trace.grain;
                SegmentReport { start, end, offset, bytes: segment.len() * trace.grain, is_wasted: false }
            }));
            worker.merges.extend(traced.merge_segments.iter().map(|segment| shift(&segment.time)));
        }
        for cut in &trace.cuts {
            self.workers[cut.worker]
                .cuts
                .push(CutReport { time: pass_start + cut.time, bytes: cut.grains * trace.grain });
        }
        // The trace of a merge without a map phase names no policy.
        if self.policy.is_empty() {
            self.policy.clone_from(&trace.policy);
        }
        self.time += trace.map_time + trace.merge_time;
        self.map_time += trace.map_time;
        self.merges.push(pass_start + trace.map_time..self.time);
        self.finish_gap += trace.map_time - first_finish_time;
        self.round_count += trace.rounds;
        if let Some(time) = trace.coordinator_time {
            *self.coordinator_time.get_or_insert(0.0) += time;
        }
    }

    /// Undoes a shuffle in which worker `n` of the run was worker `order[n]` of the machine.
    pub(super) fn restore_worker_order(&mut self, order: &[usize]) {
        let mut indexed: Vec<_> = order.iter().zip(self.workers.drain(..)).collect();
        indexed.sort_by_key(|(index, _)| **index);
        self.workers = indexed.into_iter().map(|(_, worker)| worker).collect();
    }

    /// Samples each worker's artificial speed for the timeline. Every pass starts at `start_time` of the speeds.
    pub(super) fn sample_speeds(&mut self, speeds: &[Speed], start_time: Seconds) {
        let get_sample_time = |index| {
            let time = self.get_end_time() * (index as f64 + 0.5) / SPEED_SAMPLE_COUNT as f64;
            let previous_merges = &self.merges[..self.merges.partition_point(|merge| merge.end < time)];
            start_time + time - previous_merges.last().map_or(0.0, |merge| merge.end)
        };
        let sample_times: Vec<_> = (0..SPEED_SAMPLE_COUNT).map(get_sample_time).collect();
        for (worker, speed) in self.workers.iter_mut().zip(speeds) {
            let samples: Vec<_> = sample_times.iter().map(|&time| speed.get_value_at(time)).collect();
            let is_constant = samples.iter().all(|&sample| sample == samples[0]);
            worker.speed_samples = if is_constant { vec![samples[0]] } else { samples };
        }
    }

    pub(super) fn count_bytes(&self) -> u64 {
        self.workers.iter().map(WorkerReport::count_bytes).sum()
    }

    pub(super) fn count_cuts(&self) -> usize {
        self.workers.iter().map(|worker| worker.cuts.len()).sum()
    }

    /// The fraction of the workers' time in the map phases in which they had no segment.
    pub(super) fn get_idle_fraction(&self) -> f64 {
        let busy_time: Seconds = self.workers.iter().map(WorkerReport::get_map_time).sum();
        let map_time = self.get_end_time() - sum_durations(&self.merges);
        (1.0 - busy_time / (map_time * self.workers.len() as f64)).max(0.0)
    }

    /// The end of the last merge.
    pub(super) fn get_end_time(&self) -> Seconds {
        self.merges.last().map_or(0.0, |merge| merge.end)
    }

    pub(super) fn describe_pinning(&self, is_requested: bool) -> &'static str {
        match (is_requested, self.workers.iter().any(|worker| worker.cpu.is_some())) {
            (true, true) => "pinned",
            (true, false) => "unpinned, since this system does not allow pinning",
            (false, _) => "unpinned",
        }
    }
}

impl WorkerReport {
    pub(super) fn count_bytes(&self) -> u64 {
        self.segments.iter().filter(|segment| !segment.is_wasted).map(|segment| segment.bytes).sum()
    }

    /// The time spent on the segments of the map phases.
    pub(super) fn get_map_time(&self) -> Seconds {
        self.segments.iter().fold(0.0, |sum, segment| sum + segment.end - segment.start)
    }

    /// The time spent on the parts of merges.
    pub(super) fn get_merge_time(&self) -> Seconds {
        sum_durations(&self.merges)
    }

    /// Bytes per second while the worker had a segment, if it had any.
    pub(super) fn get_rate(&self) -> Option<f64> {
        let processed_bytes: u64 = self.segments.iter().map(|segment| segment.bytes).sum();
        Some(processed_bytes as f64 / self.get_map_time()).filter(|rate| rate.is_normal())
    }
}

fn sum_durations(intervals: &[Range<Seconds>]) -> Seconds {
    // `sum` of no floats is -0, which would print with its sign.
    intervals.iter().fold(0.0, |sum, interval| sum + interval.end - interval.start)
}

/// Renumbers a trace's grains from 0, without the gaps that streams leave. It holds the first grain of each segment,
/// sorted, with the number of grains in earlier segments.
struct GrainOffsets(Vec<(u64, u64)>);

impl GrainOffsets {
    fn new(trace: &Trace) -> GrainOffsets {
        let segments = trace.workers.iter().flat_map(|worker| &worker.segments);
        let mut entries: Vec<_> = segments.map(|segment| (segment.grains.start, segment.len())).collect();
        entries.sort_unstable();
        let mut offset = 0;
        for (_, len) in &mut entries {
            offset += std::mem::replace(len, offset);
        }
        GrainOffsets(entries)
    }

    fn get_offset(&self, first_grain: u64) -> u64 {
        self.0[self.0.partition_point(|entry| entry.0 < first_grain)].1
    }
}
