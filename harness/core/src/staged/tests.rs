use std::io::Write;

use super::*;
use crate::files::{direct_path, write_atomically};

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_destination_changes_only_on_publishing_and_nothing_else_is_left() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/table.csv");
    write_atomically(&path, b"old").unwrap();
    let stage = || {
        let mut file = StagedFile::create(&path).unwrap();
        file.append(b"a,").unwrap();
        file.handle().unwrap().write_all(b"b").unwrap();
        file
    };
    drop(stage());
    let file = stage();
    assert_eq!(fs::read(&path).unwrap(), b"old");
    file.publish().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"a,b");
    assert_eq!(names(&folder.path().join("new")), ["table.csv"]);
}

#[test]
fn a_new_file_spares_one_that_is_there_by_any_path_or_comes_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine");
    let file = StagedFile::create_new(&path).unwrap();
    fs::write(&path, "mine").unwrap();
    assert!(file.publish().unwrap_err().message().contains("there already"));
    for detour in ["mine", "missing/../mine", "a/b/../../mine", "a/./../b/../mine"] {
        assert!(StagedFile::create_new(&folder.path().join(detour)).is_err(), "{detour}");
    }
    assert_eq!(fs::read(&path).unwrap(), b"mine");
    assert_eq!(names(folder.path()), ["mine"]);
    assert_eq!(direct_path(Path::new("missing/..")), Path::new("."));
}

#[test]
fn a_second_writer_is_refused_or_takes_its_turn() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("count");
    let first = StagedFile::create(&path).unwrap();
    assert!(StagedFile::create(&path).is_err_and(|error| error.message().contains("another")));
    drop(first);

    write_atomically(&path, &[0]).unwrap();
    let add_one = || {
        let mut file = StagedFile::create_in_turn(&path).unwrap();
        file.append(&[fs::read(&path).unwrap()[0] + 1]).unwrap();
        file.publish_unsynced().unwrap();
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| add_one()));
        }
    });
    assert_eq!(fs::read(&path).unwrap(), [200]);
    assert_eq!(names(folder.path()), ["count"]);
}

#[test]
fn what_a_killed_command_left_goes_with_the_next_write_but_a_running_ones_stays() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let killed = [StagedFile::create(&path("a")).unwrap(), StagedFile::create(&path("b")).unwrap()];
    let left = names(folder.path());
    drop(killed);
    left.iter().for_each(|name| fs::write(path(name), "half").unwrap());

    let running = StagedFile::create(&path("c")).unwrap();
    write_atomically(&path("a"), b"whole").unwrap();
    running.publish().unwrap();
    assert_eq!(names(folder.path()), ["a", "c"]);
    assert_eq!(fs::read(path("a")).unwrap(), b"whole");
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_a_mode_is_kept_and_only_plain_files_are_replaced() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    symlink("store/real", path("link")).unwrap();
    write_atomically(&path("link"), b"first").unwrap();
    fs::set_permissions(path("store/real"), fs::Permissions::from_mode(0o600)).unwrap();
    write_atomically(&path("link"), b"second").unwrap();
    assert!(path("link").is_symlink());
    assert_eq!(fs::read(path("store/real")).unwrap(), b"second");
    assert_eq!(fs::metadata(path("store/real")).unwrap().permissions().mode() & 0o777, 0o600);

    symlink("circle", path("circle")).unwrap();
    assert!(write_atomically(&path("circle"), b"").is_err());
    assert!(write_atomically(&path("store"), b"").unwrap_err().message().contains("plain file"));
}

#[test]
fn a_folder_has_one_writer_changes_only_on_publishing_and_is_not_left_empty() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("a/b");
    drop(FolderLock::take(&folder).unwrap());
    assert!(names(outer.path()).is_empty());

    let lock = FolderLock::take(&folder).unwrap();
    let error = FolderLock::take(&outer.path().join("missing/../a/b")).unwrap_err();
    assert!(error.message().contains("another command"));
    fs::write(folder.join("mark"), "old").unwrap();
    let stage = || {
        let staged = StagedFolder::create(&lock).unwrap();
        staged.put("mark", b"new").unwrap();
        staged.put("inner/part", b"part").unwrap();
        staged
    };
    std::mem::forget(stage());
    assert!(StagedFolder::is_unfinished(&folder));
    assert_eq!(fs::read(folder.join("mark")).unwrap(), b"old");
    stage().publish("mark").unwrap();
    drop(lock);
    assert_eq!(names(&folder), ["inner", "mark"]);
    assert_eq!(fs::read(folder.join("mark")).unwrap(), b"new");
}

