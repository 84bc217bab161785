//! What spoils a run's times, whichever section shows them.

use chorus_record::Measure;

use crate::document::Section;
use crate::measured::is_too_wide;
use crate::text::{count, fixed};
use crate::view::View;

pub fn section(view: &View) -> Section {
    let (mut section, info, tables) = (Section::default(), &view.run.info, &view.run.tables);
    if let Some(cores) = info.busy_cores {
        section.alarm(format!(
            "The machine was busy: other programs used {} of its {} during timing, so the times are too long. Time again when it is idle.",
            fixed(cores, 1),
            count(info.machine.cores, "core")
        ));
    }
    let times = tables.results.iter().filter(|row| Measure::from_name(&row.metric).is_some());
    let figures =
        times.map(|row| &row.figure).chain(tables.speedups.iter().map(|row| &row.speedup));
    let wide = figures.filter(|figure| is_too_wide(figure)).count();
    if wide > 0 {
        section.caution(format!(
            "The launches (fresh processes) that were timed disagree so much that the intervals of {} are too wide to show. Raise `launches`.",
            count(wide, "figure")
        ));
    }
    section
}
