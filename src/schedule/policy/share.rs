//! Ways to divide grains that several policies use.

use crate::schedule::round::Round;
use crate::schedule::time::Seconds;

/// Adds `grain_count` grains to `shares` in equal parts.
pub(super) fn assign_equal_shares(mut grain_count: u64, shares: &mut [u64]) {
    for (recipient_count, share) in (1..=shares.len() as u64).rev().zip(shares) {
        let part = grain_count.div_ceil(recipient_count);
        *share += part;
        grain_count -= part;
    }
}

/// Assigns unassigned grains regardless of rates: `split` bytes to each drained worker, or else equal shares.
pub(super) fn assign_without_rates(round: &Round<'_>, split: Option<u64>, shares: &mut [u64]) {
    match split {
        Some(split) => round.dry_workers().for_each(|worker| shares[worker] = round.count_grains(split)),
        None => assign_equal_shares(round.unassigned, shares),
    }
}

/// A worker that can receive grains.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShareRecipient {
    /// The time at which it can start on them.
    pub(super) start_time: Seconds,
    /// The rate at which it is assumed to process them, in grains per second.
    pub(super) rate: f64,
}

/// Divides `grain_count` grains so that every recipient with a part finishes at the same time. The parts add up exactly.
/// Only the earliest recipient gets a part that takes less than `min_time`.
pub(super) fn equalize_finish_times(grain_count: u64, recipients: &[ShareRecipient], min_time: Seconds) -> Vec<u64> {
    let mut order: Vec<_> = (0..recipients.len()).collect();
    order.sort_by(|&a, &b| recipients[a].start_time.total_cmp(&recipients[b].start_time));
    let (mut total_work, mut total_rate, mut member_count) = (grain_count as f64, 0.0, 0);
    for recipient in order.iter().map(|&index| recipients[index]) {
        let (work, rate) = (total_work + recipient.rate * recipient.start_time, total_rate + recipient.rate);
        if member_count > 0 && work / rate <= recipient.start_time + min_time {
            break;
        }
        (total_work, total_rate, member_count) = (work, rate, member_count + 1);
    }
    // Rounding the running total instead of each part loses no remainder.
    let mut parts = vec![0; recipients.len()];
    let (mut exact_total, mut assigned_count) = (0.0, 0);
    for &index in &order[..member_count] {
        exact_total += recipients[index].rate * (total_work / total_rate - recipients[index].start_time);
        parts[index] = (exact_total.round() as u64).clamp(assigned_count, grain_count) - assigned_count;
        assigned_count += parts[index];
    }
    parts
}
