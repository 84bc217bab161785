//! What `predict` says of a detection: its date and time, its band, and that it is no background.

use chorus_audio::{Audio, decode, resample};

use crate::support::{Project, matching, read_csv};

fn clip(project: &Project) -> Audio {
    decode::read(&project.path("audio/test-0.wav"), None).unwrap().audio
}

fn chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let padding = vec![0; body.len() % 2];
    [id, &(body.len() as u32).to_le_bytes()[..], body, &padding].concat()
}

fn raven_rows(project: &Project, name: &str) -> Vec<Vec<String>> {
    let table = project.read(&format!("tables/{name}.Table.1.selections.txt"));
    table.lines().skip(1).map(|line| line.split('\t').map(str::to_owned).collect()).collect()
}

#[test]
fn rows_get_the_clock_time_from_a_name_or_from_metadata() {
    let project = Project::new();
    let wav = decode::wav_bytes(&clip(&project));
    let comment = chunk(b"ICMT", b"Recorded at 23:59:59 31/12/2023 (UTC+5:30) by AudioMoth 24\0");
    let wamd = [&[5, 0, 25, 0, 0, 0][..], b"2023-12-31 23:59:59-05:00"].concat();
    let recordings = [
        ("S4A1_20231231_235959", Vec::new(), ""),
        ("moth", chunk(b"LIST", &[b"INFO", &comment[..]].concat()), "5.5"),
        ("guano", chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: 2023-12-31T23:59:59Z\n"), "0"),
        ("20231231_235958", chunk(b"wamd", &wamd), "-5"),
    ];
    for (name, metadata, _) in &recordings {
        project.write(&format!("night/{name}.wav"), [&wav[..], metadata].concat());
    }
    project.write("night/plain.wav", &wav);
    let predict = |flags: &[&str]| {
        let arguments = ["predict", "small", "night", "--window-seconds", "1", "--overwrite"];
        project.bench(&[&arguments[..], flags].concat())
    };
    let finished = predict(&["--datetime", "--out", "found.csv"]).succeeds();
    assert!(finished.stderr.contains("get no time: plain.wav"), "{}", finished.stderr);
    let rows = read_csv(&project.path("found.csv"));
    let second = |name: &str| {
        let own = rows.iter().filter(|row| row["file"].ends_with(&format!("{name}.wav")));
        let row = own.into_iter().nth(1).unwrap();
        (row["datetime"].clone(), row["utc_offset_h"].parse::<f64>().ok())
    };
    for (name, _, offset) in &recordings {
        assert_eq!(second(name), ("2024-01-01 00:00:00.000".into(), offset.parse().ok()), "{name}");
    }
    assert_eq!(second("plain"), (String::new(), None));
    predict(&["--datetime", "--format", "raven", "--threshold", "0", "--out", "tables"]).succeeds();
    assert_eq!(raven_rows(&project, "moth")[0][10..], ["2023-12-31 23:59:59.000", "5.5"]);

    // A piece that was cut from a longer file keeps that file's metadata.
    project.write("night/20240101_010000.wav", [&wav[..], &recordings[1].1].concat());
    predict(&["--datetime"]).is_refused(&["01:00:00", "23:59:59", "--datetime=name"]);
    assert!(predict(&["--datetime=name"]).succeeds().stdout.contains("2024-01-01 01:00:01.000"));
    project.write("night/20240101_020000T.WAV", &wav);
    predict(&["--datetime=name"]).is_refused(&["triggered"]);
}

#[test]
fn raven_boxes_stop_at_the_recordings_nyquist_frequency() {
    let project = Project::new();
    project.write("low.wav", decode::wav_bytes(&resample(&clip(&project), 6000)));
    let flags = ["--format", "raven", "--threshold", "0", "--out", "tables"];
    project
        .bench(&[&["predict", "small", "low.wav", "audio/test-0.wav"], &flags[..]].concat())
        .succeeds();
    let highest = |name| raven_rows(&project, name)[0][6].clone();
    assert_eq!([highest("low"), highest("test-0")], ["3000.0", "8000.0"]);
}

#[test]
fn background_is_an_answer_but_no_detection() {
    let project = Project::new();
    let labels = |system: &str, flags: &[&str]| {
        let arguments =
            ["predict", system, "audio/test-0.wav", "--overwrite", "--out", "found.csv"];
        project.bench(&[&arguments[..], flags].concat()).succeeds();
        read_csv(&project.path("found.csv"))
    };
    let top = labels("small", &["--top", "1"])[0]["label"].clone();
    let card = project.read("small/model.toml");
    project.write("small/model.toml", format!("background = '{top}'\n{card}"));
    let member = format!("{{ model = 'small', label_map = {{ '{top}' = 'quiet' }} }}");
    project.write("renamed.toml", format!("average = 'logits'\nmembers = [{member}]"));
    for (system, background) in [("small", &*top), ("renamed.toml", "quiet")] {
        assert_eq!(labels(system, &["--top", "1"])[0]["label"], background);
        let detections = labels(system, &["--threshold", "0"]);
        assert!(
            !detections.is_empty() && matching(&detections, &[("label", background)]).is_empty()
        );
    }
    let flags = ["--format", "raven", "--threshold", "0", "--out", "tables"];
    project.bench(&[&["predict", "small", "audio/test-0.wav"], &flags[..]].concat()).succeeds();
    let rows = raven_rows(&project, "test-0");
    assert!(!rows.is_empty() && rows.iter().all(|row| row[8] != top));

    project.write("small/model.toml", format!("background = 'hush'\n{card}"));
    project.bench(&["predict", "small", "audio/test-0.wav"]).is_refused(&["`hush`"]);
}
