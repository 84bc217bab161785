//! The clips that were skipped, flagged, or leak from another split.

use chorus_record::ClipRow;

use crate::document::{Block, Entry, Section, Table};
use crate::text::{count, names};
use crate::view::View;

/// A longer list is folded away.
const MAX_OPEN: usize = 12;
const FEW_GROUPS: usize = 10;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Clips to check");
    let with = |reason: fn(&ClipRow) -> &String| -> Vec<_> {
        let clips = view.run.tables.clips.iter().filter(|clip| !reason(clip).is_empty());
        clips.map(|clip| vec![Entry::text(&clip.file), Entry::prose(reason(clip))]).collect()
    };
    let (skipped, flagged, leaked) =
        (with(|clip| &clip.skipped), with(|clip| &clip.flags), with(|clip| &clip.leak));
    let counts =
        [(&skipped, "skipped"), (&flagged, "flagged"), (&leaked, "leaking from another split")];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(rows, _)| !rows.is_empty())
        .map(|(rows, state)| format!("{} {state}", count(rows.len(), "clip")))
        .collect();
    if !counts.is_empty() {
        section.add(Block::Paragraph(format!("{}.", names(counts.iter().map(String::as_str)))));
    }
    let skipped_count = view.run.info.dataset.skipped_clips.max(skipped.len());
    if skipped_count > 0 {
        section.caution(format!(
            "No figure includes the {} that the run skipped.",
            count(skipped_count, "clip")
        ));
    }
    let groups = view.run.info.dataset.groups;
    if (2..FEW_GROUPS).contains(&groups) {
        section.caution(format!(
            "Intervals resample groups of clips, and with only {} they say little.",
            count(groups, "group")
        ));
    }
    if !flagged.is_empty() {
        section.caution(format!(
            "Quality checks flagged {}, listed with the reasons in clips.csv.",
            count(flagged.len(), "clip")
        ));
    }
    for (rows, title, reason) in [
        (skipped, "Skipped clips", "Why"),
        (flagged, "Flagged clips", "Flags"),
        (leaked, "Clips that leak from another split", "How"),
    ] {
        let length = rows.len();
        let table = Table::new(title, ["File", reason], rows, "clips.csv");
        section.add(if length > MAX_OPEN { Block::folded(title, [table]) } else { table.into() });
    }
    section
}
