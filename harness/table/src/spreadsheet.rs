//! CSV files that people open in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Write};

/// Text such as `'=1` is guarded too, or reading it back would remove its own apostrophe.
fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    bare.trim_start().starts_with(['=', '+', '-', '@'])
        && !bare.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Puts an apostrophe before text that looks like a formula.
pub fn guard(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`guard`].
pub fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(text)
}

/// Writes rows of any width exactly as given, for a file that people edit and Chorus reads again.
/// A byte order mark is added only where a spreadsheet needs one to read the text as UTF-8.
pub fn write_verbatim(rows: &[Vec<String>], mut sink: impl Write) -> io::Result<()> {
    if !rows.iter().flatten().all(|cell| cell.is_ascii()) {
        sink.write_all("\u{feff}".as_bytes())?;
    }
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(sink);
    rows.iter().try_for_each(|row| writer.write_record(row))?;
    writer.flush()
}
