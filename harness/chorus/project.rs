//! A project's files: the starter that Chorus ships, and telling their kinds apart.

use std::path::Path;

use chorus_core::files::{direct_path, write_atomically};
use chorus_core::{Error, FileKind, Result, TomlSource};
use include_dir::{Dir, File, include_dir};

static SOURCES: [(&str, Dir<'_>); 4] = [
    ("docs", include_dir!("$CARGO_MANIFEST_DIR/docs")),
    ("suites", include_dir!("$CARGO_MANIFEST_DIR/suites")),
    ("configs", include_dir!("$CARGO_MANIFEST_DIR/configs")),
    ("models", include_dir!("$CARGO_MANIFEST_DIR/models")),
];

/// Tells editors that use Taplo which schema is for which files.
const EDITOR_RULES: &str = r#"rule = [
  { include = ["suites/**/*.toml"], schema.path = "schemas/suite.json" },
  { include = ["configs/datasets/*.toml"], schema.path = "schemas/dataset.json" },
  { include = ["configs/ensembles/*.toml"], schema.path = "schemas/ensemble.json" },
  { include = ["configs/recipes/**/*.toml"], schema.path = "schemas/recipe.json" },
  { include = ["**/model.toml"], schema.path = "schemas/model.json" },
]
"#;

/// Writes the shipped suites, models, dataset files and manual into `folder`, and returns the
/// number of files. Writes nothing if that would change a file.
pub fn write_starter(folder: &Path) -> Result<usize> {
    let folder = &direct_path(folder);
    let schemas = chorus_runner::schemas::all().map(|(kind, schema)| {
        (folder.join(format!("schemas/{kind}.json")), format!("{:#}\n", schema.as_value()))
    });
    let mut files: Vec<_> =
        schemas.iter().map(|(path, text)| (path.clone(), text.as_bytes())).collect();
    files.push((folder.join(".taplo.toml"), EDITOR_RULES.as_bytes()));
    for (name, source) in &SOURCES {
        gather(source, &mut |file| {
            files.push((folder.join(name).join(file.path()), file.contents()))
        });
    }
    if let Some((path, _)) = files.iter().find(|(path, content)| {
        path.exists() && !std::fs::read(path).is_ok_and(|own| own == *content)
    }) {
        return Err(Error::input(
            "this file already exists, and differs from the starter project's",
        )
        .in_file(path)
        .help("name a new folder; nothing was written"));
    }
    files.iter().try_for_each(|(path, content)| write_atomically(path, content))?;
    Ok(files.len())
}

fn gather<'a>(source: &'a Dir<'a>, found: &mut impl FnMut(&'a File<'a>)) {
    source.files().for_each(&mut *found);
    source.dirs().for_each(|inner| gather(inner, found));
}

/// What a file describes. A folder, or a file that is not TOML, is taken for a model.
pub fn kind_of(path: &Path) -> Result<FileKind> {
    if path.is_dir()
        || path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("toml"))
    {
        return Ok(FileKind::Card);
    }
    FileKind::of(&TomlSource::read(path)?)?.ok_or_else(|| {
        let help = "a suite has `dataset`, a dataset file `task`, a model card `weights`, and an ensemble `members`";
        Error::input("this is not a kind of file that Chorus reads").in_file(path).help(help)
    })
}
