//! The other ways in. They run on the device that `OBSIDIAN_DEVICE` picks.

mod ahead_of_time;
mod formula;
mod host;
mod inline;
#[path = "../host/support.rs"]
mod support;
