//! A member's place in an ensemble: its classes, weights and temperature.

use std::borrow::Cow;
use std::collections::HashMap;

use chorus_core::written::check_range;
use chorus_core::{Activation, Error, Logits, Matrix, Result, Span};

use crate::align::{Blend, Regridded, regrid};
use crate::checks::{FACTORS, columns_of};
use crate::shifts::check_shifts;
use crate::{Average, MemberSpec, Pooling, Track};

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
        columns_of(spec.label_map.keys(), member.classes, member.name)
            .map_err(|error| error.at("label_map"))?;
        if let Some((class, _)) = spec.label_map.iter().find(|(_, name)| name.trim().is_empty()) {
            let error = Error::input(format!("`{class}` is mapped to an empty name"));
            return Err(error
                .help("give it a name; `class_weights` with 0 silences a class")
                .at("label_map"));
        }
        let column_of = |class: &String| {
            let name = spec.label_map.get(class).unwrap_or(class);
            *self.columns.entry(name.clone()).or_insert_with(|| {
                self.classes.push(name.clone());
                self.classes.len() - 1
            })
        };
        Ok(member.classes.iter().map(column_of).collect())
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
        let columns = (!columns.iter().copied().eq(0..classes.len())).then_some(columns);
        Ok(Self {
            activation: member.activation,
            has_class,
            weights,
            temperature: spec.temperature as f32,
            columns,
        })
    }

    /// The member's scores in the form that `average` reads, on the ensemble's columns and grid.
    pub fn view<'a>(&self, track: &'a Track, average: Average, grid: &[Span]) -> Regridded<'a> {
        // Ranks read sigmoid logits, which keep apart the scores that f32 would round to 1.
        let as_logits = average == Average::Logits
            || (average == Average::Rank && self.activation == Activation::Sigmoid);
        let mut scores = self.with_temperature(track, as_logits);
        assert_eq!(
            scores.column_count(),
            self.columns.as_ref().map_or(self.has_class.len(), Vec::len),
            "a track needs its member's classes"
        );
        if let Some(columns) = &self.columns {
            scores = Cow::Owned(self.relabel(&scores, columns, as_logits));
        }
        regrid(scores, track.windows(), Blend::of(track, self.activation), grid)
    }

    fn with_temperature<'a>(&self, track: &'a Track, as_logits: bool) -> Cow<'a, Matrix> {
        if self.temperature == 1.0 {
            return Cow::Borrowed(track.scores(as_logits));
        }
        let mut logits = track.logits().0.clone();
        logits.values_mut().iter_mut().for_each(|logit| *logit /= self.temperature);
        Cow::Owned(if as_logits { logits } else { self.activation.apply(Logits(logits)).0 })
    }

    /// Classes that share a name merge: softmax probabilities add up, and sigmoid takes the highest.
    fn relabel(&self, scores: &Matrix, columns: &[usize], as_logits: bool) -> Matrix {
        let merge: fn(f32, f32) -> f32 = match (self.activation, as_logits) {
            (Activation::Sigmoid, _) => f32::max,
            (Activation::Softmax, false) => |a, b| (a + b).min(1.0),
            (Activation::Softmax, true) => |a, b| a.max(b) + (-(a - b).abs()).exp().ln_1p(),
        };
        let mut taken = vec![false; self.has_class.len()];
        let repeats: Vec<bool> =
            columns.iter().map(|column| std::mem::replace(&mut taken[*column], true)).collect();
        let mut relabelled = Matrix::zeros(scores.row_count(), self.has_class.len());
        for (into, row) in relabelled.rows_mut().zip(scores.rows()) {
            for ((column, repeat), value) in columns.iter().zip(&repeats).zip(row) {
                into[*column] = if *repeat { merge(into[*column], *value) } else { *value };
            }
        }
        relabelled
    }
}
