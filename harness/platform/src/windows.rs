//! Windows.

use std::fs::Metadata;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes};

const TICKS_PER_SECOND: f64 = 1e7;

pub fn is_private(file: &Metadata) -> bool {
    file.is_file()
}

pub fn cpu_seconds() -> f64 {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: a process's own handle is always valid, and the call only writes to the four times.
    unsafe {
        GetProcessTimes(GetCurrentProcess(), &mut created, &mut exited, &mut kernel, &mut user)
    };
    let ticks =
        |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    (ticks(kernel) + ticks(user)) as f64 / TICKS_PER_SECOND
}

pub fn children_cpu_seconds() -> Option<f64> {
    None
}

pub fn without_stderr<T>(work: impl FnOnce() -> T) -> T {
    work()
}
