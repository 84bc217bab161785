//! The dataset file beside the answers. Other commands read the answers through it, and it records
//! the question that they answer.

use std::fs::{self, File};

use chorus_core::files::{display_path, folder_of, real_path, write_atomically, written_from};
use chorus_core::{Error, Result, TomlSource};
use chorus_dataset::{BESIDE_THIS_FILE, manifest_path};

use super::AnswerFile;
use super::answers::UNSURE;

const USE_ANOTHER_FILE: &str = "keep the new answers in another file, with --answers";

impl AnswerFile {
    /// The channel that the dataset file names, from 0.
    pub(super) fn stated_channel(&self) -> Result<Option<usize>> {
        Ok(channel_in(&TomlSource::read(&self.dataset)?.parse()?))
    }

    /// Refuses a dataset file that is about another question, or that does not read these answers.
    pub(super) fn check_dataset(&self) -> Result<()> {
        let source = TomlSource::read(&self.dataset)?;
        let table: toml::Table = source.parse()?;
        let refuse = |key: &str, cause: String, help: &str| {
            Err(source.locate(Error::input(cause).help(help).at(key)))
        };
        let text = |key: &str| table.get(key).and_then(toml::Value::as_str);
        if text("positive") != Some(&self.class) {
            let cause = format!("this file is not about the class `{}`", self.class);
            return refuse("positive", cause, USE_ANOTHER_FILE);
        }
        let root = source.resolve(text("root").unwrap_or("."));
        if root.canonicalize().ok().as_ref() != Some(&self.root) {
            let cause =
                format!("these answers are not about the audio in {}", display_path(&self.root));
            let help = format!(
                "if the answers or the audio have moved, write `{}`; otherwise {USE_ANOTHER_FILE}",
                self.root_line()
            );
            return refuse("root", cause, &help);
        }
        if channel_in(&table) != self.channel {
            let cause = "these answers are about another channel".to_owned();
            return refuse("channel", cause, USE_ANOTHER_FILE);
        }
        let manifests = match table.get("manifest") {
            Some(toml::Value::Array(several)) => several.iter().collect(),
            one => Vec::from_iter(one),
        };
        let is_the_answers =
            |written| real_path(&manifest_path(written, &root, &source)) == real_path(&self.path);
        if !manifests.into_iter().filter_map(toml::Value::as_str).any(is_the_answers) {
            let cause = format!(
                "this file does not read {}, so training would miss the new answers",
                display_path(&self.path)
            );
            return refuse("manifest", cause, &format!("write `{}`", self.manifest_line()));
        }
        Ok(())
    }

    /// Keeps another `bench label` from writing meanwhile. The dataset file, which serves as the
    /// lock, is written here if there is none.
    pub(super) fn lock(&self) -> Result<File> {
        let failure = |cause| Error::writing(&self.dataset, cause);
        if !self.dataset.exists() {
            fs::create_dir_all(folder_of(&self.path)).map_err(failure)?;
            write_atomically(&self.dataset, self.dataset_text().as_bytes())?;
        }
        let lock = File::open(&self.dataset).map_err(failure)?;
        // Another command may have written the file since this one started, for another question.
        self.check_dataset()?;
        lock.lock().map_err(failure)?;
        Ok(lock)
    }

    fn dataset_text(&self) -> String {
        let channel =
            self.channel.map(|channel| format!("channel = {}\n", channel + 1)).unwrap_or_default();
        format!(
            "# The answers given in `bench label`. A learner picked these stretches, so they are no\n\
             # random sample of the audio, and scores on them do not hold for the rest.\n\
             task = \"binary\"\npositive = {}\n{}\n{}\n{channel}\
             times = \"file\"\ncolumns = {{ start = \"start\", end = \"end\" }}\nlabels.ignore = [\"{UNSURE}\"]\nwindows.listed = true\n",
            toml::Value::from(&*self.class),
            self.root_line(),
            self.manifest_line(),
        )
    }

    fn root_line(&self) -> String {
        format!("root = {}", toml::Value::from(written_from(folder_of(&self.path), &self.root)))
    }

    /// A path from the root would still lead to the old answers once both files were copied.
    fn manifest_line(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().display();
        format!("manifest = {}", toml::Value::from(format!("{BESIDE_THIS_FILE}{name}")))
    }
}

fn channel_in(dataset: &toml::Table) -> Option<usize> {
    usize::try_from(dataset.get("channel")?.as_integer()?).ok()?.checked_sub(1)
}
