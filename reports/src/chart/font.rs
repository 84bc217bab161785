//! The embedded font, which measures all text and draws it in PNG files.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, FontVec, OutlinedGlyph, point};

use crate::text::printable;
use crate::view::grouped;

/// What SVG text asks for. These are no wider than the embedded font, so its layout holds.
pub const SVG_FAMILY: &str = "Helvetica,Arial,sans-serif";

fn face(bold: bool) -> &'static FontRef<'static> {
    static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
        [dejavu::sans_condensed::regular(), dejavu::sans_condensed::bold()]
            .map(|bytes| FontRef::try_from_slice(bytes).expect("the embedded font parses"))
    });
    &FACES[usize::from(bold)]
}

/// The East Asian fonts that this machine has: any of them is too large to embed. They are looked
/// for only once a label needs one.
fn east_asian_faces() -> &'static [FontVec] {
    const FAMILIES: [&str; 9] = [
        "Noto Sans CJK JP",
        "Droid Sans Fallback",
        "WenQuanYi Micro Hei",
        "Arial Unicode MS",
        "Hiragino Sans",
        "Apple SD Gothic Neo",
        "Microsoft YaHei",
        "Yu Gothic",
        "Malgun Gothic",
    ];
    static FACES: LazyLock<Vec<FontVec>> = LazyLock::new(|| {
        let mut installed = fontdb::Database::new();
        installed.load_system_fonts();
        let found = FAMILIES.iter().filter_map(|name| {
            installed.query(&fontdb::Query {
                families: &[fontdb::Family::Name(name)],
                ..Default::default()
            })
        });
        found
            .filter_map(|id| {
                installed.with_face_data(id, |bytes, index| {
                    FontVec::try_from_vec_and_index(bytes.to_vec(), index).ok()
                })?
            })
            .collect()
    });
    &FACES
}

/// A character's shape at `size` pixels to the em, `shift` pixels right of the pen.
pub fn outline(character: char, size: f32, bold: bool, shift: f32) -> Option<OutlinedGlyph> {
    fn of(face: &impl Font, character: char, size: f32, shift: f32) -> Option<OutlinedGlyph> {
        let scale = size * face.height_unscaled() / face.units_per_em()?;
        face.outline_glyph(
            face.glyph_id(character).with_scale_and_position(scale, point(shift, 0.0)),
        )
    }
    let lacking = face(bold).glyph_id(character).0 == 0;
    match lacking
        .then(|| east_asian_faces().iter().find(|face| face.glyph_id(character).0 != 0))
        .flatten()
    {
        Some(other) => of(other, character, size, shift),
        None => of(face(bold), character, size, shift),
    }
}

/// In ems. A character that the font lacks is most likely East Asian, and so a full square.
pub fn advance(character: char, bold: bool) -> f32 {
    let face = face(bold);
    match face.glyph_id(character) {
        ab_glyph::GlyphId(0) => 1.0,
        glyph => face.h_advance_unscaled(glyph) / face.units_per_em().unwrap_or(2048.0),
    }
}

pub fn width(text: &str, size: f32, bold: bool) -> f32 {
    text.chars().map(|character| advance(character, bold)).sum::<f32>() * size
}

/// Fits `text` into `room` by leaving out its middle, since names tend to differ at their ends.
pub fn fit(text: &str, size: f32, bold: bool, room: f32) -> String {
    let text = printable(text);
    if width(&text, size, bold) <= room + 0.5 {
        return text;
    }
    let half = (room / size - advance('…', bold)) / 2.0;
    let within = |used: &mut f32, character: char| {
        *used += advance(character, bold);
        (*used <= half).then_some(character)
    };
    let tail: Vec<char> = text.chars().rev().scan(0.0, within).collect();
    text.chars().scan(0.0, within).chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// As [`fit`] for each label, but labels that would then look alike show the place where they differ.
pub fn fit_apart(labels: &[&str], size: f32, room: f32) -> Vec<String> {
    /// Characters kept before the first that differs.
    const CONTEXT: usize = 4;
    let mut fitted: Vec<String> = labels.iter().map(|own| fit(own, size, false, room)).collect();
    let places = grouped(0..labels.len(), |place| fitted[*place].as_str());
    let alike: Vec<Vec<usize>> = places.into_iter().map(|(_, places)| places).collect();
    for places in alike.into_iter().filter(|places| places.len() > 1) {
        let shared = |place: &usize| {
            let pairs = labels[places[0]].chars().zip(labels[*place].chars());
            pairs.take_while(|(one, other)| one == other).count()
        };
        let skipped = places.iter().map(shared).min().unwrap_or(0).saturating_sub(CONTEXT);
        if skipped > 1 {
            let rest =
                |place: &usize| ['…'].into_iter().chain(labels[*place].chars().skip(skipped));
            let rests: Vec<String> = places.iter().map(|place| rest(place).collect()).collect();
            let rests = fit_apart(&Vec::from_iter(rests.iter().map(String::as_str)), size, room);
            places.iter().zip(rests).for_each(|(place, rest)| fitted[*place] = rest);
        }
    }
    fitted
}

/// Breaks `text` into lines that fit `room`, between words if it can. Only the last of `max_lines` is shortened.
pub fn wrap(text: &str, size: f32, room: f32, max_lines: usize) -> Vec<String> {
    let (mut lines, mut rest) = (Vec::new(), text);
    while lines.len() + 1 < max_lines {
        let mut used = 0.0;
        let overflow = rest.char_indices().skip_while(|(_, character)| {
            used += advance(*character, false) * size;
            used <= room
        });
        let Some(end) = overflow.map(|(index, _)| index).next() else { break };
        let gap = rest[..end].rfind([' ', '-', '_', '/']).filter(|gap| *gap > end / 3);
        let (line, later) = rest.split_at(gap.map_or(end, |gap| gap + 1));
        lines.push(line.to_owned());
        rest = later;
    }
    lines.push(fit(rest, size, false, room));
    lines
}

pub fn widest<'a>(labels: impl IntoIterator<Item = &'a str>, size: f32) -> f32 {
    labels.into_iter().map(|label| width(label, size, false)).fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_keeps_both_ends_and_fits() {
        for text in
            [format!("start{}end", "x".repeat(200)), format!("start{}end", "蝉".repeat(200))]
        {
            let fitted = fit(&text, 12.0, false, 150.0);
            assert!(
                fitted.starts_with("start")
                    && fitted.ends_with("end")
                    && width(&fitted, 12.0, false) <= 150.0,
                "{fitted}"
            );
        }
        assert_eq!(fit("short", 12.0, false, 150.0), "short");
    }

    #[test]
    fn names_that_differ_only_in_the_middle_stay_apart() {
        let names = ["b0-fold1", "b0-fold2", "b3-fold1"]
            .map(|part| format!("efficientnet-on-xeno-canto-{part}-with-mixup-and-pseudo-labels"));
        let fitted = fit_apart(&names.each_ref().map(String::as_str), 12.0, 120.0);
        assert_eq!(crate::view::distinct(&fitted).len(), 3, "{fitted:?}");
        assert!(fitted.iter().all(|name| width(name, 12.0, false) <= 120.5));
    }

    #[test]
    fn wrapping_loses_no_character() {
        let text =
            "efficientnet-b0-on-xeno-canto-fold-1 minus efficientnet-b0-on-xeno-canto-fold-2";
        let lines = wrap(text, 12.0, 200.0, 3);
        assert!(lines.len() > 1 && lines.iter().all(|line| width(line, 12.0, false) <= 200.0));
        assert_eq!(lines.concat(), text);
    }
}
