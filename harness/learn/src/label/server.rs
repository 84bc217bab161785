//! The labelling page's server. It answers one request at a time, and only the user's own page.

use std::collections::HashSet;
use std::io::Read;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chorus_core::{Error, Result};
use chorus_infer::Env;
use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response};

use super::preview::WIDTH;
use super::secret::{Secret, write_launcher};
use super::{
    ADVISED_SAMPLE, Answer, AnswerFile, Answered, Batch, Candidates, ClipPreview, Picking,
};

const MAX_BODY_BYTES: u64 = 1 << 16;
const TEXT: &str = "text/plain; charset=utf-8";
const WRONG_SECRET: &str = "This address is not that of the running `bench label`. It lacks the secret, or \
    it is for another class, folder, channel or file of answers. Open the address that the command printed.";
const FILES: [(&str, &str, &str); 3] = [
    ("/", "text/html; charset=utf-8", include_str!("page.html")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("page.js")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page.css")),
];
const HEADERS: [(&str, &str); 4] = [
    (
        "Content-Security-Policy",
        "default-src 'self'; media-src data:; img-src data:; frame-ancestors 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

pub struct Server {
    http: tiny_http::Server,
    pub port: u16,
    secret: Secret,
}

impl Server {
    /// Listens on loopback. Port 0 takes a free one. Only a page that was opened for the question
    /// of `answer_file` is let in.
    pub fn bind(port: u16, answer_file: &AnswerFile) -> Result<Self> {
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            Error::input(format!("cannot listen on port {port}: {cause}"))
                .help("choose another with --port")
        })?;
        let port = http.server_addr().to_ip().map_or(port, |address| address.port());
        Ok(Self { http, port, secret: Secret::for_question(answer_file) })
    }

    /// The page's address, with its secret.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?{}", self.port, self.secret.query())
    }

    /// A private file that leads a browser to the page, and keeps the secret out of its command
    /// line. `None` if the cache cannot hold one.
    pub fn launcher(&self) -> Option<PathBuf> {
        write_launcher(&self.address(), self.port).ok()
    }

    /// Shows `batch` and those after it, until the process is ended.
    pub fn serve(&self, candidates: &Candidates, mut batch: Batch, env: &Env) {
        for mut request in self.http.incoming_requests() {
            let url = request.url().to_owned();
            let (path, query) = url.split_once('?').unwrap_or((&url, ""));
            let file =
                FILES.iter().find(|(name, ..)| *request.method() == Method::Get && *name == path);
            // The script and the style are the same for everyone.
            let needs_secret = file.is_none() || path == "/";
            let (status, kind, body) = match file {
                _ if !is_local(&request) => {
                    (403, TEXT, "only the labelling page on this machine may ask".to_owned())
                }
                _ if needs_secret && !self.secret.is_in(query) => {
                    (403, TEXT, WRONG_SECRET.to_owned())
                }
                Some((_, kind, text)) => (200, *kind, (*text).to_owned()),
                None => match handle(&mut request, path, candidates, &mut batch, env) {
                    Ok(Some(reply)) => (200, "application/json", reply.to_string()),
                    Ok(None) => (404, TEXT, "there is no such page".to_owned()),
                    Err(error) => (400, TEXT, error.to_string()),
                },
            };
            let mut response = Response::from_data(body).with_status_code(status);
            for (name, value) in HEADERS.into_iter().chain([("Content-Type", kind)]) {
                response
                    .add_header(Header::from_bytes(name, value).expect("the headers are ASCII"));
            }
            // A browser that has gone needs no reply.
            _ = request.respond(response);
        }
    }
}

