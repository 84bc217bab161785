//! A dataset's full list of classes.

use chorus_dataset::read_classes;

use super::*;

fn folder() -> Folder {
    Folder::with_audio(&["owl/a.wav", "wren/b.wav"])
}

#[test]
fn listed_classes_need_no_recording_and_keep_their_order_for_a_submission() {
    let folder = folder();
    folder.write("sample.csv", "\u{feff}row_id,wren,007,owl\r\nsite_5,0,0,0\r\n");
    folder.write("header.csv", "row_id,wren,007,owl\n");
    folder.write("names.csv", "wren\n007\nowl\n");
    folder.write("labels.txt", "wren\n007\nowl\n");
    for list in
        ["['wren', '007', 'owl']", "'sample.csv'", "'header.csv'", "'names.csv'", "'labels.txt'"]
    {
        let dataset = folder.load(&format!("task = 'multilabel'\nclasses = {list}"));
        assert_eq!(dataset.classes, ["007", "owl", "wren"], "{list}");
        assert_eq!(summary(&dataset), ["owl/a.wav owl", "wren/b.wav wren"]);
        assert_eq!(read_classes(&dataset.path).unwrap(), ["wren", "007", "owl"]);
    }
}

#[test]
fn a_list_that_does_not_fit_the_data_is_refused() {
    for (keys, part) in [
        ("task = 'multilabel'\nclasses = ['owl', 'wrenn']", "`wren` (is it `wrenn`?)"),
        ("task = 'multilabel'\nclasses = ['owl', 'wren', 'owl']", "`owl` is listed twice"),
        ("task = 'multilabel'\nclasses = []", "no class is listed"),
        ("task = 'binary'\npositive = 'owl'\nclasses = ['owl', 'wren']", "a binary task"),
    ] {
        folder().refuses(keys, &[part]);
    }
}
