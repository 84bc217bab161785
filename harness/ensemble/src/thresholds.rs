//! The scores from which an ensemble's classes are present.

use std::borrow::Cow;

use chorus_core::{Activation, MatrixOf, Probabilities, Score, Thresholds};

use crate::align::Regridded;
use crate::average::{average_logits, average_scores};
use crate::member::ResolvedMember;
use crate::rows::Value;
use crate::{Average, Rules};

/// Each class's threshold from the ensemble's own rules, or else from its members'.
pub(crate) fn resolve(rules: &Rules, average: Average, members: &[ResolvedMember]) -> Thresholds {
    let inherited = inherit(average, members);
    let of_class = |class: usize| rules.threshold(class).or_else(|| *inherited.get(class)?);
    let thresholds: Thresholds = (0..members[0].weights.len()).map(of_class).collect();
    if thresholds.iter().any(Option::is_some) { thresholds } else { Thresholds::default() }
}

/// Sets each score below its class's own threshold to 0, as a `threshold` rule with `after_pooling` asks.
pub fn drop_absent(answers: &mut Probabilities) {
    for row in 0..answers.row_count() {
        for class in 0..answers.column_count() {
            if !answers.is_present(row, class, 0.0) {
                answers.row_mut(row)[class] = Score::ZERO;
            }
        }
    }
}

/// Averages the members' thresholds as their scores are averaged, so that a class that all members
/// find is present. A member without one counts with a half. Votes and ranks are on a scale of
/// their own, and inherit none.
fn inherit(average: Average, members: &[ResolvedMember]) -> Vec<Option<f32>> {
    if matches!(average, Average::Vote | Average::Rank)
        || members.iter().all(|member| member.thresholds.is_empty())
    {
        return Vec::new();
    }
    let classes = members[0].weights.len();
    let own =
        |member: &ResolvedMember, class: usize| member.thresholds.get(class).copied().flatten();
    let rows = members.iter().map(|member| {
        let row = (0..classes).map(|class| own(member, class).map_or(Score::HALF, Score::from));
        Probabilities::new(classes, row.collect())
    });
    let resolved: Vec<&ResolvedMember> = members.iter().collect();
    let averaged = if average == Average::Logits {
        let views: Vec<_> = rows.map(|row| view(Activation::Sigmoid.invert(&row).0)).collect();
        Activation::Sigmoid.apply(&average_logits(&resolved, &views)).matrix
    } else {
        average_scores(average, &resolved, &rows.map(|row| view(row.matrix)).collect::<Vec<_>>())
    };
    let of_class = |(class, threshold): (usize, &Score)| {
        let sets_one =
            |member: &ResolvedMember| member.weights[class] > 0.0 && own(member, class).is_some();
        members.iter().any(sets_one).then(|| threshold.to_f32())
    };
    averaged.row(0).iter().enumerate().map(of_class).collect()
}

fn view<T: Value>(row: MatrixOf<T>) -> Regridded<'static, T> {
    Regridded { scores: Cow::Owned(row), uncovered: Vec::new() }
}
