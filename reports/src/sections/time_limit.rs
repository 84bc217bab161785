//! Whether a job will finish within its time limit.

use chorus_record::{TimeLimitRow, TimeLimitVerdict, stored_name};

use super::timed::Timings;
use crate::chart::{Axis, Plot, Row, RowChart};
use crate::document::{Entry, Section, Table};
use crate::findings::Importance;
use crate::measured::{self, amount, bracketed, useful};
use crate::text::{count, number};
use crate::view::{View, grouped};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Time limit");
    let rows = &view.run.tables.time_limit;
    let Some(first) = rows.first() else { return section };
    let timings = Timings::new(view, &view.run.tables.throughput, "worker");
    let job =
        format!("{} of {}", count(first.recordings, "recording"), minutes(first.recording_minutes));
    let limit = minutes(first.limit_minutes);

    add_findings(&mut section, rows, &job);
    if let Some(row) = rows.iter().find(|row| row.cores > row.setup.threads) {
        section.caution(format!(
            "The projection for {} was timed on {}, and assumes that more cores scale perfectly; they seldom do.",
            count(row.cores, "core"),
            row.setup.threads
        ));
    }

    let entries = rows.iter().map(|row| {
        let verdict =
            Entry::text(stored_name(row.verdict)).bad_if(row.verdict == TimeLimitVerdict::TooSlow);
        let [margin, start_up] =
            [row.margin_minutes, row.start_up_seconds].map(amount).map(Entry::number);
        timings.row(
            &row.setup,
            [measured::entry(Some(&useful(&row.minutes)), amount), margin, start_up, verdict],
        )
    });
    let header = timings.header(&["Minutes", "Minutes to spare", "Start-up, s", "Verdict"]);
    let title = format!(
        "{job} within {limit} on {}",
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
        marks: vec![(timings.look(&row.setup), useful(&row.minutes))],
        note: format!("{} min", amount(row.minutes.value)),
    });
    let chart = RowChart::new("", Axis::linear("Projected total (minutes)"), bars);
    let chart = RowChart { bars: true, reference: Some(first.limit_minutes), ..chart };
    section.add(
        Plot::new("time-limit", "Projected total", "The dashed line is the limit.").panels([chart]),
    );
    section
}

fn minutes(minutes: f64) -> String {
    format!("{} minute{}", number(minutes), if minutes == 1.0 { "" } else { "s" })
}

/// Each system is judged by its best setup.
fn add_findings(section: &mut Section, rows: &[TimeLimitRow], job: &str) {
    let best = grouped(rows, |row| &row.setup.system).into_iter().filter_map(|(_, own)| {
        let doubt = |row: &TimeLimitRow| match row.verdict {
            TimeLimitVerdict::Fits => 0,
            TimeLimitVerdict::TooClose => 1,
            TimeLimitVerdict::TooSlow => 2,
        };
        own.into_iter().min_by(|a, b| {
            doubt(a).cmp(&doubt(b)).then(a.minutes.value.total_cmp(&b.minutes.value))
        })
    });
    let mut best: Vec<&TimeLimitRow> = best.collect();
    best.sort_by(|a, b| b.minutes.value.total_cmp(&a.minutes.value));
    let verdicts = [
        (TimeLimitVerdict::TooSlow, Importance::Failure, "would not finish"),
        (TimeLimitVerdict::TooClose, Importance::Answer, "may or may not finish"),
        (TimeLimitVerdict::Fits, Importance::Answer, "would finish"),
    ];
    for (verdict, importance, outlook) in verdicts {
        let own: Vec<&TimeLimitRow> =
            best.iter().copied().filter(|row| row.verdict == verdict).collect();
        let who = match (&own[..], best.len()) {
            ([], _) => continue,
            ([only], _) => only.setup.system.clone(),
            (own, all) if own.len() == all => {
                if all == 2 {
                    "Both systems".into()
                } else {
                    format!("All {all} systems")
                }
            }
            (own, all) => format!("{} of {all} systems", own.len()),
        };
        let limit = minutes(own[0].limit_minutes);
        let text = format!("{who} {outlook} {job} within the limit of {limit}.");
        section.find(importance, text).list(own.into_iter().map(projection), "time-limit.csv");
    }
}

fn projection(row: &TimeLimitRow) -> String {
    let (minutes, limit) = (amount(row.minutes.value), number(row.limit_minutes));
    let interval = bracketed(&useful(&row.minutes), amount);
    let takes = if row.margin_minutes < 0.0 {
        format!("{minutes} minutes{interval}, {} more than allowed,", amount(-row.margin_minutes))
    } else {
        format!("{minutes} of the {limit} minutes allowed{interval}")
    };
    let (setup, cores) = (&row.setup, count(row.cores, "core"));
    format!("{} takes {takes} on {} with {cores}.", setup.system, setup.backend)
}
