//! The wall time that an ensemble takes from audio files to scores.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use chorus_core::Result;
use chorus_ensemble::MemberSpec;

use super::pool::Pool;
use super::recipe::Recipe;
use crate::engines::Lineup;
use crate::recordings::Recordings;
use crate::systems::{Kind, Part, System};
use crate::timing::Pipeline;
use crate::{Context, Plan};

const MIN_AUDIO_SECONDS: f64 = 120.0;
const RECORDINGS_PER_THREAD: usize = 4;
/// The fastest pass counts, since the first warms up and a busy machine only adds time.
const MAX_PASSES: usize = 5;
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Stopwatch<'a> {
    plan: &'a Plan,
    files: Vec<PathBuf>,
    context: &'a Context<'a>,
}

impl<'a> Stopwatch<'a> {
    /// Times on as many of the first `recordings` as keep every thread busy.
    pub fn new(plan: &'a Plan, recordings: &Recordings, context: &'a Context<'a>) -> Self {
        let (mut files, mut seconds) = (Vec::new(), 0.0);
        for recording in &recordings.readable {
            if seconds >= MIN_AUDIO_SECONDS
                && files.len() >= RECORDINGS_PER_THREAD * rayon::current_num_threads()
            {
                break;
            }
            seconds += recording.header.seconds().unwrap_or(0.0);
            files.push(recording.clip.path.clone());
        }
        Self { plan, files, context }
    }

    /// Covers decoding, features, inference, averaging and rules, on the engines that the recipe
    /// names, without the cache. Loading the models is left out.
    pub fn seconds_per_hour(&self, pool: &Pool<'_>, recipe: &Recipe) -> Result<f64> {
        let (mut system, mut parts) = (pool.system(recipe)?, Vec::new());
        self.give_own_parts(&mut system, &mut parts, None);
        let lineup = Lineup::load(&parts, &[pool.entrant.lane.request], self.context)?;
        let pipeline =
            Pipeline::new(&system, &lineup, &lineup.lanes[0], self.plan.dataset.channel)?;
        pipeline.prepare(rayon::current_num_threads())?;
        let (began, mut fastest) = (Instant::now(), f64::INFINITY);
        for pass in 0..MAX_PASSES {
            if pass > 0 && began.elapsed() > PATIENCE {
                break;
            }
            let costs = pipeline.time(&self.files, rayon::current_num_threads())?;
            fastest = fastest.min(costs.wall_seconds * 3600.0 / costs.audio_seconds);
        }
        Ok(fastest)
    }

    /// Points the system's models at new parts, which run as their outermost member says unless
    /// an inner file has its own word.
    fn give_own_parts(
        &self,
        system: &mut System,
        parts: &mut Vec<Part>,
        member: Option<&MemberSpec>,
    ) {
        match &mut system.kind {
            Kind::Model(index) => {
                let mut part = self.plan.parts[*index].clone();
                part.setting.backend = part.setting.backend.or_else(|| member?.backend.clone());
                part.setting.precision = part.setting.precision.or_else(|| member?.precision);
                *index = parts.len();
                parts.push(part);
            }
            Kind::Saved(_) => {}
            Kind::Ensemble(ensemble) => {
                for (copies, own) in ensemble.members.iter_mut().zip(&ensemble.spec.members) {
                    copies
                        .iter_mut()
                        .for_each(|copy| self.give_own_parts(copy, parts, member.or(Some(own))));
                }
            }
        }
    }
}
