//! What a suite does to the audio: nothing, noise at each level, and other perturbations.

use std::collections::{BTreeSet, HashSet};

use chorus_audio::{ChainSpec, Colour, DrawnNoise, Noise, PerturbSpec, Perturbation, Signal};
use chorus_core::files::folder_of;
use chorus_core::written::{OneOrMany, distinct, within};
use chorus_core::{Error, Key, Result, Seed, TomlSource, collect_all};
use chorus_record::{CLEAN, ConditionInfo, SweepPoint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_TRIALS: usize = 10_000;

/// A suite's `[noise]` table.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoiseSpec {
    #[serde(default)]
    pub kinds: OneOrMany<Colour>,
    /// Folders of recorded noise, each a condition of its folder's name.
    #[serde(default)]
    pub backgrounds: OneOrMany<String>,
    pub snr_db: OneOrMany<f64>,
    pub repeats: Option<usize>,
    pub band_hz: Option<[f64; 2]>,
}

impl NoiseSpec {
    fn check(&self) -> Result<()> {
        if self.kinds.is_empty() && self.backgrounds.is_empty() {
            return Err(Error::input("[noise] names no noise")
                .help("add `kinds = [\"white\", \"pink\"]`, or `backgrounds = [\"a/folder\"]`"));
        }
        if !(1..=1000).contains(&self.snr_db.len()) {
            let error = Error::input(format!("`snr_db` lists {} levels", self.snr_db.len()));
            return Err(error.help("give from 1 to 1000, such as [20, 10, 0]").at("snr_db"));
        }
        self.snr_db.iter().try_for_each(|level| within("snr_db", *level, -120.0..=120.0))?;
        distinct("snr_db", &self.snr_db)?;
        within("repeats", self.repeats.unwrap_or(1), 1..=1000)?;
        self.band_hz.map_or(Ok(()), chorus_audio::check_band).map_err(|error| error.at("band_hz"))
    }
}

/// The keys of a suite that say what is done to the audio.
pub struct ConditionsSpec<'a> {
    pub noise: Option<&'a NoiseSpec>,
    pub perturb: &'a [PerturbSpec],
    pub chain: &'a [ChainSpec],
    pub repeats: usize,
    pub seed: Seed,
}

pub struct Conditions {
    seed: Seed,
    /// Each with its name.
    pub noises: Vec<(String, Noise)>,
    pub perturbations: Vec<Perturbation>,
    /// The band in which SNR is set; the whole spectrum if `None`.
    pub band_hz: Option<[f64; 2]>,
    /// Clean first, and each condition's repeats together.
    pub trials: Vec<Trial>,
}

/// One repeat of one condition: a version of every recording.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trial {
    pub treatment: Treatment,
    /// Counts from 0.
    pub repeat: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Treatment {
    Clean,
    Noise { noise: usize, snr_db: f64 },
    Perturbation(usize),
}

impl Conditions {
    pub fn clean() -> Self {
        let trials = vec![Trial { treatment: Treatment::Clean, repeat: 0 }];
        Self { seed: Seed(0), noises: Vec::new(), perturbations: Vec::new(), band_hz: None, trials }
    }

    pub fn resolve(suite: &ConditionsSpec<'_>, source: &TomlSource) -> Result<Self> {
        let mut conditions = Self { seed: suite.seed, ..Self::clean() };
        let mut treatments = Vec::new();
        if let Some(spec) = suite.noise {
            spec.check().map_err(|error| source.locate(error.at("noise")))?;
            let coloured = spec
                .kinds
                .iter()
                .map(|colour| Ok((colour.name().to_owned(), Noise::coloured(*colour))));
            let recorded = spec.backgrounds.iter().enumerate().map(|(index, written)| {
                let folder = source.resolve(written);
                let noise = Noise::recorded(&folder)
                    .map_err(|error| source.locate(error.at(index).at("noise.backgrounds")))?;
                Ok((chorus_core::files::folder_name(&folder), noise))
            });
            conditions.noises = collect_all(coloured.chain(recorded))?;
            conditions.band_hz = spec.band_hz;
            for noise in 0..conditions.noises.len() {
                let repeats = spec.repeats.unwrap_or(suite.repeats);
                treatments.extend(
                    spec.snr_db.iter().map(|&snr_db| (Treatment::Noise { noise, snr_db }, repeats)),
                );
            }
        }

        let folder = folder_of(source.path());
        let located = |table: &'static str, index: usize| {
            move |error: Error| source.locate(error.at(index).at(table))
        };
        let sweeps = suite
            .perturb
            .iter()
            .enumerate()
            .map(|(index, spec)| spec.resolve(folder).map_err(located("perturb", index)));
        let chains =
            suite.chain.iter().enumerate().map(|(index, spec)| {
                Ok(vec![spec.resolve(folder).map_err(located("chain", index))?])
            });
        conditions.perturbations =
            collect_all(sweeps.chain(chains))?.into_iter().flatten().collect();
        for (index, perturbation) in conditions.perturbations.iter().enumerate() {
            treatments.push((
                Treatment::Perturbation(index),
                if perturbation.is_random() { suite.repeats } else { 1 },
            ));
        }

