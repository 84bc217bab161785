//! Reading a dataset file and all that it names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use chorus_core::files::display_path;
use chorus_core::{Error, Result, Task, TomlSource, list_some};
use regex::Regex;

use crate::accounts::Accounts;
use crate::class_list::ClassList;
use crate::dataset::{choices, spelling_key};
use crate::entry::{Entry, first_errors};
use crate::file::DatasetFile;
use crate::label_parser::LabelParser;
use crate::listing::FileTree;
use crate::time_base::{TimeBase, to_real_time};
use crate::{Clip, Dataset, Event, annotations, group_spelling, tables};

impl Dataset {
    /// Reads a dataset file with its manifests and annotations. Audio that is missing is an
    /// error only when it is [selected](Self::select).
    pub fn load(path: &Path) -> Result<Self> {
        Self::from_source(TomlSource::read(path)?)
    }

    /// As [`load`](Self::load), from a dataset file's text.
    pub fn from_source(source: TomlSource) -> Result<Self> {
        let path = source.path();
        let file = DatasetFile::read(&source)?;
        let locate = |error| source.locate(error);
        let pattern = file.groups.as_ref().map(|groups| group_pattern(&groups.pattern));
        let pattern = pattern.transpose().map_err(locate)?;
        let tree = FileTree::new(root(&file, &source).map_err(locate)?);
        let mut warnings = Vec::new();
        let mut accounts = Accounts::default();
        let entries = entries(&file, &source, &tree, &mut accounts, &mut warnings)?;
        let (classes, background) = classes(&file, &entries, &mut warnings).map_err(locate)?;
        let classes = match &file.classes {
            Some(list) => list.complete(&classes, background.as_ref(), &source),
            None => Ok(classes),
        };
        let classes = classes.map_err(|error| locate(error.at("classes")))?;

        let index = |class: &str| classes.binary_search_by(|known| known.as_str().cmp(class)).ok();
        let (positive, background) =
            (file.positive.as_deref().and_then(index), background.as_deref().and_then(index));
        if let Some(pattern) = pattern
            .as_ref()
            .filter(|pattern| !entries.iter().any(|entry| pattern.is_match(group_text(entry))))
        {
            let cause = format!(
                "the pattern `{pattern}` matches no recording, such as `{}`",
                group_text(&entries[0])
            );
            return Err(locate(Error::input(cause).help("it is looked for in the group column, or in the file's path if there is none").at("groups.pattern")));
        }
        let mut clips: Vec<Clip> =
            entries.into_iter().map(|entry| clip(entry, pattern.as_ref(), index)).collect();
        to_real_time(&mut clips, TimeBase::of(&file)).map_err(locate)?;
        let clips_without_labels = take_unlabelled_splits(&file, &mut clips).map_err(locate)?;
        let mut dataset = Self {
            name: source.stem(),
            path: path.to_owned(),
            root: tree.root().to_owned(),
            task: file.task,
            positive,
            synthetic: file.synthetic.is_some(),
            credit: file.credit,
            classes,
            channel: file.channel.map(|channel| channel - 1),
            skip_unreadable: file.skip_unreadable,
            taxonomy: file.taxonomy.map(|written| source.resolve(&written)),
            warnings,
            inputs: Vec::new(),
            has_timed_labels: clips.iter().any(|clip| !clip.events.is_empty()),
            clips,
            clips_without_labels,
            group_pattern: pattern,
            window_rule: file.windows,
            background,
        };
        if dataset.task != Task::Multilabel && !dataset.has_windows() {
            dataset.give_each_clip_one_label().map_err(locate)?;
        }
        if let Some(draw) = &file.draw {
            // A lone `train.csv` is all the data that there is.
            if dataset.clips.iter().all(|clip| clip.split == dataset.clips[0].split) {
                dataset.clips.iter_mut().for_each(|clip| clip.split = None);
            }
            // Those that it keeps count as used all the same.
            dataset
                .clips
                .iter()
                .for_each(|clip| accounts.leave_out_file(&clip.id, "not drawn by [draw]"));
            draw.apply(&mut dataset).map_err(|error| locate(error.at("draw")))?;
        }
        let all = match &dataset.clips_without_labels[..] {
            [] => Cow::Borrowed(&dataset.clips[..]),
            more => Cow::Owned([&dataset.clips, more].concat()),
        };
        let respelt = group_spelling::check(&all).map_err(|error| error.in_file(path))?;
        dataset.warnings.extend(respelt);
        let class_file = match &file.classes {
            Some(ClassList::File(written)) => Some(source.resolve(written)),
            _ => None,
        };
        let own_files =
            [Some(path), dataset.taxonomy.as_deref(), class_file.as_deref()].into_iter().flatten();
        own_files.filter_map(|path| tree.id_of_file(path)).for_each(|id| accounts.use_file(&id));
        dataset.inputs = accounts.close(&tree, &all)?;
        Ok(dataset)
    }

