//! The classes that stand for "nothing here".

use chorus_ensemble::ClassNames;

use crate::saved::spelling::letters;
use crate::system::{Kind, System};

/// As [`letters`] spells them.
const USUAL_NAMES: [&str; 12] = [
    "background",
    "noise",
    "other",
    "negative",
    "absent",
    "none",
    "nothing",
    "silence",
    "ambient",
    "nocall",
    "noevent",
    "nontarget",
];
const NEGATIONS: [&str; 3] = ["no", "not", "non"];

impl System {
    /// The classes that are no detection: those that a card names as `background`, or else the one
    /// of a model's two that is called so.
    pub fn background(&self) -> Vec<usize> {
        let own = ClassNames::new(&self.classes);
        match &self.kind {
            Kind::Model(model) => match &model.models.first().card.background {
                Some(names) => names.iter().filter_map(|name| own.find(name)).collect(),
                None => Vec::from_iter(by_name(&self.classes)),
            },
            Kind::Saved(_) => Vec::from_iter(by_name(&self.classes)),
            Kind::Ensemble(ensemble) => {
                let mut classes = Vec::new();
                for (spec, copies) in ensemble.spec.members.iter().zip(&ensemble.members) {
                    for class in copies[0].background() {
                        let name = &copies[0].classes[class];
                        classes.extend(own.find(spec.label_map.get(name).unwrap_or(name)));
                    }
                }
                classes.sort_unstable();
                classes.dedup();
                classes
            }
        }
    }
}

/// Among many classes, `noise` may be a sound like any other.
fn by_name(classes: &[String]) -> Option<usize> {
    let [first, second] = classes else { return None };
    let [first, second] = [first, second].map(|class| letters(class));
    let is_background = |name: &str, other: &str| {
        USUAL_NAMES.contains(&name)
            || name.strip_suffix(other).is_some_and(|prefix| NEGATIONS.contains(&prefix))
    };
    match (is_background(&first, &second), is_background(&second, &first)) {
        (true, false) => Some(0),
        (false, true) => Some(1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_of_two_classes_is_background_by_a_plain_name_only() {
        let of = |names: &[&str]| by_name(&Vec::from_iter(names.iter().map(|&name| name.into())));
        assert_eq!(of(&["Noise", "upcall"]), Some(0));
        assert_eq!(of(&["whale", "no_whale"]), Some(1));
        for names in [&["noise", "silence"][..], &["noctule", "owl"], &["noise", "owl", "bat"]] {
            assert_eq!(of(names), None, "{names:?}");
        }
    }
}
