//! What scoring some files takes over from an interrupted command.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use chorus_core::Result;

use crate::journal::{Journal, Reused, write_failed};
use crate::scoring::{Facts, Fault, OutputGrid, Scorer};

/// For each file of a task, its facts with its full grid, or why it has none.
pub(super) type TaskOutputs<'s> = Vec<std::result::Result<(Facts, OutputGrid<'s>), Fault>>;

#[derive(Default)]
pub(crate) struct Resumption<'a> {
    /// The files that are left out.
    pub reused: Reused,
    /// Keeps the models' outputs, where no file is finished until all are scored. With the
    /// destination that errors name.
    pub outputs: Option<(Mutex<Journal<'a>>, &'a Path)>,
}

impl Resumption<'_> {
    pub(super) fn is_done(&self, task: &Range<usize>) -> bool {
        self.reused.is_done.get(task.start) == Some(&true)
    }

    /// The outputs that were kept for `task`, or else those that `infer` gives, which are then kept.
    pub(super) fn kept_or<'s>(
        &self,
        task: Range<usize>,
        scorer: &'s Scorer<'_>,
        infer: impl FnOnce() -> Result<TaskOutputs<'s>>,
    ) -> Result<TaskOutputs<'s>> {
        let Some((journal, destination)) = &self.outputs else { return infer() };
        let lock = || journal.lock().expect("no worker panicked");
        let kept = |input: usize| {
            let piece = lock().read(input).ok()??;
            scorer.outputs_in(&piece).map(Ok)
        };
        if let Some(outputs) = task.clone().map(kept).collect() {
            return Ok(outputs);
        }
        let outputs = infer()?;
        for (input, (facts, grid)) in
            task.zip(&outputs).filter_map(|(input, own)| Some((input, own.as_ref().ok()?)))
        {
            let (piece, mut journal) = (grid.to_piece(facts), lock());
            journal.append(&piece).map_err(|cause| write_failed(destination, cause))?;
            journal.end_piece(input, facts);
            journal.flush().map_err(|cause| write_failed(destination, cause))?;
        }
        Ok(outputs)
    }
}
