//! The manual's examples are valid, its links lead somewhere, and its reference has every key.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;

use crate::support::{Project, repository};

/// The files at or under these paths of the repository that have one of the extensions, with their text.
fn texts(paths: &[&str], extensions: &[&str]) -> Vec<(PathBuf, String)> {
    let mut paths: Vec<PathBuf> = paths.iter().map(|path| repository(path)).collect();
    let mut texts = Vec::new();
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if extensions.iter().any(|wanted| path.extension().is_some_and(|own| own == *wanted))
        {
            texts.push((path.clone(), fs::read_to_string(path).unwrap()));
        }
    }
    texts
}

fn pages() -> Vec<(PathBuf, String)> {
    texts(&["docs", "README.md"], &["md"])
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The schemas that `bench init` writes, by their paths.
fn schemas() -> Vec<(PathBuf, Value)> {
    let project = Project::empty();
    project.bench(&["init", "demo"]).succeeds();
    let read = |path: PathBuf| {
        let schema = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        (path, schema)
    };
    let entries = fs::read_dir(project.path("demo/schemas")).unwrap();
    entries.map(|entry| read(entry.unwrap().path())).collect()
}

struct Validator {
    schemas: Schemas,
    indices: Vec<SchemaIndex>,
}

impl Validator {
    fn new() -> Self {
        let mut compiler = Compiler::new();
        let mut validator = Self { schemas: Schemas::new(), indices: Vec::new() };
        for (path, mut schema) in schemas() {
            allow_missing_keys(&mut schema);
            let name = path.to_str().unwrap();
            compiler.add_resource(name, schema).unwrap();
            let index = compiler.compile(name, &mut validator.schemas);
            validator.indices.push(index.unwrap_or_else(|error| panic!("{error:#}")));
        }
        validator
    }

    /// Each schema's complaint, or `None` if one of them accepts the text.
    fn faults(&self, text: &str) -> Option<Vec<String>> {
        let value: Value = toml::from_str(text).unwrap_or_else(|error| panic!("{error}"));
        let fault = |&index| Some(self.schemas.validate(&value, index).err()?.to_string());
        self.indices.iter().map(fault).collect()
    }
}

/// The manual's examples are fragments of files. Without its required keys, a fragment may fit
/// several of a `oneOf`'s forms.
fn allow_missing_keys(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.retain(|keyword, value| keyword != "required" || !value.is_array());
            if let Some(forms) = keywords.remove("oneOf") {
                keywords.insert("anyOf".into(), forms);
            }
            keywords.values_mut().for_each(allow_missing_keys);
        }
        Value::Array(items) => items.iter_mut().for_each(allow_missing_keys),
        _ => {}
    }
}

#[test]
fn every_toml_example_and_shipped_file_fits_a_schema() {
    let validator = Validator::new();
    for wrong in ["[noise]\nkinds = ['mauve']", "modles = []"] {
        assert!(validator.faults(wrong).is_some(), "{wrong}");
    }
    let mut examples: Vec<(PathBuf, String)> = pages()
        .iter()
        .flat_map(|(path, page)| blocks(page, "toml").map(|block| (path.clone(), block.to_owned())))
        .collect();
    examples.extend(texts(&["suites", "configs", "models"], &["toml"]));
    let wrong: Vec<_> =
        examples.iter().filter_map(|(path, text)| Some((path, validator.faults(text)?))).collect();
    assert!(examples.len() > 50 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_command_in_the_manual_has_options_that_exist() {
    let (project, mut commands) = (Project::empty(), 0);
    for (path, page) in pages() {
        for block in blocks(&page, "sh").map(|block| block.replace("\\\n", " ")) {
            for command in block
                .lines()
                .flat_map(|line| line.split("&&"))
                .filter_map(|command| command.trim().strip_prefix("bench "))
            {
                let words = shlex::split(command).unwrap();
                let words = words
                    .iter()
                    .map(String::as_str)
                    .take_while(|word| !["--", ">", ">>", "|"].contains(word));
                // Arguments are read in order, so a wrong one is refused before the help is reached.
                let finished = project.bench(&words.chain(["--help"]).collect::<Vec<_>>());
                assert_eq!(
                    finished.status,
                    Some(0),
                    "{}: {command}\n{}",
                    path.display(),
                    finished.stderr
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 20);
    assert_eq!(project.bench(&["run", "--no-such-flag", "--help"]).status, Some(2));
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for (path, page) in texts(&["docs", "README.md", "CHANGELOG.md"], &["md"]) {
        let prose: String = page.split("```").step_by(2).collect();
        for link in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !target.exists() || !(heading.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_that_a_message_or_a_comment_names_exists() {
    let folders = ["backends", "benches", "configs", "harness", "models", "reports", "suites"];
    let mut named = BTreeSet::new();
    for (_, text) in texts(&folders, &["rs", "py", "toml"]) {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"/-.".contains(c));
        let paths = words.map(|word| word.trim_end_matches('.'));
        let is_page = |path: &&str| path.starts_with("docs/") && path.ends_with(".md");
        named.extend(paths.filter(is_page).map(str::to_owned));
    }
    let missing: Vec<_> = named.iter().filter(|page| !repository(page).exists()).collect();
    assert!(named.len() > 10 && missing.is_empty(), "{missing:#?}");
}

fn collect_keys<'a>(schema: &'a Value, keys: &mut BTreeSet<&'a str>) {
    match schema {
        Value::Object(keywords) => {
            if let Some(Value::Object(properties)) = keywords.get("properties") {
                keys.extend(properties.keys().map(String::as_str));
            }
            keywords.values().for_each(|inner| collect_keys(inner, keys));
        }
        Value::Array(items) => items.iter().for_each(|inner| collect_keys(inner, keys)),
        _ => {}
    }
}

#[test]
fn the_reference_names_every_key() {
    let pages = texts(&["docs/reference"], &["md"]);
    // Between backticks lie both inline code and, as their fences have three, the examples.
    let code = pages.iter().flat_map(|(_, page)| page.split('`').skip(1).step_by(2));
    let words: BTreeSet<&str> =
        code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let schemas = schemas();
    let mut keys = BTreeSet::new();
    for (_, schema) in &schemas {
        collect_keys(schema, &mut keys);
    }
    let missing: Vec<_> = keys.difference(&words).collect();
    assert!(keys.len() > 200 && missing.is_empty(), "docs/reference lacks {missing:?}");
}
