//! Fitting on detections that a person has marked right or wrong.

mod folders;
mod tables;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use chorus_core::files::{display_path, folder_of};
use chorus_core::{Account, Error, Result, list_some, wildcards};
use chorus_ensemble::ClassNames;
use chorus_eval::thresholds::{CheckedFit, Example, detections, fit_checked};
use chorus_record::{ClassCurve, ClassCurveRow, RunInfo, Tables, ThresholdRow, ThresholdTarget};

use super::{FittedClass, columns_to_fit, row_of};
use crate::Plan;
use crate::evaluate::Evaluation;
use crate::suite::thresholds::ThresholdsSpec;

/// What the tables call the system whose detections were checked, if the suite names none.
const UNNAMED_SYSTEM: &str = "checked";
const MAX_BINS: usize = 10;
const DETECTIONS_PER_BIN: usize = 10;
const REGRESSION_STEPS: u8 = 50;

/// One row of a table, or one file of a folder.
struct Detection {
    /// Where it was read, for messages.
    place: String,
    class: String,
    score: f32,
    is_right: bool,
    /// The recording's name without its folder and extension.
    recording: Option<String>,
    start: Option<String>,
    group: Option<String>,
}

/// What was read, and what became of the rest.
struct Sample {
    detections: Vec<Detection>,
    account: Account,
}

pub(super) struct Checked {
    classes: Vec<CheckedClass>,
    account: Account,
    /// The detections that name neither their recording nor their group.
    of_unknown_origin: usize,
}

struct CheckedClass {
    /// As it is first written.
    name: String,
    /// Its place among the system's classes.
    source: Option<usize>,
    examples: Vec<Example>,
}

impl Checked {
    pub fn read(plan: &Plan, spec: &ThresholdsSpec) -> Result<Self> {
        let located = |error: Error| plan.source.locate(error.at("checked").at("thresholds"));
        if plan.systems.len() > 1 {
            let error = Error::input(
                "checked detections have one system's scores, and the suite has several",
            );
            return Err(located(error.help("keep only the system that made the detections")));
        }
        let mut sample =
            Sample { detections: Vec::new(), account: Account::new("checked detections", 0) };
        for written in spec.checked.iter() {
            for found in
                wildcards::matches(folder_of(plan.source.path()), written).map_err(located)?
            {
                let path = plan.source.resolve(&found.written);
                match path.metadata().map_err(|cause| located(Error::reading(&path, &cause)))? {
                    found if found.is_dir() => folders::read(&path, &spec.columns, &mut sample)?,
                    _ => tables::read(&path, &spec.columns, &mut sample)?,
                }
            }
        }
        sample.check_blanks_are_unchecked().map_err(located)?;
        sample.leave_out_scored(plan);
        let checked =
            sample.by_class(plan.systems.first().map_or(&[], |system| &system.classes))?;
        if checked.classes.is_empty() {
            let error = Error::input(format!("there is nothing to fit on\n{}", checked.account));
            return Err(located(
                error.help("mark detections as right or wrong, in recordings that are not scored"),
            ));
        }
        if let Some(system) = plan.systems.first()
            && checked.classes.iter().all(|class| class.source.is_none())
        {
            let cause =
                format!("{} has no class {}", system.name, checked.unknown(&system.classes));
            return Err(located(Error::input(cause).help(
                "name another column with `columns.class`, or rename the model's classes with `label_map`",
            )));
        }
        Ok(checked)
    }

    pub fn describe(&self, plan: &Plan, info: &mut RunInfo) {
        info.inputs.push(self.account.clone());
        if plan.suite.dataset.is_none() {
            (info.dataset.name, info.dataset.synthetic) = ("Checked detections".to_owned(), false);
        }
        if plan.suite.dataset.is_some() && self.of_unknown_origin > 0 {
            info.warnings.push(format!(
                "{} checked detections do not name their recording; if they are from scored ones, the thresholds look better than they are",
                self.of_unknown_origin
            ));
        }
        let left_out = self.account.left_out.iter();
        let left_out: Vec<String> =
            left_out.map(|rule| format!("{} {}", rule.count, rule.rule)).collect();
        if !left_out.is_empty() {
            info.warnings.push(format!(
                "thresholds are fitted on {} checked detections; left out: {}",
                self.account.used,
                left_out.join("; ")
            ));
        }
        if let Some(system) = plan.systems.first()
            && self.classes.iter().any(|class| class.source.is_none())
        {
            let unknown = self.unknown(&system.classes);
            info.warnings.push(format!(
                "{} has no class {unknown}, so its ensemble file lacks those thresholds",
                system.name
            ));
        }
    }

