//! Runs that are split, killed, or share a cache, give the figures of an undisturbed one.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use chorus_core::Seed;

use crate::support::{Project, SUITE, finish};

const SWEEP: &str = "ensembles = ['ranked.toml']\ncalibrate_on = 'validation'\n[noise]\nkinds = ['white', 'pink']\nsnr_db = [10, 0]\n";

/// A project with an undisturbed run in `out`, and an empty cache.
fn swept() -> Project {
    let project = Project::new();
    project.write(
        "ranked.toml",
        "average = 'rank'\nmembers = [{ model = 'small' }, { model = 'wide' }]\n",
    );
    project.write("suite.toml", format!("{SUITE}{SWEEP}"));
    project.run(&["--no-cache"]).succeeds();
    project
}

#[track_caller]
fn assert_same_figures(project: &Project, folder: &str) {
    for table in ["results.csv", "predictions.csv"] {
        assert!(
            project.read(&format!("{folder}/{table}")) == project.read(&format!("out/{table}")),
            "{table}"
        );
    }
}

fn shard(project: &Project, shard: &str, folder: &str) {
    project.bench(&["run", "suite.toml", "--shard", shard, "--out", folder]).succeeds();
}

#[test]
fn merged_shards_give_the_figures_of_one_run() {
    let project = swept();
    (1..=3).for_each(|index| shard(&project, &format!("{index}/3"), &index.to_string()));
    project.bench(&["merge", "3", "1", "2", "--out", "merged"]).succeeds();
    assert_same_figures(&project, "merged");
    let info: serde_json::Value = serde_json::from_str(&project.read("merged/run.json")).unwrap();
    // Only the clean validation clips are left for the merge: two models, 24 clips, two windows.
    assert_eq!(info["windows_inferred"], 2 * 24 * 2);
}

#[test]
fn missing_doubled_unfinished_and_mismatched_shards_are_refused() {
    let project = swept();
    let merge = |shards: &[&str]| project.bench(&[&["merge", "--out", "merged"], shards].concat());
    for (part, folder) in [("1/2", "a"), ("2/2", "b"), ("2/2", "again"), ("2/3", "third")] {
        shard(&project, part, folder);
    }
    merge(&["a"]).is_refused(&["these are missing: 2"]);
    merge(&["a", "b", "again"]).is_refused(&["b and again are both shard 2/2"]);
    merge(&["a", "third"]).is_refused(&["number of shards"]);
    std::fs::remove_file(project.path("again/shard.json")).unwrap();
    merge(&["a", "again"]).is_refused(&["again: this shard did not finish"]);

    project.edit("suite.toml", "resamples", "seed = 5\nresamples");
    merge(&["a", "b"]).is_refused(&["suite.toml", "seed"]);
    shard(&project, "2/2", "b");
    merge(&["a", "b"]).is_refused(&["a and b differ in their noise"]);
    project
        .bench(&["run", "suite.toml", "--shard", "1/2", "--out", "audio"])
        .is_refused(&["not a shard's folder"]);
    assert_eq!(project.bench(&["run", "suite.toml", "--shard", "0/2"]).status, Some(2));
}

#[test]
fn a_run_killed_at_twenty_moments_resumes_with_the_same_figures() {
    let project = swept();
    let arguments = ["run", "suite.toml", "--out", "resumed"];
    let started = Instant::now();
    project.bench(&["run", "suite.toml", "--out", "timed", "--no-cache"]).succeeds();
    let whole = started.elapsed();
    for moment in 0..20 {
        _ = std::fs::remove_dir_all(project.path("cache"));
        let mut child = project
            .command(&arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        sleep(whole.mul_f64((Seed(9).nth(moment).0 % 1000) as f64 / 1000.0));
        child.kill().unwrap();
        child.wait().unwrap();
        if project.path("resumed/run.json").exists() {
            assert_same_figures(&project, "resumed");
        }
        project.bench(&arguments).succeeds();
        assert_same_figures(&project, "resumed");
    }
}

#[test]
fn two_runs_can_share_a_cache() {
    let project = swept();
    std::thread::scope(|scope| {
        for folder in ["first", "second"] {
            let project = &project;
            scope.spawn(move || project.bench(&["run", "suite.toml", "--out", folder]).succeeds());
        }
    });
    project.bench(&["run", "suite.toml", "--out", "third"]).succeeds();
    ["first", "second", "third"].iter().for_each(|folder| assert_same_figures(&project, folder));
}

#[test]
fn the_cache_is_capped_shown_and_cleared() {
    let project = swept();
    let bytes = || chorus_infer::cache::upkeep::usage(&project.path("cache/logits")).bytes;
    finish(
        project.command(&["run", "suite.toml", "--out", "capped"]).env("BENCH_CACHE_LIMIT", "20kB"),
    )
    .succeeds();
    assert!((10_000..=20_000).contains(&bytes()), "{}", bytes());
    assert_same_figures(&project, "capped");
    assert!(project.bench(&["cache"]).succeeds().stdout.contains("logits"));
    project.bench(&["cache", "clear"]).succeeds();
    assert_eq!(bytes(), 0);
    finish(project.command(&["run", "suite.toml"]).env("BENCH_CACHE_LIMIT", "lots"))
        .is_refused(&["BENCH_CACHE_LIMIT"]);
}

#[cfg(unix)]
#[test]
fn the_dry_run_is_a_script_in_which_paths_stay_text() {
    use std::os::unix::fs::PermissionsExt;

    let project = swept();
    let out = "a $(touch hacked) 'b'";
    let script = project
        .bench(&[
            "submit",
            "suite.toml",
            "--shards",
            "2",
            "--out",
            out,
            "--dry-run",
            "--",
            "--time=5",
        ])
        .succeeds()
        .stdout;
    assert!(
        script.contains("--array=1-2") && script.contains("--time=5") && script.contains("afterok")
    );
    assert!(!project.path(&format!("{out}-shards")).exists());

    // This sbatch runs each job at once, as both tasks of an array or as the merge.
    project.write("bin/sbatch", "#!/bin/sh\ncat >job.sh\ncase \"$*\" in *--array*) tasks='1 2';; *) tasks=0;; esac\nfor task in $tasks; do SLURM_ARRAY_TASK_ID=$task sh job.sh >&2; done\necho 7\n");
    std::fs::set_permissions(project.path("bin/sbatch"), std::fs::Permissions::from_mode(0o755))
        .unwrap();
    let bench = project.command(&[]);
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &format!("PATH=\"$PWD/bin:$PATH\"\n{script}")])
        .current_dir(project.path(""))
        .envs(bench.get_envs().filter_map(|(name, value)| Some((name, value?))));
    finish(&mut shell).succeeds();
    assert_same_figures(&project, out);
    assert!(!project.path("hacked").exists());
}

