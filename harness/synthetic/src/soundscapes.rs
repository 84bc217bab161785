//! Long recordings in which a few species sing in bouts, often at once.

use chorus_core::Seed;

use crate::background::Weather;
use crate::rng::Rng;
use crate::signal::{db_to_gain, samples};
use crate::species::SPECIES;
use crate::{Recording, SyntheticSet};

const SPLITS: [(&str, usize); 2] = [("validation", 18), ("test", 72)];
const SECONDS: f32 = 60.0;
const MIN_BOUT_SECONDS: f32 = 8.0;
const FADE_SECONDS: f32 = 1.5;
const FADE_DB: f32 = 36.0;

pub(crate) const SET: SyntheticSet = SyntheticSet {
    name: "soundscapes",
    version: 3,
    fingerprint: "9c9fc03476675c66",
    header: "file,start,end,label,split,site,weather",
    recordings: SPLITS[0].1 + SPLITS[1].1,
    render,
};

fn render(seed: Seed, index: usize) -> Recording {
    let mut rng = Rng::new(seed.nth(index));
    let (celsius, weather) = (rng.uniform(16.0, 30.0), Weather::draw(&mut rng));
    let mut mix = weather.render(SECONDS, &mut rng);
    let (site, split) =
        (format!("synthetic-site-{:02}", index + 1), crate::split_of(&SPLITS, index));
    let (file, mut rows) = (format!("{site}.wav"), String::new());

    // Species take turns as the first resident, so that every split has them all.
    let mut residents = vec![index % SPECIES.len()];
    residents.extend((0..2 + rng.below(2)).map(|_| rng.below(SPECIES.len())));
    residents.sort_unstable();
    residents.dedup();
    for species in residents.into_iter().map(|resident| &SPECIES[resident]) {
        let song = species.song.of_individual(&mut rng).at_temperature(celsius);
        let metres = rng.log_uniform(3.0, 10.0);
        let mut start = hundredths(rng.uniform(0.0, 30.0));
        while start + MIN_BOUT_SECONDS <= SECONDS {
            let end = hundredths(start + rng.uniform(MIN_BOUT_SECONDS, 24.0)).min(SECONDS);
            let mut bout = vec![0.0; samples(end) - samples(start)];
            song.sing_into(&mut bout, metres, &mut rng);
            add_fading(&mut mix[samples(start)..], &bout, &mut rng);
            rows += &format!(
                "{file},{start:.2},{end:.2},{},{split},{site},{}\n",
                species.name(),
                weather.name()
            );
            start = hundredths(end + rng.uniform(6.0, 28.0));
        }
    }
    Recording { file, rows, samples: mix }
}

/// The singer turns and the wind shifts, so a bout fades in and out: some of its windows are clear,
/// and others can be classified only with the help of their neighbours.
fn add_fading(mix: &mut [f32], bout: &[f32], rng: &mut Rng) {
    let stretch = samples(FADE_SECONDS);
    let mut draw_gain = || db_to_gain(rng.uniform(-FADE_DB, 0.0));
    let mut from = draw_gain();
    for (mix, bout) in mix.chunks_mut(stretch).zip(bout.chunks(stretch)) {
        let to = draw_gain();
        for (index, (sample, sung)) in mix.iter_mut().zip(bout).enumerate() {
            *sample += sung * (from + (to - from) * index as f32 / stretch as f32);
        }
        from = to;
    }
}

/// Rounded as the manifest writes it.
fn hundredths(seconds: f32) -> f32 {
    (seconds * 100.0).round() / 100.0
}
