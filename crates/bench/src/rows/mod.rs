//! The suites that run one algorithm on each row or segment of an array.

mod cases;
mod measure;
mod ours;
mod reference;
mod shape;

pub use cases::{Case, ELEMENTS, MEAN_BAR, RAGGED, ROWS, cells};
pub use measure::{Data, compile, measure, rehearsal};
pub use shape::{Shape, Uploaded};
