//! Finding a class by the name that a user gives it.
//!
//! BirdNET and its relatives call a class `Turdus merula_Eurasian Blackbird`. Either half names
//! that class, in any letter case and punctuation. Every other name must be written exactly.

use std::collections::HashMap;
use std::sync::OnceLock;

use chorus_core::list_some;

/// One letter is all that tells `bat` from `cat`.
const SHORTEST_WITH_A_SLIP: usize = 4;

/// A list of classes, indexed by name.
pub struct ClassNames<'a> {
    classes: &'a [String],
    exact: HashMap<&'a str, usize>,
    /// Built only once a name is not found exactly.
    loose: OnceLock<LooseIndex>,
}

/// Classes by their [`letters`].
#[derive(Default)]
struct LooseIndex {
    by_half: HashMap<String, Vec<usize>>,
    /// The classes that have no halves.
    by_whole: HashMap<String, Vec<usize>>,
}

impl<'a> ClassNames<'a> {
    pub fn new(classes: &'a [String]) -> Self {
        let exact = classes.iter().map(String::as_str).zip(0..).collect();
        Self { classes, exact, loose: OnceLock::new() }
    }

    /// The one class that `name` stands for.
    pub fn find(&self, name: &str) -> Option<usize> {
        only(&self.find_all(name))
    }

    /// Every class that `name` may stand for. Two species can share a common name.
    pub fn find_all(&self, name: &str) -> Vec<usize> {
        if let Some(&class) = self.exact.get(name) {
            return vec![class];
        }
        let LooseIndex { by_half, by_whole } = self.loose();
        match halves(name) {
            None => by_half.get(&letters(name)).cloned().unwrap_or_default(),
            Some(halves) => {
                let of_half = |half| by_whole.get(&letters(half)).cloned().unwrap_or_default();
                let mut found = halves.map(of_half).concat();
                found.dedup();
                found
            }
        }
    }

    /// As [`find_all`](Self::find_all), for an entry of a list of species. Such a list may be in
    /// another language or follow a newer taxonomy, so that only one half of the entry agrees.
    pub fn find_species(&self, name: &str) -> Vec<usize> {
        let found = self.find_all(name);
        let Some([scientific, common]) = halves(name).filter(|_| found.is_empty()) else {
            return found;
        };
        // A second half in small letters may be a kind of sound, such as `song`.
        let common = Some(common).filter(|common| !common.starts_with(char::is_lowercase));
        let of_half = |half| self.loose().by_half.get(&letters(half)).cloned();
        of_half(scientific).or_else(|| of_half(common?)).unwrap_or_default()
    }

    /// The class of each of `names`, where no class serves two of them. An exact name goes first.
    pub fn pair_with(&self, names: &[String]) -> Vec<Option<usize>> {
        let mut found: Vec<Option<usize>> = names.iter().map(|name| self.find(name)).collect();
        let mut claims = vec![0usize; self.classes.len()];
        found.iter().flatten().for_each(|class| claims[*class] += 1);
        for (name, class) in names.iter().zip(&mut found) {
            *class = class.filter(|&class| claims[class] == 1 || self.classes[class] == *name);
        }
        found
    }

    /// The class for which `name` is a slip of the pen: one that differs in case or punctuation, or
    /// by one letter. Anything further is as likely to be another species, as `Western Kingbird`
    /// is beside `Eastern Kingbird`.
    pub fn suggest(&self, name: &str) -> Option<&'a str> {
        let LooseIndex { by_half, by_whole } = self.loose();
        let typed: Vec<String> = match halves(name) {
            Some(halves) => halves.map(letters).into(),
            None => vec![letters(name)],
        };
        let nearest = |is_near: fn(&str, &str) -> bool| {
            let known = by_half.iter().chain(by_whole);
            let near = known.filter(|(known, _)| typed.iter().any(|typed| is_near(typed, known)));
            let mut classes: Vec<usize> = near.flat_map(|(_, classes)| classes).copied().collect();
            classes.sort_unstable();
            classes.dedup();
            Some(classes).filter(|classes| !classes.is_empty())
        };
        let classes = nearest(|a, b| a == b).or_else(|| nearest(is_slip))?;
        Some(&self.classes[only(&classes)?])
    }

    /// `name` in backquotes for a message, with what it may have meant.
    pub fn describe_unknown(&self, name: &str) -> String {
        let quoted = |class: &usize| format!("`{}`", self.classes[*class]);
        match (self.find_all(name), self.suggest(name)) {
            (several, _) if several.len() > 1 => {
                format!("`{name}` (it fits {})", list_some(several.iter().map(quoted), 3))
            }
            (_, Some(class)) => format!("`{name}` (is it `{class}`?)"),
            (_, None) => format!("`{name}`"),
        }
    }

    fn loose(&self) -> &LooseIndex {
        self.loose.get_or_init(|| {
            let mut index = LooseIndex::default();
            for (class, name) in self.classes.iter().enumerate() {
                let Some(halves) = halves(name) else {
                    index.by_whole.entry(letters(name)).or_default().push(class);
                    continue;
                };
                for half in halves {
                    let classes = index.by_half.entry(letters(half)).or_default();
                    // Both halves of `Dog_Dog` are one name.
                    if classes.last() != Some(&class) {
                        classes.push(class);
                    }
                }
            }
            index
        })
    }
}

