//! Splitting a run's inference over machines.
//!
//! A shard stores logits and judges nothing. Merging runs the suite with those logits as its cache,
//! so its figures are a single run's by construction.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use chorus_core::files::{direct_path, display_path, read_text, write_atomically};
use chorus_core::{Error, FolderLock, Key, Result, collect_all, is_partial_file, list_some};
use chorus_dataset::Recordings;
use chorus_infer::cache::Cache;
use chorus_infer::engines::Choice;
use chorus_infer::{Classifiers, Env};
use chorus_model::{ConfiguredModel, distinct_models};
use chorus_record::{FORMAT_VERSION, Run, RunInfo};
use serde::{Deserialize, Serialize};

use crate::{Plan, RunOptions};

pub const MAX_SHARDS: usize = 10_000;
/// Written last, so that only a finished shard has it.
const SHARD_FILE: &str = "shard.json";
const LOGITS_FOLDER: &str = "shard-logits";

/// The `index`th of `count` parts, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let shard = text.split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS)
            .ok_or_else(|| {
                format!(
                    "write it as I/N, such as 1/4, with I from 1 to N and N at most {MAX_SHARDS}"
                )
            })
    }
}

impl Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct ShardFile {
    format_version: u32,
    shard: Shard,
    /// An absolute path.
    suite: PathBuf,
    /// The `--backend` flag.
    backend: Option<String>,
    /// A hash of each thing that all shards of a run must share.
    basis: BTreeMap<String, String>,
}

impl Plan {
    /// Refuses what gives no single answer when it is split.
    pub fn check_shardable(&self) -> Result<()> {
        let suite = &self.suite;
        let asks_for_fastest = |configured: &Arc<ConfiguredModel>| {
            let of_cards = configured.models.values().flat_map(|model| &model.card.backend);
            let mut named = configured.setting.backend.iter().chain(of_cards);
            named.any(|name| name.eq_ignore_ascii_case(Choice::Fastest.name()))
        };
        let refusal = if suite.is_timed() || suite.active_learning.is_some() {
            Error::input(
                "[latency], [throughput] and [active_learning] cannot be split into shards",
            )
            .help("move them to a suite of their own")
        } else if suite.optimize.is_some() {
            Error::input("[optimize] measures one machine, so it cannot be split into shards")
                .help("run it there, and name the file that it writes in this suite's `ensembles`")
        } else if self.requests.iter().any(|request| request.choice == Choice::Fastest)
            || distinct_models(&self.systems).into_iter().any(asks_for_fastest)
        {
            Error::input("`fastest` could choose another engine in each shard")
                .help("name the backend")
        } else {
            return Ok(());
        };
        Err(self.source.locate(refusal))
    }

    /// Scores a shard's recordings into `folder`, carrying on from an earlier try there. Returns
    /// the number of recordings, and the work and warnings.
    pub fn run_shard(&self, shard: Shard, folder: &Path) -> Result<(usize, RunInfo)> {
        self.check_shardable()?;
        self.check(&RunOptions { use_gates: false, ..RunOptions::default() })?;
        let (lock, logits) = claim(folder)?;
        let folder = lock.path();
        let env = self.env.with(|settings| settings.cache(Cache::Shard(logits)));
        let classifiers = Classifiers::load(&self.systems, &self.requests, &env)?;
        let own = Recordings { readable: self.share_of(shard), skipped: Vec::new() };
        let mut info = RunInfo::default();
        if !own.readable.is_empty() {
            let scorer = classifiers.scorer(&self.conditions, self.dataset.channel);
            scorer.score_dataset(&self.dataset, &own, &mut info, |_, _, _| ())?;
        }
        let suite = std::path::absolute(self.source.path())
            .map_err(|cause| Error::reading(self.source.path(), &cause))?;
        let file = ShardFile {
            format_version: FORMAT_VERSION,
            shard,
            suite,
            backend: env.chosen_backend().map(str::to_owned),
            basis: self.basis(&classifiers),
        };
        let json =
            serde_json::to_vec_pretty(&file).map_err(|cause| Error::writing(folder, cause))?;
        write_atomically(&folder.join(SHARD_FILE), &json)?;
        Ok((own.readable.len(), info))
    }

    /// Recordings are dealt out longest first, so that shards take about equally long.
    fn share_of(&self, Shard { index, count }: Shard) -> Vec<chorus_dataset::Recording> {
        let mut recordings: Vec<_> = self.recordings.readable.iter().collect();
        recordings.sort_by_key(|recording| {
            (std::cmp::Reverse(recording.header.frames), &recording.clip.id)
        });
        recordings.into_iter().skip(index - 1).step_by(count).cloned().collect()
    }