/// An earlier result beside two files of its owner's, of which one has a new file's name.
fn begin_swap(folder: &Path) -> (PathBuf, Vec<swap::Step>) {
    for name in ["mark", "table", "outdated", "plot", "notes"] {
        fs::write(folder.join(name), format!("old {name}")).unwrap();
    }
    let lock = FolderLock::take(folder).unwrap();
    let mut staged = StagedFolder::create(&lock).unwrap();
    ["mark", "table", "plot"].iter().for_each(|name| staged.put(name, b"new").unwrap());
    ["outdated", "table"].iter().for_each(|name| staged.remove(name));
    staged.set_aside("plot");
    staged.commit("mark").unwrap()
}

#[test]
fn a_kill_after_any_step_of_publishing_or_of_mending_is_mended() {
    for (first, second) in (0..=7).flat_map(|first| (0..=7).map(move |second| (first, second))) {
        let folder = tempfile::tempdir().unwrap();
        let read = |name: &str| fs::read_to_string(folder.path().join(name)).ok();
        let (stage, steps) = begin_swap(folder.path());
        assert_eq!(steps.len(), 7);
        for count in [first, second] {
            swap::take(&stage, &steps, count).unwrap();
            if let Some(mark) = read("mark") {
                assert_eq!(read("table").unwrap()[..3], mark[..3], "the mark is of a whole result");
            }
        }
        finish_publishing(folder.path());
        assert_eq!(names(folder.path()), ["mark", "notes", "plot", "plot.kept1", "table"]);
        let contents = names(folder.path()).into_iter().map(|name| read(&name).unwrap());
        assert!(contents.eq(["new", "old notes", "new", "old plot", "new"]));
    }
}

#[test]
fn steps_that_are_cut_short_or_leave_their_folder_are_not_taken() {
    for steps in [r#"[{"Remove":"mark"},{"Rem"#, r#"[{"Remove":"mark"},{"Remove":"../mine"}]"#] {
        let outer = tempfile::tempdir().unwrap();
        let folder = outer.path().join("run");
        fs::create_dir(&folder).unwrap();
        fs::write(outer.path().join("mine"), "mine").unwrap();
        fs::write(begin_swap(&folder).0.join(".chorus-steps"), steps).unwrap();
        drop(FolderLock::take(&folder).unwrap());
        assert_eq!(fs::read(folder.join("mark")).unwrap(), b"old mark");
        assert_eq!(names(outer.path()), ["mine", "run"]);
    }
}

#[test]
fn work_is_kept_for_the_next_command_until_it_is_published_or_long_abandoned() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let begin = |name: &str| {
        let work = WorkFolder::take_for_file(&path(name), false).unwrap();
        assert!(WorkFolder::take(&path(name)).is_err() && StagedFile::create(&path(name)).is_err());
        fs::write(work.path().join("rows"), name).unwrap();
        work.path().join("rows")
    };
    let [_, recent, abandoned] = ["table", "recent", "abandoned"].map(begin);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_hours(31 * 24);
    File::options().write(true).open(&abandoned).unwrap().set_modified(long_ago).unwrap();

    let work = WorkFolder::take_for_file(&path("table"), false).unwrap();
    fs::write(path("table"), "mine").unwrap();
    assert!(work.publish("rows").unwrap_err().message().contains("there already"));
    WorkFolder::take_for_file(&path("table"), true).unwrap().publish("rows").unwrap();
    assert_eq!(fs::read(path("table")).unwrap(), b"table");
    assert!(recent.exists() && !abandoned.exists());
    assert_eq!(names(folder.path()).len(), 2);
}
