//! `bench submit`

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use chorus_core::{Error, Result};
use chorus_reports::Destination;
use chorus_runner::Plan;
use chorus_runner::shard::MAX_SHARDS;

use super::Outcome;
use super::publish::{claim_folder, new_folders};
use crate::console::{Console, show};

/// Run a suite on Slurm, as a job array of shards with a merge that follows it
#[derive(clap::Args)]
#[command(
    after_help = "Example: bench submit suites/noise.toml --shards 16 -- --partition=cpu --time=2:00:00 --cpus-per-task=8"
)]
pub struct Arguments {
    /// The suite's TOML file
    suite: PathBuf,

    /// The number of array tasks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS as i64))]
    shards: u32,

    /// The most tasks that run at one time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    at_once: Option<u32>,

    /// The run folder; the shards and logs go beside it, in DIR-shards [default: runs/SUITE-DATE-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Use this backend in place of the suite's
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// The earlier run that `max_drop` gates compare with
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,

    /// Skip the suite's gates
    #[arg(long, conflicts_with = "baseline")]
    no_gates: bool,

    /// Check the suite and print a shell script that would submit it
    #[arg(long)]
    dry_run: bool,

    /// Options for sbatch, given to both jobs
    #[arg(last = true, value_name = "SBATCH_OPTION")]
    site_options: Vec<String>,
}

/// One call of `sbatch`.
struct Submission {
    options: Vec<String>,
    script: String,
}

pub fn execute(arguments: Arguments) -> Result<Outcome> {
    // Checking here also installs engines and weights, while there may still be a network.
    let baseline = arguments.baseline.as_deref().map(chorus_reports::read).transpose()?;
    let env = Console::env().choose_backend(arguments.backend.as_deref()).build()?;
    let plan = Plan::read(&arguments.suite, &env)?;
    plan.check_shardable()?;
    plan.check(&chorus_runner::RunOptions {
        baseline: baseline.as_ref(),
        use_gates: !arguments.no_gates,
        ..Default::default()
    })?;
    let out = absolute(&match &arguments.out {
        Some(out) => out.clone(),
        None if arguments.dry_run => new_folders(&arguments.suite).next().unwrap_or_default(),
        None => claim_folder(&arguments.suite)?,
    })?;
    Destination::check(Path::new(&out))?;

    let work = format!("{}-shards", out.trim_end_matches('/'));
    let (array, merge) = arguments.submissions(&out, &work)?;
    if arguments.dry_run {
        let shown = |Submission { options, script }: &Submission, more: &str| {
            format!("sbatch {}{more} <<'SCRIPT'\n{script}SCRIPT", quoted(options))
        };
        show(format_args!(
            "mkdir -p {}\narray=$({}\n)\n{}",
            quoted(&[&work]),
            shown(&array, ""),
            shown(&merge, " \"--dependency=afterok:${array%%;*}\"")
        ));
        return Ok(Outcome::Done);
    }
    std::fs::create_dir_all(&work).map_err(|cause| Error::writing(Path::new(&work), cause))?;
    let array = array.submit(None)?;
    let merge = merge.submit(Some(&array)).map_err(|error| {
        error.context(format!("job {array} was submitted, but its merge was not"))
    })?;
    show(format_args!(
        "Submitted job {array} ({} shards) and job {merge} (the merge).\nLogs: {work}\nReport, when done: {out}/report.html",
        arguments.shards
    ));
    Ok(Outcome::Done)
}

impl Arguments {
    fn submissions(&self, out: &str, work: &str) -> Result<(Submission, Submission)> {
        let program = std::env::current_exe()
            .map_err(|cause| Error::failure(format!("cannot find this program: {cause}")))?;
        let (program, suite, count) = (absolute(&program)?, absolute(&self.suite)?, self.shards);
        let mut run = vec![program.clone(), "run".into(), suite, "--offline".into()];
        run.extend(self.backend.iter().flat_map(|backend| ["--backend".into(), backend.clone()]));
        let mut merge =
            vec![program, "merge".into(), "--offline".into(), "--out".into(), out.into()];
        merge.extend(self.no_gates.then(|| "--no-gates".into()));
        if let Some(baseline) = &self.baseline {
            merge.extend(["--baseline".into(), absolute(baseline)?]);
        }

        // A job that is not bound to its cores would otherwise start a thread for each of the node's.
        let threads = "--threads \"${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}\"";
        let folder = quoted(&[work]);
        let run = format!(
            "exec {} {threads} --shard \"$SLURM_ARRAY_TASK_ID/{count}\" --out {folder}/\"$SLURM_ARRAY_TASK_ID\"",
            quoted(&run)
        );
        let merge = format!(
            "for shard in $(seq {count}); do set -- \"$@\" {folder}/\"$shard\"; done\nexec {} {threads} \"$@\"",
            quoted(&merge)
        );

        // In a log's name, Slurm reads `%` as the start of a field.
        let logs = work.replace('%', "%%");
        let submission = |name: &str, log: &str, own: String, command: String| {
            let ours = [
                "--parsable".into(),
                format!("--job-name=bench-{name}"),
                format!("--output={logs}/{log}.log"),
                "--open-mode=append".into(),
                "--requeue".into(),
                own,
            ];
            Submission {
                options: ours.into_iter().chain(self.site_options.iter().cloned()).collect(),
                script: format!("#!/bin/sh\n{command}\n"),
            }
        };
        let throttle = self.at_once.map(|most| format!("%{most}")).unwrap_or_default();
        Ok((
            submission("shard", "%a", format!("--array=1-{count}{throttle}"), run),
            submission("merge", "merge", "--kill-on-invalid-dep=yes".into(), merge),
        ))
    }
}

impl Submission {
    /// Returns the job's id.
    fn submit(&self, after: Option<&str>) -> Result<String> {
        let call = || {
            let dependency = after.map(|job| format!("--dependency=afterok:{job}"));
            let mut sbatch = Command::new("sbatch")
                .args(&self.options)
                .args(dependency)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            // An sbatch that refuses its options closes the pipe, and says why on standard error.
            _ = sbatch.stdin.take().expect("the input is piped").write_all(self.script.as_bytes());
            sbatch.wait_with_output()
        };
        let output = call().map_err(|cause: std::io::Error| match cause.kind() {
            ErrorKind::NotFound => Error::input("sbatch is not on the PATH").help("run this on a Slurm login node; elsewhere, use `bench run --shard` and `bench merge`"),
            _ => Error::failure(format!("cannot run sbatch: {cause}")),
        })?;
        // `--parsable` prints `JOB` or `JOB;CLUSTER`, perhaps after a site's own notices.
        let printed = String::from_utf8_lossy(&output.stdout);
        let job = printed
            .lines()
            .last()
            .and_then(|line| line.split(';').next())
            .filter(|job| output.status.success() && job.parse::<u64>().is_ok());
        let refusal = || {
            Error::input(format!(
                "sbatch refused the job: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            ))
            .help("check the options after `--` against your site's guide")
        };
        job.map(str::to_owned).ok_or_else(refusal)
    }
}

fn absolute(path: &Path) -> Result<String> {
    let whole = path::absolute(path).map_err(|cause| Error::reading(path, &cause))?;
    OsString::from(whole)
        .into_string()
        .map_err(|_| Error::input("the path is not UTF-8").in_file(path).help("rename it"))
}

fn quoted(words: &[impl AsRef<str>]) -> String {
    shlex::try_join(words.iter().map(AsRef::as_ref)).expect("arguments and paths hold no NUL")
}