    fn unknown(&self, classes: &[String]) -> String {
        let names = ClassNames::new(classes);
        let unknown = self.classes.iter().filter(|class| class.source.is_none());
        list_some(unknown.map(|class| names.describe_unknown(&class.name)), 8)
    }

    /// Each class that was checked, then the dataset's others. Adds the curves to `tables`.
    pub fn fit(
        &self,
        plan: &Plan,
        evaluation: Option<&Evaluation<'_>>,
        target: ThresholdTarget,
        tables: &mut Tables,
    ) -> Vec<FittedClass> {
        let ThresholdTarget::ChanceOfBeingRight(chance) = target else {
            unreachable!("checked detections have no other target");
        };
        let system = plan.systems.first().map_or(UNNAMED_SYSTEM, |system| &system.name);
        let mut columns: Vec<(usize, Option<usize>)> = Vec::new();
        if let Some(Evaluation { evaluated, .. }) = evaluation {
            let with_source = |column| (column, evaluated[0].projection.source(column));
            columns.extend(columns_to_fit(plan).into_iter().map(with_source));
        }
        let mut fitted = Vec::new();
        let mut add = |name: &str, source, column, examples: &[Example]| {
            let result = fit_checked(examples, chance);
            let row = ThresholdRow {
                tuning_detections: result.fit.threshold().map(|at| detections(examples, at)),
                intercept: result.regression.map(|line| line.intercept),
                slope: result.regression.map(|line| line.slope),
                threshold_lo: result.range.map(|range| range.0),
                threshold_hi: result.range.map(|range| range.1),
                ..row_of(system, name, result.fit, examples.len())
            };
            tables.class_curves.extend(curves(&row, examples, &result));
            fitted.push(FittedClass { source, column, row });
        };
        for CheckedClass { name, source, examples } in &self.classes {
            let place = columns.iter().position(|(_, own)| source.is_some() && own == source);
            let column = place.map(|place| columns.remove(place).0);
            add(
                column.map_or(name, |column| &plan.dataset.classes[column]),
                *source,
                column,
                examples,
            );
        }
        for (column, source) in columns {
            add(&plan.dataset.classes[column], source, Some(column), &[]);
        }
        fitted
    }
}

impl Sample {
    /// Some people mark only the right detections, and mean the blanks to be wrong.
    fn check_blanks_are_unchecked(&self) -> Result<()> {
        let blanks = self.account.left_out.iter().find(|own| own.rule == tables::NOT_CHECKED);
        let right = self.detections.iter().filter(|detection| detection.is_right).count();
        let Some(blanks) = blanks.filter(|_| right > 0 && right == self.detections.len()) else {
            return Ok(());
        };
        let cause = format!(
            "{right} detections are marked right and none wrong, so the {} blank ones may be wrong or unchecked",
            blanks.count
        );
        Err(Error::input(cause).help("write `no` for the wrong ones, or delete the unchecked rows"))
    }

    /// A threshold must not be judged on the groups that it was fitted on.
    fn leave_out_scored(&mut self, Plan { dataset, recordings, .. }: &Plan) {
        let groups: HashSet<&String> =
            recordings.readable.iter().map(|recording| &recording.clip.group).collect();
        let clips = dataset.clips.iter().filter(|clip| groups.contains(&clip.group));
        let scored: HashSet<String> = clips.map(|clip| recording_name(&clip.id)).collect();
        let groups: HashSet<String> = groups.iter().map(|group| group.to_lowercase()).collect();
        let is_scored = |one: &mut Detection| {
            one.recording.as_ref().is_some_and(|name| scored.contains(name))
                || one.group.as_ref().is_some_and(|name| groups.contains(&name.to_lowercase()))
        };
        for detection in self.detections.extract_if(.., is_scored) {
            self.account.leave_out("from the group of a scored recording", detection.place);
        }
    }

