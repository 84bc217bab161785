//! Active learning: a learner picks the clips to label. A suite simulates that with the true
//! labels; [`label`](crate::label) runs the same learner with a person.

mod labelling_loop;
mod learner;
mod setup;
mod simulation;
mod spec;
mod split;
mod strategy;
mod tables;

pub(crate) use self::learner::{ActiveLearner, augment, highest_logits};
pub(crate) use self::setup::{LearnerInput, LearnerSetup, SpectrogramInput, rate_for};
pub use self::simulation::{Simulation, SimulationData};
pub use self::spec::{ActiveLearningSpec, LearnerSpec, Mode};
pub use self::strategy::Strategy;
