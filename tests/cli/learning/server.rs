//! The server of `bench label`, asked as its page would ask it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use super::browser::Process;
use super::label::{FLAGS, survey};
use super::{second, wav};
use crate::support::{Project, read_csv};

/// The server has one thread to work on, which waiting for requests must leave free.
pub fn start(project: &Project, flags: &[&str], port: &str) -> Process {
    let mut command = project.command(flags);
    command.args(["--port", port, "--threads", "1"]).stdout(Stdio::piped());
    Process(command.spawn().unwrap())
}

pub struct Server {
    pub process: Process,
    pub address: String,
    pub port: String,
    /// The file that leads to the address.
    pub launcher: String,
    query: String,
}

impl Server {
    /// Returns once the page is served.
    pub fn start(project: &Project, flags: &[&str], port: &str) -> Self {
        let mut process = start(project, flags, port);
        let lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let lines = Vec::from_iter(lines.take(3));
        let [address, launcher] =
            [0, 1].map(|line| lines[line].rsplit_once(": ").unwrap().1.to_owned());
        let rest = address.strip_prefix("http://127.0.0.1:").expect(&address);
        let (port, query) = rest.split_once("/?").unwrap();
        Self { process, port: port.to_owned(), query: query.to_owned(), address, launcher }
    }

    /// The status and the body of the reply.
    fn send(&self, line: &str, headers: &str, body: &Value) -> (u16, String) {
        let mut stream = TcpStream::connect(format!("127.0.0.1:{}", self.port)).unwrap();
        let body = body.to_string();
        let length = body.len();
        write!(stream, "{line} HTTP/1.0\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}")
            .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    fn own_headers(&self) -> String {
        format!("Host: localhost:{0}\r\nOrigin: http://localhost:{0}", self.port)
    }

    fn call(&self, line: &str, body: &Value) -> (u16, String) {
        self.send(&format!("{line}?{}", self.query), &self.own_headers(), body)
    }

    #[track_caller]
    fn batch(&self, line: &str) -> Value {
        let (_, reply) = self.call(line, &Value::Null);
        serde_json::from_str(&reply).expect(&reply)
    }

    /// Says no to every clip until there are none, and returns each batch's spans and the last reply.
    fn answer_everything(&self) -> (Vec<Vec<[f64; 2]>>, Value) {
        let (mut batches, mut batch) = (Vec::new(), self.batch("GET /batch/0"));
        while !spans(&batch).is_empty() {
            for clip in batch["clips"].as_array().unwrap() {
                let answer = json!({ "stretch": clip["stretch"], "answer": "no" });
                assert_eq!(self.call("POST /answer", &answer).0, 200);
            }
            batches.push(spans(&batch));
            batch = self.batch("POST /next");
        }
        (batches, batch)
    }
}

fn spans(batch: &Value) -> Vec<[f64; 2]> {
    let span =
        |clip: &Value| ["start", "end"].map(|edge| clip["stretch"]["span"][edge].as_f64().unwrap());
    batch["clips"].as_array().unwrap().iter().map(span).collect()
}

pub fn labels(project: &Project) -> Vec<String> {
    read_csv(&project.path("labels.csv")).iter().map(|row| row["label"].clone()).collect()
}

fn yes(file: &str) -> Value {
    json!({ "stretch": { "file": file, "span": { "start": 3, "end": 4 } }, "answer": "yes" })
}

/// One recording of ten seconds in `survey`.
fn short_survey() -> Project {
    let project = Project::empty();
    let samples = (0..10).flat_map(|at| second(&at.to_string(), at == 3));
    project.write("survey/a.wav", wav(samples.collect()));
    project
}

const SHORT_FLAGS: [&str; 6] = ["label", "survey", "--class", "call", "--batch", "3"];

#[test]
fn only_the_page_itself_can_read_clips_or_give_answers() {
    let project = survey();
    let server = Server::start(&project, &FLAGS, "0");
    let Server { port, query, .. } = &server;
    let status = |line: &str, headers: &str| server.send(line, headers, &yes("süd/2.wav")).0;
    let host = format!("Host: localhost:{port}");
    assert_eq!(status(&format!("GET /batch/0?{query}"), &host), 200);
    assert_eq!(status(&format!("GET /labels.csv?{query}"), &host), 404);
    assert_eq!(
        status(&format!("GET /batch/0?{query}"), &format!("Host: localhost.example:{port}")),
        403
    );
    for origin in ["", "\r\nOrigin: http://site.example", "\r\nOrigin: http://localhost:1"] {
        assert_eq!(status(&format!("POST /answer?{query}"), &format!("{host}{origin}")), 403);
    }
    for line in ["GET /", "GET /batch/0", "POST /answer", "POST /next"] {
        for wrong in ["", "?token=", &format!("?{}", &query[..query.len() - 1])] {
            assert_eq!(status(&format!("{line}{wrong}"), &server.own_headers()), 403);
        }
    }
    assert_eq!(server.call("POST /answer", &yes("west.wav")).0, 400);
    assert!(!project.path("labels.csv").exists());
    assert_eq!(server.call("POST /answer", &yes("süd/2.wav")).0, 200);
    assert_eq!(labels(&project), ["call"]);
    assert_eq!(server.call("POST /next", &Value::Null).0, 200);
    project.bench(&[&FLAGS[..], &["--port", port]].concat()).is_refused(&["--port"]);
}

#[cfg(unix)]
#[test]
fn the_secret_is_private_and_holds_for_one_question() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    let project = short_survey();
    let secret = |more: &[&str]| Server::start(&project, &[&SHORT_FLAGS, more].concat(), "0").query;
    let server = Server::start(&project, &SHORT_FLAGS, "0");
    let key = project.path("cache/label/key");
    for file in [&key, &server.launcher.clone().into()] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(!server.launcher.contains(&server.query["token=".len()..]));
    assert_eq!(secret(&["--seconds", "1"]), server.query);
    for other in [["--channel", "1"], ["--answers", "more.csv"]] {
        assert_ne!(secret(&other), server.query);
    }
    let ship = Server::start(&project, &["label", "survey", "--class", "ship"], "0");
    assert_ne!(ship.query, server.query);
    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
    assert_ne!(secret(&[]), server.query);
}

