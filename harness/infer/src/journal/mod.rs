//! What has been made of each recording so far, kept so that a killed command can go on.
//!
//! A journal is two files that only grow. The data holds a piece for each recording, and the index
//! says whose each piece is. Neither is synced, since a checksum finds what a power cut has torn.

mod identity;
mod index;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use chorus_core::{Error, Key};

use self::identity::{Identity, content_of, name_of};
use self::index::{Earlier, Line, Piece};
use crate::inputs::Input;
use crate::scoring::{Facts, OutputSummary};

/// Raise this with any change to what a journal or a piece holds, so that unfinished work is dropped.
const VERSION: u32 = 1;

/// The recordings that a journal is for.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub inputs: &'a [Input],
    /// Divide the inputs. A task's files are scored together, and so are reused together or not at all.
    pub tasks: &'a [Range<usize>],
    /// Covers all else that decides a piece.
    pub settings: Key,
}

/// What earlier commands left of a journal. Reading it changes nothing.
pub(crate) struct Found<'a> {
    work: Work<'a>,
    data: PathBuf,
    preamble: Vec<u8>,
    earlier: Earlier,
    /// Each piece's recording, length and checksum.
    written: HashSet<(u64, u64, u32)>,
}

/// The recordings that need no scoring.
#[derive(Default)]
pub(crate) struct Reused {
    /// By input.
    pub is_done: Vec<bool>,
    pub seconds: f64,
    pub warnings: Vec<String>,
    pub outputs: Vec<OutputSummary>,
}

pub(crate) struct Journal<'a> {
    inputs: &'a [Input],
    identities: Vec<Option<Identity>>,
    /// By input: where its piece lies in the data.
    places: Vec<Option<Range<u64>>>,
    path: PathBuf,
    data: BufWriter<File>,
    index: File,
    preamble_bytes: u64,
    /// The piece that is being appended, which ends where the data does.
    piece: Range<u64>,
    checksum: crc32fast::Hasher,
    /// They wait until their pieces have been written.
    lines: Vec<u8>,
}

fn index_of(data: &Path) -> PathBuf {
    data.with_added_extension("index")
}

/// Whether the journal at `path` has nothing in it yet.
pub(crate) fn is_blank(path: &Path) -> bool {
    !index_of(path).metadata().is_ok_and(|index| index.len() > 0)
}

fn settings_text(work: Work<'_>) -> String {
    Key::of((VERSION, work.settings)).hex()
}

impl<'a> Found<'a> {
    /// The journal whose data is at `path`, and starts with `preamble`.
    pub fn at(path: PathBuf, preamble: Vec<u8>, work: Work<'a>) -> Self {
        let earlier = Earlier::read(&index_of(&path), &path, &settings_text(work), &preamble);
        let pieces = earlier.pieces.iter();
        let written = pieces.map(|(_, piece)| (piece.name, piece.bytes, piece.checksum)).collect();
        Self { work, data: path, preamble, earlier, written }
    }

    pub fn had_other_settings(&self) -> bool {
        self.earlier.had_other_settings
    }

    /// Whether `file` holds just what was made of `input`, even if that has changed since.
    pub fn is_piece_of(&self, input: &Input, file: &Path) -> bool {
        let is_written = |bytes: Vec<u8>| {
            self.written.contains(&(name_of(input), bytes.len() as u64, crc32fast::hash(&bytes)))
        };
        !self.written.is_empty() && file.is_file() && std::fs::read(file).is_ok_and(is_written)
    }

    /// Cuts off what is torn or had other settings, and opens the journal for more. Unless
    /// `may_reuse`, every recording is to be scored again.
    pub fn resume(self, may_reuse: bool) -> io::Result<(Journal<'a>, Reused)> {
        let Self { work, data: path, preamble, earlier, .. } = self;
        let open = |path: &Path, length: u64| {
            let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
            file.set_len(length)?;
            file.seek(SeekFrom::End(0)).map(|_| file)
        };
        // The index is cut first, so that it never describes other data.
        let index = open(&index_of(&path), earlier.index_bytes)?;
        let end = earlier.data_bytes.max(preamble.len() as u64);
        let mut journal = Journal {
            inputs: work.inputs,
            identities: Identity::of_all(work.inputs, work.tasks),
            places: vec![None; work.inputs.len()],
            data: BufWriter::with_capacity(1 << 16, open(&path, earlier.data_bytes)?),
            path,
            index,
            preamble_bytes: preamble.len() as u64,
            piece: end..end,
            checksum: crc32fast::Hasher::new(),
            lines: Vec::new(),
        };
        if earlier.index_bytes == 0 {
            journal.data.write_all(&preamble)?;
            journal.add_line(&Line::Settings(settings_text(work)));
        }
        let mut reused = Reused { is_done: vec![false; work.inputs.len()], ..Reused::default() };
        if may_reuse {
            journal.reuse(earlier, work.tasks, &mut reused);
        }
        Ok((journal, reused))
    }
}

