//! From launches to a run's tables and warnings.

use chorus_core::{Error, list_some};
use chorus_eval::Interval;
use chorus_eval::timing::{across_launches, count_outliers, paired_ratio, percentile, quantile};
use chorus_infer::scoring::Costs;
use chorus_record::{
    LatencySampleRow, MAX_LOGIT_DIFF, Measure, Run, Setup, SetupRow, SetupStatus, SpeedupRow,
    StageRow, Tables, Work,
};

use super::field::Entry;
use super::launch::Launch;

/// The share of outliers past which a setup gets a warning.
const MANY_OUTLIERS: f64 = 0.05;

/// What became of an entry.
pub(super) struct Outcome<'a> {
    pub entry: &'a Entry,
    pub reference: String,
    pub max_logit_diff: f64,
    /// How its answers were judged, if that is worth saying.
    pub remark: Option<String>,
    pub launches: Vec<Launch>,
    pub fault: Option<Fault>,
}

pub(super) enum Fault {
    Refused(Error),
    Wrong(String),
}

impl Launch {
    fn milliseconds(&self) -> Vec<f64> {
        self.laps.rounds.iter().flatten().map(|seconds| seconds * 1e3).collect()
    }

    /// This launch's own figure; NaN if it has none.
    pub fn figure(&self, measure: Measure) -> f64 {
        let costs = &self.summary.costs;
        match measure {
            Measure::P50 | Measure::P90 | Measure::P99 => {
                quantile(self.milliseconds(), measure.share().expect("it is a percentile"))
            }
            Measure::Load => self.loading.load_seconds * 1e3,
            Measure::FirstCall => self.loading.first_call_seconds * 1e3,
            Measure::PeakMemory => {
                self.summary.peak_bytes.map_or(f64::NAN, |bytes| bytes as f64 / 1e6)
            }
            Measure::ClipsPerSecond => costs.recordings as f64 / costs.wall_seconds,
            Measure::TimesRealTime => costs.audio_seconds / costs.wall_seconds,
            Measure::ProjectedMinutes => self
                .summary
                .job_seconds
                .map_or(f64::NAN, |seconds| (self.start_up_seconds + seconds) / 60.0),
        }
    }
}

impl Outcome<'_> {
    /// With the number of samples or launches behind it.
    fn interval(&self, measure: Measure) -> (Interval, usize) {
        if let Some(share) = measure.share() {
            let samples: Vec<Vec<f64>> = self.launches.iter().map(Launch::milliseconds).collect();
            return (percentile(&samples, share), samples.iter().map(Vec::len).sum());
        }
        let own: Vec<f64> = self.launches.iter().map(|one| one.figure(measure)).collect();
        (across_launches(&own), own.len())
    }

    fn row(&self) -> SetupRow {
        let setup = self.entry.setup.clone();
        let (status, note) = match &self.fault {
            Some(Fault::Refused(error)) => (SetupStatus::CannotRun, error.message().to_owned()),
            Some(Fault::Wrong(cause)) => {
                (SetupStatus::WrongAnswer, format!("against {}, {cause}", self.reference))
            }
            None => {
                let loading = &self.launches[0].loading;
                let other = loading.batches.iter().find(|batch| **batch != setup.batch);
                let batch = other.map(|batch| format!("the network only takes batches of {batch}"));
                let notes =
                    batch.into_iter().chain(self.remark.clone()).chain(loading.warnings.clone());
                (SetupStatus::Timed, Vec::from_iter(notes).join("; "))
            }
        };
        let launches = if self.fault.is_none() { &self.launches[..] } else { &[] };
        let samples: Vec<f64> = launches.iter().flat_map(Launch::milliseconds).collect();
        SetupRow {
            setup,
            status,
            note,
            reference: self.reference.clone(),
            max_logit_diff: self.max_logit_diff,
            launches: launches.len(),
            samples: samples.len(),
            outliers: count_outliers(samples),
        }
    }

    fn add_figures(&self, work: Work, tables: &mut Tables) {
        let setup = &self.entry.setup;
        for measure in Measure::ALL.iter().filter(|measure| measure.work() == work) {
            let (interval, n) = self.interval(*measure);
            if interval.value > 0.0 {
                tables.results.push(setup.result(measure.name(), interval, n));
            }
        }
        match work {
            Work::Latency => tables.latency_samples.extend(self.samples()),
            Work::Throughput => tables.stages.extend(self.stages()),
        }
        if let Some(projection) = &self.entry.projection {
            let start_ups: Vec<f64> =
                self.launches.iter().map(|one| one.start_up_seconds).collect();
            let minutes = self.interval(Measure::ProjectedMinutes).0;
            tables.time_limit.push(projection.row(
                setup,
                minutes,
                across_launches(&start_ups).value,
            ));
        }
    }

    /// Latency and throughput can share a setup, which then has one row with the larger difference.
    fn add_difference(&self, tables: &mut Tables) {
        let (setup, value) = (&self.entry.setup, self.max_logit_diff);
        match tables.results.iter_mut().find(|row| row.metric == MAX_LOGIT_DIFF && setup.owns(row))
        {
            _ if value.is_nan() => {}
            Some(row) => row.figure.value = row.figure.value.max(value),
            None => {
                let figure = Interval::value_only(value);
                tables.results.push(setup.result(MAX_LOGIT_DIFF, figure, 1));
            }
        }
    }

    fn samples(&self) -> impl Iterator<Item = LatencySampleRow> {
        let rounds = (1..).zip(&self.launches).flat_map(|(launch, one)| {
            (1..).zip(&one.laps.rounds).map(move |(round, calls)| (launch, round, calls))
        });
        rounds.flat_map(|(launch, round, calls)| {
            let setup = &self.entry.setup;
            calls.iter().map(move |seconds| LatencySampleRow {
                setup: setup.clone(),
                launch,
                round,
                milliseconds: seconds * 1e3,
            })
        })
    }

    fn stages(&self) -> [StageRow; 5] {
        let mut costs = Costs::default();
        self.launches.iter().for_each(|launch| costs.add(&launch.summary.costs));
        let passes: usize =
            self.launches.iter().flat_map(|one| &one.laps.rounds).map(Vec::len).sum();
        let total: f64 = costs.stages().iter().map(|(_, seconds)| seconds).sum();
        costs.stages().map(|(stage, seconds)| StageRow {
            setup: self.entry.setup.clone(),
            stage: stage.to_owned(),
            seconds: seconds / passes as f64,
            share: seconds / total,
        })
    }
}