    fn basis(&self, classifiers: &Classifiers) -> BTreeMap<String, String> {
        let mut recordings: Vec<Key> = self
            .recordings
            .readable
            .iter()
            .map(|recording| Key::of((&recording.clip.id, &recording.clip.split, recording.hash)))
            .collect();
        recordings.sort_unstable();
        let parts = [
            ("version of Chorus", Key::of(env!("CARGO_PKG_VERSION"))),
            ("recordings", Key::of((recordings, self.dataset.channel))),
            (
                "noise, perturbations or seed",
                Key::of(
                    self.conditions
                        .trials
                        .iter()
                        .map(|trial| self.conditions.key("", *trial))
                        .collect::<Vec<_>>(),
                ),
            ),
            (
                "models or engines",
                Key::of(classifiers.pipelines().map(|pipeline| pipeline.key).collect::<Vec<_>>()),
            ),
        ];
        parts.into_iter().map(|(name, key)| (name.to_owned(), key.hex())).collect()
    }
}

/// Marks `folder` as a shard's, unless it holds anything else, and returns its lock and the folder
/// for logits. A shard that finished there stays whole meanwhile, since logits are only added.
fn claim(folder: &Path) -> Result<(FolderLock, PathBuf)> {
    let folder = &direct_path(folder);
    let is_foreign = |entry: fs::DirEntry| !is_partial_file(&entry.file_name());
    let logits = folder.join(LOGITS_FOLDER);
    if folder.is_file()
        || (!logits.is_dir()
            && fs::read_dir(folder).is_ok_and(|entries| entries.flatten().any(is_foreign)))
    {
        return Err(Error::input("this is not a shard's folder, and is not empty")
            .in_file(folder)
            .help("give --out a new or empty folder"));
    }
    let lock = FolderLock::take(folder)?;
    fs::create_dir_all(&logits).map_err(|cause| Error::writing(folder, cause))?;
    Ok((lock, logits))
}

/// One run from all its shards. `suite` stands in for the shards' suite file, if that has moved.
pub fn merge(
    folders: &[PathBuf],
    suite: Option<&Path>,
    env: &Env,
    options: &RunOptions<'_>,
) -> Result<Run> {
    if folders.is_empty() {
        return Err(Error::input("there is no shard to merge").help("name the shards' folders"));
    }
    let files = collect_all(folders.iter().map(|folder| read_shard(folder)))?;
    check_set(folders, &files)?;
    let first = &files[0];
    let logits: Vec<PathBuf> = folders.iter().map(|folder| folder.join(LOGITS_FOLDER)).collect();
    let env = env.with(|settings| {
        settings.choose_backend(first.backend.as_deref()).cache(Cache::Merged(logits))
    });
    let plan = Plan::read(suite.unwrap_or(&first.suite), &env)?;
    plan.check_shardable()?;
    if let Some(what) = difference(
        &first.basis,
        &plan.basis(&Classifiers::load(&plan.systems, &plan.requests, &env)?),
    ) {
        let error = Error::input(format!(
            "the suite differs from the one that the shards ran, in its {what}"
        ));
        return Err(error.in_file(plan.source.path()).help("undo the change and merge where the same engines are installed, or run the shards again"));
    }
    plan.run(options)
}

fn read_shard(folder: &Path) -> Result<ShardFile> {
    let path = folder.join(SHARD_FILE);
    if !path.exists() {
        let cause = if folder.join(LOGITS_FOLDER).is_dir() {
            "this shard did not finish"
        } else {
            "this is not a shard's folder"
        };
        return Err(Error::input(cause).in_file(folder).help("run `bench run SUITE --shard I/N` with this folder as --out; it carries on where it stopped"));
    }
    serde_json::from_str(&read_text(&path)?)
        .map_err(|cause| Error::input(cause).in_file(&path).help("run this shard again"))
}

fn check_set(folders: &[PathBuf], files: &[ShardFile]) -> Result<()> {
    let (first, mut places) = (&files[0], BTreeMap::new());
    let refuse =
        |cause: String| Err(Error::input(cause).help("name each of one run's shards once"));
    for (folder, file) in folders.iter().map(|folder| display_path(folder)).zip(files) {
        let other_count = (file.shard.count != first.shard.count).then_some("number of shards");
        if let Some(what) = other_count.or(difference(&first.basis, &file.basis)) {
            return refuse(format!(
                "{} and {folder} differ in their {what}",
                display_path(&folders[0])
            ));
        }
        if let Some(other) = places.insert(file.shard.index, folder.clone()) {
            return refuse(format!("{other} and {folder} are both shard {}", file.shard));
        }
    }
    let missing: Vec<usize> = (1..=first.shard.count.min(MAX_SHARDS))
        .filter(|index| !places.contains_key(index))
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        refuse(format!(
            "of {} shards, these are missing: {}",
            first.shard.count,
            list_some(missing, 20)
        ))
    }
}

fn difference<'a>(
    ours: &'a BTreeMap<String, String>,
    theirs: &BTreeMap<String, String>,
) -> Option<&'a str> {
    ours.iter().find(|(name, hash)| theirs.get(*name) != Some(hash)).map(|(name, _)| name.as_str())
}
