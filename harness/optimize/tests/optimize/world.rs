//! A simulated ensemble of three members, which take 1, 3 and 9 units of time.

use chorus_core::{Activation, Logits, Matrix, Seed, Span};
use chorus_ensemble::{Average, CascadeSpec, EnsembleSpec, Member, MemberSpec, StageSpec, Track};
use chorus_optimize::{
    Answer, Certified, Division, Form, Judge, Ladder, Offer, Outputs, Target, choose, divide,
};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

pub const SECONDS: [f64; 3] = [1.0, 3.0, 9.0];

pub struct World {
    pub activation: Activation,
    pub classes: Vec<String>,
    /// The share of the rows that have the first class, or with a sigmoid none.
    pub background: f64,
    pub rows_in_group: usize,
    /// The share of the groups on which the first member errs far more than it seems to.
    pub strange: f64,
    spec: EnsembleSpec,
}

impl World {
    pub fn new(activation: Activation, classes: usize, background: f64) -> Self {
        Self {
            activation,
            classes: (0..classes).map(|class| format!("class {class}")).collect(),
            background,
            rows_in_group: 1,
            strange: 0.0,
            spec: EnsembleSpec::of_members(Average::Logits, vec![MemberSpec::default(); 3]),
        }
    }

    pub fn offer(&self) -> Offer<'_> {
        let Self { classes, activation, .. } = self;
        let described =
            Member { name: "m", classes, activation: *activation, pooling: None, thresholds: &[] };
        // Slowest first, so that the search has to reorder them.
        let form = |member: usize| Form {
            stage: StageSpec { member: Some(member + 1), ..StageSpec::default() },
            described,
            seconds: SECONDS[member],
            start_up: 0.0,
        };
        let (members, forms) = (vec![described; 3], (0..3).rev().map(form).collect());
        Offer {
            spec: &self.spec,
            members,
            cascade: CascadeSpec::default(),
            only_class: None,
            forms,
        }
    }

    /// The groups' rows, as the windows of one recording. Rows of a group share their class and most of their errors.
    pub fn draw(&self, groups: usize, seed: u64) -> Outputs {
        let (mut rng, width) = (Xoshiro256PlusPlus::seed_from_u64(seed), self.classes.len());
        let mut logits = vec![Vec::new(); 3];
        for _ in 0..groups {
            let class =
                if rng.random_bool(self.background) { 0 } else { rng.random_range(1..width) };
            let (strength, is_strange) =
                (rng.random_range(1.0..9.0_f32), rng.random_bool(self.strange));
            let mut normal = || rng.sample::<f32, _>(StandardNormal);
            for (member, logits) in logits.iter_mut().enumerate() {
                let spread = if is_strange && member == 0 { 6.0 } else { 1.0 };
                let centre = |own: usize| match self.activation {
                    Activation::Softmax => f32::from(own == class) * strength,
                    Activation::Sigmoid if own == class && class > 0 => strength / 2.0,
                    Activation::Sigmoid => -5.0,
                };
                let shared = Vec::from_iter((0..width).map(|own| centre(own) + spread * normal()));
                for _ in 0..self.rows_in_group {
                    logits.extend(shared.iter().map(|logit| logit + 0.2 * normal()));
                }
            }
        }
        let window = |row: usize| Span { start: row as f64, end: row as f64 + 1.0 };
        let windows = Vec::from_iter((0..groups * self.rows_in_group).map(window));
        let track = |logits| {
            Track::from_logits(windows.clone(), Logits(Matrix::new(width, logits)), self.activation)
        };
        Outputs { members: logits.into_iter().map(track).collect(), ..Outputs::default() }
    }

    fn answer(&self, logits: &[f32]) -> Answer {
        let classes = 0..logits.len();
        match self.activation {
            Activation::Softmax => {
                Vec::from_iter(classes.max_by(|a, b| logits[*a].total_cmp(&logits[*b])))
            }
            Activation::Sigmoid => classes.filter(|class| logits[*class] >= 0.0).collect(),
        }
    }

    /// The whole ensemble's, worked out here and not by the code under test.
    pub fn original_answers(&self, outputs: &Outputs) -> Vec<Answer> {
        let of_row = |row: usize| {
            let sum = |class| outputs.members.iter().map(|own| own.logits().row(row)[class]).sum();
            self.answer(&Vec::from_iter((0..self.classes.len()).map(sum)))
        };
        (0..outputs.members[0].windows().len()).map(of_row).collect()
    }

    /// The answers at a rung, and how many times as fast it is.
    pub fn run(&self, ladder: &Ladder, rung: usize, outputs: &Outputs) -> (Vec<Answer>, f64) {
        let offer = self.offer();
        let track = outputs.with_stages(&ladder.forms, |all| ladder.cascade(&offer, rung).run(all));
        let seconds = |last: &usize| {
            ladder.forms.iter().take(last + 1).map(|form| offer.forms[*form].seconds).sum::<f64>()
        };
        let mean =
            track.left_after().iter().map(seconds).sum::<f64>() / track.windows().len() as f64;
        (
            track.logits().rows().map(|row| self.answer(row)).collect(),
            SECONDS.iter().sum::<f64>() / mean,
        )
    }

    pub fn no_call(&self) -> Option<Answer> {
        match self.activation {
            Activation::Sigmoid => Some(Vec::new()),
            Activation::Softmax => (self.background > 0.5).then(|| vec![0]),
        }
    }

    /// The whole procedure on a fresh draw of so many groups.
    pub fn tune(
        &self,
        groups: usize,
        max_changed: f64,
        seed: u64,
    ) -> (Ladder, Judge, Option<Certified>) {
        let names = Vec::from_iter((0..groups).map(|group| group.to_string()));
        let sized = Vec::from_iter(names.iter().map(|name| (name.as_str(), self.rows_in_group)));
        let Division::Parts { is_for_choice, tightest_bound } =
            divide(&sized, max_changed, Seed(seed))
        else {
            panic!("{groups} groups are too few")
        };
        let chosen = is_for_choice.iter().filter(|is_for_choice| **is_for_choice).count();
        let target = Target { max_changed, tightest_bound };
        let ladder = choose(&self.offer(), &[self.draw(chosen, 2 * seed)], target).unwrap();
        let rest = self.draw(groups - chosen, 2 * seed + 1);
        let rows = self.original_answers(&rest).into_iter().enumerate();
        let rows = rows.map(|(row, answer)| (row / self.rows_in_group, answer)).collect();
        let judge = Judge::new(rows, self.no_call().as_ref(), max_changed);
        let passed = judge.climb(ladder.candidates, |rung| self.run(&ladder, rung, &rest).0);
        (ladder, judge, passed)
    }
}
