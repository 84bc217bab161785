//! Numbers and names as readers see them.

use chorus_record::{Interval, Measure, Metric};

/// Stands for a figure that is not defined.
pub const NO_VALUE: &str = "–";

/// `text` on one line, without the control characters that would break XML or steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|character| {
            if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') {
                ' '
            } else {
                character
            }
        })
        .collect()
}

/// The pieces of a sentence, each with whether backticks mark it as code.
pub fn code_spans(text: &str) -> Vec<(bool, &str)> {
    let pieces: Vec<&str> = text.split('`').collect();
    let is_marked =
        pieces.len() % 2 == 1 && pieces.iter().skip(1).rev().skip(1).all(|piece| !piece.is_empty());
    if !is_marked {
        return vec![(false, text)];
    }
    pieces.into_iter().enumerate().map(|(index, piece)| (index % 2 == 1, piece)).collect()
}

pub fn fixed(value: f64, decimals: usize) -> String {
    if value.is_nan() {
        return NO_VALUE.into();
    }
    let digits = format!("{:.decimals$}", value.abs());
    if value < 0.0 && digits.contains(|digit| !matches!(digit, '0' | '.')) {
        format!("−{digits}")
    } else {
        digits
    }
}

/// As few digits as the value needs, up to six that are significant: `30`, `0.015`.
pub fn number(value: f64) -> String {
    let decimals = (5.0 - value.abs().log10().floor()).clamp(0.0, 12.0);
    let digits = fixed(value, decimals as usize);
    if digits.contains('.') {
        digits.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        digits
    }
}

/// Three significant digits, for an estimate.
pub fn roughly(value: f64) -> String {
    number(format!("{value:.2e}").parse().unwrap_or(value))
}

pub fn score(value: f64) -> String {
    fixed(value, 3)
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { score(p) }
}

/// For a sentence: `p < 0.001`, `p = 0.012`, `p = 0.81`.
pub fn p_phrase(p: f64) -> String {
    match p {
        ..0.001 => "p < 0.001".into(),
        ..0.1 => format!("p = {}", score(p)),
        0.1.. => format!("p = {}", fixed(p, 2)),
        _ => "too few recording groups for a test".into(),
    }
}

/// Any table's `metric` within a sentence: `macro F1`, `median latency`.
pub fn metric_in_sentence(metric: &str) -> String {
    in_sentence(&match (Metric::from_name(metric), Measure::from_name(metric)) {
        (Some(metric), _) => metric.title(),
        (_, Some(measure)) => measure.title().into(),
        _ => heading(metric),
    })
}

/// What `threads` counts beside a metric.
pub fn thread_word(metric: &str) -> &'static str {
    let work = Measure::from_name(metric).map(Measure::work);
    if work == Some(chorus_record::Work::Throughput) { "worker" } else { "thread" }
}

/// The verb or pronoun that agrees with `count`.
pub fn agree<'a>(count: usize, one: &'a str, several: &'a str) -> &'a str {
    if count == 1 { one } else { several }
}

pub fn percent(share: f64) -> String {
    match fixed(share * 100.0, 0).as_str() {
        NO_VALUE => NO_VALUE.into(),
        "0" if share > 1e-9 => "<1%".into(),
        "100" if share < 1.0 - 1e-6 => ">99%".into(),
        digits => format!("{digits}%"),
    }
}

/// `0.292–0.514`; empty if there is no interval.
pub fn interval(figure: &Interval) -> String {
    crate::measured::range(figure, score)
}

/// A figure for a sentence: `0.403 (95% interval 0.292–0.514)`.
pub fn with_interval(figure: &Interval) -> String {
    match interval(figure).as_str() {
        "" => score(figure.value),
        interval => format!("{} (95% interval {interval})", score(figure.value)),
    }
}

/// `1 clip`, `6,522 classes`.
pub fn count(count: usize, noun: &str) -> String {
    let ending = match noun {
        _ if count == 1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", thousands(count))
}

pub fn thousands(count: usize) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", thousands(count / 1000), count % 1000)
    }
}

/// `a, b and c`; past four names, `a, b, c and 9 others`.
pub fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    joined(names, "and")
}

/// As [`names`], with `or`.
pub fn alternatives<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    joined(names, "or")
}

fn joined<'a>(names: impl IntoIterator<Item = &'a str>, word: &str) -> String {
    match &names.into_iter().collect::<Vec<_>>()[..] {
        [] => String::new(),
        [only] => (*only).into(),
        all if all.len() > 4 => format!("{} {word} {} others", all[..3].join(", "), all.len() - 3),
        [most @ .., last] => format!("{} {word} {last}", most.join(", ")),
    }
}

/// A table's word as a heading: `average_precision` gives `Average precision`.
pub fn heading(word: &str) -> String {
    if word == "brier" {
        return "Brier score".into();
    }
    if matches!(word, "roc_auc" | "ece" | "mcc") {
        return word.replace('_', "-").to_uppercase();
    }
    let mut characters =
        word.chars().map(|character| if character == '_' { ' ' } else { character });
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// A heading within a sentence: `Macro F1` gives `macro F1`, and `ROC-AUC` stays.
pub fn in_sentence(heading: &str) -> String {
    let word = heading.split([' ', '-']).next().unwrap_or_default();
    let plain = word.len() > 1
        && word.is_ascii()
        && word[1..].chars().all(|letter| letter.is_lowercase())
        && !matches!(word, "Brier" | "Matthews");
    if plain { heading[..1].to_lowercase() + &heading[1..] } else { heading.into() }
}

/// Letters, digits and hyphens, for a file's name or an anchor.
pub fn slug(text: &str) -> String {
    let words: Vec<_> = text
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("-").to_lowercase().chars().take(80).collect()
}

/// The class that a system names, where an empty cell is none.
pub fn answer(class: &str) -> &str {
    if class.is_empty() { "(no answer)" } else { class }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_zero_has_no_sign() {
        assert_eq!(
            [30.0, -5.0, 0.015, 0.1 + 0.2, 0.0, 22050.0].map(number),
            ["30", "−5", "0.015", "0.3", "0", "22050"]
        );
        assert_eq!([-0.0001, f64::NAN, 0.40277].map(score), ["0.000", NO_VALUE, "0.403"]);
        assert_eq!(
            [roughly(17.2531), count(6522, "class"), count(1, "clip")],
            ["17.3", "6,522 classes", "1 clip"]
        );
    }

    #[test]
    fn acronyms_and_names_keep_their_capitals() {
        assert_eq!(
            ["Macro F1", "ROC-AUC", "F1", "Brier score", "Top-3 accuracy"].map(in_sentence),
            ["macro F1", "ROC-AUC", "F1", "Brier score", "top-3 accuracy"]
        );
    }
}
