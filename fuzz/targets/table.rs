//! Text tables: any separator and encoding, JSON and JSON Lines, and the numbers in their cells.

#![no_main]

use chorus_table::{AnyTable, Table};

libfuzzer_sys::fuzz_target!(init: chorus_fuzz::work_on_this_thread(), |bytes: &[u8]| {
    let path = chorus_fuzz::write_file("table.csv", bytes);
    if let Ok(table) = Table::read(&path, &["file", "label"]) {
        assert!(table.rows.iter().all(|row| row.cells.len() == table.headings.len()));
        _ = table.column("file");
    }
    let Ok(table) = AnyTable::read(&path, &[]) else { return };
    for column in 0..table.headings.len().min(8) {
        assert_eq!(table.text(column).len(), table.row_count());
        if let Ok(numbers) = table.numbers(column) {
            table.scores(column, &numbers);
        }
    }
});
