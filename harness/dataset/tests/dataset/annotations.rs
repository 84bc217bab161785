use super::*;

/// The first clip's windows as `start-end:labels`.
fn windows(dataset: &Dataset, seconds: f64) -> String {
    let windows = dataset.windows(&dataset.clips[0], seconds).unwrap();
    windows
        .iter()
        .map(|(span, labels)| {
            format!("{}-{}:{}", span.start, span.end, class_names(dataset, labels))
        })
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_raven_table_gives_one_event_for_each_selection() {
    let folder = Folder::with_audio(&["audio/a.b.wav", "audio/quiet.wav", "audio/unheard.wav"]);
    let rows = "1\tWaveform 1\t1\t0,5\t1,25\n1\tSpectrogram 1\t1\t0,5\t1,25\towl\n2\tWaveform 1\t1\t0\t2\ttit\t\textra\n2\tSpectrogram 1\t2\t0\t2\ttit\n";
    folder.write("tables/a.b.Table.1.selections.txt", format!("{HEADER}\tSpecies\tNotes\n{rows}"));
    folder.write("tables/quiet.Table.1.selections.txt", HEADER);
    folder.write("README.txt", "Notes on the survey");
    let dataset = folder.load(RAVEN);
    assert_eq!(events(&dataset), ["audio/a.b.wav 0-2 tit", "audio/a.b.wav 0.5-1.25 owl"]);
    assert_eq!(summary(&dataset), ["audio/a.b.wav owl+tit", "audio/quiet.wav"]);
    assert!(dataset.warnings[0].contains("left out (audio/unheard.wav)"));
    assert_eq!(folder.load(&format!("{RAVEN}complete = true")).clips.len(), 3);
}

#[test]
fn one_raven_table_may_cover_many_recordings() {
    let folder = Folder::with_audio(&["north/a.wav", "south/a.wav", "south/b.flac"]);
    let rows = "1\tS\t1\t0.25\t0.5\tD:\\north\\a.wav\ta.wav\t0.25\towl\n2\tS\t1\t1.75\t2.5\tD:\\south\\a.wav\tb.wav\t0.75\ttit\n";
    let table = format!("{HEADER}\tBegin Path\tEnd File\tFile Offset (s)\tAnnotation\n{rows}");
    folder.write("all.txt", &table);
    assert_eq!(
        events(&folder.load(RAVEN)),
        ["north/a.wav 0.25-0.5 owl", "south/a.wav 0.75-1 tit", "south/b.flac 0-0.5 tit"]
    );
    folder.write("all.txt", table.replace("File Offset (s)", "Other"));
    folder.refuses(RAVEN, &["all.txt", "covers several recordings"]);
}

#[test]
fn selections_without_labels_need_a_default_and_absent_audio_is_missed() {
    let folder = Folder::with_audio(&[]);
    folder.write("0604.DAT.Table.1.selections.txt", format!("{HEADER}\n1\tS\t1\t1\t2\n"));
    folder.refuses(RAVEN, &["no column is known to hold the labels"]);
    let dataset = folder.load(&format!("{RAVEN}[labels]\ndefault = 'whale'"));
    assert_eq!(events(&dataset), ["0604.DAT 1-2 whale"]);
    mentions(dataset.select(ALL), &["missing: 0604.DAT"]);
}

#[test]
fn a_manifest_gives_annotated_recordings_their_splits() {
    let folder = track("0\t1\towl\n");
    folder.write("list.csv", "file,split\na.wav,test\n");
    let toml = format!("manifest = 'list.csv'\n{AUDACITY}");
    assert_eq!(summary(&folder.load(&toml)), ["a.wav owl test"]);
    folder.write("b.txt", "0\t1\towl\n");
    folder.refuses(&toml, &["recordings that are not under the root: b"]);
}

#[test]
fn audacity_labels_may_have_frequencies_and_be_points() {
    let dataset =
        track("0,5\t1,500\tgreat tit\r\n\\\t100,0\t900,0\r\n\r\n3.000000\t3.000000\towl\r\n")
            .load(AUDACITY);
    assert_eq!(events(&dataset), ["a.wav 0.5-1.5 great tit", "a.wav 3-3 owl"]);
    track("0\t1\towl\n2\t1\ttit\n")
        .refuses(AUDACITY, &["a_labels.txt:2: the times run from 2 s to 1 s"]);
}

#[test]
fn a_window_takes_a_label_by_the_overlap_rule() {
    let folder = track("1.75\t2.75\tshort\n3.5\t9.25\tlong\n4\t4\tpoint\n");
    let tiled = |keys: &str, seconds| {
        windows(&folder.load(&format!("{AUDACITY}[windows]\nseconds = 2\n{keys}")), seconds)
    };
    assert_eq!(tiled("", 10.001), "0-2: 2-4:short 4-6:long+point 6-8:long 8-10:long");
    assert_eq!(tiled("min_overlap = 0", 7.0), "0-2:short 2-4:long+short 4-6:long+point 5-7:long");
    assert_eq!(tiled("min_overlap = 1\nhop_seconds = 1", 4.0), "0-2: 1-3:short 2-4:long+point");
    assert_eq!(tiled("", 1.9), "0-1.9:short");
    assert_eq!(folder.load(AUDACITY).windows(&folder.load(AUDACITY).clips[0], 10.0), None);
}

#[test]
fn a_single_label_task_gives_each_window_one_class() {
    let folder = track("0\t0.5\towl\n1\t2\ttit\n2\t3\towl\n");
    let load = |task: &str, tables: &str| {
        folder.load(&format!("{task}\n[annotations]\nformat = 'audacity'\n{tables}"))
    };
    let tiled = |task: &str, labels: &str| {
        windows(&load(task, &format!("[windows]\nseconds = 2\n[labels]\n{labels}")), 6.0)
    };
    let binary = "task = 'binary'\npositive = 'owl'";
    assert_eq!(tiled("task = 'multiclass'", ""), "0-2:tit 2-4:owl");
    assert_eq!(tiled("task = 'multiclass'", "background = 'noise'"), "0-2:tit 2-4:owl 4-6:noise");
    assert_eq!(tiled(binary, "ignore = 'tit'"), "0-2:owl 2-4:owl 4-6:background");
    assert_eq!(summary(&load(binary, "")), ["a.wav owl"]);
}

#[test]
fn soundscape_labels_list_their_windows() {
    let folder = Folder::with_audio(&["7019_COR_20190904.ogg", "70190_SSW_20170101.ogg"]);
    folder.write("2021.csv", "row_id,audio_id,seconds,birds\n7019_COR_5,7019,5,nocall\n7019_COR_15,7019,15,owl tit\n7019_COR_20,7019,20,owl\n");
    folder.write("timed.csv", "filename,start,end,label\n7019_COR_20190904.ogg,00:00:10,00:00:15,owl;tit\n7019_COR_20190904.ogg,00:00:00,00:00:05,\n");
    let by_end = "manifest = '2021.csv'\n[columns]\nfile_prefix = 'audio_id'\nend = 'seconds'\nlabel = 'birds'\n[labels]\nseparator = ' '\n[windows]\nseconds = 5";
    let by_times = "manifest = 'timed.csv'\n[columns]\nstart = 'start'\nend = 'end'\n[windows]";
    for keys in [by_end, by_times] {
        let dataset = folder.load(&format!("task = 'multilabel'\n{keys}\nlisted = true"));
        assert_eq!(summary(&dataset), ["7019_COR_20190904.ogg owl+tit"]);
        assert_eq!(windows(&dataset, 15.0), "0-5: 10-15:owl+tit");
    }
}

#[test]
fn what_holds_an_event_without_a_label_is_not_scored() {
    let folder = track("0\t1\towl\n2\t3\t\n");
    let tiled = |labels: &str| {
        folder.load(&format!("{AUDACITY}[windows]\nseconds = 2\n[labels]\n{labels}"))
    };
    assert_eq!(windows(&tiled(""), 6.0), "0-2:owl 4-6:");
    assert!(tiled("").warnings[0].contains("a.wav at 2.000 s"));
    assert_eq!(windows(&tiled("ignore = ''"), 6.0), "0-2:owl 2-4: 4-6:");
    assert_eq!(windows(&tiled("default = 'tit'"), 6.0), "0-2:owl 2-4:tit 4-6:");
    folder.refuses(AUDACITY, &["leaves nothing to score"]);
}

#[test]
fn selections_on_another_channel_are_not_the_truth() {
    let folder = Folder::with_audio(&["a.wav", "b.wav"]);
    let rows = "1\tS\t1\t0\t1\towl\n2\tS\t2\t1\t2\ttit\n3\tS\t1\t2\t3\tjay\n3\tS\t2\t2\t3\t\n";
    folder.write("a.txt", format!("{HEADER}\tSpecies\n{rows}"));
    folder.write("b.txt", format!("{HEADER}\tSpecies\n1\tS\t1\t0\t1\towl\n"));
    let second = folder.load(&format!("channel = 2\n{RAVEN}"));
    assert_eq!(summary(&second), ["a.wav jay+tit", "b.wav"]);
    assert_eq!(account(&second, "rows"), ["2 of 5", "3 on another channel"]);
    assert_eq!(
        summary(&folder.load(&format!("channel = 1\n{RAVEN}"))),
        ["a.wav jay+owl", "b.wav owl"]
    );
    assert_eq!(summary(&folder.load(RAVEN)), ["a.wav jay+owl+tit", "b.wav owl"]);
    folder.refuses(&format!("channel = 3\n{RAVEN}"), &["every selection is on another channel"]);
}

#[test]
fn a_missing_recordings_labels_do_not_fall_to_its_namesake() {
    let folder = Folder::with_audio(&["audio/site1/1.wav"]);
    folder.write("tables/site1/1.txt", "0\t1\towl\n");
    folder.write("tables/site2/1.txt", "0\t1\ttit\n");
    folder.refuses(AUDACITY, &["tables/site2/1.txt", "both annotate audio/site1/1.wav"]);
}

#[test]
fn row_names_from_r_do_not_shift_the_columns() {
    let folder = Folder::with_audio(&["a.wav"]);
    let quoted = format!(
        "\"{}\"\t\"Species\"\n\"1\"\t7\t\"S\"\t1\t12.5\t13.5\t\"owl\"\n",
        HEADER.replace('\t', "\"\t\"")
    );
    for table in [quoted.replace('"', ""), quoted] {
        folder.write("a.Table.1.selections.txt", table);
        assert_eq!(events(&folder.load(RAVEN)), ["a.wav 12.5-13.5 owl"]);
    }
}

#[test]
fn spare_cells_and_grades_leave_a_persons_table_as_it_is() {
    let folder = Folder::with_audio(&["a.wav"]);
    let header = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tSpecies\tScore";
    folder.write("a.Table.1.selections.txt", format!("{header}\n1\t1\t2\t3\towl\t3\tchecked\n"));
    assert_eq!(events(&folder.load(RAVEN)), ["a.wav 2-3 owl"]);
}
