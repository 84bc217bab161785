//! Finds, before any work, the gates that could match no row.

use std::sync::Arc;

use chorus_core::{Error, Result, list_some, nearest};
use chorus_eval::Metric;
use chorus_infer::engines::{Choice, Request, Runtime, joined_label};
use chorus_model::{ConfiguredModel, System};
use chorus_record::{CLEAN, MAX_LOGIT_DIFF, Measure, MetricKind, Run, SPEEDUP, Work};

use crate::Plan;
use crate::suite::gates::{EACH_CLASS, GateSpec};
use crate::timing::grid;

fn unknown(key: &str, name: &str, known: &[String]) -> Error {
    let near = nearest(name, known.iter().map(String::as_str));
    let near = near.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
    Error::input(format!("this gate matches no row: the suite has no {key} `{name}`"))
        .help(format!("{near}it has {}", list_some(known, 12)))
        .at(key)
}

fn require<T: ToString>(
    key: &str,
    wanted: Option<T>,
    known: impl IntoIterator<Item = T>,
) -> Result<()> {
    let known: Vec<String> = known.into_iter().map(|item| item.to_string()).collect();
    match wanted.map(|wanted| wanted.to_string()) {
        Some(wanted) if !known.contains(&wanted) => Err(unknown(key, &wanted, &known)),
        _ => Ok(()),
    }
}

/// The `backend` label that a system will get; `None` if that is known only once it is loaded.
pub(super) fn known_label(plan: &Plan, system: &System, asked: Request) -> Option<String> {
    let label = |configured: &Arc<ConfiguredModel>| {
        let request =
            asked.for_model(configured.models.first(), &configured.setting, &plan.env).ok()?;
        matches!(request.choice, Choice::Named(_)).then(|| request.label())
    };
    let labels: Vec<String> = system.models().into_iter().map(label).collect::<Option<_>>()?;
    system.saved().is_empty().then(|| joined_label(labels))
}

pub(super) fn check(gate: &GateSpec, plan: &Plan) -> Result<()> {
    gate.check()?;
    check_metric(gate, plan)?;
    let class = gate.class.as_ref().filter(|class| *class != EACH_CLASS);
    require("class", class, &plan.dataset.classes)?;
    check_names(&gate.system, &gate.backend, plan)?;
    if let Some(other) = &gate.against {
        let system = other.system.clone().or(gate.system.clone());
        check_names(&system, &other.backend, plan).map_err(|error| error.at("against"))?;
    }
    let works: &[Work] = match gate.kind() {
        MetricKind::Timed(measure) => &[measure.work()],
        MetricKind::LogitDiff => &[Work::Latency, Work::Throughput],
        _ => &[],
    };
    // A fault in the table itself is reported when timing is checked.
    let grids: Vec<_> = works.iter().filter_map(|work| grid(plan, *work).ok()?).collect();
    if works.is_empty() && (gate.batch.is_some() || gate.threads.is_some()) {
        let error = Error::input(format!("`{}` has no batch size or threads", gate.metric));
        return Err(error.help("remove `batch` and `threads` from this gate").at("metric"));
    }
    if !grids.is_empty() {
        require("batch", gate.batch, grids.iter().flat_map(|grid| grid.batches.clone()))?;
        require("threads", gate.threads, grids.iter().flat_map(|grid| grid.threads.clone()))?;
    }
    check_condition(gate, plan, !works.is_empty())
}

fn check_metric(gate: &GateSpec, plan: &Plan) -> Result<()> {
    let suite = &plan.suite;
    let has_limit = suite.throughput.as_ref().is_some_and(|spec| spec.time_limit.is_some());
    let remedy = match gate.kind() {
        MetricKind::Quality(Metric::FlipRate) if plan.conditions.trials.len() > 1 => return Ok(()),
        MetricKind::Quality(Metric::FlipRate) => "add [noise] or [[perturb]]",
        MetricKind::Quality(metric)
            if metric.judges_events() && !plan.metrics.contains(&metric) =>
        {
            "add it to `metrics`"
        }
        MetricKind::Quality(_) if gate.class.is_some() && plan.metrics.is_empty() => {
            "add `metrics`, so that the suite scores its systems"
        }
        MetricKind::Quality(_) if gate.class.is_some() => return Ok(()),
        MetricKind::Quality(metric) if plan.metrics.contains(&metric) => return Ok(()),
        MetricKind::Quality(_) | MetricKind::Other if suite.active_learning.is_some() => {
            return Ok(());
        }
        MetricKind::Quality(metric)
            if metric.is_per_class() && metric.check(plan.dataset.task).is_err() =>
        {
            "name a `class`, or write class = \"*\" to judge each"
        }
        MetricKind::Quality(_) => "add it to `metrics`",
        MetricKind::Timed(Measure::ProjectedMinutes) if !has_limit => "add [throughput.time_limit]",
        MetricKind::Timed(measure) => match measure.work() {
            Work::Latency if suite.latency.is_none() => "add [latency]",
            Work::Throughput if suite.throughput.is_none() => "add [throughput]",
            _ if plan.requests.iter().any(|asked| asked.choice == Choice::Fastest) => {
                let error =
                    Error::input("`fastest` may choose another engine each time it is asked");
                return Err(error
                    .help("name the backend that a timing gate is to judge")
                    .at("metric"));
            }
            _ => return Ok(()),
        },
        MetricKind::LogitDiff if suite.latency.is_some() || suite.throughput.is_some() => {
            return Ok(());
        }
        MetricKind::LogitDiff => "add [latency] or [throughput]",
        MetricKind::Changed if suite.optimize.is_some() => return Ok(()),
        MetricKind::Changed => "add [optimize]",
        MetricKind::Other if suite.optimize.is_some() && gate.metric == SPEEDUP => return Ok(()),
        MetricKind::Other => {
            let timed = Measure::ALL.iter().map(|measure| measure.name()).chain([MAX_LOGIT_DIFF]);
            let known: Vec<String> = plan
                .metrics
                .iter()
                .map(|metric| metric.name())
                .chain(timed.map(str::to_owned))
                .collect();
            let error = Error::input(format!("there is no metric `{}`", gate.metric));
            let help = match nearest(&gate.metric, known.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "docs/reference/metrics.md lists them".to_owned(),
            };
            return Err(error.help(help).at("metric"));
        }
    };
    let cause =
        format!("this gate matches no row: the suite does not measure `{}`", gate.metric_name());
    Err(Error::input(cause).help(remedy).at("metric"))
}

