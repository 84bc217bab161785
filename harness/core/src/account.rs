//! What became of every file, row or column that a reader was given.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Enough to recognise what a rule has caught, without listing thousands.
const MAX_EXAMPLES: usize = 5;

/// Each thing that a reader does not refuse is used, or left out by a stated rule. `given` is
/// counted apart from those, so that whatever a reader drops unawares shows as a gap.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    /// What is counted, in the plural: `files under audio/`, `rows of labels.csv`.
    pub subject: String,
    pub given: usize,
    pub used: usize,
    pub left_out: Vec<LeftOut>,
}

/// The things that one rule left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Why, as in `hidden`, or `in another split`.
    pub rule: String,
    pub count: usize,
    /// The first few.
    pub examples: Vec<String>,
}

impl Account {
    pub fn new(subject: impl Display, given: usize) -> Self {
        Self { subject: subject.to_string(), given, ..Self::default() }
    }

    pub fn leave_out(&mut self, rule: &str, name: impl Display) {
        let left_out = match self.left_out.iter().position(|known| known.rule == rule) {
            Some(known) => &mut self.left_out[known],
            None => self.left_out.push_mut(LeftOut { rule: rule.to_owned(), ..LeftOut::default() }),
        };
        left_out.count += 1;
        if left_out.examples.len() < MAX_EXAMPLES {
            left_out.examples.push(name.to_string());
        }
    }

    /// Whether what was used and what was left out add up to what was given.
    pub fn adds_up(&self) -> bool {
        self.used + self.left_out.iter().map(|rule| rule.count).sum::<usize>() == self.given
    }
}

/// One line for the totals, and one more for each rule.
impl Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {} of {} used", self.subject, self.used, self.given)?;
        for LeftOut { rule, count, examples } in &self.left_out {
            let more = if *count > examples.len() { ", ..." } else { "" };
            write!(formatter, "\n  {count} left out, {rule}: {}{more}", examples.join(", "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_names_the_first_few_and_shows_a_gap() {
        let mut account = Account { used: 2, ..Account::new("rows of a.csv", 9) };
        (1..=6).for_each(|line| account.leave_out("blank", line));
        assert!(!account.adds_up());
        account.leave_out("a comment", 7);
        assert!(account.adds_up());
        assert_eq!(
            account.to_string(),
            "rows of a.csv: 2 of 9 used\n  6 left out, blank: 1, 2, 3, 4, 5, ...\n  1 left out, a comment: 7"
        );
    }
}
