//! Storing a run, reading it back, and sharing a folder with its owner's files.

use std::fs;

use chorus_core::{ErrorKind, Span};
use chorus_record::{Run, Tables};
use chorus_reports::{Destination, draw, read};
use tempfile::TempDir;

use crate::{files, made_up, text, write_to, written};

/// Compares the tables' `Debug` text word by word, allowing for the rounding of numbers.
fn assert_same_tables(before: &Tables, after: &Tables) {
    let [before, after] = [before, after].map(|tables| format!("{tables:?}"));
    let [before, after] =
        [&before, &after].map(|text| Vec::from_iter(text.split_inclusive([' ', ',', '(', ')'])));
    let number = |word: &str| word.trim_end_matches([' ', ',', ')']).parse::<f64>().ok();
    assert_eq!(before.len(), after.len());
    for (before, after) in before.into_iter().zip(after) {
        let numbers = number(before).zip(number(after));
        let is_close = numbers.is_some_and(|(a, b)| (a - b).abs() <= 5e-6 * a.abs().min(0.1));
        assert!(before == after || is_close, "{before} became {after}");
    }
}

#[test]
fn a_run_comes_back_as_it_was_with_its_text_unchanged() {
    let mut run = made_up::awkward();
    let figures = [f64::NAN, f64::INFINITY, 1.234_567_89e-30, 36_000.123_456_7, -0.0];
    run.tables.results.iter_mut().zip(figures).for_each(|(row, value)| row.figure.value = value);
    run.scores.units[0].labels.clear();
    run.scores.units[1].labels = vec![10, 2];
    run.scores.units[2].window = Some(Span { start: 5.0, end: 10.0 });
    run.info.attachments.insert("ensembles/tuned.toml".into(), "members = []".into());
    let folder = written(&run);
    assert_eq!(text(&folder, "ensembles/tuned.toml"), "members = []");
    let back = read(folder.path()).unwrap();
    assert_same_tables(&run.tables, &back.tables);
    assert!(back.info == run.info && back.scores == run.scores && back.media == run.media);
}

#[test]
fn tables_have_the_fixed_columns_short_numbers_and_no_formulas() {
    let folder = written(&made_up::awkward());
    let results = text(&folder, "results.csv");
    assert_eq!(
        results.lines().next(),
        Some("system,backend,condition,snr_db,batch,threads,metric,value,lo,hi,n")
    );
    assert!(
        results.contains("\n'=SUM(A1:A9),ort,clean,,,,accuracy,0.54,0.432,0.609,72\n"),
        "{results}"
    );
    assert!(results.contains("\na|b *c*,ort,white,30,,,accuracy,0.451726,"));
    assert!(results.contains(",white,-5,"));
    let predictions = text(&folder, "predictions.csv");
    assert!(
        predictions.starts_with("system,backend,condition,snr_db,file,label,top_label,top_score,")
    );
    for cell in [",007,", ",NA,", ",'=1+1,", ",''=1+1,", ",'tis,", ",-5,", ",'@home,"] {
        assert!(predictions.contains(cell), "{cell}");
    }
    assert!(!predictions.contains(",=") && !predictions.contains("\n="));
}

#[test]
fn drawing_again_from_the_folder_gives_the_same_files() {
    let mut run = made_up::small();
    // Each is stored as a tie at the fourth decimal, which about half the time is then shown rounded up.
    run.tables
        .results
        .iter_mut()
        .zip(0..)
        .for_each(|(row, step)| row.figure.value = 0.401_499_9 + f64::from(step) * 0.001);
    let folder = written(&run);
    let before = files(folder.path());
    fs::remove_dir_all(folder.path().join("plots")).unwrap();
    fs::write(folder.path().join("report.html"), "stale").unwrap();
    draw(&read(folder.path()).unwrap(), folder.path()).unwrap();
    let after = files(folder.path());
    assert!(before.keys().eq(after.keys()));
    before.iter().for_each(|(name, bytes)| assert!(after[name] == *bytes, "{name} differs"));
}

#[test]
fn fields_that_the_first_release_lacks_are_recovered_from_its_wording() {
    let mut run = made_up::small();
    run.tables.clips[..2].iter_mut().for_each(|clip| clip.leak = "owl learned from it".into());
    let axes = ["Gain (factor)", "Low-pass cutoff (Hz)", "Clipping level (share of the peak)"];
    let points = run.info.conditions.iter_mut().filter_map(|one| one.point.as_mut());
    points.zip(axes).for_each(|(point, axis)| point.axis = axis.into());
    let folder = written(&run);
    let facts = || {
        let info = read(folder.path()).unwrap().info;
        let units = info.conditions.into_iter().filter_map(|one| Some(one.point?.unit));
        (info.dataset.learned_clips, units.take(4).collect::<Vec<_>>().join("|"))
    };
    assert_eq!(facts(), (0, "dB|dB|dB|dB".to_owned()), "stored fields outrank wording");

    let json = text(&folder, "run.json");
    let old = json.replace("\"learned_clips\"", "\"gone\"").replace("\"unit\"", "\"gone\"");
    fs::write(folder.path().join("run.json"), old).unwrap();
    assert_eq!(facts(), (2, "×|Hz||dB".to_owned()));
}

