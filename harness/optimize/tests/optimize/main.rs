//! The search and its bound, on simulated scores.

mod bound;
mod draws;
mod search;
mod world;
