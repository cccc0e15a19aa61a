//! Rows, segments, columns and runs of keys, against plain Rust. They run on the device that
//! `OBSIDIAN_DEVICE` picks.

mod columns;
mod generated;
mod keys;
mod large;
mod programs;
mod reference;
mod rows;
mod segments;
#[expect(dead_code, reason = "some of it is for whole arrays")]
#[path = "../arrays/support.rs"]
mod support;
