//! Seeded splits for data that has none.

use std::collections::{BTreeMap, HashMap};

use chorus_core::Seed;
use chorus_dataset::{Clip, Dataset};

use crate::{Folder, noise};

const DRAW: &str = "task = 'multiclass'\n[draw]\nsplits = { train = 0.75, test = 0.25 }\n";

/// 8 owls and 20 frogs, named `N-take.wav` with two takes for each `N`.
fn folder() -> Folder {
    let name = |index: usize| {
        format!("{}/{}-{}.wav", if index < 8 { "owl" } else { "frog" }, index / 2, index % 2)
    };
    let names: Vec<String> = (0..28).map(name).collect();
    Folder::with_audio(&Vec::from_iter(names.iter().map(String::as_str)))
}

fn ids(folder: &Folder, toml: &str, split: &str) -> Vec<String> {
    folder.load(toml).select(&[split]).unwrap().iter().map(|clip| clip.id.clone()).collect()
}

fn owls_and_frogs(ids: &[String]) -> [usize; 2] {
    ["owl", "frog"].map(|class| ids.iter().filter(|id| id.starts_with(class)).count())
}

#[test]
fn each_split_has_its_share_of_each_class_by_the_seed() {
    let folder = folder();
    let test = ids(&folder, DRAW, "test");
    assert_eq!(
        (owls_and_frogs(&test), owls_and_frogs(&ids(&folder, DRAW, "train"))),
        ([2, 5], [6, 15])
    );
    assert_eq!(test, ids(&folder, DRAW, "test"));
    assert_ne!(test, ids(&folder, &format!("{DRAW}seed = 1"), "test"));
    assert_eq!(owls_and_frogs(&ids(&folder, &format!("{DRAW}balance = true"), "train")), [6, 6]);
}

#[test]
fn groups_stay_whole_and_copies_are_left_out() {
    let folder = folder();
    folder.write("owl/99-0.wav", noise("owl/0-0.wav", 1.0));
    folder.write("frog/98-0.wav", noise("owl/1-0.wav", 1.0));
    let dataset = folder.load(&format!("{DRAW}[groups]\npattern = '\\d+'"));
    let has = |id: &str| dataset.clips.iter().any(|clip| clip.id == id);
    assert_eq!(
        ["owl/0-0.wav", "owl/99-0.wav", "owl/1-0.wav", "frog/98-0.wav"].map(has),
        [true, false, false, false]
    );
    assert!(dataset.warnings.iter().any(|warning| warning.contains("leaves out 3 clips")));
    assert!(dataset.leakage(&dataset.select(&["test"]).unwrap()).iter().all(Option::is_none));
}

#[test]
fn a_draw_that_cannot_be_made_is_refused() {
    let folder = folder();
    folder.refuses(&DRAW.replace("0.75", "75"), &["sum to 1"]);
    folder.refuses(&format!("{DRAW}[groups]\npattern = 'wav'"), &["`test` would be empty"]);
    Folder::with_audio(&["train/owl/a.wav", "test/owl/b.wav"])
        .refuses(DRAW, &["splits of its own"]);
}

/// Draws `shares` from rows of `file,label,tape`. The draw needs no audio.
fn drawn(task: &str, rows: &[String], shares: &[f64]) -> Dataset {
    let folder = Folder::with_audio(&[]);
    folder.write("list.csv", format!("file,label,tape\n{}\n", rows.join("\n")));
    let shares = shares.iter().enumerate().map(|(index, share)| format!("s{index} = {share}"));
    folder.load(&format!(
        "task = '{task}'\nmanifest = 'list.csv'\ncolumns.group = 'tape'\ndraw.splits = {{ {} }}",
        Vec::from_iter(shares).join(", ")
    ))
}

/// How many of the clips that `counts` accepts each split has.
fn sizes(dataset: &Dataset, counts: impl Fn(&Clip) -> bool) -> Vec<usize> {
    let size = |split: &str| {
        let own = dataset.clips.iter().filter(|clip| clip.split.as_deref() == Some(split));
        own.filter(|clip| counts(clip)).count()
    };
    dataset.splits().into_iter().map(size).collect()
}

fn splits_by_id(dataset: &Dataset) -> BTreeMap<String, Option<String>> {
    dataset.clips.iter().map(|clip| (clip.id.clone(), clip.split.clone())).collect()
}

