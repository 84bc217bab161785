use std::fs;

use tempfile::TempDir;

use super::*;

/// The first file is a task of its own, and the other two share one.
const TASKS: [Range<usize>; 2] = [0..1, 1..3];

struct Setup {
    folder: TempDir,
    inputs: Vec<Input>,
}

impl Setup {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let input = |name: &str| {
            fs::write(folder.path().join(name), name).unwrap();
            Input::probe(&folder.path().join(name))
        };
        Self { inputs: ["a", "bb", "ccc"].map(input).into(), folder }
    }

    fn data(&self) -> PathBuf {
        self.folder.path().join("rows")
    }

    /// Makes each missing piece from its file. Returns the whole, and which pieces were reused.
    fn finish(&self, settings: &str) -> (String, Vec<bool>) {
        let work = Work { inputs: &self.inputs, tasks: &TASKS, settings: Key::of(settings) };
        let (mut journal, reused) =
            Found::at(self.data(), "head ".into(), work).resume(true).unwrap();
        for input in (0..3).filter(|input| !reused.is_done[*input]) {
            journal.append(&fs::read(&self.inputs[input].path).unwrap()).unwrap();
            journal.end_piece(input, &Facts::default());
        }
        let ((mut data, places), mut whole) = (journal.data().unwrap(), Vec::new());
        places.iter().for_each(|place| copy(&mut data, place, &mut whole).unwrap());
        (String::from_utf8(whole).unwrap(), reused.is_done)
    }
}

#[test]
fn whichever_file_is_cut_or_spoilt_wherever_the_whole_comes_out_the_same() {
    let setup = Setup::new();
    setup.finish("settings");
    let files =
        [setup.data(), index_of(&setup.data())].map(|path| (fs::read(&path).unwrap(), path));
    for (whole, path) in &files {
        for at in 0..whole.len() {
            let mut zeroed = whole.clone();
            zeroed[at] = 0;
            for damaged in [&whole[..at], &zeroed] {
                files.iter().for_each(|(whole, path)| fs::write(path, whole).unwrap());
                fs::write(path, damaged).unwrap();
                let (text, reused) = setup.finish("settings");
                assert_eq!((text.as_str(), reused[2]), ("head abbccc", false));
                assert!(reused[0] || at + 1 < whole.len(), "what precedes the damage is kept");
                assert_eq!(setup.finish("settings"), (text, vec![true; 3]));
            }
        }
    }
}

#[test]
fn a_changed_file_costs_its_own_task_and_changed_settings_cost_all() {
    let setup = Setup::new();
    setup.finish("settings");
    fs::write(&setup.inputs[0].path, "x").unwrap();
    assert_eq!(setup.finish("settings"), ("head xbbccc".into(), vec![false, true, true]));
    fs::write(&setup.inputs[2].path, "yyy").unwrap();
    assert_eq!(setup.finish("settings"), ("head xbbyyy".into(), vec![true, false, false]));
    assert_eq!(setup.finish("others"), ("head xbbyyy".into(), vec![false; 3]));
}
