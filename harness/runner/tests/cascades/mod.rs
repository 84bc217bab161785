//! A cascade that skips work gives the scores that it gives on every model's whole outputs.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use chorus_core::Probabilities;
use chorus_model::{ConfiguredModel, Kind, Source, System};
use chorus_record::ExitRow;

use super::*;

const CASES: u64 = 60;

/// Three members with unlike windows, of which the last may be shifted or nested; a stand-in; and
/// another form of the first member. `cascade.toml` is `whole.toml` in stages.
fn draw(seed: u64) -> Case {
    let mut case = Case::draw(seed);
    let shared = case.rng.random_bool(0.5).then(|| case.draw_card());
    let activation = ["sigmoid", "softmax"][seed as usize % 2];
    for gain in ["1", "2", "3", "0.9", "1.7"] {
        let card = shared.clone().unwrap_or_else(|| case.draw_card());
        case.write(&format!("{gain}.tflite"), gain);
        case.write(
            &format!("{gain}.toml"),
            format!("labels = 'labels.txt'\nactivation = '{activation}'\nweights.tflite = '{gain}.tflite'\naudio.sample_rate = {RATE}\nwindows.seconds = 0.2\n{card}"),
        );
    }
    let mut choose = |choices: &[&'static str]| *choices.choose(&mut case.rng).unwrap();
    let inner = choose(&[
        "",
        "rule = [{ smooth = [1, 2, 1] }]",
        "cascade.stage = [{ member = 2, margin = 1 }]",
    ]);
    let last = choose(&[
        "{ model = '3.toml' }",
        "{ model = '3.toml', shifts = [0.05, -0.3] }",
        "{ ensemble = 'inner.toml' }",
    ]);
    let rule = choose(&["", "", "{ smooth = [1, 1, 1] }", "{ pull.strength = 0.2 }"]);
    let average = choose(&["logits", "probabilities"]);
    let per = choose(&["window", "window", "clip"]);
    let (first_batch, later_batch) = (choose(&["1", "3"]), choose(&["1", "1", "2"]));
    let pair = "members = [{ model = '3.toml' }, { model = '2.toml', shifts = [0.1] }]";
    case.write("inner.toml", format!("average = 'logits'\n{pair}\n{inner}"));
    let whole = format!(
        "average = '{average}'\nrule = [{rule}]
        members = [{{ model = '1.toml', weight = 2 }}, {{ model = '2.toml' }}, {last}]"
    );
    let stages = format!(
        "[cascade]\nper = '{per}'\nstage = [
            {{ model = '1.7.toml', margin = 1.5, batch = {first_batch} }},
            {{ member = 1, model = '0.9.toml', margin = 0.6 }},
            {{ member = 2, margin = 0.4, batch = {later_batch} }},
        ]"
    );
    case.write("cascade.toml", format!("{whole}\n{stages}"));
    case.write("whole.toml", whole);
    case.write("outer.toml", "average = 'logits'\nmembers = [{ ensemble = 'cascade.toml' }]");
    case
}

fn open(case: &Case, file: &str) -> Classifier {
    Classifier::open(case.path(file), Windows::EndToEnd, &case.env).unwrap()
}

/// The track of a system whose models have each, by itself, scored all of a file.
fn on_whole_outputs(system: &System, case: &Case, file: &Path) -> Track {
    let score = |model: &&Arc<ConfiguredModel>| {
        let mut alone = system.clone();
        alone.kind = Kind::Model(Arc::clone(model));
        let classifier =
            Classifier::load(alone, Request::default_in(&case.env).unwrap(), &case.env);
        (Arc::as_ptr(model), [classifier.unwrap().score_file(file).unwrap()])
    };
    let tracks: HashMap<_, _> = system.models().iter().map(score).collect();
    let of_source = |source: Source<'_>| match source {
        Source::Model(model) => &tracks[&Arc::as_ptr(model)][..],
        Source::Saved(_) => unreachable!(),
    };
    system.tracks(&of_source)[0].clone()
}

/// Each file's track, and the windows that each model scored.
fn time(classifier: &Classifier, files: &[PathBuf]) -> (Vec<Track>, Vec<usize>) {
    let inputs: Vec<Input> = files.iter().map(|file| Input::probe(file)).collect();
    let (costs, tracks) =
        classifier.time_files(&inputs, None, |file, _| file.track().clone()).unwrap();
    (tracks, costs.members.iter().map(|member| member.windows).collect())
}

