//! `bench`, as its users run it.

mod ablation;
mod cache;
mod class_lists;
mod conditions;
mod docs;
mod errors;
mod gates;
mod hearing;
mod leaks;
mod learning;
mod long;
mod models;
mod predict;
mod real_data;
mod run;
mod saved;
mod scores;
mod shards;
mod stored;
mod support;
mod systems;
mod timing;
mod train;
mod verified;
mod windows;
mod writing;
