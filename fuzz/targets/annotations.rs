//! One file read as a Raven table, as Audacity's labels, as a manifest and as a list of classes.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use chorus_audio::{Audio, decode};
use chorus_dataset::{Dataset, read_labels};
use chorus_fuzz::write_file;

const FORMS: [&str; 3] = [
    "annotations = { format = 'raven', files = 'a.txt' }\nwindows.seconds = 0.5",
    "annotations = { format = 'audacity', files = 'a.txt' }\nwindows.seconds = 0.5",
    "manifest = 'a.txt'",
];

static DATASET_FILES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let sound = decode::wav_bytes(&Audio { samples: vec![0.5; 300], rate: 100 });
    for name in ["a.wav", "b.wav"] {
        write_file(name, &sound);
    }
    let write = |(index, keys)| {
        write_file(&format!("{index}.toml"), format!("task = 'multilabel'\n{keys}").as_bytes())
    };
    FORMS.iter().enumerate().map(write).collect()
});

libfuzzer_sys::fuzz_target!(init: chorus_fuzz::work_on_this_thread(), |bytes: &[u8]| {
    _ = read_labels(&write_file("a.txt", bytes), None);
    for dataset in DATASET_FILES.iter().filter_map(|file| Dataset::load(file).ok()) {
        dataset.clips.iter().for_each(|clip| _ = dataset.windows(clip, 3.0));
    }
});
