//! The class and the measured speed of each CPU. Both are only reported: scheduling uses the rates of the running job.

use std::hint::black_box;
use std::iter::repeat_n;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::affinity::{get_allowed_cpus, set_thread_affinity};
use crate::os::cpu::get_performance_level_sizes;
use crate::units::parse_cpus;
use crate::{Error, Result};

/// Scores within this ratio are of one class. Equal cores differ by a few percent, since the best ones boost higher.
const MIN_SAME_CLASS_RATIO: f64 = 0.9;

/// One of the allowed CPUs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Core {
    /// The CPU's number.
    pub cpu: usize,
    /// Its class among the allowed CPUs, if the system reports one.
    pub class: Option<CoreClass>,
    /// Its measured speed, where the fastest is 1. Time lost to other processes lowers it.
    pub speed: f64,
    /// Whether the measuring thread could be pinned to this CPU. If not, `speed` is of whichever the system chose.
    pub is_pinned: bool,
}

/// The rank of a core among the allowed ones, according to the system.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum CoreClass {
    /// All cores are of one kind.
    Uniform,
    /// The fastest kind.
    Performance,
    /// A kind between the fastest and the slowest.
    Middle,
    /// The slowest kind.
    Efficiency,
}

/// Classifies and measures each allowed CPU in turn, which takes up to a few seconds.
pub fn measure_cores() -> Result<Vec<Core>> {
    let cpus = get_allowed_cpus();
    let classes = classify_from_sysfs(Path::new("/sys/devices"), cpus)
        .or_else(|| classify_from_levels(&get_performance_level_sizes(), cpus));
    let duration =
        (Duration::from_secs(2) / cpus.len() as u32).clamp(Duration::from_millis(25), Duration::from_millis(200));
    let measure_core = |(index, &cpu): (usize, &usize)| {
        let is_pinned = set_thread_affinity(&[cpu]);
        Core {
            cpu,
            class: classes.as_ref().map(|classes| classes[index]),
            speed: measure_throughput(duration),
            is_pinned,
        }
    };
    // A separate thread leaves the caller's affinity unchanged.
    let mut cores = Vec::new();
    let measure_all = || cores.extend(cpus.iter().enumerate().map(measure_core));
    thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, measure_all).map(drop))
        .map_err(Error::thread_spawn)?;
    let max_speed = cores.iter().map(|core| core.speed).fold(0.0, f64::max);
    cores.iter_mut().for_each(|core| core.speed /= max_speed);
    Ok(cores)
}

/// The passes per second of a loop that hashes and counts, as a job does.
fn measure_throughput(duration: Duration) -> f64 {
    let mut counts = [0_u32; 4096];
    let mut pass_count = 0_u64;
    let start = Instant::now();
    while pass_count == 0 || start.elapsed() < duration {
        for key in 0..black_box(1_u64 << 14) {
            let count = &mut counts[(key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52) as usize];
            *count = count.wrapping_add(1);
        }
        black_box(&mut counts);
        pass_count += 1;
    }
    pass_count as f64 / start.elapsed().as_secs_f64()
}

/// Classifies `cpus` by the first source under `devices` that distinguishes them: Arm's capacities, Intel's lists of
/// core types, or the maximum frequencies.
fn classify_from_sysfs(devices: &Path, cpus: &[usize]) -> Option<Vec<CoreClass>> {
    let read_file = |path: &str| std::fs::read_to_string(devices.join(path)).ok();
    let read_number = |cpu: usize, file: &str| read_file(&format!("system/cpu/cpu{cpu}/{file}"))?.trim().parse().ok();
    let read_cpu_list = |kind: &str| parse_cpus(&read_file(&format!("{kind}/cpus"))?).ok();
    let is_listed = |cpu: usize, kind: &str| read_cpu_list(kind).is_some_and(|listed| listed.contains(&cpu));
    let sources: [&dyn Fn(usize) -> Option<f64>; 3] = [
        &|cpu| read_number(cpu, "cpu_capacity"),
        &|cpu| is_listed(cpu, "cpu_core").then_some(2.0).or(is_listed(cpu, "cpu_atom").then_some(1.0)),
        &|cpu| read_number(cpu, "cpufreq/cpuinfo_max_freq"),
    ];
    let classifications = sources.into_iter().filter_map(|get_score| classify_by_score(cpus, get_score));
    classifications.min_by_key(|classes| classes.contains(&CoreClass::Uniform))
}

