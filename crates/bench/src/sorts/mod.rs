//! The cells that sort, or take a top k: of whole arrays, rows and segments.

mod cases;
mod measure;
mod ours;
mod reference;

pub use cases::{Case, cells};
pub use measure::{compile, measure, rehearsal};
