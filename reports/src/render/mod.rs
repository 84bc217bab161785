//! A run's report in each of its forms.

mod ci;
mod html;
mod markdown;
mod terminal;

use std::collections::HashMap;
use std::path::Path;

use chorus_core::{FolderLock, Result, StagedFolder};
use chorus_record::Run;
use rayon::prelude::*;

use crate::document::Block;
use crate::folder::replace;
use crate::sections::describe;

const PAGE: &str = "report.html";
const SUMMARY: &str = "summary.md";
const PLOTS: &str = "plots/";

/// Writes `report.html`, `summary.md` and `plots/` into `folder`, in place of any drawn before.
pub fn draw(run: &Run, folder: &Path) -> Result<()> {
    let lock = FolderLock::take(folder)?;
    let staging = StagedFolder::create(&lock)?;
    stage(run, &staging)?;
    replace(staging, |name| name.starts_with(PLOTS))
}

/// The findings and the headline tables, at most 100 columns wide. Warnings are left to the
/// caller, since they belong on standard error.
pub fn terminal(run: &Run) -> String {
    terminal::render(&describe(run))
}

pub(crate) fn stage(run: &Run, staging: &StagedFolder<'_>) -> Result<()> {
    let document = describe(run);
    let plots: Vec<_> = document
        .blocks()
        .into_iter()
        .filter_map(|block| if let Block::Plot(plot) = block { Some(plot) } else { None })
        .collect();
    let drawings = plots.into_par_iter().with_max_len(1).map(|plot| {
        let drawing = plot.draw(document.stamp);
        staging.put(&format!("{PLOTS}{}.svg", plot.name), drawing.svg.as_bytes())?;
        staging.put(&format!("{PLOTS}{}.png", plot.name), &drawing.png)?;
        Ok((plot.name.as_str(), drawing.grids))
    });
    let drawings: HashMap<_, _> = drawings.collect::<Result<_>>()?;
    ci::stage(run, &document, staging)?;
    staging.put(PAGE, html::render(&document, &drawings).as_bytes())?;
    staging.put(SUMMARY, markdown::render(&document).as_bytes())
}
