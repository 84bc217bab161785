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

    /// Whether `name` is such a file's.
    pub fn ends(name: &str) -> bool {
        let endings = [Self::Tuned, Self::Fast, Self::Thresholds];
        endings.iter().any(|ending| name.ends_with(&ending.file_name("")))
    }
}
