//! Benchmarks the calls over slices against rayon, paralight and orx-parallel, all with their default settings.
//!
//! `cargo bench --bench slices -- [SUITE...] [WORKLOAD...]` runs the suites `cheap`, `quiet`, `busy` and `throttled`.
//! A workload argument selects the workloads whose names contain it.

mod cheap;
mod timing;
mod uneven;

const SUITES: [&str; 4] = ["cheap", "quiet", "busy", "throttled"];

fn main() -> forseti::Result<()> {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --benches` does not pass `--bench`.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    let (suites, filters): (Vec<_>, Vec<_>) = names.iter().map(String::as_str).partition(|name| SUITES.contains(name));
    let is_selected = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    for suite in SUITES.into_iter().filter(|suite| suites.is_empty() || suites.contains(suite)) {
        match suite {
            "cheap" => cheap::run_suite(&is_selected),
            "quiet" => uneven::run_peer_suite(suite, 0, &is_selected),
            "busy" => uneven::run_peer_suite(suite, 3, &is_selected),
            _ => uneven::run_throttled_suite(&is_selected)?,
        }
    }
    Ok(())
}
