//! The steps that the search may take from an ensemble. They are few and coarse, because a finer
//! grid mostly fits the tuning split's noise.

use chorus_ensemble::{
    Average, Boost, Hysteresis, Length, Level, Median, Pull, Rule, Scale, Threshold,
};

use super::config::EnsembleConfig;

/// The member dropped, alone, or at half or twice its weight.
pub fn of_member(config: &EnsembleConfig, pick: usize) -> Vec<EnsembleConfig> {
    let place = config.picks.iter().position(|other| *other == pick);
    let Some(place) = place.filter(|_| config.picks.len() > 1) else { return Vec::new() };
    let scaled = |factor: f64| config.edited(|spec| spec.members[place].weight *= factor);
    let others = (0..config.picks.len()).filter(|other| *other != place);
    vec![
        config.only(others),
        config.only([place]).with_equal_weights().with_plain_average(),
        scaled(0.5),
        scaled(2.0),
    ]
}

/// The averages that keep scores as probabilities and can run on one recording at a time.
pub fn of_average(config: &EnsembleConfig) -> Vec<EnsembleConfig> {
    // Shifted windows were merged as logits or as probabilities, to suit the written average.
    let has_shifts = config.spec.members.iter().any(|member| !member.shifts.is_empty());
    let suits = |average: &Average| {
        !has_shifts || (*average == Average::Logits) == (config.spec.average == Average::Logits)
    };
    let averages =
        [Average::Logits, Average::Probabilities, Average::Geometric, Average::Power(2.0)];
    let averages = averages.into_iter().filter(suits).filter(|_| config.picks.len() > 1);
    averages.map(|average| config.edited(|spec| spec.average = average)).collect()
}

/// The rule removed, or with other settings.
pub fn of_rule(config: &EnsembleConfig, place: usize) -> Vec<EnsembleConfig> {
    let others: Vec<Rule> = match config.spec.rules[place].clone() {
        // An allow-list is a fact about the recording site, so it is not tuned.
        Rule::Allow(_) => return Vec::new(),
        Rule::Prior(_) => Vec::new(),
        Rule::Boost(boost) => {
            let levels = [0.8, 0.9, 0.96].map(|above| Boost { above, ..boost });
            levels
                .into_iter()
                .chain([1.5, 2.0, 3.0].map(|factor| Boost { factor, ..boost }))
                .map(Rule::Boost)
                .collect()
        }
        Rule::Smooth(_) => {
            let kernels: [&[f64]; 4] =
                [&[1.0, 4.0, 1.0], &[1.0, 2.0, 1.0], &[1.0; 3], &[0.1, 0.2, 0.4, 0.2, 0.1]];
            kernels.map(|kernel| Rule::Smooth(kernel.to_vec())).into()
        }
        Rule::Scale(scale) => {
            let counts = [1, 3, 6].map(|top_k| Scale { top_k, ..scale });
            counts
                .into_iter()
                .chain([0.25, 0.5, 1.0].map(|power| Scale { power, ..scale }))
                .map(Rule::Scale)
                .collect()
        }
        Rule::Pull(_) => {
            [0.1, 0.25, 0.5, 0.75].map(|strength| Rule::Pull(Pull { strength })).into()
        }
        Rule::Threshold(written) => [0.1, 0.3, 0.5, 0.7, 0.9]
            .map(Level::From)
            .map(|default| Rule::Threshold(Threshold { default, ..written.clone() }))
            .into(),
        Rule::TopK(count) => {
            vec![Rule::TopK(count.div_ceil(2)), Rule::TopK(count.saturating_mul(2))]
        }
        Rule::MinEvent(length) => half_and_twice(length).map(Rule::MinEvent).into(),
        Rule::MergeGaps(length) => half_and_twice(length).map(Rule::MergeGaps).into(),
        Rule::Median(written) => [0.5, 2.0]
            .map(|factor| {
                Rule::Median(Median { seconds: written.seconds * factor, ..written.clone() })
            })
            .into(),
        Rule::Hysteresis(written) => {
            let lows = [0.05, 0.1, 0.2, 0.35].map(|low| Hysteresis { low, ..written });
            let highs = [0.5, 0.75, 0.9].map(|high| Hysteresis { high, ..written });
            let pairs = lows.into_iter().chain(highs).filter(|pair| pair.low <= pair.high);
            pairs.map(Rule::Hysteresis).collect()
        }
    };
    let changed = others.into_iter().map(|rule| config.edited(|spec| spec.rules[place] = rule));
    [config.edited(|spec| _ = spec.rules.remove(place))].into_iter().chain(changed).collect()
}

fn half_and_twice(length: Length) -> [Length; 2] {
    [0.5, 2.0].map(|factor| Length { seconds: length.seconds * factor })
}
