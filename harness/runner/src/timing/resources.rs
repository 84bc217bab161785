//! Memory, and how busy others keep the machine.

use std::time::Instant;

use chorus_record::RunInfo;
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, System};

/// The share of all cores that other programs may use without a warning.
const BUSY: f64 = 0.2;

/// The largest resident size of this process and of its Python workers, on Linux. `getrusage`
/// would count the parent's too.
pub(super) fn peak_bytes() -> Option<u64> {
    Some(peak_of("self")? + children().iter().filter_map(|child| peak_of(child)).sum::<u64>())
}

/// The ids of the processes that this one has started, on Linux.
pub(super) fn children() -> Vec<String> {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().map(str::to_owned).collect()
}

fn peak_of(process: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// Within a container's limit, if there is one.
pub(super) fn available_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let allowed =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(allowed.unwrap_or(u64::MAX))
}

/// The CPU seconds of this process and of its children that have ended, where the system tells.
fn own_seconds() -> Option<f64> {
    Some(chorus_platform::cpu_seconds() + chorus_platform::children_cpu_seconds()?)
}

pub(super) struct LoadWatch {
    system: System,
    started: Instant,
    own_seconds: Option<f64>,
}

impl LoadWatch {
    pub fn start() -> Self {
        let mut system = System::new();
        system.refresh_cpu_usage();
        Self { system, started: Instant::now(), own_seconds: own_seconds() }
    }

    /// Records it if other programs have kept the machine busy since the start.
    pub fn finish(mut self, info: &mut RunInfo) {
        let elapsed = self.started.elapsed();
        let Some((before, after)) = self.own_seconds.zip(own_seconds()) else { return };
        if elapsed <= MINIMUM_CPU_UPDATE_INTERVAL {
            return;
        }
        self.system.refresh_cpu_usage();
        let cores = self.system.cpus().len() as f64;
        let ours = (after - before) / elapsed.as_secs_f64();
        let others = f64::from(self.system.global_cpu_usage()) / 100.0 * cores - ours;
        if others > BUSY * cores {
            info.busy_cores = Some(others);
            info.warnings.push(format!(
                "the machine was busy: other programs used {others:.1} of its {cores} cores during timing, so times are too long, most of all with several threads; time again when it is idle"
            ));
        }
    }
}
