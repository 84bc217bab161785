//! Every command hears the sound that was recorded, and says what a model cannot hear.

use chorus_audio::{Audio, decode, resample};
use chorus_dataset::Dataset;

use crate::support::{Project, number, read_csv, value};

fn clip(project: &Project) -> Audio {
    decode::read(&project.path("audio/test-0.wav"), None).unwrap().audio
}

/// As a bat recorder saves it: ten times slower, which its metadata says.
fn slowed(audio: &Audio) -> Vec<u8> {
    let wav = decode::wav_bytes(&Audio { rate: audio.rate / 10, ..audio.clone() });
    [&wav[..], b"guan\x1A\0\0\0GUANO|Version: 1.0\nTE: 10\n"].concat()
}

/// Stereo whose right channel is the left one upside down.
fn opposed(audio: &Audio) -> Vec<u8> {
    let samples = audio.samples.iter().flat_map(|&sample| [sample, -sample]).collect();
    let mut wav = decode::wav_bytes(&Audio { samples, rate: audio.rate });
    (wav[22], wav[32]) = (2, 4);
    wav
}

#[test]
fn slowed_and_opposed_copies_get_the_scores_of_the_original() {
    let project = Project::new();
    let original = clip(&project);
    let predict = |bytes: Vec<u8>, flags: &[&str]| {
        project.write("take.wav", bytes);
        project.bench(&[&["predict", "small", "take.wav"], flags].concat()).succeeds()
    };
    let expected = predict(decode::wav_bytes(&original), &[]).stdout;
    assert_eq!(predict(opposed(&original), &[]).stdout, expected);
    let finished = predict(slowed(&original), &[]);
    assert_eq!(finished.stdout, expected);
    assert!(finished.stderr.contains("time-expanded") && !finished.stderr.contains("Nyquist"));

    predict(slowed(&original), &["--format", "raven", "--threshold", "0", "--out", "tables"]);
    let table = project.read("tables/take.Table.1.selections.txt");
    let cells: Vec<&str> = table.lines().nth(1).unwrap().split('\t').collect();
    assert!((cells[4].parse::<f64>().unwrap() - 10.0 * original.seconds()).abs() < 1e-3, "{table}");
    assert_eq!(cells[6], "800.0");
}

#[test]
fn labels_of_a_slowed_file_land_on_the_real_windows() {
    let project = Project::empty();
    project.write("audio/a.wav", slowed(&Audio { samples: vec![0.0; 160_000], rate: 16_000 }));
    let calls = |settings: &str| {
        let text = format!("task = 'multilabel'\nroot = 'audio'\nwindows.seconds = 1\n{settings}");
        project.write("data.toml", text);
        let dataset = Dataset::load(&project.path("data.toml"))?;
        let windows = dataset.windows(&dataset.clips[0], 10.0).unwrap();
        let calls = windows.iter().filter(|(_, labels)| !labels.is_empty());
        Ok::<_, chorus_core::Error>(calls.map(|(span, _)| span.start).collect::<Vec<_>>())
    };
    project.write("audio/a.txt", "4.0\t5.0\tbat\n");
    assert_eq!(calls("annotations.format = 'audacity'").unwrap(), [0.0]);
    assert_eq!(calls("annotations.format = 'audacity'\ntimes = 'real'").unwrap(), [4.0]);

    std::fs::remove_file(project.path("audio/a.txt")).unwrap();
    let manifest = "manifest = 'rows.csv'\ncolumns = { start = 'start', end = 'end' }\n";
    project.write("audio/rows.csv", "file,start,end,label\na.wav,4,5,bat\n");
    assert!(calls(manifest).unwrap_err().to_string().contains("times = \"file\""));
    assert_eq!(calls(&format!("{manifest}times = 'file'")).unwrap(), [0.0]);
    project.write("audio/rows.csv", "file,start,end,label\na.wav,4,5,bat\na.wav,70,80,bat\n");
    assert_eq!(calls(manifest).unwrap(), [0.0, 7.0]);
}

