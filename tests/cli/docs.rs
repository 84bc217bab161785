//! The manual's examples are valid, and its links lead somewhere.

use std::fs;
use std::path::PathBuf;

use boon::{Compiler, SchemaIndex, Schemas};
use serde_json::Value;

use crate::support::{Project, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([repository("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The schemas that `bench init` writes.
struct Validator {
    schemas: Schemas,
    indices: Vec<SchemaIndex>,
}

impl Validator {
    fn new() -> Self {
        let project = Project::empty();
        project.bench(&["init", "demo"]).succeeds();
        let mut compiler = Compiler::new();
        let mut validator = Self { schemas: Schemas::new(), indices: Vec::new() };
        for entry in fs::read_dir(project.path("demo/schemas")).unwrap() {
            let path = entry.unwrap().path();
            let mut schema = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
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
    let mut texts: Vec<(PathBuf, String)> = pages()
        .iter()
        .flat_map(|(path, page)| blocks(page, "toml").map(|block| (path.clone(), block.to_owned())))
        .collect();
    let mut paths = Vec::from(["suites", "configs", "models"].map(repository));
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) if path.extension().is_some_and(|extension| extension == "toml") => {
                texts.push((path.clone(), fs::read_to_string(path).unwrap()))
            }
            Err(_) => {}
        }
    }
    let wrong: Vec<_> =
        texts.iter().filter_map(|(path, text)| Some((path, validator.faults(text)?))).collect();
    assert!(texts.len() > 50 && wrong.is_empty(), "{wrong:#?}");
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
    for (path, page) in pages() {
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
