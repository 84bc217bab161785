//! A checked ensemble, which turns its members' tracks into its own.

use chorus_core::{Activation, Error, Result, Score, Span, Thresholds};
use rayon::prelude::*;

use crate::align::{Regridded, joint_grid};
use crate::average::{average_logits, average_scores};
use crate::compatibility::Combination;
use crate::member::{ClassIndex, ResolvedMember};
use crate::rank::to_quantiles;
use crate::rows::normalise_rows;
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
        if self.average == Average::Logits {
            let (grid, views) = self.views(tracks, ResolvedMember::logits);
            let logits = average_logits(&self.weighted_members(), &views);
            return self.rules.apply(Track::from_logits(grid, logits, self.activation));
        }
        let (grid, mut views) = self.views(tracks, ResolvedMember::scores);
        if self.needs_all_recordings() {
            views.chunks_mut(1).for_each(to_quantiles);
        }
        self.finish(grid, &views)
    }

    /// Many recordings, in parallel: `members[m][r]` is member `m`'s track for recording `r`.
    ///
    /// The ensemble's own windows get the scores that they have without the members'
    /// [added rows](Track::with_added_rows), and so those that they have on unlabelled audio.
    pub fn combine_all(&self, members: &[&[Track]]) -> Vec<Track> {
        if members.iter().copied().flatten().all(|track| track.added_rows().is_empty()) {
            return self.combine_every_row(members);
        }
        let is_alike = |(a, b): (&Track, &Track)| {
            a.windows() == b.windows() && a.added_rows() == b.added_rows()
        };
        let is_row_by_row = self.rules.is_empty()
            && !self.needs_all_recordings()
            && members.iter().all(|tracks| tracks.iter().zip(members[0]).all(is_alike));
        if is_row_by_row {
            let combined = self.combine_every_row(members).into_iter().zip(members[0]);
            return combined
                .map(|(track, first)| track.with_added_rows(first.added_rows().to_vec()))
                .collect();
        }
        let without_added =
            |tracks: &&[Track]| tracks.par_iter().map(Track::without_added_rows).collect();
        let own: Vec<Vec<Track>> = members.iter().map(without_added).collect();
        let own = self.combine_every_row(&own.iter().map(Vec::as_slice).collect::<Vec<_>>());
        // A window between the ensemble's own has no neighbours at the spacing that such rules are made for.
        if self.rules.follow_time() {
            return own;
        }
        own.par_iter()
            .zip(self.combine_every_row(members))
            .map(|(own, all)| own.with_rows_of(&all))
            .collect()
    }

    fn combine_every_row(&self, members: &[&[Track]]) -> Vec<Track> {
        assert!(
            members.iter().all(|tracks| tracks.len() == members[0].len()),
            "each member needs a track for each recording"
        );
        let recordings = (0..members[0].len())
            .into_par_iter()
            .map(|index| members.iter().map(|tracks| &tracks[index]).collect::<Vec<_>>());
        if !self.needs_all_recordings() {
            return recordings.map(|tracks| self.combine(&tracks)).collect();
        }
        let (grids, mut views): (Vec<_>, Vec<_>) =
            recordings.map(|tracks| self.views(&tracks, ResolvedMember::scores)).unzip();
        for _ in self.weighted() {
            // Each member in turn leaves the front of every recording's list, and returns ranked at its back.
            let mut member: Vec<_> = views.iter_mut().map(|views| views.remove(0)).collect();
            to_quantiles(&mut member);
            views.iter_mut().zip(member).for_each(|(views, ranked)| views.push(ranked));
        }
        let finished =
            grids.into_par_iter().zip(views).map(|(grid, views)| self.finish(grid, &views));
        finished
            .zip(members[0])
            .map(|(track, first)| track.with_frames(first.has_frames()))
            .collect()
    }

    /// The members that have some weight, with their indices.
    fn weighted(&self) -> impl Iterator<Item = (usize, &ResolvedMember)> {
        self.resolved
            .iter()
            .enumerate()
            .filter(|(_, member)| member.weights.iter().any(|weight| *weight > 0.0))
    }

    fn weighted_members(&self) -> Vec<&ResolvedMember> {
        self.weighted().map(|(_, member)| member).collect()
    }

    fn views<'a, View>(
        &self,
        tracks: &[&'a Track],
        view: impl Fn(&ResolvedMember, &'a Track, &[Span]) -> View,
    ) -> (Vec<Span>, Vec<View>) {
        assert_eq!(tracks.len(), self.resolved.len(), "each member needs a track");
        let grid = joint_grid(tracks);
        let views =
            self.weighted().map(|(index, member)| view(member, tracks[index], &grid)).collect();
        (grid, views)
    }

    fn finish(&self, grid: Vec<Span>, views: &[Regridded<'_, Score>]) -> Track {
        let mut scores = average_scores(self.average, &self.weighted_members(), views);
        if self.activation == Activation::Softmax {
            normalise_rows(&mut scores, None);
        }
        self.rules.apply(Track::from_probabilities(grid, scores.into(), self.activation))
    }
}
