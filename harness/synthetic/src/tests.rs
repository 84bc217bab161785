use std::collections::{BTreeSet, HashMap};
use std::{fs, thread};

use super::*;

fn rendered(name: &str) -> (tempfile::TempDir, PathBuf) {
    let cache = tempfile::tempdir().unwrap();
    let folder = materialise_in(cache.path(), name).unwrap();
    (cache, folder)
}

fn fingerprint(folder: &Path) -> String {
    let mut files: BTreeSet<PathBuf> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.remove(&folder.join(".verified"));
    let mut hasher = blake3::Hasher::new();
    for file in files {
        hasher.update(&fs::read(file).unwrap());
    }
    hasher.finalize().to_hex()[..16].to_owned()
}

#[test]
fn each_set_has_its_known_bytes_on_any_number_of_threads() {
    for (set, threads) in SETS.into_iter().zip([1, 3]) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (_cache, folder) = pool.install(|| rendered(set.name));
        assert_eq!(fingerprint(&folder), set.fingerprint, "{}", set.name);
        assert!(set.is_whole(&folder), "{}", set.name);
    }
}

#[test]
fn racing_callers_share_one_whole_folder() {
    let cache = tempfile::tempdir().unwrap();
    let call = || materialise_in(cache.path(), "insects").unwrap();
    let [first, second] = thread::scope(|scope| {
        [scope.spawn(call), scope.spawn(call)].map(|racer| racer.join().unwrap())
    });
    assert_eq!(first, second);
    assert_eq!(fingerprint(&first), SETS[0].fingerprint);
    assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 1);
}

#[test]
fn each_kind_of_damage_is_noticed_and_only_the_damaged_files_are_made_again() {
    let (cache, folder) = rendered("insects");
    let [recording, other] = [0, 1].map(|index| folder.join(SETS[0].recording(index).file));
    let untouched = chorus_core::Stamp::of(&other).unwrap();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[100] ^= 1, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes.clear()];
    for file in [&recording, &folder.join(MANIFEST)] {
        let whole = fs::read(file).unwrap();
        for damage in damages {
            assert!(SETS[0].is_whole(&folder));
            let mut bytes = whole.clone();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
            assert!(!SETS[0].is_whole(&folder));
            fs::write(file, &whole).unwrap();
        }
    }
    fs::remove_file(&recording).unwrap();
    assert!(!SETS[0].is_whole(&folder));
    fs::write(folder.join(MANIFEST), "file\n").unwrap();
    materialise_in(cache.path(), "insects").unwrap();
    assert_eq!(fingerprint(&folder), SETS[0].fingerprint);
    assert_eq!(chorus_core::Stamp::of(&other).unwrap(), untouched);
}

#[test]
fn no_group_spans_splits_every_split_has_every_species_and_nothing_clips() {
    let taxonomy = include_str!("../../../configs/datasets/synthetic-taxonomy.csv");
    let species: BTreeSet<String> =
        taxonomy.lines().skip(1).map(|row| row.split(',').next().unwrap().to_owned()).collect();
    for set in SETS {
        let label = set.header.split(',').position(|heading| heading == "label").unwrap();
        let (mut split_of_group, mut labels_of_split) =
            (HashMap::new(), HashMap::<_, BTreeSet<_>>::new());
        for recording in (0..set.recordings).map(|index| set.recording(index)) {
            assert!(
                recording.samples.iter().all(|sample| sample.abs() < 1.0),
                "{}",
                recording.file
            );
            for row in recording.rows.lines() {
                let cells: Vec<String> = row.split(',').skip(label).map(String::from).collect();
                let [label, split, group, ..] = &cells[..] else { panic!("{row}") };
                assert_eq!(split_of_group.entry(group.clone()).or_insert(split.clone()), split);
                labels_of_split.entry(split.clone()).or_default().insert(label.clone());
            }
        }
        assert!(
            labels_of_split.len() >= 2 && labels_of_split.values().all(|labels| *labels == species)
        );
    }
}

#[test]
fn an_unknown_name_lists_the_sets() {
    assert_eq!(
        materialise("birds").unwrap_err().remedy(),
        Some("the sets are insects, soundscapes")
    );
}
