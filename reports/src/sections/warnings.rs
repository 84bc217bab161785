//! What the run warned of.

use crate::document::{Block, Section};
use crate::text::count;
use crate::view::View;

const MAX_WARNINGS: usize = 30;

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Warnings");
    let warnings = &view.run.info.warnings;
    section.add(Block::List(warnings.iter().take(MAX_WARNINGS).cloned().collect()));
    if !warnings.is_empty() {
        section.caution(format!(
            "The run gave {}; see the report's section “Warnings”.",
            count(warnings.len(), "warning")
        ));
    }
    if warnings.len() > MAX_WARNINGS {
        section.add(Block::Note(format!("run.json has all {}.", count(warnings.len(), "warning"))));
    }
    section
}