    fn give_each_clip_one_label(&mut self) -> Result<()> {
        let mut errors = Vec::new();
        for clip in &mut self.clips {
            let positive_event = self
                .positive
                .filter(|positive| !clip.events.is_empty() && clip.labels.contains(positive));
            match (positive_event, &clip.labels[..], self.background) {
                (Some(label), ..) | (None, [], Some(label)) => clip.labels = vec![label],
                (None, [_], _) => {}
                (None, [], None) => errors.push(Error::input(format!("{} has no class", clip.name)).help("name the class of such recordings with `background` under [labels], or set `task = \"multilabel\"`")),
                (None, several, _) => {
                    let names = list_some(several.iter().map(|&label| &self.classes[label]), 5);
                    errors.push(Error::input(format!("{} has several labels: {names}", clip.name)).help("keep one, or set `task = \"multilabel\"`"));
                }
            }
        }
        first_errors(errors)
    }
}

fn take_unlabelled_splits(file: &DatasetFile, clips: &mut Vec<Clip>) -> Result<Vec<Clip>> {
    let refuse = |cause: String, help: &str| {
        Err(Error::input(cause).help(help).at("labels.unlabelled_splits"))
    };
    let is_unlabelled = |clip: &mut Clip| file.labels.is_unlabelled(clip.split.as_deref());
    let taken = Vec::from_iter(clips.extract_if(.., is_unlabelled));
    for split in file.labels.unlabelled_splits.iter() {
        let mut found = taken.iter().flat_map(|clip| &clip.split);
        if !found.any(|own| spelling_key(own) == spelling_key(split)) {
            return refuse(format!("no clip is in the split `{}`", &**split), "check its name");
        }
    }
    if clips.is_empty() {
        return refuse("no split with labels is left".to_owned(), "add one, to be scored");
    }
    Ok(taken)
}

fn root(file: &DatasetFile, source: &TomlSource) -> Result<PathBuf> {
    let Some(folder) = file.folder(source) else {
        return chorus_synthetic::materialise(file.synthetic.as_deref().unwrap_or_default())
            .map_err(|error| error.at("synthetic"));
    };
    if folder.is_dir() {
        return Ok(folder);
    }
    let (key, mut help) = if file.data.is_some() {
        ("data", "set BENCH_DATA to the folder that holds it".to_owned())
    } else {
        ("root", "check `root`, which is relative to this file".to_owned())
    };
    if !file.download.is_empty() {
        help = format!(
            "download it with `bench data fetch {}`, or {help}",
            display_path(source.path())
        );
    }
    Err(Error::input(format!("there is no folder {}", display_path(&folder))).help(help).at(key))
}

