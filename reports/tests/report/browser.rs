//! The report in real Chromium: on screens of every width, in both kinds of dark mode, and in print.

use std::io::Cursor;
use std::process::Command;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use chorus_record::Run;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{made_up, text, written};

const SCRIPT: &str = include_str!("inspect.js");
/// An A4 sheet within the report's margins.
const PAPER_WIDTH: usize = 688;

/// Opens `page` with a script that calls `answer`, and returns what it was called with.
fn open(folder: &TempDir, page: &str, script: &str, flags: &[&str]) -> Value {
    let page = format!("{page}<script>{SCRIPT} onload = () => answer({script});</script>");
    fs::write(folder.path().join("inspector.html"), page).unwrap();
    let output = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"])
        .args(["--allow-file-access-from-files", "--hide-scrollbars", "--dump-dom"])
        .args(flags)
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(folder.path().join("inspector.html"))
        .current_dir(folder.path())
        .output()
        .expect("install Chromium, or name its program in CHROMIUM");
    let shown = String::from_utf8_lossy(&output.stdout);
    let result = BASE64_STANDARD.decode(shown.split("RESULT").nth(1).unwrap_or_default());
    serde_json::from_slice(&result.unwrap_or_default())
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// The report's measurements in frames of these names and widths.
fn measure(run: &Run, frames: &[(&str, usize)]) -> Vec<Value> {
    let frames = frames.iter().map(|(name, width)| {
        format!("<iframe src=report.html name={name} width={width} height=800></iframe>")
    });
    let page = format!("<!DOCTYPE html>{}", frames.collect::<String>());
    let script = "[...document.querySelectorAll('iframe')].map(measure)";
    serde_json::from_value(open(&written(run), &page, script, &[])).unwrap()
}

#[track_caller]
fn assert_is_whole(view: &Value) {
    assert!(view["plots"].as_u64() > Some(30) && view["layouts"] == json!([1]), "{view}");
    assert!(view["overflow"] == 0 && view["cut_labels"] == json!([]), "{view}");
    assert!(view["hidden_figures"] == 0 && view["tables_that_hide"] == 0, "{view}");
    assert!(view["smallest_text"].as_f64() >= Some(10.0), "{view}");
}

#[test]
#[ignore = "needs Chromium"]
fn at_any_width_names_stay_in_view_and_text_is_10_px_or_more() {
    let run = made_up::awkward();
    // 670 and 930 are the narrowest screens of their layouts.
    let views = measure(&run, &[390, 360, 670, 930, 1440].map(|width| ("screen", width)));
    for view in &views {
        assert_is_whole(view);
        assert!(view["injected"] == 0 && view["title"] == run.info.title.len(), "{view}");
        assert_eq!(view["seconds"], json!([1, 1, 1, 1]));
    }
    assert!(views[0]["scrolling_tables"].as_u64() > Some(0), "{}", views[0]);
    assert!(views[4]["narrowest_plot"].as_f64() > Some(0.7), "{}", views[4]);
}

#[test]
#[ignore = "needs Chromium"]
fn paper_gets_every_column_of_a_long_sweep_and_every_folded_part() {
    let mut run = made_up::awkward();
    made_up::add_levels(&mut run, "white", (-19..=-6).map(f64::from));
    assert!(text(&written(&run), "report.html").contains(">−19</th>"));
    let view = &measure(&run, &[("paper", PAPER_WIDTH)])[0];
    assert_is_whole(view);
    assert_eq!(view["scrolling_tables"], 0, "{view}");
}

#[test]
#[ignore = "needs Chromium"]
fn chart_labels_can_be_read_in_the_readers_dark_theme_and_in_chromes_automatic_one() {
    let folder = written(&made_up::small());
    // Chrome's automatic theme changes only what is painted, so this looks at the pixels. It needs a
    // script in the page itself, which the page's policy would forbid.
    let page = text(&folder, "report.html").replace("Content-Security-Policy", "none");
    for (settings, must_be_dark) in [
        ("preferredColorScheme=0", true),
        ("preferredColorScheme=0,forceDarkModeEnabled=true", true),
        ("preferredColorScheme=1,forceDarkModeEnabled=true", false),
    ] {
        let settings = format!("--blink-settings={settings}");
        let flags = [&settings, "--window-size=1000,9000", "--screenshot=shot.png"];
        let labels = open(&folder, &page, "labelBoxes(document)", &flags);
        let labels: Vec<[usize; 4]> = serde_json::from_value(labels).unwrap();
        let shot = Cursor::new(fs::read(folder.path().join("shot.png")).unwrap());
        let mut reader = png::Decoder::new(shot).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        let green =
            |x: usize, y: usize| pixels[y * frame.line_size + x * frame.color_type.samples() + 1];
        assert!(labels.len() > 200 && (green(0, 0) < 60 || !must_be_dark), "{settings}");
        for [left, top, right, bottom] in labels {
            let shades = (top..bottom).flat_map(|y| (left..right).map(move |x| green(x, y)));
            let contrast = shades.clone().max().unwrap() - shades.min().unwrap();
            assert!(contrast > 70, "{settings}: the label at {left}, {top} has {contrast}");
        }
    }
}
