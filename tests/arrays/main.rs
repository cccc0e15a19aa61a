//! The whole-array algorithms and the ways in which blocks cooperate, against plain Rust. They run on
//! the device that `OBSIDIAN_DEVICE` picks, and on the simulator under several schedules.

mod cooperation;
mod filter;
mod generated;
mod histogram;
mod large;
mod launches;
mod reduce;
mod scan;
mod scatter;
mod search;
mod support;
