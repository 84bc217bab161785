//! The labelling page's server. It answers one request at a time, and only this machine's browser.

use std::io::Read;
use std::net::Ipv4Addr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chorus_core::{Error, Result};
use chorus_infer::Env;
use chorus_infer::embed::overlap_by_half;
use serde::Deserialize;
use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response};

use super::preview::WIDTH;
use super::{Answer, Candidates, ClipPreview, Stretch};

const MAX_BODY_BYTES: u64 = 1 << 16;
const TEXT: &str = "text/plain; charset=utf-8";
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
}

/// The page names the stretch in full, so one that was open before a restart still answers for the right one.
#[derive(Deserialize)]
struct PostedAnswer {
    stretch: Stretch,
    answer: Answer,
}

impl Server {
    /// Listens on loopback. Port 0 takes a free one.
    pub fn bind(port: u16) -> Result<Self> {
        let http = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            Error::input(format!("cannot listen on port {port}: {cause}"))
                .help("choose another with --port")
        })?;
        let port = http.server_addr().to_ip().map_or(port, |address| address.port());
        Ok(Self { http, port })
    }

    /// Shows `batch` and those after it, until the process is ended.
    pub fn serve(&self, candidates: &Candidates, mut batch: Vec<ClipPreview>, env: &Env) {
        for mut request in self.http.incoming_requests() {
            let file = FILES
                .iter()
                .find(|(path, ..)| *request.method() == Method::Get && *path == request.url());
            let (status, kind, body) = match file {
                _ if !is_local(&request) => {
                    (403, TEXT, "only the labelling page on this machine may ask".to_owned())
                }
                Some((_, kind, text)) => (200, *kind, (*text).to_owned()),
                None => match handle(&mut request, candidates, &mut batch, env) {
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
    candidates: &Candidates,
    batch: &mut Vec<ClipPreview>,
    env: &Env,
) -> Result<Option<Value>> {
    match (request.method(), request.url()) {
        (Method::Get, "/batch") => {}
        (Method::Post, "/next") => *batch = candidates.next_batch(env)?,
        (Method::Post, "/answer") => {
            let PostedAnswer { stretch, answer } =
                serde_json::from_reader(request.as_reader().take(MAX_BODY_BYTES))
                    .map_err(Error::input)?;
            if !candidates.contains(&stretch) {
                return Err(
                    Error::input("this clip is not among the recordings").help("reload the page")
                );
            }
            candidates.answer_file.record(&[(stretch, answer)])?;
            return Ok(Some(totals(&candidates.answer_file.read()?)));
        }
        _ => return Ok(None),
    }
    let answers = candidates.answer_file.read()?;
    let shown = |clip: &ClipPreview| {
        json!({
            "stretch": clip.stretch,
            "answer": answers.iter().find(|(stretch, _)| stretch.matches(&clip.stretch)).map(|(_, answer)| answer),
            "width": WIDTH,
            "levels": STANDARD.encode(&clip.levels),
            "top_hz": clip.top_hz,
            "wav": STANDARD.encode(&clip.wav),
            "speed": clip.speed,
        })
    };
    Ok(Some(
        json!({ "class": candidates.answer_file.class, "totals": totals(&answers), "clips": Vec::from_iter(batch.iter().map(shown)) }),
    ))
}

fn totals(answers: &[(Stretch, Answer)]) -> Value {
    let count = |wanted| answers.iter().filter(|(_, answer)| *answer == wanted).count();
    json!({ "yes": count(Answer::Yes), "no": count(Answer::No), "unsure": count(Answer::Unsure) })
}

impl Candidates {
    fn contains(&self, Stretch { file, span }: &Stretch) -> bool {
        let Some(index) = self.files.iter().position(|(name, ..)| name == file) else {
            return false;
        };
        let (.., header) = self.files[index];
        let span = header.in_real_time(*span);
        let windows = &self.features.recordings[index].windows;
        span.start >= 0.0 && windows.iter().any(|window| overlap_by_half(window.span, span))
    }
}
