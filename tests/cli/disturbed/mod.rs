//! Every command that writes meets a full disk, is killed, and runs twice at once. Its old result or
//! its new one is then whole, and no file of the user's has changed.
//!
//! What is asserted holds at whatever moment a kill arrives, so a busy machine changes only which
//! moments are tried.

mod cases;
mod resuming;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use chorus_core::Seed;

use self::cases::{CASES, Case, NEW_TITLE, WRITE_NO_RESULT, Whole};
use crate::support::{Finished, Project};

/// What a killed command may leave, until the next one with its destination has finished.
const UNFINISHED: [&str; 3] = [".chorus-partial-", ".chorus-unfinished-", ".chorus-resume-"];
const KILLS: usize = 3;

/// What stands in a command's way. Limits are on each file's size, in the shell's blocks of 512 or
/// 1,024 bytes, and need no privilege.
#[derive(Debug, Clone, Copy)]
enum Obstacle {
    None,
    /// Writes past the limit fail.
    FullDisk(usize),
    /// The system ends the command in the middle of the first write past the limit.
    KilledAt(usize),
}

fn start(project: &Project, bench: &Command, obstacle: Obstacle) -> Child {
    let limit = match obstacle {
        Obstacle::None => String::new(),
        Obstacle::FullDisk(blocks) => format!("trap '' XFSZ; ulimit -f {blocks};"),
        Obstacle::KilledAt(blocks) => format!("ulimit -c 0; ulimit -f {blocks};"),
    };
    let mut shell = Command::new("/bin/sh");
    // Its own children inherit the third descriptor, so waiting for its output waits for them too.
    shell.args(["-ec", &format!("{limit} exec \"$0\" \"$@\" 3>&1")]);
    shell.arg(bench.get_program()).args(bench.get_args()).current_dir(project.path(""));
    shell.envs(bench.get_envs().map(|(name, value)| (name, value.unwrap_or_default())));
    shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn wait(child: Child) -> Finished {
    let output = child.wait_with_output().unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Finished {
        status: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// Every file and folder under `folder`, innermost first. Some may go while they are listed.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let own = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    own.flat_map(|path| entries(&path).into_iter().chain([path])).collect()
}

fn is_unfinished(path: &Path) -> bool {
    UNFINISHED.iter().any(|prefix| path.to_string_lossy().contains(prefix))
}

type Files = BTreeMap<PathBuf, Vec<u8>>;

fn finished_files(folder: &Path) -> Files {
    let files = entries(folder).into_iter().filter(|path| path.is_file() && !is_unfinished(path));
    files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Files that hold the time of day are told apart only by their title.
fn comparable(mut files: Files) -> Files {
    for (path, bytes) in &mut files {
        if ["run.json", "training.json", "report.html", "summary.md", "junit.xml"]
            .iter()
            .any(|name| path.ends_with(name))
        {
            let is_new = String::from_utf8_lossy(bytes).contains(NEW_TITLE);
            *bytes = vec![is_new.into(), bytes.is_empty().into()];
        }
    }
    files
}

/// One case, with what `out` holds before and after its command.
struct Trial<'a> {
    project: &'a Project,
    case: &'a Case,
    old: Files,
    new: Files,
}

impl<'a> Trial<'a> {
    fn new(project: &'a Project, case: &'a Case) -> Self {
        _ = fs::remove_dir_all(project.path("out"));
        project.write("out/mine.txt", "mine");
        let run =
            |line| wait(start(project, &case.command(project, line), Obstacle::None)).succeeds();
        if let Some(line) = case.earlier {
            run(line);
        }
        (case.prepare)(project);
        let old = finished_files(&project.path("out"));
        run(case.line);
        let new = finished_files(&project.path("out"));
        assert!(
            comparable(old.clone()) != comparable(new.clone()),
            "{}: nothing changes",
            case.line
        );
        let mut own = old.iter().filter(|(_, bytes)| *bytes == b"mine");
        assert!(own.all(|(path, bytes)| new.get(path) == Some(bytes)), "{}", case.line);
        Self { project, case, old, new }
    }

    /// Puts the old result back, beside whatever unfinished work there is, and starts the command.
    fn start<const COPIES: usize>(&self, obstacle: Obstacle) -> [Child; COPIES] {
        for path in entries(&self.project.path("out")).iter().filter(|path| !is_unfinished(path)) {
            _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
        for (path, bytes) in &self.old {
            self.project.write(path.to_str().unwrap(), bytes);
        }
        let command = self.case.command(self.project, self.case.line);
        [(); COPIES].map(|()| start(self.project, &command, obstacle))
    }

    /// Kills the command once files have come to `out` or gone from it this many times.
    fn kill_after(&self, changes: u64) {
        let [mut child] = self.start(Obstacle::None);
        let (mut before, mut seen) = (entries(&self.project.path("out")), 0);
        while seen < changes && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(300));
            let now = entries(&self.project.path("out"));
            seen += u64::from(now != before);
            before = now;
        }
        child.kill().unwrap();
        wait(child);
    }

    /// Whether the result is the new one. It fails unless that or the old one is whole.
    fn is_new(&self, after: &str) -> bool {
        let out = self.project.path("out");
        // As any command does that comes to read or write the folder.
        chorus_core::finish_publishing(&out.join("result"));
        let [now, old, new] =
            [finished_files(&out), self.old.clone(), self.new.clone()].map(comparable);
        let differing = |whole: &Files| -> Vec<&PathBuf> {
            let paths = now.keys().chain(old.keys()).chain(new.keys());
            paths.filter(|path| now.get(*path) != whole.get(*path)).collect()
        };
        let (not_old, not_new) = (differing(&old), differing(&new));
        let is_whole = match self.case.whole {
            Whole::Result => not_old.is_empty() || not_new.is_empty(),
            Whole::EachFile => !not_old.iter().any(|path| not_new.contains(path)),
        };
        assert!(
            is_whole,
            "{} after {after}:\nnot old: {not_old:?}\nnot new: {not_new:?}",
            self.case.line
        );
        not_new.is_empty()
    }

    fn disturb(&self) {
        let (line, seed) = (self.case.line, Seed(0).derive(self.case.line));
        let written = self.new.iter().filter(|(path, bytes)| self.old.get(*path) != Some(bytes));
        let blocks = written.map(|(_, bytes)| bytes.len()).max().unwrap() / 1024;
        let some_blocks = |name: &str| seed.derive(name).0 as usize % blocks.max(1);

        for limit in [0, some_blocks("full")] {
            let [finished] = self.start(Obstacle::FullDisk(limit)).map(wait);
            let is_explained = finished.status.is_some_and(|status| status > 1)
                && finished.stderr.contains("help: ");
            assert!(is_explained && !self.is_new("a full disk"), "{line}: {finished:?}");
        }
        let [finished] = self.start(Obstacle::KilledAt(some_blocks("kill"))).map(wait);
        assert!(
            finished.status != Some(0) && !self.is_new("a kill in a write"),
            "{line}: {finished:?}"
        );
        for kill in 0..KILLS {
            self.kill_after(1 + seed.nth(kill).0 % (2 * self.new.len().min(12) as u64));
            self.is_new("a kill");
        }

        let both = self.start::<2>(Obstacle::None).map(wait);
        let statuses = both.each_ref().map(|finished| finished.status);
        assert!(
            matches!(statuses, [Some(0), Some(0 | 2)] | [Some(2), Some(0)]),
            "{line}: {both:?}"
        );
        assert!(self.is_new("two at once"), "{line}: {both:?}");
        let left =
            entries(&self.project.path("out")).into_iter().filter(|path| is_unfinished(path));
        assert_eq!(Vec::from_iter(left), [] as [PathBuf; 0], "{line}");
    }
}

#[test]
fn the_old_result_or_the_new_one_is_whole_whatever_befalls_a_command() {
    let project = cases::project();
    let users_files = || {
        let mut files = finished_files(&project.path(""));
        files.retain(|path, _| {
            !["out", "cache"].iter().any(|own| path.starts_with(project.path(own)))
        });
        files
    };
    let before = users_files();
    for case in &CASES {
        Trial::new(&project, case).disturb();
        assert!(users_files() == before, "{}", case.line);
    }
}

#[test]
fn every_command_is_among_the_cases_or_is_known_to_write_no_result() {
    let project = Project::empty();
    let help = |command: &str| {
        project
            .bench(&Vec::from_iter(command.split_whitespace().chain(["--help"])))
            .succeeds()
            .stdout
    };
    let mut commands = vec![String::new()];
    while let Some(command) = commands.pop() {
        let help = help(&command);
        if let Some((_, list)) = help.split_once("\nCommands:\n") {
            let names = list.lines().map_while(|line| line.split_whitespace().next());
            commands.extend(
                names.filter(|name| *name != "help").map(|name| format!("{command}{name} ")),
            );
        } else if !CASES.iter().any(|case| case.line.starts_with(&command)) {
            assert!(WRITE_NO_RESULT.contains(&command.trim_end()), "add `{command}` to cases.rs");
            assert!(command == "submit " || !help.contains("--out"), "`{command}` now writes");
        }
    }
}
