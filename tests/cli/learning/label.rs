//! `bench label`, with batches that go out and come back as CSV.

use super::{second, wav};
use crate::support::{Finished, Project, Row, number, read_csv};

pub const FLAGS: [&str; 13] = [
    "label",
    "survey",
    "--class",
    "call",
    "--seconds",
    "1",
    "--band",
    "100",
    "400",
    "--batch",
    "5",
    "--examples",
    "known",
];

/// As [`FLAGS`], for tests in which it does not matter which clips come. Nothing is trained.
pub const RANDOM_FLAGS: [&str; 13] = {
    let mut flags = FLAGS;
    (flags[11], flags[12]) = ("--strategy", "random");
    flags
};

/// Two recordings of a minute in `survey`, with a call in every tenth second, and four calls in `known`.
pub fn survey() -> Project {
    let project = Project::empty();
    for name in ["=north <b>.wav", "süd/2.wav"] {
        let samples = (0..60).flat_map(|at| second(&format!("{name} {at}"), at % 10 == 3));
        project.write(&format!("survey/{name}"), wav(samples.collect()));
    }
    (0..4).for_each(|index| {
        project.write(&format!("known/{index}.wav"), wav(second(&index.to_string(), true)))
    });
    project
}

fn has_call(row: &Row) -> bool {
    number(row, "start") % 10.0 == 3.0
}

fn label(project: &Project, flags: &[&str]) -> Finished {
    project.bench(&[&FLAGS, flags].concat())
}

#[test]
fn a_batch_comes_back_from_a_spreadsheet_and_becomes_a_dataset() {
    let project = survey();
    label(&project, &["--export", "1.csv"]).succeeds();
    let first = read_csv(&project.path("1.csv"));
    assert!(first.iter().filter(|row| has_call(row)).count() >= 4, "{first:?}");
    let sound = chorus_audio::decode::read(&project.path(&first[0]["sound"]), None).unwrap().audio;
    assert_eq!((sound.rate, sound.seconds(), number(&first[0], "speed")), (8000, 0.25, 4.0));

    let cells = first.iter().zip(["Yes", "n", "?", "", "TRUE"]).map(|(row, answer)| {
        format!("{answer};{};{},0;{}\r\n", row["file"], row["start"], row["end"])
    });
    project
        .write("1.csv", format!("\u{feff}Answer;File;Start;End\r\n{}", cells.collect::<String>()));
    assert!(
        label(&project, &["--import", "1.csv", "--export", "2.csv"])
            .succeeds()
            .stdout
            .contains("Saved 4 answers")
    );
    let saved = read_csv(&project.path("labels.csv"));
    assert_eq!(
        Vec::from_iter(saved.iter().map(|row| &row["label"])),
        ["call", "other", "unsure", "call"]
    );
    assert!(saved.iter().all(|row| !row["file"].starts_with('=')));
    let is_saved = |row: &Row| {
        saved.iter().any(|other| other["file"] == row["file"] && other["start"] == row["start"])
    };
    assert!(!read_csv(&project.path("2.csv")).iter().any(is_saved));

    let dataset = chorus_dataset::Dataset::load(&project.path("labels.toml")).unwrap();
    let windows = dataset.clips.iter().flat_map(|clip| dataset.windows(clip, 60.0).unwrap());
    let mut labels: Vec<&str> = windows.map(|(_, labels)| &*dataset.classes[labels[0]]).collect();
    labels.sort_unstable();
    assert_eq!(labels, ["call", "call", "other"]);
    project.bench(&["check", "labels.toml"]).succeeds();
}

#[test]
fn a_changed_answer_replaces_the_old_and_the_users_own_columns_stay() {
    let project = survey();
    project.write(
        "labels.csv",
        "notes,file,start,end,label\nfaint,süd/2.wav,3,4,other\ngone,old.wav,0,1,call\n",
    );
    project.write("back.csv", "file,start,end,answer\nsüd/2.wav,3.00,4.00,yes\nsüd/2.wav,4,5,no\n");
    label(&project, &["--import", "back.csv"]).succeeds();
    let expected = "\u{feff}notes,file,start,end,label\nfaint,süd/2.wav,3,4,call\ngone,old.wav,0,1,call\n,süd/2.wav,4,5,other\n";
    assert_eq!(project.read("labels.csv"), expected);
}

#[test]
fn titles_and_comments_among_the_answers_stay() {
    let project = survey();
    project.write(
        "labels.csv",
        "sep=;\nSpring survey;2026\nfile;start;end;label\n# wind, then rain\nold.wav;0;1;call\n# ask again\n",
    );
    project.write("back.csv", "file,start,end,answer\nsüd/2.wav,4,5,no\n");
    let expected = "\u{feff}Spring survey,2026\nfile,start,end,label\n\"# wind, then rain\"\nold.wav,0,1,call\n# ask again\nsüd/2.wav,4,5,other\n";
    for _ in 0..2 {
        label(&project, &["--import", "back.csv"]).succeeds();
        assert_eq!(project.read("labels.csv"), expected);
    }
}

