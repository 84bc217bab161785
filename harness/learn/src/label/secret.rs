//! The secret in the page's address, which keeps the machine's other users out.
//!
//! It is derived from a key that only this user can read, and from the question. So a page that is
//! still open goes on after a restart, but only if its answers would still mean the same.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use chorus_core::files::{cache_folder, folder_of, real_path};
use chorus_platform::is_private;
use tempfile::NamedTempFile;

use super::AnswerFile;

type Key = [u8; blake3::KEY_LEN];

/// 128 bits, in hexadecimal.
const SECRET_LENGTH: usize = 32;

pub(super) struct Secret(String);

impl Secret {
    /// Where no private key can be stored, the secret lasts only as long as this process.
    pub fn for_question(answer_file: &AnswerFile) -> Self {
        let AnswerFile { class, channel, root, path, .. } = answer_file;
        let question = format!("{:?}", (class, channel, root, real_path(path)));
        let path = private_folder().join("key");
        let key = read_key(&path).unwrap_or_else(|| {
            let key: Key = rand::random();
            _ = write_private(&path, &key);
            key
        });
        Self(blake3::keyed_hash(&key, question.as_bytes()).to_hex()[..SECRET_LENGTH].to_owned())
    }

    /// The query of an address that holds the secret.
    pub fn query(&self) -> String {
        format!("token={}", self.0)
    }

    /// Comparing hashes takes the same time however much of a guess is right.
    pub fn is_in(&self, query: &str) -> bool {
        blake3::hash(query.as_bytes()) == blake3::hash(self.query().as_bytes())
    }
}

/// Writes a private page that leads to `address`. A browser that is started with the address itself
/// shows it to all users, in its command line.
pub(super) fn write_launcher(address: &str, port: u16) -> io::Result<PathBuf> {
    let path = real_path(&private_folder().join(format!("open-{port}.html")));
    let page = format!(
        "<!DOCTYPE html>\n<meta http-equiv=\"refresh\" content=\"0; url={address}\">\n\
         <title>Chorus: label</title>\n<a href=\"{address}\">Go to the labelling page</a>\n"
    );
    write_private(&path, page.as_bytes()).map(|()| path)
}

fn private_folder() -> PathBuf {
    cache_folder().join("label")
}

/// A key that others could have read or chosen, as in a shared cache, is no key.
fn read_key(path: &Path) -> Option<Key> {
    let mut file = File::open(path).ok()?;
    let mut key = Key::default();
    (is_private(&file.metadata().ok()?) && file.read_exact(&mut key).is_ok()).then_some(key)
}

/// A `StagedFile` would follow a link and keep the old file's mode, and either could give a secret away.
fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    if !is_private(&file.as_file().metadata()?) {
        return Err(io::Error::other("this file system keeps no file private"));
    }
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