fn check_names(system: &Option<String>, backend: &Option<String>, plan: &Plan) -> Result<()> {
    // An ablation's variants and active learning's strategies are named as they are run.
    if plan.suite.ablation.is_some() || plan.suite.active_learning.is_some() {
        return Ok(());
    }
    require("system", system.as_ref(), plan.systems.iter().map(|system| &system.name))?;
    let picked =
        plan.systems.iter().filter(|own| system.as_ref().is_none_or(|name| *name == own.name));
    let labels = picked.flat_map(|system| {
        plan.requests.iter().map(move |asked| known_label(plan, system, *asked))
    });
    let backend = backend.as_ref().map(|name| name.to_lowercase());
    match labels.collect::<Option<std::collections::BTreeSet<String>>>() {
        Some(labels) => require("backend", backend, labels),
        None => backend.iter().flat_map(|label| label.split('+')).try_for_each(|label| {
            let names = plan.env.backends().iter().map(|backend| backend.name());
            let names: Vec<&str> = names.chain([chorus_model::saved::BACKEND]).collect();
            let is_possible = |name: &&str| Runtime::all_labels(name).any(|own| own == label);
            if names.iter().any(is_possible) {
                Ok(())
            } else {
                require("backend", Some(label), names)
            }
        }),
    }
}

fn check_condition(gate: &GateSpec, plan: &Plan, is_timed: bool) -> Result<()> {
    let all = plan.conditions.treatments().map(|treatment| plan.conditions.describe(treatment));
    let is_flips = gate.kind() == MetricKind::Quality(Metric::FlipRate);
    let all: Vec<_> =
        all.filter(|one| if one.name == CLEAN { !is_flips } else { !is_timed }).collect();
    if all.iter().any(|one| gate.picks_condition(&one.name, one.snr_db)) {
        return Ok(());
    }
    let name = |name: &str, snr_db: Option<f64>| {
        snr_db.map_or(name.to_owned(), |level| format!("{name} at {level} dB"))
    };
    let known: Vec<String> = all.iter().map(|one| name(&one.name, one.snr_db)).collect();
    Err(unknown(
        "condition",
        &name(gate.condition.as_deref().unwrap_or("noise"), gate.snr_db),
        &known,
    ))
}

/// What `max_drop` needs of the baseline, as far as it can be known before the run.
pub(super) fn check_baseline(gate: &GateSpec, plan: &Plan, baseline: Option<&Run>) -> Result<()> {
    let refuse = |cause: String, help: &str| Err(Error::input(cause).help(help).at("max_drop"));
    let Some(baseline) = baseline else {
        return refuse(
            "`max_drop` has no baseline to compare with".to_owned(),
            "give --baseline RUN; make the first baseline with --no-gates",
        );
    };
    let machine = chorus_infer::machine::describe(plan.env.threads());
    let is_timed = matches!(gate.kind(), MetricKind::Timed(_));
    if let Some(cause) = super::compare::machine_mismatch(&baseline.info.machine, &machine)
        && is_timed
        && !gate.any_machine
    {
        return refuse(
            cause,
            "time both versions in one run, with `max_ratio`; or accept this with `any_machine = true`",
        );
    }
    let (metric, rows) = (gate.metric_name(), &baseline.tables.results);
    let rows = rows.iter().filter(|row| gate.picks_condition(&row.cell.condition, row.cell.snr_db));
    // Most metrics of quality can be worked out from the baseline's scores.
    let is_quality =
        matches!(gate.kind(), MetricKind::Quality(own) if baseline.scores.can_give(own));
    let rows: Vec<_> =
        rows.filter(|row| row.metric == metric || (is_quality && row.batch.is_none())).collect();
    let picked = plan.systems.iter().map(|system| &system.name);
    let mut picked =
        picked.filter(|name| gate.system.as_ref().is_none_or(|wanted| wanted == *name));
    match picked.find(|name| rows.iter().all(|row| row.cell.system != **name)) {
        Some(name) if gate.kind() != MetricKind::Other => Err(missing_from_baseline(&metric, name)),
        _ => Ok(()),
    }
}

pub(super) fn missing_from_baseline(metric: &str, what: &str) -> Error {
    Error::input(format!("the baseline has no `{metric}` of {what} for this gate"))
        .help("make a new baseline with --no-gates, or narrow the gate to what the baseline has")
        .at("max_drop")
}
