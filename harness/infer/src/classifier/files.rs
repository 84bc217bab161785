//! Scoring any number of audio files in bounded memory: what `predict` runs, and what throughput,
//! time limits and budgets time.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chorus_core::{Error, Result, Score};
use chorus_ensemble::Track;
use chorus_model::Kind;
use chorus_record::RunInfo;
use rayon::prelude::*;

use super::Classifier;
use super::in_order::map_in_order;
use super::resumption::{Resumption, TaskOutputs};
use crate::conditions::Conditions;
use crate::engines::{LoadedModel, Pipeline};
use crate::inputs::{Input, chunks, sharing_batches};
use crate::scoring::{
    AudioFile, Costs, Facts, Fault, Job, OutputGrid, OutputSummary, Scorer, Tracks,
};

/// Enough tasks in flight that a long one does not leave the other threads idle.
const TASKS_PER_THREAD: usize = 16;
/// A task that passes all of a cascade's stages can take a hundred times as long as most.
const CASCADE_TASKS_PER_THREAD: usize = 512;
/// A chunk of files ends sooner once it has about this many scores for each thread.
const SCORES_PER_THREAD: f64 = (1 << 22) as f64;
/// Short files that share a cascade's batches stay in memory through its stages, for this many windows.
const MAX_WINDOWS_HELD: usize = 32;
/// Finished files wait no longer than this for the rest of their chunk, so a kill costs little.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default)]
pub struct FileOptions {
    /// Counted from 0; the mean of all if `None`.
    pub channel: Option<usize>,
    /// Finds long files' quality flags too, which takes a second decoding.
    pub with_flags: bool,
    /// Puts a clock on each stage, for [`FilesSummary::costs`].
    pub is_timed: bool,
}

/// One file's scores.
pub struct ScoredFile<'a> {
    /// Its place among the inputs.
    pub index: usize,
    pub input: &'a Input,
    pub facts: Facts,
    models: Tracks,
    /// `None` for a single model, whose own track serves without a copy.
    combined: Option<Track>,
}

impl ScoredFile<'_> {
    pub fn track(&self) -> &Track {
        self.combined.as_ref().unwrap_or_else(|| self.models.first())
    }
}

/// What scoring some files did.
#[derive(Debug, Clone, Default)]
pub struct FilesSummary {
    /// Those that were scored, and their length.
    pub files: usize,
    pub seconds: f64,
    /// Why each of the others was not.
    pub unreadable: Vec<Error>,
    pub warnings: Vec<String>,
    pub costs: Costs,
}

/// A file's scores, or why it alone has none.
type Outcome<T> = std::result::Result<T, Error>;

/// What the tasks of one pass over some files share.
struct Pass<'a, 'i, 'r> {
    scorer: &'a Scorer<'a>,
    inputs: &'i [Input],
    options: FileOptions,
    resumption: &'a Resumption<'r>,
}

impl Classifier {
    /// Scores the files without the cache, a chunk at a time. `finish` runs on the workers, and
    /// `sink` gets what it made, some files at a time, in the order of the inputs.
    pub fn score_files<'i, T: Send>(
        &self,
        inputs: &'i [Input],
        options: FileOptions,
        finish: impl Fn(ScoredFile<'i>) -> T + Sync,
        mut sink: impl FnMut(Vec<T>) -> Result<()> + Send,
    ) -> Result<FilesSummary> {
        self.score_remaining_files(inputs, options, Resumption::default(), finish, |files, _| {
            sink(files)
        })
    }

    /// As [`score_files`](Self::score_files), less what an interrupted command has done. `sink` also
    /// gets what the next command would need to know of the models' outputs.
    pub(crate) fn score_remaining_files<'i, T: Send>(
        &self,
        inputs: &'i [Input],
        options: FileOptions,
        resumption: Resumption<'_>,
        finish: impl Fn(ScoredFile<'i>) -> T + Sync,
        mut sink: impl FnMut(Vec<T>, Vec<OutputSummary>) -> Result<()> + Send,
    ) -> Result<FilesSummary> {
        self.check_hears_new_audio()?;
        let (started, clean, reused) = (Instant::now(), Conditions::clean(), &resumption.reused);
        let mut scorer = Scorer::new(&self.sources, &clean, options.channel, &self.env);
        scorer.resume_checks(&reused.outputs);
        if options.is_timed {
            scorer.start_clock();
        }
        let mut summary = FilesSummary {
            files: reused.count(),
            seconds: reused.seconds,
            warnings: reused.warnings.clone(),
            ..FilesSummary::default()
        };
        let finish = |file: ScoredFile<'i>| (file.facts.clone(), finish(file));
        let mut receive = |outcomes: Vec<Outcome<(Facts, T)>>| {
            let mut finished = Vec::new();
            for outcome in outcomes {
                match outcome {
                    Ok((facts, file)) => {
                        summary.files += 1;
                        summary.seconds += facts.seconds;
                        summary.warnings.extend(facts.warnings);
                        finished.push(file);
                    }
                    Err(cause) => summary.unreadable.push(cause),
                }
            }
            sink(finished, scorer.output_summaries())
        };
        let pass = Pass { scorer: &scorer, inputs, options, resumption: &resumption };
        self.env.install(|| {
            let mut chunks = self.chunks_of_tasks(inputs).into_iter();
            chunks.try_for_each(|chunk| self.score_chunk(&pass, &chunk, &finish, &mut receive))
        })?;
        let mut info = RunInfo::default();
        scorer.conclude(&mut info)?;
        summary.warnings.extend(info.warnings);
        summary.costs = Costs {
            wall_seconds: started.elapsed().as_secs_f64(),
            recordings: summary.files,
            audio_seconds: summary.seconds,
            ..scorer.clock.costs()
        };
        Ok(summary)
    }

