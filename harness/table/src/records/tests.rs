use serde::Deserialize;

use super::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
enum Status {
    #[default]
    #[serde(rename = "not run")]
    NotRun,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Place {
    file: String,
    start_s: Option<f64>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Row {
    place: Place,
    value: f64,
    n: usize,
    strict: bool,
    status: Status,
}

const HEADER: &str = "file,start_s,value,n,strict,status\n";

fn read(text: &str, row_count: usize) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    rows.read_csv(text.as_bytes(), row_count).map(|()| rows)
}

#[test]
fn nested_fields_are_columns_and_come_back_rounded() {
    let row = |file: &str, start_s, value| Row {
        place: Place { file: file.into(), start_s },
        value,
        ..Row::default()
    };
    let rows = vec![
        row("007", Some(30.0), 0.402_777_78),
        row("=1", None, 1.234_567_8e-7),
        row("", None, f64::NAN),
    ];
    let mut bytes = Vec::new();
    rows.write_csv(&mut bytes).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    let body =
        "007,30,0.402778,0,false,not run\n'=1,,1.23457e-7,0,false,not run\n,,,0,false,not run\n";
    assert_eq!(text, format!("{HEADER}{body}"));
    let back = read(&text, 3).unwrap();
    assert_eq!(back[..2], [row("007", Some(30.0), 0.402778), row("=1", None, 1.23457e-7)]);
    assert!(back[2].value.is_nan());
}

#[test]
fn a_file_saved_again_by_a_spreadsheet_gives_the_same_rows() {
    let saved =
        "\u{feff}status,note,strict,n,value,start_s,file\r\nnot run,mine,TRUE,2,1E-07,,NA\r\n";
    assert_eq!(
        read(saved, 1).unwrap(),
        read(&format!("{HEADER}NA,,1e-7,2,true,not run\n"), 1).unwrap()
    );
}

#[test]
fn a_bad_row_is_named() {
    for (row, cause) in [
        ("a,,1,,true,not run", "row 1: `` is not a value that `n` can hold"),
        ("a,soon,1,2,true,not run", "row 1: `soon` is not a value that `start_s` can hold"),
        ("a,,1,2,true,lost", "row 1: unknown variant `lost`"),
        ("a,,1", "row 1: it has 3 cells, not 6"),
        ("", "it has 0 rows, but the run wrote 1"),
    ] {
        let error = read(&format!("{HEADER}{row}"), 1).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}
