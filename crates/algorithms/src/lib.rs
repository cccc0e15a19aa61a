//! Algorithms for a team and for whole arrays, written in the public language. Use them through the
//! `obsidian-gpu` package.

#![deny(missing_docs)]

mod order;
mod parts;
mod team;
mod tuning;
mod whole;

pub use order::{Merges, SortKey, Sorts, SortsInPlace};
pub use parts::{ByKey, Columns, Offset, Parts, PartsWith, Rows, Segments, Widened};
pub use team::Collectives;
pub use tuning::Knob;
pub use whole::{Filters, Histograms, Reductions, Scans, Scatters, Searches, Side};

type Traced<T> = <T as obsidian_lang::Element>::Traced;
