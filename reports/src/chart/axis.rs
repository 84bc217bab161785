//! Axes: a range that holds the data, round ticks, and the mapping from values to pixels.

use plotters::coord::combinators::{IntoLogRange, LogCoord};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use super::palette::{GRID, RULE};
use super::scene::{Area, Scene, TextStyle};
use crate::text::number;

#[derive(Debug, Clone, Default)]
pub struct Axis {
    title: String,
    log: bool,
    reversed: bool,
    included: Vec<f64>,
    ticks: Vec<f64>,
}

impl Axis {
    /// `title` gives the unit, if there is one.
    pub fn linear(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Values of zero or less are left out.
    pub fn log(title: impl Into<String>) -> Self {
        Self { log: true, ..Self::linear(title) }
    }

    /// From 0 to 1.
    pub fn unit(title: impl Into<String>) -> Self {
        Self::linear(title).including([0.0, 1.0])
    }

    /// Widens the range to hold `values`, for example to start at zero or to match another panel.
    pub fn including(mut self, values: impl IntoIterator<Item = f64>) -> Self {
        self.included.extend(values);
        self
    }

    /// Puts the ticks at these values, and the ends just beyond the data.
    pub fn ticks(self, ticks: Vec<f64>) -> Self {
        Self { ticks, ..self }
    }

    pub fn reversed(self, reversed: bool) -> Self {
        Self { reversed, ..self }
    }

    fn holds(&self, value: f64) -> bool {
        value.is_finite() && (!self.log || value > 0.0)
    }

    /// Chooses the range and at most about `max_ticks` ticks for `values`.
    pub(super) fn fit(&self, values: impl IntoIterator<Item = f64>, max_ticks: usize) -> Scale<'_> {
        let values = values
            .into_iter()
            .chain(self.included.iter().copied())
            .filter(|value| self.holds(*value));
        let (low, high) = match values.fold(None, |range: Option<(f64, f64)>, value| {
            Some(range.map_or((value, value), |(low, high)| (low.min(value), high.max(value))))
        }) {
            Some((low, high)) if high - low > 1e-9 * high.abs().max(1e-3) => (low, high),
            Some((only, _)) if self.log => (only / 2.0, only * 2.0),
            Some((0.0, _)) => (0.0, 1.0),
            Some((only, _)) => (only - only.abs().max(0.1) / 2.0, only + only.abs().max(0.1) / 2.0),
            None => (f64::from(self.log), 1.0 + 9.0 * f64::from(self.log)),
        };
        let (low, high, ticks) = if self.log {
            let margin = (high / low).powf(0.04);
            (
                low / margin,
                high * margin,
                if self.ticks.is_empty() {
                    log_ticks(low / margin, high * margin, max_ticks)
                } else {
                    self.ticks.clone()
                },
            )
        } else if self.ticks.is_empty() {
            round_outwards(low, high, max_ticks)
        } else {
            (low - (high - low) * 0.04, high + (high - low) * 0.04, self.ticks.clone())
        };
        Scale { axis: self, low, high, ticks, from: 0.0, to: 1.0 }
    }
}

fn round_outwards(low: f64, high: f64, max_ticks: usize) -> (f64, f64, Vec<f64>) {
    let inner = RangedCoordf64::from(low..high).key_points(max_ticks);
    let step = if let [first, second, ..] = inner[..] {
        second - first
    } else {
        10f64.powf((high - low).log10().floor())
    };
    let (first, last) = ((low / step + 1e-6).floor() as i64, (high / step - 1e-6).ceil() as i64);
    (
        first as f64 * step,
        last as f64 * step,
        (first..=last).map(|index| index as f64 * step).collect(),
    )
}

fn log_ticks(low: f64, high: f64, max_ticks: usize) -> Vec<f64> {
    let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
    let fine: Vec<f64> = decades
        .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
        .filter(|tick| (low..=high).contains(tick))
        .collect();
    match fine.len() {
        0 | 1 => RangedCoordf64::from(low..high).key_points(max_ticks),
        count if count <= max_ticks + 1 => fine,
        _ => LogCoord::from((low..high).log_scale()).key_points(max_ticks),
    }
}

/// An axis fitted to its data.
pub(super) struct Scale<'a> {
    axis: &'a Axis,
    low: f64,
    high: f64,
    ticks: Vec<f64>,
    from: f32,
    to: f32,
}

