//! What a run learns about a recording besides its logits. It is cached too, so that a rerun
//! decodes nothing.

use chorus_audio::{Opened, QualityFlag};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub seconds: f64,
    /// From the decoder; each names the file.
    pub warnings: Vec<String>,
    /// Quality flags with their reasons.
    pub flags: Vec<String>,
    /// By noise: what to add to an SNR to get the SNR within each of the scorer's bands, where both
    /// sound and noise reach the band. `None` if the clip is silent, and so has no SNR.
    pub band_offsets_db: Vec<Option<Vec<Option<f64>>>>,
}

impl Facts {
    pub(super) fn of(Opened { signal, warnings }: &Opened, window_seconds: f64) -> Self {
        Self {
            seconds: signal.seconds(),
            warnings: warnings.clone(),
            flags: signal
                .quality_flags(window_seconds)
                .iter()
                .map(QualityFlag::to_string)
                .collect(),
            band_offsets_db: Vec::new(),
        }
    }

    pub fn has_no_snr(&self) -> bool {
        self.band_offsets_db.iter().any(Option::is_none)
    }
}