#[test]
fn many_rare_classes_do_not_upset_the_shares() {
    let rows = |count: usize, label: fn(usize) -> String| {
        Vec::from_iter((0..count).map(|clip| format!("{clip}.wav,{},{clip}", label(clip))))
    };
    let rare = rows(20, |clip| format!("common;rare{}", clip.min(18)));
    assert_eq!(sizes(&drawn("multilabel", &rare, &[0.5, 0.5]), |_| true), [10, 10]);
    assert_eq!(sizes(&drawn("multilabel", &rare, &[0.8, 0.2]), |_| true), [16, 4]);

    let threes = drawn("multiclass", &rows(60, |clip| format!("class{}", clip / 3)), &[0.5, 0.5]);
    assert_eq!(sizes(&threes, |_| true), [30, 30]);
    assert!((0..20).all(|class| !sizes(&threes, |clip| clip.labels == [class]).contains(&0)));
}

#[test]
fn random_draws_keep_shares_and_groups_whatever_the_order_of_rows_and_the_names_of_classes() {
    for case in 0..60 {
        let below = |name: String, end: usize| Seed(case as u64).derive(name).0 as usize % end;
        let shares = [&[0.5, 0.5][..], &[0.6, 0.2, 0.2], &[0.1, 0.8, 0.1], &[0.2; 5]][case % 4];
        let (is_multilabel, group_size) = (case % 3 > 0, 1 + case % 5);
        let (clips, classes) = (100 + below("clips".into(), 100), 2 + below("classes".into(), 40));
        let rows = |name: fn(usize) -> String| {
            let row = |clip: usize| {
                let count = if is_multilabel { 1 + below(format!("count {clip}"), 3) } else { 1 };
                // The later a class, the rarer it is.
                let class = |nth| {
                    let end = 1 + below(format!("end {clip} {nth}"), classes);
                    name(below(format!("class {clip} {nth}"), end))
                };
                let labels = Vec::from_iter((0..count).map(class)).join(";");
                format!("{clip}.wav,{labels},{}", clip / group_size)
            };
            Vec::from_iter((0..clips).map(row))
        };
        let task = if is_multilabel { "multilabel" } else { "multiclass" };
        let mut written = rows(|class| format!("c{class}"));
        let dataset = drawn(task, &written, shares);

        let miss = |sizes: Vec<usize>| {
            let all = sizes.iter().sum::<usize>() as f64;
            let misses = sizes.iter().zip(shares).map(|(&size, share)| size as f64 - share * all);
            misses.map(f64::abs).fold(0.0, f64::max)
        };
        let two_groups = 2.0 * group_size as f64;
        let tolerated = if is_multilabel { 0.0 } else { 0.025 * clips as f64 };
        assert_eq!(dataset.clips.len(), clips);
        assert!(miss(sizes(&dataset, |_| true)) <= two_groups + tolerated, "case {case}");
        for class in (0..dataset.classes.len()).filter(|_| is_multilabel) {
            let of_class = sizes(&dataset, |clip| clip.labels.contains(&class));
            assert!(miss(of_class) <= two_groups + 1.0, "case {case}, class {class}");
        }
        let mut splits = HashMap::new();
        for clip in &dataset.clips {
            assert_eq!(*splits.entry(&clip.group).or_insert(&clip.split), &clip.split);
        }

        if is_multilabel {
            written = rows(|class| format!("c{}", 99 - class));
        }
        written.sort_by_cached_key(|row| Seed(1).derive(row).0);
        assert_eq!(
            splits_by_id(&drawn(task, &written, shares)),
            splits_by_id(&dataset),
            "case {case}"
        );
    }
}

#[test]
fn which_of_two_copies_is_kept_does_not_depend_on_the_order_of_rows() {
    let folder = Folder::with_audio(&["a.wav", "c.wav"]);
    folder.write("b.wav", noise("a.wav", 1.0));
    for rows in ["a.wav,owl\nb.wav,owl", "b.wav,owl\na.wav,owl"] {
        folder.write("list.csv", format!("file,label\n{rows}\nc.wav,owl\n"));
        let toml = "task = 'multiclass'\nmanifest = 'list.csv'\ndraw.splits = { x = 0.5, y = 0.5 }";
        assert_eq!(
            Vec::from_iter(splits_by_id(&folder.load(toml)).into_keys()),
            ["a.wav", "c.wav"]
        );
    }
}
