//! A laid-out chart: shapes at places, in CSS pixels from the top left.

use chorus_record::Spectrogram;

use super::font;
use super::palette::{Colour, INK, Look, MUTED, Marker, PAPER, RULE};

pub type Point = (f32, f32);

#[derive(Debug, Clone, Copy)]
pub struct Area {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl Area {
    pub fn sized((left, top): Point, width: f32, height: f32) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn centre(self) -> Point {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Align {
    Start,
    Middle,
    End,
}

/// `align` places text along its reading direction. In the other direction it is always centred.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TextStyle {
    pub size: f32,
    pub bold: bool,
    pub colour: Colour,
    pub align: Align,
    /// Rotated to read from bottom to top.
    pub vertical: bool,
}

impl TextStyle {
    pub const LABEL: Self =
        Self { size: 12.0, bold: false, colour: INK, align: Align::Start, vertical: false };
    pub const TICK: Self = Self { size: 11.0, colour: MUTED, ..Self::LABEL };
    pub const TITLE: Self = Self { size: 13.0, bold: true, ..Self::LABEL };

    pub fn middle(self) -> Self {
        Self { align: Align::Middle, ..self }
    }

    pub fn end(self) -> Self {
        Self { align: Align::End, ..self }
    }

    pub fn vertical(self) -> Self {
        Self { vertical: true, ..self }
    }

    pub fn width(self, text: &str) -> f32 {
        font::width(text, self.size, self.bold)
    }
}

pub enum Shape {
    Rect(Area, Colour),
    Polygon(Vec<Point>, Colour),
    Circle(Point, f32, Colour),
    Line(Vec<Point>, f32, Colour),
    /// A translucent strip, as each x with its upper and lower y.
    Band(Vec<(f32, f32, f32)>, f32, Colour),
    Text(Point, String, TextStyle),
    /// Drawn over every other shape.
    Image(Area, Spectrogram),
}

pub struct Scene {
    pub width: f32,
    pub height: f32,
    pub shapes: Vec<Shape>,
}

impl Scene {
    pub fn new(width: f32, height: f32) -> Self {
        Self { width: width.ceil(), height: height.ceil(), shapes: Vec::new() }
    }

    pub fn rect(&mut self, area: Area, colour: Colour) {
        self.shapes.push(Shape::Rect(area, colour));
    }

    pub fn hline(&mut self, y: f32, left: f32, right: f32, colour: Colour) {
        self.rect(Area { left, right, top: y - 0.4, bottom: y + 0.4 }, colour);
    }

    pub fn vline(&mut self, x: f32, top: f32, bottom: f32, colour: Colour) {
        self.rect(Area { top, bottom, left: x - 0.4, right: x + 0.4 }, colour);
    }

    pub fn line(&mut self, points: Vec<Point>, width: f32, colour: Colour) {
        self.shapes.push(Shape::Line(points, width, colour));
    }

    /// A reference line, such as a limit.
    pub fn dashed_line(&mut self, from: Point, to: Point) {
        let steps = ((to.0 - from.0).hypot(to.1 - from.1) / 5.0).ceil() as usize | 1;
        let at = |step: usize| {
            (
                from.0 + (to.0 - from.0) * step as f32 / steps as f32,
                from.1 + (to.1 - from.1) * step as f32 / steps as f32,
            )
        };
        (0..steps).step_by(2).for_each(|step| self.line(vec![at(step), at(step + 1)], 1.0, RULE));
    }

    /// Writes `text`, shortened if it takes more than `room`.
    pub fn text(&mut self, at: Point, text: &str, style: TextStyle, room: f32) {
        if !text.is_empty() {
            self.shapes.push(Shape::Text(at, font::fit(text, style.size, style.bold, room), style));
        }
    }

    pub fn title(&mut self, left: f32, title: &str) {
        // A title too long to start over the data starts further left.
        let left = left.min(self.width - 4.0 - TextStyle::TITLE.width(title)).max(2.0);
        self.text((left, 11.0), title, TextStyle::TITLE, self.width - left - 2.0);
    }

    pub fn marker(&mut self, at: Point, radius: f32, look: Look) {
        self.marker_shape(at, radius, look.marker, look.colour);
        if look.hollow {
            self.marker_shape(at, radius - 1.4, look.marker, PAPER);
        }
    }

    /// The shapes are sized to look as heavy as a circle of `radius`.
    fn marker_shape(&mut self, (x, y): Point, radius: f32, marker: Marker, colour: Colour) {
        let corners: &[Point] = match marker {
            Marker::Circle => return self.shapes.push(Shape::Circle((x, y), radius, colour)),
            Marker::Square => &[(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
            Marker::Diamond => &[(0.0, -1.3), (1.3, 0.0), (0.0, 1.3), (-1.3, 0.0)],
            Marker::Up => &[(0.0, -1.35), (1.25, 0.85), (-1.25, 0.85)],
            Marker::Down => &[(0.0, 1.35), (-1.25, -0.85), (1.25, -0.85)],
        };
        self.shapes.push(Shape::Polygon(
            corners.iter().map(|(dx, dy)| (x + dx * radius, y + dy * radius)).collect(),
            colour,
        ));
    }
}
