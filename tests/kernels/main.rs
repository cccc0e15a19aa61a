//! End-to-end tests of kernels. They run on the device that `OBSIDIAN_DEVICE` picks.

mod errors;
mod programs;
mod simulator;
mod snapshots;
mod support;
mod textbook;
mod traffic;
mod vocabulary;

#[allow(dead_code)]
#[path = "../../examples/counting_sort.rs"]
mod counting_sort;
#[allow(dead_code)]
#[path = "../../examples/levels.rs"]
mod levels;
#[allow(dead_code)]
#[path = "../../examples/long_scan.rs"]
mod long_scan;
#[allow(dead_code)]
#[path = "../../examples/mandelbrot.rs"]
mod mandelbrot;
#[allow(dead_code)]
#[path = "../../examples/matmul.rs"]
mod matmul;
#[allow(dead_code)]
#[path = "../../examples/reduce.rs"]
mod reduce;
#[allow(dead_code)]
#[path = "../../examples/scan.rs"]
mod scan;
#[allow(dead_code)]
#[path = "../../examples/sort.rs"]
mod sort;
