//! A scene as SVG. Text stays text, so a reader's own fonts show every script.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, html};
use plotters::backend::{DrawingBackend, SVGBackend};
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{Color, FontDesc, FontStyle, FontTransform};

use super::font::SVG_FAMILY;
use super::scene::{Align, Point, Scene, Shape, TextStyle};
use super::spectrogram_png;

/// Plotters draws on whole numbers, so it draws in tenths of a pixel.
const UNITS: f32 = 10.0;
/// Plotters divides a font's size by this to get its em.
const SIZE_PER_EM: f64 = 1.24;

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
    let has_text = scene.shapes.iter().any(|shape| matches!(shape, Shape::Text(..)));
    html! {
        svg width=(scene.width) height=(scene.height) viewBox={ "0 0 " (size.0) " " (size.1) } stroke-linejoin="round" font-family=[has_text.then_some(SVG_FAMILY)] {
            (PreEscaped(shapes_of(&drawn)))
            @for shape in &scene.shapes {
                @if let Shape::Image(area, spectrogram) = shape {
                    image x=(units(area.left)) y=(units(area.top)) width=(units(area.right - area.left)) height=(units(area.bottom - area.top))
                        preserveAspectRatio="none" href={ "data:image/png;base64," (BASE64_STANDARD.encode(spectrogram_png(spectrogram))) } {}
                }
            }
        }
    }
}

/// The shapes in a file from Plotters, without the attributes that they inherit anyway. Those are
/// over a third of it, and a page holds each plot up to three times. Labels are safe from this, as
/// their quotes are escaped.
fn shapes_of(file: &str) -> String {
    let shapes = file.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>"));
    let shapes = shapes.map_or("", |(shapes, _)| shapes);
    let family = format!(" font-family=\"{SVG_FAMILY}\"");
    let inherited = [
        " opacity=\"1\"",
        " stroke=\"none\"",
        " stroke-width=\"1\"",
        " text-anchor=\"start\"",
        &family,
    ];
    inherited.iter().fold(shapes.to_owned(), |shapes, attribute| shapes.replace(attribute, ""))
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
        Shape::Text(at, text, TextStyle { size, bold, colour, align, vertical }) => {
            let font = FontDesc::new(
                SVG_FAMILY.into(),
                f64::from(units(*size)) * SIZE_PER_EM,
                if *bold { FontStyle::Bold } else { FontStyle::Normal },
            );
            let side = match align {
                Align::Start => HPos::Left,
                Align::Middle => HPos::Center,
                Align::End => HPos::Right,
            };
            let style = font
                .color(colour)
                .pos(Pos::new(side, VPos::Center))
                .transform(if *vertical { FontTransform::Rotate270 } else { FontTransform::None });
            backend.draw_text(text, &style, point(*at))
        }
        Shape::Image(..) => Ok(()),
    };
    drawn.expect("writing to a string cannot fail");
}
