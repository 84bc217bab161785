//! What a user should know of how models hear a set of recordings, in every command.

use std::fmt::Display;

use chorus_audio::FrontEnd;
use chorus_audio::decode::Header;
use chorus_core::list_some;
use chorus_dataset::Recording;

const MAX_NAMED: usize = 3;

/// Names the recordings that are time-expanded, and for each model those that do not reach the top
/// of its band. Models and recordings come with their names.
pub fn warnings<'a>(
    models: impl IntoIterator<Item = (&'a str, &'a FrontEnd)>,
    recordings: impl Iterator<Item = (impl Display, Header)> + Clone,
) -> Vec<String> {
    let count_and_name = |is_meant: &dyn Fn(&Header) -> bool| {
        let meant = recordings.clone().filter(|(_, header)| is_meant(header));
        let names: Vec<_> = meant.map(|(name, _)| name).collect();
        (!names.is_empty()).then(|| (names.len(), list_some(names, MAX_NAMED)))
    };
    let mut warnings = Vec::new();
    if let Some((count, names)) = count_and_name(&|header| header.rate != header.stored_rate) {
        warnings.push(format!(
            "{count} recordings are time-expanded, and are heard at their real speed and pitch: {names}"
        ));
    }
    let lowest_nyquist = recordings.clone().map(|(_, header)| header.rate / 2).min().unwrap_or(0);
    for (model, front_end) in models {
        let [_, high] = front_end.band_hz();
        let Some((count, names)) = count_and_name(&|header| f64::from(header.rate) / 2.0 < high)
        else {
            continue;
        };
        let warning = format!(
            "{model} listens up to {high:.0} Hz, above the Nyquist frequency (as low as {lowest_nyquist} Hz) of {count} recordings, where it hears nothing: {names}"
        );
        // A model comes once for each engine and each fold.
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    warnings
}

/// A dataset's recording, as [`warnings`] takes it.
pub fn named(recording: &Recording) -> (&str, Header) {
    (&recording.clip.name, recording.header)
}
