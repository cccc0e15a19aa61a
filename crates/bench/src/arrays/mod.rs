//! The suites that run one algorithm on a whole array.

mod cases;
mod keys;
mod measure;
mod ours;
pub mod reference;

pub use cases::{Case, LOG_LENS, MEAN_BAR, cells};
pub use keys::Keys;
pub use measure::{Data, measure, rehearsal};
