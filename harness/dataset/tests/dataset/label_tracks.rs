//! Audacity's label files, as spreadsheets and scripts save them.

use super::*;

const COMPLETE: &str =
    "task = 'multilabel'\nannotations = { format = 'audacity', complete = true }";

/// With a clean file for another recording, beside which a file could be passed over unnoticed.
fn beside_a_clean_file(name: &str, text: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::with_audio(&["a.wav", "b.wav"]);
    folder.write("b.txt", "0\t1\tjay\n");
    folder.write(name, text);
    folder
}

#[test]
fn a_label_file_reads_the_same_however_it_was_saved_or_named() {
    let clean = "0.5\t1.5\tgreat tit\n2\t3\t蝉\n";
    let texts = [
        "start\tend\tlabel\n0.5\t1.5\tgreat tit\n2\t3\t蝉\n",
        "\u{feff}Survey of May\r\n\r\nAnfang\tEnde\tArt\r\n0,5\t1,5\tgreat tit\r\n2\t3\t蝉\r\n",
        "\"0.5\"\t\"1.5\"\t\"great tit\"\n\"\\\"\t\"100\"\t\"900\"\n\"2\"\t\"3\"\t\"蝉\"\n",
        "0.5,1.5,\"great tit\"\n,,\n2, 3, 蝉\n",
        "sep=;\n0,5;1,5;great tit;\n# checked\n2;3;蝉;\n",
        "0.5  1.5 great tit\n2\t3\t蝉\n",
        "0.5|1.5|great tit\r0:02|0:00:03|蝉\r",
        ",Species,End (s),Start time\n0,great tit,1.5,0.5\n1,蝉,3,2\n",
        "onset duration label\n0.5 1 great tit\n2 1 蝉\n",
        "file,start,end,label\na.wav,0.5,1.5,great tit\na.wav,2,3,蝉\n",
    ];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = texts.map(|text| ("a.txt", Vec::from(text))).into_iter().chain([("a.txt", utf16)]);
    let names = ["a.audacity.txt", "a.wav.txt", "a-labels.TXT", "labels/a_annotation.csv"];
    for (name, bytes) in saved.chain(names.map(|name| (name, clean.into()))) {
        assert_eq!(
            events(&beside_a_clean_file(name, &bytes).load(COMPLETE)),
            ["a.wav 0.5-1.5 great tit", "a.wav 2-3 蝉", "b.wav 0-1 jay"],
            "{name}: {}",
            String::from_utf8_lossy(&bytes)
        );
    }
    assert_eq!(summary(&beside_a_clean_file("a.csv", "0,1,7\n").load(COMPLETE))[0], "a.wav 7");
    assert_eq!(
        summary(&beside_a_clean_file("a.csv", "start,end,label\n").load(AUDACITY))[0],
        "a.wav"
    );
}

#[test]
fn a_file_that_cannot_be_understood_never_makes_its_recording_a_negative() {
    let texts = [
        "start_ms,end_ms,label\n500,1500,owl\n",
        "owl,0.5,1.5\n",
        "NaN\t1.5\towl\n2\t3\towl\n",
        "\t1.5\towl\n2\t3\towl\n",
        "０.５\t１.５\towl\n2\t3\towl\n",
        "0,5,1,5,owl\n",
        "0.5\tl.5\towl\n2\t3\towl\n",
        "start\tend\tlabel\n1\t0.5\t1.5\towl\n",
        "0\t1\t2000\t4000\towl\n",
        "Begin Time (s)\tEnd Time (s)\tSpecies\n0\t1\towl\n",
    ];
    for text in texts {
        beside_a_clean_file("a.txt", text).refuses(COMPLETE, &["a.txt"]);
    }
    let dataset = beside_a_clean_file("a.txt", texts[0]).load(AUDACITY);
    assert_eq!(summary(&dataset), ["b.wav jay"]);
    assert!(dataset.warnings[0].ends_with("left out: a.txt"), "{:?}", dataset.warnings);
}

#[test]
fn notes_and_measurements_are_not_labels() {
    let folder = beside_a_clean_file("a.txt", "Windy from dawn to dusk\n");
    folder.write("b.csv", "time,pitch\n0.1,440\n0.2,450\n");
    folder.write("weather.csv", "day,rain\n1,3\n");
    assert_eq!(summary(&folder.load(COMPLETE)), ["a.wav", "b.wav jay"]);
}