#[test]
fn answers_about_a_slowed_file_are_in_its_own_time() {
    let project = Project::new();
    let samples = clip(&project).samples.into_iter().cycle().take(48_000).collect();
    project.write("survey/a.wav", slowed(&Audio { samples, rate: 16_000 }));
    project.write("labels.csv", "file,start,end,label\na.wav,10,20,call\n");
    let flags = ["--class", "call", "--seconds", "1", "--strategy", "random", "--export", "1.csv"];
    project.bench(&[&["label", "survey"], &flags[..]].concat()).succeeds();
    let offered = read_csv(&project.path("1.csv"));
    let spans: Vec<_> =
        offered.iter().map(|row| [number(row, "start"), number(row, "end")]).collect();
    assert_eq!(spans, [[0.0, 10.0], [20.0, 30.0]]);
}

#[test]
fn predict_and_training_name_recordings_that_a_model_listens_above() {
    let project = Project::new();
    project.write("audio/test-0.wav", decode::wav_bytes(&resample(&clip(&project), 8_000)));
    let warning = "listens up to 8000 Hz, above the Nyquist frequency (as low as 4000 Hz) of 1 recordings, where it hears nothing: test-0.wav";
    let predicted = project.bench(&["predict", "small", "audio"]).succeeds().stderr;
    assert_eq!(predicted.matches(warning).count(), 1, "{predicted}");

    let manifest = project.read("audio/manifest.csv");
    project.write("audio/manifest.csv", manifest.replace(",test\n", ",train\n"));
    project.write(
        "recipe.toml",
        "dataset = 'data.toml'\ntrain = 'train'\nout = 'student'\narchitecture = 'block-cnn'\n\
         network = { channels = [4], grid = [2, 1], dense = [] }\naudio.sample_rate = 16000\n\
         windows.seconds = 0.5\nfeatures = { preset = 'librosa', n_fft = 256, hop = 256, mels = 16 }\n\
         training = { epochs = 1, batch = 8, learning_rate = 0.01 }\ndistil.teacher = 'small'\n",
    );
    let trained = project.bench(&["train", "recipe.toml"]).succeeds().stderr;
    // One for the student, and one for its teacher.
    assert_eq!(trained.matches(warning).count(), 2, "{trained}");
}

#[test]
fn saved_predictions_of_a_slowed_file_are_scored_in_either_time() {
    let project = Project::empty();
    project.write("audio/a.wav", slowed(&Audio { samples: vec![0.0; 64_000], rate: 16_000 }));
    project.write("audio/a.txt", "0\t10\tbat\n");
    project.write(
        "data.toml",
        "task = 'binary'\npositive = 'bat'\nroot = 'audio'\nwindows.seconds = 1\nannotations.format = 'audacity'\n",
    );
    project
        .write("suite.toml", "dataset = 'data.toml'\nmodels = ['saved']\nmetrics = ['accuracy']\n");
    let run = |table: &str, card: &str, out: &str| {
        project.write("saved/rows.csv", table);
        project.write("saved/model.toml", format!("predictions = 'rows.csv'\n{card}"));
        project.bench(&["run", "suite.toml", "--out", out])
    };
    let accuracy = |table: &str, card: &str, out: &str| {
        run(table, card, out).succeeds();
        value(&read_csv(&project.path(&format!("{out}/results.csv"))), &[("metric", "accuracy")])
    };
    for step in [1, 10] {
        let row = |(at, score)| format!("a.wav,{},{},{score}\n", at * step, (at + 1) * step);
        let rows: String = (0..).zip([0.9, 0.1, 0.2, 0.1]).map(row).collect();
        assert_eq!(
            accuracy(&format!("file,start_s,end_s,bat\n{rows}"), "", &format!("run-{step}")),
            1.0
        );
    }
    let list = "file,start_s,end_s,label,score\na.wav,0,10,bat,0.9\n";
    run(list, "", "refused").is_refused(&["time-expanded"]);
    assert_eq!(accuracy(list, "times = 'file'", "run-list"), 1.0);
}