/// At least one entry. Faults of the dataset file show its line; those of a table show the table's.
fn entries(
    file: &DatasetFile,
    source: &TomlSource,
    tree: &FileTree,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<Vec<Entry>> {
    let locate = |error| source.locate(error);
    let mut parser = LabelParser::new(file);
    let mut entries = tables::entries(file, source, tree, &mut parser, accounts, warnings)?;
    if let Some(rules) = &file.annotations {
        annotations::attach(file, rules, tree, &mut parser, &mut entries, accounts, warnings)?;
    }
    parser.finish(warnings).map_err(locate)?;
    set_unlabelled_aside(file, &mut entries, accounts, warnings).map_err(locate)?;
    if entries.is_empty() {
        return Err(locate(
            Error::input("the dataset has no clips")
                .help("its manifest has no rows, or every row was left out")
                .at("manifest"),
        ));
    }
    Ok(entries)
}

/// An event without a label may be of any class, so what holds one is neither a positive nor a negative.
fn set_unlabelled_aside(
    file: &DatasetFile,
    entries: &mut Vec<Entry>,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<()> {
    const REMEDY: &str = "under [labels], set `default = \"CLASS\"` to name them, or `ignore = [\"\"]` if they are of no class";
    let places: Vec<String> = entries
        .iter()
        .flat_map(|entry| {
            entry.unlabelled.iter().map(|span| format!("{} at {:.3} s", entry.name, span.start))
        })
        .collect();
    if places.is_empty() {
        return Ok(());
    }
    let unit = if file.windows.is_some() { "windows" } else { "recordings" };
    for entry in
        entries.extract_if(.., |entry| file.windows.is_none() && !entry.unlabelled.is_empty())
    {
        accounts.leave_out_file(&entry.location.id, "holds an event without a label");
    }
    let cause = format!("some events have no label ({})", list_some(places, 5));
    if entries.iter().all(|entry| entry.labels.is_empty()) {
        return Err(Error::input(format!("{cause}, which leaves nothing to score"))
            .help(REMEDY)
            .at("labels"));
    }
    warnings.push(format!("{cause}, so the {unit} that hold them are not scored; {REMEDY}"));
    Ok(())
}

/// The sorted classes, and the one that stands for "no event" if there is one.
fn classes(
    file: &DatasetFile,
    entries: &[Entry],
    warnings: &mut Vec<String>,
) -> Result<(Vec<String>, Option<String>)> {
    let mut background = file.labels.background.as_deref();
    let mut classes: BTreeSet<&str> = entries
        .iter()
        .flat_map(|entry| &entry.labels)
        .map(String::as_str)
        .chain(background)
        .collect();
    if let Some(positive) = file.positive.as_deref() {
        let known = Vec::from_iter(classes.iter().copied());
        if !classes.contains(positive) {
            return Err(Error::input(format!("no recording has the label `{positive}`"))
                .help(choices(positive, "labels", &known))
                .at("positive"));
        }
        if classes.len() > 2 {
            let help = "under [labels], rename the others to one class with `map`, so that they count as negatives";
            return Err(Error::input(format!(
                "a binary task has two classes, but there are {}: {}",
                classes.len(),
                list_some(known, 10)
            ))
            .help(help)
            .at("task"));
        }
        background = known
            .into_iter()
            .find(|&class| class != positive)
            .or(Some(if positive == "background" { "other" } else { "background" }));
        classes.extend(background);
    }
    let mut spellings = HashMap::new();
    for class in &classes {
        if let Some(other) = spellings.insert(spelling_key(class).replace(['_', ' '], ""), class) {
            warnings.push(format!("`{other}` and `{class}` count as two classes; if they are one, join them with `map` under [labels]"));
        }
    }
    Ok((classes.into_iter().map(str::to_owned).collect(), background.map(str::to_owned)))
}

fn group_pattern(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|cause| {
        Error::input(cause)
            .help("write a regular expression, in 'single quotes'")
            .at("groups.pattern")
    })
}

fn group_text(entry: &Entry) -> &str {
    entry.group.as_ref().unwrap_or(&entry.location.id)
}

/// The part of `text` that `pattern` picks out, or else all of it.
pub(crate) fn group_in<'a>(text: &'a str, pattern: Option<&Regex>) -> &'a str {
    let matched = pattern
        .and_then(|pattern| pattern.captures(text))
        .and_then(|found| found.iter().skip(1).flatten().next().or(found.get(0)));
    matched.map(|found| found.as_str()).filter(|group| !group.is_empty()).unwrap_or(text)
}

fn clip(entry: Entry, pattern: Option<&Regex>, index: impl Fn(&str) -> Option<usize>) -> Clip {
    let group = group_in(group_text(&entry), pattern).to_owned();
    let mut events: Vec<Event> = entry
        .events
        .iter()
        .map(|(span, class)| Event { span: *span, label: class.as_deref().and_then(&index) })
        .collect();
    events.sort_by(|a, b| {
        a.span.start.total_cmp(&b.span.start).then(a.span.end.total_cmp(&b.span.end))
    });
    let labels = entry.labels.iter().filter_map(|class| index(class)).collect();
    let primary = entry.primary.as_ref().map(|primary| {
        primary.iter().filter_map(|(span, class)| Some((*span, index(class)?))).collect()
    });
    let Entry { location, name, split, unlabelled, headings, cells, .. } = entry;
    Clip {
        id: location.id,
        name,
        path: location.path,
        exists: location.exists,
        labels,
        split,
        group,
        events,
        unlabelled,
        primary,
        headings,
        cells,
    }
}
