//! Speed against changed answers and against the suite's metric.

use chorus_record::{Interval, OptimizeRow, TradeOffRole, TradeOffRow};

use super::{share, times};
use crate::chart::{Axis, LegendKey, Look, Plot, Series, Trace, XyChart};
use crate::document::{Block, Entry, Section, Table};
use crate::measured;
use crate::view::View;

pub fn add(section: &mut Section, view: &View, of: &OptimizeRow) {
    let all = view.run.tables.trade_offs.iter();
    let mut rows = Vec::from_iter(all.filter(|row| row.system == of.system));
    if rows.len() < 2 {
        return;
    }
    let metric =
        Some(&rows[0].metric).filter(|name| !name.is_empty()).map(|name| view.title_of(name));
    let percent = |row: &TradeOffRow| {
        let Interval { value, lo, hi } = row.changed();
        Interval { value: 100.0 * value, lo: 100.0 * lo, hi: 100.0 * hi }
    };
    let speed = || Axis::log("Estimated speed-up");
    let changed = Axis::linear("Changed answers (%)").including([0.0]);
    let mut panels = vec![XyChart::new("", speed(), changed, series(&rows, percent))];
    panels.extend(metric.iter().map(|title| {
        XyChart::new("", speed(), Axis::linear(title), series(&rows, |row| row.figure))
    }));
    let keys = rows.iter().filter_map(|row| Some(LegendKey::new(label(row), look(row, &rows)?)));
    let margins =
        rows.iter().any(|row| is_margins(row)).then(|| LegendKey::new("other margins", MARGINS));
    let caption = "On the scored split, which chose nothing, with 95% intervals. Margins bolder than the written ones are not certified.";
    let plot = Plot::new(
        format!("trade-offs-{}", of.system),
        format!("What speed costs {}", of.system),
        caption,
    );
    section.add(plot.panels(panels).legend(keys.chain(margins)));

    rows.sort_by(|a, b| a.estimated_speedup.total_cmp(&b.estimated_speedup));
    let entries = |row: &&TradeOffRow| {
        let name = Entry { strong: row.role == TradeOffRole::Written, ..Entry::text(label(row)) };
        let figures = [
            Entry::number(times(row.estimated_speedup)),
            measured::entry(Some(&row.changed()), share),
        ];
        [name]
            .into_iter()
            .chain(figures)
            .chain(metric.iter().map(|_| Entry::figure(&row.figure)))
            .collect()
    };
    let header =
        ["Choice", "Estimated speed-up", "Changed answers"].into_iter().chain(metric.as_deref());
    let table = Table::new("Each choice", header, rows.iter().map(entries), "trade-offs.csv");
    section.add(Block::folded(format!("The choices for {}, as a table", of.system), [table]));
}

const MARGINS: Look = Look::NEUTRAL;
/// More members than this would crowd the plot, and are left to the table.
const MAX_MEMBERS: usize = 6;

fn is_margins(row: &TradeOffRow) -> bool {
    matches!(row.role, TradeOffRole::Careful | TradeOffRole::Bold)
}

fn label(row: &TradeOffRow) -> String {
    match row.role {
        TradeOffRole::Original => "the original".to_owned(),
        TradeOffRole::Careful => "more careful margins".to_owned(),
        TradeOffRole::Written => "as written".to_owned(),
        TradeOffRole::Bold => "uncertified margins".to_owned(),
        TradeOffRole::MemberAlone => format!("{} alone", row.member),
    }
}

/// The mark of a choice that has one of its own.
fn look(row: &TradeOffRow, rows: &[&TradeOffRow]) -> Option<Look> {
    let members = rows.iter().filter(|own| own.role == TradeOffRole::MemberAlone);
    let index = match row.role {
        TradeOffRole::Original => 0,
        TradeOffRole::Written => 1,
        TradeOffRole::MemberAlone => {
            2 + members.take(MAX_MEMBERS).position(|own| std::ptr::eq(*own, row))?
        }
        TradeOffRole::Careful | TradeOffRole::Bold => return None,
    };
    Some(Look::new(index, index))
}

fn series(rows: &[&TradeOffRow], figure: impl Fn(&TradeOffRow) -> Interval) -> Vec<Series> {
    let point = |row: &&TradeOffRow| (row.estimated_speedup, figure(row));
    let marks = rows
        .iter()
        .filter_map(|row| Some(Series::new(look(row, rows)?, Trace::Marked, [point(row)])));
    let ladder = rows.iter().filter(|row| is_margins(row) || row.role == TradeOffRole::Written);
    let mut ladder = Vec::from_iter(ladder.map(point));
    ladder.sort_by(|a, b| a.0.total_cmp(&b.0));
    marks.chain([Series::new(MARGINS, Trace::Marked, ladder)]).collect()
}
