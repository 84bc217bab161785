//! What more or less speed would cost, on the scored split. Nothing is chosen by it.

use chorus_core::{Probabilities, Result, Seed, collect_all};
use chorus_dataset::Recording;
use chorus_eval::{Evaluation, Interval, Resamples, Truth};
use chorus_record::{RunInfo, TradeOffRole, TradeOffRow, Unit};

use super::answers::{Reader, answers};
use super::candidate::Candidate;
use super::rungs::Rungs;
use super::simulation::{Clock, Exits, Heard, hear};

/// One rung in so many is shown.
const RUNG_STEP: usize = 6;

pub struct TradeOffs<'a> {
    pub rungs: &'a Rungs<'a>,
    pub clock: Clock,
    /// The recordings over which loading is spread.
    pub job: usize,
    /// The rung that the file has, if it is a cascade.
    pub written: Option<usize>,
}

/// One recording's rows from each thing that is shown.
struct Rows {
    units: Vec<Unit>,
    /// The original's, each rung's, and each member's.
    scores: Vec<Probabilities>,
    /// By rung.
    exits: Vec<Exits>,
}

impl<'a> TradeOffs<'a> {
    /// Also gives the scored recordings that can be read.
    pub fn measure(&self, info: &mut RunInfo) -> Result<(Vec<&'a Recording>, Vec<TradeOffRow>)> {
        let Rungs { original, reader, candidates, offer, ladder } = *self.rungs;
        let plan = original.plan;
        let count = if ladder.forms.len() > 1 { ladder.rungs() } else { 0 };
        let shown =
            Vec::from_iter((self.written.unwrap_or(0) % RUNG_STEP..count).step_by(RUNG_STEP));
        let cascades = Vec::from_iter(shown.iter().map(|rung| ladder.cascade(offer, *rung)));
        let alone = self.members_alone();
        let readers =
            collect_all(alone.iter().map(|(_, own)| Reader::new(plan, &own.copies[0].system)))?;

        let rows_of = |heard: Heard| {
            let tracks =
                Vec::from_iter(cascades.iter().map(|own| heard.through(own, &ladder.forms)));
            let whole = [&heard.original].into_iter().chain(&tracks);
            let whole = whole.map(|track| reader.scores(&heard.units, track));
            let members = alone.iter().zip(&readers).map(|((member, _), reader)| {
                reader.scores(&heard.units, &heard.outputs.members[*member])
            });
            Rows {
                scores: whole.chain(members).collect(),
                exits: tracks.iter().map(|track| Exits::of(track, ladder.forms.len())).collect(),
                units: heard.units.units,
            }
        };
        // The evaluation warns of these recordings.
        let mut own = RunInfo::default();
        let (recordings, kept) =
            hear(original, (candidates, &ladder.forms), &plan.recordings, &mut own, rows_of)?;
        info.windows_inferred += own.windows_inferred;
        info.windows_cached += own.windows_cached;

        let mut points = vec![(TradeOffRole::Original, String::new(), 1.0)];
        for (place, rung) in shown.iter().enumerate() {
            let role = match self.written {
                Some(written) if *rung < written => TradeOffRole::Careful,
                Some(written) if *rung == written => TradeOffRole::Written,
                _ => TradeOffRole::Bold,
            };
            let exits = Exits::sum(kept.iter().map(|rows| &rows.exits[place]));
            points.push((
                role,
                String::new(),
                self.clock.speedup(self.rungs.setups(&exits, self.job).into_iter()),
            ));
        }
        points.extend(alone.iter().map(|(_, own)| {
            let speedup = self.clock.speedup([(own.best_setup(1.0, self.job), 1.0)].into_iter());
            (TradeOffRole::MemberAlone, own.name.clone(), speedup)
        }));
        Ok((recordings, self.table(points, &kept)))
    }

    /// Each member's index and its candidate, unless there is only one.
    fn members_alone(&self) -> Vec<(usize, &'a Candidate)> {
        let members = &self.rungs.original.spec.members;
        let exact = self.rungs.candidates.iter().filter(|candidate| candidate.is_exact);
        let indexed = exact.filter_map(|own| Some((own.stage.member_index(members)?, own)));
        // Without the ensemble's names for its classes, a member's answers would all be wrong.
        indexed
            .filter(|(member, _)| members.len() > 1 && members[*member].label_map.is_empty())
            .collect()
    }

    /// `points` has a role, a member's name and a speed-up for each of [`Rows::scores`].
    fn table(&self, points: Vec<(TradeOffRole, String, f64)>, kept: &[Rows]) -> Vec<TradeOffRow> {
        let (original, rules) = (self.rungs.original, self.rungs.reader.rules);
        let (suite, units) = (&original.plan.suite, || kept.iter().flat_map(|rows| &rows.units));
        let resamples = || {
            Resamples::new(
                units().map(|unit| unit.group.as_str()),
                suite.resamples,
                Seed(suite.seed),
            )
        };
        let (truth, resamples) = (
            Truth::new(rules, units().map(|unit| unit.labels.as_slice()), resamples()),
            resamples(),
        );
        let joined = |point: usize| {
            let mut all = kept[0].scores[point].clone();
            kept[1..].iter().for_each(|rows| all.append(&rows.scores[point]));
            all
        };
        if units().next().is_none() {
            return Vec::new();
        }
        let whole = joined(0);
        let before = answers(&rules, &whole);
        let of_original = Evaluation::new(&truth, [&whole]);
        let metric =
            original.plan.metrics.iter().find(|own| !of_original.estimate(**own).value().is_nan());
        let row = |(point, (role, member, estimated_speedup))| {
            let scores = joined(point);
            let after = answers(&rules, &scores);
            let changed = resamples.share(|row| Some(before[row] != after[row])).interval();
            let figure =
                |metric: &_| Evaluation::new(&truth, [&scores]).estimate(*metric).interval();
            TradeOffRow {
                system: original.system().name.clone(),
                role,
                member,
                estimated_speedup,
                changed: changed.value,
                changed_lo: if point == 0 { 0.0 } else { changed.lo },
                changed_hi: if point == 0 { 0.0 } else { changed.hi },
                metric: metric.map_or_else(String::new, |metric| metric.name()),
                figure: metric.map_or(Interval::UNDEFINED, figure),
            }
        };
        let mut rows = Vec::from_iter(points.into_iter().enumerate().map(row));
        // The boldest rungs all let every row leave at once.
        rows.dedup();
        rows
    }
}
