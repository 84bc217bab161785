//! The steps from one system to its faster form.

use std::path::Path;
use std::time::Instant;

use chorus_core::{Error, Result};
use chorus_dataset::Recording;
use chorus_ensemble::Per;
use chorus_model::System;
use chorus_optimize::{Certified, Division, Form, Judge, Offer, Outputs, Target, choose};
use chorus_record::{LEAST_SPEEDUP, OptimizeOutcome, OptimizeRow, RunInfo};

use super::answers::{Bounded, Reader};
use super::candidate::{Candidate, LIKELY_REACH, Setup};
use super::engines::Engines;
use super::offers::Offers;
use super::original::Original;
use super::parts::Parts;
use super::race::Race;
use super::rungs::{Proposal, Rungs};
use super::simulation::{Clock, Heard, hear};
use super::student::{self, Lesson};
use super::trade_offs::TradeOffs;
use super::written::Fast;
use crate::Plan;
use crate::suite::optimize::OptimizeSpec;

/// An estimate knows nothing of members that must score a whole recording or none, so a race confirms it.
const SECONDS_TO_CONFIRM: f64 = 2.0;
const SECONDS_TO_MEASURE: f64 = 20.0;

pub struct Search<'a> {
    original: Original<'a>,
    spec: &'a OptimizeSpec,
    parts: &'a Parts,
    reader: Reader<'a>,
    info: &'a mut RunInfo,
    started: Instant,
}

impl<'a> Search<'a> {
    pub fn new(
        plan: &'a Plan,
        spec: &'a OptimizeSpec,
        parts: &'a Parts,
        system: &System,
        info: &'a mut RunInfo,
    ) -> Result<Self> {
        let (started, reader) = (Instant::now(), Reader::new(plan, system)?);
        Ok(Self { original: Original::load(plan, system)?, spec, parts, reader, info, started })
    }

    pub fn run(self, out: &Path) -> Result<Fast> {
        let Self { original, spec, parts, reader, info, started } = self;
        let (plan, max_changed) = (original.plan, spec.max_changed);
        let row = OptimizeRow {
            system: original.system().name.clone(),
            backend: original.classifier.backend(),
            max_changed,
            groups: parts.groups,
            ..OptimizeRow::default()
        };
        let mut fast = Fast::unchanged(&original, row, out)?;
        let target = match parts.division {
            Division::Parts { tightest_bound, .. } => Target { max_changed, tightest_bound },
            Division::TooFew { needed, tightest_bound } => {
                fast.row.outcome = OptimizeOutcome::TooLittleData;
                fast.row.groups_needed = Some(needed);
                fast.row.possible_limit = Some(tightest_bound).filter(|limit| *limit <= 0.5);
                return Ok(fast);
            }
        };

        let folder = tempfile::Builder::new().prefix("chorus-optimize-").tempdir();
        let folder = folder.map_err(|cause| Error::writing(&std::env::temp_dir(), cause))?;
        let mut offers =
            Offers::new(&original, Engines::new(&original, parts.recordings()), folder.path());
        let (choosing, heard) = gather(&mut offers, spec, parts, info)?;
        let candidates = &offers.candidates;
        let as_written =
            candidates.iter().filter(|own| own.is_exact).map(|own| own.setups[0].seconds);
        let inference: f64 = as_written.sum();
        let clock = Clock::new(inference, original.overhead(&choosing)?);

        let answers = heard.iter().flat_map(|own| reader.bounded_answers(own, &own.original));
        fast.background = reader.background(Vec::from_iter(answers).iter());
        let job = parts.recordings().count();
        let offer = offer(&original, &reader, candidates, &heard, clock, job);
        let outputs: Vec<Outputs> = heard.into_iter().map(|heard| heard.outputs).collect();
        let ladder =
            plan.env.while_waiting("choosing the stages", || choose(&offer, &outputs, target))?;
        drop(outputs);

        let rungs = Rungs {
            original: &original,
            reader: &reader,
            candidates,
            offer: &offer,
            ladder: &ladder,
        };
        let verdict = rungs.certify(parts, fast.background.as_ref(), max_changed, info)?;
        fast.row.certifying_groups = verdict.judge.unchanged().all.groups();
        let cascade = verdict
            .passed
            .as_ref()
            .map(|(passed, exits)| rungs.proposal(passed.rung, exits, clock, job));
        let engines = on_best_engines(&original, candidates, inference, clock, job);
        // A cascade changes answers, so it must clearly beat the engines alone.
        let cascade = cascade.filter(|cascade| cascade.speedup > 1.05 * engines.speedup);

        let mut winner = None;
        for proposal in
            cascade.into_iter().chain([engines]).filter(|own| own.speedup >= LEAST_SPEEDUP)
        {
            let system = original.read(proposal.spec.clone())?;
            let (classifier, start_up) = original.load_timed(&system)?;
            let race = Race {
                plan,
                original: &original.classifier,
                fast: &classifier,
                seconds_each: clock.original,
            };
            if race.run(&verdict.recordings, SECONDS_TO_CONFIRM)?.figure.value >= LEAST_SPEEDUP {
                winner = Some((proposal.stages, classifier, start_up));
                break;
            }
        }
        fast.row.search_seconds = started.elapsed().as_secs_f64();

        // Nothing is chosen from here on.
        let stages = winner.as_ref().map_or(&[][..], |(stages, ..)| stages);
        let certified =
            verdict.passed.as_ref().map(|(passed, _)| passed).filter(|_| !stages.is_empty());
        let trade_offs =
            TradeOffs { rungs: &rungs, clock, job, written: certified.map(|own| own.rung) };
        let (scored, rows) = trade_offs.measure(info)?;
        (fast.tables.trade_offs, fast.tables.forms) = (rows, offers.rows(stages));
        fast.tables.layers.clone_from(&offers.layers);
        let Some((_, classifier, start_up)) = &winner else { return Ok(fast) };

        let race = Race {
            plan,
            original: &original.classifier,
            fast: classifier,
            seconds_each: clock.original,
        };
        fast.speedup = plan
            .env
            .while_waiting("measuring the speed-up", || race.run(&scored, SECONDS_TO_MEASURE))?;
        fast.row.fast_start_up_seconds = Some(*start_up);
        fast.row.start_up_seconds = Some(original.load_timed(original.system())?.1);
        fast.row.outcome = OptimizeOutcome::EnginesOnly;
        if let Some(certified) = certified {
            note_certificate(&mut fast, certified, &verdict.judge, &reader);
        }
        let system = classifier.system.clone();
        drop(offers);
        fast.replace(system, folder)?;
        Ok(fast)
    }
}

