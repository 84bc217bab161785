//! The page of `bench label`: its server, and real Chromium at its keys.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};

use super::label::{FLAGS, survey};
use crate::support::{Project, read_csv};

/// Killed without warning when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The server and its port. It has one thread to work on, which waiting for requests must leave free.
fn serve(project: &Project, port: &str) -> (Process, String) {
    let mut server = Process(
        project
            .command(&FLAGS)
            .args(["--port", port, "--threads", "1"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut line = String::new();
    BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let port = line
        .strip_prefix("Open http://127.0.0.1:")
        .and_then(|rest| rest.split('/').next())
        .expect(&line);
    (server, port.to_owned())
}

fn labels(project: &Project) -> Vec<String> {
    read_csv(&project.path("labels.csv")).iter().map(|row| row["label"].clone()).collect()
}

#[test]
fn only_the_page_itself_can_read_clips_or_give_answers() {
    let project = survey();
    let (_server, port) = serve(&project, "0");
    let status = |line: &str, headers: &str, file: &str| {
        let body = json!({ "stretch": { "file": file, "span": { "start": 3, "end": 4 } }, "answer": "yes" }).to_string();
        let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        write!(
            stream,
            "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply[9..12].to_owned()
    };
    let host = format!("Host: localhost:{port}");
    let own = format!("{host}\r\nOrigin: http://localhost:{port}");
    assert_eq!(status("GET /batch", &host, ""), "200");
    assert_eq!(status("GET /labels.csv", &host, ""), "404");
    assert_eq!(status("GET /batch", &format!("Host: localhost.example:{port}"), ""), "403");
    for headers in [
        host.clone(),
        format!("{host}\r\nOrigin: http://site.example"),
        format!("{host}\r\nOrigin: http://localhost:1"),
    ] {
        assert_eq!(status("POST /answer", &headers, "süd/2.wav"), "403");
    }
    assert_eq!(status("POST /answer", &own, "west.wav"), "400");
    assert!(!project.path("labels.csv").exists());
    assert_eq!(status("POST /answer", &own, "süd/2.wav"), "200");
    assert_eq!(labels(&project), ["call"]);
    assert_eq!(status("POST /next", &own, ""), "200");
    project.bench(&[&FLAGS[..], &["--port", &port]].concat()).is_refused(&["--port"]);
}

/// One tab, driven through Chromium's DevTools protocol on a pipe.
struct Tab {
    browser: Process,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
}

impl Tab {
    fn open(project: &Project) -> Self {
        // Chromium takes the pipe as descriptors 3 and 4, and has no sandbox for root.
        let script = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 >/dev/null 2>&1"#;
        let mut command = Command::new("sh");
        command
            .args(["-c", script, "sh"])
            .arg(env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        command.args([
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--remote-debugging-pipe",
        ]);
        command.arg(format!("--user-data-dir={}", project.path("profile").display()));
        let mut browser =
            Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut tab = Self {
            replies: BufReader::new(browser.0.stdout.take().unwrap()),
            browser,
            session: None,
        };
        let target =
            tab.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        tab.session = Some(tab.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take());
        tab
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        const ABSENT: &str = "install Chromium, or name its program in CHROMIUM";
        let mut message = json!({ "id": 1, "method": method, "params": params });
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.browser.0.stdin.as_ref().unwrap(), "{message}\0").expect(ABSENT);
        let replies = self
            .replies
            .by_ref()
            .split(0)
            .map(|bytes| serde_json::from_slice::<Value>(&bytes.unwrap()).unwrap());
        replies.into_iter().find(|reply| reply["id"] == 1).expect(ABSENT)["result"].take()
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))["result"]["value"].take()
    }

    fn press(&mut self, keys: &[&str]) {
        keys.iter().for_each(|key| {
            _ = self.call("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }))
        });
    }

    #[track_caller]
    fn wait_for(&mut self, condition: &str) {
        let started = Instant::now();
        while self.evaluate(condition) != true {
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "not {condition} in {}",
                self.evaluate("document.body.innerText")
            );
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        self.wait_for(&format!("document.body.innerText.includes({text:?})"));
    }
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_labels_a_batch_and_a_killed_server_loses_no_answer() {
    let project = survey();
    // With one recording left, the page must show its awkward name.
    fs::remove_dir_all(project.path("survey/süd")).unwrap();
    let (server, port) = serve(&project, "0");
    let mut tab = Tab::open(&project);
    tab.call("Page.navigate", json!({ "url": format!("http://127.0.0.1:{port}/") }));
    ["Is this call?", "=north <b>.wav", "4× speed"].iter().for_each(|text| tab.shows(text));
    tab.wait_for("new Set(document.querySelector('canvas').getContext('2d').getImageData(0, 0, 400, 30).data).size > 50");
    tab.press(&[" "]);
    tab.wait_for("player.duration === 0.25 && player.played.length > 0");

    tab.press(&["y", "n", "u"]);
    tab.shows("Saved: 1 yes, 1 no, 1 unsure");
    drop(server);
    tab.press(&["y"]);
    tab.shows("Not saved");
    tab.shows("2 left");
    assert_eq!(labels(&project), ["call", "other", "unsure"]);

    let _server = serve(&project, &port);
    tab.press(&["y", "N", "ArrowLeft", "ArrowLeft", "y"]);
    tab.shows("Saved: 3 yes, 2 no, 0 unsure");
    assert_eq!(labels(&project), ["call", "other", "call", "call", "other"]);
    tab.press(&["Enter"]);
    tab.shows("5 left");
    tab.press(&["n"]);
    tab.shows("Saved: 3 yes, 3 no");
    tab.call("Page.reload", json!({}));
    tab.shows("4 left");
    tab.session = None;
    tab.call("Browser.close", json!({}));
    tab.browser.0.wait().unwrap();
}