/// Another site can reach loopback through the user's browser, either under its own name, which
/// `Host` then shows, or by a request from its page, which `Origin` shows. Any port is let in, as
/// an SSH tunnel may change it.
fn is_local(request: &Request) -> bool {
    let header = |name: &'static str| {
        let found = request.headers().iter().find(|header| header.field.equiv(name));
        found.map(|header| header.value.as_str())
    };
    let Some(host) = header("Host") else { return false };
    let is_loopback =
        matches!(host.rsplit_once(':').map_or(host, |(name, _)| name), "127.0.0.1" | "localhost");
    is_loopback
        && header("Origin")
            .map_or(*request.method() == Method::Get, |origin| origin == format!("http://{host}"))
}

/// The reply to one of the page's calls; `None` if there is no such call.
fn handle(
    request: &mut Request,
    path: &str,
    candidates: &Candidates,
    newest: &mut Batch,
    env: &Env,
) -> Result<Option<Value>> {
    let age = path.strip_prefix("/batch/").and_then(|age| age.parse().ok());
    match (request.method(), path, age) {
        (Method::Get, _, Some(age)) => batch(age, candidates, newest, env).map(Some),
        (Method::Post, "/next" | "/sample", _) => {
            let picking = if path == "/sample" { Picking::Sample } else { Picking::Search };
            *newest = candidates.next_batch(picking, env)?;
            batch(0, candidates, newest, env).map(Some)
        }
        (Method::Post, "/answer", _) => {
            // The page names the stretch in full, so one that was open before a restart still answers for the right one.
            let posted: Answered =
                serde_json::from_reader(request.as_reader().take(MAX_BODY_BYTES))
                    .map_err(Error::input)?;
            if !candidates.can_show(&posted.stretch) {
                return Err(
                    Error::input("this clip is not among the recordings").help("reload the page")
                );
            }
            candidates.answer_file.record(&[posted])?;
            Ok(Some(totals(&candidates.answer_file.read()?)))
        }
        _ => Ok(None),
    }
}

/// The batch that came `age` before the `newest`. Earlier batches are the other rows of the answers,
/// counted from the last, so they outlive a restart.
fn batch(age: usize, candidates: &Candidates, newest: &Batch, env: &Env) -> Result<Value> {
    let answers = candidates.answer_file.read()?;
    let mut seen = HashSet::new();
    let earlier = Vec::from_iter(answers.iter().map(|row| &row.stretch).filter(|stretch| {
        candidates.can_show(stretch)
            && !newest.clips.iter().any(|clip| clip.stretch.matches(stretch))
            && seen.insert(stretch.cells())
    }));
    let earlier = Vec::from_iter(earlier.rchunks(candidates.settings.batch));
    let age = age.min(earlier.len());
    let clips = match age {
        0 => &newest.clips,
        _ => &env
            .install(|| candidates.previews(earlier[age - 1].iter().copied().cloned().collect()))?,
    };
    let shown = |clip: &ClipPreview| {
        json!({
            "stretch": clip.stretch,
            "answer": answers.iter().filter(|row| row.stretch.matches(&clip.stretch)).map(|row| row.answer).min(),
            "width": WIDTH,
            "levels": STANDARD.encode(&clip.levels),
            "top_hz": clip.top_hz,
            "wav": STANDARD.encode(&clip.wav),
            "speed": clip.speed,
        })
    };
    Ok(json!({
        "class": candidates.answer_file.class,
        "totals": totals(&answers),
        "age": age,
        "is_sample": newest.picking == Picking::Sample,
        "advised_sample": ADVISED_SAMPLE,
        "earlier_batches": earlier.len(),
        "unoffered_seconds": candidates.unoffered_seconds,
        "clips": Vec::from_iter(clips.iter().map(shown)),
    }))
}

fn totals(answers: &[Answered]) -> Value {
    let count = |wanted| answers.iter().filter(|row| row.answer == wanted).count();
    let sampled = answers.iter().filter(|row| row.is_sampled && row.answer != Answer::Unsure);
    json!({
        "yes": count(Answer::Yes),
        "no": count(Answer::No),
        "unsure": count(Answer::Unsure),
        "sampled": sampled.count(),
    })
}