/// Makes and times the candidates, and scores the recordings to choose on with each.
fn gather<'r>(
    offers: &mut Offers<'_>,
    spec: &OptimizeSpec,
    parts: &'r Parts,
    info: &mut RunInfo,
) -> Result<(Vec<&'r Recording>, Vec<Heard>)> {
    let (original, env) = (offers.original, &offers.original.plan.env);
    let recordings = Vec::from_iter(&parts.choosing.readable);
    for member in original.weighted_members() {
        let doing = format!("trying the forms of {}", original.members[member][0].system.name);
        env.while_waiting(&doing, || offers.add_member(member, spec, &recordings))?;
    }
    let all = Vec::from_iter(0..offers.candidates.len());
    let (recordings, mut heard) =
        hear(original, (&offers.candidates, &all), &parts.choosing, info, |heard| heard)?;
    let lessons = recordings.iter().zip(&mut heard).map(|(recording, heard)| Lesson {
        recording,
        group: parts.group_of(recording),
        outputs: &mut heard.outputs,
    });
    student::add(offers, &mut Vec::from_iter(lessons))?;
    Ok((recordings, heard))
}

/// Loading is charged as if the system were to score a `job` of so many recordings.
fn offer<'a>(
    original: &'a Original<'_>,
    reader: &Reader<'_>,
    candidates: &'a [Candidate],
    heard: &[Heard],
    clock: Clock,
    job: usize,
) -> Offer<'a> {
    let pools_windows = Bounded::of(original.plan) == Bounded::Clips
        && heard.iter().any(|heard| heard.original.windows().len() > 1);
    let per = if pools_windows { Per::Clip } else { Per::Window };
    let (cascade, only_class) = reader.protected(per);
    let form = |candidate: &'a Candidate| {
        let setup = candidate.best_setup(LIKELY_REACH, job);
        Form {
            stage: candidate.stage.clone(),
            described: candidate.copies[0].system.described(),
            seconds: setup.seconds + clock.features_of(setup),
            start_up: if candidate.is_exact { 0.0 } else { setup.start_up / job as f64 },
        }
    };
    Offer {
        spec: &original.spec,
        members: original.members.iter().map(|copies| copies[0].system.described()).collect(),
        cascade,
        only_class,
        forms: candidates.iter().map(form).collect(),
    }
}

/// The whole ensemble, with each member on its quickest engine.
fn on_best_engines(
    original: &Original<'_>,
    candidates: &[Candidate],
    inference: f64,
    clock: Clock,
    job: usize,
) -> Proposal {
    let (mut spec, mut seconds) = (original.spec.clone(), 0.0);
    for candidate in candidates.iter().filter(|candidate| candidate.is_exact) {
        // Outside a cascade, the command sets the batch.
        let setups = candidate.setups.iter().filter(|own| own.batch == candidate.setups[0].batch);
        let cost = |setup: &Setup| setup.seconds * job as f64 + setup.start_up;
        let best = setups.min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("the first is there");
        let member = candidate.stage.member_index(&spec.members).expect("it is a member");
        spec.members[member].backend = best.backend.clone().or(spec.members[member].backend.take());
        seconds += best.seconds;
    }
    Proposal { spec, stages: Vec::new(), speedup: clock.speedup_of_engines(inference, seconds) }
}

fn note_certificate(fast: &mut Fast, certified: &Certified, judge: &Judge, reader: &Reader<'_>) {
    let (row, changes) = (&mut fast.row, &certified.changes);
    row.outcome = OptimizeOutcome::Certified;
    (row.rows, row.changed) = (Some(changes.all.rows()), Some(changes.all.changed()));
    row.bound = Some(judge.limit);
    if let Some(background) = &fast.background {
        (row.calls, row.changed_calls) =
            (Some(changes.calls.rows()), Some(changes.calls.changed()));
        row.bound_for_calls = Some(judge.limit_for_calls);
        let name = background.first().and_then(|class| reader.columns.classes.get(*class));
        row.background = name.cloned().unwrap_or_default();
    }
}
