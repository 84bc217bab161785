//! Refusing the members and averages that give meaningless scores together.

use std::collections::HashMap;

use chorus_core::written::check_range;
use chorus_core::{Activation, Error, Result, list_some};

use crate::member::ResolvedMember;
use crate::{Average, EnsembleSpec, Member};

/// An ensemble whose members have each been checked alone.
pub(crate) struct Combination<'a> {
    pub spec: &'a EnsembleSpec,
    pub members: &'a [Member<'a>],
    pub resolved: &'a [ResolvedMember],
    pub classes: &'a [String],
}

impl Combination<'_> {
    /// Checks the members together, and returns the activation of the ensemble's scores.
    pub fn check(&self) -> Result<Activation> {
        if self.resolved.iter().flat_map(|member| &member.weights).all(|weight| *weight == 0.0) {
            return Err(Error::input("every weight is 0")
                .help("give at least one member a weight above 0")
                .at("members"));
        }
        self.check_spellings()?;
        let all_softmax = self.first_with(Activation::Sigmoid).is_none();
        let compete = all_softmax && self.spec.average != Average::Rank;
        let default = if compete { Activation::Softmax } else { Activation::Sigmoid };
        let activation = self.spec.activation.unwrap_or(default);
        match self.spec.average {
            Average::Logits => self.check_logits()?,
            Average::Power(power) => check_power(power).map_err(|error| error.at("average"))?,
            Average::Min | Average::Max => self.check_unweighted()?,
            Average::Rank if activation == Activation::Softmax => {
                let error = Error::input(
                    "ranks compare windows within a class, so a window's ranks cannot be made into a softmax",
                );
                return Err(error
                    .help("remove `activation`, or use another average")
                    .at("activation"));
            }
            Average::Rank | Average::Probabilities | Average::Geometric | Average::Vote => {}
        }
        if activation == Activation::Softmax {
            self.check_shared_classes()?;
        }
        Ok(activation)
    }

    fn first_with(&self, activation: Activation) -> Option<usize> {
        self.resolved.iter().position(|member| member.activation == activation)
    }

    /// Softmax logits are fixed only up to a constant for each window, which cancels in the
    /// average only if every class gets the same share of it.
    fn check_logits(&self) -> Result<()> {
        let Some(softmax) = self.first_with(Activation::Softmax) else { return Ok(()) };
        let name = |index: usize| self.members[index].name;
        if let Some(index) =
            self.resolved.iter().position(|member| member.has_class.contains(&false))
        {
            let lacking = self
                .classes
                .iter()
                .zip(&self.resolved[index].has_class)
                .filter(|(_, known)| !**known);
            let lacking = list_some(lacking.map(|(class, _)| format!("`{class}`")), 5);
            let error = Error::input(format!(
                "softmax logits cannot be averaged over unequal label sets: they have an arbitrary offset, which would favour some classes, and {} lacks {lacking}",
                name(index)
            ));
            return Err(error.help("use `average = \"probabilities\"`, or give the classes the same names with `label_map`").at("average"));
        }
        if let Some(sigmoid) =
            self.first_with(Activation::Sigmoid).filter(|_| self.spec.activation.is_none())
        {
            let error = Error::input(format!(
                "{} gives softmax logits and {} sigmoid ones, so their average has no activation of its own",
                name(softmax),
                name(sigmoid)
            ));
            return Err(error
                .help("use `average = \"probabilities\"`, or choose one with `activation`")
                .at("average"));
        }
        let is_uneven = |member: &ResolvedMember| {
            member.weights.iter().any(|weight| *weight != member.weights[0])
        };
        match self.resolved.iter().position(is_uneven) {
            Some(index) => {
                let error = Error::input(
                    "softmax logits cannot be weighted by class: they have an arbitrary offset, which would favour some classes",
                );
                Err(error
                    .help("use `average = \"geometric\"`, which removes the offset first")
                    .at(format!("members.{index}.class_weights")))
            }
            None => Ok(()),
        }
    }

    fn check_unweighted(&self) -> Result<()> {
        let mut usual = None;
        let mut differs = |weight: &f64| *weight > 0.0 && *usual.get_or_insert(*weight) != *weight;
        match self.resolved.iter().position(|member| member.weights.iter().any(&mut differs)) {
            Some(index) => {
                let error = Error::input(format!(
                    "`{}` picks one member's score, so unequal weights would do nothing",
                    self.spec.average
                ));
                Err(error
                    .help(
                        "remove the weights, or use a power mean such as `average = { power = 4 }`",
                    )
                    .at(format!("members.{index}.weight")))
            }
            None => Ok(()),
        }
    }

    /// A softmax member always names one of its own classes, however foreign the sound.
    fn check_shared_classes(&self) -> Result<()> {
        let members_with =
            |class: usize| self.resolved.iter().filter(|member| member.has_class[class]).count();
        let is_apart = |member: &ResolvedMember| {
            member.activation == Activation::Softmax
                && (0..self.classes.len())
                    .all(|class| !member.has_class[class] || members_with(class) == 1)
        };
        match self.resolved.iter().position(is_apart).filter(|_| self.resolved.len() > 1) {
            Some(index) => {
                let name = self.members[index].name;
                let error = Error::input(format!(
                    "{name} shares no class with another member, so its softmax scores cannot compete with theirs"
                ));
                let help = "join the names with `label_map`, or set `activation = \"sigmoid\"` to keep the scores side by side";
                Err(error.help(help).at(format!("members.{index}")))
            }
            None => Ok(()),
        }
    }

    /// `Gryllus_campestris` beside `gryllus campestris` would quietly split one class in two.
    fn check_spellings(&self) -> Result<()> {
        let mut seen: HashMap<String, usize> = HashMap::new();
        for (column, class) in self.classes.iter().enumerate() {
            let plain = class.to_lowercase().replace([' ', '_'], "");
            let earlier = *seen.entry(plain).or_insert(column);
            // A member that has both tells them apart, as with the song types `a` and `A`.
            if self
                .resolved
                .iter()
                .any(|member| member.has_class[earlier] && member.has_class[column])
            {
                continue;
            }
            let index = self
                .resolved
                .iter()
                .position(|member| member.has_class[column])
                .unwrap_or_default();
            let (name, other) = (self.members[index].name, &self.classes[earlier]);
            let error = Error::input(format!(
                "{name} has the class `{class}`, which another member spells `{other}`"
            ));
            let help = format!(
                "join them with `label_map = {{ {class:?} = {other:?} }}`, or map one to a clearly different name"
            );
            return Err(error.help(help).at(format!("members.{index}")));
        }
        Ok(())
    }
}

fn check_power(power: f64) -> Result<()> {
    // Within these bounds the powers of all scores above 1e-30 fit an f64.
    check_range("the power", power, -10.0..=10.0)?;
    if power.abs() < 0.001 {
        return Err(Error::input("a power mean is not defined at 0")
            .help("use `average = \"geometric\"`, which is its limit at 0"));
    }
    Ok(())
}
