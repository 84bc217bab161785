//! Whether a job will finish within its time limit.

use chorus_record::{TimeLimitVerdict, stored_name};

use super::timed::Timings;
use crate::chart::{Axis, Plot, Row, RowChart};
use crate::document::{Entry, Section, Table};
use crate::measured::{self, amount, phrase};
use crate::text::{count, number};
use crate::view::{View, grouped};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Time limit");
    let rows = &view.run.tables.time_limit;
    let Some(first) = rows.first() else { return section };
    let timings = Timings::new(view, &view.run.tables.throughput, "worker");
    let job = format!(
        "{} of {} minutes",
        count(first.recordings, "recording"),
        number(first.recording_minutes)
    );
    let limit = number(first.limit_minutes);

    for (system, own) in grouped(rows, |row| &row.setup.system).into_iter().take(3) {
        let Some(best) = own.iter().min_by(|a, b| a.minutes.value.total_cmp(&b.minutes.value))
        else {
            continue;
        };
        let margin = amount(best.margin_minutes.abs());
        let verdict = match best.verdict {
            TimeLimitVerdict::Fits => format!("fits the limit of {limit} with {margin} to spare"),
            TimeLimitVerdict::TooSlow => format!("misses the limit of {limit} by {margin}"),
            TimeLimitVerdict::TooClose => format!("is too close to the limit of {limit} to call"),
        };
        section.answer(format!(
            "For {job} on {}, {system} on {} is projected to take {}, which {verdict}.",
            count(best.cores, "core"),
            best.setup.backend,
            phrase(&best.minutes, "minutes"),
        ));
    }
    if let Some(row) = rows.iter().find(|row| row.cores > row.setup.threads) {
        section.caution(format!(
            "The projection for {} was timed on {}, and assumes that more cores scale perfectly; they seldom do.",
            count(row.cores, "core"),
            row.setup.threads
        ));
    }

    let entries = rows.iter().map(|row| {
        let verdict = Entry {
            strong: row.verdict != TimeLimitVerdict::Fits,
            ..Entry::text(stored_name(row.verdict))
        };
        let [margin, start_up] =
            [row.margin_minutes, row.start_up_seconds].map(amount).map(Entry::number);
        timings.row(
            &row.setup,
            [measured::entry(Some(&row.minutes), amount), margin, start_up, verdict],
        )
    });
    let header = timings.header(&["Minutes", "Margin", "Start-up, s", "Verdict"]);
    let title = format!(
        "{job} within {limit} minutes on {}",
        if rows.iter().all(|row| row.cores == first.cores) {
            count(first.cores, "core")
        } else {
            "a core for each worker".into()
        }
    );
    let caption = "Start-up is included. The interval covers this machine's noise while it was timed, not another machine or another audio format.";
    section
        .add(Table::new(title, header, entries, "time-limit.csv").caption(caption).headline(true));

    let bars = rows.iter().take(24).map(|row| Row {
        label: format!("{}, {}", timings.label(&row.setup), timings.setting(&row.setup)),
        marks: vec![(timings.look(&row.setup), row.minutes)],
        note: format!("{} min", amount(row.minutes.value)),
    });
    let chart = RowChart::new("", Axis::linear("Projected total (minutes)"), bars);
    let chart = RowChart { bars: true, reference: Some(first.limit_minutes), ..chart };
    section.add(
        Plot::new("time-limit", "Projected total", "The dashed line is the limit.").panels([chart]),
    );
    section
}
