//! Cascades: an ensemble run in stages, which a window leaves as soon as its answer is safe.
//!
//! `spec` is the file, this module checks it, `stop` says when an answer is safe, and `run` takes a
//! recording through the stages. Nothing here runs a model: the same code steers the engines and
//! simulates a cascade on stored outputs.

mod run;
mod spec;
mod stop;

use std::collections::{HashMap, HashSet};

use chorus_core::written::{check_range, within};
use chorus_core::{Activation, Error, Result};

pub use self::run::{Input, Needed, StageTracks};
pub use self::spec::{Answer, CascadeSpec, Per, StageSpec};
pub use self::stop::StopRule;
use crate::member::ResolvedMember;
use crate::rules::by_class;
use crate::{Combiner, EnsembleSpec, Member, MemberSpec, Rules};

/// Every stage is a pass over a recording.
const MAX_STAGES: usize = 256;

/// A checked cascade, which turns its stages' tracks into its own.
#[derive(Debug, Clone)]
pub struct Cascade {
    combiner: Combiner,
    per: Per,
    answer: Answer,
    /// By class, the logit from which it is called.
    thresholds: Vec<Option<f32>>,
    /// The rules under which margins are measured.
    graded_rules: Rules,
    /// The written stages, and then the last, in which every member is itself.
    stages: Vec<Stage>,
}

#[derive(Debug, Clone)]
struct Stage {
    /// What is averaged once it has run, in the order of the members.
    terms: Vec<(Input, ResolvedMember)>,
    /// The stand-in whose logits are mixed in, with its share.
    stand_in: Option<(Input, ResolvedMember, f32)>,
    /// The temperature and each class's offset, unless they change nothing.
    calibration: Option<(f32, Vec<f32>)>,
    stop: StopRule,
}

impl Cascade {
    /// Checks the whole file. `others` describes the `model` of each stage that has one, in order.
    ///
    /// # Panics
    /// If `spec` has no cascade, or `members` and `others` do not match it.
    pub fn new(spec: &EnsembleSpec, members: &[Member<'_>], others: &[Member<'_>]) -> Result<Self> {
        let cascade = spec.cascade.as_ref().expect("the ensemble has a cascade");
        let combiner = Combiner::new(spec, members)?;
        cascade.check(&spec.members).map_err(|error| error.at("cascade"))?;
        if combiner.needs_all_recordings() {
            return Err(Error::input("a cascade cannot average ranks, which need every score")
                .help("use another average, or remove [cascade]")
                .at("average"));
        }
        let answer = cascade.answer.unwrap_or(match combiner.activation() {
            Activation::Softmax => Answer::Top,
            Activation::Sigmoid => Answer::Calls,
        });
        let (mut others, mut stages) = (others.iter(), Vec::new());
        let mut latest: Vec<Option<(Input, ResolvedMember)>> = vec![None; members.len()];
        let mut stand_in = None;
        for (index, written) in cascade.stages.iter().enumerate() {
            let at = |error: Error| error.at(index).at("stage").at("cascade");
            let other = written.model.as_ref().map(|_| others.next().expect("one for each"));
            let member = written.member_index(&spec.members);
            let resolved = match (other, member) {
                (Some(other), _) => resolve_other(other, member, spec, &combiner)
                    .map_err(|error| at(error.at("model")))?,
                (None, _) => combiner.resolved()[member.expect("the stage was checked")].clone(),
            };
            let input =
                written.exact_member(&spec.members).map_or(Input::Stage(index), Input::Member);
            let terms = match member {
                Some(member) => {
                    latest[member] = Some((input, resolved));
                    latest.iter().flatten().cloned().collect()
                }
                None => vec![stand_in.insert((input, resolved)).clone()],
            };
            let share = written.stand_in_share as f32;
            let stand_in = stand_in.as_ref().filter(|_| share > 0.0);
            let stand_in = stand_in.map(|(input, model)| (*input, model.clone(), share));
            let stage = Stage::new(written, terms, &combiner, answer).map_err(at)?;
            stages.push(Stage { stand_in, ..stage });
        }
        let whole =
            combiner.weighted().map(|(index, member)| (Input::Member(index), member.clone()));
        stages.push(Stage::new(&StageSpec::default(), whole.collect(), &combiner, answer)?);

        let default = (answer == Answer::Calls).then_some(0.5);
        let threshold = |class: usize| {
            let own = combiner.thresholds().get(class).copied().flatten();
            own.map(f64::from).or(cascade.threshold).or(default).map(stop::logit)
        };
        Ok(Self {
            per: cascade.per,
            answer,
            thresholds: (0..combiner.classes().len()).map(threshold).collect(),
            graded_rules: combiner.rules().without_cuts(),
            stages,
            combiner,
        })
    }

    /// The number of written stages, which is also the index of the last one that they imply.
    pub fn written_stages(&self) -> usize {
        self.stages.len() - 1
    }

    /// The members that are left for that last stage.
    pub fn last_members(&self) -> impl Iterator<Item = usize> {
        let before = &self.stages[self.written_stages() - 1];
        let has_run =
            |member: &usize| before.terms.iter().any(|term| term.0 == Input::Member(*member));
        self.combiner.weighted().map(|(member, _)| member).filter(move |member| !has_run(member))
    }

