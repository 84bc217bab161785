//! What the fuzz targets share. Each fails only by a panic, a hang or a want of memory, since an
//! error is the right answer to nearly every input.

use std::path::PathBuf;

/// Writes a file into this process's own folder, for a parser that takes a path.
pub fn write_file(name: &str, content: &[u8]) -> PathBuf {
    let folder = std::env::temp_dir().join(format!("chorus-fuzz-{}", std::process::id()));
    let path = folder.join(name);
    // A new file, because ext4 flushes one that is cut short and written again.
    if std::fs::remove_file(&path).is_err() {
        std::fs::create_dir_all(&folder).expect("the temporary folder can be written");
    }
    std::fs::write(&path, content).expect("the temporary folder can be written");
    path
}

/// Keeps parallel work on this thread, since handing it to another takes longer than parsing.
pub fn work_on_this_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("no work has been started");
}
