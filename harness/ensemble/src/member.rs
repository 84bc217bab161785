//! A member's place in an ensemble: its classes, weights and temperature.

use std::borrow::Cow;
use std::collections::HashMap;

use chorus_core::written::check_range;
use chorus_core::{Activation, Error, Logits, MatrixOf, Probabilities, Result, Score, Span};

use crate::ClassNames;
use crate::align::{Blend, Regridded, regrid};
use crate::checks::{FACTORS, columns_of};
use crate::rows::Value;
use crate::shifts::check_shifts;
use crate::{MemberSpec, Pooling, Track};

/// A member, as its own card or ensemble file describes it.
#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    /// For messages.
    pub name: &'a str,
    /// The columns of its tracks.
    pub classes: &'a [String],
    pub activation: Activation,
    /// The pooling that its file names, if it names one.
    pub pooling: Option<Pooling>,
    /// By class, as [`Combiner::thresholds`](crate::Combiner::thresholds) gives them; empty for a model.
    pub thresholds: &'a [Option<f32>],
}

/// The ensemble's classes, in the order that members bring them.
#[derive(Default)]
pub(crate) struct ClassIndex {
    pub classes: Vec<String>,
    columns: HashMap<String, usize>,
}

impl ClassIndex {
    /// Adds a member's classes, and gives the ensemble's column for each.
    pub fn add(&mut self, spec: &MemberSpec, member: &Member<'_>) -> Result<Vec<usize>> {
        let mapped = columns_of(spec.label_map.keys(), member.classes, member.name)
            .map_err(|error| error.at("label_map"))?;
        if let Some((class, _)) = spec.label_map.iter().find(|(_, name)| name.trim().is_empty()) {
            let error = Error::input(format!("`{class}` is mapped to an empty name"));
            return Err(error
                .help("give it a name; `class_weights` with 0 silences a class")
                .at("label_map"));
        }
        let mut names = Cow::Borrowed(member.classes);
        for (column, name) in mapped.into_iter().zip(spec.label_map.values()) {
            names.to_mut()[column].clone_from(name);
        }
        // `Tawny Owl` joins an earlier member's `Strix aluco_Tawny Owl`.
        let is_new = |name: &String| !self.columns.contains_key(name);
        let joined = match !self.classes.is_empty() && names.iter().any(is_new) {
            true => ClassNames::new(&self.classes).pair_with(&names),
            false => vec![None; names.len()],
        };
        let column_of = |(name, joined): (&String, Option<usize>)| {
            joined.unwrap_or_else(|| {
                *self.columns.entry(name.clone()).or_insert_with(|| {
                    self.classes.push(name.clone());
                    self.classes.len() - 1
                })
            })
        };
        Ok(names.iter().zip(joined).map(column_of).collect())
    }
}

/// A member, checked and laid out in the ensemble's columns.
#[derive(Debug, Clone)]
pub(crate) struct ResolvedMember {
    pub activation: Activation,
    /// By the ensemble's column.
    pub has_class: Vec<bool>,
    /// By the ensemble's column; 0 for a class that the member does not know.
    pub weights: Vec<f64>,
    /// The member's own, by the ensemble's column and after the temperature; empty if it has none.
    pub thresholds: Vec<Option<f32>>,
    temperature: f32,
    /// The ensemble's column for each of the member's; `None` if they are the same.
    columns: Option<Vec<usize>>,
}

impl ResolvedMember {
    pub fn new(
        spec: &MemberSpec,
        member: &Member<'_>,
        columns: Vec<usize>,
        classes: &[String],
    ) -> Result<Self> {
        check_range("a weight", spec.weight, FACTORS).map_err(|error| error.at("weight"))?;
        check_range("a temperature", spec.temperature, 0.001..=1000.0)
            .map_err(|error| error.at("temperature"))?;
        check_shifts(&spec.shifts).map_err(|error| error.at("shifts"))?;
        let mut has_class = vec![false; classes.len()];
        columns.iter().for_each(|column| has_class[*column] = true);
        let mut weights: Vec<f64> =
            has_class.iter().map(|known| if *known { spec.weight } else { 0.0 }).collect();
        if !spec.class_weights.is_empty() {
            let own: Vec<String> = columns.iter().map(|column| classes[*column].clone()).collect();
            let named = columns_of(spec.class_weights.keys(), &own, member.name)
                .map_err(|error| error.at("class_weights"))?;
            for (index, factor) in named.into_iter().zip(spec.class_weights.values()) {
                check_range("a weight", *factor, FACTORS)
                    .map_err(|error| error.at(&own[index]).at("class_weights"))?;
                weights[columns[index]] *= factor;
            }
        }
        let thresholds = carry_thresholds(member, spec.temperature as f32, &columns, classes.len());
        let columns = (!columns.iter().copied().eq(0..classes.len())).then_some(columns);
        Ok(Self {
            activation: member.activation,
            has_class,
            weights,
            thresholds,
            temperature: spec.temperature as f32,
            columns,
        })
    }

