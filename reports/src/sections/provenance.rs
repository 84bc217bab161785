//! Where the figures come from, and the credit for the data.

use chorus_core::{Account, Task};
use chorus_record::GitInfo;

use super::band_snr::where_set;
use crate::document::{Block, Section};
use crate::text::{count, roughly, thousands};
use crate::view::View;

pub fn short_hash(hash: &str) -> String {
    hash.chars().take(12).collect()
}

pub fn commit(git: &GitInfo) -> String {
    short_hash(&git.commit) + if git.dirty { " with uncommitted changes" } else { "" }
}

pub fn section(view: &View) -> Section {
    let mut section = Section::new("Provenance and credit");
    let (info, dataset, machine) = (&view.run.info, &view.run.info.dataset, &view.run.info.machine);

    let task = dataset.task.map(|task| match task {
        Task::Binary => format!(
            "Binary, with “{}” as the positive",
            dataset.positive.as_deref().unwrap_or_default()
        ),
        Task::Multiclass => {
            format!("One of {} for each {}", count(dataset.classes, "class"), view.unit())
        }
        Task::Multilabel => {
            format!("Any of {} for each {}", count(dataset.classes, "class"), view.unit())
        }
    });
    let audio = if dataset.seconds > 0.0 {
        format!("{} of audio", duration(dataset.seconds))
    } else {
        "without their audio".to_owned()
    };
    let groups = match dataset.groups {
        0 => String::new(),
        groups => format!(" in {}", count(groups, "recording group")),
    };
    let data = format!(
        "{}{}: {}{groups}, {audio}",
        dataset.name,
        if dataset.synthetic { " (synthetic)" } else { "" },
        count(dataset.clips, "clip"),
    );
    let noise = view.sweeps.iter().any(|sweep| sweep.is_noise).then(|| {
        format!("SNR set {}; {} for each clip", where_set(view), count(info.repeats, "draw"))
    });
    let (inferred, cached) =
        (thousands(info.windows_inferred as usize), thousands(info.windows_cached as usize));
    let facts = [
        ("Data", (dataset.clips > 0).then_some(data)),
        ("Inputs", Some(inputs(&info.inputs))),
        ("Credit", dataset.credit.clone()),
        ("Splits", Some(dataset.splits.join(", "))),
        ("Data hash", Some(short_hash(&dataset.hash))),
        ("Task", task),
        ("Noise", noise),
        (
            "Intervals",
            view.best().map(|_| {
                format!(
                    "95%, from {} of the recording groups",
                    count(info.resamples, "bootstrap resample")
                )
            }),
        ),
        ("Commit", info.git.as_ref().map(commit)),
        ("Earlier run's commit", info.baseline_git.as_ref().map(commit)),
        ("Seed", Some(info.seed.to_string())),
        (
            "Run",
            Some(format!(
                "Started {}, took {}; windows inferred {inferred}, from the cache {cached}",
                info.started,
                duration(info.wall_seconds)
            )),
        ),
        (
            "Machine",
            Some(format!(
                "{}, {}, {} used; {}",
                machine.cpu,
                count(machine.cores, "core"),
                count(machine.threads, "thread"),
                machine.os
            )),
        ),
        (
            "Software",
            Some(format!(
                "Chorus {}, run folder format {}",
                info.chorus_version, info.format_version
            )),
        ),
    ];
    section.add(Block::Facts(
        facts
            .into_iter()
            .filter_map(|(term, text)| Some((term, text.filter(|text| !text.is_empty())?)))
            .collect(),
    ));
    section.add(Block::Note("The run folder holds every figure as CSV, every plot as SVG and PNG, and the resolved suite in run.json.".into()));
    section
}

/// Only what was not used whole. `run.json` has the rules and examples.
fn inputs(accounts: &[Account]) -> String {
    let partly_used = accounts.iter().filter(|account| account.used < account.given);
    let counts: Vec<String> = partly_used
        .map(|Account { subject, given, used, .. }| {
            format!("{} of {} {subject}", thousands(*used), thousands(*given))
        })
        .collect();
    match (accounts, &counts[..]) {
        ([], _) => String::new(),
        (_, []) => "Every file, row and column was used".to_owned(),
        _ => format!("Used {}; run.json says why the rest was left out", counts.join(", ")),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{} s", roughly(seconds)),
        ..7200.0 => format!("{} min", roughly(seconds / 60.0)),
        _ => format!("{} h", roughly(seconds / 3600.0)),
    }
}
