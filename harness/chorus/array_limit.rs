//! How many tasks a Slurm cluster allows in one job array.

use std::process::{Command, Stdio};

use crate::{Error, Result};

/// With Slurm's default `MaxArraySize` of 1,001.
pub(crate) const DEFAULT_MAX_TASKS: u32 = 1000;

/// Refuses more `shards` than the cluster takes. `site_options` may name another cluster than this one.
pub(crate) fn check(shards: u32, site_options: &[String]) -> Result<()> {
    let mut scontrol = Command::new("scontrol");
    scontrol.args(cluster_in(site_options).map(|name| format!("--clusters={name}")));
    let output = scontrol.args(["show", "config"]).stdin(Stdio::null()).output();
    let stated = output.ok().and_then(|output| max_tasks(&String::from_utf8_lossy(&output.stdout)));
    let limit = stated.unwrap_or(DEFAULT_MAX_TASKS);
    if shards <= limit {
        return Ok(());
    }
    let source = match stated {
        Some(_) => "this cluster allows",
        None => "`scontrol show config` gives no limit here, and by default Slurm allows",
    };
    let help = match limit {
        0 => "use `bench run --shard` and `bench merge` in jobs of your own".to_owned(),
        _ => format!(
            "give --shards {limit} or fewer, and give each shard more cores with `-- --cpus-per-task=N`"
        ),
    };
    Err(Error::input(format!(
        "{shards} shards are too many: {source} {limit} tasks in a job array (MaxArraySize)"
    ))
    .help(help))
}

fn cluster_in(options: &[String]) -> Option<&str> {
    options.iter().enumerate().find_map(|(index, option)| match option.as_str() {
        "-M" | "--clusters" => options.get(index + 1).map(String::as_str),
        _ => option.strip_prefix("--clusters=").or_else(|| option.strip_prefix("-M")),
    })
}

/// From what `scontrol show config` prints. Tasks count from 1, and must stay below `MaxArraySize`.
fn max_tasks(config: &str) -> Option<u32> {
    let number_after = |key: &str| {
        let value = config.split_once(key)?.1.trim_start_matches([' ', '=']);
        value.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u32>().ok()
    };
    let by_index = number_after("MaxArraySize")?.saturating_sub(1);
    Some(by_index.min(number_after("max_array_tasks").unwrap_or(u32::MAX)))
}
