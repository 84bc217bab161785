//! The starter project embeds these folders, and cargo does not notice new files in them by itself.

fn main() {
    for folder in ["docs", "suites", "configs", "models"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
