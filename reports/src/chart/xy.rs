//! Lines with interval bands, curves and scatter plots.

use chorus_record::Interval;

use super::Chart;
use super::axis::{Axis, BOTTOM_MARGIN, Scale};
use super::palette::{Look, SHADE};
use super::scene::{Area, Point, Scene, Shape, TextStyle};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trace {
    /// A line through marked points.
    Marked,
    /// A line alone, for many points.
    Curve,
    /// A line without any marker, where a marker would mean something.
    Line,
    Scatter,
}

pub struct Series {
    pub look: Look,
    pub trace: Trace,
    /// Each x with its y. Intervals make a band around a line.
    pub points: Vec<(f64, Interval)>,
    /// The score on clean audio, drawn in a separate slot left of the axis.
    pub clean: Option<Interval>,
}

impl Series {
    pub fn new(
        look: Look,
        trace: Trace,
        points: impl IntoIterator<Item = (f64, Interval)>,
    ) -> Self {
        Self { look, trace, points: points.into_iter().collect(), clean: None }
    }

    /// Points without intervals.
    pub fn plain(look: Look, trace: Trace, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(look, trace, points.into_iter().map(|(x, y)| (x, Interval::value_only(y))))
    }
}

pub struct XyChart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// The first is drawn on top.
    pub series: Vec<Series>,
    /// The two ends of a dashed line y = x.
    pub diagonal: Option<(f64, f64)>,
}

impl XyChart {
    pub fn new(
        title: impl Into<String>,
        x: Axis,
        y: Axis,
        series: impl IntoIterator<Item = Series>,
    ) -> Self {
        Self { title: title.into(), x, y, series: series.into_iter().collect(), diagonal: None }
    }
}

impl Chart for XyChart {
    fn scene(&self, width: f32) -> Scene {
        let mut scene = Scene::new(width, (width * 0.68).clamp(250.0, 340.0));
        let figures = self
            .series
            .iter()
            .flat_map(|series| series.points.iter().map(|(_, figure)| figure).chain(&series.clean));
        let diagonal = || self.diagonal.into_iter().flat_map(<[f64; 2]>::from);
        let y = self.y.fit(
            figures.flat_map(|figure| [figure.value, figure.lo, figure.hi]).chain(diagonal()),
            7,
        );
        let whole = Area {
            left: y.left_margin(),
            top: if self.title.is_empty() { 10.0 } else { 30.0 },
            right: width - 14.0,
            bottom: scene.height - BOTTOM_MARGIN,
        };
        let y = y.between(whole.bottom, whole.top);
        scene.title(whole.left, &self.title);

        let clean_count = self.series.iter().filter(|series| series.clean.is_some()).count();
        let clean =
            Area { right: whole.left + (14.0 + 8.0 * clean_count as f32).max(42.0), ..whole };
        let area =
            Area { left: if clean_count > 0 { clean.right + 8.0 } else { whole.left }, ..whole };
        if clean_count > 0 {
            scene.rect(clean, SHADE);
        }
        y.draw_left(&mut scene, whole);
        let xs = self.series.iter().flat_map(|series| &series.points).map(|(x, _)| *x);
        let x = self.x.fit(xs.chain(diagonal()), 7).between(area.left, area.right);
        x.draw_bottom(&mut scene, area, false);
        if let [from, to] = diagonal()
            .filter_map(|value| x.place(value).zip(y.place(value)))
            .collect::<Vec<_>>()[..]
        {
            scene.dashed_line(from, to);
        }

        // Many overlapping bands would hide each other and the lines.
        let opacity = (0.26 / (self.series.len() as f32).powf(0.7)).min(0.18);
        for series in self.series.iter().rev().filter(|series| series.trace != Trace::Scatter) {
            let edges = series.points.iter().filter_map(|(at, figure)| {
                Some((x.place(*at)?, y.place(figure.hi)?, y.place(figure.lo)?))
            });
            match edges.collect::<Vec<_>>()[..] {
                [] => {}
                [(x, top, bottom)] => {
                    scene.line(vec![(x, top), (x, bottom)], 1.3, series.look.colour)
                }
                ref edges => {
                    scene.shapes.push(Shape::Band(edges.to_vec(), opacity, series.look.colour))
                }
            }
        }
        self.series.iter().rev().for_each(|series| series.draw(&mut scene, &x, &y));
        if clean_count > 0 {
            self.draw_clean(&mut scene, clean, clean_count, &y);
        }
        scene
    }
}

impl XyChart {
    fn draw_clean(&self, scene: &mut Scene, area: Area, count: usize, y: &Scale) {
        scene.text(
            (area.centre().0, area.bottom + 14.0),
            "clean",
            TextStyle::TICK.middle(),
            f32::MAX,
        );
        let marks =
            self.series.iter().filter_map(|series| Some((series.look, series.clean.as_ref()?)));
        for (index, (look, figure)) in marks.enumerate() {
            let x = area.centre().0 + 8.0 * (index as f32 - (count - 1) as f32 / 2.0);
            if let Some((top, bottom)) = y.place(figure.hi).zip(y.place(figure.lo)) {
                scene.line(vec![(x, top), (x, bottom)], 1.3, look.colour);
            }
            y.place(figure.value).into_iter().for_each(|y| scene.marker((x, y), 3.3, look));
        }
    }
}

impl Series {
    fn draw(&self, scene: &mut Scene, x: &Scale, y: &Scale) {
        let mut points: Vec<Point> = self
            .points
            .iter()
            .filter_map(|(at, figure)| x.place(*at).zip(y.place(figure.value)))
            .collect();
        // Points that share a pixel add bytes and show nothing.
        let pixel = |point: &Point| (point.0.round() as i32, point.1.round() as i32);
        if self.trace == Trace::Scatter {
            points.sort_by_key(pixel);
            points.dedup_by_key(|point| pixel(point));
            let radius = if points.len() > 300 { 1.8 } else { 3.0 };
            return points.into_iter().for_each(|point| scene.marker(point, radius, self.look));
        }
        points.dedup_by_key(|point| pixel(point));
        if points.len() > 1 {
            scene.line(points.clone(), 1.8, self.look.colour);
        }
        if self.trace == Trace::Line {
            return;
        }
        // A curve gets a few markers too, so that it can be matched with the legend without colour.
        let step = if self.trace == Trace::Curve { points.len().div_ceil(4).max(1) } else { 1 };
        points
            .into_iter()
            .skip(step / 2)
            .step_by(step)
            .for_each(|point| scene.marker(point, 3.3, self.look));
    }
}