#[cfg(unix)]
#[test]
fn more_shards_than_a_job_array_takes_are_refused() {
    use std::os::unix::fs::PermissionsExt;

    let project = swept();
    let scontrol = r#"#!/bin/sh
case "$1" in
  --clusters=large) printf 'MaxArraySize            = 4001\nSchedulerParameters     = (null)\n';;
  --clusters=capped) printf 'MaxArraySize            = 4001\nSchedulerParameters     = defer,max_array_tasks=300,bf_continue\n';;
  *) exit 1;;
esac
"#;
    for (name, script) in [("bin/scontrol", scontrol), ("bin/sbatch", "#!/bin/sh\nexit 1\n")] {
        project.write(name, script);
        std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let submit = |shards: u32, options: &[&str]| {
        let mut command = project.command(&["submit", "suite.toml", "--shards"]);
        finish(command.arg(shards.to_string()).args(options).env("PATH", project.path("bin")))
    };
    for (options, limit) in
        [(&["--dry-run", "--", "--clusters=large"][..], 4000), (&["--dry-run"], 1000)]
    {
        assert!(submit(limit, options).succeeds().stdout.contains(&format!("--array=1-{limit}")));
        submit(limit + 1, options)
            .is_refused(&["MaxArraySize", &format!("--shards {limit} or fewer")]);
    }
    submit(301, &["--", "-M", "capped"]).is_refused(&["--shards 300 or fewer"]);
    submit(300, &["--", "-M", "capped"]).is_refused(&["sbatch refused"]);
}

#[test]
#[ignore = "needs Slurm, which .ci/slurm starts"]
fn slurm_states_its_limit_on_job_arrays() {
    let refused = swept().bench(&["submit", "suite.toml", "--shards", "1001"]);
    refused.is_refused(&["this cluster allows 1000 tasks"]);
}

#[test]
#[ignore = "needs Slurm, which .ci/slurm starts"]
fn slurm_gives_the_same_figures_with_a_task_killed_and_requeued() {
    let project = Project::new();
    // Slow enough that a task can be caught while it runs.
    project.run_with("backend = 'tract'\n[noise]\nkinds = ['white', 'pink']\nsnr_db = [10, 5, 0]\nrepeats = 60\n").succeeds();
    let submitted = project
        .bench(&[
            "submit",
            "suite.toml",
            "--shards",
            "3",
            "--out",
            "slurm",
            "--",
            "--cpus-per-task=1",
        ])
        .succeeds()
        .stdout;
    let task = format!("{}_1", submitted.split_whitespace().nth(2).unwrap());
    let wait_for = |what: &str, is_done: &dyn Fn() -> bool| {
        let started = Instant::now();
        while !is_done() {
            assert!(started.elapsed() < Duration::from_secs(300), "waiting for {what}");
            sleep(Duration::from_millis(10));
        }
    };
    let slurm = |words: &[&str]| finish(Command::new(words[0]).args(&words[1..]));

    wait_for("the first logits", &|| {
        std::fs::read_dir(project.path("slurm-shards/1/shard-logits"))
            .is_ok_and(|mut entries| entries.next().is_some())
    });
    slurm(&["scontrol", "requeue", &task]).succeeds();
    assert!(
        !project.path("slurm-shards/1/shard.json").exists(),
        "the task ended before it was killed"
    );
    // Slurm holds a requeued job back for a while unless told otherwise.
    wait_for("the requeued task", &|| {
        slurm(&["scontrol", "update", &format!("JobId={task}"), "StartTime=now"]).status == Some(0)
    });
    wait_for("the merge", &|| slurm(&["squeue", "--noheader"]).succeeds().stdout.is_empty());
    assert!(
        project.read("slurm-shards/1.log").contains("REQUEUE"),
        "{}",
        project.read("slurm-shards/1.log")
    );
    assert_same_figures(&project, "slurm");
}
