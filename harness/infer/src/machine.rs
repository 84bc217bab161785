//! The computer that a run is on.

use std::sync::LazyLock;

use chorus_record::Machine;
use sysinfo::{CpuRefreshKind, RefreshKind, System};

/// The processor's name.
pub static CPU: LazyLock<String> = LazyLock::new(|| {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system.cpus().first().map_or(std::env::consts::ARCH, |cpu| cpu.brand().trim()).to_owned()
});

/// `threads` are those that the run may use.
pub fn describe(threads: usize) -> Machine {
    Machine {
        cpu: CPU.clone(),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        threads,
        os: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
    }
}
