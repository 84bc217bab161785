//! Weights named as `hf:owner/repo[/file][@revision]`, fetched once from Hugging Face.

use std::env;
use std::path::{Path, PathBuf};

use chorus_core::files::{cache_folder, write_atomically};
use chorus_core::{Error, Result};
use chorus_download::{Outcome, Request, StatusCode};
use chorus_graph::{CONFIG_FILE, PREPROCESSOR_FILE, WEIGHT_FILES};

/// Marks a folder that holds all it should, since some of its files are optional.
const COMPLETE: &str = ".complete";

/// Whether a card's weights are a Hugging Face name rather than a path.
pub fn is_reference(text: &str) -> bool {
    text.starts_with("hf:")
}

/// Where downloads are kept.
pub(crate) fn folder() -> PathBuf {
    cache_folder().join("hub")
}

/// The cached copy of a reference: the file that it names, or else a folder with the repository's
/// weights and settings. `HF_ENDPOINT` moves the server and `HF_TOKEN` opens private repositories.
pub fn resolve(reference: &str, offline: bool) -> Result<PathBuf> {
    Hub::from_environment(offline).resolve(reference)
}

/// As [`resolve`], but `None` if the server has no such file.
pub fn find(reference: &str) -> Result<Option<PathBuf>> {
    Hub::from_environment(false).find(reference)
}

/// Whether a reference is well formed, and names no file.
pub fn is_repository(reference: &str) -> bool {
    Reference::parse(reference).is_some_and(|reference| reference.file.is_none())
}

/// The path within its repository of the file that a reference names, if it names one.
pub fn file_of(reference: &str) -> Option<&str> {
    Reference::parse(reference)?.file
}

/// The reference to another file of the same repository, at the same revision.
pub fn with_file(reference: &str, file: &str) -> String {
    let (path, revision) = reference.split_at(reference.find('@').unwrap_or(reference.len()));
    let repository = Vec::from_iter(path.split('/').take(2)).join("/");
    format!("{repository}/{file}{revision}")
}

struct Hub {
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
    offline: bool,
}

struct Reference<'a> {
    owner: &'a str,
    repository: &'a str,
    file: Option<&'a str>,
    /// As it stands in a URL: `refs/pr/1` is one segment.
    revision: String,
}

impl<'a> Reference<'a> {
    /// Every part becomes a folder of the cache and a segment of a URL, so it must be plain.
    fn parse(text: &'a str) -> Option<Self> {
        let name = text.strip_prefix("hf:")?;
        let (path, revision) = name.split_once('@').unwrap_or((name, "main"));
        let is_plain = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+=".contains(c))
        };
        let mut parts = path.splitn(3, '/');
        let reference = Self {
            owner: parts.next()?,
            repository: parts.next()?,
            file: parts.next(),
            revision: revision.replace('/', "%2F"),
        };
        path.split('/').chain(revision.split('/')).all(is_plain).then_some(reference)
    }
}

