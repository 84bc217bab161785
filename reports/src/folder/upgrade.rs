//! Fields that Chorus 0.1.0 did not store, recovered from the wording that it used. No other code
//! may read a fact from wording.

use chorus_record::Run;

/// The columns of a table that Chorus 0.1.0 did not write.
pub fn later_columns(table: &str) -> &'static [&'static str] {
    match table {
        "clips" => &["split"],
        _ => &[],
    }
}

/// `stored` is the folder's `run.json`.
pub fn fill_missing_fields(run: &mut Run, stored: &serde_json::Value) {
    if stored["dataset"]["learned_clips"].is_null() {
        let learned = run.tables.clips.iter().filter(|clip| clip.leak.ends_with("learned from it"));
        run.info.dataset.learned_clips = learned.count();
    }
    for (place, condition) in run.info.conditions.iter_mut().enumerate() {
        let Some(point) = &mut condition.point else { continue };
        if stored["conditions"][place]["point"]["unit"].is_null() {
            point.unit = unit_in_brackets(&point.axis).to_owned();
        }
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
