//! Real Chromium, with a keyboard and a mouse.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};

use crate::support::Project;

/// Killed without warning when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// One tab, driven through Chromium's DevTools protocol on a pipe.
pub struct Tab {
    browser: Process,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
}

impl Tab {
    /// The address goes through the pipe, so its secret is in no command line.
    pub fn open(project: &Project, address: &str) -> Self {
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
        tab.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        tab.call("Page.navigate", json!({ "url": address }));
        tab
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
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

    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))["result"]["value"].take()
    }

    pub fn press(&mut self, keys: &[&str]) {
        for key in keys {
            // A button or the focus reacts only to a key that has its code and its text.
            let (code, text) = match *key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                " " => (32, " "),
                _ => (0, ""),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    /// Clicks the element `id` as the `count`th click of a series, at `time` in seconds since 1970.
    pub fn click(&mut self, id: &str, count: u32, time: f64) {
        let place = self
            .evaluate(&format!("document.getElementById({id:?}).getBoundingClientRect().toJSON()"));
        let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 5.0);
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": count, "timestamp": time });
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// The browser's time, in seconds since 1970.
    pub fn now(&mut self) -> f64 {
        self.evaluate("Date.now() / 1000").as_f64().unwrap()
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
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
    pub fn shows(&mut self, text: &str) {
        self.wait_for(&format!("document.body.innerText.includes({text:?})"));
    }
}

/// A browser that is killed leaves its helpers writing to the profile.
impl Drop for Tab {
    fn drop(&mut self) {
        let close = json!({ "id": 1, "method": "Browser.close" });
        if write!(self.browser.0.stdin.as_ref().unwrap(), "{close}\0").is_ok() {
            _ = self.browser.0.wait();
        }
    }
}