    /// The member's logits on the ensemble's columns and grid.
    pub fn logits<'a>(&self, track: &'a Track, grid: &[Span]) -> Regridded<'a, f32> {
        let logits = match self.tempered(track) {
            Some(Logits(logits)) => Cow::Owned(logits),
            None => Cow::Borrowed(&track.logits().0),
        };
        let merge: fn(f32, f32) -> f32 = match self.activation {
            Activation::Sigmoid => f32::max,
            Activation::Softmax => |a, b| match (a, b) {
                (Logits::OF_ZERO, only) | (only, Logits::OF_ZERO) => only,
                _ => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
            },
        };
        regrid(
            self.relabel(logits, merge),
            track.windows(),
            Blend::of(track, self.activation),
            grid,
        )
    }

    /// The member's probabilities on the ensemble's columns and grid.
    pub fn scores<'a>(&self, track: &'a Track, grid: &[Span]) -> Regridded<'a, Score> {
        let scores = match self.tempered(track) {
            Some(logits) => Cow::Owned(self.activation.apply(&logits).matrix),
            None => Cow::Borrowed(&track.probabilities().matrix),
        };
        let merges = |columns: &&Vec<usize>| {
            columns.len() > self.has_class.iter().filter(|has| **has).count()
        };
        let scores = match self.columns.as_ref().filter(merges) {
            Some(columns) if self.activation == Activation::Softmax => {
                Cow::Owned(add_up(&scores, columns, self.has_class.len()))
            }
            _ => self.relabel(scores, Score::max),
        };
        regrid(scores, track.windows(), Blend::of(track, self.activation), grid)
    }

    fn tempered(&self, track: &Track) -> Option<Logits> {
        (self.temperature != 1.0).then(|| {
            let mut logits = track.logits().clone();
            logits.divide(self.temperature);
            logits
        })
    }

    /// Moves scores to the ensemble's columns. `merge` joins the classes that share a name there.
    fn relabel<'a, T: Value>(
        &self,
        scores: Cow<'a, MatrixOf<T>>,
        merge: impl Fn(T, T) -> T,
    ) -> Cow<'a, MatrixOf<T>> {
        assert_eq!(
            scores.column_count(),
            self.columns.as_ref().map_or(self.has_class.len(), Vec::len),
            "a track needs its member's classes"
        );
        let Some(columns) = &self.columns else { return scores };
        let mut taken = vec![false; self.has_class.len()];
        let repeats: Vec<bool> =
            columns.iter().map(|column| std::mem::replace(&mut taken[*column], true)).collect();
        let mut relabelled = MatrixOf::zeros(scores.row_count(), self.has_class.len());
        for (into, row) in relabelled.rows_mut().zip(scores.rows()) {
            for ((column, repeat), value) in columns.iter().zip(&repeats).zip(row) {
                into[*column] = if *repeat { merge(into[*column], *value) } else { *value };
            }
        }
        Cow::Owned(relabelled)
    }
}

/// Softmax probabilities in the ensemble's `columns`, where those that share one add up.
fn add_up(scores: &MatrixOf<Score>, columns: &[usize], classes: usize) -> MatrixOf<Score> {
    const ROUNDING: f64 = 1e-6;
    let (mut added, mut sums) = (MatrixOf::zeros(scores.row_count(), classes), vec![0.0; classes]);
    for (into, row) in added.rows_mut().zip(scores.rows()) {
        sums.fill(0.0);
        columns.iter().zip(row).for_each(|(column, score)| sums[*column] += score.value());
        // Only the other classes can tell how far a sum is from 1, unless rules have removed some.
        if (sums.iter().sum::<f64>() - 1.0).abs() < ROUNDING {
            Score::share_out(&sums, into);
        } else {
            into.iter_mut().zip(&sums).for_each(|(score, sum)| *score = Score::new(*sum));
        }
    }
    added
}

/// A member's thresholds in the ensemble's `columns`. Classes that merge take the lowest of theirs.
fn carry_thresholds(
    member: &Member<'_>,
    temperature: f32,
    columns: &[usize],
    classes: usize,
) -> Vec<Option<f32>> {
    let tempered = |threshold: f32| {
        if temperature == 1.0 || member.activation == Activation::Softmax {
            return threshold;
        }
        let mut logits = Activation::Sigmoid.invert(&Probabilities::new(1, vec![threshold.into()]));
        logits.divide(temperature);
        Activation::Sigmoid.apply(&logits).row(0)[0].to_f32()
    };
    let mut carried = vec![None; if member.thresholds.is_empty() { 0 } else { classes }];
    for (column, threshold) in columns.iter().zip(member.thresholds) {
        let both = carried[*column].into_iter().chain(threshold.map(tempered));
        carried[*column] = both.reduce(f32::min);
    }
    carried
}
