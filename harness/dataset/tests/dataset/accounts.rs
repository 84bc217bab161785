//! Every file, row and column is used, or left out by a rule.

use super::*;

#[test]
fn a_manifests_rows_and_columns_and_the_files_beside_it_are_counted() {
    let folder =
        Folder::with_audio(&["a.wav", "b.wav", "c.wav", "spare.wav", ".git/d.wav", "notes.txt"]);
    let header = "file,label,rating,site\n";
    let rows = "a.wav,owl,5,x\n\n# checked\na.wav,owl,5,x\nb.wav,?,5,x\n";
    folder.write("list.csv", format!("Survey\n{header}{rows}{header}c.wav,tit,1,x\n"));
    let dataset = folder.load(
        "task = 'multiclass'\nmanifest = 'list.csv'\nlabels.ignore = '?'\nfilter.min.rating = 3",
    );
    let ignored = "1 its label is under `ignore`";
    assert_eq!(
        account(&dataset, "files"),
        [
            "3 of 8",
            "1 hidden, or the operating system's",
            ignored,
            "1 neither a recording nor its labels",
            "2 in no manifest row that is used"
        ]
    );
    assert_eq!(
        account(&dataset, "rows of list.csv"),
        [
            "1 of 7",
            "1 a heading",
            "1 fails [filter]",
            ignored,
            "1 its recording is listed already",
            "2 a title or a comment"
        ]
    );
    assert_eq!(account(&dataset, "columns of list.csv"), ["3 of 4", "1 for slices only"]);
    assert!(dataset.audit(|| ()).to_string().contains("1 left out, fails [filter]: list.csv:9\n"));
}

#[test]
fn annotations_outside_the_root_are_counted_too() {
    let folder =
        Folder::with_audio(&["audio/a.wav", "audio/b.wav", "audio/c.wav", "tables/readme.md"]);
    let rows = "1\tW\t1\t0\t1\towl\n1\tS\t1\t0\t1\towl\n2\tS\t1\t0\t1\t?\n";
    folder.write("tables/a.txt", format!("{HEADER}\tSpecies\n{rows}"));
    folder.write("tables/c.txt", format!("{HEADER}\tSpecies\n1\tS\t1\t0\t1\ttit\n"));
    folder.write("audio/list.csv", "file\na.wav\nb.wav\n");
    let dataset = folder.load(&format!(
        "root = 'audio'\nmanifest = 'list.csv'\nlabels.ignore = '?'\n{RAVEN}files = '../tables'"
    ));
    assert_eq!(
        account(&dataset, "files under the root"),
        ["2 of 4", "1 a recording without annotations", "1 in no manifest row that is used"]
    );
    assert_eq!(
        account(&dataset, "files under ../tables"),
        ["2 of 3", "1 neither a recording nor its labels"]
    );
    assert_eq!(
        account(&dataset, "rows of the annotation"),
        [
            "1 of 4",
            "1 a further row of one selection",
            "1 its label is under `ignore`",
            "1 its recording is not in the dataset"
        ]
    );
    assert_eq!(account(&dataset, "columns of the annotation"), ["4 of 6", "2 not needed"]);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_stay_apart() {
    use std::os::unix::ffi::OsStrExt;

    let folder = Folder::with_audio(&[]);
    let names: [&[u8]; 3] = [b"\xb2\xf5/\xe9.wav", b"\xb2\xf5/\xe8.wav", b"\xc4\\/\xe9.wav"];
    for name in names {
        let path = folder.0.path().join(std::ffi::OsStr::from_bytes(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, noise("a", 1.0)).unwrap();
    }
    let dataset = folder.load("task = 'multiclass'");
    assert_eq!(
        summary(&dataset),
        ["%B2%F5/%E8.wav %B2%F5", "%B2%F5/%E9.wav %B2%F5", "%C4%5C/%E9.wav %C4%5C"]
    );
    assert!(dataset.clips.iter().all(|clip| clip.path.is_file()));
    assert!(dataset.warnings[0].contains("not UTF-8"));
    folder.write("%B2%F5/%E8.wav", noise("b", 1.0));
    folder.refuses("task = 'multiclass'", &["two files are called %B2%F5/%E8.wav"]);
}

#[test]
fn the_audit_sums_up_unless_asked_for_everything() {
    let folder = Folder::with_audio(&[]);
    for index in 0..200 {
        folder.write(&format!("class-{}/{index}.wav", index % 100), noise(&index.to_string(), 0.1));
    }
    let dataset = folder.load("task = 'multiclass'");
    let audit = dataset.audit(|| ());
    let short = audit.to_string();
    assert!(short.lines().count() < 90, "{short}");
    assert!(short.contains("and 190 more") && short.contains("50 commoner classes"), "{short}");
    assert!(format!("{audit:#}").lines().count() > 300);
}
