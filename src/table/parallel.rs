//! The one way in which tables and sorts run in parallel.

use parking_lot::Mutex;

use crate::Result;
use crate::runtime::map_parts;

/// Calls `process` with each index below `part_count`, on the current engine's workers, and returns their states.
///
/// There is at most one state per worker. Of several errors, it returns that of the lowest index.
pub(super) fn fold_parts<S: Send>(
    part_count: usize,
    create_state: impl Fn() -> S + Sync,
    process: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let idle_states = Mutex::new(Vec::new());
    map_parts(
        part_count,
        usize::MAX,
        || (),
        |(), part| {
            let idle_state = idle_states.lock().pop();
            let mut state = idle_state.unwrap_or_else(&create_state);
            process(&mut state, part).map(|()| idle_states.lock().push(state))
        },
    )?;
    Ok(idle_states.into_inner())
}
