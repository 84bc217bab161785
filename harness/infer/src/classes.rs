//! Whether a system's classes fit a dataset's, and what becomes of those that do not.
//!
//! A list of detections names only what it found, so a class that it never names scores 0. That
//! must not be the fate of a class that it names differently.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chorus_core::{Account, Error, Result, Task, collect_all, list_some};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_ensemble::ClassNames;
use chorus_model::saved::spelling::{is_alike, letters};
use chorus_model::{Kind, System};

const MAX_NAMED: usize = 20;
const RENAME: &str =
    "rename them with `label_map` in the model card or `labels.map` in the dataset file";

/// A system's classes beside a dataset's.
struct Fit<'a> {
    dataset: &'a Dataset,
    system: &'a System,
    /// The recordings' labels that the system lacks, as indices into the dataset's classes.
    missing: Vec<usize>,
    /// Those, and any others of the dataset's classes that it lacks.
    absent: Vec<usize>,
    /// The system's classes that the dataset lacks.
    spare: Vec<&'a str>,
}

impl<'a> Fit<'a> {
    fn of_each(dataset: &'a Dataset, systems: &'a [System], scored: &[&Recording]) -> Vec<Self> {
        let needed: BTreeSet<usize> = match positive(dataset) {
            Some(positive) => [positive].into(),
            None => scored.iter().flat_map(|one| one.clip.labels.iter().copied()).collect(),
        };
        let fit = |system: &'a System| {
            let sources = ClassNames::new(&system.classes).pair_with(&dataset.classes);
            let absent = (0..sources.len()).filter(|class| sources[*class].is_none());
            Self {
                dataset,
                system,
                missing: absent.clone().filter(|class| needed.contains(class)).collect(),
                absent: absent.collect(),
                spare: spare(dataset, system),
            }
        };
        systems.iter().map(fit).collect()
    }

    fn is_open(&self) -> bool {
        self.system.saved().iter().any(|saved| saved.may_know_other_classes())
    }

    fn missing_names(&self) -> impl Iterator<Item = &'a String> {
        self.missing.iter().map(|class| &self.dataset.classes[*class])
    }

    fn check(&self, scored: &[&Recording]) -> Result<()> {
        if self.missing.is_empty() {
            return self.check_spelling();
        }
        if !self.is_open() {
            let suspects = self.missing_names().take(MAX_NAMED);
            let spare: Vec<String> = self.spare.iter().map(|class| (*class).to_owned()).collect();
            let spare = ClassNames::new(&spare);
            let suspects = suspects.map(|label| spare.suggest(label));
            let zeros = match &self.system.kind {
                Kind::Saved(saved) if saved.is_list() => "add them to the card's label file",
                Kind::Saved(_) => "give each a column of zeros",
                _ => "score its detections, from `bench predict --top N`, as saved predictions",
            };
            return Err(self.lacks(suspects.collect()).help(format!(
                "{RENAME}; if it does not know them, they must count as misses, so {zeros}"
            )));
        }
        let lists = self.system.saved();
        let suspect = |class: &usize| {
            let spare = || self.spare.iter().copied();
            let coincides =
                |label: &&str| lists.iter().any(|list| list.coincides(label, *class, scored));
            let alike = spare().find(|label| is_alike(label, &self.dataset.classes[*class]));
            alike.or_else(|| spare().find(coincides))
        };
        let suspects: Vec<Option<&str>> = self.missing.iter().map(suspect).collect();
        let shares_none = self.spare.len() == self.system.classes.len();
        if shares_none || suspects.iter().any(Option::is_some) {
            return Err(self.lacks(suspects).help(format!(
                "{RENAME}; if it knows them but never found them, list all of its classes with `labels` in a card, and they score 0"
            )));
        }
        self.check_spelling()
    }

    /// `suspects` has, for each missing label, the class of the system that may stand for it.
    fn lacks(&self, suspects: Vec<Option<&str>>) -> Error {
        let suspects = suspects.into_iter().chain(std::iter::repeat(None));
        let mut labels: Vec<_> = self.missing_names().zip(suspects).collect();
        labels.sort_by_key(|(_, suspect)| suspect.is_none());
        let described = labels.into_iter().map(|(label, suspect)| match suspect {
            Some(suspect) => format!("`{label}` (is it `{suspect}`?)"),
            None => format!("`{label}`"),
        });
        let error = Error::input(format!(
            "{} lacks {} of {}'s labels: {}",
            self.system.name,
            self.missing.len(),
            self.dataset.name,
            list_some(described, MAX_NAMED)
        ));
        error.in_file(&self.system.path)
    }

    /// A class that no scored clip has is not missed, but its false alarms would be.
    fn check_spelling(&self) -> Result<()> {
        let absent = self.absent.iter().map(|class| &self.dataset.classes[*class]);
        let absent: HashMap<String, &String> =
            absent.map(|class| (letters(class), class)).collect();
        let respelt =
            |label: &&str| Some(format!("`{label}` for `{}`", absent.get(&letters(label))?));
        let respelt: Vec<String> = self.spare.iter().filter_map(respelt).collect();
        if respelt.is_empty() || self.dataset.task == Task::Binary {
            return Ok(());
        }
        let cause = format!(
            "{} spells labels of {} differently: {}",
            self.system.name,
            self.dataset.name,
            list_some(respelt, MAX_NAMED)
        );
        Err(Error::input(cause).in_file(&self.system.path).help(RENAME))
    }

    fn warnings(&self) -> Vec<String> {
        let (name, mut warnings) = (&self.system.name, Vec::new());
        if !self.missing.is_empty() {
            let missing =
                list_some(self.missing_names().map(|label| format!("`{label}`")), MAX_NAMED);
            warnings.push(format!("{name} never names these classes, so they score 0: {missing}"));
        }
        if self.is_open() && !self.spare.is_empty() && self.dataset.task == Task::Multilabel {
            let spare = list_some(self.spare.iter().map(|label| format!("`{label}`")), MAX_NAMED);
            warnings.push(format!(
                "{name} detects classes that {} has no labels for, so they are left out of every figure: {spare}",
                self.dataset.name
            ));
        }
        for saved in self.system.saved().iter().filter(|saved| !saved.doubtful_classes.is_empty()) {
            let columns = saved.doubtful_classes.iter().map(|column| format!("`{column}`"));
            warnings.push(format!(
                "{} answers with columns that are no class of {}: {}; in a card, list any that is no class under `ignore`, or all the classes with `labels`",
                saved.name,
                self.dataset.name,
                list_some(columns, MAX_NAMED)
            ));
        }
        warnings
    }
}

