//! One file over HTTP, continued where it broke off.

use std::fs::{self, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chorus_core::{Error, Result};
use ureq::http::{Response, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const MAX_BYTES: u64 = 256 << 30;
/// A transfer that breaks off is taken up again at once, this many times in all.
const ATTEMPTS: usize = 5;
const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// Downloads `url` to `path`, which appears only when it is whole. Bytes from an earlier attempt
/// are kept if the server vouches that the file is the same, or if a checksum will tell.
pub(super) fn download(
    url: &str,
    path: &Path,
    has_checksum: bool,
    progress: &mut dyn FnMut(u64, Option<u64>),
) -> Result<()> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    // Ranges count the bytes as they are sent, so they must not be compressed on the way.
    let config = Agent::config_builder()
        .tls_config(tls)
        .accept_encoding("identity")
        .http_status_as_error(false)
        .timeout_connect(PATIENCE)
        .timeout_per_read(PATIENCE);
    let transfer = Transfer {
        agent: config.build().new_agent(),
        url,
        part: path.with_added_extension("part"),
        version: path.with_added_extension("version"),
        has_checksum,
    };
    let mut interruption = String::new();
    for _ in 0..ATTEMPTS {
        match transfer.attempt(progress)? {
            Some(cause) => interruption = cause,
            None => {
                return fs::rename(&transfer.part, path)
                    .map_err(|cause| Error::writing(path, cause));
            }
        }
    }
    Err(transfer.failure(interruption))
}

struct Transfer<'a> {
    agent: Agent,
    url: &'a str,
    part: PathBuf,
    /// Holds the entity tag or the date of the file that `part` is the start of.
    version: PathBuf,
    has_checksum: bool,
}

impl Transfer<'_> {
    /// Why the transfer broke off; `None` when the file is whole.
    fn attempt(&self, progress: &mut dyn FnMut(u64, Option<u64>)) -> Result<Option<String>> {
        let (response, mut bytes) = self.request()?;
        let total = response.body().content_length().map(|rest| rest.saturating_add(bytes));
        let writing = |cause| Error::writing(&self.part, cause);
        let mut file =
            OpenOptions::new().create(true).append(true).open(&self.part).map_err(writing)?;
        if bytes == 0 {
            let strong_tag = text(&response, header::ETAG).filter(|tag| !tag.starts_with("W/"));
            file.set_len(0)
                .and_then(|()| {
                    fs::write(
                        &self.version,
                        strong_tag.or(text(&response, header::LAST_MODIFIED)).unwrap_or_default(),
                    )
                })
                .map_err(writing)?;
        }
        let (mut body, mut block) = (response.into_body().into_reader(), vec![0; 1 << 16]);
        loop {
            if total.unwrap_or(bytes) > MAX_BYTES {
                return Err(Error::input(format!(
                    "{} is larger than the limit of {} GiB",
                    self.url,
                    MAX_BYTES >> 30
                ))
                .help("download and unpack it yourself"));
            }
            progress(bytes, total);
            match body.read(&mut block) {
                Ok(0) => return Ok(None),
                Ok(count) => {
                    file.write_all(&block[..count]).map_err(writing)?;
                    bytes += count as u64;
                }
                Err(cause) => return Ok(Some(cause.to_string())),
            }
        }
    }

    /// A response whose body is the file from the returned offset on.
    fn request(&self) -> Result<(Response<Body>, u64)> {
        let version = fs::read_to_string(&self.version).ok().filter(|version| !version.is_empty());
        let kept = fs::metadata(&self.part).map_or(0, |part| part.len());
        if kept > 0 && (version.is_some() || self.has_checksum) {
            let request = self.agent.get(self.url).header(header::RANGE, format!("bytes={kept}-"));
            let response = version
                .iter()
                .fold(request, |request, version| request.header(header::IF_RANGE, version))
                .call()
                .map_err(|cause| self.failure(cause))?;
            let continues = text(&response, header::CONTENT_RANGE)
                .is_some_and(|range| range.starts_with(&format!("bytes {kept}-")));
            match response.status() {
                StatusCode::PARTIAL_CONTENT if continues => return Ok((response, kept)),
                StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {}
                _ => return self.whole(response),
            }
        }
        self.whole(self.agent.get(self.url).call().map_err(|cause| self.failure(cause))?)
    }

    fn whole(&self, response: Response<Body>) -> Result<(Response<Body>, u64)> {
        let help = "check the address in the dataset file, or try again later";
        match response.status() {
            // Without a checksum, nothing else would stop a login page from being saved as a manifest.
            StatusCode::OK
                if !self.has_checksum && response.body().mime_type() == Some("text/html") =>
            {
                Err(Error::failure(format!("{} is a web page, not a file", self.url)).help(help))
            }
            StatusCode::OK => Ok((response, 0)),
            status => Err(Error::failure(format!("{} answers {status}", self.url)).help(help)),
        }
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::failure(format!("cannot download {}: {cause}", self.url)).help("check the connection and HTTPS_PROXY, then run the command again; it goes on where it stopped")
    }
}

fn text(response: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
