//! What each model can hear: the SNR within its band, and bands that recordings do not reach.

use chorus_core::list_some;
use chorus_infer::conditions::Treatment;
use chorus_record::BandSnrRow;

use super::Collected;
use crate::plan::Plan;

/// Each model's name and band, once.
fn model_bands(plan: &Plan) -> Vec<(&str, [f64; 2])> {
    let mut bands = Vec::new();
    for (_, model) in plan.models() {
        let band = (model.name.as_str(), model.front_end.band_hz());
        if !bands.contains(&band) {
            bands.push(band);
        }
    }
    bands
}

/// `bands_hz` are the bands of the recordings' facts.
pub(super) fn snr_rows(
    plan: &Plan,
    collected: &Collected<'_>,
    bands_hz: &[[f64; 2]],
) -> Vec<BandSnrRow> {
    let mut rows = Vec::new();
    for (model, band_hz) in model_bands(plan) {
        let Some(band) = bands_hz.iter().position(|other| *other == band_hz) else { continue };
        for treatment in plan.conditions.treatments() {
            let Treatment::Noise { noise, snr_db } = treatment else { continue };
            let offsets = collected
                .scored
                .recordings
                .iter()
                .filter_map(|(_, facts)| facts.band_offsets_db[noise].as_ref()?[band]);
            let mut levels: Vec<f64> = offsets.map(|offset| snr_db + offset).collect();
            levels.sort_by(f64::total_cmp);
            let (Some(&min_snr_db), Some(&max_snr_db)) = (levels.first(), levels.last()) else {
                continue;
            };
            rows.push(BandSnrRow {
                model: model.to_owned(),
                condition: plan.conditions.noises[noise].0.clone(),
                snr_db,
                low_hz: band_hz[0],
                high_hz: band_hz[1],
                median_snr_db: levels[(levels.len() - 1) / 2].midpoint(levels[levels.len() / 2]),
                min_snr_db,
                max_snr_db,
            });
        }
    }
    rows
}

pub(super) fn nyquist_warnings(plan: &Plan) -> Vec<String> {
    let warning = |(model, [_, high]): (&str, [f64; 2])| {
        let narrow: Vec<_> = plan
            .recordings
            .readable
            .iter()
            .filter(|recording| f64::from(recording.header.rate) / 2.0 < high)
            .collect();
        let nyquist = narrow.iter().map(|recording| recording.header.rate / 2).min()?;
        let names = list_some(narrow.iter().map(|recording| &recording.clip.name), 3);
        Some(format!(
            "{model} listens up to {high:.0} Hz, above the Nyquist frequency (as low as {nyquist} Hz) of {} recordings, where it hears nothing: {names}",
            narrow.len()
        ))
    };
    model_bands(plan).into_iter().filter_map(warning).collect()
}