    /// Where the time goes when these files are scored and pooled. `inspect` sees each on its worker.
    pub fn time_files<T: Send>(
        &self,
        inputs: &[Input],
        channel: Option<usize>,
        inspect: impl Fn(&ScoredFile<'_>, &[Score]) -> T + Sync,
    ) -> Result<(Costs, Vec<T>)> {
        let (options, mut seen) =
            (FileOptions { channel, with_flags: false, is_timed: true }, Vec::new());
        let finish =
            |file: ScoredFile<'_>| inspect(&file, &self.system.pooling().pool(file.track()));
        let summary = self.score_files(inputs, options, finish, |chunk| {
            seen.extend(chunk);
            Ok(())
        })?;
        Error::join(summary.unreadable).map_or(Ok((summary.costs, seen)), Err)
    }

    /// Takes the files that it cannot score out of `inputs`, with a notice for each. Timed work
    /// does without them, since every pass must do the same.
    pub fn retain_scorable(&self, inputs: &mut Vec<Input>, channel: Option<usize>) -> Result<()> {
        let (options, mut scored) =
            (FileOptions { channel, with_flags: false, is_timed: true }, Vec::new());
        let keep = |files: Vec<Input>| {
            scored.extend(files);
            Ok(())
        };
        for cause in self.score_files(inputs, options, |file| file.input.clone(), keep)?.unreadable
        {
            self.env.observer().notice(&format!("not timed: {}", cause.message()));
        }
        *inputs = scored;
        Ok(())
    }

    /// The seconds that `job` takes once the models are loaded, by the `costs` of a sample.
    pub fn project(&self, costs: &Costs, job: Job) -> f64 {
        let windows =
            |pipeline: &Pipeline| pipeline.front_end.window_count(job.recording_seconds) as f64;
        let windows: Vec<f64> =
            self.sources.models.iter().map(|model| windows(model.first())).collect();
        costs.project(job, &windows)
    }

    /// Readies a session for each thread. Some engines compile the network for each, which is
    /// start-up and not a cost of every recording.
    pub fn prepare_sessions(&self) -> Result<()> {
        let mut loaded = self.sources.pipelines().map(Pipeline::loaded);
        loaded.try_for_each(|loaded| loaded.prepare_sessions(self.env.threads()))
    }

    /// One file's track from each model that scores every window, as a cascade's later stages do not.
    pub fn model_tracks<'f>(&self, file: &'f ScoredFile<'_>) -> Vec<(&'f Track, &LoadedModel)> {
        let always = self.system.models_always_run();
        let whole = self
            .models
            .iter()
            .filter(|(own, _)| always.iter().any(|model| Arc::ptr_eq(own, model)));
        whole.map(|(_, own)| (&file.models.of_model(own, 0)[0], own.first().loaded())).collect()
    }

    /// A task is the places of the files that one worker takes together. Tasks do not depend on the
    /// threads, since which windows share a batch can move a last digit.
    pub(crate) fn tasks(&self, inputs: &[Input]) -> Vec<Range<usize>> {
        let first = self.sources.models[0].first();
        // Only some windows reach a later stage, so its batches fill from more files.
        let later = self.sources.on_demand.iter().map(|model| model.first().batch());
        let batch = match later.max() {
            Some(2..) => MAX_WINDOWS_HELD,
            Some(_) => first.batch().min(MAX_WINDOWS_HELD),
            None => first.batch(),
        };
        sharing_batches(inputs, batch, |seconds| first.front_end.window_count(seconds))
    }

