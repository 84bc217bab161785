use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use chorus_dataset::{Fetched, fetch};
use zip::write::SimpleFileOptions;

use super::*;

/// What a loopback server hands out, and the offsets from which it has sent it.
#[derive(Default)]
struct Host {
    file: Vec<u8>,
    version: u32,
    /// It hangs up after this many bytes of each response.
    breaks_after: Option<usize>,
    offsets: Vec<usize>,
}

struct Setup {
    folder: Folder,
    host: Arc<Mutex<Host>>,
    address: String,
}

impl Setup {
    fn serving(file: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let host = Arc::new(Mutex::new(Host { file, ..Host::default() }));
        let shared = host.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request: Vec<String> = BufReader::new(&stream)
                    .lines()
                    .map_while(|line| line.ok().filter(|line| !line.is_empty()))
                    .collect();
                // The client may hang up first, which is no fault of the server's.
                _ = stream.write_all(&shared.lock().unwrap().respond(&request));
            }
        });
        Self { folder: Folder::with_audio(&[]), host, address }
    }

    fn fetch(&self, name: &str, keys: &str) -> Result<Fetched> {
        let toml = format!(
            "task = 'multiclass'\nroot = 'audio'\n[[download]]\nurl = '{}/{name}'\n{keys}",
            self.address
        );
        fetch(&self.folder.write("set.toml", toml), &mut |_| ())
    }

    fn host(&self) -> std::sync::MutexGuard<'_, Host> {
        self.host.lock().unwrap()
    }
}

impl Host {
    fn respond(&mut self, request: &[String]) -> Vec<u8> {
        if request[0].contains("/gone") {
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                .to_vec();
        }
        let header = |name: &str| {
            request
                .iter()
                .find_map(|line| line.to_lowercase().strip_prefix(name).map(str::to_owned))
        };
        let (tag, length) = (format!("\"{}\"", self.version), self.file.len());
        let range = header("range: bytes=")
            .filter(|_| header("if-range: ").is_none_or(|known| known == tag));
        let offset = range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        self.offsets.push(offset);
        let status = if offset == 0 {
            "200 OK".to_owned()
        } else {
            format!("206 Partial Content\r\nContent-Range: bytes {offset}-{}/{length}", length - 1)
        };
        let head = format!(
            "HTTP/1.1 {status}\r\nETag: {tag}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            length - offset
        );
        [
            head.as_bytes(),
            &self.file[offset..length.min(offset + self.breaks_after.unwrap_or(length))],
        ]
        .concat()
    }
}

fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer
            .start_file(
                *name,
                SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )
            .unwrap();
        writer.write_all(content).unwrap();
    }
    writer.add_symlink("set/link.wav", "owl/a.wav", SimpleFileOptions::default()).unwrap();
    writer.finish().unwrap().into_inner()
}

#[test]
fn an_archive_becomes_a_dataset_and_is_fetched_once() {
    let setup = Setup::serving(archive(&[("set/owl/a.wav", &noise("a", 1.0))]));
    assert!(!setup.fetch("set.zip?download=1", "strip_folder = true").unwrap().was_present);
    assert_eq!(summary(&Dataset::load(&setup.folder.path("set.toml")).unwrap()), ["owl/a.wav owl"]);
    let mut beside = fs::read_dir(setup.folder.path("")).unwrap().flatten();
    assert!(!beside.any(|entry| entry.file_name().to_string_lossy().starts_with(".chorus")));
    assert!(fs::symlink_metadata(setup.folder.path("audio/link.wav")).is_err());
    assert!(setup.fetch("set.zip", "").unwrap().was_present);
    assert_eq!(setup.host().offsets, [0]);
}

#[test]
fn a_broken_transfer_goes_on_where_it_stopped_unless_the_file_has_changed() {
    for (version, last_offsets) in [(0, vec![500]), (1, vec![0])] {
        let setup = Setup::serving(noise("old", 1.0));
        setup.host().breaks_after = Some(100);
        mentions(
            setup.fetch("a.wav", "into = 'owl'"),
            &["cannot download", "run the command again"],
        );
        assert_eq!(setup.host().offsets, [0, 100, 200, 300, 400]);
        assert!(!setup.folder.path("audio").exists());

        let file = noise(["old", "new"][version], 1.0);
        *setup.host() = Host { file: file.clone(), version: version as u32, ..Host::default() };
        setup.fetch("a.wav", "into = 'owl'").unwrap();
        assert_eq!(setup.host().offsets, last_offsets);
        assert_eq!(fs::read(setup.folder.path("audio/owl/a.wav")).unwrap(), file);
    }
}

#[test]
fn checksums_are_checked() {
    // The digests of "abc" in RFC 1321 and FIPS 180-2.
    let checksums = [
        "md5 = '900150983cd24fb0d6963f7d28e17f72'",
        "sha256 = 'BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD'",
    ];
    for checksum in checksums {
        let setup = Setup::serving(b"abd".to_vec());
        mentions(setup.fetch("list.csv", checksum), &["list.csv: its ", "fetch it again"]);
        setup.host().file = b"abc".to_vec();
        setup.fetch("list.csv", checksum).unwrap();
        assert_eq!(fs::read(setup.folder.path("audio/list.csv")).unwrap(), b"abc");
    }
}

#[test]
fn bad_archives_leave_no_dataset() {
    let sound = archive(&[("a.wav", b"samples")]);
    let overwritten = |marker: &[u8], offset: usize, bytes: &[u8]| {
        let (mut copy, at) = (
            sound.clone(),
            sound.windows(marker.len()).position(|window| window == marker).unwrap() + offset,
        );
        copy[at..at + bytes.len()].copy_from_slice(bytes);
        copy
    };
    let cases = [
        (archive(&[("../../escaped.wav", b"samples")]), "outside the dataset's folder"),
        (overwritten(b"samples", 0, b"S"), "damaged"),
        // The unpacked size in the central directory.
        (overwritten(b"PK\x01\x02", 24, &(1u32 << 30).to_le_bytes()), "would unpack to 1024 MiB"),
        (b"not an archive".to_vec(), "damaged"),
    ];
    for (bytes, cause) in cases {
        let setup = Setup::serving(bytes);
        mentions(setup.fetch("set.zip", ""), &[cause]);
        assert!(!setup.folder.path("audio").exists() && !setup.folder.path("escaped.wav").exists());
    }
}

#[test]
fn wrong_addresses_and_keys_are_explained() {
    let setup = Setup::serving(Vec::new());
    mentions(setup.fetch("gone.zip", ""), &["404"]);
    mentions(setup.fetch("a.zip", "into = '../x'"), &["set.toml:5", "leaves the dataset's folder"]);
    mentions(setup.fetch("a.zip", "md5 = 'abc'"), &["32 hexadecimal digits"]);
    assert!(setup.host().offsets.is_empty());
}