#[test]
fn a_run_without_rows_has_only_the_fixed_files() {
    let folder = written(&Run::default());
    assert!(files(folder.path()).keys().eq([
        "files.txt",
        "predictions.csv",
        "report.html",
        "results.csv",
        "run.json",
        "summary.md"
    ]));
    assert_eq!(read(folder.path()).unwrap().tables, Tables::default());
}

#[test]
fn only_an_absent_or_empty_folder_or_a_runs_is_accepted() {
    let folder = TempDir::new().unwrap();
    let absent = folder.path().join("a/b");
    Destination::check(&absent).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    fs::write(folder.path().join(".DS_Store"), "").unwrap();
    Destination::check(folder.path()).unwrap();

    // Another program's files, with the same names as ours.
    fs::write(folder.path().join("run.json"), "{}").unwrap();
    fs::write(folder.path().join("files.txt"), "run.json").unwrap();
    for (path, cause) in [
        ("", "holds files.txt, run.json"),
        ("run.json", "is a file"),
        ("run.json/inside", "nothing can be written"),
    ] {
        let error = Destination::check(&folder.path().join(path)).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.message().contains(cause), "{error}");
    }
}

#[test]
fn replacing_a_run_removes_its_files_and_keeps_the_owners() {
    let folder = written(&Run::default());
    let owners = ["notes.md", "plots/mine.svg", "slices.csv"];
    fs::create_dir(folder.path().join("plots")).unwrap();
    owners.iter().for_each(|name| fs::write(folder.path().join(name), name).unwrap());
    write_to(&made_up::small(), folder.path());
    write_to(&Run::default(), folder.path());
    let mut left = files(folder.path());
    files(written(&Run::default()).path())
        .keys()
        .for_each(|name| assert!(left.remove(name).is_some()));
    assert!(left.keys().eq(["notes.md", "plots/mine.svg", "slices.csv.kept1"]));
    assert!(left.values().eq(owners.map(str::as_bytes)));
}

#[test]
fn the_ledger_reaches_nothing_outside_its_folder() {
    let outer = TempDir::new().unwrap();
    let (folder, neighbour) = (outer.path().join("run"), outer.path().join("neighbour.txt"));
    write_to(&Run::default(), &folder);
    fs::write(&neighbour, "").unwrap();
    fs::write(
        folder.join("files.txt"),
        format!("{}../neighbour.txt\n{}\n", text(&outer, "run/files.txt"), neighbour.display()),
    )
    .unwrap();
    write_to(&Run::default(), &folder);
    assert!(neighbour.exists());
}

#[test]
fn a_write_that_fails_leaves_the_earlier_run_whole() {
    let mut run = made_up::small();
    let folder = written(&run);
    let before = files(folder.path());
    run.info.title = "second".into();
    run.scores.units.pop();
    assert!(chorus_reports::write(&run, Destination::check(folder.path()).unwrap()).is_err());
    assert!(files(folder.path()) == before);
}

#[test]
fn each_kind_of_damage_is_named() {
    let folder = written(&made_up::small());
    let whole = files(folder.path());
    let edited = |name: &str, from: &str, to: &str| {
        Some(text(&folder, name).replacen(from, to, 1).into_bytes())
    };
    let half = |name: &str| Some(whole[name][..whole[name].len() / 2].to_vec());
    let cases = [
        ("run.json", None, "did not finish"),
        ("run.json", half("run.json"), "run.json: the run folder is damaged"),
        (
            "run.json",
            edited("run.json", "\"format_version\": 1", "\"format_version\": 99"),
            "format version 99",
        ),
        ("slices.csv", None, "slices.csv: the run folder is damaged"),
        ("results.csv", half("results.csv"), "but the run wrote 141"),
        ("results.csv", Some(Vec::new()), "results.csv: the run folder is damaged"),
        ("results.csv", edited("results.csv", "value", "score"), "no column `value`"),
        ("results.csv", edited("results.csv", ",72\n", ",many\n"), "row 1: `many`"),
        ("scores.parquet", half("scores.parquet"), "scores.parquet: the run folder is damaged"),
        (
            "media/example-1.png",
            half("media/example-1.png"),
            "example-1.png: the run folder is damaged",
        ),
    ];
    for (name, content, expected) in cases {
        let path = folder.path().join(name);
        content
            .map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content))
            .unwrap();
        let error =
            read(folder.path()).err().unwrap_or_else(|| panic!("{expected} went unnoticed"));
        assert!(
            error.kind() == ErrorKind::Input
                && error.message().contains(expected)
                && error.remedy().is_some(),
            "{error}"
        );
        fs::write(path, &whole[name]).unwrap();
    }
    assert!(read(&folder.path().join("plots")).unwrap_err().message().contains("not a run folder"));
}
