//! Storing, opening and comparing runs.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_reports::Destination;
pub use chorus_reports::terminal as summary;
pub use chorus_runner::gates::all_hold as gates_hold;

use crate::shard::Shard;
use crate::{Env, Error, Result, Run, RunOptions};

const RUNS: &str = "runs";

/// A folder that a run may be written to. Choose it before the work, so that none is wasted.
#[derive(Debug)]
pub struct RunFolder {
    destination: Destination,
    /// Dropped after the destination, whose lock is a file in the folder.
    _claimed: Option<Claimed>,
}

/// A folder that was created for one run, and is removed again if it stays empty.
#[derive(Debug)]
struct Claimed(PathBuf);

impl RunFolder {
    /// Accepts a folder that is absent, empty, or holds an earlier run. Other commands are kept out
    /// of it until this is dropped.
    pub fn at(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { destination: Destination::check(path.as_ref())?, _claimed: None })
    }

    /// Creates `runs/SUITE-DATE-TIME`, in UTC.
    pub fn claim(suite: &Path) -> Result<Self> {
        let claimed = Claimed(claim_folder(suite)?);
        Ok(Self { destination: Destination::check(&claimed.0)?, _claimed: Some(claimed) })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.destination.path()
    }

    /// Refuses to write over a run that is being compared with. A failing run that became its own
    /// baseline would pass when CI tried again.
    pub fn check_apart_from(&self, run: &Path) -> Result<()> {
        match (run.canonicalize(), self.path().canonicalize()) {
            (Ok(real), Ok(out)) if real == out => {
                let error = Error::input("--out would replace a run that is being compared with");
                Err(error.in_file(run).help("give --out another folder"))
            }
            _ => Ok(()),
        }
    }

    /// Stores `run` and draws its report.
    pub fn write(&self, run: &Run, env: &Env) -> Result<()> {
        env.install(|| chorus_reports::write(run, self.destination.clone()))
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        // Only empty folders can be removed like this.
        _ = fs::remove_dir(&self.0).and_then(|()| fs::remove_dir(RUNS));
    }
}

/// Where a new run goes, and what its gates judge it by.
#[derive(Debug, Clone, Copy)]
pub struct Publication<'a> {
    /// The run folder; `runs/SUITE-DATE-TIME` if `None`.
    pub out: Option<&'a Path>,
    /// The folder of the run that `max_drop` gates compare with.
    pub baseline: Option<&'a Path>,
    /// Whether the suite's gates are judged.
    pub use_gates: bool,
}

impl Publication<'_> {
    /// Claims the folder, has `work` make the run, and stores it. The run comes back even if it
    /// could not be stored, with its folder or the reason.
    pub fn publish(
        self,
        suite: &Path,
        env: &Env,
        work: impl FnOnce(&RunOptions<'_>) -> Result<Run>,
    ) -> Result<(Run, Result<PathBuf>)> {
        let folder = self.out.map_or_else(|| RunFolder::claim(suite), RunFolder::at)?;
        let open = |run| folder.check_apart_from(run).and_then(|()| open(run, env));
        let baseline = self.baseline.map(open).transpose()?;
        let run = work(&RunOptions {
            baseline: baseline.as_ref(),
            use_gates: self.use_gates,
            out: folder.path(),
        })?;
        let stored = folder.write(&run, env).map(|()| folder.path().to_owned());
        Ok((run, stored))
    }
}

/// Reads a finished run folder.
pub fn open(folder: &Path, env: &Env) -> Result<Run> {
    env.install(|| chorus_reports::read(folder))
}

/// Reads a run folder, and draws its report and plots again.
pub fn redraw(folder: &Path, env: &Env) -> Result<Run> {
    let run = open(folder, env)?;
    env.install(|| chorus_reports::draw(&run, folder))?;
    Ok(run)
}

/// The paired differences between two stored runs, as `after` minus `before`.
pub fn compare(before: &Path, after: &Path, env: &Env) -> Result<Run> {
    let title = format!("{} against {}", after.display(), before.display());
    env.install(|| chorus_runner::gates::compare(&open(before, env)?, &open(after, env)?, title))
}

/// As [`compare`], for runs on two copies of a dataset, such as one in WAV and one in Ogg. Clips pair
/// by their names without the extension.
pub fn compare_copies(before: &Path, after: &Path, env: &Env) -> Result<Run> {
    let title = format!("{} against {}, on copies of the clips", after.display(), before.display());
    let (before, after) = (open(before, env)?, open(after, env)?);
    env.install(|| chorus_runner::gates::compare_copies(before, &after, title))
}

/// A shard's default folder. No time is in its name, so that a second try finds the first one's work.
pub fn shard_folder(suite: &Path, shard: Shard) -> PathBuf {
    let stem = suite.file_stem().unwrap_or_default().to_string_lossy();
    Path::new(RUNS).join(format!("{stem}-shard-{shard}").replace('/', "-of-"))
}

/// `runs/SUITE-DATE-TIME`, and then the same with numbers.
pub(crate) fn new_folders(suite: &Path) -> impl Iterator<Item = PathBuf> {
    let stem = suite.file_stem().unwrap_or_default().to_string_lossy();
    let name = format!("{stem}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let ending = |number| if number == 1 { String::new() } else { format!("-{number}") };
    (1..).map(move |number| Path::new(RUNS).join(format!("{name}{}", ending(number))))
}

/// Creates the first new folder that is free, so that a run started in the same second takes the next.
pub(crate) fn claim_folder(suite: &Path) -> Result<PathBuf> {
    let claim =
        |folder: PathBuf| match fs::create_dir_all(RUNS).and_then(|()| fs::create_dir(&folder)) {
            Ok(()) => Some(Ok(folder)),
            Err(_) if folder.exists() => None,
            Err(cause) => {
                Some(Err(Error::input(format!("nothing can be written here: {}", cause.kind()))
                    .in_file(&folder)
                    .help("name another folder with --out")))
            }
        };
    new_folders(suite).find_map(claim).expect("the numbers do not end")
}