        let count: usize = treatments.iter().map(|(_, repeats)| repeats).sum();
        if count > MAX_TRIALS {
            let error =
                Error::input(format!("the suite asks for {count} versions of each recording"));
            return Err(source
                .locate(error.help(format!("keep conditions times repeats within {MAX_TRIALS}"))));
        }
        for (treatment, repeats) in treatments {
            conditions.trials.extend((0..repeats).map(|repeat| Trial { treatment, repeat }));
        }
        conditions.check_names().map_err(|error| source.locate(error))?;
        Ok(conditions)
    }

    /// Recordings of mixed `rates` get their SNR in the band that all of them share, unless the suite names one.
    pub fn fit_band(&mut self, rates: &BTreeSet<u32>) -> Result<()> {
        let Some(&lowest) = rates.first().filter(|_| !self.noises.is_empty()) else {
            return Ok(());
        };
        let nyquist = f64::from(lowest) / 2.0;
        match self.band_hz {
            Some([low, _]) if low >= nyquist => {
                let error = Error::input(format!(
                    "the band starts at {low} Hz, but recordings at {lowest} Hz end at {nyquist} Hz"
                ));
                return Err(error
                    .help("lower the band, or score those recordings in a suite of their own")
                    .at("noise.band_hz"));
            }
            None if rates.len() > 1 => self.band_hz = Some([0.0, nyquist]),
            _ => {}
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        let noises = self.noises.iter().map(|(name, _)| name.as_str());
        let mut seen = HashSet::from([CLEAN]);
        match noises
            .chain(self.perturbations.iter().map(Perturbation::name))
            .find(|name| !seen.insert(name))
        {
            Some(name) => Err(Error::input(format!("two conditions are called `{name}`"))
                .help("list each once; a background is named after its folder")),
            None => Ok(()),
        }
    }

    // The level is left out of the seed so that every SNR hears the same noise.
    fn noise_seed(&self, clip: &str, noise: usize, repeat: usize) -> Seed {
        self.seed.derive(clip).derive(&self.noises[noise].0).nth(repeat)
    }

    /// The noise for one clip; `None` if the clip is silent, and so has no SNR.
    pub fn draw(
        &self,
        clean: &Signal,
        clip: &str,
        noise: usize,
        repeat: usize,
    ) -> Result<Option<DrawnNoise>> {
        self.noises[noise].1.draw(clean, self.band_hz, self.noise_seed(clip, noise, repeat))
    }

    pub fn perturbation_seed(&self, clip: &str, perturbation: usize, repeat: usize) -> Seed {
        self.seed.derive(clip).derive(self.perturbations[perturbation].family()).nth(repeat)
    }

    /// Covers all that decides what one draw of a noise adds to a clip, but for its level.
    pub fn noise_key(&self, clip: &str, noise: usize, repeat: usize) -> Key {
        Key::of((
            self.noises[noise].1.fingerprint(),
            self.noise_seed(clip, noise, repeat),
            self.band_hz,
        ))
    }

    /// Covers all that decides what a trial does to a clip.
    pub fn key(&self, clip: &str, Trial { treatment, repeat }: Trial) -> Key {
        match treatment {
            Treatment::Clean => Key::of(CLEAN),
            Treatment::Noise { noise, snr_db } => {
                Key::of((self.noise_key(clip, noise, repeat), snr_db))
            }
            Treatment::Perturbation(index) => {
                let perturbation = &self.perturbations[index];
                Key::of((
                    perturbation.fingerprint(),
                    perturbation.is_random().then(|| self.perturbation_seed(clip, index, repeat)),
                ))
            }
        }
    }

    /// Each condition once, clean first.
    pub fn treatments(&self) -> impl Iterator<Item = Treatment> {
        self.trials.iter().filter(|trial| trial.repeat == 0).map(|trial| trial.treatment)
    }

    pub fn describe(&self, treatment: Treatment) -> ConditionInfo {
        let point = |sweep: &str, axis: &str, unit: &str, level| SweepPoint {
            sweep: sweep.to_owned(),
            axis: axis.to_owned(),
            unit: unit.to_owned(),
            level,
        };
        let hash = self.key("", Trial { treatment, repeat: 0 }).hex();
        match treatment {
            Treatment::Clean => {
                ConditionInfo { name: CLEAN.to_owned(), snr_db: None, point: None, hash }
            }
            Treatment::Noise { noise, snr_db } => {
                let name = &self.noises[noise].0;
                ConditionInfo {
                    name: name.clone(),
                    snr_db: Some(snr_db),
                    point: Some(point(name, "SNR (dB)", "dB", snr_db)),
                    hash,
                }
            }
            Treatment::Perturbation(index) => {
                let perturbation = &self.perturbations[index];
                let point = perturbation.axis().map(|(axis, level)| {
                    point(perturbation.family(), axis, perturbation.unit(), level)
                });
                ConditionInfo { name: perturbation.name().to_owned(), snr_db: None, point, hash }
            }
        }
    }
}
