//! Colours and markers that colour-blind readers, and grey printers, can tell apart.

use plotters::style::RGBColor;

pub type Colour = RGBColor;

pub const PAPER: Colour = RGBColor(255, 255, 255);
pub const INK: Colour = RGBColor(28, 33, 40);
pub const MUTED: Colour = RGBColor(92, 101, 112);
pub const RULE: Colour = RGBColor(150, 158, 168);
pub const GRID: Colour = RGBColor(230, 233, 237);
pub const SHADE: Colour = RGBColor(246, 247, 249);
pub const CAUTION: Colour = RGBColor(154, 82, 0);
/// Text on a fill of the data's colour. Unlike [`INK`] and [`PAPER`], these stay as they are in the dark theme.
pub const ON_LIGHT: Colour = RGBColor(20, 24, 30);
pub const ON_DARK: Colour = RGBColor(254, 254, 254);

/// Okabe and Ito's palette, with Tol's wine in place of a yellow too faint for lines.
pub const COLOURS: [Colour; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(136, 34, 85),
    RGBColor(40, 40, 40),
];

/// CSS rules that recolour a page's charts for a dark background. The files in `plots/` stay light.
/// Unlike a media query, `light-dark` also follows a dark theme that the browser forces on the page.
pub fn dark_theme() -> String {
    let swaps = [
        (PAPER, "#14171c"),
        (INK, "#e4e8ed"),
        (MUTED, "#a3adb8"),
        (RULE, "#78828e"),
        (GRID, "#2c323a"),
        (SHADE, "#1c2026"),
        (COLOURS[0], "#2b8fd6"),
        (COLOURS[6], "#b8467f"),
        (COLOURS[7], "#8d8676"),
    ];
    let rules = swaps.map(|(RGBColor(red, green, blue), dark)| {
        let light = format!("#{red:02X}{green:02X}{blue:02X}");
        let either = format!("light-dark({light},{dark})");
        format!("[fill='{light}']{{fill:{either}}}[stroke='{light}']{{stroke:{either}}}")
    });
    rules.concat()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker {
    Circle,
    Square,
    Diamond,
    Up,
    Down,
}

/// How one series is drawn, in every plot.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Look {
    pub colour: Colour,
    pub marker: Marker,
    pub hollow: bool,
}

impl Look {
    /// Series past the end of [`COLOURS`] are grey: more hues could not be told apart.
    pub fn new(colour: usize, marker: usize) -> Self {
        const MARKERS: [Marker; 5] =
            [Marker::Circle, Marker::Square, Marker::Diamond, Marker::Up, Marker::Down];
        Self {
            colour: COLOURS.get(colour).copied().unwrap_or(RULE),
            marker: MARKERS[marker % MARKERS.len()],
            hollow: false,
        }
    }

    /// For a mark that belongs to no particular system.
    pub const NEUTRAL: Self = Self { colour: MUTED, marker: Marker::Circle, hollow: false };

    pub fn hollow(self, hollow: bool) -> Self {
        Self { hollow, ..self }
    }
}

/// Light to dark blue, for shares from 0 to 1.
pub fn shade(share: f64) -> Colour {
    gradient(
        &[(240, 245, 251), (189, 213, 234), (116, 166, 207), (50, 112, 172), (16, 52, 106)],
        share,
    )
}

/// Black through purple and orange to pale yellow, rising evenly in lightness.
pub fn level_colour(level: u8) -> Colour {
    let stops = [
        (0, 0, 4),
        (28, 16, 68),
        (79, 18, 123),
        (129, 37, 129),
        (181, 54, 122),
        (229, 80, 100),
        (251, 135, 97),
        (254, 194, 135),
        (252, 253, 191),
    ];
    gradient(&stops, f64::from(level) / 255.0)
}

fn gradient(stops: &[(u8, u8, u8)], share: f64) -> Colour {
    let place = share.clamp(0.0, 1.0) * (stops.len() - 1) as f64;
    let index = (place as usize).min(stops.len() - 2);
    let mix = |from: u8, to: u8| {
        (f64::from(from) + (f64::from(to) - f64::from(from)) * (place - index as f64)).round() as u8
    };
    let (from, to) = (stops[index], stops[index + 1]);
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}
