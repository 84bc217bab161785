//! The names of the ensemble files that a run leaves for its user.

/// What made an ensemble file, which ends its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Tuned,
    Fast,
    Thresholds,
}

impl Ending {
    /// The system that was made from `system`, such as `owls-tuned`.
    pub fn system_name(self, system: &str) -> String {
        let ending = match self {
            Self::Tuned => "tuned",
            Self::Fast => "fast",
            Self::Thresholds => "thresholds",
        };
        format!("{system}-{ending}")
    }

    /// That system's file in the run folder.
    pub fn file_name(self, system: &str) -> String {
        self.system_name(system) + ".toml"
    }

    /// The ensemble file that a file of the run folder goes with: itself, or the one whose models
    /// lie in its folder.
    pub fn owner_of(name: &str) -> Option<String> {
        let file = name.split_once('/').map_or(name.to_owned(), |(top, _)| format!("{top}.toml"));
        Self::ends(&file).then_some(file)
    }

    /// Whether `name` is such a file's.
    pub fn ends(name: &str) -> bool {
        let endings = [Self::Tuned, Self::Fast, Self::Thresholds];
        endings.iter().any(|ending| name.ends_with(&ending.file_name("")))
    }
}
