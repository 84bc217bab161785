//! Distilling the original into a tiny network, which can be the cascade's first stage.

use std::fs;
use std::path::Path;

use chorus_core::{Activation, Error, Logits, Matrix, Result, Seed};
use chorus_dataset::{Recording, Recordings};
use chorus_ensemble::{Combiner, EnsembleSpec, StageSpec, Track};
use chorus_model::{Kind, Model};
use chorus_optimize::Outputs;
use chorus_optimize::student::{MAX_CLASSES, Student, Summary};
use chorus_record::RunInfo;

use super::offers::{Offers, path_text};
use crate::suite::optimize::StagePrecision;

const NAME: &str = "student";
const NO_FRONT_END: &str = "no member has one spectrogram for each of the ensemble's rows";
/// A student must be this many times as fast as the quickest member.
const LEAST_GAIN: f64 = 2.0;

/// A recording to learn from.
pub struct Lesson<'a> {
    pub recording: &'a Recording,
    pub group: usize,
    pub outputs: &'a mut Outputs,
}

/// Adds a student to the candidates if it can be made, and gives each lesson its held-out track.
pub fn add(offers: &mut Offers<'_>, lessons: &mut [Lesson<'_>]) -> Result<()> {
    let (original, plan) = (offers.original, offers.original.plan);
    let refuse = |offers: &mut Offers<'_>, reason: &str| {
        offers.refuse(NAME, StagePrecision::F32, None, reason.to_owned());
        Ok(())
    };
    let members = Vec::from_iter(original.members.iter().map(|own| own[0].system.described()));
    let combiner =
        Combiner::new(&EnsembleSpec { rules: Vec::new(), ..original.spec.clone() }, &members)?;
    if combiner.classes().len() > MAX_CLASSES {
        return refuse(offers, &format!("a student learns at most {MAX_CLASSES} classes"));
    }
    let teach = |lesson: &Lesson<'_>| combiner.combine(&Vec::from_iter(&lesson.outputs.members));
    let taught = Vec::from_iter(lessons.iter().map(teach));

    // The student borrows the front end of a member whose windows are the ensemble's.
    let lender = |member: usize| {
        let Kind::Model(configured) = &original.members[member][0].system.kind else { return None };
        let model = configured.models.first();
        let front_end = &model.front_end;
        let mut pairs = lessons.iter().zip(&taught);
        let fits = front_end.spectrogram_axes().is_some()
            && !front_end.is_whole()
            && !model.card.has_state()
            && !taught[0].has_frames()
            && pairs.all(|(own, all)| own.outputs.members[member].windows() == all.windows());
        let seed = Seed(plan.suite.seed);
        let summary =
            fits.then(|| Summary::new(front_end.input_shape(), front_end.time_axis(), seed));
        Some((model, summary??))
    };
    let Some((model, summary)) = (0..members.len()).find_map(lender) else {
        return refuse(offers, NO_FRONT_END);
    };

    let (names, folder) =
        ((0..summary.width).map(|value| value.to_string()), offers.folder.join("summary"));
    write_model(&folder, model, names.collect(), Activation::Sigmoid, &summary.onnx())?;
    let stage = StageSpec { model: Some(path_text(&folder)?), ..StageSpec::default() };
    let summariser = match original.load_stage(&stage) {
        Ok(mut copies) => copies.remove(0),
        Err(error) => return refuse(offers, error.message()),
    };
    let readable = lessons.iter().map(|lesson| lesson.recording.clone()).collect();
    let recordings = Recordings { readable, skipped: Vec::new() };
    let summaries =
        summariser.score_dataset(&plan.dataset, &recordings, &mut RunInfo::default())?.kept;
    if !summaries.iter().map(Track::windows).eq(taught.iter().map(Track::windows)) {
        return refuse(offers, NO_FRONT_END);
    }

    let groups =
        lessons.iter().zip(&taught).flat_map(|(own, all)| vec![own.group; all.windows().len()]);
    let activation = combiner.activation();
    let student = Student::fit(
        &summary,
        &stacked(&summaries),
        &stacked(&taught),
        activation,
        &Vec::from_iter(groups),
    );
    let folder = offers.folder.join(NAME);
    write_model(&folder, model, combiner.classes().to_vec(), activation, &student.onnx)?;

    let (index, backends) = (offers.candidates.len(), offers.engines.all());
    let quickest = offers.candidates.iter().flat_map(|own| &own.setups).map(|setup| setup.seconds);
    let to_beat = quickest.fold(f64::INFINITY, f64::min) / LEAST_GAIN;
    let stage = StageSpec { model: Some(path_text(&folder)?), ..StageSpec::default() };
    offers.add_other(stage, NAME, StagePrecision::F32, &backends, to_beat)?;
    if index < offers.candidates.len() {
        let mut rows = student.held_out.rows();
        for (lesson, taught) in lessons.iter_mut().zip(&taught) {
            let values = rows.by_ref().take(taught.windows().len()).flatten().copied().collect();
            let logits = Logits(Matrix::new(combiner.classes().len(), values));
            let track = Track::from_logits(taught.windows().to_vec(), logits, activation);
            lesson.outputs.forms.insert(index, track);
        }
    }
    Ok(())
}

fn stacked(tracks: &[Track]) -> Matrix {
    let mut all = Matrix::zeros(0, tracks[0].logits().column_count());
    tracks.iter().for_each(|track| all.extend(track.logits().values()));
    all
}

/// Writes a model that hears what `lender` does.
fn write_model(
    folder: &Path,
    lender: &Model,
    labels: Vec<String>,
    activation: Activation,
    onnx: &[u8],
) -> Result<()> {
    let mut card = toml::Table::try_from(&lender.card).expect("a card is plain data");
    card.retain(|key, _| ["audio", "windows", "features"].contains(&key));
    card.extend(toml::toml! {
        emits = "logits"
        weights = { onnx = "model.onnx" }
    });
    card.insert("labels".into(), labels.into());
    card.insert("activation".into(), toml::Value::try_from(activation).expect("it is a name"));
    let text =
        format!("# A first guess at an ensemble's scores, for the cascade that names it.\n{card}");
    fs::create_dir(folder)
        .and_then(|()| fs::write(folder.join("model.toml"), text))
        .and_then(|()| fs::write(folder.join("model.onnx"), onnx))
        .map_err(|cause| Error::writing(folder, cause))
}
