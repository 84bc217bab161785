//! The choices that belong to one run, and not to its suite or its environment.

use std::path::Path;

use chorus_record::Run;

/// By default the suite's gates are judged, and there is no baseline.
#[derive(Clone, Copy)]
pub struct RunOptions<'a> {
    /// The run that `max_drop` gates compare with.
    pub baseline: Option<&'a Run>,
    /// Whether the suite's gates are judged.
    pub use_gates: bool,
    /// The run folder, to which the paths in a tuned ensemble's file are relative.
    pub out: &'a Path,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        Self { baseline: None, use_gates: true, out: Path::new(".") }
    }
}
