//! One made-up survey, written in every layout with its files, rows, columns and classes in a
//! seeded order and under seeded names, always gives the labels that it was made with.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

const SEEDS: u64 = 25;
const RECORDINGS: usize = 8;
const CLASSES: usize = 4;

struct Survey {
    seed: Seed,
    /// Each a path without its extension. Some share their last part.
    recordings: Vec<String>,
    /// The recording, the start and the class, where `?` is to be ignored.
    calls: Vec<(usize, u64, String)>,
}

impl Survey {
    fn new(seed: u64) -> Self {
        const WORDS: [&str; 8] =
            ["owl", "007", "NA", "蝉", "great tit", "café", "birdnet", "start"];
        let seed = Seed(seed);
        let below = |name: &str, index: usize, limit: usize| {
            seed.derive(name).nth(index).0 as usize % limit
        };
        let classes = shuffled(seed.derive("classes"), WORDS.to_vec());
        let recording = |index: usize| {
            format!("site{}/{}{}", index % 2, WORDS[below("name", index / 2, 8)], index / 2)
        };
        let call = |index: usize| {
            let is_ignored = index >= RECORDINGS && below("ignored", index, 4) == 0;
            let class = if is_ignored { "?" } else { classes[below("class", index, CLASSES)] };
            (index % RECORDINGS, index as u64, class.to_owned())
        };
        Self {
            seed,
            recordings: (0..RECORDINGS).map(recording).collect(),
            calls: (0..RECORDINGS + below("calls", 0, 20)).map(call).collect(),
        }
    }

    fn folder(&self) -> Folder {
        let names = self.recordings.iter().map(|name| format!("audio/{name}.wav"));
        let names = shuffled(self.seed, names.collect());
        Folder::with_audio(&Vec::from_iter(names.iter().map(String::as_str)))
    }

    /// With its rows and columns shuffled, and a seeded separator.
    fn table(&self, headings: &[&str], rows: Vec<Vec<String>>) -> String {
        let order = shuffled(self.seed.derive("columns"), Vec::from_iter(0..headings.len()));
        let separator = ["\t", ",", ";"][self.seed.derive("separator").0 as usize % 3];
        let header = headings.iter().map(|heading| heading.to_string()).collect();
        let line = |row: Vec<String>| {
            Vec::from_iter(order.iter().map(|&at| &*row[at])).join(separator) + "\n"
        };
        [header].into_iter().chain(shuffled(self.seed.derive("rows"), rows)).map(line).collect()
    }

    /// The start, end, class and file of the calls in some of the recordings.
    fn rows(&self, wanted: impl Fn(usize) -> bool) -> Vec<Vec<String>> {
        let calls = self.calls.iter().filter(|call| wanted(call.0));
        let row = |(recording, start, class): &(usize, u64, String)| {
            let file = format!("audio/{}.wav", self.recordings[*recording]);
            vec![start.to_string(), format!("{start}.5"), class.clone(), file]
        };
        calls.map(row).collect()
    }

    #[track_caller]
    fn assert_is(&self, dataset: &Dataset, files: usize) {
        let kept = || self.calls.iter().filter(|call| call.2 != "?");
        let event = |(recording, start, class): &(usize, u64, String)| {
            format!("audio/{}.wav {start}-{start}.5 {class}", self.recordings[*recording])
        };
        assert_eq!(
            BTreeSet::from_iter(events(dataset)),
            kept().map(event).collect(),
            "{:?}",
            self.seed
        );
        assert!(dataset.inputs.iter().all(|account| account.adds_up()));
        assert_eq!(account(dataset, "files"), [format!("{files} of {files}")]);
        let rows =
            dataset.inputs.iter().find(|account| account.subject.starts_with("rows")).unwrap();
        let headings = rows.left_out.iter().find(|rule| rule.rule == "a heading");
        let given = rows.given - headings.map_or(0, |rule| rule.count);
        assert_eq!((rows.used, given), (kept().count(), self.calls.len()));
    }
}

fn shuffled<T>(seed: Seed, items: Vec<T>) -> Vec<T> {
    let keyed: BTreeMap<u64, T> = (0..).map(|index| seed.nth(index).0).zip(items).collect();
    keyed.into_values().collect()
}

#[test]
fn a_manifest_of_events_gives_them_in_any_order() {
    for survey in (0..SEEDS).map(Survey::new) {
        let folder = survey.folder();
        folder.write(
            "list.csv",
            survey.table(&["start", "end", "label", "file"], survey.rows(|_| true)),
        );
        let toml = "task = 'multilabel'\nmanifest = 'list.csv'\nlabels.ignore = '?'\ncolumns = { start = 'start', end = 'end' }";
        survey.assert_is(&folder.load(toml), RECORDINGS + 2);
    }
}

#[test]
fn annotation_files_give_their_events_in_any_order() {
    let formats = [
        (RAVEN, "Table.1.selections.txt", ["Begin Time (s)", "End Time (s)", "Species", "Notes"]),
        (AUDACITY, "audacity.txt", ["start", "end", "label", "notes"]),
    ];
    for survey in (0..SEEDS).map(Survey::new) {
        for (toml, extension, headings) in formats {
            let folder = survey.folder();
            for (index, name) in survey.recordings.iter().enumerate() {
                let table = survey.table(&headings, survey.rows(|own| own == index));
                folder.write(&format!("tables/{name}.{extension}"), table);
            }
            survey.assert_is(
                &folder.load(&format!("labels.ignore = '?'\n{toml}")),
                2 * RECORDINGS + 1,
            );
        }
    }
}

#[test]
fn folders_and_manifests_of_clips_give_the_same_classes() {
    for survey in (0..SEEDS).map(Survey::new) {
        let clips = survey.calls[..RECORDINGS]
            .iter()
            .map(|(index, _, class)| vec![format!("{class}/{index}.wav"), class.clone()]);
        let clips: Vec<_> = clips.collect();
        let expected = BTreeSet::from_iter(clips.iter().map(|clip| clip.join(" ")));
        let folder = Folder::with_audio(&Vec::from_iter(clips.iter().map(|clip| &*clip[0])));
        folder.write("list.csv", survey.table(&["file", "label"], clips));
        for (keys, used) in [("", "9 of 10"), ("manifest = 'list.csv'", "10 of 10")] {
            let dataset = folder.load(&format!("task = 'multiclass'\n{keys}"));
            assert_eq!(BTreeSet::from_iter(summary(&dataset)), expected);
            assert_eq!(account(&dataset, "files")[0], used);
        }
    }
}
