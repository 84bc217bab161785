//! The shape of the source: no crate's modules import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|end| end == "rs"))
        .collect()
}

/// The first word of each path that follows `after`, also within braces.
fn first_words<'a>(text: &'a str, after: &str) -> Vec<&'a str> {
    let word = |text: &'a str| {
        text.trim_start()
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .next()
            .unwrap()
    };
    let paths = text.split(after).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(word).collect()
}

/// Each top-level module of a crate, with the others that it names, directly or through `lib.rs`.
fn imports(source: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let exported_by = |name: &str| {
        let mut exports = root
            .split("pub use ")
            .skip(1)
            .filter_map(|line| line.split(';').next()?.split_once("::"));
        exports
            .find(|(_, names)| names.split(['{', '}', ',', ' ', '\n']).any(|own| own == name))
            .map(|(module, _)| module)
    };
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for file in rust_files(source) {
        let module = Path::new(file.strip_prefix(source).unwrap().iter().next().unwrap())
            .with_extension("")
            .display()
            .to_string();
        let text = fs::read_to_string(&file).unwrap();
        let code: String =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let named = first_words(&code, "crate::")
            .into_iter()
            .map(|name| exported_by(name).unwrap_or(name).to_owned());
        imports.entry(module.clone()).or_default().extend(named.filter(|name| *name != module));
    }
    imports
}

/// The modules that are left once all that import none of the rest have been taken away.
fn in_or_above_a_circle(mut imports: BTreeMap<String, BTreeSet<String>>) -> Vec<String> {
    while let Some(lowest) =
        imports.iter().find(|(_, named)| !named.iter().any(|name| imports.contains_key(name)))
    {
        imports.remove(&lowest.0.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn a_circle_is_found() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib", "pub use b::B;"),
        ("a", "use crate::{B, c};"),
        ("b", "use crate::a::A;"),
        ("c", ""),
    ] {
        fs::write(folder.path().join(name).with_extension("rs"), text).unwrap();
    }
    assert_eq!(in_or_above_a_circle(imports(folder.path())), ["a", "b"]);
}

#[test]
fn the_layers_from_cards_to_suites_have_no_circle() {
    for name in ["model", "infer", "learn", "runner"] {
        let imports =
            imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join("harness").join(name).join("src"));
        assert!(imports.len() > 3);
        assert_eq!(in_or_above_a_circle(imports), [] as [String; 0], "in {name}");
    }
}
