//! Fields that Chorus 0.1.0 did not store, recovered from the wording that it used. No other code
//! may read a fact from wording.

use chorus_record::{AblationRow, Run, VariantKind};

/// The columns of a table that Chorus 0.1.0 did not write.
pub fn later_columns(table: &str) -> &'static [&'static str] {
    match table {
        "clips" => &["split"],
        "gates" => &["class"],
        "ablation" => &["part"],
        _ => &[],
    }
}

/// `stored` is the folder's `run.json`.
pub fn fill_missing_fields(run: &mut Run, stored: &serde_json::Value) {
    if stored["dataset"]["learned_clips"].is_null() {
        let learned = run.tables.clips.iter().filter(|clip| clip.leak.ends_with("learned from it"));
        run.info.dataset.learned_clips = learned.count();
    }
    if run.info.busy_cores.is_none() {
        run.info.busy_cores = run.info.warnings.iter().find_map(|warning| busy_cores(warning));
    }
    if run.tables.ablation.iter().all(|row| row.part.is_empty()) {
        for row in &mut run.tables.ablation {
            row.part = part_in_label(row).unwrap_or_default().to_owned();
        }
    }
    for (place, condition) in run.info.conditions.iter_mut().enumerate() {
        let Some(point) = &mut condition.point else { continue };
        if stored["conditions"][place]["point"]["unit"].is_null() {
            point.unit = unit_in_brackets(&point.axis).to_owned();
        }
    }
}

fn busy_cores(warning: &str) -> Option<f64> {
    let rest = warning.strip_prefix("the machine was busy: other programs used ")?;
    rest.split(' ').next()?.parse().ok()
}

fn part_in_label(row: &AblationRow) -> Option<&str> {
    match row.kind {
        VariantKind::Alone => row.variant.strip_suffix(" alone"),
        VariantKind::LeftOut => row.variant.strip_prefix("without "),
        VariantKind::RuleOff => row.variant.strip_prefix("no ").filter(|rule| *rule != "rules"),
        VariantKind::Average | VariantKind::Weights => None,
    }
}

fn unit_in_brackets(axis: &str) -> &str {
    match axis.rsplit_once('(').and_then(|(_, unit)| unit.strip_suffix(')')) {
        Some("factor") => "×",
        // A phrase, such as `share of the peak`, explains the axis and is no unit.
        Some(unit) if !unit.contains(' ') => unit,
        _ => "",
    }
}
