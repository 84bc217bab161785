//! The page of `bench label`, in real Chromium.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::browser::{Process, Tab};
use super::label::{FLAGS, RANDOM_FLAGS, survey};
use super::server::{Server, labels, start};
use crate::support::{Project, read_csv};

impl Tab {
    /// Waits until the page takes answers.
    #[track_caller]
    fn settles(&mut self) {
        self.wait_for("document.getElementById('yes')?.ariaDisabled === 'false'");
    }

    /// Presses each key as a person would, once the page is ready for it.
    #[track_caller]
    fn types(&mut self, keys: &[&str]) {
        for key in keys {
            self.settles();
            self.press(&[key]);
        }
        self.settles();
    }

    /// The file and the start of the clip on the screen.
    fn clip(&mut self) -> (String, f64) {
        let file = self.evaluate("document.getElementById('file').textContent");
        let start = self.evaluate("parseFloat(document.getElementById('start').textContent)");
        (file.as_str().unwrap().to_owned(), start.as_f64().unwrap())
    }
}

fn signal(Process(server): &Process, name: &str) {
    assert!(
        Command::new("kill").args([name, &server.id().to_string()]).status().unwrap().success()
    );
}

/// The file and the start of each clip that has an answer.
fn saved_clips(project: &Project) -> Vec<(String, f64)> {
    let rows = read_csv(&project.path("labels.csv")).into_iter();
    rows.map(|row| (row["file"].replace("./", ""), row["start"].parse().unwrap())).collect()
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_labels_a_batch_and_a_killed_server_loses_no_answer() {
    let project = survey();
    // With one recording left, the page must show its awkward name.
    fs::remove_dir_all(project.path("survey/süd")).unwrap();
    let Server { process, port, launcher, .. } = Server::start(&project, &RANDOM_FLAGS, "0");
    let mut tab = Tab::open(&project, &format!("file://{launcher}"));
    ["Is this call?", "=north <b>.wav", "4× speed"].iter().for_each(|text| tab.shows(text));
    tab.wait_for("new Set(document.querySelector('canvas').getContext('2d').getImageData(0, 0, 400, 30).data).size > 50");
    tab.press(&[" "]);
    tab.wait_for("player.duration === 0.25 && player.played.length > 0");

    tab.types(&["y", "n", "u"]);
    tab.shows("Saved: 1 yes, 1 no, 1 unsure");
    drop(process);
    tab.types(&["y"]);
    tab.shows("Not saved");
    tab.shows("2 left");
    assert_eq!(labels(&project), ["call", "other", "unsure"]);

    let _server = Server::start(&project, &RANDOM_FLAGS, &port);
    tab.types(&["y", "N", "ArrowLeft", "ArrowLeft", "y"]);
    tab.shows("Saved: 3 yes, 2 no, 0 unsure");
    assert_eq!(labels(&project), ["call", "other", "call", "call", "other"]);
    tab.types(&["Enter"]);
    tab.shows("5 left");
    tab.types(&["n"]);
    tab.shows("Saved: 3 yes, 3 no");
    tab.call("Page.reload", json!({}));
    tab.shows("4 left");

    tab.types(&["b"]);
    tab.shows("Earlier batch 1 of 1");
    tab.types(&["u", "Enter"]);
    tab.shows("4 left");
    assert_eq!(labels(&project), ["unsure", "other", "call", "call", "other", "other"]);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_gives_one_answer_for_the_clip_shown_while_the_server_stalls_or_starts() {
    let project = survey();
    let Server { process, port, address, .. } = Server::start(&project, &RANDOM_FLAGS, "0");
    let mut tab = Tab::open(&project, &address);
    let mut shown = Vec::new();
    let mut press_while_stopped = |process: &Process| {
        tab.settles();
        shown.push(tab.clip());
        signal(process, "-STOP");
        tab.press(&["y", "y", "n", "ArrowRight", "y"]);
        tab.shows("Saving “yes”");
        assert_eq!(Some(&tab.clip()), shown.last());
        signal(process, "-CONT");
        tab.settles();
        assert_eq!(saved_clips(&project), shown);
    };
    press_while_stopped(&process);
    drop(process);
    // The port is open from before the recordings are read.
    let mut starting = start(&project, &RANDOM_FLAGS, &port);
    while TcpStream::connect(format!("127.0.0.1:{port}")).is_err() {
        assert_eq!(starting.0.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    press_while_stopped(&starting);
    assert_eq!(labels(&project), ["call", "call"]);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_answers_once_for_a_double_click_or_a_double_tap() {
    let project = survey();
    let server = Server::start(&project, &RANDOM_FLAGS, "0");
    let mut tab = Tab::open(&project, &server.address);
    // A slow double click is known by its count, and two taps by their times. Either way, the
    // second arrives only once the next clip takes answers.
    for (left, count) in [("4 left", 2), ("3 left", 1)] {
        tab.settles();
        let first = tab.now();
        tab.click("yes", 1, first);
        tab.shows(left);
        tab.settles();
        let second = if count == 2 { tab.now() } else { first + 0.2 };
        tab.click("yes", count, second);
        // The button that was clicked must not take these for itself.
        tab.types(&[" ", "Enter"]);
    }
    assert_eq!(labels(&project), ["call", "call"]);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_cannot_answer_in_a_tab_for_another_class_and_the_error_stays_in_view() {
    let project = survey();
    let Server { process, port, address, .. } = Server::start(&project, &RANDOM_FLAGS, "0");
    let mut tab = Tab::open(&project, &address);
    let phone = json!({ "width": 390, "height": 400, "deviceScaleFactor": 1, "mobile": true });
    tab.call("Emulation.setDeviceMetricsOverride", phone);
    tab.shows("Is this call?");
    drop(process);
    let flags = RANDOM_FLAGS.map(|flag| if flag == "call" { "gunshot" } else { flag });
    let server = Server::start(&project, &flags, &port);
    tab.types(&["y", " ", "ArrowRight"]);
    tab.shows("for another class");
    assert!(!project.path("labels.csv").exists());
    for top in [0, 1000] {
        tab.wait_for(&format!(
            "{{ scrollTo(0, {top}); const box = document.getElementById('problem').getBoundingClientRect();
               box.top >= 0 && box.bottom <= innerHeight && document.documentElement.scrollWidth <= 390 }}"
        ));
    }
    tab.call("Page.navigate", json!({ "url": server.address }));
    tab.shows("Is this gunshot?");
    tab.types(&["n"]);
    assert_eq!(labels(&project), ["other"]);
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_works_every_button_by_tab_and_enter() {
    let project = survey();
    let server = Server::start(&project, &RANDOM_FLAGS, "0");
    let mut tab = Tab::open(&project, &server.address);
    // Five clips, Play and the speed come before Yes.
    tab.types(&["Tab", "Tab", "Enter"]);
    let second = tab.clip();
    tab.types(&["Tab"; 6]);
    tab.types(&["Enter", " ", "Tab", "Enter", "Enter", "Tab", "Enter", "Enter"]);
    assert_eq!(labels(&project), ["call", "other", "other", "unsure", "unsure"]);
    assert_eq!(saved_clips(&project)[0], second);
    tab.wait_for("document.activeElement.id === 'next'");
    tab.types(&["Enter"]);
    tab.shows("5 left");
    tab.evaluate("document.getElementById('earlier').focus()");
    tab.types(&["Enter"]);
    tab.shows("Earlier batch 1 of 1");
}

#[test]
#[ignore = "needs Chromium"]
fn chromium_takes_a_random_sample_and_marks_only_its_answers() {
    let project = survey();
    let server = Server::start(&project, &FLAGS, "0");
    let mut tab = Tab::open(&project, &server.address);
    tab.types(&["y", "s"]);
    tab.shows("5 left in this batch of the random sample");
    // A batch that is begun cannot be left, and an earlier answer keeps its origin.
    tab.types(&["n", "s", "n", "u", "y", "n"]);
    tab.shows("4 of the 30 answers");
    tab.types(&["b", "n", "Enter", "s"]);
    tab.shows("5 left in this batch.");
    tab.types(&["y"]);
    let rows = read_csv(&project.path("labels.csv"));
    let picked_by = Vec::from_iter(rows.iter().map(|row| &row["picked_by"]));
    assert_eq!(picked_by, ["", "sample", "sample", "sample", "sample", "sample", ""]);
    assert_eq!(rows[0]["label"], "other");
}
