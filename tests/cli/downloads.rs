//! `bench data fetch` with busy servers and proxies, all of them on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use crate::support::{Finished, Project, finish};

const FILE: &str = "200 OK\r\nContent-Length: 5\r\n\r\nwhole";
const TOO_MANY: &str = "429 Too Many Requests\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n";

/// Gives one of the `replies` to each connection, after its `greeting`, and keeps each request's head.
struct Server {
    address: String,
    requests: Receiver<String>,
}

impl Server {
    fn new(greeting: fn(&mut TcpStream), replies: &[&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (replies, (sender, requests)) = (replies.to_vec(), channel());
        thread::spawn(move || {
            for reply in replies {
                let (mut stream, _) = listener.accept().unwrap();
                greeting(&mut stream);
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                _ = sender.send(head.join("\n").to_lowercase());
                let reply = reply.replacen("\r\n", "\r\nConnection: close\r\n", 1);
                _ = write!(stream, "HTTP/1.1 {reply}");
            }
        });
        Self { address, requests }
    }

    fn http(replies: &[&'static str]) -> Self {
        Self::new(|_| {}, replies)
    }

    /// Agrees to a SOCKS 5 connection to an IPv4 address, and then plays that server itself.
    fn socks(replies: &[&'static str]) -> Self {
        let greeting = |stream: &mut TcpStream| {
            let mut start = [0; 2];
            stream.read_exact(&mut start).unwrap();
            stream.read_exact(&mut vec![0; start[1].into()]).unwrap();
            stream.write_all(&[5, 0]).unwrap();
            stream.read_exact(&mut [0; 10]).unwrap();
            stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        };
        Self::new(greeting, replies)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

/// Fetches a file from `site`, with no proxy but those of `variables`.
fn fetch(site: &str, variables: &[(&str, &str)]) -> (Project, Finished) {
    let project = Project::empty();
    project.write(
        "data.toml",
        format!("task = 'multiclass'\nroot = 'audio'\n[[download]]\nurl = '{site}/a.wav'\ninto = 'owl'\n"),
    );
    let mut command = project.command(&["data", "fetch", "data.toml"]);
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    let finished = finish(command.envs(variables.iter().copied()));
    (project, finished)
}

#[test]
fn a_busy_server_is_asked_again_in_our_own_name_and_the_download_goes_on() {
    let server = Server::http(&[
        TOO_MANY,
        "200 OK\r\nETag: \"1\"\r\nContent-Length: 5\r\n\r\nwh",
        "504 Gateway Timeout\r\nContent-Length: 0\r\n\r\n",
        "206 Partial Content\r\nContent-Range: bytes 2-4/5\r\nContent-Length: 3\r\n\r\nole",
    ]);
    let (project, finished) = fetch(&format!("http://{}", server.address), &[]);
    finished.succeeds();
    assert_eq!(project.read("audio/owl/a.wav"), "whole");
    let requests = server.requests();
    let agent = format!("user-agent: chorus-bench/{}", env!("CARGO_PKG_VERSION"));
    assert!(requests.iter().all(|request| request.contains(&agent)), "{requests:?}");
    assert!(requests[3].contains("range: bytes=2-"), "{requests:?}");
}

#[test]
fn retries_end_and_a_lasting_refusal_gets_none() {
    let long_wait = "429 Too Many Requests\r\nRetry-After: 3600\r\nContent-Length: 0\r\n\r\n";
    let absent = "404 Not Found\r\nContent-Length: 0\r\n\r\n";
    for (refusal, asked) in [(TOO_MANY, 6), (long_wait, 1), (absent, 1)] {
        let server = Server::http(&[refusal; 9]);
        let (_, finished) = fetch(&format!("http://{}", server.address), &[]);
        assert!(finished.stderr.contains(&format!("answers {}", &refusal[..3])), "{finished:?}");
        assert_eq!(server.requests().len(), asked);
    }
}

#[test]
fn https_proxy_is_used_beside_a_socks_all_proxy_which_serves_when_alone() {
    let (origin, socks) = (Server::http(&[FILE]), Server::socks(&[FILE]));
    let proxy = Server::http(&["403 Forbidden\r\nContent-Length: 0\r\n\r\n"]);
    let all = format!("socks5://{}", socks.address);
    let both = [("ALL_PROXY", &*all), ("HTTPS_PROXY", &format!("http://{}", proxy.address))];
    let (_, finished) = fetch(&format!("https://{}", origin.address), &both);
    assert!(finished.stderr.contains("403"), "{finished:?}");
    assert!(proxy.requests()[0].starts_with(&format!("connect {} ", origin.address)));

    let site = format!("http://{}", origin.address);
    let asked = || [&socks, &origin].map(|server| server.requests().len());
    fetch(&site, &both[..1]).1.succeeds();
    assert_eq!(asked(), [1, 0]);
    fetch(&site, &[both[0], ("NO_PROXY", "127.0.0.1")]).1.succeeds();
    assert_eq!(asked(), [0, 1]);
}
