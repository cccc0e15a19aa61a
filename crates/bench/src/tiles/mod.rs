//! The suites that run a block program on every tile of an array.

mod cases;
mod measure;
mod task;

pub use cases::{Case, cells};
pub use measure::{Data, ELEMENTS, Kernels, measure};
