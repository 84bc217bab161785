//! Active learning: a learner picks the clips to label. A suite simulates that with the true
//! labels; [`label`](crate::label) runs the same learner with a person.

mod cast;
mod learner;
mod seeker;
mod simulation;
mod spec;
mod strategy;
mod tables;
mod trial;

pub(crate) use self::learner::{Design, rate_for};
pub(crate) use self::seeker::Seeker;
pub use self::simulation::{Simulation, SimulationData};
pub use self::spec::{ActiveLearningSpec, LearnerSpec, Mode};
pub use self::strategy::Strategy;
