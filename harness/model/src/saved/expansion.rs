//! Saved times in time-expanded recordings, which some programs give in real seconds and others in
//! those of the slowed file.

use chorus_core::{Error, Result, Span};
use chorus_dataset::{Recording, TimeBase};

use super::Saved;

impl Saved {
    /// The real stretch of a `segment` of `recording`, whose times are in `base`.
    pub(super) fn real_window(
        &self,
        segment: usize,
        recording: &Recording,
        base: TimeBase,
    ) -> Option<Span> {
        let window = self.scores.segments[segment].1?;
        Some(if base == TimeBase::File { recording.header.in_real_time(window) } else { window })
    }

    /// As the card says, or as is shown by how far a recording's windows reach. Those of a list of
    /// detections show nothing, since it may end anywhere.
    pub(super) fn time_base(&self, Recording { clip, header, .. }: &Recording) -> Result<TimeBase> {
        let segments = self.segments_of(clip).iter();
        let starts = segments.filter_map(|segment| Some(self.scores.segments[*segment].1?.start));
        let last_start = match starts.max_by(f64::total_cmp) {
            Some(start) if header.rate != header.stored_rate => start,
            _ => return Ok(TimeBase::Real),
        };
        let shown = header.seconds().filter(|_| !self.is_list()).and_then(|seconds| {
            if last_start <= seconds {
                return Some(TimeBase::Real);
            }
            (2.0 * last_start >= seconds * header.expansion()).then_some(TimeBase::File)
        });
        self.card.times.or(shown).ok_or_else(|| {
            Error::input(format!(
                "{} is time-expanded, so its times could be real seconds or those of the slowed file",
                clip.name
            ))
            .help("in a card, set `times = \"file\"` if they are as Raven or Audacity shows them, or else `times = \"real\"`")
        })
    }
}
