//! Text tables as users save them.

use chorus_core::Result;
use chorus_table::Table;
use proptest::prelude::*;

#[track_caller]
fn mentions<T: std::fmt::Debug>(result: Result<T>, phrases: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.remedy().is_some(), "{error}");
    assert!(phrases.iter().all(|phrase| error.to_string().contains(phrase)), "{error}");
}

fn read(content: impl AsRef<[u8]>, expected: &[&str]) -> Result<Table> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    std::fs::write(&path, content).unwrap();
    Table::read(&path, expected)
}

fn numbers(cells: &[&str]) -> Result<Vec<f64>> {
    let table = read(format!("value\tother\n{}", cells.join("\tx\n")), &["value"])?;
    Ok(table.numbers(0)?.into_iter().flatten().collect())
}

#[test]
fn a_comment_may_hold_the_separator_and_a_row_may_start_like_a_comment() {
    let text = "file,start,end\n# wind, then rain\n# 1.wav,0,1\n# a, b, c\n# 1, 2, 3, 4\nb.wav,2,3\n# hail, too,\n";
    let table = read(text, &["file"]).unwrap();
    let first_cells =
        |rows: &[chorus_table::Row]| Vec::from_iter(rows.iter().map(|row| row.cells[0].clone()));
    assert_eq!(first_cells(&table.rows), ["# 1.wav", "b.wav"]);
    let comments = ["# wind, then rain", "# a, b, c", "# 1, 2, 3, 4", "# hail, too"];
    assert_eq!(first_cells(&table.layout.remarks), comments);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}file\tlabel\r\na b.wav\t007\r\nc.wav\tNA, café\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "file,label\na b.wav,007\nc.wav,\"NA, café\"",
        "\u{feff}File ; LABEL\r\n\r\na b.wav; 007\r\n;\r\nc.wav;NA, cafe\u{301}\r\n",
        "sep=;\nfile;label;;\ra b.wav;=\"007\";;\rc.wav;NA, café;;\r",
        "Survey, spring; first pass\n\nfile|label\na b.wav|007\n# a note\nfile|label\nc.wav|NA, café\n",
        "Survey,,\nMade:,2020,\n,file,label\n0,a b.wav,007\n1,c.wav,\"NA, café\"\n",
        "{\"file\": \"a b.wav\", \"label\": \"007\"}\n\n{\"label\": \"NA, café\", \"file\": \"c.wav\", \"more\": null}\n",
        "[{\"file\": \"a b.wav\", \"label\": \"007\"}, {\"file\": \"c.wav\", \"label\": \"NA, café\"}]",
    ];
    for content in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let table = read(content, &["file", "label"]).unwrap();
        let columns = ["file", "label"].map(|name| table.column(name).unwrap());
        let cells: Vec<_> =
            table.rows.iter().map(|row| columns.map(|column| row.cells[column].as_str())).collect();
        assert_eq!(
            cells,
            [["a b.wav", "007"], ["c.wav", "NA, café"]],
            "{}",
            String::from_utf8_lossy(content)
        );
    }
}

#[test]
fn a_title_is_skipped_without_knowing_the_headings() {
    let table = read("Taxa of the survey;;\n\nspecies;genus;family\na;b;c\n\nd;e\n", &[]).unwrap();
    assert_eq!(*table.headings, ["species", "genus", "family"]);
    assert_eq!(
        table.rows.iter().map(|row| (row.line, row.cells.len())).collect::<Vec<_>>(),
        [(4, 3), (6, 3)]
    );
}

#[test]
fn rows_that_cannot_be_lined_up_are_refused() {
    mentions(
        read("file,label\na.wav,tit, great\n", &["file"]),
        &["table.csv", "line 2 has 3 cells"],
    );
    mentions(read("file,label\na.wav,\"tit\nb.wav,owl\n", &["file"]), &["line 2 is never closed"]);
    mentions(read("label,label\na,b\n", &[]).unwrap().column("label"), &["2 different columns"]);
    mentions(read(b"file,label\na.wav,caf\xE9\n", &[]), &["UTF-8"]);
    assert_eq!(read("file\tnote\na\t\"faint\nb\tloud\n", &["file"]).unwrap().rows.len(), 2);
}

#[test]
fn decimal_marks_are_learnt_from_the_table() {
    assert_eq!(
        numbers(&["0,5", "1,234", "1.234", "1.234,5", "2 000,25"]).unwrap(),
        [0.5, 1.234, 1234.0, 1234.5, 2000.25]
    );
    assert_eq!(
        numbers(&["0.5", "1,234", "1.234", "1,234.5", "1E+01", "01:00:02.5"]).unwrap(),
        [0.5, 1234.0, 1.234, 1234.5, 10.0, 3602.5]
    );
    mentions(numbers(&["1", "1,234"]), &["table.csv:3", "decimals or thousands"]);
    for cell in ["#DIV/0!", "inf", "1.2.3", "1 2", "3 s"] {
        mentions(numbers(&[cell]), &["is not a number"]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_an_error_or_full_rows(text in "[a1,;\t\" \r\n#={}\\[é.:]{0,60}") {
        if let Ok(table) = read(text, &["a"]) {
            prop_assert!(table.rows.iter().all(|row| row.cells.len() == table.headings.len()));
            for numbers in (0..table.headings.len()).filter_map(|column| table.numbers(column).ok()) {
                prop_assert!(numbers.into_iter().flatten().all(f64::is_finite));
            }
        }
    }
}
