//! What event metrics read of a dataset: its timed labels as they are, whatever its windows.

use chorus_core::{Error, Result, Span, list_some};

use crate::{Clip, Dataset};

impl Dataset {
    /// The class that stands for "no event", if there is one.
    pub fn background(&self) -> Option<&String> {
        self.background.map(|class| &self.classes[class])
    }

    /// The classes that have events, in ascending order: all but the background.
    pub fn event_classes(&self) -> impl Iterator<Item = usize> {
        (0..self.classes.len()).filter(|class| Some(*class) != self.background)
    }

    /// Whether the rows of the labels are the windows, and nothing else is scored.
    pub fn lists_windows(&self) -> bool {
        self.has_windows() && !self.tiles_windows()
    }

    /// The time of a clip that lasts `seconds` of which the labels tell.
    pub fn labelled_time(&self, clip: &Clip, seconds: f64) -> Vec<Span> {
        if !self.lists_windows() {
            return vec![Span { start: 0.0, end: seconds }];
        }
        let listed = clip.events.iter().filter(|event| event.span.start < seconds);
        listed.map(|event| Span { end: event.span.end.min(seconds), ..event.span }).collect()
    }

    /// Refuses `clips` whose labels do not say when each class is heard. A clip without any label
    /// holds no event.
    pub fn check_labels_are_timed(&self, clips: &[&Clip]) -> Result<()> {
        const HELP: &str = "give each label's `start` and `end` under the dataset's [columns], or read Raven or Audacity files with [annotations]";
        if !self.has_timed_labels {
            let cause = format!("the labels of {} have no times", self.name);
            return Err(Error::input(cause).help(HELP));
        }
        let lacks_times = |clip: &&&Clip| {
            let mut labels = clip.labels.iter().filter(|label| Some(**label) != self.background);
            labels.any(|label| clip.events.iter().all(|event| event.label != Some(*label)))
        };
        let untimed = Vec::from_iter(clips.iter().filter(lacks_times).map(|clip| &clip.name));
        if untimed.is_empty() {
            return Ok(());
        }
        let cause =
            format!("some recordings have a label without times: {}", list_some(untimed, 5));
        Err(Error::input(cause).help(HELP))
    }
}
