//! Short clips of one species each.

use chorus_core::Seed;

use crate::background::Weather;
use crate::rng::Rng;
use crate::species::SPECIES;
use crate::{Recording, SyntheticSet};

/// Individuals of each species in each split.
const SPLITS: [(&str, usize); 3] = [("train", 12), ("validation", 5), ("test", 6)];
const INDIVIDUALS: usize = SPLITS[0].1 + SPLITS[1].1 + SPLITS[2].1;
const TAKES: usize = 3;

pub(crate) const SET: SyntheticSet = SyntheticSet {
    name: "insects",
    version: 1,
    fingerprint: "ff826adc570f5a46",
    header: "file,label,split,individual,distance,weather,metres,celsius",
    recordings: SPECIES.len() * INDIVIDUALS * TAKES,
    render,
};

fn render(seed: Seed, index: usize) -> Recording {
    let (individual, take) = (index / TAKES, index % TAKES);
    let species = &SPECIES[individual % SPECIES.len()];
    let split = crate::split_of(&SPLITS, individual / SPECIES.len());

    // An individual's takes share its voice, its place and its weather, as a field session's do.
    let mut session = Rng::new(seed.nth(individual));
    let (celsius, weather) = (session.uniform(16.0, 30.0), Weather::draw(&mut session));
    let song = species.song.of_individual(&mut session).at_temperature(celsius);
    let metres = session.log_uniform(1.2, 24.0);

    let mut rng = Rng::new(seed.nth(individual).nth(take));
    let metres = (metres * rng.log_uniform(0.7, 1.4) * 10.0).round() / 10.0;
    let mut samples = weather.render(rng.uniform(2.0, 3.0), &mut rng);
    song.sing_into(&mut samples, metres, &mut rng);
    if rng.chance(0.4) {
        let neighbour =
            SPECIES[rng.below(SPECIES.len())].song.of_individual(&mut rng).at_temperature(celsius);
        neighbour.sing_into(&mut samples, metres * rng.uniform(1.6, 4.0), &mut rng);
    }

    let distance =
        ["near", "middle", "far"][usize::from(metres >= 3.0) + usize::from(metres >= 9.0)];
    let (label, weather) = (species.name(), weather.name());
    let individual = format!("synthetic-{:03}", individual + 1);
    let file = format!("{individual}-{}.wav", take + 1);
    let rows = format!(
        "{file},{label},{split},{individual},{distance},{weather},{metres:.1},{celsius:.1}\n"
    );
    Recording { file, rows, samples }
}