/// Classifies `cpus` by the sizes of macOS's performance levels. Those are listed fastest first, and the CPUs are
/// numbered slowest first.
fn classify_from_levels(level_sizes: &[usize], cpus: &[usize]) -> Option<Vec<CoreClass>> {
    let scores: Vec<_> = level_sizes.iter().rev().zip(1_u8..).flat_map(|(&size, rank)| repeat_n(rank, size)).collect();
    classify_by_score(cpus, |cpu| scores.get(cpu).map(|&rank| f64::from(rank)))
}

/// Returns `None` unless every CPU has a score.
fn classify_by_score(cpus: &[usize], get_score: impl Fn(usize) -> Option<f64>) -> Option<Vec<CoreClass>> {
    let scores: Vec<_> = cpus.iter().copied().map(get_score).collect::<Option<_>>()?;
    let max = scores.iter().copied().fold(0.0, f64::max);
    let min = scores.iter().copied().fold(max, f64::min);
    let classify = |score: f64| match () {
        () if min >= MIN_SAME_CLASS_RATIO * max => CoreClass::Uniform,
        () if score >= MIN_SAME_CLASS_RATIO * max => CoreClass::Performance,
        () if min >= MIN_SAME_CLASS_RATIO * score => CoreClass::Efficiency,
        () => CoreClass::Middle,
    };
    Some(scores.into_iter().map(classify).collect())
}

#[cfg(test)]
mod tests {
    use super::CoreClass::*;
    use super::*;

    /// Classifies `cpus` in a tree that has a value of `file` for each CPU, and the `other_files`.
    fn classify_fixture(
        file: &str,
        values: &[u32],
        other_files: &[(&str, &str)],
        cpus: &[usize],
    ) -> Option<Vec<CoreClass>> {
        let root = tempfile::tempdir().unwrap();
        let cpu_files =
            values.iter().enumerate().map(|(cpu, value)| (format!("system/cpu/cpu{cpu}/{file}"), value.to_string()));
        for (path, text) in cpu_files.chain(other_files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())))
        {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text + "\n").unwrap();
        }
        classify_from_sysfs(root.path(), cpus)
    }

    #[test]
    fn arm_board_is_classified_by_capacity() {
        let board = [414, 414, 414, 414, 1024, 1024, 1002, 1002];
        let classes = classify_fixture("cpu_capacity", &board, &[], &[0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(classes.unwrap(), [[Efficiency; 4], [Performance; 4]].concat());
        assert_eq!(classify_fixture("cpu_capacity", &board, &[], &[0, 1]).unwrap(), [Uniform; 2]);
    }

    #[test]
    fn intel_hybrid_is_classified_by_cpu_lists_despite_equal_capacities() {
        let lists = [("cpu_core/cpus", "0-1,4"), ("cpu_atom/cpus", "2-3")];
        let classes = classify_fixture("cpu_capacity", &[1024; 5], &lists, &[1, 2, 3, 4]);
        assert_eq!(classes.unwrap(), [Performance, Efficiency, Efficiency, Performance]);
    }

    #[test]
    fn frequency_is_the_fallback() {
        let classes = classify_fixture("cpufreq/cpuinfo_max_freq", &[1_800_000, 2_400_000, 3_000_000], &[], &[0, 1, 2]);
        assert_eq!(classes.unwrap(), [Efficiency, Middle, Performance]);
    }

    #[test]
    fn virtual_machine_has_one_class_or_none() {
        assert_eq!(classify_fixture("cpu_capacity", &[1024; 2], &[], &[0, 1]).unwrap(), [Uniform; 2]);
        assert_eq!(classify_fixture("online", &[1; 2], &[], &[0, 1]), None);
    }

    #[test]
    fn apple_silicon_numbers_its_slowest_level_first() {
        let classes = classify_from_levels(&[4, 2], &[0, 1, 2, 3, 4, 5]).unwrap();
        assert_eq!(classes, [&[Efficiency; 2][..], &[Performance; 4]].concat());
        assert_eq!(classify_from_levels(&[1, 1, 1], &[0, 1, 2]).unwrap(), [Efficiency, Middle, Performance]);
        assert_eq!(classify_from_levels(&[], &[0]), None);
    }
}
