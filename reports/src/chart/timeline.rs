//! True and detected events, in a lane for each class above their spectrogram.

use std::cmp::Reverse;

use chorus_events::Outcome;
use chorus_record::{Spectrogram, TimelineEvent};

use super::labels::RowLabels;
use super::palette::{COLOURS, Colour, Look, Marker, SHADE};
use super::scene::{Area, Scene, TextStyle};
use super::{Chart, LegendKey, spectrogram};

const MAX_LANES: usize = 10;
const BAR: f32 = 7.0;
/// A lane has a bar for the true events, and below it one for the detections.
const LANE: f32 = 2.0 * BAR + 2.0;
const LANE_GAP: f32 = 5.0;
/// For the spectrogram's axis.
const MARGIN: f32 = 40.0;
const PICTURE_HEIGHT: f32 = 130.0;

pub struct TimelineChart {
    pub title: String,
    pub events: Vec<TimelineEvent>,
    pub spectrogram: Spectrogram,
}

/// Right answers are cool, and mistakes warm.
fn colour(outcome: Outcome) -> Colour {
    COLOURS[match outcome {
        Outcome::Found => 0,
        Outcome::Right => 5,
        Outcome::Missed => 6,
        Outcome::FalseAlarm => 1,
    }]
}

impl TimelineChart {
    pub fn legend() -> [LegendKey; 4] {
        let keys = [
            ("True event, found", Outcome::Found),
            ("True event, missed", Outcome::Missed),
            ("Detection, right", Outcome::Right),
            ("False alarm", Outcome::FalseAlarm),
        ];
        keys.map(|(label, outcome)| {
            let look = Look { colour: colour(outcome), marker: Marker::Square, hollow: false };
            LegendKey::new(label, look)
        })
    }

    /// Each class's events, for the classes with most mistakes first.
    fn lanes(&self) -> Vec<Vec<&TimelineEvent>> {
        let mut events: Vec<&TimelineEvent> = self.events.iter().collect();
        events.sort_by_key(|event| &event.class);
        let mut lanes: Vec<_> =
            events.chunk_by(|a, b| a.class == b.class).map(<[_]>::to_vec).collect();
        lanes.sort_by_key(|lane| {
            Reverse(lane.iter().filter(|own| own.outcome.is_mistake()).count())
        });
        lanes
    }
}

impl Chart for TimelineChart {
    fn scene(&self, width: f32) -> Scene {
        let Spectrogram { start_s, seconds, .. } = self.spectrogram;
        let (mut scene, lanes) = (Scene::new(width, 0.0), self.lanes());
        let (right, mut top) = (width - 12.0, 26.0);
        let label = TextStyle { size: 11.0, ..TextStyle::LABEL };
        let classes = lanes.iter().take(MAX_LANES).map(|lane| lane[0].class.as_str());
        let labels = RowLabels::new(classes, label, width / 3.0, width);
        let left = labels.left().max(MARGIN);
        scene.title(left, &self.title);
        let place =
            |time: f64| left + ((time - start_s) / seconds).clamp(0.0, 1.0) as f32 * (right - left);
        for (index, lane) in lanes.iter().take(MAX_LANES).enumerate() {
            labels.draw(&mut scene, index, top - 3.0, top + LANE / 2.0);
            top += labels.above(index);
            scene.rect(Area { left, top, right, bottom: top + LANE }, SHADE);
            for event in lane {
                let is_true = matches!(event.outcome, Outcome::Found | Outcome::Missed);
                let (left, top) =
                    (place(event.start_s), if is_true { top } else { top + LANE - BAR });
                // Even a point label must be seen.
                let length = (place(event.end_s) - left).max(1.5);
                scene.rect(Area::sized((left, top), length, BAR), colour(event.outcome));
            }
            top += LANE + LANE_GAP;
        }
        if lanes.len() > MAX_LANES {
            let note = format!("and {} more classes", lanes.len() - MAX_LANES);
            scene.text((left, top + 5.0), &note, TextStyle::TICK, right - left);
            top += LANE;
        }
        let area = Area { left, top, right, bottom: top + PICTURE_HEIGHT };
        spectrogram::draw(&mut scene, area, &self.spectrogram);
        scene.height = (area.bottom + 34.0).ceil();
        scene
    }

    fn wanted_width(&self) -> f32 {
        780.0
    }
}
