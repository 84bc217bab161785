//! One file over HTTP, resumed where it broke off.

mod proxy;
mod retry;

use std::env;
use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use chorus_core::{Error, Result, WorkFolder};
use ureq::config::RedirectAuthHeaders;
pub use ureq::http::StatusCode;
use ureq::http::{Response, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const PART: &str = "part";
const MAX_BYTES: u64 = 256 << 30;
/// A transfer that breaks off is resumed at once, this many times in all.
const ATTEMPTS: usize = 5;
/// Zenodo and others refuse the default names of HTTP libraries.
const USER_AGENT: &str = concat!("chorus-bench/", env!("CARGO_PKG_VERSION"));
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(60));

pub struct Request<'a> {
    pub url: &'a str,
    /// Sent as a bearer token, and never to another host that the first redirects to.
    pub token: Option<&'a str>,
    /// Whether the caller will check the file's content, so that any earlier bytes may be kept.
    pub has_checksum: bool,
}

#[must_use]
pub enum Outcome {
    Saved,
    /// The server answered with this status instead of the file.
    Refused(StatusCode),
}

impl Request<'_> {
    /// Downloads to `path`, which appears only when it is whole. `progress` gets the bytes so far,
    /// and their total if the server gives it.
    ///
    /// An unfinished file stays in a [`WorkFolder`], and a later call resumes it if the server's
    /// file is unchanged. Calls for one `path` take turns, and a file that is there counts as saved.
    pub fn save(&self, path: &Path, progress: &mut dyn FnMut(u64, Option<u64>)) -> Result<Outcome> {
        let work = WorkFolder::take_in_turn(path)?;
        if path.is_file() {
            work.discard();
            return Ok(Outcome::Saved);
        }
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(USER_AGENT)
            .proxy(proxy::choose(self.url, |name| env::var(name).ok())?)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            // Ranges count the bytes as they are sent, so they must not be compressed on the way.
            .accept_encoding("identity")
            .http_status_as_error(false)
            .timeout_connect(TIMEOUT)
            .timeout_per_read(TIMEOUT);
        let transfer = Transfer {
            agent: config.build().new_agent(),
            request: self,
            part: work.path().join(PART),
            version: work.path().join("version"),
        };
        let mut interruption = String::new();
        for _ in 0..ATTEMPTS {
            let (response, offset) = transfer.start()?;
            if offset == 0 && response.status() != StatusCode::OK {
                return Ok(Outcome::Refused(response.status()));
            }
            // Without a checksum, nothing else would stop a login page from being saved as the file.
            if !self.has_checksum && response.body().mime_type() == Some("text/html") {
                return Err(Error::failure(format!("{} is a web page, not a file", self.url))
                    .help("check the address, or try again later"));
            }
            let Some(cause) = transfer.receive(response, offset, progress)? else {
                return work.publish(PART).map(|()| Outcome::Saved);
            };
            interruption = cause;
        }
        Err(self.failure(interruption))
    }

    fn failure(&self, cause: impl Display) -> Error {
        Error::failure(format!("cannot download {}: {cause}", self.url)).help("check the connection and HTTPS_PROXY, then run the command again; it goes on where it stopped")
    }
}

struct Transfer<'a> {
    agent: Agent,
    request: &'a Request<'a>,
    part: PathBuf,
    /// Holds the entity tag or the date of the file that `part` is the start of.
    version: PathBuf,
}

impl Transfer<'_> {
    /// A response, and the offset in the file at which its body starts.
    fn start(&self) -> Result<(Response<Body>, u64)> {
        let get = || match self.request.token {
            Some(token) => self
                .agent
                .get(self.request.url)
                .header(header::AUTHORIZATION, format!("Bearer {token}")),
            None => self.agent.get(self.request.url),
        };
        let failure = |cause| self.request.failure(cause);
        let version = fs::read_to_string(&self.version).ok().filter(|version| !version.is_empty());
        let kept = fs::metadata(&self.part).map_or(0, |part| part.len());
        if kept > 0 && (version.is_some() || self.request.has_checksum) {
            let rest = || {
                let rest = get().header(header::RANGE, format!("bytes={kept}-"));
                match &version {
                    Some(version) => rest.header(header::IF_RANGE, version),
                    None => rest,
                }
            };
            let response = retry::while_busy(|| rest().call()).map_err(failure)?;
            let continues = text(&response, header::CONTENT_RANGE)
                .is_some_and(|range| range.starts_with(&format!("bytes {kept}-")));
            match response.status() {
                StatusCode::PARTIAL_CONTENT if continues => return Ok((response, kept)),
                StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {}
                _ => return Ok((response, 0)),
            }
        }
        Ok((retry::while_busy(|| get().call()).map_err(failure)?, 0))
    }

    /// Writes the body after the first `bytes` of `part`. Returns why it broke off, if it did.
    fn receive(
        &self,
        response: Response<Body>,
        mut bytes: u64,
        progress: &mut dyn FnMut(u64, Option<u64>),
    ) -> Result<Option<String>> {
        let total = response.body().content_length().map(|rest| rest.saturating_add(bytes));
        let writing = |cause| Error::writing(&self.part, cause);
        // Windows cannot truncate a file that is open for appending.
        let file =
            OpenOptions::new().create(true).write(true).truncate(bytes == 0).open(&self.part);
        let mut file = file.map_err(writing)?;
        file.seek(SeekFrom::Start(bytes)).map_err(writing)?;
        if bytes == 0 {
            let strong_tag = text(&response, header::ETAG).filter(|tag| !tag.starts_with("W/"));
            let version = strong_tag.or(text(&response, header::LAST_MODIFIED)).unwrap_or_default();
            fs::write(&self.version, version).map_err(writing)?;
        }
        let (mut body, mut block) = (response.into_body().into_reader(), vec![0; 1 << 16]);
        loop {
            if total.unwrap_or(bytes) > MAX_BYTES {
                let (url, limit) = (self.request.url, MAX_BYTES >> 30);
                return Err(Error::input(format!("{url} is larger than the limit of {limit} GiB"))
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
}

fn text(response: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