impl Hub {
    fn from_environment(offline: bool) -> Self {
        let setting = |name| {
            env::var(name)
                .ok()
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self { endpoint, token: setting("HF_TOKEN"), cache: folder(), offline }
    }

    fn resolve(&self, text: &str) -> Result<PathBuf> {
        self.find(text)?.ok_or_else(|| {
            let what = file_of(text).map_or_else(|| WEIGHT_FILES.join(" or "), |_| "file".into());
            Error::input(format!("{text}: the server has no {what} under that name"))
                .help("check the name, the file and the revision")
        })
    }

    fn find(&self, text: &str) -> Result<Option<PathBuf>> {
        let reference = Reference::parse(text).ok_or_else(|| {
            Error::input(format!("`{text}` is not a Hugging Face name"))
                .help("write `hf:owner/repo`, and after it `/file` or `@revision` if need be")
        })?;
        self.fill(&reference).map_err(|error| error.context(text))
    }

    fn fill(&self, reference: &Reference) -> Result<Option<PathBuf>> {
        let Reference { owner, repository, file, revision } = reference;
        let folder = self.cache.join(owner).join(repository).join(revision);
        let base = format!(
            "{}/{owner}/{repository}/resolve/{revision}",
            self.endpoint.trim_end_matches('/')
        );
        let fetch = |name: &str| {
            Ok::<_, Error>(
                folder.join(name).is_file()
                    || self.download(&format!("{base}/{name}"), &folder.join(name))?,
            )
        };
        if let Some(file) = file {
            return Ok(fetch(file)?.then(|| folder.join(file)));
        }
        if !folder.join(COMPLETE).is_file() {
            if !fetch(WEIGHT_FILES[0])? && !fetch(WEIGHT_FILES[1])? {
                return Ok(None);
            }
            fetch(CONFIG_FILE)?;
            fetch(PREPROCESSOR_FILE)?;
            write_atomically(&folder.join(COMPLETE), &[])?;
        }
        Ok(Some(folder))
    }

    /// Writes `target` whole or not at all; `false` if the server has no such file.
    fn download(&self, url: &str, target: &Path) -> Result<bool> {
        if self.offline {
            return Err(Error::input("these weights are not in the cache")
                .help("run once without `--offline`"));
        }
        let request = Request { url, token: self.token.as_deref(), has_checksum: false };
        match request.save(target, &mut |_, _| ())? {
            Outcome::Saved => Ok(true),
            Outcome::Refused(StatusCode::NOT_FOUND) => Ok(false),
            Outcome::Refused(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
                Err(Error::input(format!("the server refuses access ({})", status.as_u16()))
                    .help("check the name; a private or gated repository needs `HF_TOKEN`"))
            }
            Outcome::Refused(status) => Err(Error::failure(format!("{url} answers {status}"))
                .help("check `HF_ENDPOINT`, or try again later")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::{self, BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::mpsc::{Receiver, channel};

    use super::*;

    /// A hub on the loopback interface, and the requests that it gets.
    fn served(cache: &Path) -> (Hub, Receiver<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(io::Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let resumes = head.iter().any(|line| line.eq_ignore_ascii_case("range: bytes=3-"));
                let (status, length, body) = match head[0].split(' ').nth(1).unwrap() {
                    "/lab/owls/resolve/main/resumed.pt" if resumes => (206, 4, "ghts"),
                    "/lab/owls/resolve/main/resumed.pt" => (200, 7, "wei"),
                    "/lab/owls/resolve/main/pytorch_model.bin"
                    | "/lab/owls/resolve/refs%2Fpr%2F1/fold/best.pt" => (200, 7, "weights"),
                    "/lab/owls/resolve/main/config.json" => (200, 2, "{}"),
                    "/lab/owls/resolve/main/cut.pt" => (200, 7, "wei"),
                    "/lab/gated/resolve/main/model.safetensors" => (401, 0, ""),
                    _ => (404, 0, ""),
                };
                _ = sender.send(head.join("\n"));
                let range = if status == 206 { "Content-Range: bytes 3-6/7\r\n" } else { "" };
                write!(stream, "HTTP/1.1 {status} -\r\n{range}ETag: \"1\"\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}").unwrap();
            }
        });
        (
            Hub { endpoint, token: Some("made-up".into()), cache: cache.into(), offline: false },
            requests,
        )
    }

    #[test]
    fn a_repository_is_fetched_once_and_then_works_offline() {
        let cache = tempfile::tempdir().unwrap();
        let (mut hub, requests) = served(cache.path());
        let folder = hub.resolve("hf:lab/owls").unwrap();
        assert_eq!(fs::read_to_string(folder.join("pytorch_model.bin")).unwrap(), "weights");
        assert_eq!(fs::read_to_string(folder.join("config.json")).unwrap(), "{}");
        assert_eq!(
            requests.try_iter().filter(|request| request.contains("Bearer made-up")).count(),
            4
        );

        assert_eq!(hub.resolve("hf:lab/owls@main").unwrap(), folder);
        hub.offline = true;
        assert_eq!(hub.resolve("hf:lab/owls").unwrap(), folder);
        assert!(hub.resolve("hf:lab/bats").unwrap_err().to_string().contains("--offline"));
        assert_eq!(requests.try_iter().count(), 0);
    }

    #[test]
    fn a_file_at_a_revision_takes_one_request() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, requests) = served(cache.path());
        assert_eq!(
            fs::read_to_string(hub.resolve("hf:lab/owls/fold/best.pt@refs/pr/1").unwrap()).unwrap(),
            "weights"
        );
        assert_eq!(requests.try_iter().count(), 1);
    }

    #[test]
    fn callers_that_start_together_share_one_download_which_resumes() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, requests) = served(cache.path());
        let read = || fs::read_to_string(hub.resolve("hf:lab/owls/resumed.pt").unwrap()).unwrap();
        std::thread::scope(|scope| {
            for caller in [(); 4].map(|()| scope.spawn(read)) {
                assert_eq!(caller.join().unwrap(), "weights");
            }
        });
        assert_eq!(requests.try_iter().filter(|request| request.contains("Bearer")).count(), 2);
    }

    #[test]
    fn failures_say_why_and_leave_no_file_of_the_repository() {
        let cache = tempfile::tempdir().unwrap();
        let (hub, _requests) = served(cache.path());
        let cases = [
            ("hf:lab/owls/cut.pt", "cannot download"),
            ("hf:lab/gated", "HF_TOKEN"),
            ("hf:lab/bats", "has no model.safetensors"),
            ("hf:owls", "not a Hugging Face name"),
            ("hf:lab/owls/../../x", "not a Hugging Face name"),
            ("hf:lab/owls@..", "not a Hugging Face name"),
        ];
        for (reference, expected) in cases {
            let message = hub.resolve(reference).unwrap_err().to_string();
            assert!(message.contains(reference) && message.contains(expected), "{message}");
        }
        let left =
            Vec::from_iter(fs::read_dir(cache.path().join("lab/owls/main")).unwrap().flatten());
        assert!(
            matches!(&left[..], [unfinished] if unfinished.file_name().to_string_lossy().starts_with(".chorus-resume-"))
        );
        assert_eq!(fs::read_dir(cache.path().join("lab")).unwrap().count(), 1);
    }
}
