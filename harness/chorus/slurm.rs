//! Running a suite on Slurm, as a job array of shards with a merge that follows it.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use crate::runs::{self, RunFolder, claim_folder, new_folders};
use crate::{Env, Error, Plan, Program, Result, RunOptions, array_limit};

/// A suite to submit. The jobs use the backend that the [`Env`] has chosen.
#[derive(Debug, Clone)]
pub struct Submission {
    /// The `bench` that the jobs run.
    pub program: Program,
    /// The suite's TOML file.
    pub suite: PathBuf,
    /// The number of array tasks, which must be below the cluster's `MaxArraySize`.
    pub shards: u32,
    /// The most tasks that run at one time.
    pub at_once: Option<u32>,
    /// The run folder; `runs/SUITE-DATE-TIME` if `None`.
    pub out: Option<PathBuf>,
    /// The earlier run that `max_drop` gates compare with.
    pub baseline: Option<PathBuf>,
    /// Whether the suite's gates are judged.
    pub use_gates: bool,
    /// Options for `sbatch`, given to both jobs.
    pub site_options: Vec<String>,
}

/// What is in Slurm's queue.
#[derive(Debug, Clone)]
pub struct Submitted {
    /// The id of the shards' job.
    pub array: String,
    /// The id of the merge's job.
    pub merge: String,
    /// The folder of the shards and their logs.
    pub logs: String,
    /// The run folder.
    pub out: String,
}

/// One call of `sbatch`.
struct Sbatch {
    options: Vec<String>,
    script: String,
}

impl Submission {
    /// Checks the suite, and returns a shell script that would submit it.
    pub fn script(&self, env: &Env) -> Result<String> {
        let (out, work) =
            self.prepare(|suite| Ok(new_folders(suite).next().unwrap_or_default()), env)?;
        let (array, merge) = self.calls(&out, &work, env)?;
        let shown = |Sbatch { options, script }: &Sbatch, more: &str| {
            format!("sbatch {}{more} <<'SCRIPT'\n{script}SCRIPT", quoted(options))
        };
        Ok(format!(
            "mkdir -p {}\narray=$({}\n)\n{}",
            quoted(&[&work]),
            shown(&array, ""),
            shown(&merge, " \"--dependency=afterok:${array%%;*}\"")
        ))
    }

    /// Checks the suite, and submits both jobs.
    pub fn submit(&self, env: &Env) -> Result<Submitted> {
        let (out, work) = self.prepare(claim_folder, env)?;
        let (array, merge) = self.calls(&out, &work, env)?;
        std::fs::create_dir_all(&work).map_err(|cause| Error::writing(Path::new(&work), cause))?;
        let array = array.submit(None).map_err(|refusal| {
            array_limit::check(self.shards, &self.site_options).err().unwrap_or(refusal)
        })?;
        let merge = merge.submit(Some(&array)).map_err(|error| {
            error.context(format!("job {array} was submitted, but its merge was not"))
        })?;
        Ok(Submitted { array, merge, logs: work, out })
    }

    /// Makes every check, which also installs engines and weights while there may still be a
    /// network. Returns the folders of the run and of its shards.
    fn prepare(
        &self,
        default_out: fn(&Path) -> Result<PathBuf>,
        env: &Env,
    ) -> Result<(String, String)> {
        // A controller can be slow to answer, so a lower limit is looked for only once sbatch refuses.
        if self.shards > array_limit::DEFAULT_MAX_TASKS {
            array_limit::check(self.shards, &self.site_options)?;
        }
        let baseline = self.baseline.as_deref().map(|run| runs::open(run, env)).transpose()?;
        let plan = Plan::read(&self.suite, env)?;
        plan.check_shardable()?;
        plan.check(&RunOptions {
            baseline: baseline.as_ref(),
            use_gates: self.use_gates,
            ..RunOptions::default()
        })?;
        let out = absolute(&self.out.clone().map_or_else(|| default_out(&self.suite), Ok)?)?;
        let folder = RunFolder::at(&out)?;
        if let Some(baseline) = &self.baseline {
            folder.check_apart_from(baseline)?;
        }
        let work = format!("{}-shards", out.trim_end_matches('/'));
        Ok((out, work))
    }

    /// The calls for the array and for the merge.
    fn calls(&self, out: &str, work: &str, env: &Env) -> Result<(Sbatch, Sbatch)> {
        let count = self.shards;
        let mut program = vec![absolute(&self.program.path)?];
        program.extend(self.program.arguments.iter().map(|word| word.to_string_lossy().into()));
        let mut run = program.clone();
        run.extend(["run".into(), absolute(&self.suite)?, "--offline".into()]);
        run.extend(
            env.chosen_backend().into_iter().flat_map(|name| ["--backend".into(), name.into()]),
        );
        let mut merge = program;
        merge.extend(["merge".into(), "--offline".into(), "--out".into(), out.into()]);
        merge.extend((!self.use_gates).then(|| "--no-gates".into()));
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
        let call = |name: &str, log: &str, own: String, command: String| {
            let ours = [
                "--parsable".into(),
                format!("--job-name=bench-{name}"),
                format!("--output={logs}/{log}.log"),
                "--open-mode=append".into(),
                "--requeue".into(),
                own,
            ];
            Sbatch {
                options: ours.into_iter().chain(self.site_options.iter().cloned()).collect(),
                script: format!("#!/bin/sh\n{command}\n"),
            }
        };
        let throttle = self.at_once.map(|most| format!("%{most}")).unwrap_or_default();
        Ok((
            call("shard", "%a", format!("--array=1-{count}{throttle}"), run),
            call("merge", "merge", "--kill-on-invalid-dep=yes".into(), merge),
        ))
    }
}

impl Sbatch {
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
