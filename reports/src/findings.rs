//! What a report opens with. Sections say how much each finding matters, and only this file orders
//! and shortens them, so the page, `summary.md`, the terminal and CI agree.

use crate::text::thousands;

/// A list shows this many items, or one more if that is all of them.
const OPEN_ITEMS: usize = 5;
const OPEN_DETAILS: usize = 3;
/// Keeps `summary.md` within what a CI service accepts. A table of the run folder has the rest.
pub const MAX_ITEMS: usize = 300;

/// From the most important to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// The figures cannot be trusted.
    Alarm,
    /// A gate, limit or target that the user set was missed.
    Failure,
    /// Something got worse, as a paired test supports or by too much to pass over.
    Loss,
    /// It answers the suite's question.
    Answer,
    /// A figure may mislead.
    Caution,
    /// A further result.
    Detail,
}

pub struct Finding {
    pub importance: Importance,
    pub text: String,
    items: Vec<String>,
    /// The table that holds every item.
    file: &'static str,
}

impl Finding {
    pub fn new(importance: Importance, text: impl Into<String>) -> Self {
        Self { importance, text: text.into(), items: Vec::new(), file: "" }
    }

    /// Lists everything that the finding is about, the most important first.
    pub fn list(&mut self, items: impl IntoIterator<Item = String>, file: &'static str) {
        self.items.extend(items);
        self.file = file;
    }

    /// As [`list`](Self::list), but a lone item becomes the finding's own sentence.
    pub fn list_or_say(&mut self, mut items: Vec<String>, file: &'static str) {
        match items.len() {
            1 => self.text = items.remove(0),
            _ => self.list(items, file),
        }
    }

    pub fn is_bad_news(&self) -> bool {
        matches!(self.importance, Importance::Failure | Importance::Loss)
    }

    pub fn open_items(&self) -> &[String] {
        &self.items[..open_count(self.items.len(), OPEN_ITEMS)]
    }

    /// The items that do not show at first; `None` if all do.
    pub fn more(&self) -> Option<More> {
        let rest = &self.items[self.open_items().len()..];
        let mut items: Vec<String> = rest.iter().take(MAX_ITEMS).cloned().collect();
        if rest.len() > MAX_ITEMS {
            items.push(format!("and {} more in {}", thousands(rest.len() - MAX_ITEMS), self.file));
        }
        let heading = format!("and {} more", thousands(rest.len()));
        (!rest.is_empty()).then_some(More { heading, items, file: self.file })
    }
}

/// The folded end of a list.
pub struct More {
    /// `and 12 more`.
    pub heading: String,
    pub items: Vec<String>,
    pub file: &'static str,
}

/// "And 1 more" would take the line that it saves.
fn open_count(count: usize, limit: usize) -> usize {
    if count <= limit + 1 { count } else { limit }
}

/// A report's findings, in the order of reading. Nothing but details is ever folded away.
pub struct Findings {
    /// At least one is a failure, a loss or an answer, and the first of those is the headline.
    pub open: Vec<Finding>,
    pub folded: Vec<Finding>,
}

impl Findings {
    /// Findings of equal importance keep their order.
    pub fn rank(mut findings: Vec<Finding>) -> Self {
        let can_lead =
            |finding: &Finding| finding.is_bad_news() || finding.importance == Importance::Answer;
        if !findings.iter().any(can_lead) {
            match findings.iter_mut().find(|finding| finding.importance == Importance::Detail) {
                Some(first) => first.importance = Importance::Answer,
                None => findings.push(Finding::new(
                    Importance::Answer,
                    "This run ranks no systems: it holds no score against labels.",
                )),
            }
        }
        findings.sort_by_key(|finding| finding.importance);
        let first_detail =
            findings.partition_point(|finding| finding.importance < Importance::Detail);
        let details = open_count(findings.len() - first_detail, OPEN_DETAILS);
        let folded = findings.split_off(first_detail + details);
        Self { open: findings, folded }
    }

    /// The open findings of these kinds.
    pub fn of(&self, kinds: &[Importance]) -> Vec<&Finding> {
        self.open.iter().filter(|finding| kinds.contains(&finding.importance)).collect()
    }

    /// Stands for the folded findings.
    pub fn folded_heading(&self) -> String {
        format!("and {} more findings", thousands(self.folded.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::Importance::*;
    use super::*;

    #[test]
    fn bad_news_comes_first_and_only_details_fold() {
        let kinds = [Detail, Caution, Answer, Loss, Failure, Alarm];
        let findings =
            (0..10).flat_map(|copy| kinds.map(|kind| Finding::new(kind, copy.to_string())));
        let ranked = Findings::rank(findings.collect());
        assert!(ranked.open.is_sorted_by_key(|finding| (finding.importance, finding.text.clone())));
        assert_eq!((ranked.open.len(), ranked.folded.len()), (53, 7));
        assert!(ranked.folded.iter().all(|finding| finding.importance == Detail));
    }

    #[test]
    fn a_list_accounts_for_every_item() {
        let listing = |count: usize| {
            let mut finding = Finding::new(Failure, "");
            finding.list((0..count).map(|item| item.to_string()), "gates.csv");
            finding
        };
        assert!(listing(6).open_items().len() == 6 && listing(6).more().is_none());
        assert_eq!(listing(7).more().unwrap().items, ["5", "6"]);
        let more = listing(2000).more().unwrap();
        assert_eq!(more.heading, "and 1,995 more");
        assert_eq!(more.items.last().unwrap(), "and 1,695 more in gates.csv");
    }
}