impl Reused {
    pub fn count(&self) -> usize {
        self.is_done.iter().filter(|is_done| **is_done).count()
    }
}

impl Journal<'_> {
    fn reuse(&mut self, earlier: Earlier, tasks: &[Range<usize>], reused: &mut Reused) {
        let by_stamps: HashMap<u128, _> = (earlier.pieces.iter())
            .filter_map(|found| Some((found.1.identity?.stamps, found)))
            .collect();
        for task in tasks {
            let find = |input: usize| by_stamps.get(&self.identities[input]?.stamps).copied();
            let Some(pieces) = task.clone().map(find).collect::<Option<Vec<_>>>() else { continue };
            let content = std::cell::LazyCell::new(|| content_of(&self.inputs[task.clone()]));
            let hashed = |piece: &Piece| piece.identity.and_then(|identity| identity.content);
            if pieces
                .iter()
                .any(|(_, piece)| hashed(piece).is_some_and(|then| Some(then) != *content))
            {
                continue;
            }
            for (input, (place, piece)) in task.clone().zip(pieces) {
                self.places[input] = Some(place.clone());
                reused.is_done[input] = true;
                reused.seconds += piece.seconds;
                reused.warnings.extend(piece.warnings.iter().cloned());
            }
        }
        reused.outputs = earlier.outputs;
    }

    /// Adds to the piece that [`end_piece`](Self::end_piece) will close.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.piece.end += bytes.len() as u64;
        self.data.write_all(bytes)
    }

    /// What was appended since the last piece is all that was made of the `input`th recording.
    pub fn end_piece(&mut self, input: usize, facts: &Facts) {
        let end = self.piece.end;
        let place = std::mem::replace(&mut self.piece, end..end);
        let piece = Piece {
            name: name_of(&self.inputs[input]),
            identity: self.identities[input],
            bytes: place.end - place.start,
            checksum: std::mem::take(&mut self.checksum).finalize(),
            seconds: facts.seconds,
            warnings: facts.warnings.clone(),
        };
        self.add_line(&Line::Piece(piece));
        self.places[input] = Some(place);
    }

    /// Call it before adding the pieces that `outputs` covers.
    pub fn note_outputs(&mut self, outputs: Vec<OutputSummary>) {
        self.add_line(&Line::Outputs(outputs));
    }

    fn add_line(&mut self, line: &Line) {
        serde_json::to_writer(&mut self.lines, line).expect("a line is plain data");
        self.lines.push(b'\n');
    }

    /// From now on, the pieces that have ended survive a kill.
    pub fn flush(&mut self) -> io::Result<()> {
        self.data.flush()?;
        self.index.write_all(&std::mem::take(&mut self.lines))
    }

    /// The `input`th recording's piece, if it has one that has been flushed.
    pub fn read(&self, input: usize) -> io::Result<Option<Vec<u8>>> {
        let Some(place) = &self.places[input] else { return Ok(None) };
        let mut bytes = Vec::new();
        copy(&mut File::open(&self.path)?, place, &mut bytes).map(|()| Some(bytes))
    }

    /// The data, with the places of the preamble and then the pieces in the order of the inputs.
    /// Neighbouring places are joined.
    pub fn data(&mut self) -> io::Result<(File, Vec<Range<u64>>)> {
        self.flush()?;
        let (mut places, mut last) = (Vec::new(), 0..self.preamble_bytes);
        for place in self.places.iter().flatten() {
            if place.start == last.end {
                last.end = place.end;
            } else {
                places.push(std::mem::replace(&mut last, place.clone()));
            }
        }
        places.push(last);
        Ok((File::open(&self.path)?, places))
    }
}

/// The error for a journal of what goes to `destination`.
pub(crate) fn write_failed(destination: &Path, cause: io::Error) -> Error {
    Error::writing(destination, cause).help(
        "check the folder's permissions and the free space on its disk; then repeat the command to resume",
    )
}

/// Copies a `place` in a journal's `data`.
pub(crate) fn copy(data: &mut File, place: &Range<u64>, sink: &mut impl Write) -> io::Result<()> {
    let length = place.end - place.start;
    data.seek(SeekFrom::Start(place.start))?;
    let copied = io::copy(&mut Read::take(data, length), sink)?;
    if copied == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