fn only(classes: &[usize]) -> Option<usize> {
    if let [class] = classes { Some(*class) } else { None }
}

/// The scientific and the common name, where `name` has that form. `Gryllus_campestris` and
/// `no_call` have not.
fn halves(name: &str) -> Option<[&str; 2]> {
    let (first, second) = name.split_once('_')?;
    let is_binomial = first.split_once(' ').is_some_and(|(genus, species)| {
        genus.starts_with(|letter: char| letter.is_ascii_uppercase())
            && species.starts_with(|letter: char| letter.is_ascii_lowercase())
    });
    let has_common_name = !second.contains('_') && second.contains(char::is_alphabetic);
    (has_common_name && (is_binomial || first == second)).then_some([first, second])
}

/// A name without its case, spaces and punctuation. `C#` is not `C`, nor is a doubtful `owl?` an `owl`.
fn letters(name: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || matches!(letter, '#' | '+' | '?');
    name.chars().filter(is_kept).flat_map(char::to_lowercase).collect()
}

fn is_slip(typed: &str, known: &str) -> bool {
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    let lengths = [typed, known].map(|name| name.chars().count());
    lengths[0].abs_diff(lengths[1]) <= 1
        && lengths[0].max(lengths[1]) >= SHORTEST_WITH_A_SLIP
        && strsim::osa_distance(typed, known) == 1
        && digits(typed) == digits(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes() -> Vec<String> {
        let classes = [
            "Turdus merula_Eurasian Blackbird",
            "Eurylaimus javanicus_Banded Broadbill",
            "Tyrannus tyrannus_Eastern Kingbird",
            "Dog_Dog",
            "no_call",
            "Gryllus_campestris",
            "Strix aluco_song",
            "Strix aluco_call",
            "wren",
        ];
        classes.map(str::to_owned).into()
    }

    #[test]
    fn either_half_names_a_species_and_no_other_name_is_split() {
        let classes = classes();
        let names = ClassNames::new(&classes);
        for name in ["Eurasian Blackbird", "eurasian blackbird", "Turdus merula", "Turdus_merula"] {
            assert_eq!(names.find(name), Some(0), "{name}");
        }
        assert_eq!(names.find("dog"), Some(3));
        assert_eq!(names.find("Troglodytes troglodytes_Wren"), Some(8));
        for name in ["no", "Gryllus", "campestris", "Blackbird", "Wren", "Turdus merula_song"] {
            assert_eq!(names.find(name), None, "{name}");
        }
        assert_eq!(names.find_all("Strix aluco"), [6, 7]);
    }

    #[test]
    fn a_species_list_may_be_in_another_language_or_taxonomy() {
        let classes = classes();
        let names = ClassNames::new(&classes);
        assert_eq!(names.find_species("Turdus merula_Amsel"), [0]);
        assert_eq!(names.find_species("Merula vulgaris_Eurasian Blackbird"), [0]);
        assert!(names.find_species("Parus major_song").is_empty());
    }

    #[test]
    fn no_class_serves_two_names() {
        let classes = classes();
        let pair = |names: [&str; 2]| ClassNames::new(&classes).pair_with(&names.map(String::from));
        assert_eq!(pair(["Turdus merula", "Dog"]), [Some(0), Some(3)]);
        assert_eq!(pair(["Turdus merula", "Eurasian Blackbird"]), [None, None]);
        assert_eq!(pair(["Dog", "Dog_Dog"]), [None, Some(3)]);
    }

    #[test]
    fn a_suggestion_is_a_slip_and_never_a_neighbour() {
        let classes = classes();
        let names = ClassNames::new(&classes);
        for typed in ["Eurasian Blackbrid", "Turdus merla", "Turdus merula_Amsel"] {
            assert_eq!(names.suggest(typed), Some(&*classes[0]), "{typed}");
        }
        assert_eq!(names.suggest("Wrens"), Some("wren"));
        for typed in ["Western Kingbird", "Eurasian Blackcap", "Strix aluco", "hog"] {
            assert_eq!(names.suggest(typed), None, "{typed}");
        }
    }
}
