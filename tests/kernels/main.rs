//! End-to-end tests of kernels. They run on the device that `OBSIDIAN_DEVICE` picks.

mod elements;
mod errors;
mod simulator;
mod snapshots;
mod support;
mod textbook;

#[allow(dead_code)]
#[path = "../../examples/reduce.rs"]
mod reduce;
#[allow(dead_code)]
#[path = "../../examples/scan.rs"]
mod scan;
#[allow(dead_code)]
#[path = "../../examples/sort.rs"]
mod sort;
