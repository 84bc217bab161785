//! Output never becomes input.

use chorus_core::files::LEDGER_HEADING;
use chorus_dataset::{EmptyDetections, draft};

use super::*;

const AS_TRUTH: &str = "detections_as_truth = true\n";
const BIRDNET_CSV: &str = "Start (s),End (s),Scientific name,Common name,Confidence,File\n0.0,3.0,Parus major,tit,0.5,b.wav\n";

#[test]
fn no_detectors_file_changes_the_labels_or_the_draft() {
    let raven =
        |columns: &str, cells: &str| format!("{HEADER}\t{columns}\n1\tS\t1\t0\t3\t{cells}\n");
    let detections = [
        ("b.BirdNET.selection.table.txt", raven("Species Code", "tit")),
        ("b.selections.txt", raven("Species Code\tConfidence", "tit\t1.0")),
        ("b.Table.1.selections.txt", raven("Species\tScore", "tit\t0.9")),
        ("b.txt", raven("Species\tProbability", "tit\t0,87")),
        ("b.txt", "0.0\t3.0\tParus major, tit\t0.9000\n".into()),
        ("b.txt", "0,3,tit,0.9\n".into()),
        ("b.BirdNET.results.txt", String::new()),
        ("b.csv", BIRDNET_CSV.into()),
        ("b.csv", "start,end,label,score\n0,3,tit,0.87\n".into()),
        ("all.csv", "file,start_s,end_s,label,score\nb.wav,0,3,tit,1\n".into()),
        ("all.csv", "file,start_s,end_s,top_label,top_score,tit\nb.wav,0,3,tit,1,1\n".into()),
    ];
    for (toml, own) in [(RAVEN, raven("Species", "owl")), (AUDACITY, "0\t3\towl\n".into())] {
        for (name, text) in &detections {
            let folder = Folder::with_audio(&["a.wav", "b.wav"]);
            folder.write("a.txt", &own);
            folder.write(name, text);
            assert_eq!(summary(&folder.load(toml)), ["a.wav owl"], "{name}: {text}");
            let complete = folder.load(&format!("{toml}complete = true"));
            assert_eq!(summary(&complete), ["a.wav owl", "b.wav"], "{name}: {text}");
            let drafted = folder.load(&draft(folder.0.path(), folder.0.path()).unwrap());
            assert_eq!(summary(&drafted), ["a.wav owl"], "{name}: {text}");
        }
    }
    for (name, text) in &detections {
        let folder = Folder::with_audio(&["owl/b.wav"]);
        folder.write(name, text);
        let drafted = folder.load(&draft(folder.0.path(), folder.0.path()).unwrap());
        assert_eq!(summary(&drafted), ["owl/b.wav owl"], "{name}: {text}");
    }
}

#[test]
fn detections_count_where_the_dataset_file_says_so() {
    let folder = Folder::with_audio(&["a.wav"]);
    folder.write("found/a.txt", "2\t3\ttit\t0.9000\n");
    for files in ["", "files = 'found'"] {
        folder.refuses(
            &format!("{AUDACITY}{files}"),
            &["a detector's: found/a.txt", "detections_as_truth"],
        );
    }
    for toml in [format!("{AS_TRUTH}{AUDACITY}"), format!("{AUDACITY}files = 'found/a.txt'")] {
        assert_eq!(events(&folder.load(&toml)), ["a.wav 2-3 tit"]);
    }
    folder.write("a.txt", "0\t1\towl\n");
    let dataset = folder.load(AUDACITY);
    assert_eq!(events(&dataset), ["a.wav 0-1 owl"]);
    assert!(dataset.warnings[0].ends_with("left out: found/a.txt"));
    assert_eq!(account(&dataset, "files"), ["3 of 4", "1 a detector's output"]);

    let listed = "task = 'multiclass'\nmanifest = 'list.csv'";
    folder.write("list.csv", "file,label,confidence\na.wav,tit,0.8731\n");
    folder.refuses(listed, &["list.csv", "detections_as_truth"]);
    assert_eq!(summary(&folder.load(&format!("{AS_TRUTH}{listed}"))), ["a.wav tit"]);
    folder.write("list.csv", "file,label,confidence\na.wav,tit,0.75\n");
    assert_eq!(summary(&folder.load(listed)), ["a.wav tit"]);
}

#[test]
fn a_detector_that_found_nothing_makes_no_negative() {
    let folder = Folder::with_audio(&["a.wav", "quiet.wav", "b.wav", "c.wav", "d.wav"]);
    folder.write("a.txt", "0\t1\towl\n");
    folder.write("quiet.txt", "");
    EmptyDetections::under(folder.0.path()).add(&folder.write("b.txt", "")).unwrap();
    folder.write("copied/c.txt", "");
    folder.write("copied/d.txt", "0\t1\ttit\t0.8731\n");
    assert_eq!(summary(&folder.load(AUDACITY)), ["a.wav owl", "quiet.wav"]);
    folder.write("b.txt", "0\t1\tjay\n");
    assert_eq!(summary(&folder.load(AUDACITY)), ["a.wav owl", "b.wav jay", "quiet.wav"]);
}

#[test]
fn the_sounds_that_chorus_wrote_are_no_recordings() {
    let names = ["owl/a.wav", "run/media/mistake-1.wav", "run/mine.wav", "batch-sounds/001.wav"];
    let folder = Folder::with_audio(&names);
    folder.write("run/files.txt", format!("{LEDGER_HEADING}\nmedia/mistake-1.wav\n"));
    folder.write("owl/files.txt", "a.wav\n");
    chorus_audio::mark_as_output(&folder.path("batch-sounds")).unwrap();
    let dataset = folder.load("task = 'multiclass'");
    assert_eq!(summary(&dataset), ["owl/a.wav owl", "run/mine.wav run"]);
    assert!(account(&dataset, "files").contains(&"3 written by Chorus".to_owned()));
    assert_eq!(chorus_audio::recordings_under(&folder.path("batch-sounds")).unwrap().len(), 1);
}