impl Scale<'_> {
    /// Sets the pixels at which the axis starts and ends.
    pub fn between(self, start: f32, end: f32) -> Self {
        let (from, to) = if self.axis.reversed { (end, start) } else { (start, end) };
        Self { from, to, ..self }
    }

    /// `None` for a value that the axis cannot show, such as NaN.
    pub fn place(&self, value: f64) -> Option<f32> {
        let warp = |value: f64| if self.axis.log { value.ln() } else { value };
        let share = (warp(value) - warp(self.low)) / (warp(self.high) - warp(self.low));
        self.axis
            .holds(value)
            .then(|| self.from + (self.to - self.from) * share.clamp(0.0, 1.0) as f32)
    }

    /// Where bars start.
    pub fn origin(&self) -> f32 {
        self.place(0.0).unwrap_or(self.from)
    }

    /// Each tick's position and label. Evenly spaced ticks all get the same number of decimals.
    fn labels(&self) -> Vec<(f32, String)> {
        let mut labels: Vec<String> = self.ticks.iter().map(|tick| number(*tick)).collect();
        if !self.axis.log && self.axis.ticks.is_empty() {
            let decimals = labels
                .iter()
                .filter_map(|label| label.split_once('.'))
                .map(|(_, decimals)| decimals.len())
                .max()
                .unwrap_or(0);
            labels = self.ticks.iter().map(|tick| crate::text::fixed(*tick, decimals)).collect();
        }
        self.ticks
            .iter()
            .zip(labels)
            .filter_map(|(tick, label)| Some((self.place(*tick)?, label)))
            .collect()
    }

    /// The room that [`draw_left`](Self::draw_left) takes.
    pub fn left_margin(&self) -> f32 {
        28.0 + self
            .labels()
            .iter()
            .map(|(_, label)| TextStyle::TICK.width(label))
            .fold(0.0, f32::max)
    }

    pub fn draw_left(&self, scene: &mut Scene, area: Area) {
        for (y, label) in self.labels() {
            scene.hline(y, area.left, area.right, GRID);
            scene.text((area.left - 6.0, y), &label, TextStyle::TICK.end(), f32::MAX);
        }
        scene.text(
            (9.0, area.centre().1),
            &self.axis.title,
            TextStyle::LABEL.middle().vertical(),
            area.bottom - area.top + 40.0,
        );
    }

    /// Takes [`BOTTOM_MARGIN`] below `area`.
    pub fn draw_bottom(&self, scene: &mut Scene, area: Area, grid: bool) {
        let mut labels = self.labels();
        labels.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut free_from = f32::MIN;
        for (x, label) in labels {
            if grid {
                scene.vline(x, area.top, area.bottom, GRID);
            }
            scene.vline(x, area.bottom, area.bottom + 4.0, RULE);
            let half = TextStyle::TICK.width(&label) / 2.0;
            if x - half >= free_from {
                scene.text((x, area.bottom + 14.0), &label, TextStyle::TICK.middle(), f32::MAX);
                free_from = x + half + 5.0;
            }
        }
        scene.hline(area.bottom, area.left, area.right, RULE);
        let centre = area.centre().0;
        scene.text(
            (centre, area.bottom + 33.0),
            &self.axis.title,
            TextStyle::LABEL.middle(),
            2.0 * centre.min(scene.width - centre),
        );
    }
}

pub(super) const BOTTOM_MARGIN: f32 = 44.0;

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis, values: &[f64]) -> Vec<String> {
        axis.fit(values.iter().copied(), 6).labels().into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_and_enclose_the_data() {
        assert_eq!(labels(&Axis::unit(""), &[0.3]), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
        assert_eq!(
            labels(&Axis::linear(""), &[-7.0, 31.0, f64::NAN, f64::INFINITY]),
            ["−10", "0", "10", "20", "30", "40"]
        );
        assert_eq!(labels(&Axis::log(""), &[0.0, 1.0, 20.0]), ["1", "2", "5", "10", "20"]);
        assert_eq!(labels(&Axis::log(""), &[0.01, 100.0]), ["0.01", "0.1", "1", "10", "100"]);
    }

    #[test]
    fn values_have_their_places_even_in_a_range_of_no_width() {
        let axis = Axis::log("");
        assert_eq!(axis.fit([1.0, 100.0], 6).between(0.0, 200.0).place(10.0), Some(100.0));
        let axis = Axis::unit("").reversed(true);
        assert_eq!(axis.fit([], 6).between(0.0, 200.0).place(0.25), Some(150.0));
        for (axis, only) in
            [(Axis::linear(""), 0.0), (Axis::linear(""), -3.0), (Axis::log(""), 5.0)]
        {
            assert!(
                axis.fit([only], 6).between(0.0, 200.0).place(only).is_some_and(f32::is_finite)
            );
        }
    }
}
