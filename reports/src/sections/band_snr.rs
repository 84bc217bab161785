//! The SNR within the band that each model listens to, which can be far from the one asked for.

use chorus_record::BandSnrRow;

use crate::document::{Block, Entry, Section, Table};
use crate::text::{fixed, names, number};
use crate::view::{View, grouped};

/// A table whose figures are all this near to their headings would only repeat them.
const AS_ASKED_DB: f64 = 0.5;

pub fn section(view: &View) -> Section {
    let mut section = Section::new("SNR in each model's band");
    let rows = &view.run.tables.band_snr;
    if rows.is_empty() {
        return section;
    }
    let where_set = where_set(view);
    section.add(Block::Paragraph(format!(
        "Every model hears the same audio, with the SNR set {where_set}. A model that listens to another band meets another SNR, which can explain much of a gap between models in noise."
    )));
    let is_as_asked = |row: &&BandSnrRow| {
        [row.min_snr_db, row.max_snr_db]
            .iter()
            .all(|snr_db| (snr_db - row.snr_db).abs() < AS_ASKED_DB)
    };
    let phrase = |noise: &str| {
        let sweep = view.sweeps.iter().find(|sweep| sweep.name == noise);
        sweep.map_or(noise.to_owned(), |sweep| sweep.phrase())
    };
    let (plain, shifted): (Vec<_>, Vec<_>) = grouped(rows, |row| &row.condition)
        .into_iter()
        .partition(|(_, rows)| rows.iter().all(is_as_asked));
    if !plain.is_empty() {
        let noises: Vec<String> = plain.iter().map(|(noise, _)| phrase(noise)).collect();
        section.add(Block::Paragraph(format!(
            "In {}, every model meets the SNR that was asked for, to within {AS_ASKED_DB} dB.",
            names(noises.iter().map(String::as_str))
        )));
    }
    for (noise, rows) in shifted {
        let mut levels: Vec<f64> = rows.iter().map(|row| row.snr_db).collect();
        levels.sort_by(|a, b| b.total_cmp(a));
        levels.dedup();
        let header = ["Model".into(), "Band".into()]
            .into_iter()
            .chain(levels.iter().map(|level| format!("{} dB", number(*level))));
        let models = grouped(rows, |row| &row.model).into_iter().map(|(model, rows)| {
            let names =
                [view.system_entry(model), Entry::number(band(rows[0].low_hz, rows[0].high_hz))];
            names
                .into_iter()
                .chain(
                    levels
                        .iter()
                        .map(|level| entry(rows.iter().find(|row| row.snr_db == *level).copied())),
                )
                .collect()
        });
        let table = Table::new(
            format!("SNR in dB that each model meets in {}", phrase(noise)),
            header,
            models,
            "band-snr.csv",
        );
        section.add(
            table.caption("The median over the clips, and their range, at each SNR asked for."),
        );
    }
    section
}

/// Where in the spectrum the SNR is the one asked for.
pub fn where_set(view: &View) -> String {
    view.run.info.band_hz.map_or("over the whole spectrum".into(), |[low, high]| {
        format!("within {}", band(low, high))
    })
}

fn band(low_hz: f64, high_hz: f64) -> String {
    if high_hz < 2000.0 {
        format!("{}–{} Hz", number(low_hz), number(high_hz))
    } else {
        format!("{}–{} kHz", number(low_hz / 1000.0), number(high_hz / 1000.0))
    }
}

fn entry(row: Option<&BandSnrRow>) -> Entry {
    let Some(row) = row else { return Entry::figure(None) };
    let [least, most] = [row.min_snr_db, row.max_snr_db].map(|snr_db| fixed(snr_db, 0));
    let detail = if least == most { String::new() } else { format!("{least} to {most}") };
    Entry { detail, ..Entry::number(fixed(row.median_snr_db, 1)) }
}