    pub fn stop_rule(&self, stage: usize) -> &StopRule {
        &self.stages[stage].stop
    }
}

impl CascadeSpec {
    /// Checks all that needs no model. Errors name their key, such as `stage.1.member`.
    pub fn check(&self, members: &[MemberSpec]) -> Result<()> {
        if let Some(threshold) = self.threshold {
            within("threshold", threshold, 0.0..=1.0)?;
        }
        if !(1..=MAX_STAGES).contains(&self.stages.len()) {
            return Err(Error::input(format!("the cascade has {} stages", self.stages.len()))
                .help(format!(
                    "give from 1 to {MAX_STAGES}, such as `{{ member = 1, margin = 2 }}`"
                ))
                .at("stage"));
        }
        (0..self.stages.len()).try_for_each(|index| {
            check_stage(&self.stages[index], &self.stages[..index], members)
                .map_err(|error| error.at(index).at("stage"))
        })
    }
}

fn check_stage(stage: &StageSpec, earlier: &[StageSpec], members: &[MemberSpec]) -> Result<()> {
    let refuse = |cause: String, help: &str| Err(Error::input(cause).help(help).at("member"));
    within("stand_in_share", stage.stand_in_share, 0.0..=1.0)?;
    let follows_stand_in = earlier.first().is_some_and(|first| first.member.is_none());
    if stage.stand_in_share > 0.0 && !(stage.member.is_some() && follows_stand_in) {
        return Err(Error::input("`stand_in_share` is for a member's stage after a stand-in")
            .help("remove it, or start the cascade with a stage that has `model` and no `member`")
            .at("stand_in_share"));
    }
    let Some(number) = stage.member else {
        if stage.model.is_none() {
            return Err(Error::input("a stage needs `member` or `model`")
                .help("`member = 1` runs the first of the ensemble's members"));
        }
        if earlier.iter().any(|stage| stage.member.is_some()) {
            return Err(Error::input("a stand-in for the ensemble must come before its members")
                .help("move this stage up, or say with `member` whose place the model takes")
                .at("model"));
        }
        return Ok(());
    };
    let Some(index) = stage.member_index(members) else {
        let help = format!("members are counted from 1, and there are {}", members.len());
        return refuse(format!("there is no member {number}"), &help);
    };
    if earlier.iter().any(|stage| stage.exact_member(members) == Some(index)) {
        return refuse(
            format!("an earlier stage has run member {number} as it is written"),
            "remove one of the two, or give the earlier one another `model` or `precision`",
        );
    }
    Ok(())
}

impl Stage {
    fn new(
        spec: &StageSpec,
        terms: Vec<(Input, ResolvedMember)>,
        combiner: &Combiner,
        answer: Answer,
    ) -> Result<Self> {
        if terms.iter().any(|(_, term)| term.weights.iter().all(|weight| *weight == 0.0)) {
            return Err(Error::input("this member has a weight of 0, so it would add nothing")
                .help("remove the stage")
                .at("member"));
        }
        let classes = combiner.classes();
        check_range("a temperature", spec.temperature, 0.001..=1000.0)
            .map_err(|error| error.at("temperature"))?;
        let offsets = by_class("an offset", &spec.class_offsets, 0.0, -100.0..=100.0, classes)
            .map_err(|error| error.at("class_offsets"))?;
        let is_plain = spec.temperature == 1.0 && spec.class_offsets.is_empty();
        Ok(Self {
            terms,
            stand_in: None,
            calibration: (!is_plain).then_some((spec.temperature as f32, offsets)),
            stop: StopRule::new(spec, classes, answer)?,
        })
    }
}

/// Lays out a model that takes the place of a `member`, or else of the whole ensemble.
fn resolve_other(
    other: &Member<'_>,
    member: Option<usize>,
    spec: &EnsembleSpec,
    combiner: &Combiner,
) -> Result<ResolvedMember> {
    let (classes, alone) = (combiner.classes(), MemberSpec::default());
    let (written, whose, activation) = match member {
        Some(index) => (&spec.members[index], "its member", combiner.resolved()[index].activation),
        None => (&alone, "the ensemble", combiner.activation()),
    };
    let (name, help) = (other.name, "a model can only take the place of one with the same outputs");
    if other.activation != activation {
        return Err(Error::input(format!("{name} has another activation than {whose}")).help(help));
    }
    let is_wanted = |class: &usize| member.is_none_or(|m| combiner.resolved()[m].has_class[*class]);
    let wanted: HashMap<&String, usize> =
        (0..classes.len()).filter(is_wanted).map(|class| (&classes[class], class)).collect();
    let column = |class: &String| {
        wanted.get(written.label_map.get(class).unwrap_or(class)).copied().ok_or_else(|| {
            Error::input(format!("{name} has the class `{class}`, which {whose} lacks")).help(help)
        })
    };
    let columns = other.classes.iter().map(column).collect::<Result<Vec<_>>>()?;
    let found: HashSet<usize> = columns.iter().copied().collect();
    if let Some(lacking) = wanted.values().filter(|class| !found.contains(class)).min() {
        let cause = format!("{name} lacks the class `{}`, which {whose} has", classes[*lacking]);
        return Err(Error::input(cause).help(help));
    }
    ResolvedMember::new(written, other, columns, classes)
}
