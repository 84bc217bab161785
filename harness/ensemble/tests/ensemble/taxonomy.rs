//! Worked examples of hierarchical answers.

use chorus_core::Activation::{Sigmoid, Softmax};
use chorus_core::{Result, Score};
use chorus_ensemble::{Hierarchy, Taxonomy};

use crate::classes;

fn taxonomy(rows: &[&str]) -> Result<Taxonomy> {
    let cells = |row: &&str| row.split(',').map(String::from).collect::<Vec<_>>();
    Taxonomy::new(&cells(&"species,genus,group"), &rows.iter().map(cells).collect::<Vec<_>>())
}

const ROWS: [&str; 7] =
    ["a,G,crickets", "b, G ,crickets", "c,H,crickets", "d,,cicadas", "e", ",,", "f,G,crickets"];

#[test]
fn the_answer_is_the_most_specific_taxon_that_reaches_the_threshold() {
    let hierarchy = taxonomy(&ROWS).unwrap().over(&classes("abcde")).unwrap();
    for (scores, activation, expected) in [
        ([0.6, 0.1, 0.1, 0.1, 0.1], Softmax, Some((0, "a"))),
        ([0.35, 0.25, 0.2, 0.1, 0.1], Softmax, Some((1, "G"))),
        ([0.2, 0.1, 0.4, 0.3, 0.0], Softmax, Some((2, "crickets"))),
        // Two classes without a genus are not one genus.
        ([0.1, 0.0, 0.0, 0.45, 0.45], Softmax, None),
        // Scores pooled by their maximum count as shares of their sum.
        ([0.7, 0.0, 0.0, 0.7, 0.0], Softmax, None),
        // 1 - 0.6 * 0.6 = 0.64, but 1 - 0.65 * 0.65 = 0.58.
        ([0.4, 0.4, 0.0, 0.0, 0.0], Sigmoid, Some((1, "G"))),
        ([0.35, 0.35, 0.0, 0.0, 0.0], Sigmoid, None),
        // Of two species that tie, neither is the answer; their genus is.
        ([0.9, 0.9, 0.0, 0.0, 0.0], Sigmoid, Some((1, "G"))),
        ([0.9, 0.0, 0.9, 0.0, 0.0], Sigmoid, Some((2, "crickets"))),
    ] {
        let answer =
            hierarchy.answer(&scores.map(Score::new), activation, Hierarchy::DEFAULT_THRESHOLD);
        assert_eq!(answer.map(|answer| (answer.level, answer.name)), expected, "{scores:?}");
    }
}

#[test]
fn a_genus_is_right_for_any_of_its_species_even_one_that_the_model_lacks() {
    let taxonomy = taxonomy(&ROWS).unwrap();
    let hierarchy = taxonomy.over(&classes("abc")).unwrap();
    let genus = hierarchy.answer(&[0.5, 0.4, 0.1].map(Score::new), Softmax, 0.6).unwrap();
    assert_eq!(
        ["b", "f", "c", "z"].map(|label| taxonomy.is_right(genus, label)),
        [true, true, false, false]
    );
}

#[test]
fn two_parents_and_missing_classes_are_refused() {
    let error = taxonomy(&["a,G,crickets", "b,G,cicadas"]).unwrap_err();
    assert_eq!(error.message(), "`G` is in both the group `crickets` and the group `cicadas`");
    let error = taxonomy(&ROWS).unwrap().over(&classes("axy")).unwrap_err();
    assert_eq!(error.message(), "the taxonomy has no row for `x`, `y`");
}
