//! What each model can hear: the SNR within its band.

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
