//! Gathering the candidates: each member as written, and in each lower precision that is faster.

use std::path::Path;

use chorus_core::backend::Precision;
use chorus_core::{Error, Result};
use chorus_dataset::Recording;
use chorus_ensemble::StageSpec;
use chorus_infer::quantise::{self, Calibration, Processor, Selection, Treatment};
use chorus_model::{Kind, System};
use chorus_record::{FormRow, LayerRow};

use super::candidate::{Candidate, LIKELY_REACH, Setup};
use super::engines::{Engines, Timed};
use super::original::Original;
use crate::suite::optimize::{OptimizeSpec, StagePrecision};

/// A lower precision must save this much of a member's time to be worth its error.
const LEAST_GAIN: f64 = 1.1;

/// All that was tried for one system.
pub struct Offers<'a> {
    pub original: &'a Original<'a>,
    pub engines: Engines<'a>,
    /// Where new models are kept until the run is stored.
    pub folder: &'a Path,
    pub candidates: Vec<Candidate>,
    /// The forms that are no candidates, each with the reason.
    pub refused: Vec<FormRow>,
    pub layers: Vec<LayerRow>,
}

impl<'a> Offers<'a> {
    pub fn new(original: &'a Original<'a>, engines: Engines<'a>, folder: &'a Path) -> Self {
        let (candidates, refused, layers) = Default::default();
        Self { original, engines, folder, candidates, refused, layers }
    }

    /// Adds every form of one member. int8 is calibrated on `recordings`.
    pub fn add_member(
        &mut self,
        member: usize,
        spec: &OptimizeSpec,
        recordings: &[&Recording],
    ) -> Result<()> {
        let exact = self.exact(member)?;
        let to_beat = exact.setups.iter().map(|setup| setup.seconds).fold(f64::INFINITY, f64::min);
        let (stage, name) = (exact.stage.clone(), exact.name.clone());
        self.candidates.push(exact);

        let (processor, system) = (Processor::this(), &self.original.members[member][0].system);
        let is_wanted = |precision: StagePrecision, gains: bool| {
            spec.precisions.as_ref().map_or(gains, |listed| listed.contains(&precision))
        };
        let backends = self.engines.for_member(&self.original.members[member][0]);
        let is_f32 = system
            .models()
            .iter()
            .all(|model| model.setting.precision.is_none_or(|own| own == Precision::F32));
        if is_f32 && is_wanted(StagePrecision::Bf16, processor.gains_from_bf16) {
            let stage = StageSpec { precision: Some(Precision::Bf16), ..stage.clone() };
            self.add_other(stage, &name, StagePrecision::Bf16, &backends, to_beat)?;
        }
        if is_wanted(StagePrecision::Int8, processor.gains_from_int8) {
            match self.quantised(member, system, recordings)? {
                Ok(model) => {
                    let stage = StageSpec { model: Some(model), ..stage };
                    self.add_other(stage, &name, StagePrecision::Int8, &backends, to_beat)?;
                }
                Err(reason) => self.refuse(&name, StagePrecision::Int8, None, reason),
            }
        }
        Ok(())
    }

    fn exact(&mut self, member: usize) -> Result<Candidate> {
        let (original, copies) = (self.original, self.original.members[member].clone());
        let (stage, name) = (
            StageSpec { member: Some(member + 1), ..StageSpec::default() },
            copies[0].system.name.clone(),
        );
        let mut setups = Vec::new();
        for backend in self.engines.for_member(&copies[0]) {
            let Ok(single) = self.engines.time(&stage, backend, 1) else { continue };
            let may_win =
                setups.iter().all(|other: &Setup| single.setup.seconds < 2.0 * other.seconds);
            let batched = may_win.then(|| self.engines.batched(&stage, &single)).flatten();
            for timed in [single].into_iter().chain(batched) {
                if timed.agrees_with(&copies[0]) {
                    setups.push(timed.setup);
                } else {
                    let reason = "its outputs are not the original's".to_owned();
                    self.refuse(&name, StagePrecision::F32, Some(&timed.setup), reason);
                }
            }
        }
        original.plan.env.check_cancelled()?;
        let is_original = |setup: &Setup| setup.label == copies[0].backend();
        if !setups.iter().any(is_original) {
            setups.push(self.engines.time(&stage, None, 1)?.setup);
        }
        let batch = original.request.runtime.batch;
        setups.sort_by_key(|setup| (!is_original(setup), setup.batch.abs_diff(batch)));
        let is_bf16 = original.spec.members[member].precision == Some(Precision::Bf16);
        let precision = if is_bf16 { StagePrecision::Bf16 } else { StagePrecision::F32 };
        Ok(Candidate { stage, name, precision, copies, setups, is_exact: true })
    }

