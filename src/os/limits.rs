//! The memory, CPU time and temporary storage that this process may use.

#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};

/// The memory limit that is assumed if the system reports none.
const FALLBACK_MEMORY_LIMIT: u64 = 4 << 30;

/// Returns the minimum of the physical memory, the cgroup limits and the resource limits, in bytes.
pub(crate) fn get_memory_limit() -> u64 {
    // Stacks, file mappings and the allocator's reserves take much of the address space.
    let address_space = get_address_space_limit().map(|limit| limit / 2);
    let limits = [get_physical_memory(), Cgroups::read().get_memory_limit(), address_space];
    limits.into_iter().flatten().min().unwrap_or(FALLBACK_MEMORY_LIMIT)
}

/// Returns the cgroup CPU quota as a number of CPUs. It is rounded up, because one thread cannot use a quota of 1.5.
pub(crate) fn get_cpu_quota() -> Option<usize> {
    Cgroups::read().get_cpu_quota()
}

/// Returns the lower of `ulimit -v` and `ulimit -d` in bytes, if either is set.
pub fn get_address_space_limit() -> Option<u64> {
    cfg_select! {
        unix => {
            use rustix::process::{Resource, getrlimit};
            [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()
        }
        _ => None,
    }
}

/// Returns the system's temporary directory, or `/var/tmp` if the former is in RAM, where a spill would free nothing.
pub fn get_default_temp_dir() -> PathBuf {
    let system_directory = std::env::temp_dir();
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Access, access};
        let disk_directory = Path::new("/var/tmp");
        if is_in_ram(&system_directory)
            && !is_in_ram(disk_directory)
            && access(disk_directory, Access::WRITE_OK).is_ok()
        {
            return disk_directory.into();
        }
    }
    system_directory
}

#[cfg(target_os = "linux")]
fn is_in_ram(directory: &Path) -> bool {
    const TMPFS_MAGIC: u32 = 0x0102_1994;
    const RAMFS_MAGIC: u32 = 0x8584_58f6;
    rustix::fs::statfs(directory).is_ok_and(|status| matches!(status.f_type as u32, TMPFS_MAGIC | RAMFS_MAGIC))
}

#[cfg(unix)]
fn get_physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointer.
    let page_count = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    Some(u64::try_from(page_count).ok()? * rustix::param::page_size() as u64)
}

#[cfg(windows)]
fn get_physical_memory() -> Option<u64> {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: `status` is a valid `MEMORYSTATUSEX` whose `dwLength` is its size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullTotalPhys)
}

/// The control groups of a process, in version 1 or 2 of the hierarchy.
struct Cgroups<'a> {
    root: &'a Path,
    /// The content of `/proc/self/cgroup`: one `ID:CONTROLLERS:PATH` per line. Version 2 lists no controllers.
    membership: String,
}

impl Cgroups<'_> {
    fn read() -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Cgroups { root: Path::new("/sys/fs/cgroup"), membership }
    }

    /// Above `memory.high` the kernel throttles the process instead of killing it, so that counts as a limit too.
    fn get_memory_limit(&self) -> Option<u64> {
        let file_names = ["memory.max", "memory.high", "memory.limit_in_bytes"];
        let paths = self.list_directories("memory").flat_map(|directory| file_names.map(|name| directory.join(name)));
        paths.filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok()).min()
    }

    fn get_cpu_quota(&self) -> Option<usize> {
        let read_quota = |directory: PathBuf| {
            let read_file = |name| fs::read_to_string(directory.join(name)).ok();
            let text = read_file("cpu.max")
                .or_else(|| Some(format!("{} {}", read_file("cpu.cfs_quota_us")?, read_file("cpu.cfs_period_us")?)))?;
            // No quota is written as `max` or `-1`, neither of which parses.
            let mut numbers = text.split_whitespace().map(|word| word.parse::<usize>().ok().filter(|&n| n > 0));
            Some(numbers.next()??.div_ceil(numbers.next()??))
        };
        self.list_directories("cpu").filter_map(read_quota).min()
    }

    /// Lists the directories of the process's group for `controller` and of its ancestors, whose limits also apply.
    fn list_directories(&self, controller: &str) -> impl Iterator<Item = PathBuf> {
        let groups = self.membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        groups
            .filter(move |(controllers, _)| {
                controllers.is_empty() || controllers.split(',').any(|name| name == controller)
            })
            .flat_map(|(controllers, group)| {
                let mount_point = self.root.join(controllers);
                Path::new(group.trim_start_matches('/')).ancestors().map(move |group| mount_point.join(group))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_hierarchy(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        root
    }

    #[test]
    fn memory_limit_is_minimum_over_ancestors_and_files() {
        let root = create_hierarchy(&[
            ("a/memory.max", "5000\n"),
            ("a/b/memory.max", "max\n"),
            ("a/c/memory.high", "4000\n"),
            ("memory/memory.limit_in_bytes", "70"),
        ]);
        for (membership, expected) in [
            ("0::/a/b\n", Some(5000)),
            ("0::/a/c\n", Some(4000)),
            ("5:cpu:/a\n4:memory:/docker/1f\n", Some(70)),
            ("0::/\n", None),
        ] {
            let cgroups = Cgroups { root: root.path(), membership: membership.into() };
            assert_eq!(cgroups.get_memory_limit(), expected, "{membership}");
        }
    }

    #[test]
    fn cpu_quota_is_rounded_up() {
        let root = create_hierarchy(&[
            ("a/cpu.max", "150000 100000\n"),
            ("a/b/cpu.max", "max 100000\n"),
            ("c/cpu.max", "10000 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
            ("cpu,cpuacct/d/cpu.cfs_quota_us", "300000\n"),
            ("cpu,cpuacct/d/cpu.cfs_period_us", "100000\n"),
        ]);
        for (membership, expected) in
            [("0::/a/b", Some(2)), ("0::/c", Some(1)), ("2:cpu,cpuacct:/d", Some(3)), ("2:cpu,cpuacct:/", None)]
        {
            let cgroups = Cgroups { root: root.path(), membership: membership.into() };
            assert_eq!(cgroups.get_cpu_quota(), expected, "{membership}");
        }
    }
}
