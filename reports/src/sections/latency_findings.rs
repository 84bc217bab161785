//! Which engine or system is the fastest, against its runner-up.

use chorus_eval::timing::{across_launches, paired_ratio};
use chorus_record::{Interval, LatencySampleRow, Measure, Setup};

use super::timed::Timings;
use crate::document::Section;
use crate::measured::{amount, bracketed, phrase, useful};
use crate::text::{agree, names};
use crate::view::{View, distinct, grouped};

/// Setups that differ only in their engine, or if the run has one engine, only in their system.
pub struct Race<'a> {
    pub winner: &'a Setup,
    time: Interval,
    /// With how many times as long it takes.
    runner_up: Option<(&'a Setup, Interval)>,
}

impl Race<'_> {
    pub fn is_contested(&self) -> bool {
        self.runner_up.is_some()
    }

    pub fn is_clear(&self) -> bool {
        self.runner_up.is_some_and(|(_, ratio)| ratio.lo > 1.0)
    }
}

/// The smallest batch and the fewest threads first.
pub fn races<'a>(view: &View, timings: &Timings<'a>) -> Vec<Race<'a>> {
    let medians = timings.with(Measure::P50);
    let by_engine = is_by_engine(timings);
    let mut fields = grouped(medians, |(setup, _)| {
        (setup.batch, setup.threads, by_engine.then_some(&setup.system))
    });
    fields.sort_by_key(|((batch, threads, _), _)| (*batch, *threads));
    let samples = view.run.tables.latency_samples.chunk_by(|a, b| a.setup == b.setup);
    let samples: Vec<&[LatencySampleRow]> = samples.collect();
    let launches = |setup: &Setup| {
        samples.iter().find(|own| own[0].setup == *setup).map_or(Vec::new(), |own| launches(own))
    };
    let race = |(_, mut field): (_, Vec<(&'a Setup, Interval)>)| {
        field.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
        let (winner, time) = field[0];
        let runner_up = field.get(1).map(|&(second, _)| {
            let pairs = launches(second).into_iter().zip(launches(winner));
            let ratios: Vec<f64> = pairs.map(|(slow, fast)| paired_ratio(&slow, &fast)).collect();
            (second, across_launches(&ratios))
        });
        Race { winner, time, runner_up }
    };
    fields.into_iter().map(race).collect()
}

fn is_by_engine(timings: &Timings) -> bool {
    distinct(timings.rows.iter().map(|row| (&row.setup.system, &row.setup.backend))).len()
        > timings.systems.len()
}

/// One setup's calls, by launch and then by round.
fn launches(samples: &[LatencySampleRow]) -> Vec<Vec<Vec<f64>>> {
    let rounds = |launch: &[LatencySampleRow]| {
        let rounds = launch.chunk_by(|a, b| a.round == b.round);
        rounds.map(|round| round.iter().map(|row| row.milliseconds).collect()).collect()
    };
    samples.chunk_by(|a, b| a.launch == b.launch).map(rounds).collect()
}

pub fn add(section: &mut Section, timings: &Timings, races: &[Race]) {
    let Some(first) = races.first() else { return };
    let by_engine = is_by_engine(timings);
    let name = |setup: &Setup| if by_engine { setup.backend.clone() } else { setup.system.clone() };
    let sentence = |race: &Race| {
        let Setup { system, backend, .. } = race.winner;
        let lead = race.runner_up.map_or(String::new(), |(second, ratio)| {
            let (rival, place) = (name(second), if by_engine { "on " } else { "" });
            let interval = bracketed(&useful(&ratio), amount);
            if race.is_clear() {
                format!(", {} times as fast as {place}{rival}{interval}", amount(ratio.value))
            } else {
                format!(", not significantly faster than {place}{rival}")
            }
        });
        let time = match race.runner_up {
            Some(_) => format!("{} ms a call", amount(race.time.value)),
            None => phrase(&race.time, "ms a call"),
        };
        format!("{system} takes {time} on {backend} {}{lead}.", timings.with_setting(race.winner))
    };
    // Another batch size or number of threads is news only where it has another winner.
    let is_news = |race: &&Race| {
        let is_alike = |other: &&Race| !by_engine || other.winner.system == race.winner.system;
        let simplest = races.iter().find(is_alike).map_or(race.winner, |other| other.winner);
        simplest == race.winner || name(simplest) != name(race.winner)
    };
    let items: Vec<String> = races.iter().filter(is_news).map(sentence).collect();
    let contested: Vec<&Race> = races.iter().filter(|race| race.is_contested()).collect();
    let mut winners: Vec<String> =
        contested.iter().filter(|race| race.is_clear()).map(|race| name(race.winner)).collect();
    let is_always_clear = winners.len() == contested.len();
    winners.sort();
    winners.dedup();
    let noun = if by_engine { "engine" } else { "system" };
    let headline = match &winners[..] {
        _ if contested.is_empty() => {
            section.answer(sentence(first)).list(items.into_iter().skip(1), "latency.csv");
            return;
        }
        [] => format!("No {noun} is significantly the fastest."),
        [only] if is_always_clear => {
            format!(
                "{only} is the fastest {noun}{}.",
                agree(contested.len(), "", " in every case timed")
            )
        }
        [only] => format!("{only} is the fastest {noun} wherever the difference is significant."),
        several => format!(
            "No {noun} is always the fastest: {} each win somewhere.",
            names(several.iter().map(String::as_str))
        ),
    };
    section.answer(headline).list(items, "latency.csv");
}
