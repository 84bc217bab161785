//! `bench`, as its users run it.

mod ablation;
mod cache;
mod class_lists;
mod conditions;
#[cfg(unix)]
mod disturbed;
mod docs;
mod doubts;
mod drafts;
mod errors;
mod exports;
mod frames;
mod front_ends;
mod gates;
mod hearing;
mod inputs;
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
mod skipping;
mod stored;
mod support;
mod systems;
mod timing;
mod train;
mod verified;
mod windows;
mod writing;
mod wrong_cards;