#[test]
fn nothing_is_written_over_or_mixed_up() {
    let project = survey();
    for (row, cause) in [
        ("süd/2.wav,3,4,maybe", "`maybe` is no answer"),
        ("west.wav,3,4,yes", "no recording west.wav"),
        ("süd/2.wav,4,3,yes", "not a stretch"),
    ] {
        project.write("back.csv", format!("file,start,end,answer\nsüd/2.wav,0,1,no\n{row}\n"));
        label(&project, &["--import", "back.csv"]).is_refused(&["back.csv", cause]);
        assert!(!project.path("labels.csv").exists());
    }
    label(&project, &["--export", "back.csv"]).is_refused(&["taken"]);
    label(&project, &["--export", "survey/batch.csv"]).is_refused(&["among the recordings"]);
    project.write("back.csv", "file,start,end,answer\nsüd/2.wav,0,1,no\n");
    label(&project, &["--import", "back.csv"]).succeeds();
    project
        .bench(&["label", "survey", "--class", "ship"])
        .is_refused(&["not about the class `ship`"]);
    project.bench(&["label", "known", "--class", "call"]).is_refused(&["not about the audio"]);
    project.write("survey/empty.wav", "");
    label(&project, &["--export", "1.csv"]).is_refused(&["empty.wav", "--skip-unreadable"]);
    assert!(
        label(&project, &["--export", "1.csv", "--skip-unreadable"])
            .succeeds()
            .stderr
            .contains("empty.wav")
    );
}

#[test]
fn the_channel_is_kept_with_the_answers_and_sounds_stay_out_of_the_survey() {
    let project = survey();
    label(&project, &["--export", "survey/new/1.csv"]).is_refused(&["among the recordings"]);
    project.write("1.csv", "file,start,end,answer\nsüd/2.wav,3,4,yes\n");
    label(&project, &["--import", "1.csv", "--channel", "1"]).succeeds();
    assert!(project.read("labels.toml").contains("\nchannel = 1\n"));
    label(&project, &["--import", "1.csv"]).succeeds();
    label(&project, &["--import", "1.csv", "--channel", "2"]).is_refused(&["another channel"]);
}

/// The labelled windows that a dataset file gives to training, as `FILE START LABEL`.
fn trained_on(project: &Project, dataset: &str) -> Vec<String> {
    let dataset = chorus_dataset::Dataset::load(&project.path(dataset)).unwrap();
    let mut windows = Vec::new();
    for clip in &dataset.clips {
        assert!(clip.path.is_file(), "{:?}", clip.path);
        let name = clip.path.file_name().unwrap().display();
        for (span, labels) in dataset.windows(clip, 60.0).unwrap() {
            windows.push(format!("{name} {} {}", span.start, dataset.classes[labels[0]]));
        }
    }
    windows.sort();
    windows
}

fn import(project: &Project, rows: &str, flags: &[&str]) -> Finished {
    project.write("back.csv", format!("file,start,end,answer\n{rows}"));
    label(project, &[&["--import", "back.csv"], flags].concat())
}

