//! Matrices, random numbers, groups and `flat_map` against plain Rust, and the applications that use
//! them on awkward input. They run on the device that `OBSIDIAN_DEVICE` picks.

mod examples;
mod generated;
mod lists;
mod matrices;
mod random;
#[expect(dead_code, reason = "most of it is for other algorithms")]
#[path = "../arrays/support.rs"]
mod support;
