//! End-to-end tests of arrays and delayed expressions. They run on the device that `OBSIDIAN_DEVICE` picks.

mod algorithms;
mod arrays;
mod delayed;
mod graphs;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod soak;
mod streams;
mod support;

use support::{assert_error, gpu, iota};
