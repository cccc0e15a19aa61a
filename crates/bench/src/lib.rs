//! The examples, whose programs the benchmark times.

#![expect(dead_code, reason = "each example has a `main`")]

#[path = "../../../interop/candle/src/kernels.rs"]
pub mod candle;
#[path = "../../../examples/query.rs"]
pub mod query;
#[path = "../../../examples/reduce.rs"]
pub mod reduce;
#[path = "../../../examples/sampler.rs"]
pub mod sampler;
#[path = "../../../examples/scan.rs"]
pub mod scan;
#[path = "../../../examples/sort.rs"]
pub mod sort;
#[path = "../../../examples/sparse.rs"]
pub mod sparse;
#[path = "../../../examples/stencil.rs"]
pub mod stencil;
