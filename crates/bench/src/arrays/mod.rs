//! The suites that run one algorithm on a whole array.

mod cases;
mod keys;
mod measure;
mod ours;
mod reference;

pub use cases::{Case, MEAN_BAR, cells};
pub use measure::{Data, measure};
