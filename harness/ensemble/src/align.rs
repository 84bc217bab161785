//! Carrying scores from one grid of windows to another, by time.

use std::borrow::Cow;
use std::collections::HashSet;
use std::time::Duration;

use chorus_core::{Activation, MatrixOf, Probabilities, Span};

use crate::Track;
use crate::rows::{Value, fold_row};

/// Windows whose ends differ by less than this share of their length are one window: rounding to
/// samples moves them that little, and a smaller overlap is ignored too.
const TOLERANCE: f64 = 0.01;

/// A track's scores on other windows.
#[derive(Debug, Clone)]
pub struct Aligned {
    /// One row for each window asked for, in the order asked.
    pub scores: Probabilities,
    /// The rows that none of the track's windows overlaps, which a report should count. They
    /// hold zeros: the system named no class there.
    pub uncovered: Vec<usize>,
}

/// Gives each window of `onto` the track's scores for that time.
///
/// A window that the track has too takes that row alone. Otherwise softmax rows are averaged by
/// overlap. Sigmoid takes each class's maximum, so that one short call is not averaged away, over
/// the windows that share at least half of the shorter of the two (failing that, those that share
/// most).
pub fn align(track: &Track, onto: &[Span]) -> Aligned {
    let scores = Cow::Borrowed(&track.probabilities().matrix);
    let Regridded { scores, uncovered } =
        regrid(scores, track.windows(), Blend::of(track, track.activation()), onto);
    Aligned { scores: scores.into_owned().into(), uncovered }
}

/// Logits or probabilities on a new grid. The `uncovered` rows, in ascending order, hold zeros.
pub(crate) struct Regridded<'a, T: Value> {
    pub scores: Cow<'a, MatrixOf<T>>,
    pub uncovered: Vec<usize>,
}

impl<T: Value> Regridded<'_, T> {
    pub fn covers(&self, row: usize) -> bool {
        self.uncovered.binary_search(&row).is_err()
    }
}

/// How several windows' rows become one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blend {
    Mean,
    Maximum,
    /// The maximum, even where one of the windows is the very one asked for.
    Detections,
}

impl Blend {
    pub fn of(track: &Track, activation: Activation) -> Self {
        match activation {
            Activation::Softmax => Self::Mean,
            Activation::Sigmoid if track.is_detections() => Self::Detections,
            Activation::Sigmoid => Self::Maximum,
        }
    }
}

pub(crate) fn regrid<'a, T: Value>(
    scores: Cow<'a, MatrixOf<T>>,
    from: &[Span],
    blend: Blend,
    onto: &[Span],
) -> Regridded<'a, T> {
    if blend != Blend::Detections && same_grid(from, onto) {
        return Regridded { scores, uncovered: Vec::new() };
    }
    let grid = Grid::new(from);
    let (mut moved, mut uncovered) =
        (MatrixOf::zeros(onto.len(), scores.column_count()), Vec::new());
    let (mut sources, mut shares) = (Vec::new(), Vec::new());
    for (index, (target, row)) in onto.iter().zip(moved.rows_mut()).enumerate() {
        grid.find_sources(*target, blend, &mut sources);
        match (sources.as_slice(), blend) {
            ([], _) => uncovered.push(index),
            ([(only, _)], _) => row.copy_from_slice(scores.row(*only)),
            (_, Blend::Mean) => {
                let total: f64 = sources.iter().map(|(_, overlap)| overlap).sum();
                shares.clear();
                shares.extend(
                    sources.iter().map(|(source, overlap)| (overlap / total, scores.row(*source))),
                );
                T::mean(row, &shares);
            }
            ([(first, _), rest @ ..], Blend::Maximum | Blend::Detections) => {
                row.copy_from_slice(scores.row(*first));
                rest.iter().for_each(|(source, _)| fold_row(row, scores.row(*source), T::higher));
            }
        }
    }
    Regridded { scores: Cow::Owned(moved), uncovered }
}