    fn chunks_of_tasks(&self, inputs: &[Input]) -> Vec<Vec<Range<usize>>> {
        let tasks = self.tasks(inputs);
        if self.system.needs_all_recordings() {
            return vec![tasks];
        }
        let per_second =
            |pipeline: &Pipeline| pipeline.width() as f64 / pipeline.front_end.window_seconds();
        let seconds = SCORES_PER_THREAD / self.sources.pipelines().map(per_second).sum::<f64>();
        let threads = self.env.threads();
        let is_plain = self.sources.on_demand.is_empty();
        let per_thread = if is_plain { TASKS_PER_THREAD } else { CASCADE_TASKS_PER_THREAD };
        chunks(inputs, tasks, per_thread * threads, seconds * threads as f64)
    }

    fn score_chunk<'i, T: Send>(
        &self,
        pass: &Pass<'_, 'i, '_>,
        tasks: &[Range<usize>],
        finish: &(impl Fn(ScoredFile<'i>) -> T + Sync),
        receive: &mut (impl FnMut(Vec<Outcome<T>>) -> Result<()> + Send),
    ) -> Result<()> {
        let Pass { scorer, options, resumption, .. } = pass;
        // Tasks that are done count too, so that the others are divided as they would have been.
        let threads = scorer.threads_for_each(tasks.len());
        let score = |task: &Range<usize>| {
            let files = if resumption.is_done(task) {
                Ok(Vec::new())
            } else {
                pass.score_task(task.clone(), threads)
            };
            if !options.is_timed {
                self.env.observer().advance(task.len() as u64);
            }
            files
        };
        let combine_and_finish = |mut files: Vec<Outcome<ScoredFile<'i>>>| {
            let work = || {
                self.combine(files.iter_mut().flatten().collect());
                files.into_iter().map(|file| file.map(finish)).collect::<Vec<_>>()
            };
            scorer.clock.time(|costs| &mut costs.post_processing, work)
        };
        if self.system.needs_all_recordings() {
            let files = tasks.par_iter().with_max_len(1).map(score).collect::<Result<Vec<_>>>()?;
            return receive(combine_and_finish(files.into_iter().flatten().collect()));
        }
        let finish_task = |task: &Range<usize>| score(task).map(combine_and_finish);
        map_in_order(tasks, PATIENCE, finish_task, |tasks| {
            receive(tasks.into_iter().flatten().collect())
        })
    }

    /// Gives each file an ensemble's track.
    fn combine(&self, files: Vec<&mut ScoredFile<'_>>) {
        if self.system.needs_all_recordings() && !files.is_empty() {
            let all = Tracks::join(files.iter().map(|file| file.models.clone()));
            for (file, track) in files.into_iter().zip(self.tracks(&all, 0).into_owned()) {
                file.combined = Some(track);
            }
        } else if matches!(self.system.kind, Kind::Ensemble(_)) {
            for file in files {
                file.combined = self.tracks(&file.models, 0).into_owned().pop();
            }
        }
    }
}

impl<'a, 'i> Pass<'a, 'i, '_> {
    fn score_task(
        &self,
        task: Range<usize>,
        threads: usize,
    ) -> Result<Vec<Outcome<ScoredFile<'i>>>> {
        let (scorer, inputs) = (self.scorer, self.inputs);
        let grids =
            self.resumption.kept_or(task.clone(), scorer, || self.infer(task.clone(), threads))?;
        let check =
            |(index, grid): (usize, std::result::Result<(Facts, OutputGrid<'_>), Fault>)| {
                let (input, (facts, grid)) = match grid {
                    Ok(full) => (&inputs[index], full),
                    Err(Fault::Unreadable(cause)) => return Ok(Err(cause)),
                    Err(Fault::Fatal(error)) => return Err(error),
                };
                let check = || scorer.check_outputs(grid, &input.path.to_string_lossy());
                let models = scorer.clock.time(|costs| &mut costs.post_processing, check)?;
                Ok(Ok(ScoredFile { index, input, facts, models, combined: None }))
            };
        task.zip(grids).map(check).collect()
    }

    fn infer(&self, task: Range<usize>, threads: usize) -> Result<TaskOutputs<'a>> {
        let Self { scorer, inputs, options, .. } = *self;
        Ok(match &inputs[task] {
            [Input { path, header, .. }] => {
                let file =
                    AudioFile { path, name: &path.to_string_lossy(), hashed: None, labels: None };
                let unmeasured = header
                    .filter(|_| !options.with_flags)
                    .and_then(|header| scorer.outputs_unmeasured(path, header));
                vec![unmeasured.unwrap_or_else(|| scorer.outputs_of(&file, threads))]
            }
            several => scorer.outputs_together(&Vec::from_iter(
                several.iter().map(|input| -> &Path { &input.path }),
            ))?,
        })
    }
}
