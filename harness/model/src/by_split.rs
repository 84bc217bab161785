//! One value for all recordings, or one for each split.

use chorus_core::{Result, collect_all};

/// One value for all recordings, or one for each split, as when each fold has its own model.
#[derive(Debug, Clone, PartialEq)]
pub struct BySplit<T>(Vec<(Option<String>, T)>);

impl<T> BySplit<T> {
    pub fn for_all(value: T) -> Self {
        Self(vec![(None, value)])
    }

    /// `None` if there is no split.
    pub fn for_each(values: impl IntoIterator<Item = (String, T)>) -> Option<Self> {
        let values: Vec<_> =
            values.into_iter().map(|(split, value)| (Some(split), value)).collect();
        (!values.is_empty()).then_some(Self(values))
    }

    pub fn differs_by_split(&self) -> bool {
        self.0[0].0.is_some()
    }

    pub fn first(&self) -> &T {
        &self.0[0].1
    }

    /// Sound from none of the splits, such as a test tone, gets the first value.
    pub fn get(&self, split: Option<&str>) -> &T {
        self.iter().find(|(own, _)| *own == split).map_or(self.first(), |(_, value)| value)
    }

    /// Each value with its split; `None` stands for all recordings.
    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, &T)> {
        self.0.iter().map(|(split, value)| (split.as_deref(), value))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }

    /// Reports every error, not only the first.
    pub fn try_map<U>(&self, mut map: impl FnMut(&T) -> Result<U>) -> Result<BySplit<U>> {
        collect_all(self.0.iter().map(|(split, value)| Ok((split.clone(), map(value)?))))
            .map(BySplit)
    }
}