    /// Two spellings of one of the system's `classes` are one class, and a repeat counts once.
    fn by_class(mut self, classes: &[String]) -> Result<Checked> {
        let names = ClassNames::new(classes);
        let mut by_class = BTreeMap::<String, CheckedClass>::new();
        let (mut groups, mut seen) = (HashMap::<String, u32>::new(), HashMap::new());
        for (index, detection) in self.detections.iter().enumerate() {
            let Detection { place, class, score, is_right, recording, start, group } = detection;
            let source =
                if let [source] = names.find_species(class)[..] { Some(source) } else { None };
            let key = source.map_or(class, |source| &classes[source]).to_lowercase();
            if recording.is_some() && start.is_some() {
                let identity = (key.clone(), recording, start, score.to_bits());
                if let Some(earlier) = seen.insert(identity, detection) {
                    if earlier.is_right != *is_right {
                        let cause = format!(
                            "{} and {place} give one detection of `{class}` two verdicts",
                            earlier.place
                        );
                        return Err(
                            Error::input(cause).help("settle which is right, and remove the other")
                        );
                    }
                    self.account.leave_out("repeating an earlier one", place);
                    continue;
                }
            }
            let group = group.as_ref().or(recording.as_ref()).filter(|name| !name.is_empty());
            let group = group
                .map_or(index as u32, |name| *groups.entry(name.clone()).or_insert(index as u32));
            let new = || CheckedClass { name: class.clone(), source, examples: Vec::new() };
            let example = Example { score: *score, is_true: *is_right, group };
            by_class.entry(key).or_insert_with(new).examples.push(example);
            self.account.used += 1;
        }
        let has_no_origin = |one: &&Detection| one.recording.is_none() && one.group.is_none();
        Ok(Checked {
            of_unknown_origin: self.detections.iter().filter(has_no_origin).count(),
            classes: by_class.into_values().collect(),
            account: self.account,
        })
    }
}

/// A recording's name without its folders, its extension and its letter case.
fn recording_name(path: &str) -> String {
    let name = Path::new(path.rsplit(['/', '\\']).next().unwrap_or(path));
    let is_audio = chorus_audio::decode::is_audio_file(name);
    display_path(&if is_audio { name.with_extension("") } else { name.into() }).to_lowercase()
}

/// The share that is right in bins of about equal counts, and the regression over the scores checked.
fn curves(row: &ThresholdRow, examples: &[Example], fitted: &CheckedFit) -> Vec<ClassCurveRow> {
    let point = |curve, x, y| ClassCurveRow {
        system: row.system.clone(),
        class: row.class.clone(),
        curve,
        x,
        y,
        ..ClassCurveRow::default()
    };
    let mut sorted = examples.to_vec();
    sorted.sort_by(|a, b| a.score.total_cmp(&b.score));
    let (Some(lowest), Some(highest)) = (sorted.first(), sorted.last()) else { return Vec::new() };
    let bins = (sorted.len() / DETECTIONS_PER_BIN).clamp(1, MAX_BINS);
    let bin = |bin: usize| {
        let own = &sorted[bin * sorted.len() / bins..(bin + 1) * sorted.len() / bins];
        let mean = |of: fn(&Example) -> f64| own.iter().map(of).sum::<f64>() / own.len() as f64;
        point(ClassCurve::Checked, mean(|one| one.score.into()), mean(|one| one.is_true.into()))
    };
    let mut points: Vec<ClassCurveRow> = (0..bins).map(bin).collect();
    let Some(regression) = fitted.regression else { return points };
    for step in 0..=REGRESSION_STEPS {
        let share = f32::from(step) / f32::from(REGRESSION_STEPS);
        let score = lowest.score + share * (highest.score - lowest.score);
        let chance = regression.chance_at(score);
        let plain = point(ClassCurve::Regression, score.into(), chance.value);
        points.push(ClassCurveRow { y_lo: Some(chance.lo), y_hi: Some(chance.hi), ..plain });
    }
    points
}