/// The rows of `track`, in order, from which [`regrid`] works out these `rows` of `grid`.
pub(crate) fn source_rows(track: &Track, grid: &[Span], rows: &[usize]) -> Vec<usize> {
    let blend = Blend::of(track, track.activation());
    if blend != Blend::Detections && same_grid(track.windows(), grid) {
        return rows.to_vec();
    }
    let (own, mut sources, mut found) = (Grid::new(track.windows()), Vec::new(), Vec::new());
    for row in rows {
        own.find_sources(grid[*row], blend, &mut sources);
        found.extend(sources.iter().map(|(source, _)| *source));
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The indices of the `windows` that share more than a sliver with any of `wanted`, which is in order.
pub fn overlapping_rows(windows: &[Span], wanted: &[Span]) -> Vec<usize> {
    let wanted = Grid::new(wanted);
    (0..windows.len()).filter(|row| wanted.overlapping(windows[*row]).next().is_some()).collect()
}

/// The windows of `source` that can go into some `wanted` windows of `made`: as one of its members,
/// or as a copy of it that [is shifted](crate::merge_shifted).
pub fn windows_behind(
    wanted: &[Span],
    made: &Track,
    source: &Track,
    is_shifted: bool,
) -> Vec<Span> {
    let is_row_by_row = match is_shifted {
        true => made.windows().len() == source.windows().len() && !source.has_frames(),
        false => made.windows() == source.windows() && made.added_rows() == source.added_rows(),
    };
    let rows = if is_row_by_row {
        let wanted: HashSet<_> = wanted.iter().map(span_bits).collect();
        let is_wanted = |row: &usize| wanted.contains(&span_bits(&made.windows()[*row]));
        (0..made.windows().len()).filter(is_wanted).collect()
    } else {
        overlapping_rows(source.windows(), wanted)
    };
    rows.into_iter().map(|row| source.windows()[row]).collect()
}

/// A window's exact times, in a form that can be hashed.
pub fn span_bits(window: &Span) -> [u64; 2] {
    [window.start, window.end].map(f64::to_bits)
}

/// The first track's windows, and any of a later one's that lie wholly outside those before: a
/// member with gaps between its windows must not hide what another found there. Lists of detections
/// come last, since their row between two detections can last an hour.
pub(crate) fn joint_grid(tracks: &[&Track]) -> Vec<Span> {
    if tracks.iter().all(|track| track.is_detections()) {
        return between_all_edges(tracks);
    }
    let mut tracks = tracks.to_vec();
    tracks.sort_by_key(|track| track.is_detections());
    let mut joint = tracks[0].windows().to_vec();
    for track in &tracks[1..] {
        if same_grid(track.windows(), &joint) {
            continue;
        }
        let grid = Grid::new(&joint);
        let is_outside = |window: &&Span| grid.overlapping(**window).next().is_none();
        let outside: Vec<Span> = track.windows().iter().filter(is_outside).copied().collect();
        joint.extend(outside);
        joint.sort_by(|a, b| a.start.total_cmp(&b.start));
    }
    joint
}

/// The stretches in which no row of any list begins or ends. On one list's own rows, a long row
/// would take the score of every short detection within it.
fn between_all_edges(lists: &[&Track]) -> Vec<Span> {
    // Tables round their times.
    const SAME_TIME: f64 = 1e-3;
    let rows = lists.iter().flat_map(|list| list.windows());
    let mut edges = Vec::from_iter(rows.flat_map(|row| [row.start, row.end]));
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|later, kept| *later - *kept < SAME_TIME);
    edges.windows(2).map(|pair| Span { start: pair[0], end: pair[1] }).collect()
}

/// The longest step of which all `steps` are multiples; `None` if one is missing.
pub fn shared_step(steps: impl IntoIterator<Item = Option<Duration>>) -> Option<Duration> {
    let mut steps = steps.into_iter();
    let shared =
        steps.try_fold(0, |shared, step| Some(num_integer::gcd(shared, step?.as_nanos())))?;
    (shared > 0).then(|| Duration::from_nanos(shared as u64))
}

fn same_grid(a: &[Span], b: &[Span]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_window(*a, *b))
}

/// Whether two windows differ by no more than rounding, or a sliver.
pub fn same_window(a: Span, b: Span) -> bool {
    a == b || distance(a, b) < TOLERANCE * a.seconds().min(b.seconds())
}

fn distance(a: Span, b: Span) -> f64 {
    (a.start - b.start).abs().max((a.end - b.end).abs())
}

/// Windows in order of their start, searchable by time.
struct Grid<'a> {
    windows: &'a [Span],
    /// The latest end up to each window, which ascends even where lengths differ.
    reach: Vec<f64>,
}

impl<'a> Grid<'a> {
    fn new(windows: &'a [Span]) -> Self {
        let mut latest = f64::NEG_INFINITY;
        let reach = windows.iter().map(|window| {
            latest = latest.max(window.end);
            latest
        });
        Self { windows, reach: reach.collect() }
    }

    /// The windows that share more than a sliver with `target`, and the seconds shared.
    fn overlapping(&self, target: Span) -> impl Iterator<Item = (usize, f64)> {
        let first = self.reach.partition_point(|end| *end <= target.start);
        let candidates = self.windows[first..]
            .iter()
            .zip(first..)
            .take_while(move |(window, _)| window.start < target.end);
        candidates.filter_map(move |(window, index)| {
            let overlap = window.overlap(target);
            (overlap > 0.0 && overlap >= TOLERANCE * window.seconds().min(target.seconds()))
                .then_some((index, overlap))
        })
    }

    /// Fills `sources` with the windows that decide `target`'s scores, and their overlaps.
    fn find_sources(&self, target: Span, blend: Blend, sources: &mut Vec<(usize, f64)>) {
        sources.clear();
        sources.extend(self.overlapping(target));
        let away = |index: usize| distance(self.windows[index], target);
        let matches = sources.iter().filter(|(index, _)| same_window(self.windows[*index], target));
        let same = matches.min_by(|a, b| away(a.0).total_cmp(&away(b.0)));
        if let Some(&same) = same.filter(|_| blend != Blend::Detections) {
            sources.clear();
            sources.push(same);
        } else if blend != Blend::Mean {
            let share = |(index, overlap): &(usize, f64)| {
                overlap / self.windows[*index].seconds().min(target.seconds())
            };
            let needed = sources.iter().map(share).fold(0.0, f64::max).min(0.5);
            // The slack keeps an exact half from being decided by rounding to samples.
            sources.retain(|source| share(source) >= needed * (1.0 - TOLERANCE));
        }
    }
}
