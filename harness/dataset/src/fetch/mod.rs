//! Downloading a public dataset into its folder.

mod unpack;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use chorus_core::{Error, Result, TomlSource, WorkFolder, collect_all};
use chorus_download::{Outcome, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::Digest;

use crate::file::DatasetFile;

/// The dataset's folder, while it is in the work folder.
const UNPACKED: &str = "unpacked";

/// One `[[download]]` table of a dataset file.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Download {
    url: String,
    /// The file's name, if the address does not end with it. A `.zip` is unpacked.
    name: Option<String>,
    md5: Option<String>,
    sha256: Option<String>,
    /// The folder under the root to put it in.
    into: Option<String>,
    /// Whether to leave out the one folder that holds all of an archive.
    #[serde(default)]
    strip_folder: bool,
}

/// How far the download of one file has come.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'a> {
    pub name: &'a str,
    pub bytes: u64,
    pub total: Option<u64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fetched {
    pub folder: PathBuf,
    /// Whether the folder held files already, so that nothing was downloaded.
    pub was_present: bool,
}

/// Downloads, checks and unpacks what a dataset file lists under `[[download]]`.
///
/// The dataset's folder appears whole or not at all, and one that holds files is never touched.
/// Unfinished downloads are kept beside it, and a later call goes on from there.
pub fn fetch(path: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> Result<Fetched> {
    let source = TomlSource::read(path)?;
    let file = DatasetFile::read(&source)?;
    let Some(folder) = file.folder(&source).filter(|_| !file.download.is_empty()) else {
        return Err(Error::input("there is nothing to download")
            .in_file(path)
            .help("add a [[download]] table with a `url`"));
    };
    let check = |(index, download): (usize, &Download)| {
        download.check().map_err(|error| source.locate(error.at(index).at("download")))
    };
    collect_all(file.download.iter().enumerate().map(check))?;
    let is_present = || fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some());
    // It is asked before the lock is taken too, since a fetched dataset may be read-only.
    let work = (!is_present()).then(|| WorkFolder::take(&folder)).transpose()?;
    let Some(work) = work.filter(|_| !is_present()) else {
        return Ok(Fetched { folder, was_present: true });
    };

    let unpacked = work.path().join(UNPACKED);
    let files = file
        .download
        .iter()
        .map(|download| download.obtain(work.path(), progress))
        .collect::<Result<Vec<_>>>()?;
    if unpacked.exists() {
        fs::remove_dir_all(&unpacked).map_err(|cause| Error::writing(&unpacked, cause))?;
    }
    file.download
        .iter()
        .zip(&files)
        .try_for_each(|(download, file)| download.place(file, &unpacked))?;
    work.publish(UNPACKED)?;
    Ok(Fetched { folder, was_present: false })
}

impl Download {
    fn name(&self) -> &str {
        let path = self.url.split(['?', '#']).next().unwrap_or_default();
        self.name.as_deref().unwrap_or_else(|| path.rsplit('/').next().unwrap_or_default())
    }

    fn check(&self) -> Result<()> {
        if !["https://", "http://"].iter().any(|scheme| self.url.starts_with(scheme)) {
            return Err(Error::input(format!("`{}` is not a web address", self.url))
                .help("start it with https://")
                .at("url"));
        }
        if self.name().is_empty()
            || self.name().contains(['/', '\\'])
            || !stays_inside(Path::new(self.name()))
        {
            return Err(Error::input(format!("`{}` is not a file name", self.name()))
                .help("set `name`, as in `name = \"audio.zip\"`")
                .at("name"));
        }
        if !stays_inside(Path::new(self.into.as_deref().unwrap_or_default())) {
            return Err(Error::input("`into` leaves the dataset's folder")
                .help("name a folder under it")
                .at("into"));
        }
        for (key, checksum, digits) in [("md5", &self.md5, 32), ("sha256", &self.sha256, 64)] {
            if checksum.as_ref().is_some_and(|checksum| {
                checksum.len() != digits || !checksum.bytes().all(|byte| byte.is_ascii_hexdigit())
            }) {
                return Err(Error::input(format!("`{key}` is not a checksum"))
                    .help(format!("give its {digits} hexadecimal digits"))
                    .at(key));
            }
        }
        Ok(())
    }

    /// The downloaded and checked file in `staging`.
    fn obtain(&self, staging: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> Result<PathBuf> {
        // Named after the address too, so that a changed address never continues another's bytes.
        let path = staging.join(format!(
            "{}-{}",
            &blake3::hash(self.url.as_bytes()).to_hex()[..8],
            self.name()
        ));
        let has_checksum = self.md5.is_some() || self.sha256.is_some();
        let request = Request { url: &self.url, token: None, has_checksum };
        let mut report = |bytes, total| progress(Progress { name: self.name(), bytes, total });
        if let Outcome::Refused(status) = request.save(&path, &mut report)? {
            return Err(Error::failure(format!("{} answers {status}", self.url))
                .help("check the address in the dataset file, or try again later"));
        }
        let md5 = self.md5.iter().map(|expected| ("MD5", expected, digest::<md5::Md5>(&path)));
        for (kind, expected, found) in md5.chain(
            self.sha256.iter().map(|expected| ("SHA-256", expected, digest::<sha2::Sha256>(&path))),
        ) {
            let found = found.map_err(|cause| Error::reading(&path, &cause))?;
            if !found.eq_ignore_ascii_case(expected) {
                return Err(self.discard(
                    &path,
                    Error::failure(format!("its {kind} is {found}, not {expected}")).help(
                        "fetch it again; if that gives the same, the host has changed the file",
                    ),
                ));
            }
        }
        Ok(path)
    }

    fn place(&self, file: &Path, root: &Path) -> Result<()> {
        let folder = root.join(self.into.as_deref().unwrap_or_default());
        fs::create_dir_all(&folder).map_err(|cause| Error::writing(&folder, cause))?;
        if !self.name().to_lowercase().ends_with(".zip") {
            return fs::copy(file, folder.join(self.name()))
                .map(drop)
                .map_err(|cause| Error::writing(&folder, cause));
        }
        unpack::zip(file, &folder, self.strip_folder).map_err(|error| match error {
            unpack::UnpackError::Damaged(cause) => self.discard(
                file,
                Error::failure(format!("the archive is damaged: {cause}")).help("fetch it again"),
            ),
            unpack::UnpackError::Other(error) => error.context(&self.url),
        })
    }

    /// Removes a bad download, so that the next call starts it afresh.
    fn discard(&self, file: &Path, error: Error) -> Error {
        fs::remove_file(file)
            .map_or_else(|cause| Error::writing(file, cause), |()| error.context(&self.url))
    }
}

fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn digest<D: Digest>(path: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 16, File::open(path)?), D::new());
    while let block @ [_, ..] = reader.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        reader.consume(length);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
