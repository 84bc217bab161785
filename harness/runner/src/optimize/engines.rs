//! Timing a stage on each engine that it may run on.

use std::time::{Duration, Instant};

use chorus_core::Result;
use chorus_core::backend::{Device, Format, Precision};
use chorus_dataset::Recording;
use chorus_ensemble::StageSpec;
use chorus_infer::Classifier;
use chorus_infer::engines::{Choice, LoadedModel, Pipeline, is_quantised};
use chorus_platform::cpu_seconds;

use super::candidate::Setup;
use super::original::{Original, distinct_front_ends};

const TIME_FOR_EACH: Duration = Duration::from_millis(25);
/// The batch to try, for windows that take less than so many seconds. A batch saves a call's overhead
/// and the reading of its weights, and neither counts beside a slow window.
const BATCHES: [(f64, usize); 2] = [(0.001, 8), (0.02, 4)];

pub struct Engines<'a> {
    original: &'a Original<'a>,
    /// The suite's, or all that are installed if it leaves the choice open.
    names: Vec<&'static str>,
    /// The tuning recordings' lengths in seconds.
    lengths: Vec<f64>,
}

/// A stage that an engine has loaded.
pub struct Timed {
    pub copies: Vec<Classifier>,
    pub setup: Setup,
}

impl<'a> Engines<'a> {
    pub fn new<'r>(
        original: &'a Original<'a>,
        recordings: impl Iterator<Item = &'r Recording>,
    ) -> Self {
        let plan = original.plan;
        let is_offered = |name: &str, is_installed: bool| {
            plan.requests.iter().any(|request| match request.choice {
                Choice::Named(backend) => backend.name() == name,
                Choice::Auto | Choice::Fastest => is_installed,
            })
        };
        let backends = plan.env.backends().iter().filter(|backend| {
            !backend.reads(Format::Python) && is_offered(backend.name(), backend.version().is_ok())
        });
        let lengths = recordings.map(|own| own.header.seconds().unwrap_or(0.0)).collect();
        Self { original, names: backends.map(|backend| backend.name()).collect(), lengths }
    }

    /// The engines for a member and its other forms. One that its files name is kept, and so is the
    /// one that it has if it runs in a lower precision, where engines differ by more than rounding.
    pub fn for_member(&self, member: &Classifier) -> Vec<Option<String>> {
        let models = member.system.models();
        let is_f32 = |pipeline: &Pipeline| {
            let loaded = pipeline.loaded();
            loaded.runtime.precision == Precision::F32 && !is_quantised(&loaded.model)
        };
        let is_free = !models.iter().any(|model| model.has_own_engine());
        if is_free && !self.names.is_empty() && member.pipelines().all(is_f32) {
            return self.all();
        }
        // A model in the member's place inherits no engine, so it is named wherever it can be.
        let mut engines = member.pipelines().map(|pipeline| pipeline.loaded().backend.name());
        let first = engines.next().filter(|first| engines.all(|other| other == *first));
        vec![first.map(str::to_owned)]
    }

    pub fn all(&self) -> Vec<Option<String>> {
        self.names.iter().map(|name| Some((*name).to_owned())).collect()
    }

    pub fn time(&self, stage: &StageSpec, backend: Option<String>, batch: usize) -> Result<Timed> {
        self.original.plan.env.check_cancelled()?;
        let stage = StageSpec { backend: backend.clone(), batch: Some(batch), ..stage.clone() };
        let (started, cpu_before) = (Instant::now(), cpu_seconds());
        let copies = self.original.load_stage(&stage)?;
        copies[0].prepare_sessions()?;
        let mut start_up = started.elapsed().as_secs_f64();
        if copies[0].pipelines().all(|pipeline| cpu_clock(pipeline.loaded()).is_some()) {
            start_up = start_up.min(cpu_seconds() - cpu_before);
        }
        let (label, seconds) = (copies[0].backend(), self.seconds(&copies)?);
        let front_ends = distinct_front_ends(&copies);
        Ok(Timed { copies, setup: Setup { backend, label, batch, seconds, front_ends, start_up } })
    }

    /// The engines' time for an average recording.
    pub fn seconds(&self, copies: &[Classifier]) -> Result<f64> {
        let mut total = 0.0;
        for pipeline in copies[0].pipelines() {
            let front_end = &pipeline.front_end;
            let windows = |seconds: &f64| match front_end.varying_axis() {
                Some(_) => seconds / front_end.window_seconds(),
                None => front_end.window_count(*seconds) as f64,
            };
            let windows = self.lengths.iter().map(windows).sum::<f64>() / self.lengths.len() as f64;
            let loaded = pipeline.loaded();
            total +=
                windows * loaded.time_per_window(TIME_FOR_EACH, cpu_clock(loaded))?.as_secs_f64();
        }
        Ok(total * copies.len() as f64)
    }

    /// The same stage in batches, if its windows are quick enough to gain from that.
    pub fn batched(&self, stage: &StageSpec, single: &Timed) -> Option<Timed> {
        let first = single.copies[0].pipelines().next()?;
        let window = first
            .loaded()
            .time_per_window(Duration::ZERO, cpu_clock(first.loaded()))
            .ok()?
            .as_secs_f64();
        let (_, batch) = BATCHES.into_iter().find(|own| window < own.0 && !first.has_state())?;
        let timed = self.time(stage, single.setup.backend.clone(), batch).ok()?;
        // A network whose windows affect each other, as in dynamic int8, is loaded for one at a time.
        let is_batched = timed.copies[0].pipelines().all(|own| own.batch() == batch);
        is_batched.then_some(timed)
    }
}

/// This process's CPU time, where that covers the engine's work. Windows counts it too coarsely.
fn cpu_clock(loaded: &LoadedModel) -> Option<fn() -> f64> {
    let works_here = loaded.runtime.device == Device::Cpu && !loaded.backend.reads(Format::Python);
    (cfg!(unix) && works_here).then_some(cpu_seconds)
}

impl Timed {
    /// Whether it gives the outputs of `other`, but for rounding. A model that is stored in int8 may not.
    pub fn agrees_with(&self, other: &Classifier) -> bool {
        let mut pairs = self.copies[0].pipelines().zip(other.pipelines());
        pairs.all(|(own, other)| own.loaded().agrees_with(other.loaded()))
    }
}