#[test]
fn a_copy_of_the_answers_is_the_one_that_training_reads() {
    let project = survey();
    import(&project, "süd/2.wav,3,4,yes\nsüd/2.wav,4,5,no\n", &["--answers", "a/labels.csv"])
        .succeeds();
    for copy in ["b/labels", "b/renamed", "b/deeper/labels"] {
        for kind in ["csv", "toml"] {
            project.write(&format!("{copy}.{kind}"), project.read(&format!("a/labels.{kind}")));
        }
    }
    let more = |answers| import(&project, "süd/2.wav,5,6,no\n", &["--answers", answers]);
    more("b/labels.csv").succeeds();
    assert_eq!(
        ["a", "b"].map(|at| trained_on(&project, &format!("{at}/labels.toml")).len()),
        [2, 3]
    );
    more("b/renamed.csv")
        .is_refused(&["training would miss", r#"manifest = "{here}/renamed.csv""#]);
    more("b/deeper/labels.csv").is_refused(&[r#"root = "../../survey""#]);
}

#[test]
fn the_files_of_version_0_1_open_where_they_were_written_and_a_copy_is_refused() {
    let project = survey();
    for folder in ["a", "b"] {
        project.write(
            &format!("{folder}/labels.csv"),
            "\u{feff}file,start,end,label\n./=north <b>.wav,3,4,call\n",
        );
        project.write(
            &format!("{folder}/labels.toml"),
            "task = \"binary\"\npositive = \"call\"\nroot = \"../survey\"\nmanifest = \"../a/labels.csv\"\n\
             times = \"file\"\ncolumns = { start = \"start\", end = \"end\" }\nlabels.ignore = [\"unsure\"]\nwindows.listed = true\n",
        );
    }
    let more = |answers| import(&project, "süd/2.wav,5,6,no\n", &["--answers", answers]);
    more("a/labels.csv").succeeds();
    assert_eq!(trained_on(&project, "a/labels.toml"), ["2.wav 5 other", "=north <b>.wav 3 call"]);
    more("b/labels.csv").is_refused(&["b/labels.toml", r#"manifest = "{here}/labels.csv""#]);
}

#[test]
fn comments_with_commas_stop_neither_saving_nor_training() {
    let project = survey();
    let comments = "# wind, then rain\n#hail, too\n# a, b, c, d, e\n# süd/2.wav,0,1,call\n";
    project.write("labels.csv", format!("file,start,end,label\n{comments}"));
    import(&project, "süd/2.wav,3,4,yes\nsüd/2.wav,4,5,no\n", &[]).succeeds();
    let kept =
        "\"# wind, then rain\"\n\"# hail, too\"\n\"# a, b, c, d, e\"\n\"# süd/2.wav,0,1,call\"\n";
    assert!(project.read("labels.csv").contains(kept), "{}", project.read("labels.csv"));
    project.write("labels.csv", project.read("labels.csv") + "# later, by hand\n");
    assert_eq!(trained_on(&project, "labels.toml"), ["2.wav 3 call", "2.wav 4 other"]);
}

#[cfg(unix)]
#[test]
fn awkward_names_are_saved_and_trained_on_as_themselves() {
    let project = Project::empty();
    let names = [" a.wav", "# b.wav", "a.wav", "c\\d.wav", "c/d.wav", "e\u{a0}f.wav"];
    names.iter().for_each(|name| project.write(&format!("survey/{name}"), wav(second(name, true))));
    let label =
        |flags: &[&str]| project.bench(&[&RANDOM_FLAGS[..9], &RANDOM_FLAGS[11..], flags].concat());
    label(&["--export", "1.csv"]).succeeds();
    project.edit("1.csv", ",\n", ",yes\n");
    project.edit("1.csv", "./1-sounds/001.wav,4.00,yes", "./1-sounds/001.wav,4.00,no");
    for _ in 0..2 {
        label(&["--import", "1.csv"]).succeeds();
    }
    let expected = [
        " a.wav 0 other",
        "# b.wav 0 call",
        "a.wav 0 call",
        "c\\d.wav 0 call",
        "d.wav 0 call",
        "e\u{a0}f.wav 0 call",
    ];
    assert_eq!(trained_on(&project, "labels.toml"), expected);
    assert!(label(&["--export", "2.csv"]).succeeds().stdout.contains("Wrote 0 clips"));

    project.write("survey/e f.wav", wav(second("another", true)));
    label(&["--export", "3.csv"]).is_refused(&["e f.wav", "rename one"]);
}

#[cfg(unix)]
#[test]
fn names_that_were_saved_wrongly_are_mended_and_a_windows_path_is_found() {
    let project = survey();
    [" a.wav", "c\\d.wav"]
        .iter()
        .for_each(|name| project.write(&format!("survey/{name}"), wav(second(name, true))));
    project.write("labels.csv", "file,start,end,label\na.wav,0,1,call\nc/d.wav,0,1,call\n");
    import(&project, "süd\\2.wav,4,5,no\n", &[]).succeeds();
    let expected =
        "\u{feff}file,start,end,label\n./ a.wav,0,1,call\nc\\d.wav,0,1,call\nsüd/2.wav,4,5,other\n";
    assert_eq!(project.read("labels.csv"), expected);
}

#[test]
fn a_duplicated_row_changes_with_its_twin_and_doubtful_rows_are_named() {
    let project = survey();
    project.write(
        "labels.csv",
        "file,start,end,label\nsüd/2.wav,3,4,other\ngone.wav,0,1,call\nsüd/2.wav,3.00,4.00,unsure\n",
    );
    let warnings =
        label(&project, &["--export", "1.csv", "--strategy", "random"]).succeeds().stderr;
    for part in ["not in the folder: gone.wav", "rows that disagree", "süd/2.wav at 3 s"] {
        assert!(warnings.contains(part), "{warnings}");
    }
    import(&project, "süd/2.wav,3,4,yes\n", &[]).succeeds();
    assert_eq!(super::server::labels(&project), ["call", "call", "call"]);
}
