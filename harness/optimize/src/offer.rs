//! What the search may build a cascade from.

use std::collections::BTreeMap;

use chorus_core::Result;
use chorus_ensemble::{Cascade, CascadeSpec, EnsembleSpec, Member, StageSpec, StageTracks, Track};

/// An ensemble, and the ways in which its members can run.
pub struct Offer<'a> {
    /// The original, without a cascade.
    pub spec: &'a EnsembleSpec,
    pub members: Vec<Member<'a>>,
    /// What the cascade protects. Its stages are not read.
    pub cascade: CascadeSpec,
    /// Set where the answer is one class's side of its threshold, whatever the other classes do.
    pub only_class: Option<usize>,
    /// One exact form of each member that has a weight, any cheaper forms, and at most one student.
    pub forms: Vec<Form<'a>>,
}

/// One way to run a member, or a student of the whole ensemble.
pub struct Form<'a> {
    /// The keys that say what runs, and on which engine.
    pub stage: StageSpec,
    pub described: Member<'a>,
    /// For an average recording.
    pub seconds: f64,
    /// A recording's share of the time to load it. It is 0 for a member as written, which is always loaded.
    pub start_up: f64,
}

/// One recording's stored scores.
#[derive(Debug, Clone, Default)]
pub struct Outputs {
    pub members: Vec<Track>,
    /// By the index of the form, for those that are not a member as written.
    pub forms: BTreeMap<usize, Track>,
}

impl Outputs {
    /// Gives `read` the tracks for a cascade whose stages are these forms.
    pub fn with_stages<T>(&self, forms: &[usize], read: impl FnOnce(StageTracks<'_>) -> T) -> T {
        let members = Vec::from_iter(&self.members);
        // A cascade does not read the stage's own track where that is a member's.
        let track = |form: &usize| self.forms.get(form).unwrap_or(members[0]);
        read(StageTracks { members: &members, stages: &Vec::from_iter(forms.iter().map(track)) })
    }
}

impl Offer<'_> {
    /// The index of the form's member; `None` for the student.
    pub(crate) fn member_of(&self, form: usize) -> Option<usize> {
        self.forms[form].stage.member_index(&self.spec.members)
    }

    pub(crate) fn is_exact(&self, form: usize) -> bool {
        self.forms[form].stage.exact_member(&self.spec.members).is_some()
    }

    /// The ensemble file with these stages.
    pub(crate) fn file(&self, stages: Vec<StageSpec>) -> EnsembleSpec {
        let cascade = CascadeSpec { stages, ..self.cascade.clone() };
        EnsembleSpec { cascade: Some(cascade), ..self.spec.clone() }
    }

    /// Checks a [`file`](Self::file) whose stages run these `forms`.
    pub(crate) fn resolve(&self, file: &EnsembleSpec, forms: &[usize]) -> Result<Cascade> {
        let others = forms.iter().map(|form| &self.forms[*form]);
        let others = others.filter(|form| form.stage.model.is_some()).map(|form| form.described);
        Cascade::new(file, &self.members, &Vec::from_iter(others))
    }
}