#[test]
fn skipping_work_changes_no_score() {
    let mut exits = [0; 4];
    for case in (0..CASES).map(draw) {
        let (cascade, whole) = (open(&case, "cascade.toml"), open(&case, "whole.toml"));
        let (together, _) = time(&cascade, &case.files);
        let (nested, _) = time(&open(&case, "outer.toml"), &case.files);
        for ((file, together), nested) in case.files.iter().zip(together).zip(nested) {
            let expected = on_whole_outputs(&cascade.system, &case, file);
            let in_memory = cascade.score(decode::read(file, None).unwrap().audio).unwrap();
            for track in [&together, &in_memory] {
                assert_eq!(track.probabilities(), expected.probabilities());
                assert_eq!(track.left_after(), expected.left_after());
            }
            assert_close(&values([&nested]), &values([&expected]), "nested", &case);
            let original = whole.score_file(file).unwrap();
            assert_eq!(original.windows(), together.windows());
            let Kind::Ensemble(ensemble) = &whole.system.kind else { unreachable!() };
            for (row, stage) in together.left_after().iter().enumerate() {
                exits[*stage] += 1;
                if *stage == 3 && ensemble.spec.rules.is_empty() {
                    assert_eq!(
                        together.probabilities().row(row),
                        original.probabilities().row(row)
                    );
                }
            }
        }
    }
    assert!(exits.iter().all(|count| *count > 20), "{exits:?}");
}

#[test]
fn a_stage_scores_only_the_windows_that_reach_it_even_in_a_streamed_recording() {
    let mut case = draw(0);
    for gain in ["1", "2", "3"] {
        case.write(
            &format!("{gain}.toml"),
            format!("labels = 'labels.txt'\nactivation = 'sigmoid'\nweights.tflite = '{gain}.tflite'\naudio.sample_rate = {RATE}\nwindows = {{ seconds = 0.2, hop_seconds = 20 }}"),
        );
    }
    let members = "members = [{ model = '1.toml' }, { model = '2.toml' }, { model = '3.toml' }]";
    let stages = "cascade.stage = [{ member = 1, margin = 0.5 }, { member = 3, margin = 0.5 }]";
    case.write("cascade.toml", format!("average = 'logits'\n{members}\n{stages}"));
    let samples = (0..(1 << 23) + 1).map(|_| case.rng.random_range(-0.5..0.5)).collect();
    case.write("long.wav", decode::wav_bytes(&Audio { samples, rate: RATE }));
    let (cascade, file) = (open(&case, "cascade.toml"), case.path("long.wav"));
    let (tracks, scored) = time(&cascade, std::slice::from_ref(&file));
    let reaching = |stage| tracks[0].left_after().iter().filter(|last| **last >= stage).count();
    assert_eq!(scored, [reaching(0), reaching(1), reaching(2)]);
    assert!(scored[0] > scored[1] && scored[1] > scored[2] && scored[2] > 0, "{scored:?}");
    let expected = on_whole_outputs(&cascade.system, &case, &file);
    assert_eq!(tracks[0].probabilities(), expected.probabilities());
}

/// A noise sweep of these `ensembles`, with the case's own cache or with none.
fn sweep(case: &Case, ensembles: &str, is_cached: bool) -> Run {
    case.write(
        "suite.toml",
        format!("dataset = 'data.toml'\nresamples = 200\nensembles = [{ensembles}]\n{CONDITIONS}"),
    );
    let cache = if is_cached { Cache::Shard(case.path("cache")) } else { Cache::Off };
    let env = case.env.with(|settings| settings.cache(cache));
    Plan::read(case.path("suite.toml"), &env).unwrap().run(&RunOptions::default()).unwrap()
}

const CONDITIONS: &str = "[noise]\nkinds = ['white']\nsnr_db = [10, 0]\nrepeats = 2";

fn scores_of<'a>(run: &'a Run, system: &str) -> Vec<&'a Probabilities> {
    let own = run.scores.blocks.iter().filter(|block| block.cell.system == system);
    own.map(|block| &block.scores).collect()
}

#[test]
fn neither_the_cache_nor_other_systems_change_a_sweep() {
    let mut cheaper = 0;
    for (index, case) in (0..CASES / 3).map(draw).enumerate() {
        // This writes the dataset.
        case.run(["", "windows = { seconds = 0.2, hop_seconds = 0.13 }"][index / 2 % 2]);
        let alone = sweep(&case, "'cascade.toml'", false);
        let whole = sweep(&case, "'whole.toml'", false);
        cheaper += usize::from(alone.info.windows_inferred < whole.info.windows_inferred);
        let first = sweep(&case, "'cascade.toml'", true);
        let again = sweep(&case, "'cascade.toml'", true);
        assert_eq!(again.info.windows_inferred, 0);
        // The cache now holds outputs with gaps, of the very models that this needs whole.
        let both = sweep(&case, "'cascade.toml', 'whole.toml'", true);
        assert_eq!(scores_of(&both, "whole"), scores_of(&whole, "whole"));
        let last = sweep(&case, "'cascade.toml'", true);
        for run in [&first, &again, &both, &last] {
            assert_eq!(scores_of(run, "cascade"), scores_of(&alone, "cascade"));
            assert_eq!(run.tables.exits, alone.tables.exits);
        }
        assert_eq!(alone.tables.exits.len(), 3 * 4);
        for condition in alone.tables.exits.chunks(4) {
            let shares = condition.iter().map(|ExitRow { share, .. }| share);
            assert!((shares.sum::<f64>() - 1.0).abs() < 1e-9);
        }
    }
    assert!(cheaper > 5, "{cheaper}");
}
