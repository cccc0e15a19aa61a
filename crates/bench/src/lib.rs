//! The examples, whose programs the benchmark times.

#![expect(dead_code, reason = "each example has a `main`")]

#[path = "../../../examples/reduce.rs"]
pub mod reduce;
#[path = "../../../examples/scan.rs"]
pub mod scan;
#[path = "../../../examples/sort.rs"]
pub mod sort;