    /// Adds a form whose outputs depend on its engine, once for each engine that has an advantage.
    pub fn add_other(
        &mut self,
        stage: StageSpec,
        name: &str,
        precision: StagePrecision,
        backends: &[Option<String>],
        to_beat: f64,
    ) -> Result<()> {
        let (timed, refusals): (Vec<_>, Vec<_>) = backends
            .iter()
            .map(|backend| self.engines.time(&stage, backend.clone(), 1))
            .partition(Result::is_ok);
        self.original.plan.env.check_cancelled()?;
        if timed.is_empty() {
            let first = refusals.into_iter().find_map(Result::err);
            let reason = first.map_or("the suite has no engine for it".to_owned(), |error| {
                error.message().to_owned()
            });
            self.refuse(name, precision, None, reason);
        }
        let in_best_batch = |single: Timed| {
            let may_gain = stage.member.is_some() && single.setup.seconds < to_beat;
            let seconds = |own: &Timed| own.setup.seconds_at(LIKELY_REACH);
            let batched = may_gain.then(|| self.engines.batched(&stage, &single)).flatten();
            batched.filter(|batched| seconds(batched) < seconds(&single)).unwrap_or(single)
        };
        let mut timed = Vec::from_iter(timed.into_iter().flatten().map(in_best_batch));
        timed.sort_by(|a, b| a.setup.seconds.total_cmp(&b.setup.seconds));
        let mut quickest_start = f64::INFINITY;
        for Timed { copies, setup } in timed {
            // The search holds one student.
            let is_outdone = setup.start_up >= quickest_start
                || (stage.member.is_none() && quickest_start.is_finite());
            if setup.seconds * LEAST_GAIN > to_beat {
                self.refuse(name, precision, Some(&setup), "it saves too little time".to_owned());
            } else if is_outdone {
                self.refuse(name, precision, Some(&setup), "another engine is faster".to_owned());
            } else {
                quickest_start = setup.start_up;
                let mut stage = stage.clone();
                setup.apply(&mut stage);
                let (name, setups) = (name.to_owned(), vec![setup]);
                self.candidates.push(Candidate {
                    stage,
                    name,
                    precision,
                    copies,
                    setups,
                    is_exact: false,
                });
            }
        }
        Ok(())
    }

    /// The path of the member in int8, or why there is none.
    fn quantised(
        &mut self,
        member: usize,
        system: &System,
        recordings: &[&Recording],
    ) -> Result<std::result::Result<String, String>> {
        let Kind::Model(configured) = &system.kind else {
            return Ok(Err("only models are quantised, and this is an ensemble".to_owned()));
        };
        let plan = self.original.plan;
        let files = Vec::from_iter(recordings.iter().map(|own| own.clip.path.as_path()));
        let audio = Calibration {
            files: &files,
            channel: plan.dataset.channel,
            skip_unreadable: plan.dataset.skip_unreadable,
        };
        let model = configured.models.first();
        let quantised = quantise::to_int8(model, &audio, Selection::default(), &plan.env);
        plan.env.check_cancelled()?;
        let quantised = match quantised {
            Ok(quantised) => quantised,
            Err(error) => return Ok(Err(error.message().to_owned())),
        };
        self.layers.extend(quantised.layers.iter().map(|layer| LayerRow {
            system: self.original.system().name.clone(),
            model: system.name.clone(),
            layer: layer.name.clone(),
            operator: layer.operator.clone(),
            multiply_adds: layer.multiply_adds,
            error: layer.error,
            is_int8: !matches!(layer.treatment, Treatment::Float(_)),
            treatment: layer.treatment.to_string(),
        }));
        let Some(files) = quantised.files else {
            return Ok(Err("no layer saves enough time for its error".to_owned()));
        };
        // Members from different folders may have one name.
        let mut folder = self.folder.join(format!("{}-int8", system.name));
        if folder.exists() {
            folder = self.folder.join(format!("{}-{}-int8", system.name, member + 1));
        }
        files.write_new(&folder)?;
        path_text(&folder).map(Ok)
    }

    pub fn refuse(
        &mut self,
        name: &str,
        precision: StagePrecision,
        setup: Option<&Setup>,
        note: String,
    ) {
        self.refused.push(FormRow { note, ..self.row(name, precision, setup) });
    }

    fn row(&self, name: &str, precision: StagePrecision, setup: Option<&Setup>) -> FormRow {
        FormRow {
            system: self.original.system().name.clone(),
            model: name.to_owned(),
            precision: precision.to_string(),
            backend: setup.map_or_else(String::new, |setup| setup.label.clone()),
            batch: setup.map_or(1, |setup| setup.batch),
            milliseconds: setup.map_or(f64::NAN, |setup| 1e3 * setup.seconds),
            start_up_ms: setup.map_or(f64::NAN, |setup| 1e3 * setup.start_up),
            ..FormRow::default()
        }
    }

    /// A row for all that was tried. `stages` has each written stage's candidate and setup.
    pub fn rows(&self, stages: &[(usize, Setup)]) -> Vec<FormRow> {
        let mut rows = Vec::new();
        for (index, candidate) in self.candidates.iter().enumerate() {
            let models = candidate.copies[0].system.models().into_iter();
            let sizes = models.map(|model| quantise::size(model.models.first()).ok());
            let sizes: Option<Vec<_>> = sizes.collect();
            let sizes = || sizes.as_ref().map(|sizes| sizes.iter());
            for setup in &candidate.setups {
                let place = stages.iter().position(|own| own.0 == index && own.1 == *setup);
                rows.push(FormRow {
                    stage: place.map(|place| place + 1),
                    file_bytes: sizes().map(|sizes| sizes.map(|size| size.file_bytes).sum()),
                    parameters: sizes().and_then(|sizes| sizes.map(|size| size.parameters).sum()),
                    multiply_adds: sizes()
                        .and_then(|sizes| sizes.map(|size| size.multiply_adds).sum()),
                    ..self.row(&candidate.name, candidate.precision, Some(setup))
                });
            }
        }
        rows.into_iter().chain(self.refused.iter().cloned()).collect()
    }
}

/// A path as an ensemble file holds it.
pub fn path_text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::input("the temporary folder's name is not valid text")
            .in_file(path)
            .help("set TMPDIR to another folder")
    })
}
