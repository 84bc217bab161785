//! Telling one name in two spellings from two names.

use unicode_normalization::UnicodeNormalization;

/// A name without its case, spaces and punctuation, and with full-width letters as plain ones.
pub fn letters(name: &str) -> String {
    let letters = name.nfkc().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    // Signs such as `+` and `?` are labels too.
    Some(letters.collect::<String>()).filter(|kept| !kept.is_empty()).unwrap_or_else(|| name.into())
}

/// Equal for two spellings of one class. `C#` is not `C`, nor is a doubtful `owl?` an `owl`.
pub fn class_letters(name: &str) -> String {
    let signs = name.nfkc().filter(|c| matches!(c, '#' | '+' | '?'));
    letters(name).chars().chain(signs).collect()
}

/// Whether two labels differ by a slip of the pen, or one is the other with more words.
pub fn is_alike(a: &str, b: &str) -> bool {
    /// One letter is all that tells `bat` from `cat`.
    const SHORTEST_WITH_A_SLIP: usize = 4;
    let words = |name: &str| -> Vec<String> {
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let holds = |long: &[String], short: &[String]| {
        !short.is_empty() && long.windows(short.len()).any(|run| run == short)
    };
    let (own, other) = (letters(a), letters(b));
    let digits = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    let is_slip = own.chars().count().max(other.chars().count()) >= SHORTEST_WITH_A_SLIP
        && digits(&own) == digits(&other)
        && strsim::damerau_levenshtein(&own, &other) == 1;
    own == other || is_slip || holds(&words(a), &words(b)) || holds(&words(b), &words(a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_punctuation_and_width_make_no_other_class_but_a_sign_does() {
        assert_eq!(class_letters("Barn_Owl"), class_letters("ｂａｒｎ owl"));
        for (a, b) in [("C", "C#"), ("owl", "owl?"), ("A", "A+")] {
            assert_ne!(class_letters(a), class_letters(b));
        }
    }

    #[test]
    fn slips_are_alike_and_neighbours_are_not() {
        for (a, b) in [
            ("bat", "Bats"),
            ("Strix aluco", "strix_aluco"),
            ("Strix aluco", "Strix alcuo"),
            ("Strix aluco", "Strix aluco_Tawny Owl"),
        ] {
            assert!(is_alike(a, b) && is_alike(b, a), "{a}, {b}");
        }
        for (a, b) in
            [("bat", "cat"), ("class1", "class2"), ("Parus major", "Parus minor"), ("+", "?")]
        {
            assert!(!is_alike(a, b), "{a}, {b}");
        }
    }
}