/// Each engine against the first that was timed in the same setup.
fn speedups(timed: &[&Outcome<'_>]) -> Vec<SpeedupRow> {
    let key =
        |one: &Outcome<'_>| (one.entry.system, one.entry.setup.batch, one.entry.setup.threads);
    let mut rows = Vec::new();
    for engines in timed.chunk_by(|a, b| key(a) == key(b)) {
        rows.extend(engines[1..].iter().map(|other| {
            let pairs = engines[0].launches.iter().zip(&other.launches);
            let ratios =
                pairs.map(|(theirs, ours)| paired_ratio(&theirs.laps.rounds, &ours.laps.rounds));
            SpeedupRow {
                setup: other.entry.setup.clone(),
                reference: engines[0].entry.setup.backend.clone(),
                speedup: across_launches(&ratios.collect::<Vec<_>>()),
            }
        }));
    }
    rows
}

fn name(Setup { system, backend, batch, threads }: &Setup, work: Work) -> String {
    let unit = if work == Work::Latency { "threads" } else { "workers" };
    format!("{system} on {backend} (batch {batch}, {unit} {threads})")
}

pub(super) fn record(outcomes: &[Outcome<'_>], work: Work, run: &mut Run) {
    let (tables, warnings) = (&mut run.tables, &mut run.info.warnings);
    let rows: Vec<SetupRow> = outcomes.iter().map(Outcome::row).collect();
    let timed: Vec<&Outcome<'_>> = outcomes.iter().filter(|one| one.fault.is_none()).collect();
    for outcome in &timed {
        outcome.add_figures(work, tables);
        outcome.entry.describe(&outcome.launches[0].loading.batches, &mut run.info.engines);
    }
    outcomes.iter().for_each(|outcome| outcome.add_difference(tables));

    let mut marked: Vec<&SetupRow> = rows.iter().filter(|row| !row.is_timed()).collect();
    marked.sort_by_key(|row| &row.note);
    for alike in marked.chunk_by(|a, b| a.note == b.note) {
        let names = list_some(alike.iter().map(|row| name(&row.setup, work)), 3);
        warnings.push(format!("{names} was not timed: {}", alike[0].note));
    }
    let mut warn = |what: &str, setups: Vec<&Setup>| {
        let names = list_some(setups.iter().map(|setup| name(setup, work)), 3);
        warnings.extend((!setups.is_empty()).then(|| format!("{names}: {what}")));
    };
    let is_noisy =
        |row: &&SetupRow| row.outliers as f64 > (MANY_OUTLIERS * row.samples as f64).max(1.0);
    warn(
        "over 5% of the samples are outliers, as when other programs interrupt; trust the median, not the tail",
        rows.iter().filter(is_noisy).map(|row| &row.setup).collect(),
    );
    let is_unsettled = |one: &&&Outcome<'_>| one.launches.iter().all(|one| one.laps.is_unsettled);
    warn(
        "calls were still getting faster when timing began; raise `seconds`",
        timed.iter().filter(is_unsettled).map(|one| &one.entry.setup).collect(),
    );
    let cores = run.info.machine.cores;
    warn(
        &format!("this machine has only {cores} cores, so the threads waited for each other"),
        timed.iter().map(|one| &one.entry.setup).filter(|setup| setup.threads > cores).collect(),
    );
    match work {
        Work::Latency => {
            tables.speedups = speedups(&timed);
            tables.latency = rows;
        }
        Work::Throughput => tables.throughput = rows,
    }
}
