//! How much audio gets from files to final scores, and where the time goes.

use chorus_record::{Measure, StageRow};

use super::timed::Timings;
use crate::chart::{LegendKey, Look, Plot, StackChart};
use crate::document::{Entry, Section, Table};
use crate::findings::Importance;
use crate::measured::{amount, phrase};
use crate::text::{self, percent};
use crate::view::{View, distinct, grouped};

const MAX_BARS: usize = 24;

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Throughput");
    let timings = Timings::new(view, &view.run.tables.throughput, "worker");
    let (stages, speeds) = (&view.run.tables.stages, timings.with(Measure::TimesRealTime));
    let fastest = grouped(&speeds, |(setup, _)| &setup.system)
        .into_iter()
        .filter_map(|(_, own)| own.into_iter().max_by(|a, b| a.1.value.total_cmp(&b.1.value)));
    let mut fastest: Vec<_> = fastest.collect();
    fastest.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
    let sentences = fastest.into_iter().map(|(setup, speed)| {
        let own = stages.iter().filter(|row| row.setup == **setup);
        let largest = own.max_by(|a, b| a.share.total_cmp(&b.share)).map(|row| {
            format!(" The largest stage is {}, with {} of the time.", row.stage, percent(row.share))
        });
        format!(
            "{} gets from files to scores at {}, on {} {}.{}",
            setup.system,
            phrase(speed, "times real time"),
            setup.backend,
            timings.with_setting(setup),
            largest.unwrap_or_default()
        )
    });
    let sentences: Vec<String> = sentences.collect();
    if !sentences.is_empty() {
        let has_limit = !view.run.tables.time_limit.is_empty();
        let importance = if has_limit { Importance::Detail } else { Importance::Answer };
        let text = "Each system's best speed, the fastest first:";
        section.find(importance, text).list_or_say(sentences, "throughput.csv");
    }
    if let Some(text) = timings.agreement().filter(|_| view.run.tables.latency.is_empty()) {
        section.detail(text);
    }

    let rows = timings.rows.iter().map(|row| {
        let clips = timings.entry_or_status(row, Measure::ClipsPerSecond);
        let speed = timings.entry(&row.setup, Measure::TimesRealTime);
        timings.row(&row.setup, [clips, speed, Entry::number(amount(row.max_logit_diff))])
    });
    let header = timings.header(&["Clips/s", "× real time", "Output diff"]);
    let caption = "From files to final scores, with the models loaded and no cache. The output diff is the largest difference from the scores of an ordinary run on the reference engine.";
    section.add(
        Table::new("Speed from files to scores", header, rows, "throughput.csv")
            .caption(caption)
            .headline(true),
    );
    timings.add_notes(&mut section);
    section.add(breakdown(&timings, stages));
    section.add(timings.scaling("throughput-scaling", "Times real time", &speeds));

    let names = distinct(stages.iter().map(|row| row.stage.as_str()));
    let headings: Vec<String> = names.iter().map(|name| text::heading(name)).collect();
    let rows = stages.chunk_by(|a, b| a.setup == b.setup).map(|own| {
        let share = |row: &StageRow| Entry::number(text::fixed(row.share * 100.0, 1));
        timings.row(&own[0].setup, own.iter().map(share))
    });
    let header = timings.header(&headings.iter().map(String::as_str).collect::<Vec<_>>());
    section.add(
        Table::new("Each stage's share of the time (%)", header, rows, "stages.csv").headline(true),
    );
    section
}

fn breakdown(timings: &Timings, stages: &[StageRow]) -> Plot {
    // The palette's darker colours, on which white figures can be read.
    let look = |stage: usize| Look::new([4, 6, 2, 0, 7][stage % 5], 1);
    let bars = stages.chunk_by(|a, b| a.setup == b.setup).take(MAX_BARS).map(|own| {
        let setup = &own[0].setup;
        let shares = own.iter().enumerate().map(|(stage, row)| (look(stage), row.share));
        (format!("{}, {}", timings.label(setup), timings.setting(setup)), shares.collect())
    });
    let chart = StackChart { axis_title: "Share of the workers' time (%)", rows: bars.collect() };
    let names = distinct(stages.iter().map(|row| row.stage.as_str())).into_iter().enumerate();
    Plot::new(
        "stages",
        "Where the time goes",
        "The stages run from left to right, in the legend's order.",
    )
    .panels((!stages.is_empty()).then_some(chart))
    .legend(names.map(|(stage, name)| LegendKey::new(name, look(stage))))
}