/// The system's classes that stand for none of the dataset's.
pub(crate) fn spare<'a>(dataset: &Dataset, system: &'a System) -> Vec<&'a str> {
    let sources = ClassNames::new(&system.classes).pair_with(&dataset.classes);
    let used: HashSet<usize> = sources.into_iter().flatten().collect();
    let classes = system.classes.iter().enumerate();
    classes.filter(|(class, _)| !used.contains(class)).map(|(_, name)| name.as_str()).collect()
}

fn positive(dataset: &Dataset) -> Option<usize> {
    dataset.positive.filter(|_| dataset.task == Task::Binary)
}

fn readable<'a>(sets: impl IntoIterator<Item = &'a Recordings>) -> Vec<&'a Recording> {
    sets.into_iter().flat_map(|set| &set.readable).collect()
}

/// Refuses systems that lack a label of the recordings, or that may have it under another name.
pub fn check<'a>(
    dataset: &Dataset,
    systems: &[System],
    recordings: impl IntoIterator<Item = &'a Recordings>,
) -> Result<()> {
    let scored = readable(recordings);
    collect_all(Fit::of_each(dataset, systems, &scored).iter().map(|fit| fit.check(&scored)))
        .map(drop)
}

/// What a reader should know of systems that [`check`] has passed.
pub fn warnings<'a>(
    dataset: &Dataset,
    systems: &[System],
    recordings: impl IntoIterator<Item = &'a Recordings>,
) -> Vec<String> {
    Fit::of_each(dataset, systems, &readable(recordings)).iter().flat_map(Fit::warnings).collect()
}

/// An account of each saved table, and of the classes of each system that has some which reach no figure.
pub fn accounts<'a>(
    dataset: &Dataset,
    systems: &[System],
    recordings: impl IntoIterator<Item = &'a Recordings>,
) -> Vec<Account> {
    let scored = readable(recordings);
    let (mut accounts, mut seen) = (Vec::new(), HashSet::new());
    for system in systems {
        let spare: HashSet<&str> = spare(dataset, system).into_iter().collect();
        // In any other task, to name another class is to give an answer.
        let counts = |class: &str| dataset.task != Task::Multilabel || !spare.contains(class);
        // An ensemble may rename a member's class, or use it in a rule.
        let is_ensemble = matches!(system.kind, Kind::Ensemble(_));
        for saved in system.saved().into_iter().filter(|saved| seen.insert(Arc::as_ptr(saved))) {
            let counts = |class: &str| is_ensemble || counts(class);
            accounts.extend(saved.accounts(dataset, scored.iter().copied(), counts));
        }
        let mut classes = Account::new(format!("classes of {}", system.name), system.classes.len());
        for class in system.classes.iter() {
            if counts(class) {
                classes.used += 1;
            } else {
                classes.leave_out("outside the dataset", format_args!("`{class}`"));
            }
        }
        accounts.extend((!classes.left_out.is_empty()).then_some(classes));
    }
    accounts
}
