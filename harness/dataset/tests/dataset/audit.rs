use super::*;

const TOML: &str = "task = 'multiclass'\nmanifest = 'list.csv'\n[columns]\ngroup = 'tape'";

fn leaky() -> Folder {
    let folder = Folder::with_audio(&["old.wav", "other.wav", "sibling.wav", "clean.wav"]);
    let mut tagged = noise("old.wav", 1.0);
    tagged.extend(b"LIST\x04\0\0\0INFO");
    folder.write("copy.wav", tagged);
    // Only its last sample tells it from a training clip.
    let mut near = noise("other.wav", 1.0);
    *near.last_mut().unwrap() ^= 1;
    folder.write("near.wav", near);
    let train = "old.wav,owl,train,1\nother.wav,tit,train,2\n";
    folder.write("list.csv", format!("file,label,split,tape\n{train}copy.wav,tit,test,3\nsibling.wav,tit,test,2\nclean.wav,owl,test,4\nnear.wav,owl,test,4\n"));
    folder
}

#[test]
fn scored_clips_leak_by_group_and_by_samples() {
    let folder = leaky();
    let dataset = folder.load(TOML);
    let leaks = |splits: &[&str]| {
        dataset
            .leakage(&dataset.select(splits).unwrap())
            .iter()
            .map(|leak| leak.as_ref().map(ToString::to_string).unwrap_or_default())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        leaks(&["test"]),
        [
            "same audio as old.wav (split train)",
            "group 2 is also in split train",
            "",
            "near copy of other.wav (split train)"
        ]
    );
    assert_eq!(leaks(ALL), [""; 6]);
}

#[test]
fn the_audit_finds_duplicates_leaks_flags_and_unreadable_files() {
    let folder = leaky();
    folder.write("clean.wav", decode::wav_bytes(&Audio { samples: vec![0.0; 100], rate: 1000 }));
    folder.write("near.wav", "not audio");
    let dataset = folder.load(TOML);
    let audit = dataset.audit(|| ());
    assert_eq!(audit.duplicates, [[&dataset.clips[0], &dataset.clips[2]]]);
    let leaks: Vec<_> = audit
        .clips
        .iter()
        .map(|clip| (clip.audio_leak.is_some(), clip.group_leak.is_some()))
        .collect();
    assert_eq!(
        leaks,
        [
            (true, false),
            (false, true),
            (true, false),
            (false, true),
            (false, false),
            (false, false)
        ]
    );
    let silent = audit.clips[4].sound.as_ref().unwrap();
    assert_eq!((silent.seconds, silent.rate, silent.flags.len()), (0.1, 1000, 2));
    let text = audit.to_string();
    let lines = [
        "groups     4",
        "500 Hz (4), 1000 Hz (1)",
        "sibling.wav: group 2 is also in split train",
        "old.wav (owl) = copy.wav (tit)",
        "clean.wav: silent",
    ];
    assert!(
        lines.iter().all(|line| text.contains(line)) && !text.contains("missing from"),
        "{text}"
    );
    assert!(audit.unreadable.unwrap().message().contains("near.wav: the content is not"));
}

#[test]
fn events_past_the_end_of_a_recording_are_pointed_out() {
    let folder = Folder::with_audio(&["a.wav"]);
    folder.write("a.txt", "0\t1.1\towl\n200\t900\towl\n");
    let dataset = folder.load("task = 'multilabel'\n[annotations]\nformat = 'audacity'");
    assert_eq!(
        dataset.audit(|| ()).clips[0].sound.as_ref().unwrap().warnings,
        ["a.wav: 1 of its 2 events run past its end at 1.000 s"]
    );
}

#[test]
fn classes_that_a_split_lacks_are_named() {
    let dataset = Folder::with_audio(&["test/owl/a.wav", "train/owl/b.wav", "train/tit/c.wav"])
        .load("task = 'multiclass'");
    let text = dataset.audit(|| ()).to_string();
    assert!(
        text.contains("Classes missing from split test (1)\n  tit\n")
            && !text.contains("split train"),
        "{text}"
    );
}
