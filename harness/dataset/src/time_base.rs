//! The two clocks of a time-expanded recording. It is heard in real time, while an editor shows,
//! and labels, the slowed file.

use chorus_audio::decode::{self, Header};
use chorus_core::{Error, Result, list_some};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Clip;
use crate::file::DatasetFile;

/// What a table's times count in time-expanded recordings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TimeBase {
    /// Seconds of the slowed file, as Raven and Audacity show them.
    File,
    /// Seconds as they passed while it was recorded.
    Real,
}

impl TimeBase {
    /// `None` for a manifest that does not say: programs write those in either.
    pub(crate) fn of(file: &DatasetFile) -> Option<Self> {
        file.times.or(file.annotations.as_ref().map(|_| Self::File))
    }
}

/// Brings the events of time-expanded recordings into real time.
pub(crate) fn to_real_time(clips: &mut [Clip], stated: Option<TimeBase>) -> Result<()> {
    if stated == Some(TimeBase::Real) {
        return Ok(());
    }
    let expanded: Vec<(&mut Clip, Header)> = clips
        .par_iter_mut()
        .filter(|clip| !(clip.events.is_empty() && clip.unlabelled.is_empty()))
        // A file that cannot be read is reported when it is selected.
        .filter_map(|clip| decode::probe(&clip.path).ok().map(|header| (clip, header)))
        .filter(|(_, header)| header.rate != header.stored_rate)
        .collect();
    let is_past_real_end = |(clip, header): &(&mut Clip, Header)| {
        header.seconds().zip(clip.events.last()).is_some_and(|(end, last)| last.span.start > end)
    };
    if stated.is_none() && !expanded.is_empty() && !expanded.iter().any(is_past_real_end) {
        return Err(Error::input(format!(
            "the labels' times could be real seconds or those of the slowed file, since some recordings are time-expanded: {}",
            list_some(expanded.iter().map(|(clip, _)| &clip.name), 3)
        ))
        .help("set `times = \"file\"` if they are as an audio editor shows them, or else `times = \"real\"`")
        .at("manifest"));
    }
    for (clip, header) in expanded {
        let spans = clip.events.iter_mut().map(|event| &mut event.span);
        spans.chain(&mut clip.unlabelled).for_each(|span| *span = header.in_real_time(*span));
    }
    Ok(())
}
