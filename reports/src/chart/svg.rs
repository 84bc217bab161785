//! A scene as SVG. Text stays text, so a reader's own fonts show every script.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, html};
use plotters::backend::{DrawingBackend, SVGBackend};
use plotters::style::{Color, RGBColor};

use super::font::SVG_FAMILY;
use super::scene::{Align, Point, Scene, Shape, TextStyle};
use super::spectrogram;

/// Plotters draws on whole numbers, so it draws in tenths of a pixel.
const UNITS: f32 = 10.0;
/// Half the height of Arial's `x`, as a share of the font's size.
const MIDDLE_TO_BASELINE: f32 = 0.26;

fn units(length: f32) -> i32 {
    (length * UNITS).round() as i32
}

fn point((x, y): Point) -> (i32, i32) {
    (units(x), units(y))
}

/// An `<svg>` element of the scene's size, for a page or for nesting.
pub fn element(scene: &Scene) -> Markup {
    let size = (units(scene.width) as u32, units(scene.height) as u32);
    let mut drawn = String::new();
    let mut backend = SVGBackend::with_string(&mut drawn, size);
    scene.shapes.iter().for_each(|shape| draw(&mut backend, shape));
    drop(backend);
    let texts = texts_by_style(scene);
    html! {
        svg width=(scene.width) height=(scene.height) viewBox={ "0 0 " (size.0) " " (size.1) } stroke-linejoin="round" font-family=[(!texts.is_empty()).then_some(SVG_FAMILY)] {
            (PreEscaped(shapes_of(&drawn)))
            @for shape in &scene.shapes {
                @if let Shape::Image(area, spectrogram) = shape {
                    image x=(units(area.left)) y=(units(area.top)) width=(units(area.right - area.left)) height=(units(area.bottom - area.top))
                        preserveAspectRatio="none" href={ "data:image/png;base64," (BASE64_STANDARD.encode(spectrogram::small_png(spectrogram))) } {}
                }
            }
            @for (style, texts) in &texts { (text_group(style, texts)) }
        }
    }
}

/// The shapes in a file from Plotters, without the attributes that they inherit anyway. Those are
/// over a third of it, and a page holds each plot up to three times.
fn shapes_of(file: &str) -> String {
    let shapes = file.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>"));
    let shapes = shapes.map_or("", |(shapes, _)| shapes);
    let needless = [" opacity=\"1\"", " stroke=\"none\"", " stroke-width=\"1\"", "\n"];
    needless.iter().fold(shapes.to_owned(), |shapes, text| shapes.replace(text, ""))
}

fn texts_by_style(scene: &Scene) -> Vec<(TextStyle, Vec<(Point, &str)>)> {
    let mut groups: Vec<(TextStyle, Vec<_>)> = Vec::new();
    for shape in &scene.shapes {
        let Shape::Text(at, text, style) = shape else { continue };
        match groups.iter_mut().find(|(own, _)| own == style) {
            Some((_, texts)) => texts.push((*at, text.as_str())),
            None => groups.push((*style, vec![(*at, text.as_str())])),
        }
    }
    groups
}

/// Plotters would repeat the style for every label, which triples their size.
fn text_group(style: &TextStyle, texts: &[(Point, &str)]) -> Markup {
    let TextStyle { size, bold, colour: RGBColor(red, green, blue), align, vertical } = *style;
    let anchor = match align {
        Align::Start => None,
        Align::Middle => Some("middle"),
        Align::End => Some("end"),
    };
    // A quarter turn about the origin takes (-y, x) to (x, y).
    let place = |(x, y): Point| if vertical { (-y, x) } else { (x, y) };
    html! {
        g font-size=(units(size)) fill=(format!("#{red:02X}{green:02X}{blue:02X}")) text-anchor=[anchor]
            font-weight=[bold.then_some("bold")] transform=[vertical.then_some("rotate(-90)")] {
            @for (at, text) in texts {
                @let (x, y) = place(*at);
                text x=(units(x)) y=(units(y + MIDDLE_TO_BASELINE * size)) { (text) }
            }
        }
    }
}

fn draw(backend: &mut SVGBackend, shape: &Shape) {
    let drawn = match shape {
        Shape::Rect(area, colour) => backend.draw_rect(
            point((area.left, area.top)),
            point((area.right, area.bottom)),
            colour,
            true,
        ),
        Shape::Polygon(corners, colour) => {
            backend.fill_polygon(corners.iter().copied().map(point), colour)
        }
        Shape::Circle(centre, radius, colour) => {
            backend.draw_circle(point(*centre), units(*radius) as u32, colour, true)
        }
        Shape::Line(points, width, colour) => backend.draw_path(
            points.iter().copied().map(point),
            &colour.stroke_width(units(*width) as u32),
        ),
        Shape::Band(edges, opacity, colour) => {
            let outline = edges
                .iter()
                .map(|(x, top, _)| (*x, *top))
                .chain(edges.iter().rev().map(|(x, _, bottom)| (*x, *bottom)));
            backend.fill_polygon(
                outline.map(point),
                &colour.mix((f64::from(*opacity) * 100.0).round() / 100.0),
            )
        }
        Shape::Text(..) | Shape::Image(..) => Ok(()),
    };
    drawn.expect("writing to a string cannot fail");
}
