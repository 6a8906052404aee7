//! The CPU's model and core types, and the CPU time of the process.

#![allow(unsafe_code)]

#[cfg(feature = "lab")]
use std::time::Duration;

/// The CPU's marketing name, if the system reports one.
#[cfg(feature = "lab")]
pub(crate) fn get_cpu_model() -> Option<String> {
    cfg_select! {
        target_os = "macos" => {
            let name = read_sysctl::<256>("machdep.cpu.brand_string")?;
            Some(std::ffi::CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
        }
        windows => { std::env::var("PROCESSOR_IDENTIFIER").ok() }
        _ => {
            let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").ok()?;
            let mut entries = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            // Arm kernels name the board instead of the CPU.
            let (_, name) = entries.find(|(key, _)| matches!(key.trim(), "model name" | "Hardware" | "Model"))?;
            Some(name.trim().to_owned())
        }
    }
}

/// The number of logical CPUs at each of macOS's performance levels, fastest first. It is empty on other systems.
pub(crate) fn get_performance_level_sizes() -> Vec<usize> {
    cfg_select! {
        target_os = "macos" => {
            let read_size = |level| read_sysctl(&format!("hw.perflevel{level}.logicalcpu"));
            (0_u32..).map_while(read_size).map(|bytes| u32::from_ne_bytes(bytes) as usize).collect()
        }
        _ => { Vec::new() }
    }
}

/// The user and system time of this process and of the children that it has waited for.
#[cfg(feature = "lab")]
pub(crate) fn get_process_cpu_time() -> Option<Duration> {
    cfg_select! {
        unix => {
            let read_cpu_time = |scope| {
                // SAFETY: `rusage` holds only integers, so all zeros is valid, and `getrusage` writes only to it.
                let usage = unsafe {
                    let mut usage: libc::rusage = std::mem::zeroed();
                    (libc::getrusage(scope, &mut usage) == 0).then_some(usage)?
                };
                let convert = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
                Some(convert(usage.ru_utime) + convert(usage.ru_stime))
            };
            Some(read_cpu_time(libc::RUSAGE_SELF)? + read_cpu_time(libc::RUSAGE_CHILDREN)?)
        }
        _ => { None }
    }
}

/// The value of a sysctl of at most `N` bytes, padded with zeros.
#[cfg(target_os = "macos")]
fn read_sysctl<const N: usize>(name: &str) -> Option<[u8; N]> {
    let name = std::ffi::CString::new(name).ok()?;
    let (mut value, mut len) = ([0; N], N);
    // SAFETY: `name` is NUL-terminated, `value` has the `len` bytes that the call may write, and no new value is passed.
    let status =
        unsafe { libc::sysctlbyname(name.as_ptr(), value.as_mut_ptr().cast(), &mut len, std::ptr::null_mut(), 0) };
    (status == 0).then_some(value)
}
