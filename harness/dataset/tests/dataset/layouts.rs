//! Tables and layouts as public datasets and other tools have them.

use chorus_table::{Cells, ParquetWriter};

use super::*;

fn labelled(name: &str, table: impl AsRef<[u8]>, keys: &str) -> Vec<String> {
    let folder = Folder::with_audio(&["a.wav", "b.wav"]);
    folder.write(name, table);
    summary(&folder.load(&format!("task = 'multilabel'\nmanifest = '{name}'\n{keys}")))
}

#[test]
fn audioset_ast_multi_hot_and_parquet_tables_give_the_same_labels() {
    let expected = ["a.wav bat+owl", "b.wav tit"];
    let audioset = "# Segments\n# num_ytids=2, num_segs=2\n# YTID, start_seconds, end_seconds, positive_labels\na, 30.000, 40.000, \"owl,bat\"\nb, 0.000, 10.000, \"tit\"\n";
    let keys = "columns = { file = 'YTID', label = 'positive_labels' }\nlabels.separator = ','";
    assert_eq!(labelled("list.csv", audioset, keys), expected);
    let ast =
        r#"{"data": [{"wav": "a.wav", "labels": "owl,bat"}, {"wav": "b.wav", "labels": "tit"}]}"#;
    assert_eq!(
        labelled("list.json", ast, "columns.file = 'wav'\nlabels.separator = ','"),
        expected
    );
    let multi_hot = "file,owl,bat,tit\na.wav,1,TRUE,0\nb.wav,0,0.0,1\n";
    assert_eq!(
        labelled("list.csv", multi_hot, "columns.multi_hot = ['tit', 'owl', 'bat']"),
        expected
    );

    let columns = vec![
        ("file".to_owned(), Cells::text(["a.wav", "b.wav"])),
        ("label".to_owned(), Cells::text(["owl;bat", "tit"])),
        ("split".to_owned(), Cells::Counts(vec![1, 2])),
    ];
    let mut parquet = Vec::new();
    let mut writer = ParquetWriter::new(&mut parquet, columns.clone()).unwrap();
    writer.append(columns).unwrap();
    writer.finish().unwrap();
    assert_eq!(labelled("list.parquet", parquet, ""), ["a.wav bat+owl 1", "b.wav tit 2"]);
}

#[test]
fn a_multi_hot_table_of_windows_is_drafted_and_holds_only_zeros_and_ones() {
    let folder = Folder::with_audio(&["a.wav"]);
    let table = "file,start_time,end_time,owl,tit\na.wav,0,0.5,1,1\na.wav,0.5,1,0,0\n";
    folder.write("list.csv", table);
    let toml = chorus_dataset::draft(folder.0.path(), folder.0.path()).unwrap();
    assert_eq!(events(&folder.load(&toml)), ["a.wav 0-0.5 owl", "a.wav 0-0.5 tit", "a.wav 0.5-1 "]);
    folder.write("list.csv", table.replace("1,1\n", "1,0.8\n"));
    folder.refuses(&toml, &["list.csv:2", "`tit` holds `0.8`"]);
}

#[test]
fn a_pattern_takes_columns_from_the_files_names() {
    let folder = Folder::with_audio(&["all/7_ann_0.wav", "all/8_bo_1.wav"]);
    let toml = r"task = 'multiclass'
name_pattern = '^(?<label>\d)_(?<group>[a-z]+)_(?<take>\d+)'";
    let dataset = folder.load(toml);
    assert_eq!(summary(&dataset), ["all/7_ann_0.wav 7", "all/8_bo_1.wav 8"]);
    assert_eq!((&*dataset.clips[1].group, dataset.clips[1].column("take")), ("bo", Some("1")));
    folder.write("all/noise.wav", "");
    folder.refuses(toml, &["set.toml:2", "does not match all/noise.wav"]);
}

#[test]
fn a_lone_training_manifest_can_be_folded() {
    let table = "file,label\na.wav,owl\nb.wav,owl\n";
    let clips = labelled("train.csv", table, "draw.splits = { x = 0.5, y = 0.5 }");
    let mut splits = Vec::from_iter(clips.iter().map(|clip| clip.rsplit(' ').next().unwrap()));
    splits.sort_unstable();
    assert_eq!(splits, ["x", "y"]);
}

#[test]
fn files_of_one_name_are_paired_by_their_folders() {
    let folder = Folder::with_audio(&[]);
    let mut expected = Vec::new();
    for (site, day) in (0..4).flat_map(|site| (0..4).map(move |day| (site, day))) {
        folder.write(&format!("all/audio/s{site}/d{day}/a.wav"), "");
        folder.write(&format!("all/tables/d{day}/s{site}/a.txt"), format!("0\t1\tc{site}{day}\n"));
        expected.push(format!("all/audio/s{site}/d{day}/a.wav c{site}{day}"));
    }
    assert_eq!(summary(&folder.load(AUDACITY)), expected);
    folder.write("all/tables/s1/a.txt", "0\t1\towl\n");
    folder.refuses(AUDACITY, &["could be any of all/audio/s1/d0/a.wav"]);
}
