//! A checked ensemble, which turns its members' tracks into its own.

use chorus_core::{Activation, Error, Result, Score, Span, Thresholds};
use rayon::prelude::*;

use crate::align::{Regridded, joint_grid, shared_step};
use crate::average::{average_logits, average_scores};
use crate::compatibility::Combination;
use crate::member::{ClassIndex, ResolvedMember};
use crate::rank::to_quantiles;
use crate::rows::{Value, normalise_rows};
use crate::{Average, EnsembleSpec, Member, Pooling, Rules, Track, thresholds};

/// Averages members' tracks and applies the ensemble's rules. Cheap to make, so an ablation or
/// a search edits the spec and makes another.
#[derive(Debug, Clone)]
pub struct Combiner {
    average: Average,
    activation: Activation,
    pooling: Pooling,
    classes: Vec<String>,
    resolved: Vec<ResolvedMember>,
    rules: Rules,
    thresholds: Thresholds,
}

impl Combiner {
    /// Checks the whole file. Errors name their key, such as `members.1.weight`.
    ///
    /// # Panics
    /// Unless `members` describes `spec.members`, one for one.
    pub fn new(spec: &EnsembleSpec, members: &[Member<'_>]) -> Result<Self> {
        assert_eq!(spec.members.len(), members.len());
        if members.is_empty() {
            return Err(Error::input("the ensemble has no members")
                .help("add one, such as `{ model = \"../models/a\" }`")
                .at("members"));
        }
        let at_member = |index: usize| move |error: Error| error.at(index).at("members");
        let pairs = || spec.members.iter().zip(members).enumerate();
        let mut class_index = ClassIndex::default();
        let columns = pairs().map(|(index, (written, member))| {
            class_index.add(written, member).map_err(at_member(index))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let classes = class_index.classes;
        let resolved = pairs().zip(columns).map(|((index, (written, member)), columns)| {
            ResolvedMember::new(written, member, columns, &classes).map_err(at_member(index))
        });
        let resolved = resolved.collect::<Result<Vec<_>>>()?;
        let activation =
            Combination { spec, members, resolved: &resolved, classes: &classes }.check()?;
        let shared = members[0]
            .pooling
            .filter(|_| members.iter().all(|member| member.pooling == members[0].pooling));
        let pooling = spec.pooling.or(shared).unwrap_or(Pooling::default_for(activation));
        pooling.check().map_err(|error| error.at("pooling"))?;
        let rules = Rules::new(&spec.rules, &classes).map_err(|error| error.at("rule"))?;
        let thresholds = thresholds::resolve(&rules, spec.average, &resolved);
        Ok(Self {
            average: spec.average,
            activation,
            pooling,
            classes,
            resolved,
            rules,
            thresholds,
        })
    }

    /// Every class that a member knows, in the order that the members bring them.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// The file's pooling, or else the one that all members name, or else the activation's.
    pub fn pooling(&self) -> Pooling {
        self.pooling
    }

    /// The thresholds that its `threshold` rules set, or else those of its members.
    pub fn thresholds(&self) -> &Thresholds {
        &self.thresholds
    }

    /// What its rules name in vain.
    pub fn warnings(&self) -> &[String] {
        &self.rules.warnings
    }

    /// True for a rank average, whose scores depend on all the recordings combined together.
    pub fn needs_all_recordings(&self) -> bool {
        self.average == Average::Rank
    }

    /// One recording, from one track for each member. The windows are the first member's, with
    /// any of the others' that lie wholly outside them.
    ///
    /// A rank average would rank this recording's windows alone: check
    /// [`needs_all_recordings`](Self::needs_all_recordings), or use [`combine_all`](Self::combine_all).
    pub fn combine(&self, tracks: &[&Track]) -> Track {
        self.average_and_apply_rules(tracks).with_frames(tracks[0].has_frames())
    }

    fn average_and_apply_rules(&self, tracks: &[&Track]) -> Track {
        // A list alone stays that list, so that a file which only sets its thresholds moves no event.
        if let [list] = tracks
            && list.is_detections()
            && !self.rules.follow_time()
            && self.rules.counting_windows().is_none()
        {
            let rows = (*list).clone().with_detections(false);
            return self.average_and_apply_rules(&[&rows]).with_detections(true);
        }
        let (averaged, _) = self.average_onto(&self.terms(tracks), joint_grid(tracks));
        self.rules.apply(averaged.with_step(shared_step(tracks.iter().map(|track| track.step()))))
    }

    /// The average of some members on these windows, before the rules. With it come, for each
    /// member, the rows that none of its own windows overlaps.
    pub(crate) fn average_onto(
        &self,
        terms: &[(&ResolvedMember, &Track)],
        grid: Vec<Span>,
    ) -> (Track, Vec<Vec<usize>>) {
        fn uncovered<T: Value>(views: Vec<Regridded<'_, T>>) -> Vec<Vec<usize>> {
            views.into_iter().map(|view| view.uncovered).collect()
        }
        let members: Vec<&ResolvedMember> = terms.iter().map(|(member, _)| *member).collect();
        if self.average == Average::Logits {
            let views = views(terms, &grid, ResolvedMember::logits);
            let logits = average_logits(&members, &views);
            return (Track::from_logits(grid, logits, self.activation), uncovered(views));
        }
        let mut views = views(terms, &grid, ResolvedMember::scores);
        if self.needs_all_recordings() {
            views.chunks_mut(1).for_each(to_quantiles);
        }
        (self.average_of_scores(&members, grid, &views), uncovered(views))
    }

    /// Many recordings, in parallel: `members[m][r]` is member `m`'s track for recording `r`.
    ///
    /// The ensemble's own windows get the scores that they have without the members'
    /// [added rows](Track::with_added_rows), and so those that they have on unlabelled audio.
    pub fn combine_all(&self, members: &[&[Track]]) -> Vec<Track> {
        assert!(
            members.iter().all(|tracks| tracks.len() == members[0].len()),
            "each member needs a track for each recording"
        );
        let recordings: Vec<Vec<&Track>> = (0..members[0].len())
            .map(|index| members.iter().map(|tracks| &tracks[index]).collect())
            .collect();
        if !self.needs_all_recordings() {
            let combine = |tracks: &Vec<&Track>| {
                let combine = |tracks: &[&Track]| Some(self.combine(tracks));
                around_added_rows(tracks, self.rules.is_empty(), &self.rules, combine)
                    .expect("combining gives a track")
            };
            return recordings.par_iter().map(combine).collect();
        }
        if members.iter().copied().flatten().all(|track| track.added_rows().is_empty()) {
            return self.combine_ranks(&recordings);
        }
        let without_added =
            |tracks: &Vec<&Track>| tracks.iter().map(|track| track.without_added_rows()).collect();
        let own: Vec<Vec<Track>> = recordings.par_iter().map(without_added).collect();
        let own = self.combine_ranks(&own.iter().map(Vec::from_iter).collect::<Vec<_>>());
        if self.rules.follow_time() {
            return own;
        }
        own.par_iter()
            .zip(self.combine_ranks(&recordings))
            .map(|(own, all)| own.with_rows_of(&all))
            .collect()
    }

    /// Each of `recordings` has a track for each member.
    fn combine_ranks(&self, recordings: &[Vec<&Track>]) -> Vec<Track> {
        let regridded = recordings.par_iter().map(|tracks| {
            let grid = joint_grid(tracks);
            let views = views(&self.terms(tracks), &grid, ResolvedMember::scores);
            (grid, views)
        });
        let (grids, mut views): (Vec<_>, Vec<_>) = regridded.unzip();
        let members: Vec<&ResolvedMember> = self.weighted().map(|(_, member)| member).collect();
        for _ in &members {
            // Each member in turn leaves the front of every recording's list, and returns ranked at its back.
            let mut member: Vec<_> = views.iter_mut().map(|views| views.remove(0)).collect();
            to_quantiles(&mut member);
            views.iter_mut().zip(member).for_each(|(views, ranked)| views.push(ranked));
        }
        let finish = |((grid, views), tracks): ((_, Vec<_>), &Vec<&Track>)| {
            let step = shared_step(tracks.iter().map(|track| track.step()));
            let averaged = self.average_of_scores(&members, grid, &views).with_step(step);
            self.rules.apply(averaged).with_frames(tracks[0].has_frames())
        };
        grids.into_par_iter().zip(views).zip(recordings).map(finish).collect()
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn average(&self) -> Average {
        self.average
    }

    pub(crate) fn resolved(&self) -> &[ResolvedMember] {
        &self.resolved
    }

    /// False for a class whose score is always 0.
    pub(crate) fn can_name(&self, class: usize) -> bool {
        self.resolved.iter().any(|member| member.weights[class] > 0.0) && !self.rules.silence(class)
    }

    /// The members that have some weight, with their indices.
    pub(crate) fn weighted(&self) -> impl Iterator<Item = (usize, &ResolvedMember)> {
        self.resolved
            .iter()
            .enumerate()
            .filter(|(_, member)| member.weights.iter().any(|weight| *weight > 0.0))
    }

    /// The indices of the members that have a say.
    pub fn weighted_members(&self) -> impl Iterator<Item = usize> {
        self.weighted().map(|(index, _)| index)
    }

    fn terms<'a>(&self, tracks: &[&'a Track]) -> Vec<(&ResolvedMember, &'a Track)> {
        assert_eq!(tracks.len(), self.resolved.len(), "each member needs a track");
        self.weighted().map(|(index, member)| (member, tracks[index])).collect()
    }

    fn average_of_scores(
        &self,
        members: &[&ResolvedMember],
        grid: Vec<Span>,
        views: &[Regridded<'_, Score>],
    ) -> Track {
        let mut scores = average_scores(self.average, members, views);
        if self.activation == Activation::Softmax {
            normalise_rows(&mut scores, None);
        }
        Track::from_probabilities(grid, scores.into(), self.activation)
    }
}

fn views<'a, View>(
    terms: &[(&ResolvedMember, &'a Track)],
    grid: &[Span],
    view: impl Fn(&ResolvedMember, &'a Track, &[Span]) -> View,
) -> Vec<View> {
    terms.iter().map(|(member, track)| view(member, track, grid)).collect()
}

/// Has `combine` make one track of a recording's `tracks`, so that their added rows have no effect
/// on its own windows. `is_row_by_row` says that it takes each window by itself.
pub(crate) fn around_added_rows(
    tracks: &[&Track],
    is_row_by_row: bool,
    rules: &Rules,
    mut combine: impl FnMut(&[&Track]) -> Option<Track>,
) -> Option<Track> {
    let is_alike = |track: &&Track| {
        track.windows() == tracks[0].windows() && track.added_rows() == tracks[0].added_rows()
    };
    if tracks.iter().all(|track| track.added_rows().is_empty())
        || (is_row_by_row && tracks.iter().all(is_alike))
    {
        return Some(combine(tracks)?.with_added_rows(tracks[0].added_rows().to_vec()));
    }
    let own: Vec<Track> = tracks.iter().map(|track| track.without_added_rows()).collect();
    let own = combine(&Vec::from_iter(&own));
    // A window between the ensemble's own has no neighbours at the spacing that such rules are made for.
    if rules.follow_time() {
        return own;
    }
    // Both are tried, so that a cascade asks for the scores of both at once.
    let all = combine(tracks);
    Some(own?.with_rows_of(&all?))
}