#[test]
fn two_classes_that_start_together_do_not_share_a_file() {
    let project = short_survey();
    let [call, ship] = ["call", "ship"]
        .map(|class| Server::start(&project, &["label", "survey", "--class", class], "0"));
    assert_eq!(call.call("POST /answer", &yes("a.wav")).0, 200);
    let (status, reply) = ship.call("POST /answer", &yes("a.wav"));
    assert!(status == 400 && reply.contains("not about the class `ship`"), "{reply}");
    assert_eq!(labels(&project), ["call"]);
}

#[test]
fn audio_beside_a_shorter_answer_is_still_offered_and_batches_reopen_after_a_restart() {
    let project = short_survey();
    project.write(
        "labels.csv",
        "file,start,end,label\na.wav,0,1,other\na.wav,2,3,other\na.wav,3,4,other\n",
    );
    let (batches, _) = Server::start(&project, &SHORT_FLAGS, "0").answer_everything();
    assert_eq!(batches, [vec![[4.0, 6.0], [6.0, 8.0], [8.0, 10.0]], vec![[0.0, 2.0]]]);

    let server = Server::start(&project, &SHORT_FLAGS, "0");
    assert_eq!(server.batch("GET /batch/0")["earlier_batches"], 3);
    assert_eq!(spans(&server.batch("GET /batch/1")), [[0.0, 2.0], [6.0, 8.0], [8.0, 10.0]]);
    let oldest = server.batch("GET /batch/9");
    assert_eq!((spans(&oldest), &oldest["clips"][0]["answer"]), (vec![[0.0, 1.0]], &json!("no")));
}

#[test]
fn overlapping_windows_stay_apart_in_a_batch_and_all_audio_is_offered_or_owned_up_to() {
    let project = short_survey();
    project.add_folder("models/synth-small", "small");
    project.edit("small/model.toml", "count = 2", "hop_seconds = 0.375");
    let flags = [&SHORT_FLAGS[..], &["--backbone", "small"]].concat();
    let (batches, end) = Server::start(&project, &flags, "0").answer_everything();
    for batch in &batches {
        assert!(batch.array_windows().all(|[one, next]| one[1] <= next[0]), "{batch:?}");
    }
    let clips = batches.concat();
    let is_offered = |time: f64| clips.iter().any(|[start, end]| (*start..*end).contains(&time));
    assert!((0..1000).all(|step| is_offered(f64::from(step) / 100.0)), "{clips:?}");
    // Of the 24 windows, no three in a row are needed for the same moment.
    assert!(clips.len() <= 14, "{clips:?}");
    assert_eq!(end["unoffered_seconds"], 0.0);

    project.edit("small/model.toml", "hop_seconds = 0.375", "tail = 'drop'");
    let (_, end) = Server::start(&project, &flags, "0").answer_everything();
    assert_eq!(end["unoffered_seconds"], 1.0);
}
